"""Adds, moves, removes and reverses hierarchical links."""

from collections import Counter
from functools import cached_property

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.rdf.editing.changes import ChangeSet, GraphLocation
from hf_lrc.vocabulary.formats.rdf.reader import GraphProfile
from hf_lrc.vocabulary.formats.rdf.roles import INVERSE_ROLES, LINK_TYPES, TRANSITIVE_ROLES, Role, is_part_of_property
from hf_lrc.vocabulary.formats.rdf.terms import (
    RDFS,
    SKOS,
    Literal,
    Statement,
    Term,
    convert_id_to_iri,
    convert_iri_to_id,
    is_blank_node,
)
from hf_lrc.vocabulary.types import Vocabulary


class LinkEditor:
    """Changes every statement of a link: in either direction, or through a `part of` restriction."""

    def __init__(self, changes: ChangeSet, vocabulary: Vocabulary, profile: GraphProfile) -> None:
        self._changes, self._graph = changes, changes.graph
        self._vocabulary, self._profile = vocabulary, profile
        roles = [role for role in LINK_TYPES if profile.uses_transitive_links or role not in TRANSITIVE_ROLES]
        self._forward_roles = [role for role in roles if role not in INVERSE_ROLES]
        self._inverse_roles = [role for role in roles if role in INVERSE_ROLES]

    def apply_edits(self, edits: Edits) -> None:
        for child, old_parent, new_parent in edits.moves:
            if old_parent:
                self._replace_link(child, old_parent, (child, new_parent) if new_parent else None)
            elif new_parent:
                self._add_link(convert_id_to_iri(child), convert_id_to_iri(new_parent))
        for child, parent in edits.reversed_links:
            self._replace_link(child, parent, (parent, child))

    def _add_link(self, child: str, parent: str) -> None:
        for predicate in self._link_predicates:
            if self._graph.roles[predicate] in INVERSE_ROLES:
                self._changes.add(parent, predicate, child)
            else:
                self._changes.add(child, predicate, parent)

    @cached_property
    def _link_predicates(self) -> list[str]:
        """The most frequent link property, and its counterpart in the other direction if most links have both."""
        concepts = self._vocabulary.concepts
        counts: Counter[str] = Counter()
        for statement in self._graph.iter_statements(*self._forward_roles, *self._inverse_roles):
            if convert_iri_to_id(statement.subject) in concepts and not isinstance(statement.object, Literal):
                counts[statement.predicate] += 1
        if not counts:
            return [SKOS + "broader" if self._vocabulary.traits.has_skos_constraints else RDFS + "subClassOf"]
        predicate, max_count = counts.most_common(1)[0]
        is_inverse = self._graph.roles[predicate] in INVERSE_ROLES
        for other, count in counts.most_common():
            if (self._graph.roles[other] in INVERSE_ROLES) != is_inverse and 2 * count > max_count:
                return [predicate, other]
        return [predicate]

    def _replace_link(self, child_id: str, parent_id: str, new_link: tuple[str, str] | None) -> None:
        """Replace a link with the `(child id, parent id)` link `new_link`, or remove it."""
        self._check_not_defining(child_id, parent_id)
        statements = self._find_link_statements(convert_id_to_iri(child_id), parent_id)
        if not statements:
            raise InputError(
                f"Expected a link from {child_id} to {parent_id}, but the file has none. Audit the file again."
            )
        for statement in statements:
            if new_link is None:
                self._changes.remove(statement)
                continue
            child, parent = map(convert_id_to_iri, new_link)
            if self._graph.roles[statement.predicate] in INVERSE_ROLES:
                self._changes.replace(statement, parent, child)
            elif self._get_part_fillers(statement.object):
                self._replace_restriction(statement, child, parent)
            else:
                self._changes.replace(statement, child, parent)

    def _check_not_defining(self, child_id: str, parent_id: str) -> None:
        if (child_id, parent_id) in self._profile.defining_links:
            names = self._vocabulary.names
            raise InputError(
                f"The link from {names.get(child_id, child_id)!r} to {names.get(parent_id, parent_id)!r} follows from "
                f"a logical definition (owl:intersectionOf) of {child_id}. Change the definition in an ontology "
                "editor, and clear `accept` in that row of the review."
            )

    def _find_link_statements(self, child: str, parent_id: str) -> list[Statement]:
        parent = convert_id_to_iri(parent_id)
        statements = []
        for statement in self._graph.get_outgoing(child, *self._forward_roles):
            value = statement.object
            is_literal_parent = isinstance(value, Literal) and value.text == parent_id  # a `missing-parent` finding
            if is_literal_parent or parent in (value, *(filler.object for filler in self._get_part_fillers(value))):
                statements.append(statement)
        incoming = self._graph.get_incoming(child, *self._inverse_roles)
        return statements + [statement for statement in incoming if statement.subject == parent]

    def _get_part_fillers(self, node: Term) -> list[Statement]:
        """Return the `owl:someValuesFrom` statements of `node` if it is a `part of` restriction."""
        if any(is_part_of_property(statement.object) for statement in self._graph.get_outgoing(node, Role.ON_PROPERTY)):
            return self._graph.get_outgoing(node, Role.SOME_VALUES_FROM)
        return []

    def _replace_restriction(self, statement: Statement, child: str, parent: str) -> None:
        """Change the filler in place, or copy the restriction if it moves to another class or others share it."""
        changes = self._changes
        references = {statement, *(annotation.target for annotation in changes.get_annotations(statement))}
        restrictions = dict.fromkeys(reference.object for reference in sorted(references))
        is_shared = any(
            not is_blank_node(node) or not references.issuperset(self._graph.by_object[node]) for node in restrictions
        )
        if child == statement.subject and not is_shared:
            for node in restrictions:
                for filler in self._get_part_fillers(node):
                    changes.replace(filler, filler.subject, parent)
            return
        for reference in sorted(references):
            copy = changes.create_blank_node()
            changes.replace(reference, child if reference == statement else reference.subject, copy, False)
            location = GraphLocation.from_statement(changes.get_result(reference) or reference)
            for original in self._graph.get_outgoing(reference.object, Role.TYPE, Role.ON_PROPERTY):
                changes.add(copy, original.predicate, original.object, location)
            changes.add(copy, self._get_part_fillers(statement.object)[0].predicate, parent, location)
