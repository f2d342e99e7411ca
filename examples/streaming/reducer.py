#!/usr/bin/env python3
"""A word-count reducer as Hadoop Streaming takes it."""

import sys
from itertools import groupby

records = (line.split(b"\t") for line in sys.stdin.buffer)
for word, group in groupby(records, lambda record: record[0]):
    sys.stdout.buffer.write(b"%s\t%d\n" % (word, sum(int(count) for _, count in group)))
