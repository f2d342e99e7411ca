"""A reduce-side join: each order with its customer's name. mr-join does this without code.

mr-run -f join.py data/customers.tsv data/orders.tsv
"""

from collections.abc import Iterable

from mrtools import Step, context

CUSTOMER, ORDER = 0, 1


def tag_record(customer: str, fields: tuple[str, ...]):
    yield customer, CUSTOMER if context.file.endswith("customers.tsv") else ORDER, *fields


def match_orders(customer: str, records: Iterable[tuple[str, ...]]):
    """Sorting by the tag puts the customer before the orders, so none has to be held."""
    name = None
    for side, *fields in records:
        if int(side) == CUSTOMER:
            name = fields[0]
        elif name is None:
            context.count("orders without a customer")
        else:
            yield customer, name, *fields


steps = [Step(mapper=tag_record, key="1,2n", reducer=match_orders)]
