"""The layout of an exact decimal state, as indexes of 64-bit words. Its value is the limbs' integer / 10**scale."""

from typing import Final

COUNT: Final = 0  # 0 if the state has no number.
SCALE: Final = 1
LIMBS: Final = 2  # Signed, least significant first, each of magnitude below LIMB_BASE.
LIMB_BASE: Final = 10**18
DECIMAL_WORDS: Final = LIMBS + 2
SQUARE_WORDS: Final = LIMBS + 4  # For a sum of squares.
