"""Step 7: from stored trials to figures, and from figures to text."""
