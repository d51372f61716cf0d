"""Agent files: the instructions, skills and settings that agents load from a repository."""
