"""Formats new RDF/XML elements as a document formats similar ones."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple
from xml.sax.saxutils import escape

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.formats.rdf.patching.document import PatchError, get_blank_node_label, group_by_predicate
from hf_lrc.vocabulary.formats.rdf.patching.iris import IriSpellings, list_iri_references, resolve_iri
from hf_lrc.vocabulary.formats.rdf.patching.text_patch import get_indentation, get_leading_whitespace, has_line_break
from hf_lrc.vocabulary.formats.rdf.patching.xml_parser import Description, XmlParser, split_attributes
from hf_lrc.vocabulary.formats.rdf.patching.xml_tree import Element, Scope
from hf_lrc.vocabulary.formats.rdf.terms import (
    RDF,
    RDF_TYPE,
    STANDARD_PREFIXES,
    XSD,
    Literal,
    Statement,
    Term,
    is_blank_node,
)

_INVALID_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LOCAL_NAME = re.compile(r"[^\W\d][\w.-]*$")
_TEXT_ESCAPES = {"\r": "&#13;"}
_ATTRIBUTE_ESCAPES = {'"': "&quot;", "'": "&apos;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


class Layout(NamedTuple):
    """The whitespace before an element, and what each further level of nesting adds to it."""

    whitespace: str
    indentation_step: str

    def indent(self) -> "Layout":
        return self._replace(whitespace=self.whitespace + self.indentation_step)


class _StartTag:
    """A start tag under construction, which declares the namespaces that it lacks."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.attributes: list[str] = []

    def qualify_name(self, iri: str, is_attribute: bool = False) -> str:
        for prefix, namespace in self.scope.namespaces.items():
            local_name = iri[len(namespace) :]
            if iri.startswith(namespace) and _LOCAL_NAME.match(local_name) and (prefix or not is_attribute):
                return f"{prefix}:{local_name}" if prefix else local_name
        if (match := _LOCAL_NAME.search(iri)) is None:
            raise PatchError(f"the IRI {iri} cannot be written as an XML name")
        namespace = iri[: match.start()]
        prefix = next((prefix for prefix, other in STANDARD_PREFIXES.items() if other == namespace), "ns")
        while prefix in self.scope.namespaces:
            prefix += "1"
        self.scope = self.scope._replace(namespaces={**self.scope.namespaces, prefix: namespace})
        self.attributes.append(f' xmlns:{prefix}="{escape(namespace, _ATTRIBUTE_ESCAPES)}"')
        return f"{prefix}:{match[0]}"

    def add_rdf_attribute(self, local_name: str, escaped_value: str) -> None:
        name = self.qualify_name(RDF + local_name, is_attribute=True)
        self.attributes.append(f' {name}="{escaped_value}"')


