#!/usr/bin/env python3
"""Reducer or combiner: the sum of each key's values."""

import sys
from itertools import groupby

records = (line.split(b"\t") for line in sys.stdin.buffer)
for key, group in groupby(records, lambda fields: fields[0]):
    sys.stdout.buffer.write(b"%s\t%d\n" % (key, sum(int(value) for _, value in group)))
