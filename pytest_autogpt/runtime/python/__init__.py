"""The Python that a snapshot's commands run on, and its dependencies."""
