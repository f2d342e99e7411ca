import csv
import io
import random

import pytest

from mrtools.columns.buffers import copy_padded
from mrtools.formats.blocks import read_from_buffer
from mrtools.formats.csv_dialect import CsvDialect, CsvFraming, find_tokens

pytestmark = pytest.mark.parametrize("seed", range(6))


def tokenize_bytewise(text, is_inside):
    """The marks, the errors and the final state, by the state machine of RFC 4180."""
    marks, errors, state = [-1], [], "quoted" if is_inside else "start"
    for offset, byte in enumerate(text.decode()):
        if state == "quoted":
            state = "closed" if byte == '"' else state
        elif byte == '"' and state != "plain":
            state = "quoted"
        elif byte in ",\n":
            marks.append(offset)
            state = "start"
        else:
            errors += [offset - 1] * (state == "closed" and byte != "\r")
            errors += [offset] * (byte == "\r" and text[offset + 1] not in b"\r\n")
            state = "plain"
    return marks, errors, state == "quoted"


def make_text(seed):
    generator = random.Random(seed)
    return (
        b"".join(generator.choices([b'"', b",", b"\n", b"a", b"\r", b"x" * 61], [seed + 1, 4, 2, 2, 1, 0.2], k=1200))
        + b"\n"
    )


@pytest.mark.parametrize("cr_replacement", [b"\r", b'"'])
def test_tokens_match_the_state_machine(seed, cr_replacement):
    text, is_inside = make_text(seed).replace(b"\r", cr_replacement) + make_text(seed + 1), seed % 2 == 1
    marks, errors, ends_inside, _ = find_tokens(copy_padded(text + b'",\r'), len(text), ord(","), False, is_inside)
    assert (list(marks[: len(marks) - ends_inside]), list(errors), ends_inside) == tokenize_bytewise(text, is_inside)


def test_record_boundaries_match_the_state_machine(seed):
    text, framing = make_text(seed), CsvFraming(ord(","))
    ends = [mark + 1 for mark in tokenize_bytewise(text, False)[0][1:] if text[mark] == ord("\n")]
    for offset in random.Random(seed).sample(range(len(text)), 3):
        assert framing.find_records_end(copy_padded(text), offset, 0) == max(end for end in [0, *ends] if end <= offset)
        expected = min(end for end in [*ends, len(text)] if end > offset)
        assert framing.find_record_end(read_from_buffer(copy_padded(text)), 0, offset, len(text)) == expected


def test_fields_match_the_csv_module(seed):
    generator, output = random.Random(seed), io.StringIO()
    rows = [["".join(generator.choices('a",\r\n ', k=generator.randrange(5))) for _ in range(3)] for _ in range(40)]
    csv.writer(output, lineterminator="\r\n").writerows(rows)
    records = CsvDialect(",").split_record(b"\xef\xbb\xbf" + output.getvalue().encode()[:-1])
    assert records.get_all_fields().to_list() == [field.encode() for row in rows for field in row]
    assert records.get_field(2).to_list() == [row[2].encode() for row in rows]
    assert not records.find_malformed()


def test_padding_is_trimmed_and_detected(seed):
    header = b"x" * 11 * seed + b', "a, ""b"" "  , c '
    assert list(CsvDialect(",", None).resolve_for_header(header).split_names(header))[1:] == ['a, "b" ', "c"]
    assert not CsvDialect(",", None).resolve_for_header(b"x" * seed + b", a,b").trims
