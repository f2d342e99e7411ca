"""The logical plan: what to compute, as an immutable DAG. Every front end builds one, and none decides how it runs."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

from collections.abc import Mapping
from typing import Any, NamedTuple

from mrtools.columns.schema import Schema
from mrtools.formats.base import Reader, Writer
from mrtools.operators.base import Operator, ShuffleOperator
from mrtools.planner.output import ResultLayout
lazy from mrtools.operators.join import Join as JoinOperator
lazy from mrtools.operators.sort import MergeSorted

MAPPER, COMBINER, SHUFFLE, REDUCER, WRITER = "mapper", "combiner", "shuffle", "reducer", "writer"


class Command(NamedTuple):
    """The command of the equivalent pipe that a node belongs to. The nodes of one role share their counters."""

    role: str
    text: str = ""
    """As the user would type it."""
    rejects_path: str | None = None


class Scan(NamedTuple):
    reader: Reader
    command: Command = Command(MAPPER)
    input_index: int = 0
    """Which of the lists of inputs that the plan is run on."""
    has_header: bool = False
    """Whether the step was given -H."""
    schema: Schema | None = None


class Apply(NamedTuple):
    """An operator that each task applies to its own records."""

    input: Node
    operator: Operator
    command: Command


class Shuffle(NamedTuple):
    """A sort of all tasks' records together."""

    input: Node
    operator: ShuffleOperator
    command: Command
    group_field_count: int
    """Records that are equal in this many of the key's first fields go to one task."""
    keeps_groups_whole: bool = False
    """Whether a reducer follows, which must see each such group whole."""


class Merge(NamedTuple):
    """The inputs of a scan, each sorted already, as one sorted stream."""

    input: Scan | Apply
    operator: MergeSorted
    command: Command


class Join(NamedTuple):
    left: Node
    right: Node
    operator: JoinOperator
    command: Command
    input_names: tuple[str, str]


type Node = Scan | Apply | Shuffle | Merge | Join


class Write(NamedTuple):
    input: Node
    writer: Writer = Writer()
    layout: ResultLayout = ResultLayout()
    """What a front end chooses the writer by."""


class LogicalPlan(NamedTuple):
    root: Write
    params: Mapping[str, Any] = frozendict()
    """What user code finds in `context.params`, and programs in their environment."""

    def replace_writer(self, writer: Writer) -> LogicalPlan:
        return self._replace(root=self.root._replace(writer=writer))


def apply_operators(node: Node, operators: tuple[Operator, ...], command: Command) -> Node:
    for operator in operators:
        node = Apply(node, operator, command)
    return node
