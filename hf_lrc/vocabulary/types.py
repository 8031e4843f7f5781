"""The format-independent model of a vocabulary: concepts, labels, links and synonym rules."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.text.language_tags import get_primary_language, normalize_language_tag
from hf_lrc.vocabulary.hierarchy import Hierarchy

MAX_CONCEPTS = 1_000_000
MAX_LINKS = 2_000_000
MAX_LABEL_LENGTH = 10_000
PATH_SEPARATOR = " > "
_OTHER_LANGUAGE_RANK = 3
_MAX_LISTED_NAMES = 8


def check_row_count(rows: Iterable[object], source_name: str) -> None:
    """Raise `InputError` if there are more than `MAX_CONCEPTS` rows. Counting is much faster than parsing."""
    if next(itertools.islice(rows, MAX_CONCEPTS, None), None) is not None:
        raise InputError(f"{source_name} has rows for more than {MAX_CONCEPTS:,} concepts. Split it.")


class Location(NamedTuple):
    """A position in a file: `Location("row 7", 7)`, or `Location(iri)` in a format without row or line numbers."""

    text: str
    number: int | None = None

    @classmethod
    def from_row(cls, row_number: int) -> "Location":
        return cls(f"row {row_number}", row_number)

    @classmethod
    def from_line(cls, line_number: int) -> "Location":
        return cls(f"line {line_number}", line_number)

    def __str__(self) -> str:
        return self.text


class Label(NamedTuple):
    """`kind` is `preferred`, `alternative` or `hidden`, or one of OBO's scopes `broad`, `narrow` and `related`."""

    text: str
    language: str = ""
    kind: str = "preferred"


@dataclass(slots=True)
class Concept:
    """One concept of a vocabulary.

    Attributes:
        definitions: The definition for each language tag. The key "" is untagged.
        parents: Maps each parent id to the link type: `kind`, `part`, or `broader` if the file does not specify it.
        defining_parents: The parents that follow from a logical definition (`owl:intersectionOf`, `intersection_of`).
        schemes: The ids of the SKOS concept schemes that contain the concept.
        other_cells: In a table, the cells of the concept's row other than its id and its name.
    """

    id: str
    location: Location | None = None
    labels: list[Label] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)
    related: list[str] = field(default_factory=list)
    deprecated: bool = False
    is_top: bool = False
    defining_parents: tuple[str, ...] = ()
    schemes: tuple[str, ...] = ()
    other_cells: tuple[str, ...] = ()

    def add_label(self, text: str, language: str = "", kind: str = "preferred") -> None:
        """Add `text` with its whitespace collapsed. A blank label is ignored."""
        if len(text) > MAX_LABEL_LENGTH:
            raise InputError(
                f"{self.location or self.id[:80]}: a label has {len(text):,} characters, and the limit is "
                f"{MAX_LABEL_LENGTH:,}. Check that this is the right file."
            )
        if text := " ".join(text.split()):
            self.labels.append(Label(text, language.lower(), kind))

    def get_labels(self, language: str) -> list[Label]:
        """Return the labels in `language`: preferred ones first, then by exact, regional and missing tag."""
        language = language or self._get_fallback_language()
        labels = [
            label
            for label in dict.fromkeys(self.labels)
            if _rank_language(label.language, language) < _OTHER_LANGUAGE_RANK
        ]
        return sorted(labels, key=lambda label: (label.kind != "preferred", _rank_language(label.language, language)))

    def get_definition(self, language: str) -> str:
        language = language or self._get_fallback_language()
        tag = min(self.definitions, key=lambda tag: _rank_language(tag, language), default="")
        return self.definitions.get(tag, "") if _rank_language(tag, language) < _OTHER_LANGUAGE_RANK else ""

    def get_location(self) -> Location:
        return self.location or Location(self.id)

    def _get_fallback_language(self) -> str:
        """Return "" if there is an untagged preferred label, else an English tag, else the first label's tag."""
        tags = [label.language for label in self.labels if label.kind == "preferred"]
        return min(tags, key=lambda tag: _rank_language(tag, "en") if tag else -1, default="")


def _rank_language(tag: str, language: str) -> int:
    """Return 0 for the same tag, 1 for another region of `language`, 2 for no tag and 3 for another language."""
    if tag == language:
        return 0
    if not tag:
        return 2
    return 1 if get_primary_language(tag) == get_primary_language(language) else _OTHER_LANGUAGE_RANK


