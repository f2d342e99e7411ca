"""Numbers offset the edges of 64 bits, of a double and of our own limit, mixed in one column, against fractions."""

import operator
from decimal import Decimal

from tests import model
from tests.in_process import run_filter
from tests.samples import seeded

DIGITS = [
    "0",
    "1",
    "5",
    "9" * 18,
    "9" * 19,
    *(str(2**bits + step) for bits in (31, 53, 62, 63, 64) for step in (-1, 0)),
]


def make_numbers(random, exponents):
    def make_number():
        digits = "0" * random.choice([0, 0, 1, 30]) + random.choice(kinds)
        offset = random.randint(0, len(digits))
        digits = random.choice([digits, f"{digits[:offset]}.{digits[offset:]}"])
        exponent = random.choice(["", f"e{random.choice('+-')}{random.choice(exponents)}"])
        return f"{random.choice(['', '-', '+'])}{digits}{exponent}".encode()

    kinds = random.sample(DIGITS, random.choice([1, 2, 6]))
    return [make_number() for _ in range(random.choice([1, 2, 5, 40]))]


@seeded(30)
def test_aggregates(random, tmp_path):
    exponents, aggregates = random.choice(
        [
            ([0, 1, 18, 19], "sum:2,mean:2,svar:2,sstdev:2,p10:2"),
            ([0, 100], "mean:2,sstdev:2"),
            ([0, 308, 940], "sum:2"),
        ]
    )
    lines = model.sort_lines([b"%d\t%b" % (random.randrange(2), text) for text in make_numbers(random, exponents)])
    aggregates += ",min:2,max:2"
    assert run_filter(tmp_path, random, "reduce", ["-a", aggregates], lines) == model.reduce_lines(
        lines, (0,), aggregates
    )


@seeded(30)
def test_order_and_comparison(random, tmp_path):
    lines = make_numbers(random, random.choice([[0], [1, 18, 19], [0, 308, 940]]))
    assert run_filter(tmp_path, random, "shuffle", ["-k", "1n"], lines) == model.sort_lines(lines, "1n")
    limit, (sign, compare) = random.choice(lines), random.choice([("<", operator.lt), (">=", operator.ge)])
    expected = [line for line in lines if compare(model.parse_number(line), model.parse_number(limit))]
    assert run_filter(tmp_path, random, "map", ["--where", f"1{sign}{limit.decode()}"], lines) == expected


@seeded(5)
def test_decimal_commas(random, tmp_path):
    values = [Decimal(random.randint(-(10**12), 10**12) >> random.randrange(40)).scaleb(-(n % 5)) for n in range(200)]
    swap = str.maketrans(",.", ".,")
    lines = [f"k\t{format(value, random.choice([',f', 'f'])).translate(swap)}".encode() for value in values]
    found = run_filter(tmp_path, random, "map", ["--decimal-comma", "-k", "1", "-v", "2"], lines)
    assert [Decimal(line[2:].decode()) for line in found] == values
