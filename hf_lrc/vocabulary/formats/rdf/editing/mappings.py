"""Adds SKOS mapping statements."""

import pyoxigraph

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.rdf.editing.changes import ChangeSet
from hf_lrc.vocabulary.formats.rdf.roles import Role
from hf_lrc.vocabulary.formats.rdf.terms import OWL, RDF_TYPE, SKOS, convert_id_to_iri, get_local_name
from hf_lrc.vocabulary.types import Vocabulary

# An exact match is also a close match. Any other two mapping properties contradict each other.
_COMPATIBLE_PREDICATES = {SKOS + "exactMatch", SKOS + "closeMatch"}


def add_mappings(changes: ChangeSet, vocabulary: Vocabulary, edits: Edits) -> None:
    """Add `edits.new_mappings`, except those that the graph has. An ontology also gets the properties' declarations."""
    graph = changes.graph
    for concept_id, predicate, object_iri in edits.new_mappings:
        _check_iri(object_iri)
        subject = convert_id_to_iri(concept_id)
        statements = graph.get_outgoing(subject, Role.MAPPING)
        stated_predicates = {statement.predicate for statement in statements if statement.object == object_iri}
        if predicate in stated_predicates:
            continue
        for other in sorted(stated_predicates):
            if other.startswith(SKOS) and other.endswith("Match") and {predicate, other} != _COMPATIBLE_PREDICATES:
                raise InputError(
                    f"Expected no other mapping from {vocabulary.names[concept_id]!r} to {object_iri}, but the file "
                    f"has skos:{get_local_name(other)}. Remove that statement, or clear `accept` in that row."
                )
        changes.add(subject, predicate, object_iri)
        if not vocabulary.traits.has_skos_constraints and not changes.get_locations(predicate):
            changes.set_locations(predicate, changes.get_locations(subject))
            changes.add(predicate, RDF_TYPE, OWL + "AnnotationProperty")


def _check_iri(iri: str) -> None:
    try:
        pyoxigraph.NamedNode(iri)
    except ValueError as error:
        raise InputError(f"Expected object_id to be a valid IRI, but got {iri!r:.200} ({error}). Correct it.") from None
