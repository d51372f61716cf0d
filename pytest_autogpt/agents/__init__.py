"""The agents. Each is a command line, a way to read what it printed, and its declared capabilities."""
