"""Parses XML into elements with character offsets and with the scope that each inherits."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from hf_lrc.vocabulary.formats.rdf.parsing import get_declaration_length
from hf_lrc.vocabulary.formats.rdf.patching.document import PatchError
from hf_lrc.vocabulary.formats.rdf.patching.iris import resolve_iri
from hf_lrc.vocabulary.formats.rdf.terms import DEFAULT_BASE

_START_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")


class Scope(NamedTuple):
    """The namespaces by prefix (the default one has the key ""), `xml:base` and `xml:lang` that are in effect."""

    namespaces: dict[str, str]
    base: str
    language: str

    def expand_name(self, name: str) -> str:
        prefix, _, local_name = name.rpartition(":")
        return self.namespaces.get(prefix, "") + local_name


class AttributeSpan(NamedTuple):
    """`start` includes the leading whitespace. The value's range excludes its quote characters."""

    start: int
    value_start: int
    value_end: int


@dataclass(slots=True, eq=False)
class Element:
    """`text[content_start:content_end]` is the content. Both equal `end` for an empty-element tag."""

    name: str
    attributes: dict[str, str]
    scope: Scope
    parent: "Element | None"
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    @property
    def is_empty_tag(self) -> bool:
        return self.content_start == self.end

    def find_attribute_span(self, text: str, name: str) -> AttributeSpan:
        for match in _ATTRIBUTE.finditer(text, self.start, self.content_start):
            if match[1] == name:
                return AttributeSpan(match.start(), match.start(2) + 1, match.end(2) - 1)
        raise PatchError(f"the attribute {name} is a default value from the DTD")


class XmlTree:
    """Parses `text` on construction.

    Attributes:
        entities: The replacement text of each internal entity.
    """

    def __init__(self, text: str) -> None:
        self.entities: dict[str, str] = {}
        self._text = text
        self._offset = get_declaration_length(text)
        self._data = text[self._offset :].encode()
        self._byte_offset = 0
        self._document = self._current = Element("", {}, Scope({}, DEFAULT_BASE, ""), None, 0, 0)
        self._text_pieces: list[str] = []
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._end_element
        self._parser.CharacterDataHandler = self._text_pieces.append
        self._parser.EntityDeclHandler = self._declare_entity
        try:
            self._parser.Parse(self._data, True)
        except expat.ExpatError as error:
            raise PatchError(f"it is not well-formed XML ({error})") from None
        self.root = self._document.children[0]

    def _declare_entity(self, name: str, _is_parameter: bool, value: str | None, *_identifiers: str | None) -> None:
        self.entities.setdefault(name, value or "")

    def _get_event_offset(self) -> int:
        """Convert expat's byte index, which never decreases, to a character offset."""
        byte_offset = self._parser.CurrentByteIndex
        self._offset += len(self._data[self._byte_offset : byte_offset].decode())
        self._byte_offset = byte_offset
        return self._offset

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        start = self._get_event_offset()
        if (tag := _START_TAG.match(self._text, start)) is None:
            raise PatchError(f"the element <{name}> comes from an entity")
        parent = self._current
        self._current = Element(name, attributes, _derive_scope(parent.scope, attributes), parent, start, tag.end())
        parent.children.append(self._current)
        self._text_pieces.clear()

    def _end_element(self, _name: str) -> None:
        element = self._current
        if self._text[element.content_start - 2] == "/":
            element.content_end = element.end = element.content_start
        else:
            element.content_end = self._get_event_offset()
            element.end = self._text.index(">", element.content_end) + 1
            if not element.children:
                element.text = "".join(self._text_pieces)
        self._current = element.parent or self._document


def _derive_scope(scope: Scope, attributes: dict[str, str]) -> Scope:
    for name, value in attributes.items():
        if name == "xml:lang":
            scope = Scope(scope.namespaces, scope.base, value)
        elif name == "xml:base":
            scope = scope._replace(base=resolve_iri(value, scope.base))
        elif name == "xmlns" or name.startswith("xmlns:"):
            scope = scope._replace(namespaces={**scope.namespaces, name[6:]: value})
    return scope
