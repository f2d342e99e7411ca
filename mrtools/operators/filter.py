"""`--where`: keeps the rows that meet a condition."""

import os
import re
from collections.abc import Iterable

from mrtools.columns.batch import Batch
from mrtools.columns.counters import ACCEPTED
from mrtools.columns.selectors import QUOTED_NAME_PATTERN, FieldSelector, parse_field_list
from mrtools.columns.strings import StringColumn
from mrtools.errors import UsageError, quote_bytes
from mrtools.formats.base import SourceBatch
from mrtools.operators.base import OperatorContext, RowOperator
from mrtools.operators.predicates import ColumnComparison, PatternSearch, Predicate, TextEquality, make_comparison
from mrtools.operators.project import ColumnBinder, ColumnExpression, reject_short_rows
lazy from mrtools.columns.decimals import parse_big_decimal
lazy from mrtools.columns.text import convert_decimal_commas

_CONDITION_PATTERN = rf"(\s*{QUOTED_NAME_PATTERN}.*?|.+?)(!=|!~|<=|>=|==?|~|<|>) *(.*)"
# Each would pass for a shorter operator and a VALUE that nothing matches.
_MISSPELT = frozendict({"=>": ">=", "=<": "<=", "<>": "!=", "=~": "~", "===": "=", "!==": "!=", ">>": ">", "<<": "<"})
_TWO_CONDITIONS_PATTERN = r"(?i)(?:\s(?:and|or)\s|&&|\|\|)\s*[\w.@]+\s*(?:[=<>~]|![=~])"


class Filter(RowOperator):
    shrinks_input = True

    def __init__(self, text: str, subject: ColumnExpression, predicate: Predicate, bare_value: str | None = None):
        """`text` is the condition as written. A `bare_value` must not be the name of a column."""
        self.text, self.subject, self.predicate, self._bare_value = text, subject, predicate, bare_value
        self.holds_gil = predicate.holds_gil

    def format_description(self) -> str:
        return f"keep rows where {self.text}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        if (value := self._bare_value) and isinstance(batch, SourceBatch) and batch.has_column(value):
            raise UsageError(
                f'--where "{self.text}": {value} is also a column of {batch.input_name}; '
                f"write {{{value}}} for that column, or {{={value}}} for the text"
            )
        batch = reject_short_rows(batch, [self.subject, *self.predicate.operands], context.counters)
        column = self.subject.evaluate_column(batch)
        matching, incomparable = self.predicate.test_column(column, batch)

        def explain_row(row: int) -> str:
            cause = self.predicate.explain_incomparable(column[row], batch, row)
            return f"{quote_bytes(column[row])} {cause} leave it out with an earlier --where, or use"

        context.counters.reject_rows(batch, incomparable, explain_row)
        context.counters.add_count(ACCEPTED, len(batch) - len(matching) - len(incomparable))
        return [batch if len(matching) == len(batch) else batch.take(matching)]


def parse_filter(text: str, binder: ColumnBinder, is_json: bool = False, decimal_comma: bool = False) -> Filter:
    match = re.fullmatch(_CONDITION_PATTERN, text, re.S)
    if not match:
        raise _make_syntax_error(text)
    operator, value = match[2].replace("==", "="), match[3]
    decimal_comma &= operator[0] in "<>"
    subject = binder.bind_selector(_parse_one_field(match[1], text, is_json), decimal_comma)
    if meant := _MISSPELT.get(text[match.start(2) : match.end(2) + 1]):
        raise UsageError(f'--where "{text}": write {meant}, or else put a space between {match[2]} and the VALUE')
    if "~" in operator:
        return Filter(text, subject, PatternSearch(value, operator == "!~"))
    bare_value = None
    if value.startswith("{=") and value.endswith("}"):
        value = value[2:-1]
    elif not {*value}.isdisjoint("=<>~") and re.search(_TWO_CONDITIONS_PATTERN, value):
        raise UsageError(f'--where "{text}" takes one condition; repeat --where for "and", and use ~ or -e for "or"')
    elif _is_field_operand(value):
        other = binder.bind_selector(_parse_one_field(value[1:-1], text, is_json), decimal_comma)
        return Filter(text, subject, ColumnComparison(other, operator, binder.get_timezone()))
    elif value.strip() and not _is_number(os.fsencode(value), decimal_comma):
        bare_value = value
    if operator in ("=", "!="):
        return Filter(text, subject, TextEquality(os.fsencode(value), operator == "!="), bare_value)
    comparison = make_comparison(operator, os.fsencode(value), decimal_comma, binder.get_timezone)
    return Filter(text, subject, comparison, bare_value)


def list_condition_fields(text: str, is_json: bool) -> list[FieldSelector]:
    """The fields that a condition reads. Its VALUE is not validated, since that depends on other options."""
    if not (match := re.fullmatch(_CONDITION_PATTERN, text, re.S)):
        raise _make_syntax_error(text)
    has_operand = "~" not in match[2] and _is_field_operand(match[3])
    return [_parse_one_field(field, text, is_json) for field in [match[1], match[3][1:-1]][: 1 + has_operand]]


def _is_field_operand(value: str) -> bool:
    return value.startswith("{") and value.endswith("}") and value[1] != "=" and bool(value[1:-1].strip())


def _is_number(value: bytes, decimal_comma: bool) -> bool:
    if decimal_comma:
        value = convert_decimal_commas(StringColumn.from_values([value]))[0]
    return not {*value}.isdisjoint(b"0123456789") and parse_big_decimal(value) is not None


def _parse_one_field(field_text: str, condition: str, is_json: bool) -> FieldSelector:
    if len(selectors := parse_field_list(field_text, is_json)) != 1:
        raise _make_syntax_error(condition)
    return selectors[0]


def _make_syntax_error(condition: str) -> UsageError:
    return UsageError(
        f'--where "{condition}": write one FIELD, then one of = != ~ !~ < <= > >=, then a VALUE, {{FIELD}} or {{=TEXT}}'
    )
