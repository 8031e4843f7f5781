"""Reading and writing of paths that are spread over one column per level."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import normalize_column_name
from hf_lrc.vocabulary.formats.path_tree import ConceptPath, normalize_segment
from hf_lrc.vocabulary.formats.table.base import AMBIGUOUS_NULL_MARKERS, NULL_MARKERS, TableFormat
from hf_lrc.vocabulary.formats.table.derived_columns import has_parent_prefixes


def iter_level_paths(rows: Iterable[tuple[int, list[str]]]) -> Iterator[ConceptPath]:
    """Yield the path of each row of level cells. Leading empty cells repeat those of the previous row."""
    previous_path: ConceptPath = ()
    for row_number, cells in rows:
        depths = [depth for depth, cell in enumerate(cells) if cell]
        if depths and (depths[0] > len(previous_path) or depths[-1] - depths[0] >= len(depths)):
            raise InputError(
                f"Row {row_number} skips a level: {cells!r:.100}. Fill it in, or move the term to the left."
            )
        if depths:
            previous_path = (*previous_path[: depths[0]], *(normalize_segment(cells[depth]) for depth in depths))
        yield previous_path if depths else ()


class LevelCells:
    """The level columns of a table.

    Attributes:
        paths: The path in each row, by row number.
        null_marker_count: The number of cells such as `N/A` that were read as empty.
        attribute_columns: Columns that describe one level, such as `Level 1 code`, by header suffix and depth.
    """

    def __init__(self, table: TableFormat, column_indices: list[int], other_columns: Iterable[int]) -> None:
        table.check_no_error_cells(column_indices)
        self._table, self._column_indices = table, column_indices
        raw_cells = {number: [row[index] for index in column_indices] for number, row in table.rows.items()}
        null_markers = NULL_MARKERS | _find_padding_words(list(raw_cells.values()))
        marker_counts = Counter(cell for cells in raw_cells.values() for cell in cells if cell in null_markers)
        self.null_marker_count = marker_counts.total()
        self._padding = max(marker_counts, key=marker_counts.__getitem__, default="")
        self._cells = {
            number: ["" if cell in null_markers else cell for cell in cells] for number, cells in raw_cells.items()
        }
        self.paths = dict(zip(self._cells, iter_level_paths(self._cells.items()), strict=True))
        self.attribute_columns = self._find_attribute_columns(other_columns)
        self._attributes: dict[tuple[str, ConceptPath], str] = {}

    def _find_attribute_columns(self, other_columns: Iterable[int]) -> dict[str, dict[int, int]]:
        stems = [
            re.sub("(name|label|title)$", "", normalize_column_name(self._table.get_header(index)))
            for index in self._column_indices
        ]
        attribute_columns: dict[str, dict[int, int]] = {}
        for index in other_columns if self._table.table.column_names else ():
            header = normalize_column_name(self._table.get_header(index))
            for depth, stem in enumerate(stems):
                if stem and (match := re.fullmatch(rf"{re.escape(stem)}(\D*)", header)):
                    attribute_columns.setdefault(match[1], {})[depth] = index
        return {suffix: columns for suffix, columns in attribute_columns.items() if len(columns) > 1}

    def set_paths(self, new_paths: dict[int, ConceptPath], old_prefixes: dict[ConceptPath, ConceptPath]) -> None:
        """Record the cell changes for `new_paths`. In an indented table, a change can also affect the next row.

        Args:
            new_paths: The new path by row number. Other rows keep their path.
            old_prefixes: Maps each changed path, and each of its prefixes, to its value before the edits.
        """
        self._load_attributes(old_prefixes)
        blank_counts = {
            number: next(depth for depth, cell in enumerate(cells) if cell)
            for number, cells in self._cells.items()
            if any(cells)
        }
        is_indented = any(blank_counts.values())
        previous_old: ConceptPath = ()
        previous_new: ConceptPath = ()
        for row_number, old_path in self.paths.items():
            new_path = new_paths.get(row_number, old_path)
            if row_number not in self._table.cell_edits.removed_rows:
                blank_count, shared_count = (
                    blank_counts.get(row_number, 0),
                    _count_shared_levels(new_path, previous_new),
                )
                omits_all_shared = is_indented and blank_count == _count_shared_levels(old_path, previous_old)
                new_blank_count = shared_count if omits_all_shared else min(blank_count, shared_count)
                if (new_path, new_blank_count) != (old_path, blank_count):
                    for index, text in self.format_cells(new_path, new_blank_count).items():
                        self._table.set_cell(row_number, index, text)
                previous_new = new_path or previous_new
            previous_old = old_path or previous_old

    def _load_attributes(self, old_prefixes: dict[ConceptPath, ConceptPath]) -> None:
        """Index the attribute cells by the new path of the concept that they describe."""
        for suffix, columns in self.attribute_columns.items():
            values = {}
            for row_number, path in self.paths.items():
                for depth, index in columns.items():
                    if depth < len(path) and (cell := self._table.rows[row_number][index]):
                        values[path[: depth + 1]] = cell
            is_hierarchical = has_parent_prefixes([(cell, values.get(path[:-1], "")) for path, cell in values.items()])
            self._attributes |= {(suffix, path): cell for path, cell in values.items()}
            for new_path, old_path in old_prefixes.items():
                cell = self._attributes[suffix, new_path] = values.get(old_path, "")
                has_moved = old_prefixes.get(new_path[:-1], new_path[:-1]) != old_path[:-1]
                if cell and (len(new_path) - 1 not in columns or is_hierarchical and has_moved):
                    raise InputError(
                        f"The {suffix} {cell!r} of {old_path[-1]!r} depends on its position, and its new value cannot "
                        "be inferred. Make this change by hand, or apply the review to a copy without those columns."
                    )

    def format_cells(self, path: ConceptPath, blank_count: int = 0) -> dict[int, str]:
        """Return the cells for `path` by column index, with its first `blank_count` levels left empty."""
        if len(path) > len(self._column_indices):
            raise InputError(
                f"{' > '.join(path)} needs {len(path)} columns of levels, but the table has "
                f"{len(self._column_indices)}. Add a column, or choose a higher parent."
            )
        cells = {}
        for depth, index in enumerate(self._column_indices):
            is_written = blank_count <= depth < len(path)
            cells[index] = path[depth] if is_written else self._padding if depth >= len(path) else ""
            for suffix, columns in self.attribute_columns.items():
                if depth in columns:
                    cells[columns[depth]] = self._attributes.get((suffix, path[: depth + 1]), "") if is_written else ""
        return cells


def _find_padding_words(rows: list[list[str]]) -> set[str]:
    """Return the words such as `NA` that pad short paths: no cell is empty, and only padding follows them."""
    if not all(all(cells) for cells in rows):
        return set()
    counts = Counter(cell for cells in rows for cell in cells[1:] if cell in AMBIGUOUS_NULL_MARKERS)
    adjacent_cells = {pair for cells in rows for pair in itertools.pairwise(cells)}
    # "None" is a common category, so it is padding only if it repeats within a row.
    words = {word for word, count in counts.items() if (word, word) in adjacent_cells or count > 1 and word != "None"}
    return words - {cell for cell, following in adjacent_cells if following != cell}


def _count_shared_levels(path: ConceptPath, previous_path: ConceptPath) -> int:
    """Return how many ancestors in `path` also start `previous_path`."""
    pairs = zip(path[:-1], previous_path, strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
