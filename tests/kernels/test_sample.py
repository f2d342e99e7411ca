from mrtools.columns.buffers import allocate_int32s


def test_rows_follow_splitmix64_from_any_first_number(kernels):
    def select_rows(first_number, threshold, count):
        rows = allocate_int32s(count)
        return list(rows[: kernels("sample").select_sampled_rows(0, first_number, threshold, rows)])

    first_output = 0xE220A8397B1DCDAF >> 11
    assert (select_rows(1, first_output, 1), select_rows(1, first_output + 1, 1)) == ([], [0])
    assert [row + 40 for row in select_rows(40, 2**52, 60)] == [row for row in select_rows(0, 2**52, 100) if row >= 40]
