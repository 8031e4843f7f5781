"""The features of a candidate pair that do not depend on the mappings of other concepts."""

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.process import cpdist
from tqdm.auto import tqdm

from hf_lrc.curation.match.arrays import (
    Features,
    Matrix,
    compute_cosines,
    compute_max_excluding_self,
    compute_ranks,
    gather_values,
)
from hf_lrc.curation.match.candidates import CandidatePairs
from hf_lrc.curation.match.concept_index import ConceptIndex
from hf_lrc.curation.match.word_alignment import WordAligner, WordDifference, WordDifferences, get_word_difference

_PAIRS_PER_CHUNK = 20_000
_MAX_KEY_LENGTH = 200
# Lower scores occur only in small vocabularies, in which a search returns every concept.
_MIN_NGRAM_SCORE = 0.4
_MIN_DEFINITION_SCORE = 0.2
# The columns of `LabelFeatureExtractor.extract_features` that identify something, and are not inputs of a network.
ID_COLUMNS = ("source_label", "target_label", "difference_id")


class LabelFeatureExtractor:
    """Compares the labels, paths and definitions of pairs of concepts.

    Args:
        source: The source vocabulary.
        target: The target vocabulary.
        search_scores: The result of `search_targets`.
    """

    def __init__(self, source: ConceptIndex, target: ConceptIndex, search_scores: dict[str, Matrix]) -> None:
        self._source, self._target, self._search_scores = source, target, search_scores
        self._aligner = WordAligner(source, target)
        self._differences = WordDifferences(source, target)
        self._source_keys, self._target_keys = (
            np.array(["".join(words)[:_MAX_KEY_LENGTH] for words in index.label_words], object)
            for index in (source, target)
        )

    def extract_features(self, pairs: CandidatePairs) -> Features:
        """Return the features of `pairs`, and `ID_COLUMNS`: their most similar labels, and how those differ."""
        pair_count = len(pairs.sources)
        features: Features = {}
        with tqdm(total=pair_count, desc="Comparing", unit="pair", delay=2, leave=False, disable=None) as progress_bar:
            for start in range(0, pair_count, _PAIRS_PER_CHUNK):
                chunk = slice(start, start + _PAIRS_PER_CHUNK)
                for name, values in self._extract_chunk(pairs.sources[chunk], pairs.targets[chunk]).items():
                    if name not in features:
                        features[name] = np.empty(pair_count, np.int64 if name in ID_COLUMNS else np.float32)
                    features[name][chunk] = values
                progress_bar.update(len(pairs.sources[chunk]))
        return features

    def _extract_chunk(self, sources: np.ndarray, targets: np.ndarray) -> Features:
        features = self._compare_labels(sources, targets)
        labels = features["source_label"], features["target_label"]
        return {
            **features,
            **self._aligner.extract_features(*labels),
            **self._extract_difference_features(*labels),
            **self._get_search_scores(sources, targets),
            **self._compare_contexts(sources, targets),
        }

    def _compare_labels(self, sources: np.ndarray, targets: np.ndarray) -> Features:
        """Compare each label of a source concept with each label of its target, and select the most similar two."""
        source, target = self._source, self._target
        source_counts, target_counts = np.diff(source.label_offsets)[sources], np.diff(target.label_offsets)[targets]
        combination_counts = source_counts * target_counts
        name_rows = np.cumsum(combination_counts) - combination_counts
        pair_indices = np.repeat(np.arange(len(sources)), combination_counts)
        offsets = np.divmod(np.arange(len(pair_indices)) - name_rows[pair_indices], target_counts[pair_indices])
        source_labels = source.name_indices[sources[pair_indices]] + offsets[0]
        target_labels = target.name_indices[targets[pair_indices]] + offsets[1]
        cosines = compute_cosines(source.label_embeddings, target.label_embeddings, source_labels, target_labels)
        keys = self._source_keys[source_labels], self._target_keys[target_labels]
        ratios = cpdist(*keys, scorer=fuzz.ratio) / 100
        has_equal_words = np.array(
            [
                set(source.label_words[first]) == set(target.label_words[second])
                for first, second in zip(source_labels.tolist(), target_labels.tolist(), strict=True)
            ]
        )
        is_equal = has_equal_words | (ratios == 1)
        best_rows = np.flatnonzero(compute_ranks(pair_indices, 2 * is_equal + cosines + ratios / 4) == 0)
        return {
            "source_label": source_labels[best_rows],
            "target_label": target_labels[best_rows],
            "label_cosine": cosines[best_rows],
            "label_edit_similarity": ratios[best_rows],
            "label_containment": cpdist(keys[0][best_rows], keys[1][best_rows], scorer=fuzz.partial_ratio) / 100,
            "has_equal_labels": is_equal[best_rows],
            "name_cosine": cosines[name_rows],
            "name_edit_similarity": ratios[name_rows],
            "has_equal_names": is_equal[name_rows],
        }

    def _extract_difference_features(self, source_labels: np.ndarray, target_labels: np.ndarray) -> Features:
        counts: dict[WordDifference, tuple[int, int, int]] = {}
        rows = []
        for source_label, target_label in zip(source_labels.tolist(), target_labels.tolist(), strict=True):
            source_words = frozenset(self._source.label_words[source_label])
            difference = get_word_difference(source_words, frozenset(self._target.label_words[target_label]))
            if difference[0] == source_words or not any(difference):
                rows.append((0, 0, 0))
                continue
            if difference not in counts:
                synonym_count = self._differences.count_synonyms(difference)
                counts[difference] = hash(difference), synonym_count, self._differences.count_contrasts(difference)
            rows.append(counts[difference])
        difference_ids, synonym_counts, contrast_counts = np.array(rows, np.int64).T
        return {
            "difference_id": difference_ids,
            "synonymous_difference": synonym_counts / (synonym_counts + 1),
            "distinctive_difference": contrast_counts / (contrast_counts + 2),
        }

    def _get_search_scores(self, sources: np.ndarray, targets: np.ndarray) -> Features:
        def get_scores(method: str) -> np.ndarray:
            return gather_values(self._search_scores[method], sources, targets)

        return {
            "ngram_similarity": get_scores("ngram").clip(_MIN_NGRAM_SCORE),
            "definition_similarity": get_scores("definition").clip(_MIN_DEFINITION_SCORE),
            "equal_label_count": get_scores("equal_label").clip(0, 2),
            "has_equal_text": get_scores("equal_text") > 0,
            "has_equal_id": get_scores("equal_id"),
        }

    def _compare_contexts(self, sources: np.ndarray, targets: np.ndarray) -> Features:
        """Compare the names, ancestors and children of the two concepts, and describe their positions."""
        source, target = self._source, self._target
        source_names, target_names = source.name_indices[sources], target.name_indices[targets]
        features = {
            "ancestor_cosine": compute_cosines(
                source.ancestor_embeddings, target.ancestor_embeddings, sources, targets
            ),
            "child_cosine": compute_cosines(source.child_embeddings, target.child_embeddings, sources, targets),
            "is_cross_lingual": np.full(len(sources), source.language != target.language),
        }
        sides = (("source", source, sources, target, target_names), ("target", target, targets, source, source_names))
        for name, index, concepts, other_index, other_names in sides:
            other_embeddings = other_index.label_embeddings
            child_counts = np.diff(index.children.indptr)[concepts]
            features |= {
                f"{name}_ancestor_cosine": compute_cosines(
                    index.ancestor_embeddings, other_embeddings, concepts, other_names
                ),
                f"{name}_child_cosine": compute_cosines(
                    index.child_embeddings, other_embeddings, concepts, other_names
                ),
                f"{name}_has_parent": np.diff(index.parents.indptr)[concepts] > 0,
                f"{name}_has_children": child_counts > 0,
                f"{name}_child_count": np.log1p(child_counts.clip(0, 30)),
                f"{name}_has_repeated_name": index.name_counts[concepts] > 1,
            }
        return features


def extract_margin_features(pairs: CandidatePairs, features: Features) -> Features:
    """Return by how much each pair is more similar than the best other pair of its source, and of its target."""
    word_coverage = (features["source_soft_word_coverage"] + features["target_soft_word_coverage"]) / 2
    margins = {}
    for name, values in (("cosine", features["label_cosine"]), ("word_coverage", word_coverage)):
        for side, concepts in zip(("source", "target"), pairs, strict=True):
            margins[f"{side}_{name}_margin"] = (values - compute_max_excluding_self(concepts, values)).clip(-0.3, 0.3)
    return margins
