"""A mapping between two concepts, and the IRIs of concepts whose files give them none."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.formats.rdf.terms import SKOS

log = logging.getLogger(__name__)

EXACT_MATCH, CLOSE_MATCH = "skos:exactMatch", "skos:closeMatch"
BROAD_MATCH, NARROW_MATCH = "skos:broadMatch", "skos:narrowMatch"
PREDICATES = (EXACT_MATCH, CLOSE_MATCH, BROAD_MATCH, NARROW_MATCH, "skos:relatedMatch")
OBO_NAMESPACE = "http://purl.obolibrary.org/obo/"
_OBO_ID = re.compile(r"([A-Za-z][A-Za-z0-9_]*):(\d+)")
_FULL_IRI = re.compile(r'(?:[a-z][a-z0-9+.-]*://|(?:urn|tag|info|doi|ark):)[^\x00-\x20<>"{}|^`\\]+', re.IGNORECASE)


class Mapping(NamedTuple):
    """The SSSOM fields of one mapping. `confidence` is None after a review."""

    subject_id: str
    subject_label: str
    predicate_id: str
    object_id: str
    object_label: str
    mapping_justification: str
    confidence: float | None = None


class Namespaces(NamedTuple):
    """The user's IRI prefixes for the ids of the source and the target."""

    source: str | None = None
    target: str | None = None

    def check_values(self) -> None:
        """Raise `InputError` unless each namespace is None or an absolute IRI."""
        for side, namespace in zip(self._fields, self, strict=True):
            if namespace is not None and not _FULL_IRI.fullmatch(str(namespace)):
                raise InputError(
                    f"Expected --{side}-namespace to be an IRI such as https://example.org/id/, but got "
                    f"{namespace!r:.80}."
                )


def get_predicate_iri(predicate: str) -> str:
    """Return the IRI of one of `PREDICATES`."""
    return SKOS + predicate.removeprefix("skos:")


def find_iri(concept_id: str, namespace: str | None) -> str | None:
    """Return the IRI of a concept, or None if `concept_id` is neither an IRI nor an OBO id and `namespace` is None."""
    if _FULL_IRI.fullmatch(concept_id):
        return concept_id
    if namespace:
        return namespace + quote(concept_id, safe="", errors="backslashreplace")
    match = _OBO_ID.fullmatch(concept_id)
    return f"{OBO_NAMESPACE}{match[1]}_{match[2]}" if match else None


def expand_ids(mappings: Sequence[Mapping], namespaces: Namespaces) -> list[Mapping]:
    """Return `mappings` with IRIs as ids. An id without an IRI gets a placeholder namespace, with a warning."""
    placeholders: dict[str, str] = {}

    def get_iri(concept_id: str, side: str) -> str:
        if iri := find_iri(concept_id, getattr(namespaces, side)):
            return iri
        return str(find_iri(concept_id, placeholders.setdefault(side, f"https://example.org/{side}/")))

    expanded = [
        mapping._replace(
            subject_id=get_iri(mapping.subject_id, "source"), object_id=get_iri(mapping.object_id, "target")
        )
        for mapping in mappings
    ]
    for side, namespace in placeholders.items():
        log.warning(
            "The %s's ids are not IRIs, so they are written under %s. Set --%s-namespace.", side, namespace, side
        )
    return expanded
