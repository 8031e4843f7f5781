"""Samples the labeled pairs of `hf_lrc/wordnet`, favoring frequent words in their dominant senses."""

from __future__ import annotations

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeAlias

from hf_lrc.data.builder import Row
from hf_lrc.data.catalog import list_benchmark_pairs
from hf_lrc.data.generation.wordnet_links import get_ancestors, get_parents, iter_synset_links
from hf_lrc.data.wordnet import SenseWeights
from hf_lrc.relations import INVERSE_RELATIONS, Pair
from hf_lrc.text.normalization import make_pair_key

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset

SEED = 0
# For each label: the number of single-word pairs, and the number of pairs with a multiword term. About half of the
# hypernym and holonym pairs are later swapped into hyponym and meronym pairs.
_QUOTAS = {
    "hypernym": (36_000, 16_000),
    "holonym": (13_000, 6_000),
    "synonym": (20_000, 4_000),
    "antonym": (9_000, 300),
    "co-hyponym": (15_000, 7_000),
}
_UNRELATED_PAIR_COUNT = 40_000
# Limits the pairs per word in each quota, so that a model cannot predict the label from one word such as "person".
_MAX_PAIRS_PER_WORD = 250
_MIN_LABEL_MARGIN = 0.04
# The fraction of eligible words that each of the validation and test splits gets.
_HELD_OUT_WORD_FRACTION = 0.012
_MAX_PAIRS_PER_HELD_OUT_WORD = 40
# The sampling weight of each way to choose the target of an unrelated pair.
_NEGATIVE_STRATEGY_WEIGHTS = {"any": 35, "same_pos": 38, "same_lexname": 12, "shared_word": 12, "definition": 8}

# (source, target, label)
LabeledPair: TypeAlias = tuple[str, str, str]
SynsetPair: TypeAlias = "tuple[Synset, Synset]"


class _RelationIndex:
    """The highest weight of each relation between two words, and the synsets that have that weight.

    Attributes:
        label_weights: The weight of each label, by word pair in alphabetical order.
    """

    def __init__(self) -> None:
        self.label_weights: dict[Pair, dict[str, float]] = defaultdict(dict)
        self._synsets: dict[LabeledPair, SynsetPair] = {}

    def add_relation(self, source: str, target: str, label: str, weight: float, synsets: SynsetPair) -> None:
        if source > target:
            source, target, label, synsets = target, source, INVERSE_RELATIONS[label], synsets[::-1]
        weights = self.label_weights[source, target]
        if weight > weights.setdefault(label, 0.0):
            weights[label] = weight
            self._synsets[source, target, label] = synsets

    def has_relation(self, source: str, target: str) -> bool:
        return (min(source, target), max(source, target)) in self.label_weights

    def get_synsets(self, source: str, target: str, label: str) -> SynsetPair | None:
        if source < target:
            return self._synsets.get((source, target, label))
        synsets = self._synsets.get((target, source, INVERSE_RELATIONS[label]))
        return synsets[::-1] if synsets else None


def sample_splits(sense_weights: SenseWeights) -> dict[str, list[Row]]:
    """Sample the train, validation and test splits deterministically.

    Returns:
        The rows of each split, with the keys `source`, `target`, `label` and `synsets` (the senses of the two terms).
        Every validation and test row has a term that occurs in no other split.
    """
    excluded_pairs = list_benchmark_pairs("validation", "test")
    rng = random.Random(SEED)
    relations = _build_relation_index(sense_weights, rng)
    related_pairs = list(_sample_related_pairs(relations, sense_weights, excluded_pairs, rng))
    unrelated_pairs = _sample_unrelated_pairs(related_pairs, relations, sense_weights, excluded_pairs, rng)
    pairs = related_pairs + list(itertools.islice(unrelated_pairs, _UNRELATED_PAIR_COUNT))
    rng.shuffle(pairs)

    split_by_word = _assign_held_out_words(pairs, rng)
    splits: dict[str, list[Row]] = {"train": [], "validation": [], "test": []}
    for source, target, label in pairs:
        if rng.random() < 0.5:
            source, target, label = target, source, INVERSE_RELATIONS[label]
        split_names = {split_by_word[word] for word in (source, target) if word in split_by_word}
        if len(split_names) > 1:
            continue
        split_name = split_names.pop() if split_names else "train"
        synsets = relations.get_synsets(source, target, label)
        if synsets is None:
            synsets = sense_weights.get_dominant_sense(source), sense_weights.get_dominant_sense(target)
        splits[split_name].append({"source": source, "target": target, "label": label, "synsets": synsets})
    return splits


