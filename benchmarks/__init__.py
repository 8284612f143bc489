"""Times whole commands beside their peers. See `python -m benchmarks --help`."""
