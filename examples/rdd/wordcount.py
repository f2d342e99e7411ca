"""The ten most frequent words: wordcount.py INPUT [MASTER]."""

import sys
from operator import add

from mrtools.rdd import SparkContext


def count_words(lines):
    return lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add)


def main(path, master="local[*]"):
    with SparkContext(master) as sc:
        for word, count in count_words(sc.textFile(path)).takeOrdered(10, key=lambda pair: (-pair[1], pair[0])):
            print(word, count, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
