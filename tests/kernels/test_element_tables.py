from operator import add


def distribute_keys(partitioner, keys):
    columns = partitioner.distribute_pairs(((key, None) for key in keys), 1 << 30)
    return {slot: slot_keys for slot, (slot_keys, _) in columns.items()}


def test_buckets_divide_partitions(kernels):
    keys_by_slot = distribute_keys(kernels("element_tables").HashPartitioner(3, 4, 0, hash), range(-120, 120))
    assert sorted(keys_by_slot) == list(range(12))
    assert all(hash(key) % 3 == slot // 4 for slot, keys in keys_by_slot.items() for key in keys)


def test_keys_equal_to_a_bound_have_their_own_slot(kernels):
    make_partitioner = kernels("element_tables").RangePartitioner
    assert distribute_keys(make_partitioner([2, 2, 4], False), range(1, 6)) == {0: [1], 1: [2], 4: [3], 5: [4], 6: [5]}
    assert distribute_keys(make_partitioner([2], True), range(1, 4)) == {2: [1], 1: [2], 0: [3]}


def test_combining_stops_at_the_limit(kernels):
    tables, table, pairs = kernels("element_tables"), {}, iter([("a", 1), ("a", 2), ("b", 3), ("a", 4)])
    assert tables.combine_pairs(table, pairs, None, add, 200) == 200 - tables.measure_table(table) < 0
    assert table == {"a": 3, "b": 3}


def test_groups_are_joined(kernels):
    tables, left = kernels("element_tables"), {}
    assert tables.group_values(left, [1, 2, 1.0], ["a", "b", "c"]) > 0
    joined = tables.join_groups(left, {1: ["x"], 3: ["y"]}, True, True)
    assert list(joined) == [(1, ("a", "x")), (1, ("c", "x")), (2, ("b", None)), (3, (None, "y"))]
