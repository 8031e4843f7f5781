"""Collects changes of statements, and keeps the annotations of those statements consistent."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.formats.rdf.graph import OPAQUE_DATATYPE, StatementGraph
from hf_lrc.vocabulary.formats.rdf.roles import Role
from hf_lrc.vocabulary.formats.rdf.terms import (
    NEW_BLANK_NODE_PREFIX,
    OWL,
    RDF,
    Literal,
    Statement,
    Term,
    is_blank_node,
    is_new_blank_node,
    quote_string,
)

# The properties with which an OWL axiom annotation and an RDF reification name a subject, a predicate and an object.
ANNOTATION_PROPERTIES = (
    (OWL + "annotatedSource", OWL + "annotatedProperty", OWL + "annotatedTarget"),
    (RDF + "subject", RDF + "predicate", RDF + "object"),
)


class GraphLocation(NamedTuple):
    graph: str
    file_index: int

    @classmethod
    def from_statement(cls, statement: Statement) -> "GraphLocation":
        return cls(statement.graph, statement.file_index)


class Annotation(NamedTuple):
    """The statements with which a node names the subject and the object of the statement that it annotates."""

    source: Statement
    target: Statement


@dataclass
class GraphDiff:
    """The net changes of a graph.

    Attributes:
        replaced: The new object of each statement that keeps its subject and predicate.
        last_concepts: The concept after which new subjects are written, for each location.
    """

    removed: list[Statement] = field(default_factory=list)
    replaced: dict[Statement, Term] = field(default_factory=dict)
    added: list[Statement] = field(default_factory=list)
    last_concepts: dict[GraphLocation, str] = field(default_factory=dict)

    def list_deletions(self) -> list[Statement]:
        return [*self.removed, *self.replaced]

    def list_insertions(self) -> list[Statement]:
        return [*(statement._replace(object=value) for statement, value in self.replaced.items()), *self.added]


class ChangeSet:
    """Pending changes of `graph`. Every method takes statements as they are in the unchanged graph."""

    def __init__(self, graph: StatementGraph) -> None:
        self.graph = graph
        self._results: dict[Statement, Statement | None] = {}
        self._added: dict[Statement, None] = {}
        self._released_nodes: list[str] = []
        self._blank_node_numbers = itertools.count(1)
        self._locations: dict[str, list[GraphLocation]] = {}
        self._predicate_locations: dict[str, set[GraphLocation]] = {}
        self._annotations = self._index_annotations()
        self._quoted_triples = {
            statement.object.text
            for statement in graph.statements
            if isinstance(statement.object, Literal) and statement.object.datatype == OPAQUE_DATATYPE
        }

    def create_blank_node(self) -> str:
        return f"{NEW_BLANK_NODE_PREFIX}{next(self._blank_node_numbers)}"

    def get_locations(self, subject: str) -> list[GraphLocation]:
        """Return the locations of the statements about `subject`, starting with that of its label."""
        if subject not in self._locations:
            labels = self.graph.get_outgoing(subject, Role.PREFERRED_LABEL, Role.RDFS_LABEL)
            statements = [*labels, *self.graph.by_subject.get(subject, ())] or self.graph.by_object.get(subject, [])
            self._locations[subject] = list(dict.fromkeys(map(GraphLocation.from_statement, statements)))
        return self._locations[subject]

    def set_locations(self, subject: str, locations: list[GraphLocation]) -> None:
        """Set where the statements about the new resource `subject` go."""
        self._locations[subject] = locations

    def add(self, subject: str, predicate: str, value: Term, location: GraphLocation | None = None) -> None:
        """Add a statement, by default where `subject` is described."""
        location = location or self._choose_location(subject, predicate)
        self._added[Statement(subject, predicate, value, *location)] = None

    def remove(self, statement: Statement, owns_object: bool = False) -> None:
        """Remove `statement` and its annotations.

        Args:
            statement: The statement to remove.
            owns_object: Also remove the object's description if nothing else refers to it, as for a blank node.
        """
        queue = [statement]
        for current in queue:
            if self._results.get(current, current) is not None:
                self._set_result(current, None)
                for annotation in self.get_annotations(current):
                    queue += self.graph.by_subject[annotation.source.subject]
        if owns_object and isinstance(statement.object, str):
            self._released_nodes.append(statement.object)

    def replace(self, statement: Statement, subject: str, value: Term, updates_targets: bool = True) -> None:
        """Give `statement` another subject or object. `updates_targets=False` leaves annotation targets unchanged."""
        location = GraphLocation.from_statement(statement)
        if subject != statement.subject and location not in self.get_locations(subject):
            location = self._choose_location(subject, statement.predicate)
        self._set_result(statement, Statement(subject, statement.predicate, value, *location))
        for source, target in self.get_annotations(statement):
            self._set_result(source, source._replace(object=subject))
            if updates_targets:
                self._set_result(target, target._replace(object=value))

    def get_result(self, statement: Statement) -> Statement | None:
        """Return what `statement` has become so far, or None if it is removed."""
        return self._results.get(statement, statement)

    def get_annotations(self, statement: Statement) -> list[Annotation]:
        if not self._annotations:
            return []
        key = (statement.subject, statement.predicate, self._get_target_key(statement.object))
        return self._annotations.get(key, [])

    def compute_diff(self) -> GraphDiff:
        """Return the net changes, without the additions that exist already and the removals that are added again."""
        self._remove_unreferenced_nodes()
        results = dict.fromkeys([*filter(None, self._results.values()), *self._added])
        additions = {statement: None for statement in results if statement not in self.graph.statements}
        diff = GraphDiff()
        for statement, result in self._results.items():
            if statement in results:
                continue
            self._check_not_quoted(statement)
            if result is not None and result in additions and _is_object_replacement(statement, result):
                diff.replaced[statement] = result.object
                del additions[result]
            else:
                diff.removed.append(statement)
        diff.added = list(additions)
        return diff

    def _set_result(self, statement: Statement, result: Statement | None) -> None:
        self._results[statement] = result
        if is_blank_node(statement.object):
            self._released_nodes.append(str(statement.object))

    def _choose_location(self, subject: str, predicate: str) -> GraphLocation:
        """Return the first location of `subject` that uses `predicate`, or else its first location."""
        locations = self.get_locations(subject)
        if len(locations) > 1:
            if predicate not in self._predicate_locations:
                statements = self.graph.by_predicate.get(predicate, ())
                self._predicate_locations[predicate] = set(map(GraphLocation.from_statement, statements))
            locations = [other for other in locations if other in self._predicate_locations[predicate]] or locations
        return locations[0]

    def _remove_unreferenced_nodes(self) -> None:
        retained_nodes = {statement.object for statement in self._added}
        while self._released_nodes:
            node = self._released_nodes.pop()
            references = map(self.get_result, self.graph.by_object.get(node, ()))
            if node not in retained_nodes and not any(result and result.object == node for result in references):
                for statement in self.graph.by_subject.get(node, ()):
                    self.remove(statement)

    def _index_annotations(self) -> dict[tuple[Term, Term, object], list[Annotation]]:
        annotations = defaultdict(list)
        for source_property, predicate_property, target_property in ANNOTATION_PROPERTIES:
            predicates = _index_by_subject(self.graph.by_predicate.get(predicate_property, ()))
            targets = _index_by_subject(self.graph.by_predicate.get(target_property, ()))
            for source in self.graph.by_predicate.get(source_property, ()):
                if (predicate := predicates.get(source.subject)) and (target := targets.get(source.subject)):
                    key = (source.object, predicate.object, self._get_target_key(target.object))
                    annotations[key].append(Annotation(source, target))
        return annotations

    def _get_target_key(self, term: Term) -> object:
        """Return a key that compares restrictions by content, since an axiom may repeat one as another blank node."""
        if not is_blank_node(term):
            return term
        statements = self.graph.get_outgoing(term, Role.ON_PROPERTY, Role.SOME_VALUES_FROM)
        return frozenset((statement.predicate, statement.object) for statement in statements) or term

    def _check_not_quoted(self, statement: Statement) -> None:
        if not self._quoted_triples:
            return
        value = statement.object
        if isinstance(value, Literal):
            value_text = quote_string(value.text) + (f"@{value.language}" if value.language else "")
        else:
            value_text = "[]" if is_blank_node(value) else f"<{value}>"
        triple = f"<{statement.subject}> <{statement.predicate}> {value_text}"
        if triple in self._quoted_triples:
            raise InputError(
                f"The statement {triple} has an RDF 1.2 annotation, which cannot be updated. Change both by hand, "
                "and clear `accept` in that row of the review."
            )


def _index_by_subject(statements: Iterable[Statement]) -> dict[str, Statement]:
    return {statement.subject: statement for statement in statements}


def _is_object_replacement(old: Statement, new: Statement) -> bool:
    """Return whether only the object differs, and the new object can be written in place of the old one."""
    is_same_kind = isinstance(old.object, Literal) == isinstance(new.object, Literal)
    return is_same_kind and not is_new_blank_node(new.object) and old._replace(object=new.object) == new
