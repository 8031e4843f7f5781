"""Parses the lines of an outline into a tree."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import CODE_FENCE
from hf_lrc.vocabulary.formats.path_tree import MAX_DEPTH
from hf_lrc.vocabulary.source import VocabularySource

# Box-drawing characters count as indentation, as in the output of `tree`.
_INDENT = re.compile(r"[\s│├└─]*")
_MARKERS = {
    "dashes": re.compile(r"(?:[-*+•–—] ?){1,20}(?:(?<= )\s*|\s+|(?<=-)(?=[A-Z]))"),
    "circle": re.compile(r"(?:◦\s|o\t)\s*"),
    "square": re.compile(r"[▪§\uf0a7]\s+"),
    "number": re.compile(r"\d+[.)]\s+"),
}
_LETTER_MARKERS = {
    "upper roman": re.compile(r"[IVX]+[.)]\s+"),
    "lower roman": re.compile(r"[ivx]+[.)]\s+"),
    "upper letter": re.compile(r"[A-Z][.)]\s+"),
    "lower letter": re.compile(r"[a-z][.)]\s+"),
}
_SECTION_NUMBER = re.compile(r"\s*(\d+(?:\.\d+)*)[.)]?\s+(?=\S)")
_HEADING = re.compile(r"(#{1,6})\s+")
_COMMENT = re.compile(r"\s*#(?!\d)|\d+ director(y|ies), \d+ files?$")
# The opening markup, the name, and the closing markup with any trailing colon and whitespace.
_MARKUP = re.compile(r"(\*\*|__|`|\[(?=[^\]]*\]\())(.+?)((?:\1|\]\([^()]*\)):?\s*)")
_MARKDOWN_EXTENSIONS = (".md", ".markdown")
_MAX_NAME_WORDS = 12


@dataclass(eq=False)
class OutlineNode:
    """One line of an outline.

    Attributes:
        indent: The width of the indentation. Headings have negative values.
        style: The kind of list marker. At equal indentation, a new style starts a deeper level.
        prefix: The indentation and the marker.
        opening: Markup between the marker and the name.
        number: The section number, such as 1.2, in a numbered outline.
        text_line_numbers: Indented lines of prose that belong to this node.
    """

    line_number: int
    name: str
    indent: int = 0
    style: str = ""
    prefix: str = ""
    opening: str = ""
    suffix: str = ""
    number: str = ""
    id: str = ""
    parent: "OutlineNode | None" = None
    children: list["OutlineNode"] = field(default_factory=list)
    text_line_numbers: list[int] = field(default_factory=list)


def get_indentation(line: str) -> str:
    match = _INDENT.match(line)
    return match[0] if match else ""


def _has_section_numbers(lines: list[str]) -> bool:
    numbers = [match[1] for line in lines if (match := _SECTION_NUMBER.match(line))]
    has_subsections = not set(numbers).isdisjoint(number.rpartition(".")[0] for number in numbers)
    return has_subsections and len(numbers) > 0.7 * len(lines)


def _has_letter_markers(lines: list[str]) -> bool:
    """Return whether `A.` is a list marker and not an initial, as in `A. niger`."""
    has_first_letter = any(re.match(r"\s*[aA][.)]\s", line) for line in lines)
    return has_first_letter and any(re.match(r"\s*[1I][.)]\s|\s+[aA][.)]\s", line) for line in lines)


class OutlineParser:
    """Builds the tree under `root`, and counts the lines that are not concepts."""

    def __init__(self, source: VocabularySource) -> None:
        lines = source.sample_lines
        heading_marks = [match[1] for line in lines if (match := _HEADING.match(line))]
        has_sections = len(heading_marks) > 1 and all(re.match(r"#|\s*[-*+] ", line) for line in lines)
        self.is_markdown = source.extension in _MARKDOWN_EXTENSIONS or has_sections
        self.is_numbered = _has_section_numbers([line for line in lines if not _COMMENT.match(line)])
        self.root = OutlineNode(0, "", indent=-100)
        self.nodes: list[OutlineNode] = []
        self.skipped_count = 0
        self._source_name = source.name
        self._markers = _MARKERS | _LETTER_MARKERS if _has_letter_markers(lines) else _MARKERS
        # Markdown headings are concepts, except for a first heading that is the only one of its level.
        self._title_mark = heading_marks[0] if heading_marks and heading_marks.count(heading_marks[0]) == 1 else None
        self._stack = [self.root]

    def parse(self, lines: Iterable[str]) -> None:
        for line_number, line in enumerate(lines, start=1):
            if not line.strip() or CODE_FENCE.fullmatch(line):
                continue
            if node := self._parse_line(line_number, line.rstrip("\r\n")):
                self._add_node(node)
                continue
            self.skipped_count += 1
            if len(get_indentation(line)) > max(self._stack[-1].indent, 0):
                self._stack[-1].text_line_numbers.append(line_number)

    def _parse_line(self, line_number: int, line: str) -> OutlineNode | None:
        node = OutlineNode(line_number, "")
        if self.is_markdown and not self.is_numbered and (match := _HEADING.match(line)):
            if match[1] == self._title_mark:
                return None
            node.prefix, node.indent = match[0], len(match[1]) - 10
        elif _COMMENT.match(line):
            return None
        elif self.is_numbered:
            if not (match := _SECTION_NUMBER.match(line)):
                return None
            node.prefix, node.number, node.indent = match[0], match[1], match[1].count(".")
        else:
            indentation = get_indentation(line)
            node.style, marker = self._parse_marker(line[len(indentation) :])
            node.prefix, node.indent = indentation + marker, len(indentation.expandtabs(4))
            if self.is_markdown and not marker and (line.endswith(".") or len(line.split()) > _MAX_NAME_WORDS):
                return None
        text = line[len(node.prefix) :]
        if match := _MARKUP.fullmatch(text):
            node.opening, node.name, node.suffix = match.groups()
        else:
            node.name = text.rstrip().removesuffix(":")
            node.suffix = text[len(node.name) :]
        return node if any(character.isalnum() for character in node.name) else None

    def _parse_marker(self, text: str) -> tuple[str, str]:
        """Return the style and the text of the list marker that starts `text`."""
        for style, pattern in self._markers.items():
            if not (match := pattern.match(text)):
                continue
            if style == "dashes":
                return f"{len(''.join(match[0].split()))} dashes", match[0]
            previous_letter = chr(ord(text[0]) - 1) + text[1]
            if not style.endswith("roman") or all(previous_letter not in node.prefix for node in self._stack):
                return style, match[0]
        return "", ""

    def _add_node(self, node: OutlineNode) -> None:
        stack, outdented_node = self._stack, None
        while stack[-1].indent > node.indent:
            outdented_node = stack.pop()
        location = f"Line {node.line_number} of {self._source_name}"
        if outdented_node and stack[-1].indent < node.indent >= 0:
            raise InputError(
                f"{location} is indented less than line {outdented_node.line_number}, but matches no outer level. "
                "Align it with the lines of its level."
            )
        while stack[-1].indent == node.indent and self._ends_level(node):
            stack.pop()
        if node.number and (parent_number := node.number.rpartition(".")[0]) != stack[-1].number:
            raise InputError(
                f"{location} is numbered {node.number}, but does not follow {parent_number}. "
                "Correct its number, or add the missing line."
            )
        if len(stack) > MAX_DEPTH:
            raise InputError(f"{location} is over {MAX_DEPTH} levels deep. Check the file.")
        node.parent = stack[-1]
        node.parent.children.append(node)
        stack.append(node)
        self.nodes.append(node)

    def _ends_level(self, node: OutlineNode) -> bool:
        """Return whether `node` has no marker, or continues a list that is open at its indentation."""
        return not node.style or any((other.indent, other.style) == (node.indent, node.style) for other in self._stack)
