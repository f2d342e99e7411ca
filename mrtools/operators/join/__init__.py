"""`mr-join`: pairs the records of two inputs by key."""

from mrtools.operators.join.operator import Join

__all__ = ["Join"]
