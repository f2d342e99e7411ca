import operator
import re

from tests import model, samples
from tests.in_process import read_lines, run_filter, split_into_inputs
from tests.samples import seeded

LETTERS = ["a", "B", "z", "É", "ß", "İ", "Σ", "語", "😀", "\0", "\x1c", "\xa0", "\udcff", "1"]
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def encode_text(text):
    return text.encode(errors="surrogateescape")


def decode_text(data):
    return data.decode(errors="surrogateescape")


def make_texts(random, count, extra):
    alphabet = random.choice([LETTERS, LETTERS[:3]]) + extra
    longest = random.choice([2, 10, 60])
    return [encode_text("".join(random.choices(alphabet, k=random.randint(0, longest)))) for _ in range(count)]


@seeded(20)
def test_words_are_split_at_ascii_white_space(random, tmp_path):
    lines, lower = (
        make_texts(random, samples.choose_row_count(random), [*"  \t\v\f\r"]),
        random.choice([[], ["--lower"]]),
    )
    expected = [encode_text(decode_text(line).lower()) if lower else line for line in model.map_words(lines)]
    assert run_filter(tmp_path, random, "map", lower, *split_into_inputs(random, lines)) == expected


@seeded(40)
def test_fields_are_selected_and_sliced_and_short_lines_rejected(random, tmp_path):
    separator, count = random.choice(["\t", " ", ",", "§"]), samples.choose_row_count(random)
    rows = zip(*(make_texts(random, count, []) for _ in range(4)), strict=True)
    lines = [b"a\tb\tc\td", *samples.make_lines(random, *zip(*rows, strict=True))]
    lines = [line.replace(b"\t", encode_text(separator)) for line in lines]
    key, value, (start, stop) = random.randrange(4), random.randrange(4), random.choices([None, None, 1, 3, -2], k=2)
    good, bad = [], []
    for line in lines:
        fields = re.findall("[^ ]+", decode_text(line)) if separator == " " else decode_text(line).split(separator)
        if line and fields and len(fields) > max(key, value):
            good.append(encode_text(f"{fields[key][start:stop]}\t{fields[value]}"))
        elif line and fields:
            bad.append(line)
    arguments = ["-d", separator, "-k", f"{key + 1}[{start or ''}:{stop or ''}]", "-v", value + 1]
    assert (
        run_filter(
            tmp_path, random, "map", [*arguments, "--rejects", tmp_path / "bad"], *split_into_inputs(random, lines)
        )
        == good
    )
    assert sorted(read_lines(tmp_path / "bad")) == sorted(bad)


def encode_csv_field(random, text, separator):
    must = text.startswith(b'"') or any(byte in text for byte in (b"\n", b"\r", separator))
    return b'"%b"' % text.replace(b'"', b'""') if must or random.random() < 0.1 else text


@seeded(40)
def test_csv_is_read_as_pythons_module_reads_it(random, tmp_path):
    separator, count = random.choice([b",", b";", b"\t"]), random.choice([1, 30, 1000])
    extra = random.choice([[], [*'",;\t\\ '], [*'"""\n\n,'], [*'",\r\n']])
    columns = [
        [encode_csv_field(random, text, separator) for text in make_texts(random, count, extra)] for _ in range(3)
    ]
    columns[1] = [b"x" if not text.strip(b' "') else text for text in columns[1]]  # Else the row might be blank.
    tails = random.choice([[()], [(), (b"",), (b"", b"")]])
    rows = [(b"A", b"b", b'"c"'), *((*row, *random.choice(tails)) for row in zip(*columns, strict=True))]
    end = random.choice([b"\n", b"\r\n"])
    data = random.choice([b"", model.BOM, b"Title" + end + end]) + end.join(map(separator.join, rows))
    records = [row for row in model.parse_csv_rows(data, separator.decode()) if any(row) and row != [b"Title"]][1:]
    expected = [model.escape_field(row[2]) + b"\t" + model.escape_field(row[0]) for row in records]
    arguments = ["--csv", "-d", separator.decode(), "-k", "c", "-v", "a"]
    assert run_filter(tmp_path, random, "map", arguments, data, data) == expected * 2


@seeded(20)
def test_where_compares_numbers_exactly(random, tmp_path):
    numbers, sign = samples.make_numbers(random, 300), random.choice([*ORDERS])
    limit = random.choice(numbers)
    lines = [b"k\t" + text for text in samples.replace_random_items(random, numbers, [b"", b"-", b"N/A"])]
    values = (model.parse_number(line[2:]) for line in lines)
    kept = [value is not None and ORDERS[sign](value, model.parse_number(limit)) for value in values]
    got = run_filter(tmp_path, random, "map", ["--where", f"2{sign}{limit.decode()}"], lines)
    assert got == [line for line, keep in zip(lines, kept, strict=True) if keep]


@seeded(40)
def test_where_reads_a_regex_as_python_does(random, tmp_path):
    atoms = [*"aB1.É ^$|", r"\w", r"\W", r"\d", r"\s", r"\b", r"\B", r"\Z", "[a-z]", "[^a]", "a+", "B{,2}", "(?i:b)"]
    pattern, sign = "a?" + "".join(random.choices(atoms, k=random.randint(1, 3))), random.choice(["~", "!~"])
    lines = [b"k\t" + text for text in make_texts(random, 200, [*" \v1"])]
    expected = [line for line in lines if bool(re.search(pattern, decode_text(line[2:]))) == (sign == "~")]
    assert run_filter(tmp_path, random, "map", ["--where", f"2{sign}{pattern}"], lines) == expected
