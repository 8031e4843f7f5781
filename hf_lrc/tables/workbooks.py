"""Reads Excel and LibreOffice workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import UNCALCULATED_FORMULA, format_cell_reference, parse_column_letters
from hf_lrc.tables.raw_table import RawTable, trim_row
from hf_lrc.tables.text_file import TextFile
from hf_lrc.tables.xlsx_package import XlsxPackage, find_element, iter_formula_elements
from hf_lrc.utils.compression import open_bytes
from hf_lrc.utils.option_names import format_option

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_WORKBOOK_BYTES = 100_000_000
MAX_CELLS = 15_000_000
_MAX_PART_BYTES = 1_000_000_000
_NON_EMPTY_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_XLSXWRITER_CALCULATION_PROPERTIES = {"calcId": "124519", "fullCalcOnLoad": "1"}


@contextmanager
def wrap_workbook_errors(file: TextFile) -> Iterator[None]:
    """Convert the errors that a corrupt workbook causes to `InputError`."""
    from python_calamine import CalamineError

    try:
        yield
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InputError(
            f"Expected a workbook, but {file.name} is not a valid workbook ({error}). Save it again."
        ) from None


def read_workbook(file: TextFile, sheet: str | None) -> RawTable:
    """Read the sheet named `sheet`, or else the only visible sheet with data.

    An error cell is read as its code, such as `#N/A`, and a formula with no cached value as `UNCALCULATED_FORMULA`.

    Raises:
        InputError: If the workbook is corrupt or exceeds a size limit, if it has no sheet named `sheet`, or if
            `sheet` is None and several sheets have data.
    """
    from python_calamine import CalamineWorkbook

    with open_bytes(file.path) as stream:
        content = stream.read(MAX_WORKBOOK_BYTES + 1)
    if len(content) > MAX_WORKBOOK_BYTES:
        raise InputError(f"The workbook is larger than {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
    is_ods = file.extension == ".ods"
    with wrap_workbook_errors(file):
        archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
        if archive:
            _check_sheet_sizes(archive)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet_name, worksheet = _select_sheet(workbook, sheet, load_merged_cells=not is_ods)
        cells = read_cell_values(worksheet)
        if archive and not is_ods:
            _mark_uncalculated_formulas(cells, XlsxPackage(archive), sheet_name)
    if not is_ods:
        fill_merged_cells(cells, worksheet)
    rows = [trim_row(row_number, row) for row_number, row in enumerate(cells, start=1)]
    return RawTable(lambda: iter(rows), sheet_name=sheet_name)


def _select_sheet(
    workbook: "CalamineWorkbook", requested_name: str | None, load_merged_cells: bool
) -> tuple[str, "CalamineSheet"]:
    """Return the requested sheet and its name. The default has several columns, or else is not empty."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if requested_name:
        names = [name for name in workbook.sheet_names if name == requested_name]
    else:
        names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet
        ]
    sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names}
    candidate_names = [name for name, sheet in sheets.items() if sheet.width > 1]
    if not candidate_names:
        candidate_names = [name for name, sheet in sheets.items() if sheet.width]
    if len(candidate_names) > 1 or not sheets:
        example = (candidate_names or workbook.sheet_names or ["NAME"])[0]
        raise InputError(
            f"The workbook has the sheets {workbook.sheet_names}. Select one, as in {format_option('--sheet')} "
            f"{example!r}."
        )
    selected_name = (candidate_names or names)[0]
    return selected_name, sheets[selected_name]


def read_cell_values(sheet: "CalamineSheet") -> list[list[Any]]:
    """Return the stored values of `sheet` from A1 on, with error cells as their codes."""
    from python_calamine import CellError

    return [
        [(cell.value or "#ERROR!") if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]


def _find_uncalculated_formulas(package: XlsxPackage, sheet_name: str) -> list[tuple[int, int]]:
    """Return the row number and the column index of each formula with no cached value.

    XlsxWriter stores 0 where its caller gives no value, so in its files a column whose formulas all have the value 0
    counts as uncalculated.
    """
    positions, zero_positions, calculated_columns = [], [], set()
    worksheet_xml = package.read_part(package.sheet_parts.get(sheet_name, ""))
    for row_number, column_index, cell, _ in iter_formula_elements(worksheet_xml):
        value = cell.find_descendant("v") or cell.find_descendant("is")
        cell_type = cell.attributes.get("t", "n")
        if value is None or (not value.content and cell_type != "str"):
            positions.append((row_number, column_index))
        elif value.content == "0" and cell_type == "n":
            zero_positions.append((row_number, column_index))
        else:
            calculated_columns.add(column_index)
    properties = find_element(package.workbook_xml, "calcPr")
    if properties and properties.attributes.items() >= _XLSXWRITER_CALCULATION_PROPERTIES.items():
        positions += [position for position in zero_positions if position[1] not in calculated_columns]
    return positions


def _mark_uncalculated_formulas(cells: list[list[Any]], package: XlsxPackage, sheet_name: str) -> None:
    positions = _find_uncalculated_formulas(package, sheet_name)
    if not positions:
        return
    height = max(len(cells), max(row_number for row_number, _ in positions))
    width = max(len(cells[0]) if cells else 0, max(column_index for _, column_index in positions) + 1)
    if height * width > MAX_CELLS:
        raise InputError(
            f"Formulas extend the sheet to {format_cell_reference(height, width - 1)}, past the limit of "
            f"{MAX_CELLS:,} cells. Delete the unused ones, or save the table as CSV."
        )
    cells.extend([] for _ in range(height - len(cells)))
    for row in cells:
        row.extend([""] * (width - len(row)))
    for row_number, column_index in positions:
        cells[row_number - 1][column_index] = UNCALCULATED_FORMULA


def fill_merged_cells(cells: list[list[Any]], sheet: "CalamineSheet") -> None:
    """Copy the value of each merged range in `sheet` down the range's first column, modifying `cells` in place.

    The value is not copied across columns, because a horizontally merged cell is a title.
    """
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in cells[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = cells[top][left]


def _check_sheet_sizes(archive: zipfile.ZipFile) -> None:
    """Reject oversized sheets. A sheet loads as a dense rectangle, so one distant cell can allocate gigabytes."""
    for part in archive.infolist():
        if part.file_size > _MAX_PART_BYTES:
            raise InputError(f"The workbook decompresses to more than {_MAX_PART_BYTES:,} bytes. Save it as CSV.")
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
            continue
        height = 0
        width = 1
        last_column = b"A"
        for match in _NON_EMPTY_CELL.finditer(archive.read(part)):
            column_letters, row_digits = match.groups()
            height = max(height, int(row_digits))
            if (len(column_letters), column_letters) > (len(last_column), last_column):
                last_column = column_letters
                width = parse_column_letters(last_column.decode()) + 1
            if height * width > MAX_CELLS:
                raise InputError(
                    f"The cell {(column_letters + row_digits).decode()} extends a sheet past the limit of "
                    f"{MAX_CELLS:,} cells. Delete it if it is outside the table, or save the table as CSV."
                )
