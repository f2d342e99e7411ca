#!/usr/bin/env python3
"""Mapper or reducer: passes lines on, and counts them in the counter group that its argument names."""

import sys

group = sys.argv[1]
print("reporter:status:counting", file=sys.stderr)
for line in sys.stdin.buffer:
    sys.stdout.buffer.write(line)
    print(f"reporter:counter:{group},lines,1", file=sys.stderr)
    print(f"reporter:counter:{group},bytes seen,{len(line)}", file=sys.stderr)
    print(f"reporter:counter:{group},debt,-2", file=sys.stderr)
