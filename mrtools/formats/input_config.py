"""The options that say how to read an input."""

from typing import NamedTuple


class TableHeader(NamedTuple):
    text: bytes
    """The header record as it was read, without its line end."""
    separator: str


class InputConfig(NamedTuple):
    format: str | None = None
    """`csv`, `json`, `log` or `parquet`; None for lines that are split at `delimiter`."""
    delimiter: str | None = None
    """One character. Except in CSV, a space stands for any run of spaces and tabs."""
    has_header: bool = False
    trim: bool | None = None
    """Whether CSV fields lose the spaces around them. With None, each input's header decides."""
    encoding: str | None = None
    skip_lines: int = 0
    repeated_header: str | None = None
    """`keep` or `drop`."""
    each: str | None = None
    output_header: TableHeader | None = None
    """If set, each row's text is rewritten to this header's column order and separator."""

    @property
    def source_encoding(self) -> str | None:
        """None if the bytes need no conversion."""
        return None if self.encoding in ("utf-8", "utf-8-sig") else self.encoding
