"""Each module gives `run(samples)`, which yields the rows of its tables as dicts."""
