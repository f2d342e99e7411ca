"""Seeded inputs for the property tests. SEEDS=50 in the environment runs fifty times as many."""

import os
from random import Random

import pytest

from tests import model

ALPHABETS = [
    b"ab",
    b"abcdefghijklmnopqrstuvwxyz",
    b"\0\1a",
    b"\0\1\x08\x0b\x0c \x7f\x80\xfd\xff",
    bytes(set(range(256)) - set(b"\t\n\r\xef\xfe")),  # No byte-order mark can come of these.
]
NOT_NUMBERS = (
    b"| |-|+|.|-.|e|1e|e1|1e+|.e1|1.2.3|1..2|1,5|nan|inf|-inf|0x10|1_000|--1|+-1|1-|1+1|1e1.5|1e1e1|N/A|/|:|1/2|1:2|"
    b"1 2|- 1|1e 1|1 e1|\xd9\xa1|1\0|\x001|1\xff|\xb1|1\x0b|\x0c1|12345678x|123456789012345678901234x|"
    b"x1234567890123456789012345|1e1000"
).split(b"|")
FULL_RECORD = b"k\tk\t1\t1"
DECOMPOSABLE_AGGREGATES = "count:3,sum:3,mean:3,min:3,max:3,svar:3,sstdev:3,first:4,last:4,first:2,last:3,sum:4"
HOLISTIC = "median:3,p0:3,p100:3,p95:3,p33.3:3,p1:4,countunique:2,countunique:3,unique:2,collapse:4"


def seeded(count):
    """Run a test once for each seed, with `random` as its generator."""
    seeds = range(count * int(os.environ.get("SEEDS", 1)))
    return lambda test: pytest.mark.parametrize("random", [Random(f"{test.__name__}{n}") for n in seeds], ids=seeds)(
        test
    )


def choose_row_count(random):
    """Past a few thousand rows, a block is sampled to choose between grouping and plain sorting."""
    return random.choice([1, 2, 3, 30, 300, 300, 1500, 6000])


def make_keys(random, count):
    """From one giant key to all distinct, of one length or of many, in any order."""
    alphabet = random.choice(ALPHABETS)
    prefix = bytes(random.choices(alphabet, k=random.choice([0, 0, 0, 0, 5, 8, 15, 23, 200])))
    max_length = random.choice([1, 3, 7, 8, 9, 15, 16, 17, 23, 24, 25, 40, random.randint(0, 70)])
    min_length = random.choice([0, 0, max_length])

    def make_key():
        length = random.randint(min_length, max_length) if random.random() < 0.99 else random.randint(0, 300)
        return prefix * (random.random() < 0.98) + bytes(random.choices(alphabet, k=length))

    if distinct := random.choice([0, 0, 1, 3, 50, count // 3 + 1]):
        pool = [make_key() for _ in range(distinct)]
        pool += [text + end for text in pool[:2] for end in random.choice([[], [b"\0", b"\0\0", b"\xff"]])]
        keys = random.choices(pool, k=count)
    else:
        keys = [make_key() for _ in range(count)]
    if random.random() < 0.2:
        keys = [keys[0] if random.random() < 0.7 else text for text in keys]
    return sorted(keys, reverse=random.random() < 0.5) if random.random() < 0.2 else keys


def make_numbers(random, count, max_digits=60):
    """A column in one style or a few, since a uniform column takes the fast paths."""

    def make_digits(count):
        return "".join(random.choices(random.choice(["0123456789", "0123456789", "09", "9"]), k=count))

    def choose_sign():
        return random.choice(["", "", "-", "+"])

    width, scale = random.choice([1, 2, 7, 8, 9, 15, 16, 17, 18, 19, 20, 24, 25]), random.choice([1, 2, 6, 8, 17, 19])
    styles = [
        lambda: "1",
        lambda: make_digits(1),
        lambda: make_digits(width),
        lambda: make_digits(random.randint(1, width)),
        lambda: choose_sign() + make_digits(random.randint(1, width)),
        lambda: f"{choose_sign()}{random.randrange(1000)}.{make_digits(scale)}",
        lambda: f"{choose_sign()}{make_digits(random.randint(1, width))}.{make_digits(random.randint(0, scale))}",
        lambda: f"{choose_sign()}.{make_digits(random.randint(1, 24))}",
        lambda: (
            f"{choose_sign()}{make_digits(2)}.{make_digits(random.randint(0, 3))}"
            f"{random.choice('eE')}{choose_sign()}{random.randrange(30)}"
        ),
        lambda: repr(random.uniform(-1, 1) * 10 ** random.randint(-8, 20)),
        lambda: f"{' ' * random.randrange(3)}{choose_sign()}{make_digits(width)}{' ' * random.randrange(3)}",
        lambda: choose_sign() + str(2 ** random.choice([31, 32, 53, 62, 63, 64]) + random.randint(-2, 2)),
        lambda: (
            f"{choose_sign()}{make_digits(random.randint(1, max_digits))}.{make_digits(random.randint(0, max_digits))}"
        ),
        lambda: random.choice(["0", "-0", "0.0", "-0.00", "0e5", "1.0", "1.", "01", "1e0", "10e-1"]),
    ]
    chosen = random.sample(styles, random.choice([1, 1, 1, 2, 4, len(styles)]))
    return [random.choice(chosen)().encode() for _ in range(count)]


def replace_random_items(random, texts, others):
    probability = random.choice([0, 0, 0.01, 0.3, 0.95])
    return [random.choice(others) if random.random() < probability else text for text in texts]


def make_lines(random, *columns):
    """The columns as lines, of which some may be truncated or blank."""
    probability = random.choice([0, 0, 0.01, 0.3])
    rows = zip(*columns, strict=True)
    return [b"\t".join(row[: random.randint(0, len(row))] if random.random() < probability else row) for row in rows]


def make_table(random, count, non_numbers=(b"",)):
    """Lines of two keys, a number and the line's own number, which shows any change of order."""
    values = replace_random_items(random, make_numbers(random, count), non_numbers)
    return make_lines(
        random, make_keys(random, count), make_keys(random, count), values, [b"%d" % n for n in range(count)]
    )


def make_sortable_table(random, count, key):
    """A `table` with text among its numbers, on which a shuffle by `key` has no bad record and no missing field."""
    good, _ = model.split_sortable(make_table(random, count, NOT_NUMBERS), key)
    return [*good, FULL_RECORD]


def choose_sort_key(random):
    fields = random.sample(["1", "1", "2", "3", "3"], random.choice([1, 1, 2, 3]))
    flags = {"1": ["", "", "", "r"], "2": ["", "r", "n"], "3": ["n", "nr", ""]}
    return ",".join(field + random.choice(flags[field]) for field in dict.fromkeys(fields))


def choose_aggregates(random):
    """For `table`. Half of the lists can be combined on the map side."""
    names = random.choice([DECOMPOSABLE_AGGREGATES, f"{DECOMPOSABLE_AGGREGATES},{HOLISTIC},{HOLISTIC}"]).split(",")
    return ",".join(random.choices(names, k=random.choice([1, 1, 2, 5])))
