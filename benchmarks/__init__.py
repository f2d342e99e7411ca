"""Benchmarks of the commands and the library against their peers: `python -m benchmarks --help`."""
