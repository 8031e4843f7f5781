"""Line-based editing of a text file that preserves all other bytes."""

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import TextFile


class LineEditor:
    """Collects edits by 1-based line number. Texts passed in and out have no line terminator."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._lines = list(file.iter_lines())
        self._replacements: dict[int, list[str]] = {}
        self._insertions: dict[int, list[str]] = {}

    def __len__(self) -> int:
        return len(self._lines)

    def get_text(self, first_line: int, last_line: int | None = None) -> str:
        """Return the original text of lines `first_line` to `last_line`, inclusive."""
        return "".join(self._lines[first_line - 1 : last_line or first_line]).rstrip("\r\n")

    def replace_lines(self, first_line: int, texts: list[str], last_line: int | None = None) -> None:
        """Replace lines `first_line` to `last_line`, inclusive, with `texts`."""
        last_line = last_line or first_line
        for line_number in range(first_line, last_line):
            self._replacements[line_number] = []
        self._replacements[last_line] = texts

    def insert_after(self, line_number: int, text: str) -> None:
        """Insert the line `text` after line `line_number`, following any earlier insertions there."""
        self._insertions.setdefault(line_number, []).append(text)

    def serialize(self) -> bytes:
        """Return the edited file, with its original encoding and line terminators."""
        default_terminator = _get_line_terminator("".join(self._lines[:1])) or "\n"
        output = [text + default_terminator for text in self._insertions.get(0, [])]
        for line_number, line in enumerate(self._lines, start=1):
            texts = self._replacements.get(line_number, [line.rstrip("\r\n")])
            inserted_texts = self._insertions.get(line_number, [])
            terminator = _get_line_terminator(line) or default_terminator
            output += [text + terminator for text in texts + inserted_texts]
        if output and self._lines and not _get_line_terminator(self._lines[-1]):
            output[-1] = output[-1].rstrip("\r\n")
        return encode_like_file(self.file, "".join(output))


def _get_line_terminator(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def encode_like_file(file: TextFile, text: str) -> bytes:
    """Encode `text` in the encoding of `file`, with a byte-order mark if `file` has one.

    Raises:
        InputError: If that encoding cannot represent a character of `text`.
    """
    if file.first_bytes.decode(file.encoding, "ignore").startswith("\ufeff"):
        text = "\ufeff" + text
    try:
        return text.encode(file.encoding)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{file.name} is encoded in {file.encoding}, which cannot represent "
            f"{error.object[error.start : error.end]!a}. Save it as UTF-8 first."
        ) from None
