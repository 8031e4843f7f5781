"""Builds a `Vocabulary` from SKOS, SKOS-XL and OWL."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from hf_lrc.tables.text_file import TextFile
from hf_lrc.vocabulary.formats.rdf.classification import ROOT_CLASSES, ResourceClassifier
from hf_lrc.vocabulary.formats.rdf.links import LinkExtractor
from hf_lrc.vocabulary.formats.rdf.roles import INVERSE_ROLES, LABEL_KINDS, TEXT_ROLES, PropertyRoles, Role
from hf_lrc.vocabulary.formats.rdf.terms import OWL, Literal, abbreviate_iri, get_local_name
from hf_lrc.vocabulary.formats.rdf.triple_index import TripleIndex, build_triple_index
from hf_lrc.vocabulary.types import Concept, FormatTraits, Location, ParseIssue, Vocabulary

# These help to classify resources, but their statements are not part of the vocabulary.
_UNUSED_ROLES = (None, Role.MAPPING, Role.MEMBER)


@dataclass(frozen=True)
class GraphProfile:
    """Graph metadata that the reader infers and the editor uses. IRIs are in the form of concept ids.

    Attributes:
        concept_types: `skos:Concept` and its subclasses.
        defining_links: The `(child, parent)` links that a logical definition implies, even if they are also asserted.
        uses_transitive_links: The hierarchy is stated only with `broaderTransitive` or `narrowerTransitive`.
    """

    roles: PropertyRoles
    prefixes: dict[str, str]
    concept_types: set[str]
    ontology_ids: set[str]
    defining_links: set[tuple[str, str]]
    uses_transitive_links: bool


def read_rdf(files: Sequence[TextFile]) -> tuple[Vocabulary, GraphProfile]:
    index = build_triple_index(files)
    extractor = LinkExtractor(index)
    classifier = ResourceClassifier(index, extractor)
    traits = FormatTraits(
        "SKOS" if classifier.is_skos else "OWL",
        has_global_ids=True,
        has_language_tags=True,
        has_skos_constraints=classifier.is_skos,
        has_synonym_field=True,
        has_mappings=True,
    )
    vocabulary = Vocabulary(traits)
    for id in classifier.concept_ids:
        vocabulary.get_or_add_concept(id)
    _add_parents(vocabulary, extractor, classifier)
    _report_literal_links(vocabulary, extractor)
    _TextReader(vocabulary, index).add_texts()
    if not classifier.is_skos:
        _add_local_name_labels(vocabulary)
    _add_schemes(vocabulary, index)
    _mark_deprecated(vocabulary, index, classifier)
    for id, other_id in index.iter_resource_pairs(Role.RELATED):
        if id in vocabulary.concepts:
            vocabulary.concepts[id].related.append(other_id)
    vocabulary.skipped["mapped concepts of other vocabularies"] += len(classifier.mapping_stubs)
    vocabulary.skipped = +(vocabulary.skipped + extractor.skipped)
    for predicate, count in index.predicate_counts.items():
        if index.roles[predicate] in _UNUSED_ROLES:
            vocabulary.unused["properties"][abbreviate_iri(predicate, index.prefixes)] += count
    profile = GraphProfile(
        index.roles,
        index.prefixes,
        classifier.concept_types,
        classifier.instances[OWL + "Ontology"],
        {(link.child, link.parent) for link in extractor.links if link.is_defining},
        extractor.uses_transitive_links,
    )
    return vocabulary, profile


def _add_parents(vocabulary: Vocabulary, extractor: LinkExtractor, classifier: ResourceClassifier) -> None:
    skipped_links = set()
    for child, parent, link_type, is_defining in sorted(extractor.links, key=lambda link: link.is_defining):
        if parent in ROOT_CLASSES:
            continue
        concept = vocabulary.concepts.get(child)
        if concept is None or parent in classifier.non_concepts:
            skipped_links.add((child, parent))
            continue
        if is_defining and parent not in concept.parents:
            concept.defining_parents += (parent,)
        if concept.parents.get(parent, "broader") == "broader":
            concept.parents[parent] = link_type
    vocabulary.skipped["links of resources that are not concepts"] += len(skipped_links)


def _report_literal_links(vocabulary: Vocabulary, extractor: LinkExtractor) -> None:
    for id, role, literal in extractor.literal_links:
        relative = "child" if role in INVERSE_ROLES else "parent"
        note = f"its {relative} is the literal {literal.text!r:.200}, but must be the IRI of a concept"
        concept_id = id if id in vocabulary.concepts else None
        vocabulary.parse_issues.append(ParseIssue("missing-parent", Location(id), note, concept_id, literal.text))


class _TextReader:
    """Adds labels and definitions, whether they are literals or resources that have a text."""

    def __init__(self, vocabulary: Vocabulary, index: TripleIndex) -> None:
        self._vocabulary, self._index = vocabulary, index
        self._used_resources: set[str] = set()
        self._resource_texts: dict[str, list[Literal]] = {}
        for role in TEXT_ROLES:
            texts = defaultdict(list)
            for node, value in index.pairs[role]:
                if isinstance(value, Literal) and node not in vocabulary.concepts:
                    texts[node].append(value)
            self._resource_texts = texts | self._resource_texts

    def add_texts(self) -> None:
        preferred_languages: dict[str, set[str]] = defaultdict(set)
        for role, kind in LABEL_KINDS.items():
            for concept, (text, language, _) in self._iter_texts(role):
                languages = preferred_languages.get(concept.id)
                if role == Role.RDFS_LABEL and languages and (not language or language in languages):
                    self._vocabulary.skipped["rdfs:label values beside a preferred label"] += 1
                    continue
                if role == Role.PREFERRED_LABEL and text.strip():
                    preferred_languages[concept.id].add(language)
                self._add_label(concept, text, language, kind)
        for role in (Role.DEFINITION, Role.NOTE):
            for concept, (text, language, _) in self._iter_texts(role):
                if language in concept.definitions:
                    self._vocabulary.skipped["further definitions and notes"] += 1
                elif text := " ".join(text.split()):
                    concept.definitions[language] = text
        nodes = self._index.get_subjects(Role.RDFS_LABEL, Role.PREFERRED_LABEL) - self._used_resources
        self._vocabulary.skipped["labeled resources that are not concepts"] += len(
            nodes - self._vocabulary.concepts.keys()
        )

    def _add_label(self, concept: Concept, text: str, language: str, kind: str) -> None:
        concept.add_label(text, language, kind)
        if not text or text != text.strip():
            note = f"the label {text!r:.200} is blank, or has whitespace at one end"
            self._vocabulary.parse_issues.append(ParseIssue("padded-label", Location(concept.id), note, concept.id))

    def _iter_texts(self, role: Role) -> Iterator[tuple[Concept, Literal]]:
        for id, value in self._index.pairs[role]:
            if (concept := self._vocabulary.concepts.get(id)) is None:
                continue
            if isinstance(value, Literal):
                yield concept, value
            elif value in self._resource_texts:
                self._used_resources.add(value)
                for literal in self._resource_texts[value]:
                    yield concept, literal
            else:
                self._vocabulary.skipped["labels and notes that are resources without text"] += 1


def _add_local_name_labels(vocabulary: Vocabulary) -> None:
    """Name each class without a preferred label after its IRI, unless that has three consecutive digits."""
    for id, concept in vocabulary.concepts.items():
        if not any(label.kind == "preferred" for label in concept.labels):
            name = unquote(get_local_name(id))
            if not re.search(r"\d{3}", name):
                concept.add_label(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name))


def _add_schemes(vocabulary: Vocabulary, index: TripleIndex) -> None:
    for role in (Role.IN_SCHEME, Role.TOP_CONCEPT_OF, Role.HAS_TOP_CONCEPT):
        for pair in index.iter_resource_pairs(role):
            id, scheme = pair[::-1] if role == Role.HAS_TOP_CONCEPT else pair
            if concept := vocabulary.concepts.get(id):
                concept.is_top |= role != Role.IN_SCHEME
                if scheme not in concept.schemes:
                    concept.schemes += (scheme,)


def _mark_deprecated(vocabulary: Vocabulary, index: TripleIndex, classifier: ResourceClassifier) -> None:
    ids = classifier.instances[OWL + "DeprecatedClass"] | index.get_subjects(Role.REPLACED_BY)
    for id, value in index.pairs[Role.DEPRECATED]:
        if isinstance(value, Literal) and value.text.strip().lower() in ("true", "1"):
            ids.add(id)
    for id in ids & vocabulary.concepts.keys():
        vocabulary.concepts[id].deprecated = True