def get_held_out_words(splits: Mapping[str, Iterable[Row]]) -> set[str]:
    """Return the terms that occur only in the validation and test splits. All training data must exclude them."""

    def get_terms(split_name: str) -> set[str]:
        return {row[column] for row in splits[split_name] for column in ("source", "target")}

    return (get_terms("validation") | get_terms("test")) - get_terms("train")


def _assign_held_out_words(pairs: list[LabeledPair], rng: random.Random) -> dict[str, str]:
    """Sample infrequent words, and map each to "validation" or "test"."""
    pair_counts = Counter(word for source, target, _ in pairs for word in (source, target))
    split_by_word = {}
    for word, pair_count in pair_counts.items():
        if pair_count <= _MAX_PAIRS_PER_HELD_OUT_WORD and rng.random() < 2 * _HELD_OUT_WORD_FRACTION:
            split_by_word[word] = rng.choice(("validation", "test"))
    return split_by_word


def _build_relation_index(sense_weights: SenseWeights, rng: random.Random) -> _RelationIndex:
    relations = _RelationIndex()
    for synset in sense_weights.synsets:
        for label, source_synset, target_synset, link_weight in iter_synset_links(synset, rng):
            word_pairs = itertools.product(
                sense_weights.weighted_words[source_synset], sense_weights.weighted_words[target_synset]
            )
            for (source, source_weight), (target, target_weight) in word_pairs:
                if source != target:
                    weight = link_weight * source_weight * target_weight
                    relations.add_relation(source, target, label, weight, (source_synset, target_synset))
        # Antonym pointers link lemmas and not synsets, so sense weights do not apply to them.
        for lemma in synset.lemmas():
            for antonym in lemma.antonyms():
                source = lemma.name().replace("_", " ")
                target = antonym.name().replace("_", " ")
                if (
                    source != target
                    and source in sense_weights.word_frequencies
                    and target in sense_weights.word_frequencies
                ):
                    relations.add_relation(source, target, "antonym", 2.0, (synset, antonym.synset()))
    return relations


def _select_label(weights: dict[str, float]) -> tuple[str, float]:
    """Return the label with the highest weight, and its margin over the runner-up."""
    # Co-hyponymy is discounted and is never the runner-up, because antonyms and many synonyms are siblings too.
    best_label = max(weights, key=lambda label: weights[label] * (0.3 if label == "co-hyponym" else 1.0))
    competing_weights = [weight for label, weight in weights.items() if label not in (best_label, "co-hyponym")]
    return best_label, weights[best_label] - 0.7 * max(competing_weights, default=0.0)


def _sample_related_pairs(
    relations: _RelationIndex, sense_weights: SenseWeights, excluded_pairs: set[Pair], rng: random.Random
) -> Iterator[LabeledPair]:
    """Fill `_QUOTAS` by weighted sampling without replacement."""
    candidates_by_quota = defaultdict(list)
    for (source, target), weights in relations.label_weights.items():
        label, margin = _select_label(weights)
        if margin < _MIN_LABEL_MARGIN:
            continue
        if label in ("hyponym", "meronym"):
            source, target, label = target, source, INVERSE_RELATIONS[label]
        is_multiword = " " in source or " " in target
        frequency = _estimate_frequency(source, sense_weights) * _estimate_frequency(target, sense_weights)
        sampling_weight = margin**2 * frequency ** (2 if is_multiword else 3.5)
        sort_key = rng.expovariate(1.0) / sampling_weight
        candidates_by_quota[label, is_multiword].append((sort_key, source, target))

    for (label, is_multiword), candidates in candidates_by_quota.items():
        pair_counts: Counter[str] = Counter()
        single_word_quota, multiword_quota = _QUOTAS[label]
        remaining_quota = multiword_quota if is_multiword else single_word_quota
        for _, source, target in sorted(candidates):
            if not remaining_quota:
                break
            if max(pair_counts[source], pair_counts[target]) >= _MAX_PAIRS_PER_WORD:
                continue
            if make_pair_key(source, target) not in excluded_pairs:
                pair_counts.update((source, target))
                remaining_quota -= 1
                yield source, target, label


