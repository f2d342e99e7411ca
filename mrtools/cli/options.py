"""The options that several commands share, and the way from a command line to a configuration."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

import click

from mrtools import __version__
from mrtools.cli.format_options import FORMAT_OPTIONS, FormatConfig
from mrtools.errors import UsageError
from mrtools.storage.urls import resolve_file_url
lazy from mrtools.columns.selectors import QUOTED_NAME_PATTERN, has_time_modifier, split_unquoted
lazy from mrtools.config import Resources, parse_size
lazy from mrtools.formats.base import Writer
lazy from mrtools.planner.output import OutputConfig
lazy from mrtools.planner.shuffle_rules import ShuffleOptions
lazy from mrtools.storage.sink import Destination

MIN_MEMORY_BYTES = 64 << 10
MAX_PARTITIONS, MAX_WORKERS, MAX_INTEGER = 100_000, 4096, 2**62


class CommonConfig(NamedTuple):
    """The operands and options of every command."""

    inputs: tuple[str, ...]
    output: str | None
    output_format: str | None
    header: tuple[str, ...] | None
    omits_header: bool
    keeps_formulas: bool
    rejects_path: str | None
    worker_count: int | None
    memory: int | None
    scratch: str | None

    def choose_resources(self) -> Resources:
        return Resources.from_options(self.worker_count, self.memory, self.scratch)

    def make_output_config(self) -> OutputConfig:
        return OutputConfig(
            self.output_format, self.output, self.header, not self.omits_header, not self.keeps_formulas
        )

    def make_destination(self, writer: Writer, resources: Resources, parts: PartsConfig | None = None) -> Destination:
        count, _, directory, compression, split_by = parts or (None, None, None, None, ())
        count = 0 if split_by else count or 1
        if writer.is_concatenation and (self.output or directory or not writer.header):
            return Destination(self.output, directory, count, writer.header, compression)
        write_file = partial(writer.write_file, resources=resources)
        return Destination(self.output, directory, count, b"", compression, write_file)


class JobConfig(NamedTuple):
    """-f, --step and -D."""

    job_path: str | None
    step_number: int | None
    params: tuple[tuple[str, str], ...]


class PartsConfig(NamedTuple):
    partition_count: int | None
    partition_by: tuple[str, ...]
    output_directory: str | None
    compression: str | None
    split_by: tuple[str, ...]

    def validate_options(self, common: CommonConfig) -> None:
        check_exclusive({"-o": common.output, "--output-dir": self.output_directory})
        required = "--output-dir; -o compresses by the file's name"
        check_required("--compress", self.compression, required, self.output_directory)
        check_required("--split-by", self.split_by, "--output-dir", self.output_directory)


class LimitConfig(NamedTuple):
    limit: int | None
    per: tuple[str, ...]
    is_unique: bool

    def validate_options(self, parts: PartsConfig) -> None:
        check_required("--per", self.per, "--limit", self.limit is not None)
        if not self.per:
            check_exclusive({"--limit": self.limit, "-p": parts.partition_count})

    def make_shuffle_options(self, parts: PartsConfig) -> ShuffleOptions:
        return ShuffleOptions(*self, parts.split_by)


class CommandConfig(Protocol):
    """A NamedTuple whose fields are named after the command's parameters, or are one of `_GROUPS`."""

    _fields: Any

    def validate_options(self) -> None: ...


_GROUPS: dict[str, Any] = {
    "common": CommonConfig,
    "format": FormatConfig,
    "job": JobConfig,
    "limits": LimitConfig,
    "parts": PartsConfig,
}


def make_option(*names: str, help: str, **settings: Any) -> click.Option:
    return click.Option(names, help=help, **settings)


def make_flag(*names: str, help: str) -> click.Option:
    return make_option(*names, help=help, is_flag=True)


def make_integer_option(*names: str, help: str, low: int = 1, high: int = MAX_INTEGER, **settings: Any) -> click.Option:
    return _IntegerOption(names, help=help, type=click.IntRange(low, high), **{"metavar": "N", **settings})


def make_path_option(*names: str, help: str, metavar: str = "FILE", **settings: Any) -> click.Option:
    return make_option(*names, help=help, type=_PATH, metavar=metavar, **settings)


def make_fields_option(*names: str, help: str, **settings: Any) -> click.Option:
    """Its value is the texts of all its occurrences, which are parsed once the input's format is known."""
    return make_option(*names, help=help, metavar="FIELDS", multiple=True, **settings)


class _IntegerOption(click.Option):
    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        return {}  # Leaves the range out of --help.


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return resolve_file_url(value) or self.fail("the name is empty; is a shell variable unset?", param, ctx)


_PATH = _Path(readable=False)


def require_text(text: str) -> str:
    """For options whose empty value would run, and mean something else."""
    if not text:
        raise ValueError("it is empty; is a shell variable unset?")
    return text


def parse_seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1e9:  # Unlike click.FloatRange, this refuses "nan".
            return float(text)
    raise ValueError(f"{text!r} is not a number of seconds above 0, such as 30 or 0.5")


def _parse_memory(text: str) -> int:
    if (size := parse_size(text)) < MIN_MEMORY_BYTES:
        raise ValueError(f"{text!r} is less than {MIN_MEMORY_BYTES >> 10}K; add a unit, as in 64M")
    return size


def _parse_definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{text!r} is not NAME=VALUE")
    return name, value


