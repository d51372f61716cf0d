"""Learning skills from trials, proving them on held-out tasks, and keeping only those."""
