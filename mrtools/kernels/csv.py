"""The CSV tokenizer. Its marks are those of `tokenize`, without the separators and LFs inside quotes.

A quote opens a field only at the field's start; elsewhere outside quotes it is data. Text may still hold byte-order
marks before a record and CRs after it.
"""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, i64, u8, u64
from mrtools.kernels.constants import CR, LF, QUOTE, SPACE
from mrtools.kernels.primitives import (
    LOW_BITS_MASK,
    WORD_MASK,
    copy_bytes,
    find_byte,
    load_word,
    multiply_words,
)
from mrtools.kernels.scanning import compute_prefix_xor
from mrtools.kernels.tokenize import BIT_INDEXES, BOM_WORD, FLAG_COUNT, pack_flags, write_marks

ODD_BITS_MASK: Final = 0x5555555555555555
BIT_PAIRS_MASK: Final = 0x3333333333333333
NIBBLES_MASK: Final = 0x0F0F0F0F0F0F0F0F


@cfunc
@inline
@nogil
def count_bits(bits: u64) -> i64:
    bits -= bits >> 1 & ODD_BITS_MASK
    bits = (bits & BIT_PAIRS_MASK) + (bits >> 2 & BIT_PAIRS_MASK)
    return multiply_words(bits + (bits >> 4) & NIBBLES_MASK, LOW_BITS_MASK) >> 56


@cfunc
@nogil
def is_field_start(data: Bytes, offset: i64, separator: u8, is_padded: cython.bint) -> cython.bint:
    while is_padded and offset > 0 and data[offset - 1] == SPACE:
        offset -= 1
    if offset > 0 and data[offset - 1] == separator:
        return True
    while offset >= 3 and load_word(data, offset - 3) & 0xFFFFFF == BOM_WORD:
        offset -= 3
    return offset == 0 or data[offset - 1] == LF


@cfunc
@nogil
def is_padded_field_end(data: Bytes, offset: i64, size: i64, separator: u8) -> cython.bint:
    while offset < size and data[offset] == SPACE:
        offset += 1
    return data[offset] == separator or data[offset] == LF or data[offset] == CR


def find_csv_marks(
    data: Bytes,
    size: i64,
    separator: u8,
    is_padded: cython.bint,
    starts_inside: cython.bint,
    flags: Bytes,
    marks: Int32s,
    errors: Int32s,
) -> tuple[int, int, bool, bool]:
    """Tokenize text that starts at the start of a line. With `is_padded`, spaces may surround a quoted field.

    `errors` gets the offset of each closing quote that text follows, and of each unquoted CR that ends no line.
    Return the number of marks, the number of errors, whether the text ends inside quotes, and whether it has a doubled
    quote. Capacities: `flags`, 3 * FLAG_COUNT; `marks`, size + 72; `errors`, size.
    """
    bit_indexes: Bytes = BIT_INDEXES
    count: i64 = 1
    error_count: i64 = 0
    inside_carry: u64 = WORD_MASK if starts_inside else 0
    delimiter_carry: u64 = 1
    quote_carry: u64 = 0
    doubled_quotes: u64 = 0
    base: i64
    index: i64
    offset: i64
    flag_count: i64
    bit_count: i64
    byte: u8
    following: u8
    needs_suspect_flags: u8
    may_follow_quote: u64
    quotes: u64
    delimiters: u64
    suspects: u64
    field_starts: u64
    after_quotes: u64
    inside: u64
    misplaced: u64
    with nogil:
        marks[0] = -1
        for base in range(0, size, FLAG_COUNT):
            flag_count = min(FLAG_COUNT, (size - base + 63) & ~63)
            # Without a CR, and before the last chunk, the suspects follow from the other two bit masks.
            needs_suspect_flags = size - base <= FLAG_COUNT
            for index in range(flag_count):
                byte = data[base + index]
                flags[index] = byte == QUOTE
                flags[FLAG_COUNT + index] = (byte == separator) | (byte == LF)
                needs_suspect_flags |= byte == CR
            for index in range(flag_count if needs_suspect_flags else 0):
                byte, following = data[base + index], data[base + index + 1]
                flags[2 * FLAG_COUNT + index] = (
                    ((byte == QUOTE) & (following != separator) & (following != QUOTE) | (byte == CR))
                    & (following != LF)
                    & (following != CR)
                )
            for index in range(size - base, flag_count):
                flags[index] = flags[FLAG_COUNT + index] = flags[2 * FLAG_COUNT + index] = 0
            for index in range(0, flag_count, 64):
                quotes, delimiters = pack_flags(flags, index), pack_flags(flags, FLAG_COUNT + index)
                if needs_suspect_flags:
                    suspects = pack_flags(flags, 2 * FLAG_COUNT + index)
                else:
                    byte = data[base + index + 64]
                    may_follow_quote = (byte == separator) | (byte == QUOTE) | (byte == LF) | (byte == CR)
                    suspects = quotes & ~((quotes | delimiters) >> 1 | may_follow_quote << 63)
                field_starts = delimiters << 1 | delimiter_carry
                while True:  # Repeats only for an opening quote that no delimiter precedes.
                    inside = compute_prefix_xor(quotes) ^ inside_carry
                    after_quotes = quotes << 1 | quote_carry
                    misplaced = quotes & inside & ~(field_starts | after_quotes)
                    if not misplaced:
                        break
                    misplaced &= ~(misplaced - 1)
                    if is_field_start(data, base + index + count_bits(misplaced - 1), separator, is_padded):
                        field_starts |= misplaced
                    else:
                        quotes, suspects = quotes ^ misplaced, suspects & ~misplaced
                doubled_quotes |= quotes & inside & after_quotes
                inside_carry = multiply_words(inside >> 63, WORD_MASK)
                delimiter_carry, quote_carry = delimiters >> 63, quotes >> 63
                delimiters &= ~inside
                bit_count = count_bits(delimiters)
                write_marks(delimiters, bit_count, base + index, bit_indexes, marks, count)
                count += bit_count
                suspects &= ~inside
                while suspects:
                    offset = base + index + count_bits((suspects & ~(suspects - 1)) - 1)
                    if not (
                        is_padded and data[offset] == QUOTE and is_padded_field_end(data, offset + 1, size, separator)
                    ):
                        errors[error_count] = offset
                        error_count += 1
                    suspects &= suspects - 1
    return count, error_count, inside_carry != 0, doubled_quotes != 0


