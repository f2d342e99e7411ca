"""The inputs of a plan, for a planner that has to look into them: their format, their headers or their members."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from mrtools.errors import JobError, UsageError
from mrtools.formats.input_config import InputConfig
from mrtools.planner.output import get_ending
from mrtools.storage.source import peek_input
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url
lazy from mrtools.formats.base import Reader
lazy from mrtools.formats.parquet import is_parquet_input, spool_input
lazy from mrtools.formats.sampled import SampledReader
lazy from mrtools.operators.time_modifier import TimeModifier

_FORMATS_BY_ENDING = frozendict(csv="csv", json="json", jsonl="json", ndjson="json")


class TableConfig(NamedTuple):
    """How a command reads its input."""

    input: InputConfig = InputConfig()
    conditions: tuple[str, ...] = ()
    decimal_comma: bool = False
    rejects_path: str | None = None
    timezone: str | None = None
    time_format: str | None = None
    sample: tuple[float, int] | None = None
    """--sample and --seed."""

    def make_time_modifier(self, unit: str) -> TimeModifier:
        return TimeModifier(unit, self.timezone, self.time_format)

    def sample_reader(self, reader: Reader) -> Reader:
        return SampledReader(reader, *self.sample) if self.sample else reader

    @property
    def needs_parsing(self) -> bool:
        """Whether its rows cannot be taken for bare records, even without their header."""
        return bool(self.input.format or self.input.delimiter or self.conditions or self.decimal_comma)


class PlannedInputs:
    """A list of operands. The plan must be run on `sources`, where planning may have replaced a pipe."""

    def __init__(
        self,
        operands: Sequence[str],
        find_sources: Callable[[Sequence[str]], list[Split]],
        make_scratch_directory: Callable[[], str],
    ) -> None:
        """Each function is called only when it is needed. A scratch directory must last until the plan has run."""
        self._operands, self._find_sources = tuple(operands or ["-"]), find_sources
        self.make_scratch_directory = make_scratch_directory

    @cached_property
    def sources(self) -> list[Split]:
        return self._find_sources(self._operands)

    def select_operands(self, operands: Sequence[str]) -> PlannedInputs:
        if tuple(operands) == self._operands:
            return self
        return PlannedInputs(operands, self._find_sources, self.make_scratch_directory)

    def detect_format(self, table: TableConfig, uses_endings: bool) -> TableConfig:
        """Parquet is recognised by content; with `uses_endings`, CSV and JSON by name, unless a format is given."""
        config = table.input
        if self._has_parquet_signature(may_block=uses_endings and not config.format):
            config = InputConfig("parquet")
        elif uses_endings and not config.format:
            match self._find_ending_format():
                case "csv" if config.delimiter is None or (config.delimiter.isascii() and config.delimiter != '"'):
                    config = config._replace(format="csv", has_header=True)
                case "json" if not (config.delimiter or config.has_header or config.skip_lines):
                    config = config._replace(format="json")
        if config.trim is not None and config.format != "csv":
            raise UsageError(f"{'--trim' if config.trim else '--no-trim'} needs --csv")
        return table._replace(input=config)

    def get_peekable(self, index: int) -> Split:
        """A source whose start can be read inside `record_input`."""
        self.sources[index] = peek_input(self.sources[index])
        return self.sources[index]

    def spool_streams(self) -> None:
        """Replace each pipe by a copy, which can be read twice and from any offset."""
        for index, source in enumerate(self.sources):
            if source.size is None:
                self.sources[index] = spool_input(source, f"{self.make_scratch_directory()}/input")

    def _find_ending_format(self) -> str | None:
        names: dict[str | None, str] = {}
        for source in self.sources:
            names.setdefault(_FORMATS_BY_ENDING.get(get_ending(source.name)), source.name)
        if len(names) > 1:
            raise UsageError(
                f"the endings of {' and '.join(names.values())} suggest different formats; "
                "name the one format of all inputs with --csv or --json, or convert some with mr-map --to"
            )
        return next(iter(names), None)

    def _has_parquet_signature(self, may_block: bool) -> bool:
        """Unless `may_block`, it neither waits for a pipe nor spends a request, and errors are left to the run."""
        if may_block:
            return bool(self.sources) and is_parquet_input(self.get_peekable(0))
        with suppress(JobError):
            for source in self.sources[:1]:
                is_cheap = get_ending(source.name) == "parquet" if is_url(source.path) else bool(source.size)
                return is_cheap and is_parquet_input(source)
        return False
