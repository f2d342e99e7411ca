"""The operators of the built-in aggregates. Their results are the key's fields, and then one field per aggregate."""

lazy from mrtools.operators.aggregate.base import ValidateAggregateInput
lazy from mrtools.operators.aggregate.combine import CombineAggregate
lazy from mrtools.operators.aggregate.hash import HashAggregate
lazy from mrtools.operators.aggregate.round import RoundResults
lazy from mrtools.operators.aggregate.running import RunningAggregate
lazy from mrtools.operators.aggregate.sorted import SortedAggregate

__all__ = [
    "CombineAggregate",
    "HashAggregate",
    "RoundResults",
    "RunningAggregate",
    "SortedAggregate",
    "ValidateAggregateInput",
]
