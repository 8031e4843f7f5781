"""The reading options, and the representation that all table formats share: numbered rows of cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypedDict

from hf_lrc.errors import InputError

if TYPE_CHECKING:
    import pyarrow

# A 1-based row number, and cells of any type that the file format or the in-memory table can hold.
NumberedRow = tuple[int, list[Any]]
MAX_COLUMNS = 2_000
# The header must be among this many non-empty rows at the top of a table.
MAX_HEADER_SEARCH_ROWS = 20
_MAX_UNTRIMMED_COLUMNS = 100


class TableReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions` that apply to any table, as keyword arguments."""

    columns: str | Sequence[str | int] | None
    encoding: str | None
    delimiter: str | None
    header: bool | None
    sheet: str | None


class ReadKeywords(TableReadKeywords, total=False):
    """All fields of `ReadOptions`, as keyword arguments."""

    form: str | None
    path_separator: str | None


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a file. An option that is None is detected from the file.

    Args:
        columns: The source and target columns, then optionally the label and grade, as names or 1-based numbers.
        encoding: The encoding of text that is not UTF-8 and has no byte-order mark.
        delimiter: The column delimiter: one character, or `tab`.
        header: Whether the table has a header row. Title rows above it are skipped.
        sheet: The name of the sheet to read from a workbook.
        form: The format of a vocabulary file, such as `paths` or `solr`.
        path_separator: The text between the levels of a path, if it is not `>`.
    """

    columns: str | Sequence[str | int] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | None = None
    form: str | None = None
    path_separator: str | None = None

    @classmethod
    def pop_from(cls, keywords: dict[str, Any], prefix: str = "") -> "ReadOptions":
        """Remove the reading options whose names start with `prefix` from `keywords`, and return them."""
        return cls(**{field.name: keywords.pop(prefix + field.name, None) for field in fields(cls)})


@dataclass
class RawTable:
    """The rows of a table before header detection.

    Attributes:
        iter_rows: Returns a new iterator over all rows on each call.
        column_names: The column names, if the format stores them apart from the rows, as JSON and Parquet do. An empty
            list means that there are neither names nor a header row. None means that a row may be the header.
        schema: The Arrow schema of a Parquet file.
        delimiter: The delimiter of a CSV or TSV file.
        sheet_name: The name of the sheet that was read from a workbook.
    """

    iter_rows: Callable[[], Iterator[NumberedRow]]
    column_names: list[str] | None = None
    schema: "pyarrow.Schema | None" = None
    delimiter: str | None = None
    sheet_name: str | None = None


def trim_row(row_number: int, cells: list[Any]) -> NumberedRow:
    """Remove the trailing empty cells of a very wide row in place. Spreadsheets can leave thousands of them.

    Raises:
        InputError: If more than `MAX_COLUMNS` cells remain.
    """
    if len(cells) > _MAX_UNTRIMMED_COLUMNS:
        while cells and cells[-1] in ("", None):
            cells.pop()
    if len(cells) > MAX_COLUMNS:
        raise InputError(
            f"Row {row_number} has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}. Remove unused columns."
        )
    return row_number, cells
