"""Reads the accepted rows from the output of `audit`, `place`, `suggest` or `match`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.accept_column import parse_accept_cell
from hf_lrc.tables.column_detection import normalize_column_name
from hf_lrc.tables.header_detection import HeaderedTable, get_cell_texts
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.utils.option_names import use_option_prefix

# The columns that identify each command's output.
_REQUIRED_COLUMNS = {
    "audit": ("source", "target", "stated", "suggestion"),
    "place": ("term", "parent"),
    "suggest": ("source", "target", "label"),
    "match": ("subject_id", "predicate_id", "object_id"),
}


class AcceptedReviewRow(NamedTuple):
    """A row with `yes` in `accept`. `command` wrote the review, and `cells` are keyed by normalized column name."""

    command: str
    row_number: int
    cells: dict[str, str]

    def get_cell(self, column_name: str) -> str:
        return self.cells.get(normalize_column_name(column_name), "")

    def has_column(self, column_name: str) -> bool:
        return normalize_column_name(column_name) in self.cells

    def get_findings(self) -> set[str]:
        return {finding.strip() for finding in self.get_cell("finding").split(",")}


class Review(NamedTuple):
    """The `command` that wrote a review, and its accepted rows."""

    command: str
    rows: list[AcceptedReviewRow]


@contextmanager
def prefix_row_errors(row: AcceptedReviewRow) -> Iterator[None]:
    """Add the number of `row` to the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In row {row.row_number} of the review: {error}") from None


def read_review(source: object, encoding: str | None = None, sheet_name: str | None = None) -> Review:
    """Return the accepted rows. The user may have sorted or deleted rows, and moved or added columns."""
    with use_option_prefix("review", ("encoding", "sheet")):
        table = HeaderedTable(source, ReadOptions(encoding=encoding, sheet=sheet_name, header=True))
        rows = [
            (number, get_cell_texts(cells))
            for number, cells in table.iter_rows()
            if not table.is_repeated_header(cells)
        ]
    column_names = [normalize_column_name(name) for name in table.column_names]
    command = _detect_command(table, column_names)
    accepted_rows = []
    for row_number, cells in rows:
        if any(cells[len(column_names) :]) and table.raw_table.delimiter:
            raise InputError(
                f"Row {row_number} of {table.source_name} has more cells than the header. Name or remove them."
            )
        row = AcceptedReviewRow(command, row_number, dict(zip(column_names, cells, strict=False)))
        if parse_accept_cell(row.get_cell("accept"), row_number, table.source_name):
            accepted_rows.append(row)
    return Review(command, accepted_rows)


def _detect_command(table: HeaderedTable, column_names: list[str]) -> str:
    if normalize_column_name("synonym_of") in column_names:
        raise InputError(
            f"Expected a review, but {table.source_name} is a table from `build`, which is a vocabulary itself. "
            "Convert it with `hf-lrc build FILE --output NAME.ttl`."
        )
    commands = [
        command
        for command, names in _REQUIRED_COLUMNS.items()
        if set(map(normalize_column_name, (*names, "accept"))) <= set(column_names)
    ]
    if not commands or (commands[0] != "audit" and "stated" in column_names):
        raise table.build_error(
            "Expected the output of audit, place, suggest or match, with its header and its `accept` column.",
            "Give the vocabulary first and the review second, and keep the review's columns.",
        )
    for name in (*_REQUIRED_COLUMNS[commands[0]], "accept"):
        if column_names.count(normalize_column_name(name)) > 1:
            raise InputError(f"Two columns of {table.source_name} are named {name!r}. Rename one.")
    return commands[0]
