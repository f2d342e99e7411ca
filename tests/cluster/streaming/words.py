#!/usr/bin/env python3
"""Mapper: each word and 1."""

import sys

for line in sys.stdin.buffer:
    sys.stdout.buffer.write(b"".join(word + b"\t1\n" for word in line.split()))
