"""Compares two labels word by word. The words that only one label has indicate which concept is the narrower."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cpdist
from scipy import sparse

from hf_lrc.curation.match.arrays import Features, Matrix, build_indicator_matrix, compute_cosines, gather_values
from hf_lrc.curation.match.concept_index import ConceptIndex

_MAX_WORDS = 10
_PADDING_ID = -1
# Pseudo-counts, so that word weights in a vocabulary of ten concepts resemble those in a large one.
_PRIOR_LABEL_COUNT = 500
_MIN_SPELLING_SIMILARITY = 0.88

# The words that occur in only the first label, and those that occur in only the second.
WordDifference = tuple[frozenset[str], frozenset[str]]


class WordAligner:
    """Holds the words of both vocabularies, with their embeddings and inverse document frequencies."""

    def __init__(self, source: ConceptIndex, target: ConceptIndex) -> None:
        self._indexes = (source, target)
        counts = Counter(word for index in self._indexes for words in index.label_words for word in words[:_MAX_WORDS])
        self._words = np.array(list(counts), object)
        self._word_ids = {word: word_id for word_id, word in enumerate(counts)}
        self._embeddings = source.encoder(list(counts)).half()
        label_count = len(source.labels) + len(target.labels) + _PRIOR_LABEL_COUNT
        self._weights = (1 - np.log(list(counts.values())) / np.log(2 * label_count)).astype(np.float32)
        self._is_number = np.array([word.isdigit() for word in counts])
        self._label_word_ids = [self._list_word_ids(index) for index in self._indexes]
        self._context_words = [self._build_context_matrix(index) for index in self._indexes]

    def _list_word_ids(self, index: ConceptIndex) -> np.ndarray:
        word_ids = np.full((len(index.labels), _MAX_WORDS), _PADDING_ID, np.int32)
        for row, words in zip(word_ids, index.label_words, strict=True):
            row[: len(words)] = [self._word_ids[word] for word in words[:_MAX_WORDS]]
        return word_ids

    def _build_context_matrix(self, index: ConceptIndex) -> Matrix:
        """Return a matrix of shape (concept, word) that is positive for the words of a concept and its ancestors."""
        words = [
            {word for words in index.list_label_words(concept_index) for word in words}
            for concept_index in range(len(index))
        ]
        own_words = build_indicator_matrix(words, self._word_ids)
        return Matrix((index.ancestors + sparse.eye_array(len(index), dtype=np.float32)) @ own_words)

    def extract_features(self, source_labels: np.ndarray, target_labels: np.ndarray) -> Features:
        """Return the features of pairs of labels, which are given as indices into `ConceptIndex.labels`."""
        labels = (source_labels, target_labels)
        word_ids = [ids[indices] for ids, indices in zip(self._label_word_ids, labels, strict=True)]
        similarities = self._compute_similarities(*word_ids)
        is_equal = word_ids[0][:, :, None] == word_ids[1][:, None, :]
        lengths = [(ids != _PADDING_ID).sum(1) for ids in word_ids]
        features = {
            "first_word_similarity": similarities[:, 0, 0],
            "last_word_similarity": similarities[np.arange(len(source_labels)), lengths[0] - 1, lengths[1] - 1],
        }
        for side, (name, axis) in enumerate((("source", 2), ("target", 1))):
            other_concepts = self._indexes[1 - side].label_concepts[labels[1 - side]]
            is_in_context = self._find_context_words(word_ids[side], self._context_words[1 - side], other_concepts)
            coverage = self._measure_coverage(word_ids[side], similarities.max(axis), is_equal.any(axis), is_in_context)
            features |= {f"{name}_{key}": values for key, values in coverage.items()}
        return features

    def _compute_similarities(self, source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
        """Return the similarity of the words of each pair of labels, with shape (pair, source word, target word)."""
        is_word_pair = (source_ids != _PADDING_ID)[:, :, None] & (target_ids != _PADDING_ID)[:, None, :]
        keys = (source_ids[:, :, None].astype(np.int64) * len(self._words) + target_ids[:, None, :])[is_word_pair]
        unique_keys, inverse = np.unique(keys, return_inverse=True)
        first_ids, second_ids = np.divmod(unique_keys, len(self._words))
        spelling_similarities = cpdist(
            self._words[first_ids],
            self._words[second_ids],
            scorer=JaroWinkler.similarity,
            score_cutoff=_MIN_SPELLING_SIMILARITY,
        )
        cosines = compute_cosines(self._embeddings, self._embeddings, first_ids, second_ids)
        values = np.maximum(cosines, (cosines + spelling_similarities) / 2)
        values[self._is_number[first_ids] & self._is_number[second_ids] & (first_ids != second_ids)] = 0
        similarities = np.zeros(is_word_pair.shape, np.float32)
        similarities[is_word_pair] = values[inverse]
        return similarities

    def _find_context_words(self, word_ids: np.ndarray, context_words: Matrix, concepts: np.ndarray) -> np.ndarray:
        rows, columns = np.nonzero(word_ids != _PADDING_ID)
        is_in_context = np.zeros(word_ids.shape, bool)
        is_in_context[rows, columns] = gather_values(context_words, concepts[rows], word_ids[rows, columns]) > 0
        return is_in_context

    def _measure_coverage(
        self, word_ids: np.ndarray, similarities: np.ndarray, is_matched: np.ndarray, is_in_context: np.ndarray
    ) -> Features:
        """Measure how well the other label, and the other concept's context, cover the words of one label."""
        is_word = word_ids != _PADDING_ID
        weights = self._weights[word_ids] * is_word
        fractions = weights / weights.sum(1, keepdims=True)
        is_unmatched = is_word & ~is_matched
        context_similarities = np.maximum(similarities, is_in_context)
        return {
            "word_count": np.log(is_word.sum(1)),
            "unmatched_word_count": np.log1p(is_unmatched.sum(1)),
            "has_all_words_matched": ~is_unmatched.any(1),
            "has_unmatched_number": (is_unmatched & self._is_number[word_ids]).any(1),
            "word_coverage": (fractions * is_matched).sum(1),
            "soft_word_coverage": (fractions * similarities).sum(1),
            "context_word_coverage": (fractions * context_similarities).sum(1),
            "max_word_distance": ((1 - similarities) * is_word).max(1),
            "max_weighted_word_distance": ((1 - similarities) * weights).max(1),
            "max_context_word_distance": ((1 - context_similarities) * is_word).max(1),
        }