def _parse_header(text: str) -> tuple[str, ...]:
    if "\t" in text or "\n" in text:
        raise ValueError("separate the names with commas; they cannot hold a tab or newline")
    names = split_unquoted(text, ",")
    return tuple(name[1:-1].replace('""', '"') if re.fullmatch(QUOTED_NAME_PATTERN, name) else name for name in names)


PARAMS_OPTION = make_option(
    "-D", "--define", "params", type=_parse_definition, multiple=True, metavar="NAME=VALUE", help="Set a parameter."
)
JOB_OPTIONS = [
    make_path_option("-f", "--job", "job_path", metavar="JOB.py", help="Take this stage from a job file."),
    make_integer_option("--step", "step_number", help="Which of the job file's steps, from 1."),
    PARAMS_OPTION,
]
PARTS_OPTIONS = [
    make_integer_option(
        "-p", "--partitions", "partition_count", high=MAX_PARTITIONS, help="Hash records into N partitions."
    ),
    make_fields_option("--partition-by", type=require_text, help="The fields to hash (default: the first of -k)."),
    make_path_option(
        "--output-dir", "output_directory", metavar="DIR", help="Write part-00000... and _SUCCESS there, in one step."
    ),
    make_option("--compress", "compression", type=click.Choice(["gz", "bz2", "xz", "zst"]), help="Compress the parts."),
    make_fields_option("--split-by", type=require_text, help="Write DIR/NAME=VALUE/part-00000 for each value."),
]
LIMIT_OPTIONS = [
    make_integer_option("--limit", low=0, help="Keep only the first N records."),
    make_fields_option("--per", type=require_text, help="Apply --limit to each group of these, the start of -k."),
    make_flag("-u", "--unique", "is_unique", help="Keep only the first record of each key."),
]
SORT_KEY_OPTION = make_fields_option(
    "-k", "--key", help="Sort by these; 2nr or cost:nr is numeric, reversed (default 1)."
)
WHERE_OPTION = make_option(
    "--where",
    "conditions",
    multiple=True,
    metavar="'FIELD OP VALUE'",
    help="Keep lines that match: = != ~ !~ < <= > >=.",
)
_COMMON_OPTIONS = [
    make_path_option("-o", "--output", help="Write here, whole or not at all; .gz .bz2 .xz .zst compress."),
    make_option(
        "--to",
        "output_format",
        type=click.Choice(["csv", "tsv", "jsonl", "parquet", "table"]),
        metavar="FORMAT",
        help="Write csv, tsv, jsonl, parquet or table (default: by -o).",
    ),
    make_option("--header", type=_parse_header, metavar="A,B", help="Give the output's columns these names."),
    make_flag("--no-header", "omits_header", help="Do not write the columns' names."),
    make_flag("--no-escape-formulas", "keeps_formulas", help="Put no ' before CSV text that starts with = + - or @."),
    make_path_option("--rejects", "rejects_path", help="Put bad records here and go on."),
    make_integer_option(
        "-j", "--workers", "worker_count", high=MAX_WORKERS, help="Work on N CPUs (default: all that we may use)."
    ),
    make_option(
        "-S", "--memory", type=_parse_memory, metavar="SIZE", help="Memory for all workers (default: a quarter)."
    ),
    make_path_option("-T", "--scratch", metavar="DIR", help="Scratch space (default: $TMPDIR, else /var/tmp)."),
]


def make_command(
    name: str,
    summary: str,
    examples: str,
    options: list[click.Option],
    config_type: Any,
    operands: str = "[INPUT]...",
) -> click.Command:
    """A command whose result is a validated `config_type`, which is a `CommandConfig`."""

    def build_config(**values: Any) -> CommandConfig:
        for option, value in (("--timezone", values["timezone"]), ("--time-format", values["time_format"])):
            if option == "--timezone" and {*"<>"} & {*"".join(values.get("conditions") or ())}:
                continue
            if value is not None and not has_time_modifier(repr([*values.values()])):
                raise UsageError(f"{option} applies only to a field with a time modifier; add one, as in -k time:day")
        for field in _GROUPS.keys() & config_type._fields:
            values[field] = _GROUPS[field](*map(values.pop, _GROUPS[field]._fields))
        config: CommandConfig = config_type(**values)
        values["format"].validate_options()
        config.validate_options()
        return config

    command = click.Command(
        name,
        {"help_option_names": ["-h", "--help"], "max_content_width": 110},
        build_config,
        [
            *options,
            *FORMAT_OPTIONS,
            *_COMMON_OPTIONS,
            click.Argument(["inputs"], nargs=-1, type=_PATH, metavar=operands),
        ],
        help=summary,
        epilog=f"\b\nExamples:\n{examples.strip(chr(10))}\n\nSee {name}(1) and mrtools(7).",
    )
    return click.version_option(__version__, message="%(prog)s (mrtools) %(version)s")(command)


def parse_arguments(command: click.Command, arguments: Sequence[str]) -> Any:
    """The command's configuration. Raises click's exceptions, and `UsageError`."""
    with command.make_context(command.name, list(arguments)) as context:
        return command.invoke(context)


def check_exclusive(values_by_option: Mapping[str, object]) -> None:
    names = [name for name, value in values_by_option.items() if not (value is None or value is False or value == ())]
    if len(names) > 1:
        raise UsageError(f"{names[0]} and {names[1]} cannot be used together")


def check_required(name: str, value: object, required_name: str, required_value: object) -> None:
    if value and not required_value:
        raise UsageError(f"{name} needs {required_name}")
