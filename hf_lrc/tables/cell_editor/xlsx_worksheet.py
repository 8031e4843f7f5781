"""Patches the XML of one worksheet."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from xml.sax.saxutils import escape

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor.xlsx_structure import (
    CellRange,
    Position,
    format_element,
    parse_cell_range,
    splice_attributes,
)
from hf_lrc.tables.cells import format_cell, format_cell_reference
from hf_lrc.tables.xlsx_package import XmlElement, find_element, iter_cell_elements, iter_elements, iter_row_elements
from hf_lrc.utils.splicing import Splice, apply_splices

_MAX_TEXT_LENGTH = 32_767
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# SpreadsheetML decodes _xHHHH_ as a character, unless the underscore is itself encoded.
_CHARACTER_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_VALUE_ATTRIBUTES = ("t", "cm", "vm")
_ROW_STYLE_ATTRIBUTES = ("s", "customFormat", "ht", "customHeight")


@dataclass
class _CellContent:
    """The attributes and the child elements that hold a cell's value."""

    attributes: dict[str, str]
    xml: str


class WorksheetEditor:
    """Collects changes to the cells and ranges of `worksheet_xml`, and applies them in `serialize`."""

    def __init__(self, worksheet_xml: str) -> None:
        sheet_data = find_element(worksheet_xml, "sheetData")
        if sheet_data is None:
            raise ValueError("the worksheet has no sheetData element")
        self._xml, self._sheet_data, self._prefix = worksheet_xml, sheet_data, sheet_data.prefix
        self._rows = dict(iter_row_elements(worksheet_xml))
        self._cells: dict[int, dict[int, XmlElement]] = {}
        self._column_attributes = [column.attributes for column in self._iter_leading_elements("col")]
        self._merged_cells = next(self._iter_trailing_elements("mergeCells"), None)
        merge_elements = self._merged_cells.iter_descendants("mergeCell") if self._merged_cells else ()
        self._merge_elements = {parse_cell_range(element.attributes["ref"]): element for element in merge_elements}
        self.merged_ranges = set(self._merge_elements)
        self._new_contents: dict[int, dict[int, _CellContent]] = defaultdict(dict)
        self._template_rows: dict[int, int] = {}
        self._splices: list[Splice] = []

    def set_value(self, position: Position, value: object) -> None:
        """Store a boolean, a number or a string. A string is stored inline, so it is never parsed as a formula."""
        text, prefix = format_cell(value), self._prefix
        if not text:
            content = _CellContent({}, "")
        elif isinstance(value, bool):
            content = _CellContent({"t": "b"}, format_element(f"{prefix}v", {}, str(int(value))))
        elif isinstance(value, int | float):
            content = _CellContent({}, format_element(f"{prefix}v", {}, text))
        else:
            text_element = format_element(f"{prefix}t", {"xml:space": "preserve"}, _escape_text(text, position))
            content = _CellContent({"t": "inlineStr"}, format_element(f"{prefix}is", {}, text_element))
        self._new_contents[position[0]][position[1]] = content

    def copy_value(self, source: Position, target: Position) -> None:
        """Copy the original value and style of the cell at `source`."""
        if cell := self._get_cells(source[0]).get(source[1]):
            attributes = {name: value for name, value in cell.attributes.items() if name != "r"}
            self._new_contents[target[0]][target[1]] = _CellContent(attributes, cell.content)
        else:
            self.set_value(target, None)

    def copy_row_style(self, source_row: int, target_row: int, column_indices: Iterable[int]) -> None:
        """Give the cells of `target_row` in `column_indices` the styles of `source_row`. Call after `set_value`."""
        self._template_rows[target_row] = source_row
        contents = self._new_contents[target_row]
        for column_index in column_indices:
            source = self._get_cells(source_row).get(column_index)
            target = self._get_cells(target_row).get(column_index)
            if source and "s" in source.attributes and (column_index in contents or not (target and target.content)):
                contents.setdefault(column_index, _CellContent({}, "")).attributes["s"] = source.attributes["s"]

    def extend_autofilter(self, old_bottom: int, new_bottom: int) -> CellRange | None:
        """Extend the sheet's autofilter to `new_bottom` if it covers `old_bottom`, and return its new range."""
        for element in self._iter_trailing_elements("autoFilter"):
            custom_views = next(self._iter_trailing_elements("customSheetViews"), None)
            if "ref" not in element.attributes or (custom_views and element.start > custom_views.start):
                break
            if not re.fullmatch(r"[A-Z]+\d+(:[A-Z]+\d+)?", element.attributes["ref"]):
                break  # whole rows or columns
            cell_range = parse_cell_range(element.attributes["ref"])
            if cell_range.top <= old_bottom <= cell_range.bottom < new_bottom:
                cell_range = cell_range._replace(bottom=new_bottom)
                self._splices.append(splice_attributes(element, ref=str(cell_range)))
                return cell_range
        return None

    def serialize(self) -> str:
        row_splices = _splice_children(self._sheet_data, self._rows, self._new_contents, self._format_row)
        return apply_splices(self._xml, self._splices + row_splices + self._splice_merges() + self._splice_dimension())

    def _iter_leading_elements(self, name: str) -> Iterator[XmlElement]:
        return iter_elements(self._xml, name, end=self._sheet_data.start)

    def _iter_trailing_elements(self, name: str) -> Iterator[XmlElement]:
        return iter_elements(self._xml, name, start=self._sheet_data.end)

    def _get_cells(self, row_number: int) -> dict[int, XmlElement]:
        if row_number not in self._cells:
            self._cells[row_number] = (
                dict(iter_cell_elements(self._rows[row_number])) if row_number in self._rows else {}
            )
        return self._cells[row_number]

    def _format_row(self, row_number: int) -> str:
        row, cells, contents = self._rows.get(row_number), self._get_cells(row_number), self._new_contents[row_number]
        if row is None:
            template = self._rows.get(self._template_rows.get(row_number, 0))
            template_attributes = template.attributes if template else {}
            attributes = {"r": str(row_number)}
            attributes |= {name: value for name, value in template_attributes.items() if name in _ROW_STYLE_ATTRIBUTES}
        else:
            attributes = row.attributes
            if contents.keys() - cells.keys():
                attributes.pop("spans", None)  # an optional hint of which columns have cells

        def format_cell(column_index: int) -> str:
            return self._format_cell((row_number, column_index), attributes)

        if row is None:
            content = "".join(map(format_cell, sorted(contents)))
        else:
            offset = row.content_start
            splices = _splice_children(row, cells, contents, format_cell)
            content = apply_splices(
                row.content, [Splice(start - offset, end - offset, xml) for start, end, xml in splices]
            )
        return format_element(f"{self._prefix}row", attributes, content)

    def _format_cell(self, position: Position, row_attributes: dict[str, str]) -> str:
        row_number, column_index = position
        attributes = {"r": format_cell_reference(row_number, column_index)}
        if cell := self._get_cells(row_number).get(column_index):
            attributes |= {name: value for name, value in cell.attributes.items() if name not in _VALUE_ATTRIBUTES}
        elif style := self._get_default_style(column_index, row_attributes):
            attributes["s"] = style
        content = self._new_contents[row_number][column_index]
        return format_element(f"{self._prefix}c", attributes | content.attributes, content.xml)

    def _get_default_style(self, column_index: int, row_attributes: dict[str, str]) -> str | None:
        """Return the style that a cell with no element is displayed with: that of its row, or else of its column."""
        if row_attributes.get("customFormat") in ("1", "true"):
            return row_attributes.get("s")
        for attributes in self._column_attributes:
            if int(attributes["min"]) <= column_index + 1 <= int(attributes["max"]):
                return attributes.get("style")
        return None

    def _splice_merges(self) -> list[Splice]:
        removed = [element for cells, element in self._merge_elements.items() if cells not in self.merged_ranges]
        if not removed or self._merged_cells is None:
            return []
        if not self.merged_ranges:  # the schema requires at least one mergeCell
            return [Splice(self._merged_cells.start, self._merged_cells.end, "")]
        count_splice = splice_attributes(self._merged_cells, count=str(len(self.merged_ranges)))
        return [count_splice, *(Splice(element.start, element.end, "") for element in removed)]

    def _splice_dimension(self) -> list[Splice]:
        rows = [row_number for row_number, contents in self._new_contents.items() if contents]
        columns = [column_index for contents in self._new_contents.values() for column_index in contents]
        for element in self._iter_leading_elements("dimension"):
            top, left, bottom, right = old_range = parse_cell_range(element.attributes["ref"])
            new_range = CellRange(
                min([top, *rows]), min([left, *columns]), max([bottom, *rows]), max([right, *columns])
            )
            if new_range != old_range:
                return [splice_attributes(element, ref=str(new_range))]
        return []


def _splice_children(
    parent: XmlElement, children: dict[int, XmlElement], keys: Iterable[int], format_child: Callable[[int], str]
) -> list[Splice]:
    """Return the splices that replace or insert the child for each of `keys`, in ascending order of keys."""
    old_keys, splices = sorted(children), []
    for key in sorted(keys):
        if key in children:
            start, end = children[key].start, children[key].end
        else:
            index = bisect_left(old_keys, key)
            start = end = children[old_keys[index - 1]].end if index else parent.content_start
        splices.append(Splice(start, end, format_child(key)))
    return splices


def _escape_text(text: str, position: Position) -> str:
    if match := _INVALID_XML_CHARACTER.search(text):
        raise InputError(
            f"Cell {format_cell_reference(*position)} cannot hold the character {match[0]!a} in {text!r:.80}. "
            "Remove it."
        )
    if len(text.encode("utf-16-le")) // 2 > _MAX_TEXT_LENGTH:
        raise InputError(
            f"Cell {format_cell_reference(*position)} cannot hold more than {_MAX_TEXT_LENGTH:,} characters. "
            "Shorten the text, or save the table as CSV."
        )
    return escape(_CHARACTER_ESCAPE_START.sub("_x005F_", text), {"\r": "&#13;"})
