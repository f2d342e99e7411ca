"""Turns the options of mr-map into a reader and operators."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mrtools.columns.schema import Column, ColumnReference, ColumnType
from mrtools.formats.base import Reader
from mrtools.formats.input_config import InputConfig
from mrtools.formats.registry import make_reader, make_record_reader
from mrtools.operators.base import Operator
from mrtools.operators.project import ColumnBinder, ControlPolicy, DropBlankLines, LowerKey, PassLines, Project
from mrtools.operators.time_modifier import TimeModifier
from mrtools.planner.output import ResultLayout
lazy from mrtools.columns.selectors import parse_field_list
lazy from mrtools.operators.filter import list_condition_fields, parse_filter
lazy from mrtools.operators.python_udf.mapper import PythonMapper
lazy from mrtools.operators.regex import ExtractMatches
lazy from mrtools.operators.words import SplitWords


class MapConfig(NamedTuple):
    """The options as the user typed them."""

    keys: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    regex: str | None = None
    conditions: tuple[str, ...] = ()
    lower: bool = False
    decimal_comma: bool = False
    input: InputConfig = InputConfig()
    python: PythonMapper | None = None
    passes_lines: bool = False
    """For a job's step that has no mapper: lines pass through, as they do with `conditions` alone."""
    make_time_modifier: Callable[[str], TimeModifier] = TimeModifier


class MapperPlan(NamedTuple):
    reader: Reader
    operators: tuple[Operator, ...]
    key_width: int
    needs_whole_input: bool = False
    """Whether the input has a preamble or is CSV, so that a split of it cannot be read from a pipe."""
    layout: ResultLayout = ResultLayout()


def has_column_names(field_lists: Sequence[str], conditions: Sequence[str], is_json: bool) -> bool:
    """Whether some field is given by a name, as opposed to a number."""
    selectors = [selector for text in conditions for selector in list_condition_fields(text, is_json)]
    selectors += [selector for text in field_lists for selector in parse_field_list(text, is_json, allows_time=True)]
    return any(selector.reference and selector.reference.position is None for selector in selectors)


def plan_mapper(config: MapConfig) -> MapperPlan:
    source, python, binder = config.input, config.python, ColumnBinder(config.make_time_modifier)
    is_json, is_delimited = source.format == "json", source.format in (None, "csv")
    keys, values = (
        [selector for text in texts for selector in parse_field_list(text, is_json, allows_time=True)]
        for texts in (config.keys, config.values)
    )
    expressions = [binder.bind_selector(selector, lower=config.lower) for selector in keys]
    expressions += [binder.bind_selector(selector, config.decimal_comma) for selector in values]
    operators: list[Operator] = [
        parse_filter(text, binder, is_json, config.decimal_comma) for text in config.conditions
    ]
    columns = binder.columns
    if python and python.uses_rows and is_delimited:  # The header is the line that holds these names too.
        columns += tuple(ColumnReference(name) for name in python.row_names)
    if is_delimited and not columns and (keys or config.conditions or (python and python.skips_blank_lines)):
        operators.insert(0, DropBlankLines())  # A reader that has columns does so itself.

    if python:
        operators.append(python)
    elif config.regex is not None:
        operators.append(ExtractMatches(config.regex))
    elif keys:
        operators.append(Project(expressions, () if values else (b"1",), _choose_control_policy(source)))
    else:
        operators.append(PassLines() if config.conditions or config.passes_lines else SplitWords())
    if config.lower and not keys:
        operators.append(LowerKey())

    needs_rows = bool(python and python.uses_rows)
    has_header = source.has_header or needs_rows or any(column.position is None for column in columns)
    if source.format or has_header or python or keys or config.conditions:
        reader = make_reader(source, columns, not (binder.needs_file or (python and python.needs_file)), needs_rows)
    else:
        reader = make_record_reader(source)
    needs_whole_input = source.format == "csv" or bool(source.skip_lines) or (is_delimited and has_header)
    layout = _describe_output(config, len(keys), len(values))
    return MapperPlan(reader, tuple(operators), len(keys) or 1, needs_whole_input, layout)


def _describe_output(config: MapConfig, key_count: int, value_count: int) -> ResultLayout:
    if config.python or ((config.conditions or config.passes_lines) and not (key_count or config.regex)):
        return ResultLayout()
    if config.regex is not None:
        return ResultLayout(has_columns=True)
    text = Column("", ColumnType.CSV_TEXT if config.input.format == "csv" and key_count else ColumnType.TEXT)
    values = (text,) * value_count or (Column("", ColumnType.INTEGER),)
    return ResultLayout(has_columns=True, schema=(text,) * (key_count or 1) + values)


def _choose_control_policy(source: InputConfig) -> ControlPolicy:
    if source.format:
        return ControlPolicy.ESCAPE
    return ControlPolicy.ESCAPE_FILE_NAME if source.delimiter in (None, "\t", " ") else ControlPolicy.REJECT_TABS
