from types import SimpleNamespace


def test_estimates_follow_the_contents(kernels):
    text = "x" * 10_000
    for value in (text, (1, [text]), {"key": text}, SimpleNamespace(field=text), text.encode(), [text[:100]] * 100):
        assert 10_000 < kernels("object_sizes").estimate_size(value) < 20_000


def test_large_dictionary_counts_keys_and_values(kernels):
    assert 100_000 < kernels("object_sizes").estimate_size(dict.fromkeys(range(128), "x" * 1000)) < 200_000


def test_cycle_ends(kernels):
    cycle = []
    cycle += [cycle] * 5
    assert kernels("object_sizes").estimate_size(cycle) < 1_000_000
