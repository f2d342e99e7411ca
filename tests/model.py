"""What the commands should print, in the plainest Python. It shares no code with them."""

import csv
import io
import re
from collections import Counter
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import groupby

BOM = b"\xef\xbb\xbf"
_NUMBER = re.compile(rb" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *")
_WIDE = Context(prec=5000)


def split_lines(data):
    lines = data.split(b"\n")
    return [re.sub(b"^(%b)+" % BOM, b"", line).rstrip(b"\r") for line in (lines if lines[-1] else lines[:-1])]


def join_lines(lines):
    return b"".join(line + b"\n" for line in lines)


def get_field(line, index):
    return [*line.split(b"\t"), *[b""] * index][index]


@lru_cache(maxsize=1 << 16)
def parse_number(text):
    """The exact value, or None."""
    if not _NUMBER.fullmatch(text):
        return None
    value = Decimal(text.decode())
    if value and (abs(value.adjusted()) > 1000 or sum(map(str.isdigit, f"{value.normalize(_WIDE):f}")) > 1000):
        return None
    return Fraction(value) if value else Fraction(0)


def format_exact(value):
    return f"{_WIDE.divide(value.numerator, value.denominator).normalize(_WIDE):f}".encode()


def format_rounded(value):
    return repr(float(value) + 0.0).removesuffix(".0").encode()


def format_square_root(value):
    context = Context(prec=200)
    return format_rounded(context.sqrt(context.divide(value.numerator, value.denominator)))


def compute_hadoop_hash(key):
    value = 1
    for byte in key:
        value = (31 * value + (byte - 256 if byte > 127 else byte)) % 2**32
    return value


def compute_partition(line, fields, count):
    return compute_hadoop_hash(b"\t".join(get_field(line, index) for index in fields)) % 2**31 % count


def is_malformed_number(text):
    return parse_number(text) is None and bool(
        re.search(r"\d|\A *[-+]?(?a:inf|infinity|∞) *\Z", text.decode(errors="replace"), re.IGNORECASE)
    )


def split_sortable(lines, key):
    """The good records and the bad ones, whose numeric key field contains a digit but is not a number."""
    indexes = [int(item.rstrip("nr")) - 1 for item in key.split(",") if "n" in item]
    good, bad = [], []
    for line in lines:
        (bad if any(is_malformed_number(get_field(line, index)) for index in indexes) else good).append(line)
    return good, bad


def find_missing_field(lines, *options):
    """The lowest field number in `options` (such as `1,3nr` or `p95:3`) that no record has, which fails a command."""
    numbers = [int(item.rpartition(":")[2].rstrip("nr")) for option in options if option for item in option.split(",")]
    widths = [line.count(b"\t") + 1 for line in lines if line]
    return min((number for number in numbers if widths and number > max(widths)), default=None)


def sort_lines(lines, key="1"):
    for item in reversed(key.split(",")):

        def get_sort_key(line, item=item):
            text = get_field(line, int(item.rstrip("nr")) - 1)
            value = parse_number(text) if "n" in item else None
            return value is not None, value or 0, text

        lines = sorted(lines, key=get_sort_key, reverse="r" in item)
    return lines


_TEXT_AGGREGATES = {
    "count": lambda texts: b"%d" % len(texts),
    "first": lambda texts: texts[0],
    "last": lambda texts: texts[-1],
    "minstr": min,
    "maxstr": max,
    "mode": lambda texts: max(sorted(set(texts)), key=Counter(texts).get),
    "countunique": lambda texts: b"%d" % len(set(texts)),
    "unique": lambda texts: b",".join(sorted(set(texts))),
    "collapse": lambda texts: b",".join(texts),
}


def compute_aggregate(name, texts, na=()):
    if name in _TEXT_AGGREGATES:
        return _TEXT_AGGREGATES[name](texts)
    values = sorted(parse_number(text) for text in texts if text.strip(b" ") not in (b"", *na))
    if len(values) < (2 if name in ("svar", "sstdev") else 1):
        return b""
    if name in ("sum", "min", "max"):
        return format_exact({"sum": sum, "min": min, "max": max}[name](values))
    mean = sum(values) / len(values)
    if name == "mean":
        return format_rounded(mean)
    if name in ("svar", "sstdev", "pvar", "pstdev"):
        variance = sum((value - mean) ** 2 for value in values) / (len(values) - name.startswith("s"))
        return format_rounded(variance) if name.endswith("var") else format_square_root(variance)
    below, weight = divmod((len(values) - 1) * Fraction(name.replace("median", "p50")[1:]) / 100, 1)
    return format_rounded(values[below] * (1 - weight) + values[below + (weight > 0)] * weight)


def reduce_lines(lines, key=(0,), aggregates="sum:2", na=()):
    """Grouped lines to results. Every aggregate names its field."""
    specifications = [item.split(":") for item in aggregates.split(",")]
    results = []
    for fields, group in groupby(filter(None, lines), lambda line: [get_field(line, index) for index in key]):
        records = list(group)
        values = [
            compute_aggregate(name, [get_field(line, int(field_number) - 1) for line in records], na)
            for name, field_number in specifications
        ]
        results.append(b"\t".join(fields + values))
    return results


def join_tables(left, right, key=(0,), how="inner"):
    def group_by_key(lines):
        groups, rows = {}, []
        for line in filter(None, lines):
            others = [text for index, text in enumerate(line.split(b"\t")) if index not in key]
            groups.setdefault(tuple(get_field(line, index) for index in key), []).append(others)
            rows.append(others)
        width = max(map(len, rows), default=0)
        for others in rows if how not in ("semi", "anti") else ():
            others += [b""] * (width - len(others))
        return groups, [[b""] * width]

    (lefts, no_left), (rights, no_right) = group_by_key(left), group_by_key(right)
    results = []
    for fields in sorted(lefts | rights):
        left_rows = lefts.get(fields, no_left * (how in ("right", "full")))
        right_rows = rights.get(fields, no_right * (how in ("left", "full")))
        if how in ("semi", "anti"):
            right_rows = [[]] * ((fields in rights) == (how == "semi"))
        results += [b"\t".join([*fields, *one, *other]) for one in left_rows for other in right_rows]
    return results


def map_words(lines):
    return [word + b"\t1" for line in lines for word in line.split()]


def parse_csv_rows(data, separator=","):
    rows = csv.reader(io.StringIO(data.removeprefix(BOM).decode("latin-1"), newline=""), delimiter=separator)
    return [[text.encode("latin-1") for text in row] for row in rows]


def escape_field(text):
    return text.replace(b"\t", b"\\t").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
