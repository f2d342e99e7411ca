"""Word count with a Dask bag: FILE."""

import sys

import dask.bag

if __name__ == "__main__":
    lines = dask.bag.read_text(sys.argv[1], blocksize="32MB", encoding="utf-8")
    counts = lines.map(str.split).flatten().frequencies().compute()
    sys.stdout.writelines(f"{word}\t{count}\n" for word, count in sorted(counts))
