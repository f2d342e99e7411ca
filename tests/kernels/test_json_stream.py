import pytest

from mrtools.columns.buffers import allocate_bytes
from mrtools.kernels.json_stream import DOCUMENTS, JSON_LINES, MAX_EXPANSION, STATE_LENGTH, UNDECIDED


def make_state():
    return memoryview(bytearray(8 * STATE_LENGTH)).cast("q")


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (b'\n{"a":"}\\"{"} \r\n', JSON_LINES),
        (b'{"a":"\n\n{}\n', JSON_LINES),
        (b"{\n {}\n", DOCUMENTS),
        (b"{}{}\nx\n{}\n", DOCUMENTS),
        (b" \n [", DOCUMENTS),
        (b"{}", UNDECIDED),
    ],
)
def test_layout_is_detected_byte_by_byte(kernels, text, layout):
    state = make_state()
    layouts = (kernels("json_stream").detect_layout(bytes([byte]), state) for byte in text)
    assert next(filter(None, layouts), UNDECIDED) == layout


@pytest.mark.parametrize("chunk_bytes", [1, 3, 99])
def test_numbered_lines_do_not_depend_on_chunks(kernels, chunk_bytes):
    text, state, result = b'[ {"a" :\r\n "x \\" ]"},' + b"\n" * 9 + b'1 2,[ tr\nue ] ,"s"]', make_state(), b""
    for start in range(0, len(text), chunk_bytes):
        chunk, output = text[start : start + chunk_bytes], allocate_bytes(MAX_EXPANSION * chunk_bytes)
        read_size, size = kernels("json_stream").number_records(chunk, state, output)
        assert read_size == len(chunk)
        result += output[:size]
    assert result == b'0000000001{"a":\r"x \\" ]"}\n000000000b1 2\n000000000b[tr\r ue]\n000000000c"s"\n'


def test_element_end_skips_strings_and_nested_values(kernels):
    text = b'1,"\\",",[2,3],4],5'
    ends = [kernels("json_stream").find_element_end(text, min_offset, make_state()) for min_offset in (0, 2, 8, 14)]
    assert ends == [1, 7, 13, 15]
