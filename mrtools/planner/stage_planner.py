"""Translates a logical plan into a physical stage: fuses adjacent operators, and combines on the map side."""

from itertools import dropwhile, pairwise

from mrtools.planner.logical import REDUCER, SHUFFLE, Apply, Command, Join, LogicalPlan, Merge, Node, Scan, Shuffle
from mrtools.planner.physical import BoundOperator, Branch, Chain, Exchange, PhysicalStage
lazy from mrtools.operators.aggregate import HashAggregate, RunningAggregate, SortedAggregate, ValidateAggregateInput
lazy from mrtools.operators.sort import Sort, ValidateSortKey
lazy from mrtools.operators.top_k import TopK


def plan_stage(plan: LogicalPlan) -> PhysicalStage:
    """`plan` has at most one Shuffle, and only row operators follow a Join or Merge."""
    commands: dict[str, Command] = {}
    _collect_commands(plan.root.input, commands)
    node, reduce_operators = _split_chain(plan.root.input)
    exchange: Exchange | None = None
    key_operators: Chain = ()
    final_operators: Chain = ()
    if isinstance(node, Shuffle):
        exchange, key_operators, reduce_operators = _plan_exchange(node, reduce_operators)
        final_operators = tuple(dropwhile(lambda bound: not isinstance(bound.operator, TopK), reduce_operators))
        node = node.input
    elif isinstance(node, Scan):
        node, reduce_operators = plan.root.input, ()
    fan_in = node if isinstance(node, Join | Merge) else None
    sources = [node.left, node.right] if isinstance(node, Join) else [node.input if isinstance(node, Merge) else node]
    branches = tuple(_plan_branch(source, key_operators, feeds_exchange=bool(exchange)) for source in sources)
    return PhysicalStage(
        branches, fan_in, exchange, reduce_operators, final_operators, plan.root.writer, commands, plan.params
    )


def _collect_commands(node: Node, commands: dict[str, Command]) -> None:
    for child in (node.left, node.right) if isinstance(node, Join) else () if isinstance(node, Scan) else (node.input,):
        _collect_commands(child, commands)
    if node.command.text or node.command.rejects_path:
        commands[node.command.role] = node.command


def _split_chain(node: Node) -> tuple[Node, Chain]:
    """The operators that end at `node`, in order, and the node that feeds the first."""
    chain: list[BoundOperator] = []
    while isinstance(node, Apply):
        chain.insert(0, BoundOperator(node.operator, node.command.role))
        node = node.input
    return node, tuple(chain)


def _plan_branch(node: Node, key_operators: Chain, feeds_exchange: bool) -> Branch:
    scan, chain = _split_chain(node)
    assert isinstance(scan, Scan), "only scans may feed a stage's map side"
    roles = [*(bound.role for bound in chain), None if feeds_exchange or not chain else chain[-1].role]
    operators = (
        # A key check passes on the records that it was given.
        bound._replace(rereads_output=role not in (following, SHUFFLE) and bound.operator.outputs_bare_records)
        for bound, (role, following) in zip(chain, pairwise(roles), strict=True)
    )
    return Branch(scan.reader, scan.command.role, (*operators, *key_operators), scan.input_index, scan.has_header)


def _plan_exchange(shuffle: Shuffle, following: Chain) -> tuple[Exchange, Chain, Chain]:
    """The exchange, the operators to add before it, and those after it.

    A built-in reducer's bad records are found on the map side, where their file and line are still known.
    """
    sort, role, group_field_count = shuffle.operator, shuffle.command.role, shuffle.group_field_count
    if not following or not isinstance(reducer := following[0].operator, SortedAggregate | RunningAggregate):
        return Exchange(sort, role, group_field_count), (), following
    assert isinstance(sort, Sort)
    spec, key = reducer.spec, sort.key
    has_secondary_sort = len(key.fields) > group_field_count
    if spec.is_decomposable and not spec.is_running and not (has_secondary_sort and spec.depends_on_order):
        # The aggregate itself checks that the records have its own key's fields.
        needs_key_check = has_secondary_sort or not spec.key or any(field.is_numeric for field in key.fields)
        key_check = (BoundOperator(ValidateSortKey(sort), role),) if needs_key_check else ()
        aggregate = HashAggregate(spec, key._replace(fields=key.fields[:group_field_count]))
        return Exchange(aggregate, REDUCER, group_field_count), key_check, following[1:]
    value_fields = None if spec.is_running and spec.record_fields is None else spec.used_fields
    projecting_sort = Sort(key, value_fields=value_fields, requires_key_fields=sort.requires_key_fields)
    return (
        Exchange(projecting_sort, role, group_field_count),
        (BoundOperator(ValidateAggregateInput(spec), REDUCER),),
        (BoundOperator(type(reducer)(spec, is_validated=True), REDUCER), *following[1:]),
    )