def get_word_difference(first: frozenset[str], second: frozenset[str]) -> WordDifference:
    """Return the words that occur in only one of two labels."""
    return first - second, second - first


class WordDifferences:
    """Counts which differences of words the vocabularies themselves treat as synonymous, and which as distinctive.

    If "cardiac valve" is a synonym of "heart valve", then "cardiac" may replace "heart" in other labels too. If
    "left lung" and "right lung" are two concepts, then "left" does not replace "right".
    """

    def __init__(self, source: ConceptIndex, target: ConceptIndex) -> None:
        self._synonym_counts: Counter[WordDifference] = Counter()
        # For each word, the names that contain it, each without that word.
        self._templates: dict[str, set[tuple[int, frozenset[str]]]] = defaultdict(set)
        self._modifier_counts: Counter[str] = Counter()
        for side, index in enumerate((source, target)):
            self._synonym_counts.update(_iter_synonym_differences(index))
            names = {frozenset(index.label_words[label]) for label in index.name_indices}
            for name in names:
                for word in name if 1 < len(name) <= _MAX_WORDS else ():
                    self._templates[word].add((side, name - {word}))
                    self._modifier_counts[word] += name - {word} in names

    def count_synonyms(self, difference: WordDifference) -> int:
        """Return the number of pairs of labels of one concept that have this `difference`."""
        return self._synonym_counts[difference]

    def count_contrasts(self, difference: WordDifference) -> int:
        """Return the number of pairs of concepts of one vocabulary whose names have this one-word `difference`."""
        first, second = difference
        if len(first) == len(second) == 1:
            return len(self._templates[min(first)] & self._templates[min(second)])
        return self._modifier_counts[min(first | second)] if len(first) + len(second) == 1 else 0


def _iter_synonym_differences(index: ConceptIndex) -> Iterator[WordDifference]:
    for concept_index in range(len(index)):
        for first, second in combinations(set(map(frozenset, index.list_label_words(concept_index))), 2):
            if first & second:
                yield get_word_difference(first, second)
                yield get_word_difference(second, first)
