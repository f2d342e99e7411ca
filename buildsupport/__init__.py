"""Builds the compiled kernels. Not installed."""
