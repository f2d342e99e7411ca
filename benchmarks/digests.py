"""Digests that are equal when two outputs hold the same result."""

import csv
import io
import subprocess
from functools import partial
from pathlib import Path

from xxhash import xxh3_64, xxh3_64_intdigest

_CHUNK_BYTES = 1 << 20


def hash_bytes(stream):
    state = xxh3_64()
    while chunk := stream.read(_CHUNK_BYTES):
        state.update(chunk)
    return state.intdigest()


def hash_unordered_lines(lines):
    return sum(map(xxh3_64_intdigest, lines))


def hash_unordered_ties(stream):
    """For unstable sorts: the same lines, and the same sequence of keys."""
    keys, total = xxh3_64(), 0
    while lines := stream.readlines(_CHUNK_BYTES):
        keys.update(b"".join([line[: line.find(b"\t") + 1] for line in lines]))
        total += hash_unordered_lines(lines)
    return total << 64 | keys.intdigest()


def hash_rounded_numbers(stream, round_number=lambda number: round(number * 10_000)):
    """For sums of floats. By default no exact result has over four decimals, so none is near a rounding boundary."""
    state = xxh3_64()
    for line in stream:
        key, *numbers = line.split(b"\t")
        state.update(b"%b %a\n" % (key, [round_number(float(number)) for number in numbers]))
    return state.intdigest()


def hash_pivot_cells(stream):
    """For CSV cross tables of counts, in any order of rows and columns, where a missing count is empty or 0."""
    header, *rows = csv.reader(io.TextIOWrapper(stream))
    cells = ((row[0], name, count) for row in rows for name, count in zip(header[1:], row[1:], strict=True))
    return hash_unordered_lines(repr(cell).encode() for cell in cells if cell[2] not in ("", "0"))


COMPARISONS = {
    "bytes": hash_bytes,
    "lines": hash_unordered_lines,
    "ties": hash_unordered_ties,
    "numbers": hash_rounded_numbers,
    "six digits": partial(hash_rounded_numbers, round_number="{:.6g}".format),
    "pivot": hash_pivot_cells,
}


def compute_digest(output: Path, comparison: str, env: dict[str, str], output_filter: str = "cat") -> str:
    """Digest a file, or the parts at any depth in a directory, after the shell command `output_filter`."""
    files = sorted(output.rglob("part*")) if output.is_dir() else [output]
    command = ["bash", "-c", f'cat -- /dev/null "$@" | {output_filter}', "-", *files]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        return f"{COMPARISONS[comparison](process.stdout):x}"
