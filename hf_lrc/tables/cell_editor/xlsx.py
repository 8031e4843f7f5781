"""Edits xlsx and xlsm files by patching XML inside the archive. Other parts are copied unchanged."""

import copy
import io
import logging
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from xml.parsers import expat

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor.edits import CellEdits, get_cell
from hf_lrc.tables.cell_editor.values import ValueConverter
from hf_lrc.tables.cell_editor.verification import build_verification_error, verify_rows
from hf_lrc.tables.cell_editor.xlsx_formulas import Formula, find_dependent_formulas, read_formulas
from hf_lrc.tables.cell_editor.xlsx_structure import (
    MAX_COLUMN_COUNT,
    MAX_ROW_COUNT,
    CellRange,
    ExcelTable,
    Position,
    format_element,
    read_excel_tables,
    splice_attributes,
)
from hf_lrc.tables.cell_editor.xlsx_worksheet import WorksheetEditor
from hf_lrc.tables.cells import UNCALCULATED_FORMULA, format_cell, format_cell_reference
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.text_file import TextFile
from hf_lrc.tables.workbooks import fill_merged_cells, read_cell_values, wrap_workbook_errors
from hf_lrc.tables.xlsx_package import XlsxPackage, find_element, iter_elements
from hf_lrc.utils.compression import open_bytes
from hf_lrc.utils.splicing import Splice, apply_splices

log = logging.getLogger(__name__)

_MAX_SIGNIFICANT_DIGITS = 15
_FORMULA_ADVICE = "Replace the table's formulas with their values (copy, then paste as values), or save it as CSV."
# The schema places calcPr after the last of these that is present.
_ELEMENTS_BEFORE_CALCULATION_PROPERTIES = ("sheets", "functionGroups", "externalReferences", "definedNames")


def edit_xlsx(file: TextFile, sheet: HeaderedTable, edits: CellEdits) -> bytes:
    """Return the content of `file` with `edits` applied. A removed row is emptied, so that references stay valid."""
    with open_bytes(file.path) as stream:
        original = stream.read()
    if file.extension not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(io.BytesIO(original)):
        raise InputError(f"Expected an .xlsx or .xlsm workbook to change, but got {file.name}. Save it as .xlsx.")
    with wrap_workbook_errors(file):
        editor = _WorkbookEditor(XlsxPackage(zipfile.ZipFile(io.BytesIO(original))), sheet)
        editor.apply_edits(edits)
        content = editor.serialize()
        _verify_worksheet(file, editor, original, content)
    if editor.stale_formulas:
        first = editor.stale_formulas[0]
        log.warning(
            "%d formula(s) outside the table may depend on edited cells, such as %s on sheet %r. They keep their old "
            "values until a spreadsheet application recalculates and saves the workbook.",
            len(editor.stale_formulas),
            format_cell_reference(first.cell_range.top, first.cell_range.left),
            first.sheet_name,
        )
    return content


def _read_stored_rows(content: bytes, sheet_name: str) -> list[list[object]]:
    from python_calamine import CalamineWorkbook

    worksheet = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name(
        sheet_name, load_merged_cells=True
    )
    rows = read_cell_values(worksheet)
    fill_merged_cells(rows, worksheet)
    return rows


def _verify_worksheet(file: TextFile, editor: "_WorkbookEditor", original: bytes, content: bytes) -> None:
    """Check that the patched parts are well-formed, and that only the edited cells differ from `original`."""
    for part_name, xml in editor.new_parts.items():
        try:
            expat.ParserCreate().Parse(xml.encode(errors="surrogateescape"), True)
        except expat.ExpatError as error:
            raise build_verification_error(file, f"{part_name} would not be well-formed XML ({error})") from None
    expected_rows = _read_stored_rows(original, editor.sheet_name)
    for (row_number, column_index), value in editor.new_values.items():
        expected_rows.extend([] for _ in range(row_number - len(expected_rows)))
        cells = expected_rows[row_number - 1]
        cells.extend([None] * (column_index + 1 - len(cells)))
        cells[column_index] = value
    actual_rows = _read_stored_rows(content, editor.sheet_name)
    verify_rows(file, enumerate(expected_rows, start=1), enumerate(actual_rows, start=1))


