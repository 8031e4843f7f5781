"""Keeps columns that repeat the hierarchy, such as a path, a depth or a parent's name, consistent after edits.

Each column's formula is inferred from its existing values. An edit is rejected if it affects a column that depends on
the hierarchy but has no formula, or several formulas that disagree.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import normalize_column_name
from hf_lrc.vocabulary.formats.table.base import TableFormat
from hf_lrc.vocabulary.source import get_match_ratio
from hf_lrc.vocabulary.types import Vocabulary

log = logging.getLogger(__name__)

_MIN_MATCH_RATIO = 0.8
_SAMPLE_ROW_COUNT = 200
# Without a descriptive header, a few rows of numbers can match a formula by chance.
_MIN_ROWS_FOR_NUMBERS = 20
_DEPTH_HEADER = re.compile(r"(hierarchy|tree|category|node)?(depth|level|lvl|tier|ebene)(no|number)?")
_PARENT_HEADER = re.compile(r"parent|broader")
_PATH_HEADER = re.compile(r"path$|^path|breadcrumb|hierarchy|lineage|ancestor|^root|toplevel|^(level|tier)\d")
_CHILDREN_HEADER = re.compile(r"children|childcount|narrower|^nt$|^(is)?leaf")
_BRANCH_HEADER = re.compile(r"section|division|chapter|segment|branch|department")
_NESTED_SET_HEADER = re.compile(r"lft|rgt|n(left|right)")


class ConceptRow(NamedTuple):
    """A row with its concept's parent before and after the edits. A new row has `appended_cells` and no number."""

    id: str
    old_parent: str | None
    new_parent: str | None
    row_number: int | None = None
    appended_cells: dict[int, str] | None = None


class _Position(NamedTuple):
    """A concept in one version of a vocabulary. `ids` leads from the top concept to it."""

    ids: list[str]
    vocabulary: Vocabulary

    @property
    def child_count(self) -> int:
        return len(self.vocabulary.hierarchy.children[self.ids[-1]])

    @property
    def names(self) -> list[str]:
        return [self.vocabulary.names[id] for id in self.ids]


class _RowChange(NamedTuple):
    row: ConceptRow
    old: _Position | None
    new: _Position


# A formula returns None if it cannot compute the value. A field returns an attribute of a concept.
_Formula = Callable[[_Position], str | None]
_Field = Callable[[str, Vocabulary], str | None]
_Example = tuple[_Position, str]
_Key = TypeVar("_Key", bound=Hashable)


def update_derived_columns(
    table: TableFormat, column_indices: Sequence[int], rows: list[ConceptRow], before: Vocabulary, after: Vocabulary
) -> set[int]:
    """Record the changes to the derived columns among `column_indices`, and return those columns.

    Raises:
        InputError: If an edit affects a cell whose new value cannot be inferred.
    """
    if not column_indices:
        return set()
    changes = []
    for row in rows:
        old = _get_position(row.id, row.old_parent, before) if row.row_number else None
        changes.append(_RowChange(row, old, _get_position(row.id, row.new_parent, after)))
    first_rows = {row.id: table.rows[row.row_number] for row in reversed(rows) if row.row_number}
    derived_columns = set()
    for index in column_indices:
        examples = [(old, table.rows[row.row_number][index]) for row, old, _ in changes if old and row.row_number]
        if not any(cell for _, cell in examples):
            continue
        header = normalize_column_name(table.get_header(index))
        fields = _list_fields(first_rows, [other for other in range(table.table.column_count) if other != index])
        if formulas := _infer_formulas(header, examples, fields):
            derived_columns.add(index)
            _apply_formulas(table, index, formulas, changes)
        else:
            _check_independent(table, index, changes, first_rows)
    return derived_columns


def _get_position(id: str, parent: str | None, vocabulary: Vocabulary) -> _Position:
    ancestors = vocabulary.hierarchy.get_path(parent) if parent in vocabulary.names else []
    return _Position([*ancestors, id], vocabulary)


def _list_fields(first_rows: dict[str, list[str]], column_indices: list[int]) -> list[_Field]:
    def make_column_field(index: int) -> _Field:
        return lambda id, _: first_rows[id][index] or None if id in first_rows else None

    fields: list[_Field] = [lambda id, vocabulary: vocabulary.names[id], lambda id, _: id]
    return fields + [make_column_field(index) for index in column_indices]


