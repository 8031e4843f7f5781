"""Text edits that may be nested, and that may move a range together with the edits inside it."""

import bisect
import re
from collections.abc import Callable, Iterable

from hf_lrc.utils.splicing import Splice
from hf_lrc.vocabulary.formats.rdf.patching.document import PatchError

# No RDF text that is read or written has a raw NUL character.
_PLACEHOLDER = re.compile(r"\0(\d+)\0")


class TextPatch:
    """A replacement overrides the edits inside its range. Insertions at the same offset keep their order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._splices: list[Splice] = []
        self._extracts: list[tuple[int, int, Callable[[str], str]]] = []

    def replace(self, start: int, end: int, replacement: str) -> None:
        self._splices.append(Splice(start, end, replacement))

    def insert(self, offset: int, text: str) -> None:
        self.replace(offset, offset, text)

    def extend(self, splices: Iterable[Splice]) -> None:
        self._splices += splices

    def extract(self, start: int, end: int, transform: Callable[[str], str] = str) -> str:
        """Return a placeholder for use in a replacement. It stands for the range with the edits strictly inside it."""
        self._extracts.append((start, end, transform))
        return f"\0{len(self._extracts) - 1}\0"

    def render(self) -> str:
        self._splices.sort(key=lambda splice: (splice.start, splice.start != splice.end, -splice.end))
        return self._render_range(0, len(self._text), self._splices)

    def _render_range(self, start: int, end: int, splices: list[Splice]) -> str:
        pieces = []
        offset = start
        for splice in splices:
            if splice.start >= offset:
                pieces += [self._text[offset : splice.start], _PLACEHOLDER.sub(self._expand, splice.replacement)]
                offset = splice.end
            elif splice.end > offset:
                raise PatchError(f"two changes overlap at character {splice.start}")
        return "".join(pieces) + self._text[offset:end]

    def _expand(self, placeholder: re.Match[str]) -> str:
        start, end, transform = self._extracts[int(placeholder[1])]
        first_index = bisect.bisect_right(self._splices, start, key=lambda splice: splice.start)
        end_index = bisect.bisect_left(self._splices, end, key=lambda splice: splice.start)
        return transform(self._render_range(start, end, self._splices[first_index:end_index]))


def find_whitespace_start(text: str, offset: int, characters: str = " \t\r\n") -> int:
    """Return the start of the run of `characters` that ends at `offset`."""
    while offset and text[offset - 1] in characters:
        offset -= 1
    return offset


def get_leading_whitespace(text: str, offset: int) -> str:
    return text[find_whitespace_start(text, offset) : offset]


def get_indentation(whitespace: str) -> str:
    """Return the part of `whitespace` after its last line break, or "" if it has none."""
    lines = re.split(r"[\r\n]", whitespace)
    return lines[-1] if len(lines) > 1 else ""


def has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text
