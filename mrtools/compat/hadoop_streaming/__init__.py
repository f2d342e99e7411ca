"""Hadoop Streaming's job properties."""
