#!/usr/bin/env python3
"""A Streaming mapper: each word, and 1."""

import sys

for line in sys.stdin:
    for word in line.split():
        sys.stdout.write(f"{word}\t1\n")
