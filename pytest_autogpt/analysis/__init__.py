"""From stored trials to pass rates, intervals and verdicts."""
