"""The input that a vocabulary is read from: a file, a directory of RDF files, or a table in memory."""

import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.tables.column_detection import is_ambiguous_header, is_header
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.readers import TABLE_FORMATS, parse_json
from hf_lrc.tables.text_file import CODE_FENCE, TextFile, get_extension, is_content_line
from hf_lrc.utils.option_names import format_option

if TYPE_CHECKING:
    import datasets
    import pandas

# A file, a directory, a table in memory, or a list of rows or of paths.
VocabularyInput: TypeAlias = (
    "str | os.PathLike[str] | pandas.DataFrame | datasets.Dataset | Mapping[str, Sequence[object]] | Sequence[object]"
)

RDF_EXTENSIONS = (".ttl", ".nt", ".trig", ".n3", ".nq", ".jsonld", ".rdf", ".rdfs", ".xml", ".owl", ".skos")
KNOWN_EXTENSIONS = {*TABLE_FORMATS, *RDF_EXTENSIONS, ".obo"}
_SAMPLE_LINE_COUNT = 500
_TAB_SEPARATED = re.compile(r"[^,\s] *\t[\t ]*[^,\s]")

Item = TypeVar("Item")


def get_match_ratio(items: Sequence[Item], predicate: Callable[[Item], object]) -> float:
    """Return the fraction of `items` for which `predicate` is true, or 0 if there are none."""
    return sum(bool(predicate(item)) for item in items) / max(len(items), 1)


def is_directory(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()


def list_input_files(source: object) -> list[Path]:
    """Return the files that reading `source` opens: none for data in memory, and the RDF files of a directory."""
    if not isinstance(source, str | os.PathLike):
        return []
    if not Path(source).is_dir():
        return [Path(source)]
    paths = (path for path in sorted(Path(source).rglob("*")) if not path.name.startswith(".") and path.is_file())
    return [path for path in paths if get_extension(path) in RDF_EXTENSIONS]


class VocabularySource:
    """An opened input with its reading options. The views that formats inspect are computed once.

    Attributes:
        files: Empty for a table in memory.
        extension: The file extension without any compression suffix, in lower case.
        relation: The user's `stated` option.
    """

    def __init__(self, source: VocabularyInput, options: ReadOptions, relation: str | None = None) -> None:
        self.options, self.relation = options, relation
        self._data = source
        self.name = str(source) if isinstance(source, str | os.PathLike) else "the table"
        self.is_directory = is_directory(source)
        self.files = [TextFile(path, options.encoding) for path in list_input_files(source)]
        if self.is_directory and not self.files:
            raise InputError(f"Expected RDF files in the directory {source}, but found none. Pass one file instead.")
        self.extension = self.files[0].extension if self.files and not self.is_directory else ""
        if self.extension and self.extension not in KNOWN_EXTENSIONS:  # such as .taxo, which is read as text
            self.file.extension = ""

    @property
    def file(self) -> TextFile:
        """The only file, for the formats that are not read from a directory or from memory."""
        if not self.files or self.is_directory:
            raise InputError(
                f"Expected one file for {format_option('--form')} {self.options.form}, but got {self.name}."
            )
        return self.files[0]

    @cached_property
    def is_plain_text(self) -> bool:
        """Whether the source is a text file that no extension, option, header or label column marks as a table."""
        if not self.files or self.is_directory or self.extension in KNOWN_EXTENSIONS - {".txt"}:
            return False
        if self.options.columns or self.options.delimiter or self.options.header is not None or self.relation:
            return False
        lines = [line for line in self.sample_lines if is_content_line(line)]
        if any("=>" in line for line in lines):
            return True
        rows = [re.split("[,;\t]", line) for line in lines]
        has_header = any(is_header(cells) and not is_ambiguous_header(cells) for cells in rows[:3])
        has_labels = get_match_ratio(rows, lambda cells: len(cells) > 2 and get_canonical_relation(cells[-1])) > 0.5
        return not (has_header or has_labels or lines and lines[0].lstrip().startswith(('{"', "[{")))

    @cached_property
    def is_table(self) -> bool:
        """Whether the source is a table. Plain text is one if most lines have tab-separated cells."""
        if self.is_plain_text:
            return get_match_ratio(self.sample_lines, _TAB_SEPARATED.search) > 0.5
        if self.extension == ".json":  # an array of rows or one row per line, but not a single document
            first_line = self.file.read_head().lstrip().partition("\n")[0]
            record = parse_json(first_line)
            is_flat_record = isinstance(record, dict) and not any(isinstance(value, dict) for value in record.values())
            return first_line.startswith("[") or is_flat_record and is_header(list(record))
        return not self.is_directory

    @cached_property
    def sample_lines(self) -> list[str]:
        """The first non-blank lines, with their indentation and without trailing whitespace."""
        lines = (line.rstrip() for line in self.file.iter_lines() if line.strip() and not CODE_FENCE.fullmatch(line))
        return list(itertools.islice(lines, _SAMPLE_LINE_COUNT))

    @cached_property
    def table(self) -> HeaderedTable:
        """The input as a table."""
        return HeaderedTable(self.file if self.files else self._data, self.options)
