"""Keeps `inScheme`, `topConceptOf` and `hasTopConcept` consistent with an edited hierarchy."""

from collections import Counter, defaultdict

from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.rdf.editing.changes import ChangeSet
from hf_lrc.vocabulary.formats.rdf.editing.hierarchy_change import HierarchyChange
from hf_lrc.vocabulary.formats.rdf.roles import Role
from hf_lrc.vocabulary.formats.rdf.terms import SKOS, Statement, convert_id_to_iri


class SchemeEditor:
    """Concepts are identified by id, and schemes by their term in the graph."""

    def __init__(self, changes: ChangeSet, hierarchy: HierarchyChange) -> None:
        self._changes, self._graph, self._hierarchy = changes, changes.graph, hierarchy
        self._new_schemes: dict[str, list[str]] = {}
        memberships = list(self._graph.iter_statements(Role.IN_SCHEME))
        self._in_scheme = memberships[0].predicate if memberships else SKOS + "inScheme"
        self._top_predicates: dict[str, Counter[str]] = defaultdict(Counter)
        for statement in self._graph.iter_statements(Role.TOP_CONCEPT_OF, Role.HAS_TOP_CONCEPT):
            if isinstance(statement.object, str):
                self._top_predicates[self._get_scheme(statement)][statement.predicate] += 1
        self._scheme_counts = Counter(self._top_predicates.keys())
        self._scheme_counts.update(statement.object for statement in memberships if isinstance(statement.object, str))

    def add_memberships(self, edits: Edits) -> None:
        """Put each new concept in the schemes of its parents, or of its children if it has no parent."""
        children = defaultdict(list)
        for move in edits.moves:
            children[move.new_parent].append(move.child)
        for id in edits.new_concepts:
            relatives = self._hierarchy.new_parents[id] or children[id]
            schemes = [scheme for relative in relatives for scheme in self._get_schemes(relative)]
            if not schemes and not self._hierarchy.new_parents[id]:
                schemes = [scheme for scheme, _ in self._scheme_counts.most_common(1)]
            self._new_schemes[id] = list(dict.fromkeys(schemes))
            for scheme in self._new_schemes[id]:
                self._changes.add(convert_id_to_iri(id), self._in_scheme, scheme)

    def update_top_concepts(self) -> None:
        if not self._top_predicates:
            return
        old_parents, new_parents = self._hierarchy.old_parents, self._hierarchy.new_parents
        for id in self._hierarchy.changed_ids:
            added_parents = [parent for parent in new_parents[id] if parent not in old_parents.get(id, ())]
            if not new_parents[id]:
                for scheme in self._find_inherited_schemes(id):
                    self._add_top_concept(id, scheme)
            elif len(new_parents[id]) > len(old_parents.get(id, ())):
                self._remove_top_concept(id, added_parents)

    def _remove_top_concept(self, id: str, added_parents: list[str]) -> None:
        """End the top status of `id` in each scheme in which it gains a parent. A parentless parent takes it over."""
        iri = convert_id_to_iri(id)
        for statement in self._get_top_statements(iri):
            scheme = self._get_scheme(statement)
            parents = [parent for parent in added_parents if scheme in (self._get_schemes(parent) or [scheme])]
            if not parents:
                continue
            self._changes.remove(statement)
            if all(other.object != scheme for other in self._graph.get_outgoing(iri, Role.IN_SCHEME)):
                self._changes.add(iri, self._in_scheme, scheme)
            for parent in parents:
                if self._hierarchy.new_parents.get(parent) == []:
                    self._add_top_concept(parent, scheme)

    def _add_top_concept(self, id: str, scheme: str) -> None:
        iri = convert_id_to_iri(id)
        if any(self._get_scheme(statement) == scheme for statement in self._get_top_statements(iri)):
            return
        counts = self._top_predicates.get(scheme, Counter())
        for predicate, count in counts.items():
            if 2 * count > max(counts.values()):
                if self._graph.roles[predicate] == Role.HAS_TOP_CONCEPT:
                    self._changes.add(scheme, predicate, iri)
                else:
                    self._changes.add(iri, predicate, scheme)

    def _get_scheme(self, statement: Statement) -> str:
        is_inverse = self._graph.roles[statement.predicate] == Role.HAS_TOP_CONCEPT
        return statement.subject if is_inverse else str(statement.object)

    def _get_top_statements(self, iri: str) -> list[Statement]:
        statements = self._graph.get_outgoing(iri, Role.TOP_CONCEPT_OF)
        statements += self._graph.get_incoming(iri, Role.HAS_TOP_CONCEPT)
        return [statement for statement in statements if isinstance(statement.object, str)]

    def _get_schemes(self, id: str) -> list[str]:
        if id in self._new_schemes:
            return self._new_schemes[id]
        iri = convert_id_to_iri(id)
        statements = self._graph.get_outgoing(iri, Role.IN_SCHEME) + self._get_top_statements(iri)
        return [self._get_scheme(statement) for statement in statements if isinstance(statement.object, str)]

    def _find_inherited_schemes(self, id: str) -> list[str]:
        """Return the schemes of `id`, or those of its nearest ancestor that has any."""
        visited = set()
        while self._scheme_counts and id not in visited:
            visited.add(id)
            if schemes := self._get_schemes(id):
                return schemes
            id = next(iter(self._hierarchy.old_parents.get(id, ())), id)
        return []
