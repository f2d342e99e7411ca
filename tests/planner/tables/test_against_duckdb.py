"""Seeded tables through every pair of formats, and group-bys and joins against DuckDB."""

import csv
import io
import json
import random
from decimal import Decimal
from itertools import product
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FORMATS = ["csv", "tsv", "jsonl", "json", "parquet"]
TOKENS = ["a", "B", "007", "1.50", " ", ",", ";", '"', "'", "\\", "\\N", "é", "語", "\x01", "{}", "long text " * 7]
CONTROLS = ["\t", "\n", "\r\n", "\r"]


def make_text(generator, has_controls):
    return "".join(generator.choices(TOKENS + CONTROLS * has_controls, k=generator.choice([0, 1, 1, 2, 4])))


def write_table(path, names, rows):
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    match Path(path).suffix:
        case ".csv":
            with open(path, "w", newline="") as file:
                csv.writer(file).writerows([names, *rows])
        case ".tsv":
            Path(path).write_text("".join("\t".join(row) + "\n" for row in [names, *rows]))
        case ".jsonl":
            Path(path).write_text("".join(json.dumps(row) + "\n" for row in objects))
        case ".json":
            Path(path).write_text(json.dumps(objects, indent=1, ensure_ascii=False))
        case _:
            pq.write_table(pa.Table.from_pylist(objects), path, row_group_size=50)


def read_table(data, format_name):
    """The names and then the rows, with null as empty text."""
    if format_name == "csv":
        return list(csv.reader(io.StringIO(data.decode(), newline="")))
    if format_name == "tsv":
        return [line.split("\t") for line in data.decode().split("\n")[:-1]]
    if format_name == "parquet":
        objects = pq.read_table(pa.BufferReader(data)).to_pylist()
    else:
        objects = json.loads(data) if format_name == "json" else [*map(json.loads, data.split(b"\n")[:-1])]
    return [list(objects[0]), *([value or "" for value in row.values()] for row in objects)]


def load_table(database, name, names, rows):
    table = pa.table({column: [row[index] or None for row in rows] for index, column in enumerate(names)})
    database.register(name, table.append_column("position", [range(len(rows))]))


@pytest.mark.parametrize(("source", "target"), list(product(FORMATS, repeat=2)))
def test_awkward_table_survives_every_pair_of_formats(run_command, source, target):
    generator, names = random.Random(source + target), ["id", "cost, net", "2020", "a.b"]
    has_controls = "tsv" not in (source, target)
    rows = [[f"{number:03}", *(make_text(generator, has_controls) for _ in range(3))] for number in range(120)]
    write_table(f"in.{source}", names, generator.sample(rows, len(rows)))
    memory = generator.choice([64 << 10, None])
    converted = run_command(f"mr-shuffle -k id in.{source}", f"converted.{target}", memory)
    assert read_table(converted, target) == [names, *rows]
    restored = run_command(f"mr-run -k id:r converted.{target}", f"restored.{source}", memory)
    assert read_table(restored, source) == [names, *reversed(rows)]


@pytest.mark.parametrize("source", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("options", ["", "--top 7 --round 1", "--top 7 --split-size 2K -j 2"])
@pytest.mark.parametrize("is_holistic", [False, True])
def test_group_by_equals_duckdb(run_command, source, options, is_holistic):
    generator, names = random.Random(source + options), ["city", "kind", "cost", "note"]
    keys = [make_text(generator, True) for _ in range(9)]
    rows = [
        [
            *generator.choices(keys, k=2),
            generator.choice(["", str(Decimal(generator.randint(-999, 9999)).scaleb(-2))]),
            make_text(generator, True) + "x",
        ]
        for _ in range(300)
    ]
    write_table(f"in.{source}", names, rows)
    aggregate = "countunique" if is_holistic else "last"
    line = f"mr-run -k city,kind -a count,sum:cost,{aggregate}:note --where 'note!=x' {options} --to csv in.{source}"
    header, *actual = read_table(run_command(line), "csv")
    load_table(database := duckdb.connect(), "input", names, rows)
    expected = database.sql(f"""
        select coalesce(city, '') a, coalesce(kind, '') b, count(*) n, sum(cost::decimal(9, 2)),
            {"count(distinct note)" if is_holistic else "last(note order by position)"}
        from input where note != 'x' group by a, b order by {"n desc, a, b limit 7" if options else "a, b"}
    """).fetchall()
    step = Decimal("0.1" if "--round" in options else "0.01")
    assert header == ["city", "kind", "count", "sum_cost", f"{aggregate}_note"]
    assert [(a, b, int(n), Decimal(total) if total else None, text) for a, b, n, total, text in actual] == [
        (a, b, n, total and total.quantize(step), str(text)) for a, b, n, total, text in expected
    ]


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
@pytest.mark.parametrize("seed", range(4))
def test_join_equals_duckdb(run_command, how, seed):
    generator = random.Random(f"{how}{seed}")
    keys = [make_text(generator, True) for _ in range(25)] + ["N/A"]
    left, right = (
        [[f"{side}{number}", generator.choice(keys), make_text(generator, True)] for number in range(count)]
        for side, count in (("l", 80), ("r", 20))
    )
    left_format, right_format = generator.choices(["csv", "jsonl", "parquet"], k=2)
    write_table(f"l.{left_format}", left_names := ["id", "src", "note"], left)
    write_table(f"r.{right_format}", right_names := ["id", "code", "country"], right)
    is_ordered, has_pairs = seed % 2, how not in ("semi", "anti")
    line = (
        f"mr-join -k src=code --how {how} --na N/A {'--unordered' * (not is_ordered)} l.{left_format} r.{right_format}"
    )
    header, *actual = read_table(run_command(line, "out.csv", generator.choice([4096, None])), "csv")
    load_table(database := duckdb.connect(), "l", left_names, left)
    load_table(database, "r", right_names, right)
    columns = "coalesce(src, code), l.id, note, r.id, country" if has_pairs else "src, l.id, note"
    order = "l.position nulls last" + ", r.position" * has_pairs
    query = f"select {columns} from l {how} join r on nullif(src, 'N/A') = code order by {order}"
    expected = [[value or "" for value in row] for row in database.sql(query).fetchall()]
    assert header == ["src", "id", "note", *["right_id", "country"] * has_pairs]
    if is_ordered:
        assert [row[0] for row in actual] == sorted((row[0] for row in actual), key=str.encode)
    assert (sorted(actual) == sorted(expected)) if is_ordered else (actual == expected)
