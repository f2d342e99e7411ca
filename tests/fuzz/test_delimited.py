"""Random padding and repeated headers in delimited text."""

import pytest

from mrtools.errors import JobError
from tests import model
from tests.in_process import run_filter
from tests.samples import seeded


@seeded(25)
def test_spaces_around_csv_fields_change_nothing(random, tmp_path):
    def pad_field(text):
        needs_quotes = text != text.strip() or text[:1] == '"' or separator in text or random.random() < 0.2
        quoted = '"{}"'.format(text.replace('"', '""')) if needs_quotes else text
        return " " * random.choice([1, 1, 3]) + quoted + " " * random.choice([0, 0, 2])

    def make_value():
        # A quote right after a separator opens a field for the reader, which knows no padding.
        text = "".join(random.choices(f'xé  "{separator}', k=random.randint(0, 6)))
        return text.replace(f'{separator}"', "") + "x" * text.endswith(separator) if random.random() < 0.9 else ""

    separator = random.choice(",;\t^")
    rows = [
        [make_value(), make_value(), "y", *[""] * random.choice([0, 0, 0, 1])] for _ in range(random.choice([1, 100]))
    ]
    rows = [row for row in rows if not any(f'{separator}"' in text or text.endswith(separator) for text in row)]
    lines = [separator.join(map(pad_field, row)).encode() for row in [["key", "value", "z"], *rows]]
    expected = [model.escape_field(row[1].encode()) + b"\t" + model.escape_field(row[0].encode()) for row in rows]
    options = ["--csv", "-d", separator]
    assert run_filter(tmp_path, random, "map", [*options, "-k", "value,1", "-v", "z"], lines) == [
        record + b"\ty" for record in expected
    ]
    assert run_filter(tmp_path, random, "map", [*options, "-H", "-e", "ascii(f)"], lines) == [
        f"{row!a}\t1".encode() for row in rows
    ]


@seeded(25)
def test_a_second_header_is_dropped_or_refused(random, tmp_path):
    separator, options = random.choice([(",", ["--csv"]), ("\t", []), (" ", ["-d", " "]), ("§", ["-d", "§"])])
    names = ["id", "city", "Größe", "a_long_name" * 5, "n", "город"]
    first = random.sample(names, random.randint(2, 4))
    used = random.sample(first, random.randint(1, 2))
    others = [name for name in names if name not in used]
    second = used + random.sample(others, random.randint(0, 3))
    second = random.choice([first, random.sample(second, len(second))])
    spelling = random.choice([str, str.title, *['"{}"'.format] * ("--csv" in options)])
    rows = [[f"{name}{number}" for name in first] for number in range(random.choice([1, 300]))]
    lines = [separator.join(row).encode() for row in [first, *rows, [*map(spelling, second)], *rows]]
    arguments = [*options, "-k", ",".join(used), "--rejects", tmp_path / "bad"]
    if second == first:
        expected = ["\t".join([*(row[first.index(name)] for name in used), "1"]).encode() for row in rows]
        assert run_filter(tmp_path, random, "map", arguments, lines) == expected * 2
    else:
        with pytest.raises(JobError, match=f"in0:{len(rows) + 2}: .*second header"):
            run_filter(tmp_path, random, "map", arguments, lines)
