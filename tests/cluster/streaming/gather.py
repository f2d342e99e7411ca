#!/usr/bin/env python3
"""Reducer: each key's values in the order they came."""

import sys
from itertools import groupby

records = (line.split() for line in sys.stdin)
for key, group in groupby(records, lambda fields: fields[0]):
    print(key, ",".join(value for _, value in group), sep="\t")
