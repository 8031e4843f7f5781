"""Tables in which each row holds a full path: in one column, or in one column per level."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import find_column, find_level_columns, has_role, normalize_column_name
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.utils.option_names import format_option
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import OptionHint
from hf_lrc.vocabulary.formats.path_tree import (
    ConceptPath,
    EditedPaths,
    PathEntry,
    build_path_vocabulary,
    check_path_count,
    find_other_separator,
    get_written_separator,
    has_paths,
    split_path,
)
from hf_lrc.vocabulary.formats.table.base import (
    NULL_MARKERS,
    find_name_column,
    format_column_arguments,
    get_selected_columns,
    has_undetected_header,
    list_non_empty_columns,
)
from hf_lrc.vocabulary.formats.table.concept_table import ConceptTableFormat
from hf_lrc.vocabulary.formats.table.level_cells import LevelCells, iter_level_paths
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Concept, Vocabulary

_PRODUCT_HEADER = re.compile(r"sku|gtin|ean|(regular|sale)?price")
_PATH_LIST_DELIMITER = re.compile(r"(?<!\\), ")


def is_product_table(table: HeaderedTable, path_columns: list[int]) -> bool:
    """Return whether the rows are products that are assigned to the categories in `path_columns`."""
    name_column = find_column("name", table.column_names, path_columns)
    if (
        name_column is None
        or not path_columns
        or not any(_PRODUCT_HEADER.fullmatch(normalize_column_name(name)) for name in table.column_names)
    ):
        return False
    rows = [cells + [""] * table.column_count for _, cells in table.sample_rows]
    return get_match_ratio(rows, lambda row: any(row[index].endswith(row[name_column]) for index in path_columns)) < 0.5


def find_path_columns(table: HeaderedTable) -> list[int]:
    return [
        index
        for index in range(table.column_count)
        if has_paths(table.get_column_values(index), table.options.path_separator)
    ]


class _PathTableFormat(ConceptTableFormat):
    """If there is a name column, the path either ends with the row's own concept or holds only its ancestors."""

    description: str

    @abstractmethod
    def iter_row_paths(self) -> Iterator[tuple[int, ConceptPath]]:
        """Yield each row number with the path that its cells hold."""

    @abstractmethod
    def write_paths(self, row_paths: dict[int, ConceptPath], edited_paths: EditedPaths) -> None:
        """Record the cell changes that give each row the path in `row_paths`."""

    @abstractmethod
    def format_path_cells(self, path: ConceptPath) -> dict[int, str]:
        """Return the cells that hold `path` in a new row."""

    def set_structure(self, column_indices: list[int], id_column: int | None) -> None:
        self.columns.structure = column_indices
        self._has_products = is_product_table(self.table, column_indices)
        if not self._has_products:
            self.columns.id = None if id_column in column_indices else id_column
            self.columns.names = self.find_name_columns([*column_indices, id_column])

    def read_hierarchy(self, concepts: dict[int, Concept]) -> Vocabulary:
        row_paths = list(self.iter_row_paths())
        check_path_count((path for _, path in row_paths), self.table.source_name)
        self._has_id_segments = bool(self.columns.names) and all(
            re.search(r"\d", path[-1]) and path[-1] not in (label.text for label in concepts[row_number].labels)
            for row_number, path in row_paths
            if path
        )
        has_ancestors_only = self._has_ancestors_only(row_paths, concepts)
        self._ancestor_rows = set()
        entries = []
        for row_number, path in row_paths:
            concept = Concept("", concepts[row_number].location) if self._has_products else concepts[row_number]
            if has_ancestors_only and concept.labels and path[-1:] != (concept.labels[0].text,):
                path = (*path, concept.labels[0].text)
                self._ancestor_rows.add(row_number)
            entries.append(PathEntry(row_number, path, concept))
        vocabulary, self.entries = build_path_vocabulary(
            entries, self.make_traits(self.description, has_single_parent=True)
        )
        for entry in self.entries:
            self.row_numbers[entry.concept.id].append(entry.number)
        if self._has_products:  # many products share a category
            vocabulary.parse_issues.clear()
        return vocabulary

    def _has_ancestors_only(self, row_paths: list[tuple[int, ConceptPath]], concepts: dict[int, Concept]) -> bool:
        if not self.columns.names or any(self.columns.names.values()):
            return False
        if self._has_id_segments:
            return False
        names = {number: tuple(label.text for label in concept.labels[:1]) for number, concept in concepts.items()}
        return get_match_ratio(row_paths, lambda row_path: row_path[1][-1:] == names[row_path[0]]) < 0.5

    def list_native_ids(self, vocabulary: Vocabulary) -> Iterable[str]:
        """Return no ids if the path segments are ids, so that the review must give each new id."""
        return () if self._has_id_segments and self.columns.id is None else vocabulary.concepts

    def list_unused_columns(self) -> list[int]:
        return self.list_other_columns(self.columns.structure) if self._has_products else super().list_unused_columns()

    def edit_hierarchy(self, before: Vocabulary, after: Vocabulary, edits: Edits) -> None:
        if self._has_products:
            raise InputError(
                f"The rows of {self.table.source_name} are products, and only their categories were read. "
                "Export the categories as a table of their own, and apply the review to that."
            )
        edited_paths = EditedPaths(self.entries, edits, self._has_id_segments)
        row_paths = {
            number: path[:-1] if number in self._ancestor_rows else path
            for number, path in edited_paths.new_paths.items()
        }
        self.write_paths(row_paths, edited_paths)
        for id, path in edited_paths.list_new_entries():
            if self.columns.id is not None and id not in edits.new_concepts:
                raise InputError(f"{path[-1]!r} has no row of its own and would disappear. Add one with an id first.")
            cells = self.append_row(id, after.names[id], before.language)
            cells.update(self.format_path_cells(path[:-1] if self._ancestor_rows else path))


