"""Samples pairs of terms from a vocabulary, and derives their labels from its links."""

import itertools
import logging
import random
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

from hf_lrc.relations import INVERSE_RELATIONS
from hf_lrc.text.normalization import MAX_TERM_LENGTH, normalize_term
from hf_lrc.text.words import list_content_lemmas
from hf_lrc.vocabulary.types import Vocabulary

log = logging.getLogger(__name__)

IdPair: TypeAlias = tuple[str, str]

# The possible labels of each pair kind, most likely first. A kind has several if the links are ambiguous.
# The keys are values of the `kind` column of `hf_lrc/broad`:
#   kind, part, broader   a concept and its parent, by an is-a, a part-of or an unspecified link
#   distant ...           a concept and an indirect ancestor
#   sibling, cousin       two concepts with the same parent, or with only the same grandparent
#   stranger              two concepts that are far apart in the hierarchy
#   like ...              the same, for concepts whose names share a word
ALLOWED_LABELS = {
    "kind": ("hypernym",),
    "distant kind": ("hypernym",),
    "part": ("holonym",),
    "broader": ("hypernym", "holonym"),
    "distant broader": ("hypernym", "holonym", "unrelated"),
    "synonym": ("synonym",),
    "sibling": ("co-hyponym", "antonym"),
    "like sibling": ("co-hyponym", "antonym"),
    "cousin": ("co-hyponym", "unrelated"),
    "stranger": ("unrelated",),
    "like stranger": ("unrelated", "co-hyponym"),
}
_MAX_ANCESTOR_DISTANCE = 5


class SampledPair(NamedTuple):
    """Two terms and their concept ids, which are used to translate them. `ids` is None for synonym rules."""

    source: str
    target: str
    ids: IdPair | None = None


