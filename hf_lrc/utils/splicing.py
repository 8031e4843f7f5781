"""Replacement of character ranges in a text."""

from collections.abc import Iterable
from typing import NamedTuple


class Splice(NamedTuple):
    """Replaces `text[start:end]` with `replacement`. An empty range is an insertion."""

    start: int
    end: int
    replacement: str


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Return `text` with all `splices` applied. Insertions at the same offset keep their order.

    Raises:
        ValueError: If two ranges overlap.
    """
    pieces = []
    offset = 0
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        if splice.start < offset:
            raise ValueError(f"The splice at offset {splice.start} overlaps another that ends at {offset}.")
        pieces += [text[offset : splice.start], splice.replacement]
        offset = splice.end
    return "".join(pieces) + text[offset:]