class PathColumnFormat(_PathTableFormat):
    name = "paths"
    description = "a column of paths"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if not source.is_table or source.options.columns and not source.options.path_separator:
            return False
        table = source.table
        return (
            bool(source.options.path_separator)
            or len(find_path_columns(table)) == 1
            and not find_level_columns(table.column_names)
        )

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        table = source.table
        for index in list_non_empty_columns(table) if source.is_table else ():
            cells = table.get_column_values(index)
            arguments = ("--form", cls.name, *format_column_arguments(table, [index]))
            if has_paths(cells):
                yield OptionHint(f"column {index + 1} holds paths", arguments)
            elif separator := find_other_separator(cells):
                condition = f"column {index + 1} holds paths with {separator!r} between levels"
                yield OptionHint(condition, (*arguments, "--path-separator", separator))

    def select_columns(self) -> None:
        table, non_empty_columns = self.table, list_non_empty_columns(self.table)
        candidates = get_selected_columns(table)[:1] or find_path_columns(table)
        header_column = find_column("path", table.column_names)
        if header_column is not None and (header_column in candidates or not candidates):
            candidates = [header_column]
        if len(candidates or non_empty_columns) != 1:
            raise table.build_error(
                "Expected one column of paths.",
                f"Select it with {format_option('--form')} paths {format_option('--columns')} NUMBER.",
            )
        (self._path_column,) = candidates or non_empty_columns
        id_column = find_column("id", table.column_names)
        if not table.column_names and len(non_empty_columns) == 2:
            id_column = next(index for index in non_empty_columns if index != self._path_column)
        self.set_structure([self._path_column], id_column)
        if (
            not table.column_names
            and id_column is not None
            and find_name_column(table, [self._path_column]) == id_column
        ):
            self.columns.id, self.columns.names = None, {id_column: ""}

    def iter_row_paths(self) -> Iterator[tuple[int, ConceptPath]]:
        self.check_no_error_cells([self._path_column])
        cells = {number: row[self._path_column] for number, row in self.rows.items()}
        if self._is_header(list(cells.values())):
            del cells[next(iter(cells))]
        for row_number, cell in cells.items():
            for text in _PATH_LIST_DELIMITER.split(cell) if self._has_products else [cell]:
                yield row_number, () if text in NULL_MARKERS else split_path(text, self.table.options.path_separator)

    def _is_header(self, cells: list[str]) -> bool:
        """Return whether the first cell of a table without a detected header is a name such as `path`."""
        if self.table.column_names or len(cells) < 2 or not (has_role(cells[0], "path") or has_role(cells[0], "name")):
            return False
        return all(split_path(cell, self.table.options.path_separator)[:1] != (cells[0],) for cell in cells[1:])

    def write_paths(self, row_paths: dict[int, ConceptPath], edited_paths: EditedPaths) -> None:
        separator = self.table.options.path_separator
        self._separator = get_written_separator(self.table.get_column_values(self._path_column), separator)
        old_paths = dict(self.iter_row_paths())
        for row_number, path in row_paths.items():
            if path != old_paths[row_number]:
                self.set_cell(row_number, self._path_column, self._separator.join(path))

    def format_path_cells(self, path: ConceptPath) -> dict[int, str]:
        return {self._path_column: self._separator.join(path)}


