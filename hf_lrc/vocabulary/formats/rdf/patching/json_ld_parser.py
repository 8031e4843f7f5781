"""Finds the JSON value that states each triple of a JSON-LD document."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_lrc.utils.json_spans import JsonNode, parse_json_spans
from hf_lrc.vocabulary.formats.rdf.patching.document import LABELED_NODE_PREFIX, iter_anonymous_nodes
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_context import Context, TermDefinition
from hf_lrc.vocabulary.formats.rdf.terms import RDF, RDF_TYPE, XSD, Literal, Statement, Term, make_literal


class Occurrence(NamedTuple):
    """A statement, and the JSON `value` under `member` that states it.

    Attributes:
        context: The context in which `value` is expanded.
        text_node: The string that holds the IRI or the text of the value, if there is one.
        embedded_node: The node object that `value` is.
        is_reverse: `value` is the subject, and the enclosing node object is the object.
    """

    statement: Statement
    member: JsonNode
    value: JsonNode
    context: Context
    text_node: JsonNode | None = None
    embedded_node: "NodeObject | None" = None
    is_reverse: bool = False


@dataclass(slots=True, eq=False)
class NodeObject:
    """A JSON object that describes `subject`.

    Attributes:
        outer_context: The context that it inherits.
        context: The context of its keys.
        owner: The node object in which it is embedded as a value. None at the top level of a graph.
    """

    subject: str
    graph: str
    json: JsonNode
    outer_context: Context
    context: Context
    owner: "NodeObject | None"
    id_node: JsonNode | None = None
    occurrences: list[Occurrence] = field(default_factory=list)


class _Value(NamedTuple):
    term: Term
    json: JsonNode
    text_node: JsonNode | None = None
    embedded_node: NodeObject | None = None


class JsonLdParser:
    """Parses `text` on construction.

    Attributes:
        spellings: The first string that stands for each IRI as a subject or an object.
    """

    def __init__(self, text: str) -> None:
        self.root = parse_json_spans(text)
        self.statements: list[Statement] = []
        self.nodes: list[NodeObject] = []
        self.spellings: dict[str, str] = {}
        self._text = text
        self._anonymous_nodes = iter_anonymous_nodes()
        self._contexts: dict[tuple[Context, str], Context] = {}
        self._parse_graph(self.root, Context(), "")

    def get_scoped_context(self, context: Context, key: str, propagates: bool = True) -> Context:
        """Return `context` with the scoped context of the term `key` applied."""
        if not (local_contexts := context.get_definition(key).scoped_contexts):
            return context
        cache_key = (context, f"{propagates} {key}")
        if cache_key not in self._contexts:
            self._contexts[cache_key] = context.extend(local_contexts, propagates)
        return self._contexts[cache_key]

    def _parse_graph(self, value: JsonNode, context: Context, graph: str) -> None:
        for item in value.children if value.kind == "array" else [value]:
            if item.kind == "object":
                self._parse_node(item, context, graph, None)

    def _expand_reference(self, text: str, context: Context, uses_vocabulary: bool = False) -> str:
        iri = context.expand_iri(text, uses_vocabulary)
        if iri.startswith("_:"):
            return LABELED_NODE_PREFIX + iri[2:]
        self.spellings.setdefault(iri, text)
        return iri

    def _parse_node(
        self, value: JsonNode, outer_context: Context, graph: str, owner: NodeObject | None, subject: str | None = None
    ) -> NodeObject:
        context = outer_context
        if local_context := value.get_member("@context"):
            cache_key = (context, self._text[local_context.start : local_context.end])
            if cache_key not in self._contexts:
                self._contexts[cache_key] = context.extend(json.loads(cache_key[1]))
            context = self._contexts[cache_key]
        type_context, keywords = context, _index_keywords(value, context)
        type_items = _list_items(keywords["@type"]) if "@type" in keywords else []
        for name in sorted(item.text for item in type_items):
            context = self.get_scoped_context(context, name, propagates=False)
        if id_node := keywords.get("@id"):
            subject = self._expand_reference(id_node.text, context)
        node = NodeObject(subject or next(self._anonymous_nodes), graph, value, outer_context, context, owner, id_node)
        self.nodes.append(node)
        for item in type_items:
            statement = Statement(node.subject, RDF_TYPE, self._expand_reference(item.text, type_context, True), graph)
            self._add_occurrence(node, Occurrence(statement, keywords["@type"], item, type_context, item))
        self._parse_members(node, value)
        if "@graph" in keywords:
            is_wrapper = value is self.root and not node.occurrences and id_node is None
            self._parse_graph(keywords["@graph"], context, graph if is_wrapper else node.subject)
        if "@included" in keywords:
            self._parse_graph(keywords["@included"], context, graph)
        return node

    def _add_occurrence(self, node: NodeObject, occurrence: Occurrence) -> None:
        node.occurrences.append(occurrence)
        self.statements.append(occurrence.statement)

    def _parse_members(self, node: NodeObject, container: JsonNode, is_reverse: bool = False) -> None:
        for member in container.children:
            definition = node.context.get_definition(member.key or "")
            if definition.iri == "@reverse":
                self._parse_members(node, member, is_reverse=True)
            elif definition.iri == "@nest":
                for item in _list_items(member):
                    self._parse_members(node, item)
            elif definition.iri and not definition.iri.startswith("@"):
                context = self.get_scoped_context(node.context, member.key or "")
                is_reversed = is_reverse != definition.is_reverse
                for term, value, text_node, embedded_node in self._parse_member(node, member, definition, context):
                    subject, target = (str(term), node.subject) if is_reversed else (node.subject, term)
                    statement = Statement(subject, definition.iri, target, node.graph)
                    occurrence = Occurrence(statement, member, value, context, text_node, embedded_node, is_reversed)
                    self._add_occurrence(node, occurrence)

    def _parse_member(
        self, node: NodeObject, member: JsonNode, definition: TermDefinition, context: Context
    ) -> list[_Value]:
        if definition.value_type == "@json":
            return [_Value(Literal("", datatype=RDF + "JSON"), member)]
        containers = definition.containers
        if member.kind != "object" or not {"@language", "@index", "@id"}.intersection(containers):
            values = self._parse_values(node, member, definition, context)
            is_list = "@list" in containers and "@list" not in _index_keywords(member, context)
            return [_Value(self._add_list(values, node.graph), member)] if is_list else values
        values = []
        for entry in member.children:
            key = "" if context.get_definition(entry.key or "").iri == "@none" else entry.key or ""
            if "@language" in containers:
                values += self._parse_values(node, entry, TermDefinition(definition.iri, language=key), context)
            elif "@id" in containers and key and entry.kind == "object":
                embedded = self._parse_node(entry, context, node.graph, node, self._expand_reference(key, context))
                values.append(_Value(embedded.subject, entry, None, embedded))
            else:
                values += self._parse_values(node, entry, definition, context)
        return values

    def _parse_values(
        self, node: NodeObject, value: JsonNode, definition: TermDefinition, context: Context
    ) -> list[_Value]:
        if value.kind == "array":
            return [other for item in value.children for other in self._parse_values(node, item, definition, context)]
        if value.kind != "object":
            term = self._parse_scalar(value, definition, context)
            return [] if term is None else [_Value(term, value, value if value.kind == "string" else None)]
        keywords = _index_keywords(value, context)
        if "@value" in keywords:
            text_node = keywords["@value"]
            datatype = context.expand_iri(keywords["@type"].text, True) if "@type" in keywords else ""
            language = keywords["@language"].text if "@language" in keywords else ""
            term = self._parse_scalar(text_node, TermDefinition(None, datatype, language), context)
            return [] if term is None else [_Value(term, value, text_node if text_node.kind == "string" else None)]
        if "@set" in keywords:
            return self._parse_values(node, keywords["@set"], definition, context)
        if "@list" in keywords:
            items = self._parse_values(node, keywords["@list"], definition, context)
            return [_Value(self._add_list(items, node.graph), value)]
        is_reference = len(value.children) == 1 and "@id" in keywords
        embedded = self._parse_node(value, context if is_reference else context.previous or context, node.graph, node)
        if is_reference:
            self.nodes.pop()
            return [_Value(embedded.subject, value, embedded.id_node)]
        return [_Value(embedded.subject, value, None, embedded)]

    def _parse_scalar(self, value: JsonNode, definition: TermDefinition, context: Context) -> Term | None:
        value_type = definition.value_type
        datatype = "" if value_type.startswith("@") else value_type
        if value.kind == "string":
            if value_type in ("@id", "@vocab"):
                return self._expand_reference(value.text, context, value_type == "@vocab")
            return make_literal(value.text, "" if datatype else context.get_language(definition), datatype)
        if value.text == "null":
            return None
        if value.kind != "literal" or value.text in ("true", "false"):
            return make_literal(value.text, datatype=datatype or XSD + "boolean")
        return make_literal(value.text, datatype=datatype or XSD + ("double" if float(value.text) % 1 else "integer"))

    def _add_list(self, items: list[_Value], graph: str) -> str:
        head = RDF + "nil"
        for item in reversed(items):
            head, tail = next(self._anonymous_nodes), head
            self.statements.append(Statement(head, RDF + "first", item.term, graph))
            self.statements.append(Statement(head, RDF + "rest", tail, graph))
        return head


def _list_items(value: JsonNode) -> list[JsonNode]:
    return value.children if value.kind == "array" else [value]


def _index_keywords(value: JsonNode, context: Context) -> dict[str, JsonNode]:
    """Return the members of `value` whose key is a keyword or an alias of one, by keyword."""
    keywords = {}
    for member in value.children:
        key = member.key or ""
        if (keyword := context.terms[key].iri if key in context.terms else key) and keyword.startswith("@"):
            keywords[keyword] = member
    return keywords
