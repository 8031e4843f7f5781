"""Tests of reading and editing workbooks."""

import io
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor import CellEdits, edit_cells
from hf_lrc.tables.cells import UNCALCULATED_FORMULA, format_cell, format_cell_reference, is_spreadsheet_error
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.text_file import TextFile
from hf_lrc.tables.workbooks import read_workbook

ROWS = [["id", "parent", "name", "note"], [1, None, "Tools"], [2, 1, "Hammers"], [3, 1, "Mallets"]]
COLUMNS = [{"header": name} for name in ROWS[0]]
SHEET_PART = "xl/worksheets/sheet1.xml"
MOVE = CellEdits({4: {1: "2"}})
APPEND = CellEdits(appended_rows=[{0: "4", 1: "1", 2: "Saws"}])
TEXTS = st.text("a1 é=<&\"\r\n'", max_size=5) | st.sampled_from(["_x0041_", "007", "1.10", "12", "#N/A"])


def build_workbook(customize=None, rows=ROWS):
    """Return an XlsxWriter file. `customize` receives the workbook and its sheets `Tax` and `My 'Notes' x`."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        table, notes = workbook.add_worksheet("Tax"), workbook.add_worksheet("My 'Notes' x")
        for row_index, row in enumerate(rows):
            table.write_row(row_index, 0, row)
        if customize:
            customize(workbook, table, notes)
    return stream.getvalue()


def read_parts(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name) for name in archive.namelist()}


def build_archive(parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return stream.getvalue()


def replace_in_part(content, pattern, replacement, part_name=SHEET_PART):
    parts = read_parts(content)
    xml, count = re.subn(pattern, replacement, parts[part_name].decode())
    assert count
    return build_archive(parts | {part_name: xml})


def run_edit(directory, content, edits, name="a.xlsx"):
    (directory / name).write_bytes(content)
    file = TextFile(directory / name)
    return edit_cells(file, HeaderedTable(file, ReadOptions(sheet="Tax", header=True)), edits)


def read_rows(directory, content, name="b.xlsx"):
    (directory / name).write_bytes(content)
    return [
        [format_cell(cell) for cell in cells]
        for _, cells in read_workbook(TextFile(directory / name), "Tax").iter_rows()
    ]


def load_sheet(content, **options):
    return openpyxl.load_workbook(io.BytesIO(content), **options)["Tax"]


def list_changed_parts(original, edited):
    edited_parts = read_parts(edited)
    return {name for name, part in read_parts(original).items() if edited_parts.get(name) != part}


def test_format_cell_reference_uses_a1_notation():
    assert [format_cell_reference(4, index) for index in (1, 25, 26, 702)] == ["B4", "Z4", "AA4", "AAA4"]


def test_is_spreadsheet_error_accepts_only_error_codes():
    assert all(map(is_spreadsheet_error, ["#N/A", " #REF! ", "#NV", "#¡VALOR!", "Err:502", UNCALCULATED_FORMULA]))
    assert not any(map(is_spreadsheet_error, ["", "N/A", "#1", "#MeToo!", "C#"]))


def test_read_workbook_returns_error_code(tmp_path):
    content = build_workbook(lambda _, table, notes: table.write_formula("B4", "=NA()", None, "#N/A"))
    assert read_rows(tmp_path, content)[3][1] == "#N/A"


def test_read_workbook_marks_formula_without_cached_value(tmp_path):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    workbook.active.title = "Tax"
    for row in (["a"], ["b", "=A2"], ["=A1"]):
        workbook.active.append(row)
    workbook.save(stream)
    expected = [["a", ""], ["b", UNCALCULATED_FORMULA], [UNCALCULATED_FORMULA, ""]]
    assert read_rows(tmp_path, stream.getvalue()) == expected


def test_read_workbook_distinguishes_placeholder_zero_from_result(tmp_path):
    def customize(_, table, notes):
        table.write_formula("B3", "=A2")
        table.write_formula("D2", "=A2-1", None, 0)
        table.write_formula("D3", "=A3-1", None, 1)
        table.write_formula("D4", '=""', None, "EMPTY")

    rows = read_rows(tmp_path, replace_in_part(build_workbook(customize), "EMPTY", ""))
    assert [rows[2][1], rows[1][3], rows[3][3]] == [UNCALCULATED_FORMULA, "0", ""]


def test_edit_cells_preserves_other_parts_and_cached_values(tmp_path, caplog):
    def customize(_, table, notes):
        table.add_table("A1:D4", {"columns": COLUMNS})
        for row_number, name in enumerate(["Tools", "Hammers", "Mallets"], start=2):
            table.write_formula(f"D{row_number}", f"=LEN(C{row_number})", None, len(name))
        table.insert_textbox("G2", "text box")
        table.write_comment("C2", "comment")
        table.add_sparkline("F2", {"range": "A2:A4"})
        notes.write_formula("A1", "=COUNTA(Tax!A:A)", None, 4)

    binary_parts = {"xl/media/image1.png": b"\x89PNG\xff", "xl/vbaProject.bin": b"\xd0\xcf"}
    original = build_archive(read_parts(build_workbook(customize)) | binary_parts)
    edited = run_edit(tmp_path, original, MOVE, "a.xlsm")
    assert list_changed_parts(original, edited) == {SHEET_PART}
    expected = read_parts(original)[SHEET_PART].replace(b'"B4"><v>1<', b'"B4"><v>2<')
    assert read_parts(edited)[SHEET_PART] == expected
    assert not caplog.records


@pytest.mark.parametrize(("column", "formula"), [("A", "=ROW()-1"), ("D", '="About "&C{}')])
def test_edit_cells_protects_formula_column(tmp_path, column, formula):
    def customize(_, table, notes):
        for row_number in (2, 3, 4):
            table.write_formula(f"{column}{row_number}", formula.format(row_number), None, row_number - 1)

    original, column_index = build_workbook(customize), "ABCD".index(column)
    assert read_rows(tmp_path, run_edit(tmp_path, original, MOVE))[3][column_index] == "3"
    with pytest.raises(InputError, match=f"{column}3 .* holds a formula.*paste as values"):
        run_edit(tmp_path, original, CellEdits({3: {column_index: "9"}}))
    with pytest.raises(InputError, match=f"{column}5 is in a column of formulas"):
        run_edit(tmp_path, original, CellEdits(appended_rows=[{2: "Saws"}]))
    edited = run_edit(tmp_path, original, CellEdits(appended_rows=[{2: "Saws", column_index: "4"}]))
    assert read_rows(tmp_path, edited)[4][column_index] == "4"


def build_formula_workbook(formula):
    """Return a workbook with `formula` in D4, and with names and another sheet for it to refer to."""

    def customize(workbook, table, notes):
        table.add_table("A1:D4", {"name": "Concepts", "columns": COLUMNS})
        table.write_formula("D4", "=PLACEHOLDER", None, 7)
        notes.write_formula("A1", "=A2", None, 1)
        notes.write_formula("A2", "=Tax!B4", None, 1)
        notes.write_formula("A3", "=Tax!B3", None, 1)
        workbook.define_name("Parents", "=Tax!$B$2:$B$4")
        workbook.define_name("Alias", "=Parents")
        workbook.define_name("Labels", "=Tax!$B$2:$B$4")
        workbook.define_name("Tax!Labels", "=Tax!$C$2:$C$4")
        workbook.define_name("TwoLeft", "=Tax!XFC1")
        workbook.define_name("OneLeft", "=Tax!XFD1")

    return replace_in_part(build_workbook(customize), "PLACEHOLDER", formula)


@pytest.mark.parametrize(
    "formula",
    [
        *["B4", "$b$4", "SUM(A2:C9)", "SUM(B:B)", "SUM(4:4)", "Tax!B4", "SUM(A4:INDEX(C:C,4))", "SUM(Tax!A4:Tax!C4)"],
        *["'My ''Notes'' x'!A1", "SUM('Tax:My ''Notes'' x'!B4)", "SUM(Parents)", "SUM(alias)", "TwoLeft"],
        *["SUM(Concepts[parent])", "Concepts[[#This Row],[parent]]", "SUM(Concepts[[id]:[name]])", "[@parent]"],
        *["ROWS(Concepts)", "ROWS(Concepts[])", 'INDIRECT("A"&amp;1)', "OFFSET(A1,1,1)"],
    ],
)
def test_edit_cells_rejects_stale_formula_in_table(tmp_path, formula):
    with pytest.raises(InputError, match="cell B4 .* formula in D4 .*save it as CSV"):
        run_edit(tmp_path, build_formula_workbook(formula), MOVE)


@pytest.mark.parametrize(
    "formula",
    [
        *["B3", "B40", '"B4"', "LOG10(A4)+C4", "SUM(C:C)", "'My ''Notes'' x'!A3", "'My ''Notes'' x'!B4", "[1]Tax!B4"],
        *["COUNTA(Labels)", "OneLeft", "Concepts[[#This Row],[name]]", "Concepts[[#Headers],[parent]]", "#REF!+1"],
    ],
)
def test_edit_cells_accepts_independent_formula(tmp_path, formula):
    assert read_rows(tmp_path, run_edit(tmp_path, build_formula_workbook(formula), MOVE))[3][1:] == [
        "2",
        "Mallets",
        "7",
    ]


@pytest.mark.parametrize("formula", ["COUNTA(C:C)", "COUNTA(Concepts[name])"])
def test_edit_cells_rejects_formula_that_depends_on_appended_cell(tmp_path, formula):
    with pytest.raises(InputError, match="cell C5 .* formula in D4"):
        run_edit(tmp_path, build_formula_workbook(formula), APPEND)


def test_edit_cells_resolves_shared_formulas(tmp_path):
    def customize(_, table, notes):
        for row_number in (2, 3, 4):
            table.write_formula(f"D{row_number}", f"=B{row_number}", None, 1)

    original = replace_in_part(build_workbook(customize), "<f>B2<", '<f t="shared" ref="D2:D4" si="0">B2<')
    original = replace_in_part(original, "<f>B.</f>", '<f t="shared" si="0"/>')
    with pytest.raises(InputError, match="formula in D4"):
        run_edit(tmp_path, original, MOVE)
    with pytest.raises(InputError, match="shared or array formula in D2"):
        run_edit(tmp_path, original, CellEdits(removed_rows={2}))


def test_edit_cells_rejects_change_inside_array_formula(tmp_path):
    original = build_workbook(lambda _, table, notes: table.write_array_formula("D2:D4", "{=A2:A4}", None, 1))
    with pytest.raises(InputError, match="D4 .* holds a formula"):
        run_edit(tmp_path, original, CellEdits({4: {3: "x"}}))


@pytest.mark.parametrize("properties", ["", '<calcPr calcId="191029"/>'])
def test_edit_cells_requests_recalculation_for_formulas_elsewhere(tmp_path, caplog, properties):
    def customize(_, table, notes):
        notes.write_formula("A1", "=SUM(Tax!B:B)", None, 2)
        table.write_formula("G2", "=SUM(B:B)", None, 2)

    original = replace_in_part(build_workbook(customize), "<calcPr.*?/>", properties, "xl/workbook.xml")
    edited = run_edit(tmp_path, original, MOVE)
    assert list_changed_parts(original, edited) == {SHEET_PART, "xl/workbook.xml"}
    assert b'fullCalcOnLoad="1"/></workbook>' in read_parts(edited)["xl/workbook.xml"]
    assert "2 formula(s)" in caplog.text


def test_edit_cells_empties_removed_row_and_drops_calculation_chain(tmp_path):
    original = build_workbook(lambda _, table, notes: table.write_formula("D3", "=A3", None, 2))
    relationship = '<Relationship Id="chain" Type="http://example.org/calcChain" Target="calcChain.xml"/>'
    original = replace_in_part(original, "(?=</Relationships>)", relationship, "xl/_rels/workbook.xml.rels")
    override = '<Override PartName="/xl/calcChain.xml" ContentType="application/xml"/>'
    original = replace_in_part(original, "(?=</Types>)", override, "[Content_Types].xml")
    original = build_archive(read_parts(original) | {"xl/calcChain.xml": '<calcChain><c r="D3" i="1"/></calcChain>'})
    edited = run_edit(tmp_path, original, CellEdits(removed_rows={3}))
    assert read_rows(tmp_path, edited)[2:] == [["", "", "", ""], ["3", "1", "Mallets", ""]]
    assert not any(b"calcChain" in part for part in read_parts(edited).values())


def test_edit_cells_extends_style_dimension_and_autofilter(tmp_path):
    def customize(workbook, table, notes):
        table.write_row("C4", ["Mallets", "note"], workbook.add_format({"bold": True}))
        table.set_row(3, 30)
        table.autofilter("A1:D4")

    edited = run_edit(tmp_path, build_workbook(customize), APPEND)
    sheet, parts = load_sheet(edited), read_parts(edited)
    assert [(cell.value, cell.font.bold) for cell in sheet[5]] == [(4, False), (1, False), ("Saws", True), (None, True)]
    assert (sheet.auto_filter.ref, sheet.row_dimensions[5].height) == ("A1:D5", 30)
    assert b'<dimension ref="A1:D5"/>' in parts[SHEET_PART]
    assert b"Tax!$A$1:$D$5" in parts["xl/workbook.xml"]


def test_edit_cells_extends_excel_table_without_overwriting_notes(tmp_path):
    def customize(_, table, notes):
        table.add_table("A1:D4", {"name": "Concepts", "columns": COLUMNS})
        table.write("D6", "a note")

    original = build_workbook(customize)
    sheet = load_sheet(run_edit(tmp_path, original, APPEND))
    assert (sheet.tables["Concepts"].ref, sheet.tables["Concepts"].autoFilter.ref) == ("A1:D5", "A1:D5")
    assert (sheet["C5"].value, sheet["D6"].value) == ("Saws", "a note")
    with pytest.raises(InputError, match="D6 is not empty"):
        run_edit(tmp_path, original, CellEdits(appended_rows=APPEND.appended_rows * 2))


def test_edit_cells_rejects_append_to_table_with_totals_row(tmp_path):
    original = build_workbook(lambda _, table, notes: table.add_table("A1:D5", {"columns": COLUMNS, "total_row": True}))
    with pytest.raises(InputError, match="totals row is at A5"):
        run_edit(tmp_path, original, APPEND)


def test_edit_cells_copies_merged_value_to_each_row(tmp_path):
    def customize(_, table, notes):
        table.merge_range("D2:D4", "shared")
        table.merge_range("B3:B4", 1)

    original = build_workbook(customize)
    sheet = load_sheet(run_edit(tmp_path, original, CellEdits({2: {3: "own"}})))
    assert [cell.value for cell in sheet["D"]] == ["note", "own", "shared", "shared"]
    assert str(sheet.merged_cells) == "B3:B4"
    edited = run_edit(tmp_path, original, CellEdits(removed_rows={3}))
    assert read_rows(tmp_path, edited)[3] == ["3", "1", "Mallets", "shared"]
    assert b"mergeCell" not in read_parts(edited)[SHEET_PART]


@pytest.mark.parametrize(
    ("text", "message"), [("a\x01", "character"), ("a" * 32_768, "32,767")], ids=["control", "long"]
)
def test_edit_cells_rejects_text_that_workbook_cannot_hold(tmp_path, text, message):
    with pytest.raises(InputError, match=f"C2 .*{message}"):
        run_edit(tmp_path, build_workbook(), CellEdits({2: {2: text}}))


def test_edit_cells_rejects_other_workbook_formats(tmp_path):
    with pytest.raises(InputError, match="Save it as .xlsx"):
        run_edit(tmp_path, build_workbook(), MOVE, "a.xls")


def convert_dialect(content, dialect):
    if dialect == "openpyxl":
        stream = io.BytesIO()
        openpyxl.load_workbook(io.BytesIO(content)).save(stream)
        return stream.getvalue()
    if dialect == "prefixed":
        return replace_in_part(replace_in_part(content, r"<(/?)(?=\w)", r"<\1x:"), "xmlns=", "xmlns:x=")
    if dialect == "implicit positions":  # C2 follows a gap, so it needs its reference
        return replace_in_part(content, r' r="(?!C2)\w+"', "")
    if dialect == "indented":
        return replace_in_part(content, "(?=<(?:row|c) )", '\n  <!-- <c r="A1"/> -->')
    return content


@pytest.mark.parametrize("dialect", ["xlsxwriter", "openpyxl", "prefixed", "implicit positions", "indented"])
@given(
    changed_cells=st.dictionaries(st.integers(2, 4), st.dictionaries(st.integers(0, 3), TEXTS)),
    removed_rows=st.sets(st.integers(2, 4)),
    appended_rows=st.lists(st.dictionaries(st.integers(0, 3), TEXTS), max_size=2),
)
def test_edit_cells_preserves_other_workbook_cells(
    tmp_path_factory, dialect, changed_cells, removed_rows, appended_rows
):
    directory, original = tmp_path_factory.getbasetemp(), convert_dialect(build_workbook(), dialect)
    edited = run_edit(directory, original, CellEdits(changed_cells, removed_rows, appended_rows))
    expected = {number: dict(enumerate(map(format_cell, row))) for number, row in enumerate(ROWS, start=1)}
    for row_number, texts in (changed_cells | dict(enumerate(appended_rows, start=5))).items():
        expected[row_number] = expected.get(row_number, {}) | texts
    actual_rows = dict(enumerate(read_rows(directory, edited), start=1))
    for row_number, texts in expected.items():
        expected_texts = {index: text for index, text in texts.items() if text and row_number not in removed_rows}
        assert {index: text for index, text in enumerate(actual_rows.get(row_number, [])) if text} == expected_texts
    assert list_changed_parts(original, edited) <= {SHEET_PART}
    assert all(cell.data_type != "f" for row in load_sheet(edited).iter_rows() for cell in row)
