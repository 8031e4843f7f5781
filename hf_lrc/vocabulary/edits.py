"""Format-independent edits of a vocabulary, and their expected result."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hf_lrc.relations import get_canonical_relation
from hf_lrc.text.normalization import normalize_term
from hf_lrc.vocabulary.types import Concept, Label, Link, SynonymRule, Vocabulary


class Move(NamedTuple):
    """Replaces a parent of `child`. `old_parent=None` adds a link, and `new_parent=None` removes one."""

    child: str
    old_parent: str | None
    new_parent: str | None


class MappingLink(NamedTuple):
    """A mapping from a concept to a concept of another vocabulary."""

    concept_id: str
    predicate_iri: str
    object_iri: str


@dataclass
class Edits:
    """The changes to make. Concepts are identified by id, and rows and lines by number.

    Label texts have collapsed whitespace, as in `Label.text`, and are in the vocabulary's selected language.

    Attributes:
        moves: A new concept has one move with `old_parent=None` per parent. No move creates an existing link.
        reversed_links: `(child, parent)` links to reverse, keeping their link type.
        new_concepts: The preferred label of each new concept. A parent precedes its children.
        merged_concepts: Maps each removed duplicate to the concept that receives its labels and cells.
        new_labels: `(id, text)` of alternative labels to add.
        removed_labels: `(id, text)` of labels to remove. If `text` is the preferred label, only its repeats go.
        corrected_labels: Maps `(id, text)` to the corrected text.
        trimmed_concepts: Concepts whose labels, in all languages, lose their outer whitespace. Blank ones are removed.
        new_mappings: Mappings to add to a format that has `FormatTraits.has_mappings`.
        new_pairs: Links to add to synonym rules or to a table of pairs. A one-way rule replaces its source, unless the
            relation is `hyponym`, in which case it also keeps the source.
        removed_pairs: Pairs of terms that no rule may join.
        reversed_rules: `(source, target)` of one-way rules to reverse.
        changed_rows: The new `(source, target)` of rows in a table of pairs.
        removed_rows: Rows or lines to delete.
    """

    moves: list[Move] = field(default_factory=list)
    reversed_links: list[tuple[str, str]] = field(default_factory=list)
    new_concepts: dict[str, str] = field(default_factory=dict)
    merged_concepts: dict[str, str] = field(default_factory=dict)
    new_labels: list[tuple[str, str]] = field(default_factory=list)
    removed_labels: set[tuple[str, str]] = field(default_factory=set)
    corrected_labels: dict[tuple[str, str], str] = field(default_factory=dict)
    trimmed_concepts: set[str] = field(default_factory=set)
    new_mappings: list[MappingLink] = field(default_factory=list)
    new_pairs: list[Link] = field(default_factory=list)
    removed_pairs: set[frozenset[str]] = field(default_factory=set)
    reversed_rules: set[tuple[str, str]] = field(default_factory=set)
    changed_rows: dict[int, tuple[str, str]] = field(default_factory=dict)
    removed_rows: set[int] = field(default_factory=set)

    def iter_all_moves(self) -> Iterator[Move]:
        """Yield `moves`, then each reversed link as a removal and an addition."""
        yield from self.moves
        for child, parent in self.reversed_links:
            yield Move(child, parent, None)
            yield Move(parent, None, child)

    def list_new_rules(self) -> list[SynonymRule]:
        """Return `new_pairs` as synonym rules."""
        rules = []
        for link in self.new_pairs:
            if not link.one_way:
                rules.append(SynonymRule((link.source, link.target)))
            elif link.relation == "hyponym":
                rules.append(SynonymRule((link.source,), (link.source, link.target)))
            else:
                rules.append(SynonymRule((link.source,), (link.target,)))
        return rules


def apply_edits(vocabulary: Vocabulary, edits: Edits) -> Vocabulary:
    """Return the vocabulary that the edited file is expected to contain. `vocabulary` is not modified."""
    result = Vocabulary(vocabulary.traits, language=vocabulary.language)
    if vocabulary.pairs:
        _apply_pair_edits(vocabulary, edits, result)
        return result
    result.rules = _apply_rule_edits(vocabulary.rules, edits)
    concepts = result.concepts
    for id, concept in vocabulary.concepts.items():
        concepts[id] = replace(concept, labels=list(concept.labels), parents=dict(concept.parents))
    for id, text in edits.new_concepts.items():
        concepts[id] = Concept(id, labels=[Label(text)])
    _apply_label_edits(vocabulary, edits, concepts)
    for move in edits.iter_all_moves():
        concepts[move.child].parents.pop(move.old_parent or "", None)
    for move in edits.iter_all_moves():
        if move.new_parent:
            concepts[move.child].parents[move.new_parent] = "broader"
    for removed_id, retained_id in edits.merged_concepts.items():
        _merge_concept(concepts.pop(removed_id), concepts[retained_id], vocabulary.language)
    return result


def _apply_label_edits(vocabulary: Vocabulary, edits: Edits, concepts: dict[str, Concept]) -> None:
    for id, text in edits.removed_labels:
        is_name = text == vocabulary.names[id]
        for label in concepts[id].get_labels(vocabulary.language):
            if label.text == text and not (is_name and label.kind == "preferred"):
                concepts[id].labels = [other for other in concepts[id].labels if other != label]
    for (id, text), corrected_text in edits.corrected_labels.items():
        matches = [label for label in concepts[id].get_labels(vocabulary.language) if label.text == text]
        concepts[id].labels = [
            label._replace(text=corrected_text) if label in matches else label for label in concepts[id].labels
        ]
    for id, text in edits.new_labels:
        language = concepts[id].get_labels(vocabulary.language)[0].language
        concepts[id].labels.append(Label(text, language, "alternative"))


def _merge_concept(removed: Concept, retained: Concept, language: str) -> None:
    """Copy the labels and definitions of `removed`, except its name: the planner adds that to `new_labels`."""
    name = removed.get_labels(language)[0]
    retained.labels += [label for label in removed.labels if label != name]
    retained.definitions = removed.definitions | retained.definitions


def _apply_pair_edits(vocabulary: Vocabulary, edits: Edits, result: Vocabulary) -> None:
    corrections = {id: text for (id, _), text in edits.corrected_labels.items()}
    for id, concept in vocabulary.concepts.items():
        if not concept.parents and id not in corrections:
            result.concepts[id] = replace(concept, parents={})
    for link in vocabulary.pairs + edits.new_pairs:
        row_number = link.location.number or 0
        terms = edits.changed_rows.get(row_number, (link.source, link.target))
        source, target = (corrections.get(normalize_term(term), term) for term in terms)
        if row_number not in edits.removed_rows:
            add_pair(result, link._replace(source=source, target=target))


def _apply_rule_edits(rules: list[SynonymRule], edits: Edits) -> list[SynonymRule]:
    """Return one rule per remaining pair."""
    result = edits.list_new_rules()
    for rule in rules:
        for pair in rule.iter_pairs():
            if frozenset(pair) not in edits.removed_pairs:
                source, target = pair[::-1] if pair in edits.reversed_rules else pair
                result.append(SynonymRule((source,), (target,)) if rule.replacements else SynonymRule(pair))
    return result


def add_pair(vocabulary: Vocabulary, link: Link, source_definition: str = "") -> None:
    """Add a row of a table of pairs. The terms of a hierarchical link also become concepts."""
    relation = get_canonical_relation(link.relation)
    if relation in ("hypernym", "hyponym") and link.source and not link.error_message:
        concepts = []
        for term in filter(None, (link.source, link.target)):
            concepts.append(vocabulary.get_or_add_concept(normalize_term(term), link.location))
            if not concepts[-1].labels:
                concepts[-1].add_label(term)
        if source_definition:
            concepts[0].definitions[""] = source_definition
        if not link.target:  # a top concept
            return
        child, parent = concepts if relation == "hypernym" else concepts[::-1]
        child.parents[parent.id] = "broader" if link.relation == "broader" else "kind"
        link = link._replace(source_id=concepts[0].id, target_id=concepts[1].id)
    vocabulary.pairs.append(link)
