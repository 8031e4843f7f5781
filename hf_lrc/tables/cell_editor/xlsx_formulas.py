"""Finds the formulas of a workbook that depend on changed cells, without evaluating them.

Where a dependency cannot be resolved statically, it is assumed to exist.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from hf_lrc.tables.cell_editor.xlsx_structure import (
    MAX_COLUMN_COUNT,
    MAX_ROW_COUNT,
    CellRange,
    ExcelTable,
    Position,
    parse_cell_range,
)
from hf_lrc.tables.cells import parse_column_letters
from hf_lrc.tables.workbooks import MAX_CELLS
from hf_lrc.tables.xlsx_package import XlsxPackage, iter_elements, iter_formula_elements

_NAME = r"[\w.\\?\x80-\U0010ffff]++"
_COLUMN, _ROW = r"\$?[A-Za-z]{1,3}", r"\$?[0-9]+"
_BRACKETED_TEXT = r"\[(?:'.|[^\[\]'])*+\]"
_TOKEN = re.compile(
    rf"""
    "(?:[^"]|"")*+"
    | (?:(?P<sheet>'(?:[^']|'')++'|(?:\[[0-9]+\])?(?:(?!{_COLUMN}{_ROW}:){_NAME}:)?(?:{_NAME})?)!)?
      (?:
        (?P<range>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})(?![\w.(\[!?])
        | (?P<table>{_NAME})?(?P<specifier>\[(?:'.|[^\[\]']|{_BRACKETED_TEXT})*+\])
        | (?P<name>{_NAME})(?P<call>\()?
      )
    | (?P<range_operator>:)
    """,
    re.VERBOSE | re.DOTALL,
)
_RANGE_BOUND = re.compile(r"(?:(\$?)([A-Za-z]+))?(?:(\$?)([0-9]+))?")
# Functions that can read cells that their arguments do not name.
_DYNAMIC_FUNCTIONS = frozenset({"indirect", "offset", "evaluate"})
_MAX_NAME_DEPTH = 50
# A range on the sheet with the given name.
_Precedent = tuple[str, CellRange]


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """A formula and the cells that hold its result.

    Attributes:
        sheet_name: The sheet that contains the formula.
        cell_range: One cell, or several for an array formula.
        text: The expression, or None if it is unknown, as for a what-if data table.
        origin: The cell that `text` is relative to. For a shared formula, this is the cell that defines it.
    """

    sheet_name: str
    cell_range: CellRange
    text: str | None
    origin: Position


def read_formulas(package: XlsxPackage) -> list[Formula]:
    formulas = []
    for sheet_name, part_name in package.sheet_parts.items():
        shared_formulas: dict[str | None, Formula] = {}
        for row_number, column_index, _, element in iter_formula_elements(package.read_part(part_name)):
            attributes = element.attributes
            cell_range = CellRange(row_number, column_index, row_number, column_index)
            if attributes.get("t") in ("array", "dataTable") and "ref" in attributes:
                top, left, bottom, right = cell_range = parse_cell_range(attributes["ref"])
                if (bottom - top + 1) * (right - left + 1) > MAX_CELLS:
                    raise ValueError(f"the array formula in {cell_range} has more than {MAX_CELLS:,} cells")
            formula = Formula(sheet_name, cell_range, element.text or None, (row_number, column_index))
            if attributes.get("t") == "shared":
                if formula.text:
                    shared_formulas[attributes.get("si")] = formula
                elif definition := shared_formulas.get(attributes.get("si")):
                    formula = Formula(sheet_name, cell_range, definition.text, definition.origin)
            formulas.append(formula)
    return formulas


def find_dependent_formulas(
    package: XlsxPackage, formulas: list[Formula], tables: list[ExcelTable], sheet_name: str, changes: list[Position]
) -> Iterator[tuple[Formula, Position]]:
    """Yield each of `formulas` that depends, directly or not, on `changes` in `sheet_name`, with one such change."""
    if not changes:
        return
    resolver = _ReferenceResolver(package, tables)
    dependents: dict[_Precedent, list[Formula]] = defaultdict(list)
    queue: deque[tuple[Formula, Position]] = deque()
    for formula in formulas:
        try:
            for precedent in resolver.find_precedents(formula):
                dependents[precedent].append(formula)
        except _UnresolvedReferenceError:
            queue.append((formula, changes[0]))
    index = _RangeIndex(dependents)

    def enqueue_dependents(name: str, position: Position, change: Position) -> None:
        for precedent in index.pop_ranges(name, position):
            queue.extend((dependent, change) for dependent in dependents.pop(precedent, []))

    for change in changes:
        enqueue_dependents(sheet_name, change, change)
    visited = set()
    while queue:
        formula, change = queue.popleft()
        if formula not in visited:
            visited.add(formula)
            yield formula, change
            for position in formula.cell_range.iter_positions():
                enqueue_dependents(formula.sheet_name, position, change)


class _RangeIndex:
    """A sparse two-dimensional segment tree, which finds the ranges that contain a cell in polylogarithmic time."""

    def __init__(self, precedents: Iterable[_Precedent]) -> None:
        self._nodes: dict[tuple[str, int, int, int, int], list[_Precedent]] = defaultdict(list)
        self._levels: set[tuple[int, int]] = set()
        for precedent in precedents:
            sheet_name, (top, left, bottom, right) = precedent
            for column_level, column_block in _split_interval(left, right + 1):
                for row_level, row_block in _split_interval(top - 1, bottom):
                    self._nodes[sheet_name, row_level, row_block, column_level, column_block].append(precedent)
                    self._levels.add((row_level, column_level))

    def pop_ranges(self, sheet_name: str, position: Position) -> Iterator[_Precedent]:
        """Yield the ranges that contain `position`. A range that was yielded before may be omitted."""
        row_index, column_index = position[0] - 1, position[1]
        for row_level, column_level in self._levels:
            key = (sheet_name, row_level, row_index >> row_level, column_level, column_index >> column_level)
            yield from self._nodes.pop(key, ())


def _split_interval(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Partition `range(start, stop)` into (level, block) pairs. A pair covers each i with `i >> level == block`."""
    level = 0
    while start < stop:
        if start % 2:
            yield level, start
        if stop % 2:
            yield level, stop - 1
        start, stop, level = (start + 1) // 2, stop // 2, level + 1


class _UnresolvedReferenceError(Exception):
    """A formula may read any cell."""


@lru_cache(maxsize=256)
def _tokenize_formula(text: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(text))


def _shift_range(reference: str, row_offset: int, column_offset: int) -> CellRange:
    """Parse `reference`, and move its relative bounds. They wrap around the sheet, as those of defined names do."""
    rows, columns = [], []
    for bound in reference.split(":"):
        match = _RANGE_BOUND.fullmatch(bound)
        if match is None:
            raise _UnresolvedReferenceError
        if match[2]:
            columns.append((parse_column_letters(match[2]) + (0 if match[1] else column_offset)) % MAX_COLUMN_COUNT)
        if match[4]:
            rows.append((int(match[4]) - 1 + (0 if match[3] else row_offset)) % MAX_ROW_COUNT + 1)
    rows, columns = rows or [1, MAX_ROW_COUNT], columns or [0, MAX_COLUMN_COUNT - 1]
    return CellRange(min(rows), min(columns), max(rows), max(columns))


def _compute_bounding_ranges(precedents: set[_Precedent]) -> set[_Precedent]:
    """Return one range per sheet that encloses its `precedents`."""
    bounding_ranges = set()
    for sheet_name in {name for name, _ in precedents}:
        tops, lefts, bottoms, rights = zip(*(cells for name, cells in precedents if name == sheet_name), strict=True)
        bounding_ranges.add((sheet_name, CellRange(min(tops), min(lefts), max(bottoms), max(rights))))
    return bounding_ranges


class _ReferenceResolver:
    """Resolves A1 references, defined names and structured references to ranges."""

    def __init__(self, package: XlsxPackage, tables: list[ExcelTable]) -> None:
        self._sheet_names = list(package.sheet_parts)
        self._sheet_indices = {name.casefold(): index for index, name in enumerate(self._sheet_names)}
        self._tables = {table.name.casefold(): table for table in tables}
        # Keyed by the index of the sheet that a name is local to, or None for a global name.
        self._defined_names: dict[tuple[int | None, str], str] = {}
        for element in iter_elements(package.workbook_xml, "definedName"):
            attributes = element.attributes
            scope = int(attributes["localSheetId"]) if "localSheetId" in attributes else None
            self._defined_names[scope, attributes["name"].casefold()] = element.text
        self._name_precedents: dict[tuple[int | None, str], set[_Precedent]] = {}

    def find_precedents(self, formula: Formula) -> set[_Precedent]:
        """Return the ranges that `formula` reads. Raise `_UnresolvedReferenceError` if it may read others."""
        if formula.text is None:
            raise _UnresolvedReferenceError
        self._name_precedents = {}
        return self._resolve_expression(formula.text, formula, formula.origin, depth=0)

    def _resolve_expression(self, text: str, formula: Formula, origin: Position, depth: int) -> set[_Precedent]:
        if depth > _MAX_NAME_DEPTH:
            raise _UnresolvedReferenceError
        offsets = formula.cell_range.top - origin[0], formula.cell_range.left - origin[1]
        precedents: set[_Precedent] = set()
        tokens = _tokenize_formula(text)
        for token in tokens:
            sheet_names = self._resolve_sheets(token["sheet"], formula)
            if not sheet_names:
                continue
            if token["range"]:
                precedents.update((name, _shift_range(token["range"], *offsets)) for name in sheet_names)
                # A defined name such as ZZZ1 has the syntax of a cell beyond the last column.
                precedents |= self._resolve_name(token["range"].casefold(), sheet_names[0], formula, depth)
            elif token["specifier"]:
                precedents.add(self._resolve_structured_reference(token["table"], token["specifier"], formula))
            elif token["name"]:
                if token["call"] and token["name"].casefold() in _DYNAMIC_FUNCTIONS:
                    raise _UnresolvedReferenceError
                precedents |= self._resolve_name(token["name"].casefold(), sheet_names[0], formula, depth)
        # In A1:INDEX(C:C,2), the range operator also covers the cells between its operands.
        return _compute_bounding_ranges(precedents) if any(token["range_operator"] for token in tokens) else precedents

    def _resolve_sheets(self, prefix: str | None, formula: Formula) -> list[str]:
        """Return the sheets that `prefix` names: several for a 3-D reference, and none for another workbook."""
        if prefix and prefix.startswith("'"):
            prefix = prefix[1:-1].replace("''", "'")
        prefix = (prefix or "").removeprefix("[0]")
        if not prefix:
            return [formula.sheet_name]
        if "[" in prefix:
            return []
        indices = [self._sheet_indices.get(name.casefold(), -1) for name in prefix.split(":")]
        if -1 not in indices:
            return self._sheet_names[min(indices) : max(indices) + 1]
        if prefix == "REF":
            return []
        raise _UnresolvedReferenceError

    def _resolve_name(self, name: str, sheet_name: str, formula: Formula, depth: int) -> set[_Precedent]:
        if name in self._tables:
            return {(self._tables[name].sheet_name, self._tables[name].cell_range)}
        for key in ((self._sheet_indices[sheet_name.casefold()], name), (None, name)):
            if key in self._defined_names:
                if key not in self._name_precedents:
                    # Relative references in a defined name are stored relative to A1.
                    text = self._defined_names[key]
                    self._name_precedents[key] = self._resolve_expression(text, formula, (1, 0), depth + 1)
                return self._name_precedents[key]
        return set()

    def _resolve_structured_reference(self, table_name: str | None, specifier: str, formula: Formula) -> _Precedent:
        table = self._find_table(table_name, formula)
        top, left, bottom, right = table.cell_range
        body = specifier[1:-1].strip()
        items = [item[1:-1] for item in re.findall(_BRACKETED_TEXT, body)] or [body.removeprefix("@")]
        keywords = {item.casefold() for item in items if item.startswith("#")}
        if body.startswith("@") or "#this row" in keywords:
            top, bottom = formula.cell_range.top, formula.cell_range.bottom
        elif keywords == {"#headers"}:
            bottom = top
        elif keywords == {"#totals"}:
            top = bottom
        column_indices = {name.casefold(): index for index, name in enumerate(table.column_names, start=left)}
        names = [re.sub("'(.)", r"\1", item).casefold() for item in items if item and not item.startswith("#")]
        if names and all(name in column_indices for name in names):
            left, right = min(column_indices[name] for name in names), max(column_indices[name] for name in names)
        return table.sheet_name, CellRange(top, left, bottom, right)

    def _find_table(self, table_name: str | None, formula: Formula) -> ExcelTable:
        """Return the table named `table_name`, or with no name the table that contains `formula`."""
        if table_name and table_name.casefold() in self._tables:
            return self._tables[table_name.casefold()]
        if not table_name:
            for table in self._tables.values():
                if table.sheet_name == formula.sheet_name and table.cell_range.overlaps_range(formula.cell_range):
                    return table
        raise _UnresolvedReferenceError
