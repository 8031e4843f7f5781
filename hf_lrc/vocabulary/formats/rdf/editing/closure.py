"""Updates the `broaderTransitive` and `narrowerTransitive` statements that a file has materialized."""

from collections import defaultdict
from collections.abc import Mapping

from hf_lrc.vocabulary.formats.rdf.editing.changes import ChangeSet
from hf_lrc.vocabulary.formats.rdf.editing.hierarchy_change import HierarchyChange, find_reachable_nodes
from hf_lrc.vocabulary.formats.rdf.roles import INVERSE_ROLES, TRANSITIVE_ROLES
from hf_lrc.vocabulary.formats.rdf.terms import Statement, convert_id_to_iri, convert_iri_to_id, is_blank_node

# The transitive statements of each concept, by ancestor id.
_Closure = Mapping[str, Mapping[str, list[Statement]]]


def update_transitive_closure(changes: ChangeSet, hierarchy: HierarchyChange, uses_transitive_links: bool) -> None:
    """Remove the transitive statements that no longer follow, and add new ones to the extent that the file has them."""
    for predicate, statements in changes.graph.by_predicate.items():
        role = changes.graph.roles[predicate]
        if role not in TRANSITIVE_ROLES or not hierarchy.changed_ids:
            continue
        closure: dict[str, dict[str, list[Statement]]] = defaultdict(lambda: defaultdict(list))
        for statement in statements:
            if isinstance(statement.object, str):
                ids = [convert_iri_to_id(statement.subject), convert_iri_to_id(statement.object)]
                descendant, ancestor = reversed(ids) if role in INVERSE_ROLES else ids
                closure[descendant][ancestor].append(statement)
        parent_coverage, grandparent_coverage = _measure_coverage(closure, hierarchy.old_parents)
        # Two levels do not show whether a closure is materialized. It is taken to be, if it is beside direct links.
        has_ancestors = not uses_transitive_links if grandparent_coverage is None else grandparent_coverage > 0.5
        has_parents = (parent_coverage or 0) > 0.5 and (has_ancestors or not uses_transitive_links)
        for id in hierarchy.list_affected_ids():
            ancestors = find_reachable_nodes(hierarchy.new_parents.get(id, ()), hierarchy.new_parents)
            old_ancestors = find_reachable_nodes(hierarchy.old_parents.get(id, ()), hierarchy.old_parents)
            for ancestor, old_statements in closure[id].items():
                if ancestor in old_ancestors and ancestor not in ancestors:
                    for statement in old_statements:
                        if changes.get_result(statement) == statement:
                            changes.remove(statement)
            if has_parents:
                for ancestor in ancestors if has_ancestors else hierarchy.new_parents.get(id, ()):
                    if not any(changes.get_result(other) == other for other in closure[id].get(ancestor, ())):
                        _add_transitive_link(changes, predicate, id, ancestor)


def _add_transitive_link(changes: ChangeSet, predicate: str, descendant_id: str, ancestor_id: str) -> None:
    subject, value = convert_id_to_iri(descendant_id), convert_id_to_iri(ancestor_id)
    if changes.graph.roles[predicate] in INVERSE_ROLES:
        subject, value = value, subject
    if not is_blank_node(subject) and not is_blank_node(value):
        changes.add(subject, predicate, value)


def _measure_coverage(closure: _Closure, parents: Mapping[str, list[str]]) -> list[float | None]:
    """Return the fractions of parents and of grandparents that `closure` has, or None where there are none."""
    has_parent, has_grandparent = [], []
    for id, parent_ids in parents.items():
        ancestors = closure.get(id, {})
        for parent in parent_ids:
            has_parent.append(parent in ancestors)
            has_grandparent += [grandparent in ancestors for grandparent in parents.get(parent, ())]
    return [sum(flags) / len(flags) if flags else None for flags in (has_parent, has_grandparent)]
