"""However its input is stored and cut, a mapper prints the same, or fails both ways."""

import gzip
import shlex
from collections import Counter
from types import SimpleNamespace

from mrtools.cli import map as mr_map
from mrtools.cli.options import parse_arguments
from mrtools.columns.counters import StageCounters
from mrtools.errors import JobError
from mrtools.operators.base import OperatorContext
from mrtools.storage.inputs import find_inputs
from tests.samples import seeded

MAPPERS = [
    *["--csv -k city -v cost", "--csv -k 2", "--csv -H -k 1", "--csv --where city!=x", "--csv --trim -k 2,1"],
    *["--csv -H -e 'ascii(f)'", "--csv -e 'ascii(row)'", "-d , -k cost", "-d , -H -k 2", "-H", "-d ' ' -k 1"],
    *["--csv --skip-lines 1 -k 1", "--csv -k cost --repeated-header drop", "--csv --where city>{cost}"],
]
TITLES = ["", "", "", "Sales\n", "\n\n", '"Two\nlines",\n', "\ufeff", ",\r\n"]
FIELDS = ["", "x", "Köln", "1", "2", '5"', '"a,b"', '"a\nb"', '"\r\n,""\n"', '""', " x", "city"]
NOISE_TOKENS = ['"', "\r", "\n", ",", " ", "\ufeff", ', "', "city,cost\n", "\ncost,city\n", "\0", ";"]


def make_table(random):
    separator, end = random.choice([",", ",", ",", ", "]), random.choice(["\n", "\r\n", "\r\r\n"])
    fields = random.sample(FIELDS, 4)
    rows = [["city", "cost"], *(random.choices(fields, k=2) for _ in range(random.choice([0, 1, 4, 12])))]
    text = random.choice(TITLES) + end.join(map(separator.join, rows)) + random.choice([end, end, ""])
    for _ in range(random.choice([0, 0, 0, 1, 3])):
        offset = random.randint(0, len(text))
        text = text[:offset] + random.choice(NOISE_TOKENS) + text[offset:]
    return text + (text if text.endswith("\n") and random.random() < 0.2 else "")


def encode_input(random, text):
    encoding = random.choice(["utf-8"] * 4 + ["utf-16-le", "utf-16-be"])
    data = ("\ufeff" * (encoding != "utf-8") + text).encode(encoding)
    offset, pack = random.randint(0, len(data)), random.choice([bytes, bytes, bytes, gzip.compress])
    return pack(data[:offset]) + pack(data[offset:])


def write_inputs(random, directory):
    paths = [directory / f"in{number}" for number in range(random.choice([1, 1, 3]))]
    for path in paths:
        path.write_bytes(encode_input(random, make_table(random)))
    return [*map(str, paths)]


def run_mapper(options, paths, keeps_rejects, split_bytes, block_bytes, directory):
    """The output and the rejected lines, or None after a failure."""
    config = parse_arguments(mr_map.command, shlex.split(options))
    reader, operators, *_ = config.plan_mapper(config.format.make_table_config(config.conditions, None))
    sources, output, rejects, counts = find_inputs(paths), [], [], Counter()
    resources = SimpleNamespace(block_bytes=block_bytes, workers=1)
    try:
        tasks = (
            ([split] for split in reader.create_splits(sources, split_bytes, directory)) if split_bytes else [sources]
        )
        for task in tasks:
            counters = StageCounters((lambda text: rejects.append(bytes(text))) if keeps_rejects else None)
            batches = reader.read_batches(task, resources, counters)
            for operator in operators:
                batches = operator.process_batches(batches, OperatorContext(resources, counters))
            output += [bytes(batch.get_text()) for batch in batches.run(1)]
            counts += counters.counts
        reader.verify_counts(counts)
    except JobError:
        return None
    return b"".join(output), sorted(b"".join(rejects).split(b"\n"))


@seeded(10)
def test_splits_and_blocks_of_any_size_give_the_same_records(random, tmp_path):
    success_count = 0
    for number in range(12):
        (directory := tmp_path / str(number)).mkdir()
        case = random.choice(MAPPERS), write_inputs(random, directory), random.random() < 0.6
        whole = run_mapper(*case, None, 1 << 20, None)
        assert (
            run_mapper(*case, random.choice([None, 1, 7, 30]), random.choice([16, 64, 1 << 20]), directory) == whole
        ), case
        success_count += whole is not None
    assert success_count


@seeded(2)
def test_a_run_prints_what_the_filter_prints(random, bash, tmp_path):
    mapper, names = f"mr-map {random.choice(MAPPERS)} --rejects bad", write_inputs(random, tmp_path)
    inputs = random.choice([shlex.join(names), f"< <(cat {names[0]})"])
    run = f"mr-run -j 2 --map-only --split-size {random.choice([1, 7, 30])} -m {shlex.quote(mapper)}"
    filtered, ran = (bash(f"{command} -o out {inputs} && cat out && sort bad") for command in (mapper, run))
    assert (ran.out, ran.status) == (filtered.out, filtered.status)
    assert ran.status in (0, 1) and "Error" not in ran.err + filtered.err
