"""Turn mrjob's JSON keys into plain text."""

import json
import sys

for line in sys.stdin:
    key, value = line.split("\t")
    sys.stdout.buffer.write(f"{json.loads(key)}\t{value}".encode())
