"""Running, paying for and grading trials, without pytest. Start with `trial.run_trial`."""
