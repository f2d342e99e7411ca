"""Constants that kernels share with their callers."""

from typing import Final

PADDING: Final = 128

TAB: Final = 9
LF: Final = 10
CR: Final = 13
CANCEL: Final = 24
SPACE: Final = 32
QUOTE: Final = 34

# In a decimal column, a scale above MAX_SCALE says why the row has no value in `units`.
MAX_DIGITS: Final = 18
MAX_SCALE: Final = 36
MAX_WIDE_DIGITS: Final = 2 * MAX_DIGITS
SCALE_WIDE: Final = 251  # A number of up to MAX_WIDE_DIGITS digits, which is in the column's `states`.
SCALE_LARGE: Final = 252  # A number with more digits or a larger exponent than kernels can hold.
SCALE_MALFORMED: Final = 253  # Has a digit of any script or is an infinity, but is not a number.
SCALE_TEXT: Final = 254  # Any other text, such as N/A or NaN.
SCALE_EMPTY: Final = 255  # Empty, or only spaces.

# The outcomes of a comparison, as bits.
LESS: Final = 1
EQUAL: Final = 2
GREATER: Final = 4

# The outcome, per row, of a kernel that rounds a result to a double.
RESULT_ABSENT: Final = 0
RESULT_ROUNDED: Final = 1
RESULT_UNDECIDED: Final = 2  # The caller must compute it with integers.
