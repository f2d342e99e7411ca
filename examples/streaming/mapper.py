#!/usr/bin/env python3
"""A word-count mapper as Hadoop Streaming takes it."""

import sys

for line in sys.stdin.buffer:
    for word in line.split():
        sys.stdout.buffer.write(word + b"\t1\n")