def count_record_ends(data: Bytes, marks: Int32s, line_count: i64) -> i64:
    """Count the marks that are an LF, in text that has `line_count` LFs, one or more."""
    width: i64 = (len(marks) - 1) // line_count
    count: i64 = 0
    index: i64
    with nogil:
        for index in range(1, line_count + 1 if width else 0):  # Most blocks have one width and no quoted LF.
            count += data[marks[index * width]] == LF
        if count < line_count:
            count = 0
            for index in range(1, len(marks)):
                count += data[marks[index]] == LF
    return count


def find_record_end_mark(data: Bytes, marks: Int32s, is_last: cython.bint) -> i64:
    """The first or the last mark that is an LF, or -1."""
    mark: i64 = -1
    index: i64
    with nogil:
        for index in range(1, len(marks)):
            if data[marks[len(marks) - index if is_last else index]] == LF:
                mark = marks[len(marks) - index if is_last else index]
                break
    return mark


def strip_line_edges(data: Bytes, starts: Int32s, ends: Int32s) -> None:
    """Shrink each span past the byte-order marks that start a line, and the CRs that end one."""
    row: i64
    start: i64
    end: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            if load_word(data, start) & 0xFFFFFF == BOM_WORD and (start == 0 or data[start - 1] == LF):
                while load_word(data, start) & 0xFFFFFF == BOM_WORD:
                    start += 3
            while end > start and data[end - 1] == CR:
                end -= 1
            starts[row], ends[row] = start, end


def strip_field_quotes(data: Bytes, starts: Int32s, ends: Int32s, trims: cython.bint) -> i64:
    """Shrink each field past its enclosing quotes, and with `trims` the spaces around them; count the quoted fields."""
    count: i64 = 0
    row: i64
    start: i64
    end: i64
    is_quoted: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            if trims:
                while start < end and data[start] == SPACE:
                    start += 1
                while start < end and data[end - 1] == SPACE:
                    end -= 1
            is_quoted = (data[start] == QUOTE) & (end - start >= 2)
            starts[row], ends[row] = start + is_quoted, end - is_quoted
            count += is_quoted
    return count


def unescape_quotes(data: Bytes, starts: Int32s, ends: Int32s, output: Bytes, offsets: Int32s) -> None:
    """Copy the results of `strip_field_quotes`, with one quote for each doubled quote of a quoted field.

    Capacities: `output`, the total length; `offsets`, one more than the rows.
    """
    size: i64 = 0
    row: i64
    start: i64
    end: i64
    stop: i64
    is_quoted: cython.bint
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            start, end = starts[row], ends[row]
            is_quoted = start > 0 and data[start - 1] == QUOTE
            while start < end:
                stop = min(end, find_byte(data, start, end, QUOTE) + 1) if is_quoted else end
                copy_bytes(data, start, output, size, stop - start)
                size, start = size + stop - start, stop + 1
        offsets[len(starts)] = size


def count_separator_styles(data: Bytes, marks: Int32s) -> tuple[int, int]:
    """Count the separators that a space follows, and those that text follows, until a record has the latter.

    The latter do not count in a record like `a, "b,c"`, where they may be inside quotes.
    """
    spaced_count: i64 = 0
    tight_count: i64 = 0
    has_padded_quote: cython.bint = False
    index: i64
    offset: i64
    with nogil:
        for index in range(1, len(marks)):
            offset = marks[index] + 1
            if data[offset - 1] == LF:
                if tight_count and not has_padded_quote:
                    break
                tight_count, has_padded_quote = 0, False
            elif data[offset] == SPACE:
                spaced_count += 1
                while data[offset] == SPACE and offset < marks[index + 1]:
                    offset += 1
                has_padded_quote |= data[offset] == QUOTE
            else:
                tight_count += data[offset] != LF and data[offset] != CR
    return spaced_count, tight_count
