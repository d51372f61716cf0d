"""Running commands on a copy of the code: executors, workspaces and Python environments."""
