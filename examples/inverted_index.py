"""List the files in which each word occurs.

mr-run -f inverted_index.py data/books
"""

import re
from os.path import basename

from mrtools import context


def mapper(line: str):
    for word in re.findall(r"\w+", line.lower()):
        yield word, basename(context.file)


reducer = "unique"
