import ast
import os
import subprocess
import sys
from functools import cache

from mrtools.operators.elements.hashing import hash_other, portable_hash

TEXTS = [unit * length for unit in ("a", "zé", "жa", "a😀", "\ud800") for length in range(10)] + ["x" * 300]
OTHER_KEYS = """[b"", b"ab\\xff", frozenset(["a", ("b", None), 1]), -1, 2**70, 1.5, datetime.date(2020, 1, 2),
    datetime.datetime(2020, 1, 2, 3), datetime.time(1, 2), pathlib.PurePath("a/B"), enum.Enum("E", "X").X,
    dataclasses.make_dataclass("P", "ab", frozen=True)("x", None)]"""
IMPORTS = "import dataclasses, datetime, enum, pathlib"


@cache
def compute_unseeded_hashes():
    program = f"{IMPORTS}; print([[*map(hash, keys)] for keys in ({TEXTS!a}, {OTHER_KEYS})])"
    env = os.environ | {"PYTHONHASHSEED": "0"}
    return ast.literal_eval(subprocess.check_output([sys.executable, "-c", program], env=env, text=True))


def test_texts_hash_as_without_a_seed(kernels):
    assert [kernels("portable_hash").hash_key(text, hash_other) for text in TEXTS] == compute_unseeded_hashes()[0]


def test_other_keys_hash_as_without_a_seed():
    exec(f"{IMPORTS}; keys = {OTHER_KEYS}", namespace := {})
    assert list(map(portable_hash, namespace["keys"])) == compute_unseeded_hashes()[1]


def test_tuples_hash_as_in_pyspark(kernels):
    assert kernels("portable_hash").hash_key((None, -5, ("a", 1.0)), hash_other) == 4969758687624879154
