"""Each module gives `run()`, which yields a `Comparison` for each case."""