class XmlStyle:
    """`reifiers` has the IRI that a new statement gets through `rdf:ID`, if any."""

    def __init__(
        self,
        text: str,
        parser: XmlParser,
        encoding: str,
        new_blank_nodes: Mapping[Term, list[Statement]],
        reifiers: Mapping[Statement, str],
    ) -> None:
        self._text, self._parser, self._encoding = text, parser, encoding
        self._new_blank_nodes, self._reifiers = new_blank_nodes, reifiers
        self._empty_tag_end = " />" if 2 * text.count(" />") > text.count("/>") else "/>"
        self._literal_models: dict[tuple[str, str], Element] = {}
        self._language_spellings: dict[str, str] = {}
        self._element_types: set[Term] = set()
        for description in parser.descriptions:
            if description.type_statement:
                self._element_types.add(description.type_statement.object)
            for statement, element, attribute, *_ in description.occurrences:
                if isinstance(statement.object, Literal) and attribute is None:
                    self._literal_models[statement.predicate, statement.object.language] = element
                    self._language_spellings[statement.object.language] = element.scope.language

    def get_child_layout(self, element: Element) -> Layout:
        """Return the layout of the children of `element`."""
        whitespace = get_leading_whitespace(self._text, element.start)
        if element.children:
            whitespace = get_leading_whitespace(self._text, element.children[-1].start)
            return Layout(_keep_last_line(whitespace), self._indentation_step if has_line_break(whitespace) else "")
        step = self._indentation_step if has_line_break(whitespace) else ""
        return Layout(_keep_last_line(whitespace) + step, step)

    @cached_property
    def _indentation_step(self) -> str:
        for description in self._parser.descriptions:
            element = description.element
            if element.children:
                outer, inner = (
                    get_indentation(get_leading_whitespace(self._text, start))
                    for start in (element.start, element.children[0].start)
                )
                if len(inner) > len(outer):
                    return inner[len(outer) :]
        return ""

    def escape_text(self, text: str, is_attribute: bool = False) -> str:
        if match := _INVALID_CHARACTER.search(text):
            raise InputError(
                f"XML cannot hold the character U+{ord(match[0]):04X} of {text!r:.200}. Remove it from the review."
            )
        escaped = escape(text, _ATTRIBUTE_ESCAPES if is_attribute else _TEXT_ESCAPES)
        return escaped.encode(self._encoding, "xmlcharrefreplace").decode(self._encoding)

    def format_reference(self, iri: str, scope: Scope) -> str:
        """Return the escaped attribute value that refers to `iri`."""
        for candidate in self._spellings.iter_candidates(iri):
            reference = re.sub(r"&([^;&]+);", lambda match: self._parser.tree.entities.get(match[1], "&"), candidate)
            if resolve_iri(reference, scope.base) == iri and self.escape_text(reference, True) == reference:
                return candidate
        return self.escape_text(list_iri_references(iri, scope.base)[0], is_attribute=True)

    @cached_property
    def _spellings(self) -> IriSpellings:
        spellings = {}
        for iri, (element, name) in self._parser.references.items():
            span = element.find_attribute_span(self._text, name)
            spellings[iri] = self._text[span.value_start : span.value_end]
        return IriSpellings(spellings)

    def format_node_element(
        self, statements: list[Statement], scope: Scope, layout: Layout, model: Description | None = None
    ) -> str:
        """Return a node element for `statements`, which have one subject, in the property order of `model`."""
        tag, subject = _StartTag(scope), statements[0].subject
        type_statement = next(self._iter_element_types(statements), None)
        name = tag.qualify_name(str(type_statement.object) if type_statement else RDF + "Description")
        if subject not in self._new_blank_nodes:
            self._add_node_attribute(tag, "about", subject)
        order = [RDF_TYPE, *(occurrence.statement.predicate for occurrence in model.occurrences)] if model else []
        groups = group_by_predicate((other for other in statements if other is not type_statement), order)
        content = self.format_children(
            (other for group in groups.values() for other in group), tag.scope, layout.indent()
        )
        return f"<{name}{''.join(tag.attributes)}>{content}{_keep_last_line(layout.whitespace)}</{name}>"

    def _iter_element_types(self, statements: list[Statement]) -> Iterator[Statement]:
        """Yield the type statements that the document's style writes as the name of a node element."""
        for statement in statements:
            if statement.predicate == RDF_TYPE and statement.object in self._element_types:
                yield statement

    def format_children(self, statements: Iterable[Statement], scope: Scope, layout: Layout) -> str:
        whitespace = _keep_last_line(layout.whitespace)
        return "".join(whitespace + self.format_property_element(other, scope, layout) for other in statements)

    def format_property_element(self, statement: Statement, scope: Scope, layout: Layout) -> str:
        tag, value = _StartTag(scope), statement.object
        name = tag.qualify_name(statement.predicate)
        if reifier := self._reifiers.get(statement):
            tag.add_rdf_attribute("ID", self.escape_text(reifier.rpartition("#")[2], is_attribute=True))
        if isinstance(value, Literal):
            self._add_literal_attributes(tag, statement.predicate, value)
            content = self.escape_text(value.text)
        elif value in self._new_blank_nodes:
            node = self.format_node_element(self._new_blank_nodes[value], tag.scope, layout.indent())
            content = layout.indent().whitespace + node + layout.whitespace
        else:
            self._add_node_attribute(tag, "resource", value)
            return f"<{name}{''.join(tag.attributes)}{self._empty_tag_end}"
        return f"<{name}{''.join(tag.attributes)}>{content}</{name}>"

    def _add_node_attribute(self, tag: _StartTag, local_name: str, node: str) -> None:
        if is_blank_node(node):
            tag.add_rdf_attribute("nodeID", get_blank_node_label(node))
        else:
            tag.add_rdf_attribute(local_name, self.format_reference(node, tag.scope))

    def _add_literal_attributes(self, tag: _StartTag, predicate: str, literal: Literal) -> None:
        model = self._literal_models.get((predicate, literal.language))
        datatype = literal.datatype
        if not literal.language and model and "datatype" in split_attributes(model)[0]:
            datatype = datatype or XSD + "string"
        if datatype:
            tag.add_rdf_attribute("datatype", self.format_reference(datatype, tag.scope))
        elif literal.language != tag.scope.language.lower() or (model and "xml:lang" in model.attributes):
            language = self._language_spellings.get(literal.language, literal.language) if literal.language else ""
            tag.attributes.append(f' xml:lang="{self.escape_text(language, is_attribute=True)}"')


def _keep_last_line(whitespace: str) -> str:
    """Return `whitespace` without its blank lines."""
    match = re.search(r"(?:\r\n|\r|\n)[ \t]*\Z", whitespace)
    return match[0] if match else whitespace
