"""The suites. Each is a function of a `Bench` that prints its tables."""