class SynonymRule(NamedTuple):
    """A group of equivalent `terms`, or a one-way mapping from `terms` to `replacements`."""

    terms: tuple[str, ...]
    replacements: tuple[str, ...] = ()
    location: Location = Location("")

    def iter_pairs(self) -> Iterator[tuple[str, str]]:
        if not self.replacements:
            return itertools.combinations(self.terms, 2)
        return (pair for pair in itertools.product(self.terms, self.replacements) if pair[0] != pair[1])


class Link(NamedTuple):
    """A relation between two terms that a file asserts.

    Attributes:
        relation: `broader`, `synonym`, or the label in a table of pairs.
        source_id: Set for a hierarchical link and for an alternative label.
        target_id: Set for a hierarchical link.
        error_message: Why a row of a table of pairs is invalid.
        other_cells: In a table of pairs, the cells of the row other than the terms and the label.
    """

    source: str
    target: str
    relation: str
    location: Location = Location("")
    source_id: str | None = None
    target_id: str | None = None
    one_way: bool = False
    error_message: str | None = None
    other_cells: tuple[str, ...] = ()


class ParseIssue(NamedTuple):
    """An audit finding that only the reader can detect, such as a repeated line.

    Attributes:
        finding: The name of the finding.
        source_text: The offending text, if the issue concerns no concept.
        expected_parent_id: The parent that the rest of the row implies. "" stands for the top level.
        is_removable: Whether deleting the row or line at `location` fixes the issue.
    """

    finding: str
    location: Location
    note: str
    concept_id: str | None = None
    source_text: str = ""
    expected_parent_id: str | None = None
    is_removable: bool = False


@dataclass(frozen=True)
class FormatTraits:
    """What a file format can express. Code outside `formats/` branches on these fields, never on a format's name.

    Attributes:
        description: The format's name in the summary.
        has_global_ids: Other files may refer to the concepts, so none is removed, and a parent may be external.
        has_single_parent: Concepts form a tree and are identified by their paths, so a label may repeat.
        has_language_tags: Each label can have a language tag.
        has_skos_constraints: The SKOS integrity conditions apply.
        has_synonym_field: A concept can have alternative labels.
        has_mappings: A concept can have mappings to the concepts of other vocabularies.
        has_rules: The file holds synonym rules instead of concepts.
    """

    description: str
    has_global_ids: bool = False
    has_single_parent: bool = False
    has_language_tags: bool = False
    has_skos_constraints: bool = False
    has_synonym_field: bool = False
    has_mappings: bool = False
    has_rules: bool = False


