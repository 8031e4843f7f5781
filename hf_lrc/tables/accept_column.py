"""The `accept` column, in which a reviewer records a decision."""

from hf_lrc.errors import InputError

_ACCEPT_VALUES = {"yes", "y", "x", "true", "1", "ja", "oui", "sí", "si"}
_REJECT_VALUES = {"no", "n", "false", "0", "nein", "non"}


def parse_accept_cell(cell: str, row_number: int, source_name: str) -> bool | None:
    """Return whether `cell` accepts its row, or None if it is empty. Raise `InputError` for any other text."""
    decision = cell.casefold()
    if decision and decision not in _ACCEPT_VALUES | _REJECT_VALUES:
        raise InputError(
            f"Row {row_number} of {source_name}: expected yes, no or nothing in `accept`, but got {decision!r:.40}."
        )
    return decision in _ACCEPT_VALUES if decision else None
