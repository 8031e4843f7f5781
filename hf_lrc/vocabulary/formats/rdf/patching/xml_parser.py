"""Finds the element or attribute that states each triple of an RDF/XML document."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_lrc.vocabulary.formats.rdf.patching.document import (
    LABELED_NODE_PREFIX,
    iter_anonymous_nodes,
)
from hf_lrc.vocabulary.formats.rdf.patching.iris import resolve_iri
from hf_lrc.vocabulary.formats.rdf.patching.xml_tree import Element, XmlTree
from hf_lrc.vocabulary.formats.rdf.terms import RDF, RDF_TYPE, Literal, Statement, Term, make_literal

_SYNTAX_ATTRIBUTES = {RDF + name: name for name in ("about", "ID", "nodeID", "resource", "datatype", "parseType")}


class Occurrence(NamedTuple):
    """A statement, and the element that states it.

    Attributes:
        attribute: The name of the property attribute that states it. None for a property element.
        nested_node: The description of the object inside the property element.
        reifier: The IRI that the property element's `rdf:ID` gives the statement.
    """

    statement: Statement
    element: Element
    attribute: str | None = None
    nested_node: "Description | None" = None
    reifier: str | None = None


@dataclass(slots=True, eq=False)
class Description:
    """An element that holds statements about `subject`.

    Attributes:
        type_statement: The statement that the name of a typed node element makes.
        is_node_element: False for a property element that has `rdf:parseType="Resource"` or property attributes.
    """

    subject: str
    element: Element
    is_node_element: bool = True
    type_statement: Statement | None = None
    occurrences: list[Occurrence] = field(default_factory=list)

    def list_statements(self) -> list[Statement]:
        statements = [occurrence.statement for occurrence in self.occurrences]
        return [self.type_statement, *statements] if self.type_statement else statements


class XmlParser:
    """Parses `text` on construction.

    Attributes:
        container: The `rdf:RDF` element, or None if the root is a node element.
        references: For each IRI, the first element and attribute that refer to it.
    """

    def __init__(self, text: str) -> None:
        self.tree = XmlTree(text)
        self.statements: list[Statement] = []
        self.descriptions: list[Description] = []
        self.references: dict[str, tuple[Element, str]] = {}
        self._anonymous_nodes = iter_anonymous_nodes()
        root = self.tree.root
        self.container = root if root.scope.expand_name(root.name) == RDF + "RDF" else None
        for element in root.children if self.container else [root]:
            self._parse_node_element(element)

    def _get_node(self, element: Element, names: dict[str, str], reference_key: str) -> str:
        if reference_key in names:
            iri = resolve_iri(element.attributes[names[reference_key]], element.scope.base)
            self.references.setdefault(iri, (element, names[reference_key]))
            return iri
        if "nodeID" in names:
            return LABELED_NODE_PREFIX + element.attributes[names["nodeID"]]
        return next(self._anonymous_nodes)

    def _parse_node_element(self, element: Element) -> Description:
        names, property_names = split_attributes(element)
        if "ID" in names:
            subject = resolve_iri("#" + element.attributes[names["ID"]], element.scope.base)
        else:
            subject = self._get_node(element, names, "about")
        description = self._parse_description(Description(subject, element), property_names)
        if (type_iri := element.scope.expand_name(element.name)) != RDF + "Description":
            description.type_statement = Statement(subject, RDF_TYPE, type_iri)
            self.statements.append(description.type_statement)
        return description

    def _parse_description(self, description: Description, property_names: list[str]) -> Description:
        self.descriptions.append(description)
        element = description.element
        for name in property_names:
            predicate, text = element.scope.expand_name(name), element.attributes[name]
            value: Term = make_literal(text, element.scope.language)
            if predicate == RDF_TYPE:
                value = resolve_iri(text, element.scope.base)
            self.statements.append(Statement(description.subject, predicate, value))
            description.occurrences.append(Occurrence(self.statements[-1], element, name))
        item_numbers = itertools.count(1)
        for child in element.children:
            predicate = child.scope.expand_name(child.name)
            if predicate == RDF + "li":
                predicate = f"{RDF}_{next(item_numbers)}"
            description.occurrences.append(self._parse_property_element(child, description.subject, predicate))
        return description

    def _parse_property_element(self, element: Element, subject: str, predicate: str) -> Occurrence:
        names, property_names = split_attributes(element)
        parse_type = element.attributes[names["parseType"]] if "parseType" in names else None
        nested_node = None
        value: Term
        if parse_type == "Resource":
            value = next(self._anonymous_nodes)
            nested_node = self._parse_description(Description(value, element, False), [])
        elif parse_type == "Collection":
            value = self._parse_collection(element)
        elif parse_type:
            value = Literal(element.text, datatype=RDF + "XMLLiteral")
        elif element.children:
            nested_node = self._parse_node_element(element.children[0])
            value = nested_node.subject
        elif "resource" in names or "nodeID" in names or property_names:
            value = self._get_node(element, names, "resource")
            if property_names:
                nested_node = self._parse_description(Description(value, element, False), property_names)
        elif "datatype" in names:
            value = make_literal(element.text, datatype=self._get_node(element, names, "datatype"))
        else:
            value = make_literal(element.text, element.scope.language)
        statement = Statement(subject, predicate, value)
        self.statements.append(statement)
        reifier = None
        if "ID" in names:
            reifier = resolve_iri("#" + element.attributes[names["ID"]], element.scope.base)
            self.statements += list_reification_statements(reifier, statement)
        return Occurrence(statement, element, None, nested_node, reifier)

    def _parse_collection(self, element: Element) -> str:
        items = [self._parse_node_element(child).subject for child in element.children]
        head = RDF + "nil"
        for item in reversed(items):
            head, tail = next(self._anonymous_nodes), head
            self.statements += [Statement(head, RDF + "first", item), Statement(head, RDF + "rest", tail)]
        return head


def split_attributes(element: Element) -> tuple[dict[str, str], list[str]]:
    """Return the names of the RDF syntax attributes by local name, and the names of the property attributes."""
    syntax_names, property_names = {}, []
    for name in element.attributes:
        if not name.startswith("xml"):
            if local_name := _SYNTAX_ATTRIBUTES.get(element.scope.expand_name(name)):
                syntax_names[local_name] = name
            else:
                property_names.append(name)
    return syntax_names, property_names


def list_reification_statements(reifier: str, statement: Statement) -> list[Statement]:
    """Return the `rdf:subject`, `rdf:predicate`, `rdf:object` and `rdf:type` statements that `rdf:ID` implies."""
    return [
        Statement(reifier, RDF + "subject", statement.subject),
        Statement(reifier, RDF + "predicate", statement.predicate),
        Statement(reifier, RDF + "object", statement.object),
        Statement(reifier, RDF_TYPE, RDF + "Statement"),
    ]