def _infer_formulas(header: str, examples: list[_Example], fields: list[_Field]) -> list[_Formula]:
    """Return the formulas that reproduce the column, by descending priority of their field."""
    sample = examples[:: 1 + len(examples) // _SAMPLE_ROW_COUNT]
    has_descriptive_header = any(pattern.search(header) for pattern in (_PARENT_HEADER, _PATH_HEADER, _CHILDREN_HEADER))
    is_numeric = get_match_ratio(sample, lambda example: re.fullmatch(r"[\d.]*", example[1])) > 0.5
    deepest_example = max(examples, key=lambda example: (bool(example[1]), len(example[0].ids)))
    candidate_groups = [list(_iter_header_formulas(header, examples))]
    if has_descriptive_header or not is_numeric or len(sample) >= _MIN_ROWS_FOR_NUMBERS:
        field_groups = [list(_iter_field_formulas(header, field, *deepest_example)) for field in fields]
        candidate_groups = field_groups + candidate_groups
    for candidates in candidate_groups:
        if formulas := [formula for formula in candidates if _reproduces(formula, sample)]:
            return formulas
    return []


def _reproduces(formula: _Formula, examples: list[_Example]) -> bool:
    values = [(formula(position), cell) for position, cell in examples]
    non_empty_values = [(value, cell) for value, cell in values if value or cell and value != ""]
    return get_match_ratio(non_empty_values, lambda pair: pair[0] == pair[1]) >= _MIN_MATCH_RATIO


def _iter_field_formulas(header: str, field: _Field, position: _Position, cell: str) -> Iterator[_Formula]:
    """Yield the formulas over `field` that are consistent with one example."""
    values = [field(id, position.vocabulary) for id in position.ids]
    is_parent_column = bool(_PARENT_HEADER.search(header)) and not _PATH_HEADER.search(header)
    if len(values) > 1 and values[-2] == cell and not _PATH_HEADER.search(header):
        yield _make_ancestor_formula(field, -2)
    for depth, value in enumerate(values):
        is_own_value = depth == len(values) - 1 and not _PATH_HEADER.search(header)
        if value == cell and not is_parent_column and not is_own_value and not header.endswith("path"):
            yield _make_ancestor_formula(field, depth)
    for include_self in (True, False):
        segments = [re.escape(value or "") for value in (values if include_self else values[:-1])]
        if len(segments) > 1 and all(segments):
            pattern = rf"(\W*){segments[0]}(\W+?)" + r"\2".join(f"(?:{segment})" for segment in segments[1:]) + r"(\W*)"
            if match := re.fullmatch(pattern, cell):
                yield _make_path_formula(field, include_self, *match.groups())


def _make_ancestor_formula(field: _Field, index: int) -> _Formula:
    def get_ancestor_value(position: _Position) -> str | None:
        ids = position.ids
        return field(ids[index], position.vocabulary) if -len(ids) <= index < len(ids) else ""

    return get_ancestor_value


def _make_path_formula(field: _Field, include_self: bool, prefix: str, separator: str, suffix: str) -> _Formula:
    def format_path(position: _Position) -> str | None:
        values = [field(id, position.vocabulary) for id in (position.ids if include_self else position.ids[:-1])]
        if None in values:
            return None
        return prefix + separator.join(map(str, values)) + suffix if values else ""

    return format_path


def _iter_header_formulas(header: str, examples: list[_Example]) -> Iterator[_Formula]:
    """Yield the formulas that only a descriptive header justifies."""
    if _DEPTH_HEADER.fullmatch(header):
        cells = _find_most_common_cells(lambda position: len(position.ids), examples)
        if len(set(cells.values())) > 0.5 * len(cells):
            yield lambda position: _get_depth_cell(cells, len(position.ids))
    elif _CHILDREN_HEADER.search(header):
        if "leaf" in header or header.startswith("has"):
            yield from _iter_lookup_formulas(lambda position: position.child_count > 0, examples)
        else:
            yield lambda position: str(position.child_count)
    elif _PARENT_HEADER.search(header) and not _PATH_HEADER.search(header):
        yield from _iter_lookup_formulas(lambda position: tuple(position.ids[-2:-1]), examples)


def _find_most_common_cells(get_key: Callable[[_Position], _Key], examples: list[_Example]) -> dict[_Key, str]:
    cell_counts: dict[_Key, Counter[str]] = defaultdict(Counter)
    for position, cell in examples:
        cell_counts[get_key(position)][cell] += 1
    return {key: counts.most_common(1)[0][0] for key, counts in cell_counts.items()}


def _get_depth_cell(cells: dict[int, str], depth: int) -> str | None:
    """Return the cell for `depth`. For a new depth, continue the sequence if it is numeric."""
    if depth in cells:
        return cells[depth]
    last_depth = max(cells)
    last_cell, previous_cell = cells[last_depth], cells.get(last_depth - 1, "")
    if not last_cell.isdecimal():
        return None
    step = int(last_cell) - int(previous_cell) if previous_cell.isdecimal() else 1
    return str(int(last_cell) + step * (depth - last_depth))


def _iter_lookup_formulas(get_key: Callable[[_Position], Hashable], examples: list[_Example]) -> Iterator[_Formula]:
    """Yield the formula that maps each key to its most common cell, if different keys have different cells."""
    cells = _find_most_common_cells(get_key, examples)
    if len(set(cells.values())) > 0.5 * len(cells):
        yield lambda position: cells.get(get_key(position))


def _apply_formulas(table: TableFormat, index: int, formulas: list[_Formula], changes: list[_RowChange]) -> None:
    updated_count = 0
    for row, old, new in changes:
        values = {formula(new) for formula in formulas}
        value = values.pop() if len(values) == 1 else None
        if row.appended_cells is not None:
            row.appended_cells.update({index: value} if value else {})
        elif old and row.row_number and any(formula(old) != formula(new) for formula in formulas):
            if value is None:
                raise _build_error(table, index, row.row_number)
            table.set_cell(row.row_number, index, value)
            updated_count += value != table.rows[row.row_number][index]
    if updated_count:
        log.info(
            "Updated the column %r, which depends on the hierarchy (cells: %d).", table.get_header(index), updated_count
        )


def _check_independent(
    table: TableFormat, index: int, changes: list[_RowChange], first_rows: dict[str, list[str]]
) -> None:
    """Raise `InputError` if the header or the values show that an edit invalidates a cell of the column."""
    header = normalize_column_name(table.get_header(index))
    cell_pairs = [
        (first_rows[row.id][index], first_rows[row.old_parent][index])
        for row, _, _ in changes
        if row.id in first_rows and row.old_parent in first_rows
    ]
    encodes_path = bool(_PATH_HEADER.search(header)) or has_parent_prefixes(cell_pairs)
    is_inherited = (
        bool(_BRANCH_HEADER.fullmatch(header))
        and get_match_ratio(cell_pairs, lambda pair: pair[0] == pair[1]) >= _MIN_MATCH_RATIO
    )
    for row, old, new in changes:
        if old is None or not row.row_number:
            is_stale = bool(_NESTED_SET_HEADER.fullmatch(header))
        elif _CHILDREN_HEADER.search(header):
            is_stale = old.vocabulary.hierarchy.children[row.id] != new.vocabulary.hierarchy.children[row.id]
        elif not table.rows[row.row_number][index]:
            is_stale = False
        elif encodes_path or _NESTED_SET_HEADER.fullmatch(header):
            is_stale = old.ids != new.ids
        elif _PARENT_HEADER.search(header):
            is_stale = row.old_parent != row.new_parent
        else:
            has_moved = row.old_parent != row.new_parent and row.new_parent in first_rows
            is_stale = (
                is_inherited and has_moved and first_rows[str(row.new_parent)][index] != first_rows[row.id][index]
            )
        if is_stale:
            raise _build_error(table, index, row.row_number)


def has_parent_prefixes(pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether nearly all `(child, parent)` values are hierarchical codes: the child's extends the parent's."""
    non_empty_pairs = [pair for pair in pairs if all(pair)]
    return (
        get_match_ratio(non_empty_pairs, lambda pair: pair[0] != pair[1] and pair[0].startswith(pair[1]))
        >= _MIN_MATCH_RATIO
    )


def _build_error(table: TableFormat, index: int, row_number: int | None) -> InputError:
    row = f"row {row_number}" if row_number else "the new row"
    return InputError(
        f"The column {table.get_header(index)!r} depends on the hierarchy, and its new value on {row} cannot be "
        "inferred. Make this change by hand, or apply the review to a copy of the table without that column."
    )
