"""The task sources that make tasks from today's code, by taking something out of it."""
