"""Watching the agent itself, on tasks and agent files that stay the same."""
