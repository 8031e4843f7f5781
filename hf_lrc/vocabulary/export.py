"""Serializes a vocabulary from scratch, as SKOS or as a list of paths. `saving.py` edits an existing file instead."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

import pyoxigraph
from pyoxigraph import Literal, NamedNode, Triple

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.term_rows import TermRow
from hf_lrc.vocabulary.types import PATH_SEPARATOR, Vocabulary

DEFAULT_BASE_IRI = "https://example.org/vocabulary#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_RDF_TYPE = NamedNode("http://www.w3.org/1999/02/22-rdf-syntax-ns#type")
# A separator, a comment, or a line that a spreadsheet quoted.
_PATH_SYNTAX = re.compile(r'>|^#(?!\d)|^".*"$')


def check_base_iri(base_iri: object) -> None:
    """Raise `InputError` unless `base_iri` is an absolute IRI to which a name can be appended."""
    try:
        is_valid = isinstance(base_iri, str) and base_iri.endswith(("/", "#")) and NamedNode(base_iri + "name")
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            f"Expected --base-iri to be an absolute IRI that ends in / or #, such as {DEFAULT_BASE_IRI}, but got "
            f"{base_iri!r:.80}."
        )


def serialize_skos(vocabulary: Vocabulary, base_iri: str = DEFAULT_BASE_IRI) -> str:
    """Return `vocabulary` as one SKOS concept scheme in Turtle. A concept's IRI is `base_iri` and its escaped id."""
    triples = _iter_skos_triples(vocabulary, base_iri)
    turtle = pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.TURTLE, prefixes={"skos": _SKOS})
    assert turtle is not None
    return turtle.decode()


def _iter_skos_triples(vocabulary: Vocabulary, base_iri: str) -> Iterator[Triple]:
    def make_concept_node(id: str) -> NamedNode:
        # Underscores are escaped first, so that "a b" and "a_b" have distinct IRIs.
        return NamedNode(base_iri + quote(id, safe=" ").replace("_", "%5F").replace(" ", "_"))

    language, hierarchy = vocabulary.language or None, vocabulary.hierarchy
    scheme = NamedNode(base_iri.rstrip("#"))
    yield Triple(scheme, _RDF_TYPE, NamedNode(_SKOS + "ConceptScheme"))
    for id in vocabulary.names:
        if not hierarchy.parents[id]:
            yield Triple(scheme, NamedNode(_SKOS + "hasTopConcept"), make_concept_node(id))
    for id, name in vocabulary.names.items():
        definition = vocabulary.concepts[id].get_definition(vocabulary.language)
        values_by_property: dict[str, Iterable[NamedNode | Literal]] = {
            "prefLabel": [Literal(name, language=language)],
            "altLabel": [Literal(text, language=language) for text in vocabulary.other_labels(id)],
            "definition": [Literal(definition, language=language)] if definition else [],
            "inScheme": [scheme],
            "topConceptOf": [] if hierarchy.parents[id] else [scheme],
            "broader": map(make_concept_node, hierarchy.parents[id]),
            "narrower": map(make_concept_node, hierarchy.children[id]),
        }
        concept = make_concept_node(id)
        yield Triple(concept, _RDF_TYPE, NamedNode(_SKOS + "Concept"))
        for property_name, values in values_by_property.items():
            yield from (Triple(concept, NamedNode(_SKOS + property_name), value) for value in values)


def check_path_terms(terms: Iterable[str]) -> None:
    """Raise `InputError` if a list of paths cannot hold one of `terms`."""
    if term := next(filter(_PATH_SYNTAX.search, terms), None):
        raise InputError(
            f"A list of paths cannot hold the term {term!r:.60}, because `>`, a leading `#` and enclosing quotes are "
            "its syntax. Change the term, or choose an --output that ends in .ttl or .csv."
        )


def serialize_paths(rows: Iterable[TermRow]) -> str:
    """Return one path for each of the arranged `rows`. Paths have no alternative labels, so a synonym is a sibling."""
    lines = []
    for row in rows:
        parent_path = row.path.removesuffix(row.synonym_of or row.term).removesuffix(PATH_SEPARATOR)
        lines.append(PATH_SEPARATOR.join(filter(None, (parent_path, row.term))) + "\n")
    return "".join(lines)
