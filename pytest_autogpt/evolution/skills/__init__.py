"""Skills as they are kept: their format, their history, and their place among the user's files."""
