"""Tokenization of OBO files into clauses with line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import TextFile

_FRAME_HEADER = re.compile(r"\[(\w+)\]")
# Everything before the first "!" that is neither escaped nor quoted.
_BEFORE_COMMENT = re.compile(r'(?:[^!"\\]++|\\.?|"(?:[^"\\]++|\\.)*+"|")*+')
_TRAILING_QUALIFIERS = re.compile(r'(?<!\\)\{\s*[\w:./#-]+\s*=(?:[^"{}]|"(?:[^"\\]|\\.)*+")*+\}$')


class Clause(NamedTuple):
    """One `tag: value` pair.

    Attributes:
        frame_type: `Term`, `Typedef` or `Instance`, or "" in the header.
        value: The value without trailing qualifiers and comment. Escapes are not decoded.
        text: The clause as written, up to its comment, with continuation lines joined.
        comment: The trailing comment with its "!".
    """

    frame_type: str
    frame_id: str
    tag: str
    value: str
    text: str
    comment: str
    first_line: int
    last_line: int


def _iter_logical_lines(file: TextFile) -> Iterator[tuple[int, int, str]]:
    """Yield the first and last line number and the text of each line. A trailing backslash continues a line."""
    pieces: list[str] = []
    for line_number, line in enumerate(file.iter_lines(), start=1):
        line = line.rstrip("\r\n")
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pieces.append(line[:-1])
        else:
            yield line_number - len(pieces), line_number, "".join(pieces) + line
            pieces = []
    if pieces:
        raise InputError(f"The last line of {file.name} ends with a backslash. Check that the file is complete.")


def iter_clauses(file: TextFile, skipped_frame_type: str | None = None) -> Iterator[Clause]:
    """Yield the clauses of `file`, except for those in frames of `skipped_frame_type`."""
    frame_type = frame_id = ""
    for first_line, last_line, line in _iter_logical_lines(file):
        content = line.strip()
        if content[:1] == "[" and (header := _FRAME_HEADER.match(content)):
            frame_type, frame_id = header[1], ""
            continue
        if frame_type == skipped_frame_type or content[:1] in ("", "!") or not frame_type and ":" not in content:
            continue
        match = _BEFORE_COMMENT.match(line) if "!" in line else None
        text = match[0] if match else line
        tag, colon, value = text.partition(":")
        tag, value = tag.strip(), value.strip()
        if not colon:
            raise InputError(f"Line {first_line} of {file.name}: expected `tag: value`, but got {content!r:.80}.")
        if value.endswith("}"):
            value = _TRAILING_QUALIFIERS.sub("", value).rstrip()
        if tag == "id":
            frame_id = value
        elif frame_type == "Term" and not frame_id:
            raise InputError(f"Line {first_line} of {file.name}: expected a term to begin with its id, but got {tag}.")
        yield Clause(frame_type, frame_id, tag, value, text, line[len(text) :], first_line, last_line)


def unescape_text(text: str) -> str:
    """Decode backslash escapes and collapse whitespace."""
    return " ".join(re.sub(r"\\(.)", lambda match: " " if match[1] in "ntW" else match[1], text).split())


def escape_text(text: str, quoted: bool = False) -> str:
    return re.sub(r'[\\"]' if quoted else r'[\\!{"]', r"\\\g<0>", text)
