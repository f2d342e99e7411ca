"""The physical plan: the operators that map tasks, reduce tasks and the driver each run, and their memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from mrtools.config import Resources
from mrtools.formats.base import Reader, Writer
from mrtools.operators.base import Operator, ShuffleOperator
from mrtools.planner.logical import Command, Join, Merge
lazy from mrtools.columns.sort_keys import SortKey
lazy from mrtools.formats.writers.packed import PackedRowWriter
lazy from mrtools.operators.subprocess import Subprocess
lazy from mrtools.operators.top_k import TopK


class BoundOperator(NamedTuple):
    operator: Operator
    role: str
    rereads_output: bool = False
    """Whether another command follows, which must see the records as if it had read them from a pipe."""


type Chain = tuple[BoundOperator, ...]


class Branch(NamedTuple):
    """One input of a stage's map side."""

    reader: Reader
    role: str
    operators: Chain = ()
    input_index: int = 0
    has_header: bool = False


class Exchange(NamedTuple):
    """The shuffle between a stage's map side and its reduce side."""

    operator: ShuffleOperator
    role: str
    group_field_count: int
    """A key range never divides records that are equal in this many of the key's first fields."""


class PhysicalStage(NamedTuple):
    """Records flow through the fields in this order. It can be pickled."""

    branches: tuple[Branch, ...]
    fan_in: Join | Merge | None
    """What reads the branches side by side, which only one process can. Without it, they are concatenated."""
    exchange: Exchange | None
    reduce_operators: Chain
    final_operators: Chain
    """The end of `reduce_operators` from a ranking on, which is applied to the concatenated output of the tasks."""
    writer: Writer
    commands: Mapping[str, Command]
    """By role, in the order of the pipe."""
    params: Mapping[str, Any]

    @property
    def key(self) -> SortKey | None:
        """None for a map-only stage."""
        return self.exchange.operator.key if self.exchange else None

    @property
    def has_header(self) -> bool:
        return any(branch.has_header for branch in self.branches)

    @property
    def map_operators(self) -> Chain:
        """Those of every branch, and then the exchange."""
        exchange = [BoundOperator(self.exchange.operator, self.exchange.role)] if self.exchange else []
        return (*(bound for branch in self.branches for bound in branch.operators), *exchange)

    @property
    def operators(self) -> Chain:
        return (*self.map_operators, *self.reduce_operators)

    @property
    def rejects_paths(self) -> dict[str, str]:
        """The file of bad records for each role that has one."""
        return {role: command.rejects_path for role, command in self.commands.items() if command.rejects_path}

    @property
    def reads_whole_files(self) -> bool:
        """Whether the mapper is a program that opens its input itself, so that each file is one task."""
        programs = _select_operators(self.map_operators, lambda operator: operator.runs_program)
        return any(isinstance(program, Subprocess) and program.reads_whole_file for program, _, _ in programs)

    def get_task_stage(self) -> PhysicalStage:
        """What tasks run: up to the ranking, if there is one, with output that the driver can read again."""
        if not self.final_operators:
            return self
        ranking, end = self.final_operators[0].operator, len(self.reduce_operators) - len(self.final_operators) + 1
        assert isinstance(ranking, TopK)
        writer = Writer() if ranking.column_count is None else PackedRowWriter(ranking.column_count)
        return self._replace(reduce_operators=self.reduce_operators[:end], writer=writer)

    def runs_program(self, *roles: str) -> bool:
        """In one of `roles`, or in any if none is given."""
        return bool(_select_operators(self.operators, lambda operator: operator.runs_program, roles))

    def runs_user_python(self, *roles: str) -> bool:
        """Whether one of `roles`, or any if none is given, calls a job's function or an -e expression."""
        return bool(_select_operators(self.operators, lambda operator: operator.runs_user_python, roles))

    @property
    def holds_gil(self) -> bool:
        has_slow_reader = any(branch.reader.holds_gil for branch in self.branches)
        return has_slow_reader or any(bound.operator.holds_gil for bound in self.operators)

    def get_program_commands(self, *roles: str) -> dict[str, str]:
        """The shell command of each of `roles`, or of all roles, that is a program."""
        programs = _select_operators(self.operators, lambda operator: operator.runs_program, roles)
        return {role: self.commands[role].text for _, role, _ in programs}

    def replace_program_commands(self, replace: Callable[[str], str]) -> PhysicalStage:
        commands = dict(self.commands)

        def replace_in_chain(chain: Chain) -> Iterable[BoundOperator]:
            for bound in chain:
                if isinstance(program := bound.operator, Subprocess):
                    commands[bound.role] = commands[bound.role]._replace(text=replace(program.command))
                    bound = bound._replace(operator=Subprocess(commands[bound.role].text, program.reads_whole_file))
                yield bound

        branches = [branch._replace(operators=tuple(replace_in_chain(branch.operators))) for branch in self.branches]
        reduce_operators = tuple(replace_in_chain(self.reduce_operators))
        return self._replace(branches=tuple(branches), reduce_operators=reduce_operators, commands=commands)

    def verify_counts(self, counts: Mapping[str, Counter[str]]) -> None:
        """Raise the errors that need the whole input. `counts` has each role's counts, summed over all map tasks."""
        for branch in self.branches:
            branch.reader.verify_counts(counts.get(branch.role, Counter()))
        for operator, role, _ in self.map_operators:
            operator.verify_counts(counts.get(role, Counter()))

    def allocate_map_resources(self, resources: Resources) -> Resources:
        """Each operator's share in a map task."""
        return self._allocate_resources(resources, _count_buffering(self.map_operators))

    def allocate_reduce_resources(self, resources: Resources) -> Resources:
        """Each operator's share in a reduce task, of which the merge takes one."""
        return self._allocate_resources(resources, 1 + _count_buffering(self.reduce_operators))

    def allocate_process_resources(self, resources: Resources) -> Resources:
        """Each operator's share where one process runs the whole stage."""
        return self._allocate_resources(resources, _count_buffering(self.operators) + bool(self.fan_in))

    def _allocate_resources(self, resources: Resources, share_count: int) -> Resources:
        spare = max(0, resources.spare - self.writer.reserved_bytes)
        return resources._replace(spare=spare).split_budget(max(1, share_count))


def _select_operators(chain: Chain, predicate: Callable[[Operator], bool], roles: tuple[str, ...] = ()) -> Chain:
    return tuple(bound for bound in chain if predicate(bound.operator) and (bound.role in roles or not roles))


def _count_buffering(chain: Chain) -> int:
    return sum(bound.operator.buffers_records for bound in chain)
