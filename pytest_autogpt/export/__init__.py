"""Tasks and results in other benchmarks' formats."""
