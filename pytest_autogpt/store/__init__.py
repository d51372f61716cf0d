"""Keeping tasks, verifications and trials, and knowing each by its content."""
