"""The transformations of one partition that take more than a line."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import IO, Any
lazy import subprocess
lazy from concurrent.futures import ThreadPoolExecutor
lazy from random import Random

from mrtools.api.rdd.datasets import Compute
from mrtools.formats.elements import iterate_batches
from mrtools.operators.base import OperatorContext
lazy from mrtools.operators.elements.grouping import SpilledValues
lazy from mrtools.storage.scratch import ScratchFile

# With these two, a seed selects the same elements as in PySpark.
_DISCARDED_DRAW_COUNT, _MAX_PRODUCT_MEAN = 10, 20


def sample_elements(
    has_replacement: bool, fraction: float, seed: int, index: int, elements: Iterator[Any]
) -> Iterator[Any]:
    random = Random(seed ^ index)
    for _ in range(_DISCARDED_DRAW_COUNT):
        random.randint(0, 1)
    if not has_replacement:
        return (element for element in elements if random.random() < fraction)
    return (copy for element in elements for copy in repeat(element, _draw_poisson(random, fraction)))


def _draw_poisson(random: Random, mean: float) -> int:
    """The number of arrivals in unit time. For a small mean, a product of uniform draws spares the logarithms."""
    count = 0
    if mean < _MAX_PRODUCT_MEAN:
        product, limit = random.random(), math.exp(-mean)
        while product > limit:
            count, product = count + 1, product * random.random()
        return count
    time = random.expovariate(mean)
    while time < 1:
        count, time = count + 1, time + random.expovariate(mean)
    return count


def pipe_elements(command: str, env: Mapping[str, str], checks_code: bool, elements: Iterator[Any]) -> Iterator[str]:
    def write_lines(stdin: IO[bytes]) -> None:
        with suppress(BrokenPipeError), stdin:  # A program need not read all of its input.
            stdin.writelines((str(item).rstrip("\n") + "\n").encode(errors="surrogateescape") for item in elements)

    process = subprocess.Popen(shlex.split(command), env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    with ThreadPoolExecutor(1) as executor, process.stdout:
        writing = executor.submit(write_lines, process.stdin)
        try:
            yield from (line.removesuffix(b"\n").decode(errors="surrogateescape") for line in process.stdout)
        except GeneratorExit:
            process.kill()
            raise
        writing.result()
    if process.wait() and checks_code:
        raise subprocess.CalledProcessError(process.returncode, command)


def make_element_pairs(inputs: Sequence[Compute], context: OperatorContext) -> Iterator[Any]:
    """The Cartesian product of two partitions. The second is computed once, and kept on disk unless it is one batch."""
    batches = iterate_batches(inputs[1](context))
    right: Any = next(batches, [])
    for batch in batches:
        if isinstance(first_batch := right, list):
            right = SpilledValues(ScratchFile(context.resources.scratch, anonymous=True))
            right.append_values(first_batch)
        right.append_values(batch)
    for left_batch in iterate_batches(inputs[0](context)):
        for right_batch in [right] if isinstance(right, list) else iterate_batches(right):
            yield from ((left, other) for left in left_batch for other in right_batch)


def expand_values(function: Callable[[Any], Iterable[Any]], pairs: Iterator[Any]) -> Iterator[Any]:
    return ((pair[0], value) for pair in pairs for value in function(pair[1]))
