"""Count words.

mr-run -f wordcount.py data/books
"""

from collections.abc import Iterable


def mapper(line: str):
    for word in line.split():
        yield word, 1


def reducer(word: str, counts: Iterable[int]):
    yield word, sum(counts)


combiner = reducer
