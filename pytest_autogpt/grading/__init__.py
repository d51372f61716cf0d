"""Running tests, verifying a task, and giving a patch its verdict."""
