"""--sample keeps the same rows however its input is stored, cut or read."""

import gzip

import pytest

from tests import samples
from tests.in_process import run_filter

pytestmark = pytest.mark.fork_server


@samples.seeded(8)
def test_rows_depend_only_on_seed_and_fraction(tmp_path, random):
    lines, seed = [b"%d,x" % number for number in range(4000)], random.randrange(100)

    def sample_lines(fraction, data, *options):
        return run_filter(tmp_path, random, "mr-map", ["--sample", fraction, "--seed", seed, *options], data)

    expected = sample_lines(0.25, lines)
    assert 880 < len(expected) < 1120
    assert sample_lines(0.25, gzip.compress(b"\r\n".join(lines))) == expected
    assert sample_lines(0.25, [b"a,b", *lines], "--csv", "-H") == [b"a,b", *expected]
    assert sample_lines(0.25, lines, "-d,", "-k1", "-v2") == [line.replace(b",", b"\t") for line in expected]
    assert {*sample_lines(0.1, lines)} < {*expected}
    assert (sample_lines(0, lines), sample_lines(1, lines)) == ([], lines)
    assert sample_lines(0.25, lines, "--seed", seed + 1) != expected
    assert 880 < len(sample_lines(0.25, [b"same"] * 4000)) < 1120


def test_jobs_keep_the_rows_of_the_filter(bash):
    run = "mr-run --map-only -m 'mr-map --sample 0.1' --split-size 1K -j 3"
    expected = bash("seq 9000 >in; gzip -k in; mr-map --sample 0.1 in").ok()
    assert bash(f"{run} in in.gz; cat in | {run}").ok() == expected * 3
    assert "--sample cannot be read from a split" in bash("mr-run -m 'cat | mr-map --sample 0.1' in").err
