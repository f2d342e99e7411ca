"""Aggregate functions, each one class behind one contract."""
