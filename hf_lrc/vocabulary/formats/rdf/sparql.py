"""Writes the changes of a graph as a SPARQL 1.1 Update request."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.formats.rdf.editing.changes import ANNOTATION_PROPERTIES, GraphDiff
from hf_lrc.vocabulary.formats.rdf.graph import OPAQUE_DATATYPE, StatementGraph
from hf_lrc.vocabulary.formats.rdf.terms import (
    Literal,
    Statement,
    Term,
    convert_iri_to_id,
    is_absolute_iri,
    is_blank_node,
    is_new_blank_node,
    quote_string,
)

_SOURCE_PROPERTIES = {properties[0] for properties in ANNOTATION_PROPERTIES}
_INVALID_IRI_CHARACTER = re.compile(r'[\x00-\x20<>"{}|^`\\]')
_BASE_COMMENT = "# The vocabulary has relative IRIs. Add BASE <...> with the IRI that it was loaded under.\n"


def format_sparql_update(graph: StatementGraph, diff: GraphDiff) -> str:
    """Return a request that applies `diff` to a store that holds `graph`."""
    return _UpdateWriter(graph).format_request(diff)


class _UpdateWriter:
    """A request cannot name an existing blank node, so each is a variable that the statements around it bind."""

    def __init__(self, graph: StatementGraph) -> None:
        self._graph = graph
        self._variables: dict[str, str] = {}
        self._has_relative_iris = False

    def format_request(self, diff: GraphDiff) -> str:
        deletions, insertions = diff.list_deletions(), diff.list_insertions()
        components = self._find_components([*deletions, *insertions])
        # Similar blank nodes of one concept are matched in one operation, so that none matches another's result.
        owners = {}
        patterns = defaultdict(list)
        new_objects = defaultdict(list)
        for statement in insertions:
            if is_new_blank_node(statement.object):
                new_objects[statement.subject].append(str(statement.object))
        for nodes, statements in components:
            owner = _find_owner(statements)
            new_nodes = [new_node for node in nodes for new_node in new_objects.get(node, ())]
            patterns[owner].append(self._format_pattern(nodes, new_nodes, statements))
            owners.update(dict.fromkeys((*nodes, *new_nodes), owner))
        deleted, inserted = _group_by_owner(deletions, owners), _group_by_owner(insertions, owners)
        operations = []
        for owner, alternatives in patterns.items():
            where_clause = "WHERE {\n" + "  UNION\n".join(alternatives) + "}"
            clauses = [self._format_clause("DELETE", deleted[owner]), self._format_clause("INSERT", inserted[owner])]
            operations.append("\n".join(filter(None, [*clauses, where_clause])))
        operations.append(self._format_clause("DELETE DATA", deleted[None]))
        operations.append(self._format_clause("INSERT DATA", inserted[None]))
        request = " ;\n".join(filter(None, operations)) + "\n"
        return _BASE_COMMENT + request if self._has_relative_iris else request

    def _find_components(self, changed: list[Statement]) -> Iterator[tuple[list[str], list[Statement]]]:
        """Yield each connected set of existing blank nodes that `changed` mentions, with all their statements."""
        visited = set()
        for statement in changed:
            for start_node in _list_existing_blank_nodes(statement):
                if start_node in visited:
                    continue
                visited.add(start_node)
                nodes = [start_node]
                statements: dict[Statement, None] = {}
                for node in nodes:
                    for other in (*self._graph.by_object.get(node, ()), *self._graph.by_subject.get(node, ())):
                        statements[other] = None
                        neighbors = [name for name in _list_existing_blank_nodes(other) if name not in visited]
                        visited.update(neighbors)
                        nodes += neighbors
                yield nodes, list(statements)

    def _format_pattern(self, nodes: list[str], new_nodes: list[str], statements: list[Statement]) -> str:
        """Return a graph pattern. It binds `new_nodes`, which a template would create once per alternative."""
        # A JSON-LD key that the context does not define is parsed as a relative predicate, but no store has it.
        lines = [self._format_statement(other) for other in statements if is_absolute_iri(other.predicate)]
        lines += [f"FILTER isBlank({self._format_term(node)})" for node in nodes]
        lines += [f"BIND (BNODE() AS {self._get_variable(node)})" for node in new_nodes]
        return "  {\n" + "".join(f"    {line}\n" for line in lines) + "  }\n"

    def _format_clause(self, keyword: str, statements: list[Statement]) -> str:
        lines = dict.fromkeys(f"  {self._format_statement(statement)}\n" for statement in statements)
        return f"{keyword} {{\n{''.join(lines)}}}" if lines else ""

    def _format_statement(self, statement: Statement) -> str:
        triple = " ".join(map(self._format_term, statement[:3])) + " ."
        if is_blank_node(statement.graph):
            raise InputError(
                "An edited statement is in a graph that is named by a blank node, which SPARQL cannot address. "
                "Give the graph an IRI."
            )
        return f"GRAPH {self._format_term(statement.graph)} {{ {triple} }}" if statement.graph else triple

    def _get_variable(self, node: str) -> str:
        return self._variables.setdefault(node, f"?node{len(self._variables) + 1}")

    def _format_term(self, term: Term) -> str:
        if isinstance(term, Literal):
            return self._format_literal(term)
        if is_new_blank_node(term) and term not in self._variables:
            return "_:new" + term.rpartition(":")[2]
        if is_blank_node(term):
            return self._get_variable(term)
        if _INVALID_IRI_CHARACTER.search(term):
            raise InputError(f"SPARQL cannot express the invalid IRI {term!r}. Percent-encode it in the vocabulary.")
        reference = convert_iri_to_id(term)
        self._has_relative_iris |= not is_absolute_iri(reference)
        return f"<{reference}>"

    def _format_literal(self, literal: Literal) -> str:
        if literal.datatype == OPAQUE_DATATYPE:
            raise InputError(f"SPARQL 1.1 cannot express the term {literal.text!r:.200}. Make that edit by hand.")
        # SPARQL decodes \u before it parses strings, so a literal backslash must not be followed by a plain "u".
        text = re.sub(r"(\\\\)([uU])", lambda match: f"{match[1]}\\u{ord(match[2]):04X}", quote_string(literal.text))
        if literal.language:
            return f"{text}@{literal.language}"
        return f"{text}^^{self._format_term(literal.datatype)}" if literal.datatype else text


def _list_existing_blank_nodes(statement: Statement) -> list[str]:
    terms = dict.fromkeys((statement.subject, statement.object))
    return [str(term) for term in terms if is_blank_node(term) and not is_new_blank_node(term)]


def _find_owner(statements: list[Statement]) -> str:
    """Return the named resource that the blank nodes of `statements` describe or annotate."""
    for statement in statements:
        if not is_blank_node(statement.subject):
            return statement.subject
        if statement.predicate in _SOURCE_PROPERTIES:
            return str(statement.object)
    return statements[0].subject


def _group_by_owner(
    statements: Iterable[Statement], owners: Mapping[str, str]
) -> defaultdict[str | None, list[Statement]]:
    """Group statements by the node whose pattern binds them. The key None needs no pattern."""
    groups = defaultdict(list)
    for statement in statements:
        groups[owners.get(statement.subject) or owners.get(str(statement.object))].append(statement)
    return groups