def _is_exact_in_workbook(number: float) -> bool:
    """Return whether `number` has the same text after a spreadsheet stores it, which 1.10 has not."""
    text = format_cell(number)
    return format_cell(float(number)) == text and len(re.sub(r"\D", "", text).lstrip("0")) <= _MAX_SIGNIFICANT_DIGITS


class _WorkbookEditor:
    """Applies one `CellEdits` to the worksheet that `sheet` was read from.

    Attributes:
        new_values: The value of each edited cell.
        new_parts: The XML of each patched part, by part name.
        stale_formulas: The formulas outside the table whose cached values may be out of date.
    """

    def __init__(self, package: XlsxPackage, sheet: HeaderedTable) -> None:
        self.sheet_name = sheet.raw_table.sheet_name or ""
        self.new_values: dict[Position, object] = {}
        self.new_parts: dict[str, str] = {}
        self.stale_formulas: list[Formula] = []
        self._package, self._sheet = package, sheet
        self._converter = ValueConverter(sheet)
        self._rows = dict(sheet.raw_table.iter_rows())
        self._data_rows = dict(sheet.iter_rows())
        self._worksheet = WorksheetEditor(package.read_part(package.sheet_parts[self.sheet_name]))
        self._workbook_xml = package.workbook_xml
        self._removed_parts: set[str] = set()
        self._changed_positions: set[Position] = set()
        self._formulas = read_formulas(package)
        self._formulas_by_position = {
            position: formula
            for formula in self._formulas
            if formula.sheet_name == self.sheet_name
            for position in formula.cell_range.iter_positions()
        }
        self._excel_tables = read_excel_tables(package)
        self._table_range = self._find_table_range()

    def apply_edits(self, edits: CellEdits) -> None:
        for row_number, texts in edits.changed_cells.items():
            for column_index, text in texts.items():
                self._set_text((row_number, column_index), text)
        self._clear_rows(edits.removed_rows)
        self._check_table_headers()
        self._unmerge_edited_cells()
        new_row_numbers = self._append_rows(edits.appended_rows) if edits.appended_rows else range(0)
        for position, value in self.new_values.items():
            self._worksheet.set_value(position, value)
        if self._data_rows:
            for row_number in new_row_numbers:
                self._worksheet.copy_row_style(new_row_numbers[0] - 1, row_number, range(self._table_range.right + 1))
        self._check_dependent_formulas()

    def serialize(self) -> bytes:
        self.new_parts[self._package.sheet_parts[self.sheet_name]] = self._worksheet.serialize()
        if self._workbook_xml != self._package.workbook_xml:
            self.new_parts[self._package.workbook_part] = self._workbook_xml
        source, stream = self._package.archive, io.BytesIO()
        with zipfile.ZipFile(stream, "w") as target:
            target.comment = source.comment
            for entry in source.infolist():
                if entry.filename in self.new_parts:
                    target.writestr(copy.copy(entry), self.new_parts[entry.filename].encode(errors="surrogateescape"))
                elif entry.filename not in self._removed_parts:
                    target.writestr(copy.copy(entry), source.read(entry))
        return stream.getvalue()

    def _get_old_value(self, position: Position) -> object:
        return get_cell(self._rows.get(position[0], []), position[1])

    def _find_table_range(self) -> CellRange:
        """Return the cells from the header down, without what an empty column separates from the named columns."""
        header_columns = [index for index, name in enumerate(self._sheet.column_names) if name.strip()]
        if not header_columns:
            return CellRange(1, 0, MAX_ROW_COUNT, self._sheet.column_count - 1)
        right = header_columns[-1]
        while any(format_cell(get_cell(cells, right + 1)) for cells in self._data_rows.values()):
            right += 1
        return CellRange(self._sheet.header_row_number, 0, MAX_ROW_COUNT, right)

    def _set_text(self, position: Position, text: str) -> None:
        if position[0] > MAX_ROW_COUNT or position[1] >= MAX_COLUMN_COUNT:
            raise InputError(f"Cell {format_cell_reference(*position)} is beyond the end of a sheet. Save it as CSV.")
        self._check_no_formula(position)
        value = self._converter.convert_text(text, position[1], self._get_old_value(position))
        if isinstance(value, int | float) and not isinstance(value, bool) and not _is_exact_in_workbook(value):
            value = text
        self.new_values[position] = value

    def _check_no_formula(self, position: Position) -> None:
        if position in self._formulas_by_position:
            raise InputError(
                f"Cannot change cell {format_cell_reference(*position)} of sheet {self.sheet_name!r}: it holds a "
                f"formula. {_FORMULA_ADVICE}"
            )

    def _check_table_headers(self) -> None:
        """Reject a change to the header of an Excel table, whose part repeats the column names."""
        for table in self._excel_tables:
            if table.sheet_name == self.sheet_name and table.header_row_count:
                for position in table.cell_range._replace(bottom=table.cell_range.top).iter_positions():
                    if position in self.new_values:
                        raise InputError(
                            f"Cannot change cell {format_cell_reference(*position)}: it is in the header of the Excel "
                            f"table {table.name!r}. Convert that table to a range, or save the sheet as CSV."
                        )

    def _clear_rows(self, row_numbers: set[int]) -> None:
        """Empty the rows, and delete their formulas unless a remaining cell needs them."""
        for row_number in row_numbers:
            for column_index, value in enumerate(self._rows[row_number]):
                if format_cell(value):
                    self.new_values[row_number, column_index] = None
        removed_formulas = set()
        for position, formula in self._formulas_by_position.items():
            if position[0] in row_numbers:
                self.new_values[position] = None
                removed_formulas.add(formula)
        for position, formula in self._formulas_by_position.items():
            if position[0] not in row_numbers and (formula in removed_formulas or formula.origin[0] in row_numbers):
                raise InputError(
                    f"Cannot remove a row of sheet {self.sheet_name!r} that holds part of the shared or array formula "
                    f"in {format_cell_reference(*formula.origin)}, which cell {format_cell_reference(*position)} "
                    f"uses too. {_FORMULA_ADVICE}"
                )
        if removed_formulas:
            self._formulas = [formula for formula in self._formulas if formula not in removed_formulas]
            self._remove_calculation_chain()

    def _remove_calculation_chain(self) -> None:
        """Remove the optional list of formula cells. Excel rebuilds it, but reports an obsolete entry as corruption."""
        package = self._package
        for relationship_id, part_name in package.find_related_parts(package.workbook_part, "calcChain").items():
            self._removed_parts.add(part_name)
            self._remove_elements(
                package.get_relationships_part(package.workbook_part), "Relationship", "Id", relationship_id
            )
            self._remove_elements("[Content_Types].xml", "Override", "PartName", f"/{part_name}")

    def _remove_elements(self, part_name: str, element_name: str, attribute: str, value: str) -> None:
        xml = self._package.read_part(part_name)
        elements = [element for element in iter_elements(xml, element_name) if element.attributes[attribute] == value]
        self.new_parts[part_name] = apply_splices(xml, [Splice(element.start, element.end, "") for element in elements])

    def _unmerge_edited_cells(self) -> None:
        """Split each merged range that has an edited cell, and give each of its rows a copy of the value."""
        edited_rows: dict[int, list[int]] = defaultdict(list)
        for row_number, column_index in sorted(self.new_values):
            edited_rows[column_index].append(row_number)
        for merged_range in sorted(self._worksheet.merged_ranges):
            top, left, bottom, right = merged_range
            edited_columns = {
                column_index
                for column_index, rows in edited_rows.items()
                if left <= column_index <= right and bisect_left(rows, top) < bisect_right(rows, bottom)
            }
            if not edited_columns or (top == bottom and edited_columns == {left}):
                continue
            self._worksheet.merged_ranges.remove(merged_range)
            for row_number in range(top + 1, min(bottom, len(self._rows)) + 1):
                if (row_number, left) not in self.new_values:
                    self._check_no_formula((top, left))
                    self._check_no_formula((row_number, left))
                    self._changed_positions.add((row_number, left))
                self._worksheet.copy_value((top, left), (row_number, left))

    def _find_excel_table(self) -> ExcelTable | None:
        """Return the Excel table that contains the first data row, or the header if there is no such row."""
        first_row = min(self._data_rows, default=self._sheet.header_row_number)
        first_cells = self._table_range._replace(top=first_row, bottom=first_row)
        tables = (table for table in self._excel_tables if table.sheet_name == self.sheet_name)
        return next((table for table in tables if table.cell_range.overlaps_range(first_cells)), None)

    def _append_rows(self, appended_rows: list[dict[int, str]]) -> range:
        """Set the cells below the table's last row, and return the new row numbers."""
        excel_table = self._find_excel_table()
        if excel_table and excel_table.totals_row_count:
            raise InputError(
                f"Cannot append rows to the Excel table {excel_table.name!r}: its totals row is at "
                f"{format_cell_reference(excel_table.cell_range.bottom, excel_table.cell_range.left)}. "
                "Turn off Total Row in the table's design options, and turn it on again afterward."
            )
        row_limit = excel_table.cell_range.bottom if excel_table else MAX_ROW_COUNT
        columns = range(self._table_range.right + 1)
        row_numbers = [
            row_number
            for row_number, cells in self._data_rows.items()
            if row_number <= row_limit and any(format_cell(cell).strip() for cell in cells[: len(columns)])
        ]
        last_row = max(row_numbers, default=self._sheet.header_row_number)
        new_range = self._table_range._replace(top=last_row + 1, bottom=last_row + len(appended_rows))
        self._check_range_is_empty(new_range)
        formula_columns = self._find_formula_columns(row_numbers, excel_table)
        for row_number, texts in enumerate(appended_rows, start=new_range.top):
            for column_index in sorted(formula_columns):
                if not texts.get(column_index) and (row_number, column_index) not in self._formulas_by_position:
                    raise InputError(
                        f"Cannot append row {row_number} to sheet {self.sheet_name!r}: cell "
                        f"{format_cell_reference(row_number, column_index)} is in a column of formulas, and would be "
                        f"empty. {_FORMULA_ADVICE}"
                    )
            for column_index, text in texts.items():
                if text:
                    if column_index not in columns:
                        self._check_range_is_empty(CellRange(row_number, column_index, row_number, column_index))
                    self._set_text((row_number, column_index), text)
        if excel_table and excel_table.cell_range.bottom < new_range.bottom:
            self._extend_excel_table(excel_table, new_range.bottom)
        if filter_range := self._worksheet.extend_autofilter(last_row, new_range.bottom):
            self._set_filter_database_bottom(filter_range.bottom)
        return range(new_range.top, new_range.bottom + 1)

    def _check_range_is_empty(self, cell_range: CellRange) -> None:
        occupied_positions = [
            position for position in cell_range.iter_positions() if format_cell(self._get_old_value(position)).strip()
        ]
        for merged_range in self._worksheet.merged_ranges:
            if merged_range.overlaps_range(cell_range):
                occupied_positions.append((merged_range.top, merged_range.left))
        if occupied_positions:
            raise InputError(
                f"Cannot append rows at {cell_range} of sheet {self.sheet_name!r}: cell "
                f"{format_cell_reference(*min(occupied_positions))} is not empty, or is merged. "
                "Insert empty rows below the table, or save the table as CSV."
            )

    def _find_formula_columns(self, row_numbers: list[int], excel_table: ExcelTable | None) -> set[int]:
        """Return the columns whose cells in `row_numbers` are mostly formulas.

        A single formula, such as a total, counts only in a table with one row or in a calculated column.
        """
        rows = set(row_numbers)
        formula_counts = Counter(
            column_index
            for row_number, column_index in self._formulas_by_position
            if row_number in rows and column_index <= self._table_range.right
        )
        formula_columns = set()
        for column_index, formula_count in formula_counts.items():
            positions = ((row_number, column_index) for row_number in rows)
            constant_count = sum(
                position not in self._formulas_by_position and bool(format_cell(self._get_old_value(position)))
                for position in positions
            )
            is_calculated = excel_table is not None and column_index in excel_table.calculated_columns
            if is_calculated or formula_count >= max(constant_count, min(2, len(rows))):
                formula_columns.add(column_index)
        return formula_columns

    def _extend_excel_table(self, table: ExcelTable, bottom: int) -> None:
        # Structured references grow with the table, even in columns that receive no value.
        new_cells = table.cell_range._replace(top=table.cell_range.bottom + 1, bottom=bottom)
        self._check_range_is_empty(new_cells)
        self._changed_positions.update(new_cells.iter_positions())
        table.cell_range = table.cell_range._replace(bottom=bottom)
        xml = self._package.read_part(table.part_name)
        elements = [*iter_elements(xml, "table"), *iter_elements(xml, "autoFilter")]
        splices = [splice_attributes(element, ref=str(table.cell_range)) for element in elements]
        self.new_parts[table.part_name] = apply_splices(xml, splices)

    def _set_filter_database_bottom(self, bottom: int) -> None:
        """Update the hidden defined name that repeats the range of the sheet's autofilter."""
        sheet_index = str(list(self._package.sheet_parts).index(self.sheet_name))
        for element in iter_elements(self._workbook_xml, "definedName"):
            attributes = element.attributes
            if attributes["name"] == "_xlnm._FilterDatabase" and attributes.get("localSheetId") == sheet_index:
                reference = re.sub(r"(:\$?[A-Z]+\$?)[0-9]+$", rf"\g<1>{bottom}", element.content)
                splice = Splice(element.content_start, element.content_end, reference)
                self._workbook_xml = apply_splices(self._workbook_xml, [splice])
                return

    def _check_dependent_formulas(self) -> None:
        """Reject stale values in the table, and request a recalculation for those elsewhere."""
        changes = sorted(self.new_values) + sorted(self._changed_positions)
        dependents = find_dependent_formulas(
            self._package, self._formulas, self._excel_tables, self.sheet_name, changes
        )
        needs_recalculation = False
        for formula, change in dependents:
            needs_recalculation = True
            position = formula.cell_range.top, formula.cell_range.left
            if formula.sheet_name != self.sheet_name or not formula.cell_range.overlaps_range(self._table_range):
                self.stale_formulas.append(formula)
            elif self._get_old_value(position) != UNCALCULATED_FORMULA:
                raise InputError(
                    f"Cannot change cell {format_cell_reference(*change)} of sheet {self.sheet_name!r}: the formula in "
                    f"{format_cell_reference(*position)} may depend on it, and would keep its old value. "
                    f"{_FORMULA_ADVICE}"
                )
        if needs_recalculation:
            self._workbook_xml = _set_full_calculation_on_load(self._workbook_xml)


def _set_full_calculation_on_load(workbook_xml: str) -> str:
    if properties := find_element(workbook_xml, "calcPr"):
        return apply_splices(workbook_xml, [splice_attributes(properties, fullCalcOnLoad="1")])
    elements = [find_element(workbook_xml, name) for name in _ELEMENTS_BEFORE_CALCULATION_PROPERTIES]
    previous = max(filter(None, elements), key=lambda element: element.end)
    new_element = format_element(f"{previous.prefix}calcPr", {"fullCalcOnLoad": "1"})
    return apply_splices(workbook_xml, [Splice(previous.end, previous.end, new_element)])