@dataclass
class Vocabulary:
    """A thesaurus, an ontology, a category list or a synonyms file, as returned by `read_vocabulary`.

    `names`, `hierarchy` and `links` cover the concepts that are not deprecated and have a label in `language`.

    Attributes:
        skipped: Counts of the records that the reader skipped, by description, such as "comment lines".
        unused: Counts of the fields that the reader ignored, by category and name: `unused["columns"]["sku"]`.

    Example:
        >>> vocabulary = hf_lrc.read_vocabulary([("saw", "tool")])
        >>> [vocabulary.path(id) for id in vocabulary.names]
        ['tool > saw', 'tool']
    """

    traits: FormatTraits
    concepts: dict[str, Concept] = field(default_factory=dict)
    rules: list[SynonymRule] = field(default_factory=list)
    pairs: list[Link] = field(default_factory=list)
    parse_issues: list[ParseIssue] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    unused: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    language: str = ""

    def get_or_add_concept(self, id: str, location: Location | None = None) -> Concept:
        if id not in self.concepts:
            if len(self.concepts) >= MAX_CONCEPTS:
                raise InputError(f"The vocabulary has more than {MAX_CONCEPTS:,} concepts. Split it.")
            self.concepts[id] = Concept(id, location)
        return self.concepts[id]

    def with_language(self, language: str) -> "Vocabulary":
        """Return a view of the same concepts in another language."""
        return replace(self, language=normalize_language_tag(language))

    @cached_property
    def language_counts(self) -> Counter[str]:
        """The number of concepts with a preferred label in each primary language. The key "" is untagged."""
        counts: Counter[str] = Counter()
        for concept in self.concepts.values():
            counts.update({get_primary_language(tag) for _, tag, kind in concept.labels if kind == "preferred"})
        return counts

    @cached_property
    def names(self) -> dict[str, str]:
        """The preferred label of each concept, by id."""
        names = {}
        for id, concept in self.concepts.items():
            labels = concept.get_labels(self.language)
            if labels and labels[0].kind == "preferred" and not concept.deprecated:
                names[id] = labels[0].text
        return names

    def other_labels(self, id: str) -> list[str]:
        """Return the synonyms of the preferred label of concept `id`."""
        labels = self.concepts[id].get_labels(self.language)
        texts = (label.text for label in labels if label.kind in ("preferred", "alternative"))
        return [text for text in dict.fromkeys(texts) if text != self.names[id]]

    @cached_property
    def hierarchy(self) -> Hierarchy[str]:
        names = self.names
        return Hierarchy({id: [parent for parent in self.concepts[id].parents if parent in names] for id in names})

    def path(self, id: str) -> str:
        """Return the preferred labels from the top concept to concept `id`, following first parents."""
        return PATH_SEPARATOR.join(self.names[node] for node in self.hierarchy.get_path(id))

    @cached_property
    def links(self) -> list[Link]:
        """Every relation between two terms that the file asserts, once."""
        if self.pairs:
            return self.pairs
        names, links = self.names, []
        for id, parents in self.hierarchy.parents.items():
            location = self.concepts[id].get_location()
            links += [Link(names[id], names[parent], "broader", location, id, parent) for parent in parents]
        for id, name in names.items():
            location = self.concepts[id].get_location()
            links += [Link(name, synonym, "synonym", location, id) for synonym in self.other_labels(id)]
        return links + self._list_rule_links()

    def _list_rule_links(self) -> list[Link]:
        first_pairs: dict[frozenset[str], tuple[str, str]] = {}
        locations, two_way_keys = defaultdict(list), set()
        for rule in self.rules:
            for pair in rule.iter_pairs():
                key = frozenset(pair)
                if first_pairs.setdefault(key, pair) != pair or not rule.replacements:
                    two_way_keys.add(key)
                locations[key].append(rule.location.text)
        return [
            Link(*pair, "synonym", Location(", ".join(dict.fromkeys(locations[key]))), one_way=key not in two_way_keys)
            for key, pair in first_pairs.items()
        ]

    def list_terms(self) -> list[str]:
        """Return every term once."""
        labels = (text for id, name in self.names.items() for text in (name, *self.other_labels(id)))
        rule_terms = (term for rule in self.rules for term in rule.terms + rule.replacements)
        pair_terms = (term for link in self.pairs for term in (link.source, link.target) if term)
        return list(dict.fromkeys(itertools.chain(labels, rule_terms, pair_terms)))

    def format_summary(self) -> str:
        """Return one line that counts what was read, what was skipped and which fields were ignored."""
        counts = []
        if self.rules:
            counts.append(f"{len(self.rules):,} rules")
        elif self.names:
            counts.append(f"{len(self.names):,} concepts")
        relation_counts = Counter(link.relation for link in self.links).most_common(_MAX_LISTED_NAMES)
        counts += [f"{count:,} {relation[:30]} links" for relation, count in relation_counts] or ["no links"]
        summary = f"Read {self.traits.description}: {', '.join(counts)}, language {self.language or 'not tagged'}."
        if skipped := self._count_skipped():
            summary += f" Left out: {', '.join(f'{name} ({count:,})' for name, count in skipped.items())}."
        for category, name_counts in self.unused.items():
            if +name_counts:
                summary += f" Unused {category}: {_format_counts(+name_counts)}."
        return summary

    def _count_skipped(self) -> Counter[str]:
        skipped = Counter(self.skipped)
        unlabeled = "concepts with no preferred label" + (f" in {self.language!r}" if self.language else "")
        for id, concept in self.concepts.items():
            if concept.deprecated:
                skipped["retired concepts"] += 1
            elif id not in self.names:
                skipped[unlabeled] += 1
            else:
                labels = concept.get_labels(self.language)
                skipped["links to a missing, retired or unlabelled parent"] += len(concept.parents) - len(
                    self.hierarchy.parents[id]
                )
                skipped["hidden, broad, narrow or related labels"] += sum(
                    label.kind not in ("preferred", "alternative") for label in labels
                )
                skipped["labels in other languages"] += len(set(concept.labels)) - len(labels)
        return +skipped


def _format_counts(counts: Counter[str]) -> str:
    listed = counts.most_common(_MAX_LISTED_NAMES)
    text = ", ".join(f"{name[:40]!r} ({count:,})" for name, count in listed)
    if len(counts) > len(listed):
        text += f" and {len(counts) - len(listed)} more ({counts.total() - sum(count for _, count in listed):,})"
    return text
