"""Concept ids that users type, and the ids that a new one follows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import pyoxigraph

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.formats.rdf.terms import (
    Literal,
    Statement,
    convert_id_to_iri,
    convert_iri_to_id,
    get_local_name,
    get_namespace,
    is_absolute_iri,
    is_blank_node,
)
from hf_lrc.vocabulary.types import Vocabulary

_OBO_NAMESPACE = "http://purl.obolibrary.org/obo/"
_OBO_ID = re.compile(r"([A-Za-z]+):(\d+)")
_FULL_IRI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://.|(?:urn|tag|info|doi|ark|mailto):.", re.IGNORECASE)


def collect_used_ids(statements: Iterable[Statement]) -> set[str]:
    """Return every IRI of `statements` as an id, including those that literals mention, as `hasAlternativeId` does."""
    iris: set[str] = set()
    for subject, predicate, value, graph, _ in statements:
        iris.update((subject, predicate, graph))
        if not isinstance(value, Literal):
            iris.add(value)
            continue
        iris.add(value.datatype)
        if match := _OBO_ID.fullmatch(value.text):
            iris.add(f"{_OBO_NAMESPACE}{match[1]}_{match[2]}")
        elif _FULL_IRI.match(value.text):
            iris.add(value.text)
    return {convert_iri_to_id(iri) for iri in iris if iri and not is_blank_node(iri)}


def select_native_ids(vocabulary: Vocabulary, ontology_ids: Iterable[str]) -> list[str]:
    """Return the concepts in the namespace of the ontology's or a scheme's IRI, or all if it has none."""
    namespaces = {id: get_namespace(id) for id in vocabulary.concepts if not is_blank_node(id)}
    schemes = Counter(scheme for concept in vocabulary.concepts.values() for scheme in concept.schemes)
    for owner in (*sorted(ontology_ids), *(scheme for scheme, _ in schemes.most_common(1))):
        stem = re.sub(r"(\.(owl|ttl|rdf|obo))?[#/]?$", "", owner, count=1).lower()
        if owner.startswith(_OBO_NAMESPACE):  # obo/symp.owl and obo/symp/symp-base.owl own obo/SYMP_
            stem = _OBO_NAMESPACE + re.split("[/.]", owner.removeprefix(_OBO_NAMESPACE))[0].lower()
        own_prefixes = (*(stem + separator for separator in "#/_"), owner.lower() + "#")
        if ids := [id for id, namespace in namespaces.items() if namespace.lower().startswith(own_prefixes)]:
            return ids
    return list(namespaces)


def parse_concept_id(text: str, vocabulary_ids: Iterable[str], prefixes: Mapping[str, str]) -> str:
    """Return the id of `text`, a full IRI or a CURIE. A relative IRI is accepted if the concepts have such ids."""
    reference = text.strip()
    if reference.startswith("<") and reference.endswith(">"):
        reference = reference[1:-1]
    prefix, colon, local_name = reference.partition(":")
    iri = None
    if _FULL_IRI.match(reference) and (prefix not in prefixes or local_name.startswith("//")):
        iri = reference
    elif colon and local_name and prefix in prefixes:
        iri = prefixes[prefix] + local_name
    else:
        obo_match = _OBO_ID.fullmatch(reference)
        obo_iri = f"{_OBO_NAMESPACE}{prefix}_{local_name}" if obo_match else ""
        for id in vocabulary_ids:
            if obo_iri and get_namespace(id) == get_namespace(obo_iri):
                iri = obo_iri
            elif get_local_name(reference) and not colon and not is_absolute_iri(id) and not is_blank_node(id):
                iri = convert_id_to_iri(reference)
            elif colon and local_name and prefix != "_" and id.startswith(prefix + ":") and "://" not in id:
                iri = reference
            if iri:
                break
    if iri is None:
        prefix_list = ", ".join(f"{prefix}:" for prefix in list(prefixes)[:12]) or "none"
        raise InputError(
            f"Expected the id to be a full IRI, or a CURIE with a prefix of the file ({prefix_list}), but got "
            f"{text!r:.200}. Write the full IRI."
        )
    try:
        pyoxigraph.NamedNode(iri)
    except ValueError as error:
        raise InputError(f"Expected the id to be a valid IRI, but got {text!r:.200} ({error}). Correct it.") from None
    return convert_iri_to_id(iri)
