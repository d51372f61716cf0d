"""Tasks: where they come from, what the agent is told, and whether they can be scored."""