class LevelTableFormat(_PathTableFormat):
    name = "levels"
    description = "level columns"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if not source.is_table or source.options.columns:
            return False
        table = source.table
        if column_indices := find_level_columns(table.column_names):
            return _add_adjacent_level(table, column_indices) is None
        return _lists_every_level(table, _list_unnamed_levels(table))

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        if not source.is_table:
            return
        table = source.table
        named_levels = find_level_columns(table.column_names)
        extended_levels = _add_adjacent_level(table, named_levels) if named_levels else None
        candidates = [extended_levels, named_levels] if extended_levels else [_list_repeating_levels(table)]
        for indices in candidates:
            if len(indices) > 1:
                condition = f"columns {', '.join(str(index + 1) for index in indices)} are levels from the top down"
                arguments = ("--form", cls.name, *format_column_arguments(table, indices))
                yield OptionHint(condition, arguments, has_evidence=extended_levels is not None)

    def select_columns(self) -> None:
        table = self.table
        column_indices = (
            get_selected_columns(table) or find_level_columns(table.column_names) or _list_unnamed_levels(table)
        )
        self.set_structure(column_indices, _find_id_column(table))

    def iter_row_paths(self) -> Iterator[tuple[int, ConceptPath]]:
        self._levels = LevelCells(self, self.columns.structure, self.list_unused_columns())
        return iter(self._levels.paths.items())

    def read_hierarchy(self, concepts: dict[int, Concept]) -> Vocabulary:
        vocabulary = super().read_hierarchy(concepts)
        vocabulary.skipped["cells that mark a missing value"] += self._levels.null_marker_count
        return vocabulary

    def list_derivable_columns(self) -> list[int]:
        attribute_columns = {index for columns in self._levels.attribute_columns.values() for index in columns.values()}
        return [index for index in self.list_unused_columns() if index not in attribute_columns]

    def write_paths(self, row_paths: dict[int, ConceptPath], edited_paths: EditedPaths) -> None:
        self._levels.set_paths(row_paths, edited_paths.map_new_to_old_paths())

    def format_path_cells(self, path: ConceptPath) -> dict[int, str]:
        return self._levels.format_cells(path)


def _find_id_column(table: HeaderedTable) -> int | None:
    """Return the column with an id header. Without a header, return a first column of integers."""
    if table.column_names:
        return find_column("id", table.column_names)
    first_column = list_non_empty_columns(table)[0]
    return first_column if all(cell.isdecimal() for cell in table.get_column_values(first_column)) else None


def _list_unnamed_levels(table: HeaderedTable) -> list[int]:
    return [index for index in list_non_empty_columns(table) if index != _find_id_column(table)]


def _list_sample_cells(table: HeaderedTable, column_indices: list[int]) -> list[tuple[int, list[str]]]:
    padded_rows = ((number, cells + [""] * table.column_count) for number, cells in table.sample_rows)
    return [(number, [cells[index] for index in column_indices]) for number, cells in padded_rows]


def _lists_every_level(table: HeaderedTable, column_indices: list[int]) -> bool:
    """Return whether each row adds one level to an earlier row's path, which no table of pairs does."""
    listed_paths: set[ConceptPath] = {()}
    try:
        for path in iter_level_paths(_list_sample_cells(table, column_indices)):
            if path[:-1] not in listed_paths:
                return False
            listed_paths.add(path)
    except InputError:
        return False
    return any(len(path) > 1 for path in listed_paths)


def _list_repeating_levels(table: HeaderedTable) -> list[int]:
    """Return the text columns if the first one repeats, as the top level of full paths does."""
    first_row = int(has_undetected_header(table))
    indices = [
        index
        for index in list_non_empty_columns(table)
        if not all(re.search(r"\d", cell) for cell in table.get_column_values(index)[first_row:])
    ]
    top_cells = table.get_column_values(indices[0])[first_row:] if indices else []
    try:
        list(iter_level_paths(_list_sample_cells(table, indices)))
    except InputError:
        return []
    return indices if len(set(top_cells)) < len(table.sample_rows) - first_row else []


def _add_adjacent_level(table: HeaderedTable, column_indices: list[int]) -> list[int] | None:
    """Return the levels with an adjacent column that may be one too: it holds words that distinguish equal paths."""
    before, after = min(column_indices) - 1, max(column_indices) + 1
    for index, indices in ((before, [before, *column_indices]), (after, [*column_indices, after])):
        if not 0 <= index < table.column_count or any(
            re.search(r"\d", cell) for cell in table.get_column_values(index)
        ):
            continue
        if any(
            has_role(table.column_names[index], role) for role in ("id", "name", "definition", "synonyms", "retired")
        ):
            continue
        rows = {tuple(row) for _, row in _list_sample_cells(table, [index, *column_indices]) if row[1]}
        if (
            len({row[1:] for row in rows}) < len(rows)
            and find_column("name", table.column_names, column_indices) is None
        ):
            return indices
    return None
