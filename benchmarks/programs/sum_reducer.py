#!/usr/bin/env python3
"""A Streaming reducer: the sum of each key's values."""

import sys

current, total = None, 0
for line in sys.stdin:
    key, value = line.split("\t")
    if key != current:
        if current is not None:
            sys.stdout.write(f"{current}\t{total}\n")
        current, total = key, 0
    total += int(value)
if current is not None:
    sys.stdout.write(f"{current}\t{total}\n")
