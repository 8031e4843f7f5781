"""Computes the statements that a set of edits removes, replaces and adds."""

from collections import Counter

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.rdf.editing.changes import ChangeSet, GraphDiff, GraphLocation
from hf_lrc.vocabulary.formats.rdf.editing.closure import update_transitive_closure
from hf_lrc.vocabulary.formats.rdf.editing.hierarchy_change import HierarchyChange
from hf_lrc.vocabulary.formats.rdf.editing.labels import LabelEditor
from hf_lrc.vocabulary.formats.rdf.editing.links import LinkEditor
from hf_lrc.vocabulary.formats.rdf.editing.mappings import add_mappings
from hf_lrc.vocabulary.formats.rdf.editing.schemes import SchemeEditor
from hf_lrc.vocabulary.formats.rdf.graph import StatementGraph
from hf_lrc.vocabulary.formats.rdf.reader import GraphProfile
from hf_lrc.vocabulary.formats.rdf.roles import Role
from hf_lrc.vocabulary.formats.rdf.terms import (
    OWL,
    RDF_TYPE,
    RDFS,
    SKOS,
    Term,
    convert_id_to_iri,
    convert_iri_to_id,
    is_blank_node,
)
from hf_lrc.vocabulary.types import Vocabulary


def plan_graph_diff(graph: StatementGraph, vocabulary: Vocabulary, profile: GraphProfile, edits: Edits) -> GraphDiff:
    """Return the changes of `graph` that carry out `edits`, including those of dependent statements."""
    _check_edits(vocabulary, edits)
    changes = ChangeSet(graph)
    hierarchy = HierarchyChange(vocabulary, edits)
    label_editor = LabelEditor(changes, vocabulary)
    scheme_editor = SchemeEditor(changes, hierarchy)
    last_concepts = _find_last_concepts(graph, vocabulary)
    types = _choose_concept_types(graph, vocabulary, profile) if edits.new_concepts else []
    default_locations = list(last_concepts)[-1:] or [GraphLocation("", 0)]
    for id, name in edits.new_concepts.items():
        iri = convert_id_to_iri(id)
        parents = map(convert_id_to_iri, hierarchy.new_parents[id])
        changes.set_locations(iri, next(filter(None, map(changes.get_locations, parents)), default_locations))
        for type_iri in types:
            changes.add(iri, RDF_TYPE, type_iri)
        label_editor.add_name(id, name)
    label_editor.apply_edits(edits)
    LinkEditor(changes, vocabulary, profile).apply_edits(edits)
    update_transitive_closure(changes, hierarchy, profile.uses_transitive_links)
    scheme_editor.add_memberships(edits)
    scheme_editor.update_top_concepts()
    add_mappings(changes, vocabulary, edits)
    diff = changes.compute_diff()
    diff.last_concepts = last_concepts
    return diff


def _check_edits(vocabulary: Vocabulary, edits: Edits) -> None:
    """Reject edits of blank nodes, which have no identity from one parse to the next, and invalid Unicode."""
    ids = [id for move in edits.iter_all_moves() for id in move if id]
    ids += [id for id, _ in (*edits.new_labels, *edits.removed_labels, *edits.corrected_labels)]
    ids += [mapping.concept_id for mapping in edits.new_mappings]
    for id in (*ids, *edits.trimmed_concepts):
        if is_blank_node(id):
            raise InputError(
                f"The concept {vocabulary.names.get(id, id)!r} is a blank node, but an edit needs an IRI. "
                "Give it one first."
            )
    texts = [*edits.new_concepts.values(), *edits.corrected_labels.values(), *(text for _, text in edits.new_labels)]
    for text in texts:
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise InputError(f"Expected Unicode text, but the label {text!r} has a lone surrogate. Retype it.")


def _find_last_concepts(graph: StatementGraph, vocabulary: Vocabulary) -> dict[GraphLocation, str]:
    last_concepts = {}
    for subject, statements in graph.by_subject.items():
        if convert_iri_to_id(str(subject)) in vocabulary.concepts:
            last_concepts[GraphLocation.from_statement(statements[0])] = str(subject)
    return last_concepts


def _choose_concept_types(graph: StatementGraph, vocabulary: Vocabulary, profile: GraphProfile) -> list[Term]:
    """Return the most frequent type that makes a resource a concept, and any other that nearly all concepts have."""
    counts: Counter[Term] = Counter()
    for id in vocabulary.names:
        statements = graph.get_outgoing(convert_id_to_iri(id), Role.TYPE)
        counts.update(list(dict.fromkeys(statement.object for statement in statements)))
    concept_types = {*map(convert_id_to_iri, profile.concept_types), OWL + "Class", RDFS + "Class"}
    default_type = SKOS + "Concept" if vocabulary.traits.has_skos_constraints else OWL + "Class"
    main_type = next((type_iri for type_iri, _ in counts.most_common() if type_iri in concept_types), default_type)
    common_types = [
        type_iri
        for type_iri, count in counts.items()
        if count > 0.9 * len(vocabulary.names) and not is_blank_node(type_iri)
    ]
    return common_types if main_type in common_types else [main_type, *common_types]
