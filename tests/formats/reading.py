"""Runs a reader in this process, on whole inputs or on the splits that it cuts."""

from collections import Counter
from typing import NamedTuple

from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import ColumnReference
from mrtools.config import Resources
from mrtools.formats.registry import InputConfig
from mrtools.storage.inputs import find_inputs


class Table(NamedTuple):
    rows: list
    lines: list
    rejects: list
    batches: list
    split_count: int


def write_inputs(directory, *texts):
    for number, text in enumerate(texts):
        (directory / f"in{number}").write_bytes(text.encode() if isinstance(text, str) else text)
    return [
        split._replace(name=f"in{n}")
        for n, split in enumerate(find_inputs([f"{directory}/in{n}" for n in range(len(texts))]))
    ]


def make_reader(reader_class, names, **config):
    references = [ColumnReference(name) if isinstance(name, str) else name for name in names]
    return reader_class(tuple(references), InputConfig(**config), True)


def read_table(reader, splits, directory, memory=1 << 28, split_bytes=None, rejects=False, workers=1):
    """With `split_bytes`, each split is read by itself, as a task would."""
    tasks = [splits]
    if split_bytes:
        spool_directory = directory / f"spool{len([*directory.iterdir()])}"
        spool_directory.mkdir()
        tasks = [[split] for split in reader.create_splits(splits, split_bytes, str(spool_directory))]
    rejected, batches, counts = bytearray(), [], Counter()
    for task in tasks:
        counters = StageCounters(rejected.extend if rejects else None)
        batches += reader.read_batches(task, Resources(workers, memory, str(directory)), counters).run(workers)
        counts += counters.counts
    reader.verify_counts(counts)
    assert all(batches)
    columns = [[batch.get_field(index).to_list() for index in range(batch.max_width)] for batch in batches]
    rows = [
        tuple(field.decode(errors="surrogateescape") for field in row)
        for fields in columns
        for row in zip(*fields, strict=True)
    ]
    lines = [line for batch in batches for line in batch.get_bare_lines().to_list()]
    return Table(rows, lines, bytes(rejected).split(b"\n")[:-1], batches, len(tasks))
