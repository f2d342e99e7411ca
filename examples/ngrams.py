"""An n-gram model: for each run of n-1 words, the probability of each next word, likeliest first.

mr-run -f ngrams.py -D n=3 data/books
"""

import re

from mrtools import Step, context


def emit_ngrams(line: str):
    n = int(context.params.get("n", 2))
    words = re.findall(r"\w+", line.lower())
    for end in range(n - 1, len(words)):
        yield " ".join(words[end - n + 1 : end]), words[end], 1


def compute_probabilities(prefix: str, followers: list[tuple[str, int]]):
    total = sum(count for _, count in followers)
    for word, count in followers:
        yield prefix, word, count / total


steps = [
    Step(mapper=emit_ngrams, key="1,2", group="1,2", reducer="sum"),
    Step(key="1,3nr", reducer=compute_probabilities),
]
