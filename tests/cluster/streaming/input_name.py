#!/usr/bin/env python3
"""Mapper: for each line, the name of its file, from both the new variable and the old."""

import os
import sys

names = [os.path.basename(os.environ[variable]) for variable in ("mapreduce_map_input_file", "map_input_file")]
for _ in sys.stdin.buffer:
    print(" ".join(names), 1, sep="\t")
