"""Word count in one process: FILE."""

import sys
from collections import Counter

counts = Counter()
with open(sys.argv[1], encoding="utf-8") as file:
    for line in file:
        counts.update(line.split())
sys.stdout.writelines(f"{word}\t{counts[word]}\n" for word in sorted(counts))
