import pytest


def test_iterators(kernels):
    elements = kernels("elements")
    pairs = elements.Keyed(str, elements.Filtered(lambda n: n % 2, elements.Mapped(abs, [-1, 2, -3])))
    assert list(elements.MappedValues(float, pairs)) == [("1", 1.0), ("3", 3.0)]
    with pytest.raises(RuntimeError, match="StopIteration"):
        elements.count_elements(elements.Mapped(next, [iter([])]))


def test_batches(kernels):
    elements, numbers = kernels("elements"), iter(range(5))
    assert [elements.take_batch(numbers, 100) for _ in range(3)] == [[0, 1, 2], [3, 4], []]
    assert (elements.join_texts(["a", "b"], "-"), elements.join_texts(["a", b"b"], "-")) == ("a-b", None)
    assert (elements.split_pairs([(1, 2), (3, 4)]), elements.split_pairs([(1, 2), [3, 4]])) == (([1, 3], [2, 4]), None)
