"""Locates the parts of an xlsx file, and the spans of the XML elements in them."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

from hf_lrc.tables.cells import parse_cell_reference

_FORMULA_TAG = re.compile(r"[<:]f[\s/>]")
_ATTRIBUTE = re.compile(r"""([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_XML_ESCAPE = re.compile(r"&(#x?)?(\w+);|<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_XML_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


@dataclass(slots=True)
class XmlElement:
    """The span of an element in `document`. `prefix` is its namespace prefix with the colon, or empty."""

    document: str
    prefix: str
    name: str
    attribute_text: str
    start: int
    content_start: int
    content_end: int
    end: int

    @property
    def attributes(self) -> dict[str, str]:
        pairs = _ATTRIBUTE.findall(self.attribute_text)
        return {name: _unescape_xml(double_quoted or single_quoted) for name, double_quoted, single_quoted in pairs}

    @property
    def content(self) -> str:
        return self.document[self.content_start : self.content_end]

    @property
    def text(self) -> str:
        return _unescape_xml(self.content)

    def iter_descendants(self, name: str) -> Iterator["XmlElement"]:
        """Yield the elements inside this one that have the local name `name`."""
        return iter_elements(self.document, name, self.content_start, self.content_end)

    def find_descendant(self, name: str) -> "XmlElement | None":
        """Return the first element inside this one that has the local name `name`, or None."""
        return next(self.iter_descendants(name), None)


def _unescape_xml(text: str) -> str:
    def decode_match(match: re.Match[str]) -> str:
        if match[1]:
            return chr(int(match[2], 16 if match[1] == "#x" else 10))
        return _XML_ENTITIES.get(match[2], match[0]) if match[2] else match[3]

    return _XML_ESCAPE.sub(decode_match, text) if "&" in text or "<" in text else text


@cache
def _compile_element_pattern(name: str) -> re.Pattern[str]:
    attributes = r"""(?:\s+[^\s=/>]+\s*=\s*(?:"[^"]*"|'[^']*'))*+"""
    element = rf"((?:[\w.-]++:)?){name}({attributes})\s*(?:/>|>(.*?)</\1{name}\s*>)"
    return re.compile(rf"<(?:!--.*?-->|!\[CDATA\[.*?\]\]>|{element})", re.DOTALL)


def iter_elements(document: str, name: str, start: int = 0, end: int | None = None) -> Iterator[XmlElement]:
    """Yield the elements in `document[start:end]` with the local name `name`, which must not nest in each other."""
    for match in _compile_element_pattern(name).finditer(document, start, len(document) if end is None else end):
        if match[1] is not None:
            content_span = (match.end(), match.end()) if match[3] is None else match.span(3)
            yield XmlElement(document, match[1], name, match[2], match.start(), *content_span, match.end())


def find_element(document: str, name: str) -> XmlElement | None:
    """Return the first element of `document` that has the local name `name`, or None."""
    return next(iter_elements(document, name), None)


def iter_row_elements(worksheet_xml: str) -> Iterator[tuple[int, XmlElement]]:
    """Yield each `row` with its number. A row with no `r` attribute follows the previous one."""
    row_number = 0
    for sheet_data in iter_elements(worksheet_xml, "sheetData"):
        for row in sheet_data.iter_descendants("row"):
            row_number = int(row.attributes.get("r", row_number + 1))
            yield row_number, row


def iter_cell_elements(row: XmlElement) -> Iterator[tuple[int, XmlElement]]:
    """Yield each `c` with its column index. A cell with no `r` attribute follows the previous one."""
    column_index = -1
    for cell in row.iter_descendants("c"):
        reference = cell.attributes.get("r")
        column_index = parse_cell_reference(reference)[1] if reference else column_index + 1
        yield column_index, cell


def iter_formula_elements(worksheet_xml: str) -> Iterator[tuple[int, int, XmlElement, XmlElement]]:
    """Yield the row number, the column index, the `c` element and the `f` element of each formula."""
    if not _FORMULA_TAG.search(worksheet_xml):
        return
    for row_number, row in iter_row_elements(worksheet_xml):
        if _FORMULA_TAG.search(row.content):
            for column_index, cell in iter_cell_elements(row):
                if _FORMULA_TAG.search(cell.content) and (formula := cell.find_descendant("f")):
                    yield row_number, column_index, cell, formula


class XlsxPackage:
    """The parts of an xlsx or xlsm file. `sheet_parts` maps sheet names to part names, in workbook order."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self._part_names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self.workbook_part = next(iter(self.find_related_parts("", "officeDocument").values()), "xl/workbook.xml")
        self.workbook_xml = self.read_part(self.workbook_part)
        related_parts = self.find_related_parts(self.workbook_part)
        self.sheet_parts: dict[str, str] = {}
        for sheet in iter_elements(self.workbook_xml, "sheet"):
            ids = [value for name, value in sheet.attributes.items() if name.endswith(":id")]
            self.sheet_parts[sheet.attributes["name"]] = related_parts.get(ids[0], "") if ids else ""

    def read_part(self, part_name: str) -> str:
        """Return the text of `part_name`, or an empty string if there is no such part."""
        if part_name.lower() not in self._part_names:
            return ""
        return self.archive.read(self._part_names[part_name.lower()]).decode(errors="surrogateescape")

    def get_relationships_part(self, part_name: str) -> str:
        """Return the name of the `.rels` part that lists the relationships of `part_name`."""
        directory, basename = posixpath.split(part_name)
        return self._resolve_target(directory, f"_rels/{basename}.rels")

    def find_related_parts(self, part_name: str, relationship_type: str = "") -> dict[str, str]:
        """Return part names by relationship id. `relationship_type` filters by the last segment of the type's URI."""
        related_parts = {}
        for relationship in iter_elements(self.read_part(self.get_relationships_part(part_name)), "Relationship"):
            attributes = relationship.attributes
            if relationship_type in ("", posixpath.basename(attributes.get("Type", ""))):
                target = unquote(attributes["Target"])
                related_parts[attributes["Id"]] = self._resolve_target(posixpath.dirname(part_name), target)
        return related_parts

    def _resolve_target(self, directory: str, target: str) -> str:
        part_name = posixpath.normpath(posixpath.join(directory, target)).lstrip("/")
        return self._part_names.get(part_name.lower(), part_name)
