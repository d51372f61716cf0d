"""Holding a patch to the project's own rules. Start at `checker.py`."""
