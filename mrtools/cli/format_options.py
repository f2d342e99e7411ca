"""The options that say how to read an input, which every command takes."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import codecs
from contextlib import suppress
from typing import Any, NamedTuple
lazy import shlex

import click

from mrtools.errors import UsageError
lazy from mrtools.formats.input_config import InputConfig
lazy from mrtools.planner.inputs import TableConfig

_HOST_NAME_CODECS = ("idna", "punycode")


class FormatConfig(NamedTuple):
    is_csv: bool = False
    is_json: bool = False
    is_log: bool = False
    delimiter: str | None = None
    has_header: bool = False
    trim: bool | None = None
    each: str | None = None
    skip_lines: int = 0
    repeated_header: str | None = None
    decimal_comma: bool = False
    encoding: str | None = None
    timezone: str | None = None
    time_format: str | None = None

    @property
    def format_name(self) -> str | None:
        return "json" if self.is_json or self.each else "csv" if self.is_csv else "log" if self.is_log else None

    def validate_options(self) -> None:
        given = {"--json": self.is_json, "--each": self.each and not self.is_json, "--log": self.is_log}
        structured = [name for name, value in given.items() if value]
        others = {"--csv": self.is_csv, "-d": self.delimiter, "-H": self.has_header, "--skip-lines": self.skip_lines}
        if structured and (conflicts := [*structured[1:], *(name for name, value in others.items() if value)]):
            raise UsageError(f"{structured[0]} and {conflicts[0]} cannot be used together")
        if self.trim and self.delimiter == " ":
            raise UsageError("--trim needs a separator other than a space")
        if self.is_csv and self.delimiter and (not self.delimiter.isascii() or self.delimiter == '"'):
            raise UsageError("with --csv, -d takes an ASCII character other than a quote")

    def merge_options(self, outer: FormatConfig) -> FormatConfig:
        """A mapper's options together with those given to mr-run."""
        values: list[Any] = []
        for name, own, given, default in zip(self._fields, self, outer, FormatConfig(), strict=True):
            if default not in (own, given) and own != given:
                raise UsageError(f"--{name.replace('_', '-')} has one value for mr-run and another for its mapper")
            values.append(own if given == default else given)
        merged = FormatConfig(*values)
        merged.validate_options()
        return merged

    def make_table_config(self, conditions: tuple[str, ...], rejects_path: str | None) -> TableConfig:
        config = InputConfig(
            self.format_name,
            self.delimiter,
            self.has_header,
            self.trim,
            self.encoding,
            self.skip_lines,
            self.repeated_header,
            self.each,
        )
        return TableConfig(config, conditions, self.decimal_comma, rejects_path, self.timezone, self.time_format)

    def format_arguments(self) -> str:
        """The options as they would be typed, each after a space."""
        words: list[str] = []
        for option in FORMAT_OPTIONS:
            if (value := getattr(self, str(option.name))) != self._field_defaults[str(option.name)]:
                words += [*option.secondary_opts] if value is False else option.opts[:1]
                words += [] if option.is_flag else [str(value)]
        return "".join(f" {shlex.quote(word)}" for word in words)


def _parse_separator(text: str) -> str:
    text = text.replace("\\t", "\t")
    if len(text) != 1 or text in "\r\n":
        raise ValueError(f"{text!r} is not one character; for a longer separator use --regex")
    return text


def _parse_encoding(name: str) -> str:
    with suppress(LookupError, ValueError):
        name.encode("ascii")  # Python would drop other characters from the name.
        "".encode(name)
        if (known := codecs.lookup(name).name) not in _HOST_NAME_CODECS:
            return known
    raise ValueError(f"{name!r} is not an encoding such as latin-1, cp1252 or utf-16-le")


def _parse_line_count(text: str) -> int:
    if not (str(text).isascii() and str(text).isdigit() and len(str(text)) < 19):
        raise ValueError(f"{text!r} is not a number of lines")
    return int(text)


def _parse_path(text: str) -> str:
    if not text or any(character in '"\\' or character < " " for character in text):
        raise ValueError(f"{text!r} is not a dotted path such as order.items")
    return text


FORMAT_OPTIONS = [
    click.Option(["--csv", "is_csv"], is_flag=True, help="Read CSV."),
    click.Option(["--json", "is_json"], is_flag=True, help="Read JSON objects; FIELDS are dotted paths."),
    click.Option(["--log", "is_log"], is_flag=True, help="Read an Apache or nginx access log."),
    click.Option(
        ["-d", "--delimiter"], type=_parse_separator, metavar="CHAR", help="Input separator; ' ' is any run of blanks."
    ),
    click.Option(["-H", "--has-header"], is_flag=True, help="Each input starts with a header."),
    click.Option(
        ["--trim/--no-trim"], default=None, help="Drop spaces around CSV fields (default: as the header shows)."
    ),
    click.Option(["--each"], type=_parse_path, metavar="PATH", help="Make a row of each element of this JSON array."),
    click.Option(
        ["--skip-lines"], type=_parse_line_count, default=0, metavar="N", help="Ignore the first N lines of each input."
    ),
    click.Option(
        ["--repeated-header"],
        type=click.Choice(["keep", "drop"]),
        help="Whether a later line that looks like the header is data.",
    ),
    click.Option(["--decimal-comma"], is_flag=True, help="Read 1.234,5 in values and comparisons as 1234.5."),
    click.Option(
        ["--encoding"], type=_parse_encoding, metavar="NAME", help="The input's encoding (default: UTF-8 or any bytes)."
    ),
    click.Option(["--timezone"], metavar="NAME", help="The zone of time:day and of dates in --where (default: UTC)."),
    click.Option(["--time-format"], metavar="STRPTIME", help="How a time modifier reads its field, as in %d/%m/%Y."),
]