def _estimate_frequency(term: str, sense_weights: SenseWeights) -> float:
    """Return the scaled log frequency of `term`. A rare phrase of frequent words counts as frequent."""
    term_frequency = sense_weights.word_frequencies[term]
    if " " not in term:
        return term_frequency
    min_word_frequency = min(sense_weights.word_frequencies.get(word, 0.0) for word in term.split())
    return max(term_frequency, 0.7 * min_word_frequency)


class _NegativeCandidateIndex:
    """Candidate targets of an unrelated pair, for each strategy in `_NEGATIVE_STRATEGY_WEIGHTS`."""

    def __init__(self, terms: list[str], synset_by_term: dict[str, Synset]) -> None:
        self._terms = terms
        self._synset_by_term = synset_by_term
        self._terms_by_pos: dict[str, list[str]] = defaultdict(list)
        self._terms_by_lexname: dict[str, list[str]] = defaultdict(list)
        self._phrases_by_word: dict[str, list[str]] = defaultdict(list)
        for term in terms:
            self._terms_by_pos[synset_by_term[term].pos()].append(term)
            self._terms_by_lexname[synset_by_term[term].lexname()].append(term)
            if " " in term:
                for word in term.split():
                    self._phrases_by_word[word].append(term)

    def get_candidates(self, source: str, strategy: str) -> list[str]:
        synset = self._synset_by_term[source]
        if strategy == "same_pos":
            return self._terms_by_pos[synset.pos()]
        if strategy == "same_lexname":
            return self._terms_by_lexname[synset.lexname()]
        if strategy == "shared_word":
            return self._phrases_by_word[source.split()[0]] if " " in source else []
        if strategy == "definition":
            # Skip the first three words: they often include a true hypernym or holonym that WordNet does not link.
            words = re.findall(r"[a-z]{4,}", synset.definition())[3:]
            indexed_words = [word for word in words if word in self._synset_by_term]
            return [word for word in indexed_words if self._synset_by_term[word].pos() != synset.pos()]
        return self._terms


def _sample_unrelated_pairs(
    related_pairs: list[LabeledPair],
    relations: _RelationIndex,
    sense_weights: SenseWeights,
    excluded_pairs: set[Pair],
    rng: random.Random,
) -> Iterator[LabeledPair]:
    """Yield unrelated pairs endlessly, reusing the terms of `related_pairs` so that no term predicts the label."""
    terms = [term for source, target, _ in related_pairs for term in (source, target)]
    synset_by_term = {term: sense_weights.get_dominant_sense(term) for term in terms}
    candidate_index = _NegativeCandidateIndex(terms, synset_by_term)
    strategies = list(_NEGATIVE_STRATEGY_WEIGHTS)
    strategy_weights = list(_NEGATIVE_STRATEGY_WEIGHTS.values())
    seen = set(excluded_pairs)
    while True:
        source = rng.choice(terms)
        [strategy] = rng.choices(strategies, strategy_weights)
        candidates = candidate_index.get_candidates(source, strategy)
        if not candidates:
            continue
        target = rng.choice(candidates)
        key = make_pair_key(source, target)
        if source == target or key in seen or relations.has_relation(source, target):
            continue
        if not _are_close_in_hierarchy(synset_by_term[source], synset_by_term[target]):
            seen.add(key)
            yield source, target, "unrelated"


def _are_close_in_hierarchy(first: Synset, second: Synset) -> bool:
    """Return whether two synsets are too close to label as unrelated, even without a link between them."""
    first_ancestors = get_ancestors(first)
    second_ancestors = get_ancestors(second)
    if second in first_ancestors or first in second_ancestors:
        return True
    if set(get_parents(first)) & set(get_parents(second)):
        return True
    return any(
        ancestor.min_depth() > 4 and first_ancestors[ancestor] + second_ancestors[ancestor] <= 6
        for ancestor in first_ancestors.keys() & second_ancestors.keys()
    )
