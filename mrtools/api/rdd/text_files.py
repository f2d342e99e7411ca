"""Text files as datasets, and datasets as text files."""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any
lazy import glob

from mrtools.api.rdd.datasets import Partition
from mrtools.columns.batch import Batch, RawText
from mrtools.formats.blocks import LINES, read_blocks
from mrtools.formats.elements import iterate_batches
from mrtools.formats.text_splits import find_line_ends
from mrtools.kernels.elements import join_texts
from mrtools.operators.base import OperatorContext
from mrtools.storage.inputs import find_inputs
from mrtools.storage.source import read_split_chunks
from mrtools.storage.split import Split, compute_total_size
from mrtools.storage.urls import is_url, resolve_file_url

type PathName = str | os.PathLike[str]

# Hadoop's rule, and so PySpark's: splits of at most one block, of which the last may be a tenth larger.
_MAX_SPLIT_BYTES, _LAST_SPLIT_RATIO = 32 << 20, 1.1
_BLOCK_BYTES = 64 << 10


def make_absolute(paths: PathName) -> list[str]:
    """A string may list several paths, with commas between them."""
    text = os.fspath(paths)
    names = text.split(",") if isinstance(paths, str) and not os.path.exists(text) else [text]
    return [name if is_url(name) else os.path.abspath(name) for name in map(resolve_file_url, names)]


def find_files(patterns: Sequence[str]) -> list[Split]:
    names: list[str] = []
    for pattern in patterns:
        if is_url(pattern) or os.path.exists(pattern):
            names.append(pattern)
        elif matches := [path for path in glob.glob(pattern) if not os.path.basename(path).startswith("_")]:
            names += sorted(matches)
        else:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), pattern)
    # An executor may see the same file under another inode number.
    return [source._replace(inode=None) for source in find_inputs(names)]


def choose_split_bytes(sources: Sequence[Split], min_partition_count: int) -> int:
    return max(1, min(compute_total_size(sources) // min_partition_count, _MAX_SPLIT_BYTES))


def find_line_partitions(patterns: Sequence[str], min_partition_count: int, decodes: bool) -> list[Partition]:
    sources = find_files(patterns)
    split_bytes = choose_split_bytes(sources, min_partition_count)
    splits = [split for source in sources for split in _split_file(source, split_bytes)]
    return [Partition(partial(_read_lines, split, decodes), [split]) for split in splits]


def _split_file(source: Split, split_bytes: int) -> list[Split]:
    size = source.size or 0
    offsets = [offset for offset in range(0, size, split_bytes) if (size - offset) / split_bytes > _LAST_SPLIT_RATIO]
    if not offsets or not LINES.is_seekable(source):
        return [source]
    bounds = [0, *find_line_ends(source, [offset + split_bytes for offset in offsets]), size]
    return [source._replace(start=start, size=stop - start, first_line=None) for start, stop in pairwise(bounds)]


def _read_lines(split: Split, decodes: bool, context: OperatorContext) -> Iterable[Any]:
    if split.size == 0 and split.start is not None:
        return ()
    texts = (block.data[: block.size - 1] for block in read_blocks([split], _BLOCK_BYTES) if block.size)
    if decodes:
        return chain.from_iterable(str(text, "utf-8", "surrogateescape").split("\n") for text in texts)
    return chain.from_iterable(bytes(text).split(b"\n") for text in texts)


def find_file_partitions(patterns: Sequence[str], min_partition_count: int, decodes: bool) -> list[Partition]:
    sources = find_files(patterns)
    target_bytes = max(1, -(-compute_total_size(sources) // min_partition_count))
    groups: list[list[Split]] = []
    group_bytes = target_bytes
    for source in sources:
        if group_bytes >= target_bytes:
            groups.append([])
            group_bytes = 0
        groups[-1].append(source)
        group_bytes += source.size or 0
    return [Partition(partial(_read_files, group, decodes), group) for group in groups]


def _read_files(sources: Sequence[Split], decodes: bool, context: OperatorContext) -> Iterator[tuple[str, Any]]:
    for source in sources:
        content = b"".join(map(bytes, read_split_chunks(source)))
        name = source.name if is_url(source.name) else f"file:{source.path}"
        yield name, content.decode(errors="surrogateescape") if decodes else content


def encode_lines(context: OperatorContext, index: int, elements: Iterable[Any]) -> Iterator[Batch]:
    for batch in iterate_batches(elements):
        if (text := join_texts(batch, "\n")) is None:
            text = "\n".join([_format_element(element) for element in batch])
        yield RawText(text.encode(errors="surrogateescape") + b"\n")


def _format_element(element: Any) -> str:
    if isinstance(element, bytes):
        return element.decode(errors="surrogateescape")
    return element if isinstance(element, str) else str(element)