class PairSampler:
    """Samples each kind of pair in `ALLOWED_LABELS`, in time proportional to the vocabulary's link count."""

    def __init__(self, vocabulary: Vocabulary, seed: int = 0) -> None:
        self.rng = random.Random(seed)
        self._vocabulary = vocabulary
        self._names = vocabulary.names
        self._hierarchy = vocabulary.hierarchy

    def sample_pairs(self, kind: str) -> list[SampledPair]:
        """Return pairs of distinct terms in random order. `kind` is a key of `ALLOWED_LABELS`."""
        if kind == "synonym":
            pairs = list(self._iter_synonym_pairs())
        elif kind == "stranger" and not self._names:
            pairs = list(self._sample_unlinked_terms())
        else:
            unique_ids = dict.fromkeys(self._sample_id_pairs(kind))
            pairs = [SampledPair(self._names[ids[0]], self._names[ids[1]], ids) for ids in unique_ids]
        self.rng.shuffle(pairs)
        return [pair for pair in pairs if normalize_term(pair.source) != normalize_term(pair.target)]

    def _iter_synonym_pairs(self) -> Iterator[SampledPair]:
        for link in self._vocabulary.links:
            if link.relation == "synonym":
                ids = (link.source_id, link.source_id) if link.source_id else None
                yield SampledPair(link.source, link.target, ids)

    def _sample_id_pairs(self, kind: str) -> Iterator[IdPair]:
        if kind in ("kind", "part", "broader"):
            return self._iter_parent_links(kind)
        if kind in ("distant kind", "distant broader"):
            return self._sample_indirect_ancestors(kind.removeprefix("distant "))
        if kind in ("sibling", "like sibling"):
            return self._sample_siblings(share_word=kind == "like sibling")
        if kind == "cousin":
            return self._sample_cousins()
        return self._sample_unrelated_concepts(share_word=kind == "like stranger")

    def _get_parents(self, concept_id: str, *link_types: str) -> list[str]:
        link_type_by_parent = self._vocabulary.concepts[concept_id].parents
        parent_ids = self._hierarchy.parents[concept_id]
        return [parent_id for parent_id in parent_ids if link_type_by_parent[parent_id] in link_types]

    def _iter_parent_links(self, *link_types: str) -> Iterator[IdPair]:
        for concept_id in self._names:
            for parent_id in self._get_parents(concept_id, *link_types):
                yield concept_id, parent_id

    @cached_property
    def _children_by_parent(self) -> dict[str, list[str]]:
        """Excludes part-of links, because the parts of one whole are not co-hyponyms."""
        children_by_parent = defaultdict(list)
        for concept_id, parent_id in self._iter_parent_links("kind", "broader"):
            children_by_parent[parent_id].append(concept_id)
        return children_by_parent

    def _sample_indirect_ancestors(self, link_type: str) -> Iterator[IdPair]:
        """Walk up from each concept, keeping ancestors with a probability that decays with distance."""
        for concept_id in self._names:
            ancestor_id = concept_id
            for distance in range(1, _MAX_ANCESTOR_DISTANCE + 1):
                parent_ids = self._get_parents(ancestor_id, link_type)
                if not parent_ids:
                    break
                ancestor_id = self.rng.choice(parent_ids)
                if distance >= 2 and self.rng.random() < 0.7 ** (distance - 2):
                    yield concept_id, ancestor_id

    def _sample_siblings(self, share_word: bool) -> Iterator[IdPair]:
        for child_ids in self._children_by_parent.values():
            sibling_ids = self.rng.sample(child_ids, len(child_ids))
            if share_word:  # makes names with the same last word adjacent
                sibling_ids.sort(key=lambda concept_id: self._get_name_lemmas(concept_id)[-1:])
            for first_id, second_id in itertools.pairwise(sibling_ids):
                shared_lemmas = set(self._get_name_lemmas(first_id)) & set(self._get_name_lemmas(second_id))
                if bool(shared_lemmas) != share_word:
                    continue
                if not self._hierarchy.is_ancestor_or_descendant(first_id, second_id):
                    yield first_id, second_id

    def _sample_cousins(self) -> Iterator[IdPair]:
        for child_ids in self._children_by_parent.values():
            parent_ids = [child_id for child_id in child_ids if child_id in self._children_by_parent]
            if len(parent_ids) < 2:
                continue
            for first_parent_id in parent_ids * 3:
                second_parent_id = self.rng.choice(parent_ids)
                first_id = self.rng.choice(self._children_by_parent[first_parent_id])
                second_id = self.rng.choice(self._children_by_parent[second_parent_id])
                if self._hierarchy.is_ancestor_or_descendant(first_id, second_id):
                    continue
                if set(self._hierarchy.parents[first_id]).isdisjoint(self._hierarchy.parents[second_id]):
                    yield first_id, second_id

    def _sample_unrelated_concepts(self, share_word: bool) -> Iterator[IdPair]:
        concept_ids = list(self._names)
        ids_by_lemma = defaultdict(list)
        for concept_id in concept_ids:
            for lemma in self._get_name_lemmas(concept_id):
                ids_by_lemma[lemma].append(concept_id)
        # A parent is repeated once per child. Otherwise general terms would occur mostly in related pairs, and a
        # model could predict the label from that alone.
        parent_ids = [parent_id for concept_id in concept_ids for parent_id in self._hierarchy.parents[concept_id]]
        default_candidates = concept_ids + parent_ids
        for source_id in concept_ids * 2:
            lemmas = self._get_name_lemmas(source_id)
            candidates = ids_by_lemma[self.rng.choice(lemmas)] if share_word and lemmas else default_candidates
            target_id = self.rng.choice(candidates)
            if self._are_unrelated(source_id, target_id):
                yield source_id, target_id

    def _are_unrelated(self, first_id: str, second_id: str) -> bool:
        """Return whether no short path links two concepts, and neither name has all the words of the other."""
        if self._hierarchy.is_ancestor_or_descendant(first_id, second_id):
            return False
        concepts = self._vocabulary.concepts
        if first_id in concepts[second_id].related or second_id in concepts[first_id].related:
            return False
        first_ancestors = self._hierarchy.get_ancestors(first_id)
        second_ancestors = self._hierarchy.get_ancestors(second_id)
        for ancestor_id in first_ancestors.keys() & second_ancestors.keys():
            max_path_length = 4 if self._hierarchy.parents[ancestor_id] else 2
            if first_ancestors[ancestor_id] + second_ancestors[ancestor_id] <= max_path_length:
                return False
        first_lemmas = set(self._get_name_lemmas(first_id))
        second_lemmas = set(self._get_name_lemmas(second_id))
        return not (first_lemmas <= second_lemmas or second_lemmas <= first_lemmas)

    def _sample_unlinked_terms(self) -> Iterator[SampledPair]:
        """Sample terms with no link and no common neighbor, for a vocabulary that has no concepts."""
        neighborhoods: dict[str, set[str]] = defaultdict(set)
        for link in self._vocabulary.links:
            neighborhoods[link.source] |= {link.source, link.target}
            neighborhoods[link.target] |= {link.source, link.target}
        terms = list(neighborhoods)
        for _ in self._vocabulary.links:
            source = self.rng.choice(terms)
            target = self.rng.choice(terms)
            if neighborhoods[source].isdisjoint(neighborhoods[target]):
                yield SampledPair(source, target)

    def _get_name_lemmas(self, concept_id: str) -> list[str]:
        return list_content_lemmas(self._names[concept_id], self._vocabulary.language or "en")


def sample_labeled_pairs(vocabulary: Vocabulary) -> list[tuple[str, str, str]]:
    """Convert `vocabulary` to training data with one label per pair.

    Returns:
        `(source, target, label)` tuples for the links, for siblings and for unrelated terms. Each kind of pair is
        limited to the vocabulary's link count. An asymmetric relation occurs in both directions.
    """
    sampler = PairSampler(vocabulary)
    rows: list[tuple[str, str, str]] = []
    seen = set()
    skipped_count = 0
    for kind in ("kind", "broader", "part", "synonym", "sibling", "like sibling", "stranger"):
        label = ALLOWED_LABELS[kind][0]
        for source, target, _ in sampler.sample_pairs(kind)[: len(vocabulary.links)]:
            key = frozenset((source, target))
            if max(len(source), len(target)) > MAX_TERM_LENGTH:
                skipped_count += 1
            elif key not in seen:
                seen.add(key)
                rows.append((source, target, label))
                if INVERSE_RELATIONS[label] != label:
                    rows.append((target, source, INVERSE_RELATIONS[label]))
    if skipped_count:
        log.warning("Skipped %d pairs with a term longer than %d characters.", skipped_count, MAX_TERM_LENGTH)
    return rows
