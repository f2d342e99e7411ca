#!/usr/bin/env python3
"""A Streaming mapper: the address and the size of each request in an access log."""

import sys

for line in sys.stdin:
    fields = line.split()
    sys.stdout.write(f"{fields[6]}\t{fields[9]}\n")
