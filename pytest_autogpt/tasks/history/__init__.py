"""The task source that mines commits and merged branches."""
