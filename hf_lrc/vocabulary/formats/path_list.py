"""Text files with one path per line: `A > B > C`, optionally after an id."""

import itertools
import re
from collections.abc import Iterator

from hf_lrc.errors import InputError
from hf_lrc.tables.line_editor import LineEditor
from hf_lrc.tables.text_file import CODE_FENCE
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import OptionHint, VocabularyFormat
from hf_lrc.vocabulary.formats.path_tree import (
    EditedPaths,
    PathEntry,
    build_path_vocabulary,
    check_path_count,
    find_other_separator,
    get_written_separator,
    has_paths,
    split_path,
)
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Concept, FormatTraits, Location, Vocabulary, check_row_count

# A name may start with "#1".
_COMMENT = re.compile(r"\s*#(?!\d)")
_LEADING_ID = re.compile(r"(\S+?)(?:\s+[:–—-]\s+|\s*\t\s*|(?<=\d)(?:[,;|]\s*|\s+)(?=[^\W\d]))(?=\S)")
# A spreadsheet quotes a line that contains a comma.
_QUOTED_LINE = re.compile(r'"((?:[^"]|"")*+)"')
_MAX_TITLE_LINES = 3


def _unquote(text: str) -> str:
    match = _QUOTED_LINE.fullmatch(text)
    return match[1].replace('""', '"') if match else text


def _list_sample_paths(source: VocabularySource) -> list[str]:
    return [_unquote(line.strip()) for line in source.sample_lines if not _COMMENT.match(line)]


class PathListFormat(VocabularyFormat):
    name = "paths"

    @classmethod
    def supports(cls, source: VocabularySource) -> bool:
        return source.is_plain_text

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if not source.is_plain_text:
            return False
        lines = _list_sample_paths(source)
        if any("=>" in line or line.count("\t") > 1 or re.search(">.*\t", line) for line in lines):
            return False
        return bool(source.options.path_separator) or has_paths(lines)

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        if source.is_plain_text and not source.is_table:
            lines = _list_sample_paths(source)
            if get_match_ratio(lines, _LEADING_ID.match) > 0.9:
                lines = [_LEADING_ID.sub("", line, count=1) for line in lines]
            if separator := find_other_separator(lines):
                yield OptionHint(
                    f"each line is a path with {separator!r} between levels", ("--path-separator", separator)
                )

    def read(self) -> Vocabulary:
        separator = self.source.options.path_separator
        check_row_count(self._iter_lines(), self.source.name)
        self._title_line_count = self._find_ids()
        check_path_count((text.split(separator or ">") for _, _, text in self._iter_records()), self.source.name)
        entries = (
            PathEntry(line_number, split_path(text, separator), Concept(id, Location.from_line(line_number)))
            for line_number, id, text in self._iter_records()
        )
        traits = FormatTraits("a list of paths", has_single_parent=True)
        vocabulary, self._entries = build_path_vocabulary(entries, traits)
        vocabulary.skipped["title lines"] += self._title_line_count
        vocabulary.skipped["comment lines"] += sum(bool(_COMMENT.match(line)) for line in self.source.file.iter_lines())
        return vocabulary

    def _iter_lines(self) -> Iterator[tuple[int, str]]:
        for line_number, line in enumerate(self.source.file.iter_lines(), start=1):
            if line.strip() and not _COMMENT.match(line) and not CODE_FENCE.fullmatch(line):
                yield line_number, _unquote(line.strip())

    def _find_ids(self) -> int:
        """Set `_has_ids`, and return the number of title lines above the first line with an id."""
        line_numbers_without_id, ids, title_line_count = [], [], 0
        for line_number, line in self._iter_lines():
            if match := _LEADING_ID.match(line):
                ids.append(match[1])
            elif not ids and title_line_count < _MAX_TITLE_LINES and ">" not in line:
                title_line_count += 1
            else:
                line_numbers_without_id.append(line_number)
        # "Retail - Food > Bread" has no id: ids differ from line to line.
        is_mostly_ids = len(set(ids)) > 0.9 * len(ids) and len(ids) > 2 * len(line_numbers_without_id)
        has_digits = get_match_ratio(ids, re.compile(r"\d").search) > 0.9
        if is_mostly_ids and has_digits and line_numbers_without_id:
            raise InputError(
                f"Line {line_numbers_without_id[0]} of {self.source.name} has no id, but most lines start with one, "
                f"such as {ids[0]!r}. Add its id, or start the line with '# ' if it is a comment."
            )
        self._has_ids = is_mostly_ids and not line_numbers_without_id and (has_digits or len(ids) > title_line_count)
        return title_line_count if self._has_ids else 0

    def _iter_records(self) -> Iterator[tuple[int, str, str]]:
        """Yield the line number, the id and the path text of each line."""
        for line_number, line in itertools.islice(self._iter_lines(), self._title_line_count, None):
            match = _LEADING_ID.match(line) if self._has_ids else None
            yield (line_number, match[1], _unquote(line[match.end() :])) if match else (line_number, "", line)

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        editor, edited_paths = LineEditor(self.source.file), EditedPaths(self._entries, edits)
        lines = {entry.number: editor.get_text(entry.number) for entry in self._entries}
        separator = get_written_separator(lines.values(), self.source.options.path_separator)
        last_line_numbers = {}
        for entry in self._entries:
            path = edited_paths.new_paths.get(entry.number)
            if path is None:
                editor.replace_lines(entry.number, [])
                continue
            last_line_numbers.update({path[: depth + 1]: entry.number for depth in range(len(path))})
            if path != entry.path:
                editor.replace_lines(entry.number, [self._format_line(lines[entry.number], separator.join(path))])
        for id, path in edited_paths.list_new_entries():
            line_number = last_line_numbers.get(path[:-1], self._entries[-1].number)
            if self._has_ids and id not in edits.new_concepts:
                raise InputError(f"{path[-1]!r} has no line of its own and would disappear. Add one with an id first.")
            editor.insert_after(line_number, self._format_line(lines[line_number], separator.join(path), id))
        return [editor.serialize()]

    def _format_line(self, template: str, path_text: str, id: str | None = None) -> str:
        """Return the line `template` with another path and, if given, another id. Spacing and quoting are kept."""
        content = template.strip()
        text = _unquote(content)
        if self._has_ids and (match := _LEADING_ID.match(text)):
            prefix = match[0] if id is None else id.ljust(len(match[1])) + match[0][len(match[1]) :]
            path_text = prefix + path_text
        if text != content:
            path_text = '"' + path_text.replace('"', '""') + '"'
        return template.replace(content, path_text, 1)
