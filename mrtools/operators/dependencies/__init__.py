"""Finds the files, variables and modules that user code depends on, for `--cache`."""
