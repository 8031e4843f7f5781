"""Input files as text, with decompression, encoding detection and size limits."""

import codecs
import io
import lzma
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import webencodings

from hf_lrc.errors import InputError
from hf_lrc.utils.atomic_write import PathLike
from hf_lrc.utils.compression import COMPRESSIONS, open_bytes
from hf_lrc.utils.option_names import format_option

MAX_LINE_LENGTH = 1_000_000
MAX_DOCUMENT_LENGTH = 200_000_000
# The Markdown fence that surrounds text copied from a chat or a wiki.
CODE_FENCE = re.compile(r"\s*```\w*\s*")
_PROBE_LENGTH = 4096
_HEAD_LENGTH = 65_536


def is_content_line(line: str) -> bool:
    """Return whether a line of a rule or path file is not blank, a `#` comment or a code fence."""
    return line.lstrip()[:1] not in ("", "#") and not CODE_FENCE.fullmatch(line)


def starts_with_json_record(text: str) -> bool:
    """Return whether `text` starts like a JSON object or an array of objects, with no whitespace inside the prefix."""
    return text.startswith(('{"', "[{"))


def get_extension(path: PathLike) -> str:
    """Return the lowercase extension without any compression suffix: `.csv` for both a.CSV and a.csv.gz."""
    path = Path(path)
    if path.suffix.lower() in COMPRESSIONS:
        path = path.with_suffix("")
    return path.suffix.lower()


class TextFile:
    """An input file that can be read repeatedly. Standard input and pipes are first copied to a temporary file.

    Args:
        name: A path, or `-` for standard input.
        encoding: The text encoding. By default, the one that a byte-order mark indicates, or UTF-8.

    Attributes:
        name: The argument as a string, for messages.
        path: The file to open, which is the temporary copy for a stream.
        extension: The result of `get_extension` for `name`.
        first_bytes: The start of the decompressed content.
        encoding: The canonical name of the codec.

    Raises:
        InputError: If the file is missing or unreadable, or `encoding` is unknown. The methods that read raise it
            for undecodable text and for text that exceeds a length limit.
    """

    def __init__(self, name: PathLike, encoding: str | None = None) -> None:
        self.name = str(name)
        self.path = Path(name)
        self.extension = get_extension(name)
        is_stdin = self.name == "-"
        if not is_stdin and (not self.path.exists() or self.path.is_dir()):
            raise InputError(f"Expected a file, but there is no file {name}. Check the path.")
        if is_stdin:
            self.path = self._copy_to_temporary_file(sys.stdin.buffer)
        elif not self.path.is_file():
            with self.path.open("rb") as stream:
                self.path = self._copy_to_temporary_file(stream)
        with self._wrap_read_errors(), open_bytes(self.path) as file:
            self.first_bytes = file.read(_PROBE_LENGTH)
        if not encoding:
            _, detected_encoding = webencodings.decode(self.first_bytes, "utf-8")
            encoding = detected_encoding.name
        try:
            self.encoding = codecs.lookup(encoding).name
        except LookupError:
            raise InputError(
                f"Unknown encoding {encoding!r}. Pass a Python codec name, as in {format_option('--encoding')} cp1252."
            ) from None

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Open the file as text, positioned after any byte-order mark. Line terminators are not translated."""
        with self._wrap_read_errors(), io.TextIOWrapper(open_bytes(self.path), self.encoding, newline="") as file:
            prefix = file.read(_PROBE_LENGTH)
            if "\0" in prefix:  # UTF-16 without a byte-order mark can be valid UTF-8
                raise UnicodeError("it has NUL bytes")
            file.seek(0)
            if prefix.startswith("\ufeff"):
                file.read(1)
            yield file

    def iter_lines(self) -> Iterator[str]:
        """Yield each line with its terminator. A line may have up to `MAX_LINE_LENGTH` characters."""
        with self.open() as file:
            line_number = 0
            while line := file.readline(MAX_LINE_LENGTH + 1):
                line_number += 1
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(
                        f"Line {line_number} of {self.name} is longer than the limit of {MAX_LINE_LENGTH:,} "
                        "characters. Check that this is the right file."
                    )
                yield line

    def read(self) -> str:
        """Return the whole text, up to `MAX_DOCUMENT_LENGTH` characters, for a format that cannot be streamed."""
        with self.open() as file:
            text = file.read(MAX_DOCUMENT_LENGTH + 1)
        if len(text) > MAX_DOCUMENT_LENGTH:
            raise InputError(
                f"{self.name} is longer than the limit of {MAX_DOCUMENT_LENGTH:,} characters. Split the file."
            )
        return text

    def read_head(self) -> str:
        """Return the start of the text, for format detection."""
        with self.open() as file:
            return file.read(_HEAD_LENGTH)

    def _copy_to_temporary_file(self, stream: IO[bytes]) -> Path:
        """Copy `stream` to a file that is deleted when this object is garbage-collected."""
        directory = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        path = Path(directory) / "input"
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return path

    @contextmanager
    def _wrap_read_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            option = format_option("--encoding")
            raise InputError(
                f"Expected {self.encoding} text, but {self.name} is not ({error}). Save it as UTF-8, or specify its "
                f"encoding, as in {option} cp1252 or {option} utf-16-le."
            ) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"Could not read {self.name} ({error}). Copy or download it again.") from None
