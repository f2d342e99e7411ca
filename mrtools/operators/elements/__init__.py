"""Operators on arbitrary Python objects, for plans whose tasks are fixed partitions."""
