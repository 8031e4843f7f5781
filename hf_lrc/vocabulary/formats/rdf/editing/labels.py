"""Adds, corrects, trims and removes labels, whether they are literals or resources as in SKOS-XL."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.rdf.editing.changes import ChangeSet, GraphLocation
from hf_lrc.vocabulary.formats.rdf.roles import LABEL_KINDS, Role
from hf_lrc.vocabulary.formats.rdf.terms import (
    OBO_IN_OWL,
    RDF_TYPE,
    RDFS,
    SKOS,
    SKOS_XL,
    Literal,
    Statement,
    convert_id_to_iri,
    get_local_name,
    is_blank_node,
)
from hf_lrc.vocabulary.types import Vocabulary

_NAME_ROLES = (Role.PREFERRED_LABEL, Role.RDFS_LABEL)


class LabelOccurrence(NamedTuple):
    """`link` is about the concept. `holder` has `literal` as its object, and is `link` unless that names a resource."""

    link: Statement
    holder: Statement
    literal: Literal


class LabelStyle(NamedTuple):
    """The property of a new label. If the label is a resource, `example` is an existing one to imitate."""

    predicate: str
    example: LabelOccurrence | None = None


class LabelEditor:
    """Concepts are identified by id. New labels use the properties that most existing labels use."""

    def __init__(self, changes: ChangeSet, vocabulary: Vocabulary) -> None:
        self._changes, self._graph, self._vocabulary = changes, changes.graph, vocabulary

    def apply_edits(self, edits: Edits) -> None:
        for id, text in sorted(edits.removed_labels):
            self._remove_label(id, text)
        for (id, text), corrected_text in edits.corrected_labels.items():
            self._correct_label(id, text, corrected_text)
        for id in sorted(edits.trimmed_concepts):
            self._trim_labels(id)
        for id, text in edits.new_labels:
            self._add_synonym(id, text)

    def add_name(self, id: str, text: str) -> None:
        """Add the preferred label of a concept that has none."""
        for style in self._name_styles:
            self._add_label(id, style, Literal(text, self._default_language))

    def _add_synonym(self, id: str, text: str) -> None:
        language, location = self._default_language, None
        if id in self._vocabulary.names:
            language = self._vocabulary.concepts[id].get_labels(self._vocabulary.language)[0].language
            if names := self._find_labels(id, self._vocabulary.names[id]):
                location = GraphLocation.from_statement(names[0].link)
        for style in self._synonym_styles:
            self._add_label(id, style, Literal(text, language), location)

    def _remove_label(self, id: str, text: str) -> None:
        is_name = text == self._vocabulary.names.get(id)
        for occurrence in self._find_labels(id, text):
            if not (is_name and self._graph.roles[occurrence.link.predicate] in _NAME_ROLES):
                self._remove_occurrence(occurrence)

    def _correct_label(self, id: str, text: str, corrected_text: str) -> None:
        occurrences = self._find_labels(id, text)
        has_name = any(self._graph.roles[occurrence.link.predicate] in _NAME_ROLES for occurrence in occurrences)
        if not has_name and text == self._vocabulary.names.get(id):  # the name was derived from the IRI
            self.add_name(id, corrected_text)
        for link, holder, literal in occurrences:
            if self._changes.get_result(link) is None or self._changes.get_result(holder) is None:
                continue
            if holder != link and self._is_shared(link):
                raise InputError(
                    f"The label {text!r} of {id} is a resource that another concept uses too. Correct it by hand, "
                    "and clear `accept` in that row of the review."
                )
            self._changes.replace(holder, holder.subject, literal._replace(text=corrected_text))

    def _trim_labels(self, id: str) -> None:
        for occurrence in self._iter_labels(id, *LABEL_KINDS):
            link, holder, literal = occurrence
            if self._changes.get_result(link) is None or self._changes.get_result(holder) != holder:
                continue
            if not (text := literal.text.strip()):
                self._remove_occurrence(occurrence)
            elif text != literal.text:
                self._changes.replace(holder, holder.subject, literal._replace(text=text))

    def _remove_occurrence(self, occurrence: LabelOccurrence) -> None:
        if len(self._graph.get_texts(occurrence.link)) > 1:
            self._changes.remove(occurrence.holder)
        else:
            self._changes.remove(occurrence.link, owns_object=True)

    def _is_shared(self, link: Statement) -> bool:
        return any(other.subject != link.subject for other in self._graph.get_incoming(link.object, *LABEL_KINDS))

    def _iter_labels(self, id: str, *roles: Role) -> Iterator[LabelOccurrence]:
        for link in self._graph.get_outgoing(convert_id_to_iri(id), *roles):
            for holder, literal in self._graph.get_texts(link):
                yield LabelOccurrence(link, holder, literal)

    def _find_labels(self, id: str, text: str) -> list[LabelOccurrence]:
        """Return the labels of concept `id` that read as `text` in the selected language."""
        labels = self._vocabulary.concepts[id].get_labels(self._vocabulary.language)
        languages = {label.language for label in labels if label.text == text}
        return [
            occurrence
            for occurrence in self._iter_labels(id, *LABEL_KINDS)
            if occurrence.literal.language in languages and " ".join(occurrence.literal.text.split()) == text
        ]

    def _add_label(self, id: str, style: LabelStyle, literal: Literal, location: GraphLocation | None = None) -> None:
        changes, iri = self._changes, convert_id_to_iri(id)
        location = location or changes.get_locations(iri)[0]
        if style.example is None:
            changes.add(iri, style.predicate, literal, location)
            return
        example_node = style.example.holder.subject
        if is_blank_node(example_node):
            node = changes.create_blank_node()
        else:
            node = self._generate_label_iri(example_node, f"{iri} {style.predicate} {literal.language} {literal.text}")
        changes.add(iri, style.predicate, node, location)
        for statement in self._graph.get_outgoing(example_node, Role.TYPE):
            if self._graph.roles[style.example.link.predicate] == self._graph.roles[style.predicate]:
                changes.add(node, RDF_TYPE, statement.object, location)
            else:  # the example's type may be specific to preferred labels
                changes.add(node, RDF_TYPE, SKOS_XL + "Label", location)
        changes.add(node, style.example.holder.predicate, literal, location)

    def _generate_label_iri(self, example_iri: str, seed: str) -> str:
        """Return an unused IRI in the namespace of `example_iri`, which is the same for the same `seed`."""
        namespace = example_iri.removesuffix(get_local_name(example_iri))
        digests = (hashlib.sha256(f"{seed} {number}".encode()).hexdigest()[:12] for number in itertools.count())
        iris = (f"{namespace}label_{digest}" for digest in digests)
        return next(iri for iri in iris if iri not in self._graph.by_subject and iri not in self._graph.by_object)

    @cached_property
    def _default_language(self) -> str:
        """The most frequent tag among the names in the selected language."""
        vocabulary = self._vocabulary
        tags = Counter(vocabulary.concepts[id].get_labels(vocabulary.language)[0].language for id in vocabulary.names)
        return tags.most_common(1)[0][0] if tags else vocabulary.language

    def _count_styles(self, *roles: Role) -> list[tuple[LabelStyle, int]]:
        """Return the style of each property of `roles` with the number of concepts that use it, most frequent first."""
        styles: dict[str, LabelStyle] = {}
        counts: Counter[str] = Counter()
        for id in self._vocabulary.concepts:
            occurrences = {occurrence.link.predicate: occurrence for occurrence in self._iter_labels(id, *roles)}
            for predicate, occurrence in occurrences.items():
                counts[predicate] += 1
                styles[predicate] = LabelStyle(predicate, None if occurrence.link == occurrence.holder else occurrence)
        return [(styles[predicate], count) for predicate, count in counts.most_common()]

    @cached_property
    def _name_styles(self) -> list[LabelStyle]:
        """The most frequent style, and any other that most concepts have too."""
        counts = self._count_styles(*_NAME_ROLES)
        if not counts:
            return [LabelStyle(SKOS + "prefLabel" if self._vocabulary.traits.has_skos_constraints else RDFS + "label")]
        return [counts[0][0], *(style for style, count in counts[1:] if 2 * count > len(self._vocabulary.concepts))]

    @cached_property
    def _synonym_styles(self) -> list[LabelStyle]:
        """The most frequent style. A file that repeats SKOS-XL labels as literals gets both."""
        if counts := self._count_styles(Role.ALTERNATIVE_LABEL):
            first_style, max_count = counts[0]
            for style, count in counts:
                if (style.example is None) != (first_style.example is None) and 2 * count > max_count:
                    return [first_style, style]
            return [first_style]
        if any(predicate.startswith(OBO_IN_OWL) for predicate in self._graph.by_predicate):
            return [LabelStyle(OBO_IN_OWL + "hasExactSynonym")]
        styles = {}
        for predicate, example in self._name_styles:
            is_skos_xl = example is not None and predicate.startswith(SKOS_XL)
            styles[is_skos_xl] = (
                LabelStyle(SKOS_XL + "altLabel", example) if is_skos_xl else LabelStyle(SKOS + "altLabel")
            )
        return list(styles.values())
