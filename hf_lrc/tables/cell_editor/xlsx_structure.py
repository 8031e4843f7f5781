"""The cell ranges and Excel tables of an xlsx file, and the serialization of its XML elements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from xml.sax.saxutils import escape

from hf_lrc.tables.cells import format_cell_reference, parse_cell_reference
from hf_lrc.tables.xlsx_package import XlsxPackage, XmlElement, iter_elements
from hf_lrc.utils.splicing import Splice

MAX_ROW_COUNT = 1_048_576
MAX_COLUMN_COUNT = 16_384
# A 1-based row number and a 0-based column index.
Position = tuple[int, int]


class CellRange(NamedTuple):
    """A rectangle with inclusive bounds: 1-based row numbers and 0-based column indices."""

    top: int
    left: int
    bottom: int
    right: int

    def overlaps_range(self, other: "CellRange") -> bool:
        rows_overlap = self.top <= other.bottom and other.top <= self.bottom
        return rows_overlap and self.left <= other.right and other.left <= self.right

    def iter_positions(self) -> Iterator[Position]:
        for row_number in range(self.top, self.bottom + 1):
            for column_index in range(self.left, self.right + 1):
                yield row_number, column_index

    def __str__(self) -> str:
        return f"{format_cell_reference(self.top, self.left)}:{format_cell_reference(self.bottom, self.right)}"


def parse_cell_range(reference: str) -> CellRange:
    """Parse a `reference` such as `A1:C4` or `A1`."""
    first, _, last = reference.partition(":")
    return CellRange(*parse_cell_reference(first), *parse_cell_reference(last or first))


@dataclass
class ExcelTable:
    """A range that is formatted as a table. `cell_range` includes the header row and the totals row."""

    name: str
    sheet_name: str
    part_name: str
    cell_range: CellRange
    header_row_count: int
    totals_row_count: int
    column_names: list[str]
    calculated_columns: set[int]


def read_excel_tables(package: XlsxPackage) -> list[ExcelTable]:
    tables = []
    for sheet_name, sheet_part in package.sheet_parts.items():
        for part_name in package.find_related_parts(sheet_part, "table").values():
            for element in iter_elements(package.read_part(part_name), "table"):
                attributes = element.attributes
                cell_range = parse_cell_range(attributes["ref"])
                columns = dict(enumerate(element.iter_descendants("tableColumn"), start=cell_range.left))
                table = ExcelTable(
                    name=attributes["displayName"],
                    sheet_name=sheet_name,
                    part_name=part_name,
                    cell_range=cell_range,
                    header_row_count=int(attributes.get("headerRowCount", 1)),
                    totals_row_count=int(attributes.get("totalsRowCount", 0)),
                    column_names=[column.attributes["name"] for column in columns.values()],
                    calculated_columns={
                        index for index, column in columns.items() if column.find_descendant("calculatedColumnFormula")
                    },
                )
                tables.append(table)
    return tables


def format_attributes(attributes: Mapping[str, str]) -> str:
    entities = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
    return "".join(f' {name}="{escape(value, entities)}"' for name, value in attributes.items())


def format_element(tag: str, attributes: Mapping[str, str], content: str = "") -> str:
    """Serialize an element. `content` is XML, and is not escaped."""
    opening = f"<{tag}{format_attributes(attributes)}"
    return f"{opening}>{content}</{tag}>" if content else f"{opening}/>"


def splice_attributes(element: XmlElement, **new_values: str) -> Splice:
    """Return the splice that sets the attributes `new_values` on `element`."""
    start = element.start + len(f"<{element.prefix}{element.name}")
    return Splice(start, start + len(element.attribute_text), format_attributes(element.attributes | new_values))
