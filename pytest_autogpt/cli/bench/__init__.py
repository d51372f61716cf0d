"""The commands of ``autogpt bench``."""
