"""The rules of the agent files: what an agent is asked about them, and what is made of its proposals."""
