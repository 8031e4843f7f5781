"""Scores the candidate pairs in stages: by their labels, twice by the hierarchy, then with the relation model."""

import numpy as np

from hf_lrc.curation.match.arrays import Features, compute_ranks
from hf_lrc.curation.match.candidates import (
    CandidatePairs,
    build_probability_matrix,
    list_pairs,
    search_hierarchy,
    search_targets,
)
from hf_lrc.curation.match.concept_index import ConceptIndex
from hf_lrc.curation.match.hierarchy_features import extract_competition_features, extract_hierarchy_features
from hf_lrc.curation.match.inputs import Languages
from hf_lrc.curation.match.label_features import ID_COLUMNS, LabelFeatureExtractor, extract_margin_features
from hf_lrc.curation.match.network import (
    BROAD,
    EQUIVALENT,
    UNMAPPED,
    Weights,
    predict_probabilities,
)
from hf_lrc.curation.match.relation_features import extract_relation_features
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import EncoderSource, load_sentence_encoder
from hf_lrc.vocabulary.types import Vocabulary

LABEL_STAGE = "labels"
# Each round propagates the mappings by one more level.
HIERARCHY_STAGES = ("hierarchy_1", "hierarchy_2")
RELATION_STAGE = "relations"
# The relation model takes most of the time per pair, so it scores only the best pairs that are still uncertain.
_RELATION_TOP_K = 2
_MIN_RELATION_PROBABILITY = 0.1
_MAX_RELATION_PROBABILITY = 0.95
_RELATION_LABEL_FEATURES = ("label_cosine", "source_word_count", "target_word_count", "is_cross_lingual")


class CandidateScorer:
    """The candidate pairs of two vocabularies and their current probabilities. Construction retrieves the candidates.

    Attributes:
        pairs: The candidate pairs.
        features: The label features of `pairs`, and `ID_COLUMNS`.
        probabilities: The output of the last stage, with shape (pair, class).
    """

    def __init__(self, source: ConceptIndex, target: ConceptIndex) -> None:
        self.source, self.target = source, target
        search_scores = search_targets(source, target)
        self._extractor = LabelFeatureExtractor(source, target, search_scores)
        self.pairs = list_pairs(list(search_scores.values()))
        self.features = self._extractor.extract_features(self.pairs)
        self.probabilities = np.empty(0)

    def run_stages(self, weights: Weights, predictor: Predictor | None) -> None:
        """Compute the final `probabilities`. Without a `predictor`, the last stage is skipped."""
        self.run_label_stage(weights)
        for stage in HIERARCHY_STAGES:
            self.probabilities = predict_probabilities(weights, stage, self.extract_hierarchy_inputs())
        if predictor is not None:
            rows, inputs = self.extract_relation_inputs(predictor)
            self.probabilities[rows] = predict_probabilities(weights, RELATION_STAGE, inputs)

    def run_label_stage(self, weights: Weights) -> None:
        """Score the pairs by their labels, then add and score the candidates that the hierarchy suggests."""
        probabilities = predict_probabilities(weights, LABEL_STAGE, self.extract_label_inputs())
        mapping_probabilities = probabilities[:, EQUIVALENT] + probabilities[:, BROAD]
        mappings = build_probability_matrix(mapping_probabilities, self.pairs, self.source, self.target)
        self._add_pairs(list_pairs(search_hierarchy(self.source, self.target, mappings)))
        self.probabilities = predict_probabilities(weights, LABEL_STAGE, self.extract_label_inputs())

    def _add_pairs(self, pairs: CandidatePairs) -> None:
        keys, known_keys = (
            sources.astype(np.int64) * len(self.target) + targets for sources, targets in (pairs, self.pairs)
        )
        is_new = ~np.isin(keys, known_keys)
        new_pairs = CandidatePairs(pairs.sources[is_new], pairs.targets[is_new])
        for name, values in self._extractor.extract_features(new_pairs).items():
            self.features[name] = np.concatenate([self.features[name], values])
        self.pairs = CandidatePairs(*map(np.concatenate, zip(self.pairs, new_pairs, strict=True)))

    def extract_label_inputs(self) -> Features:
        """Return the inputs of `LABEL_STAGE`."""
        features = {name: values for name, values in self.features.items() if name not in ID_COLUMNS}
        return features | extract_margin_features(self.pairs, features)

    def extract_hierarchy_inputs(self) -> Features:
        """Return the inputs of the next of `HIERARCHY_STAGES`."""
        return (
            extract_competition_features(self.pairs, self.probabilities, self.features)
            | self.extract_label_inputs()
            | extract_hierarchy_features(self.source, self.target, self.pairs, self.probabilities)
        )

    def extract_relation_inputs(self, predictor: Predictor) -> tuple[np.ndarray, Features]:
        """Return the indices of the pairs that the relation model scored, and their inputs of `RELATION_STAGE`."""
        rows = self._select_uncertain_rows()
        label_pairs = [
            (
                self.source.labels[self.features["source_label"][row]],
                self.target.labels[self.features["target_label"][row]],
            )
            for row in rows
        ]
        features, is_scored = extract_relation_features(predictor, label_pairs)
        rows = rows[is_scored]
        inputs = extract_competition_features(self.pairs, self.probabilities, self.features)
        inputs |= {name: self.features[name] for name in _RELATION_LABEL_FEATURES}
        return rows, {name: values[rows] for name, values in inputs.items()} | features

    def _select_uncertain_rows(self) -> np.ndarray:
        """Select the most similar and the most probable candidates of each source without a certain equivalent."""
        sources = self.pairs.sources
        mapping_probabilities = 1 - self.probabilities[:, UNMAPPED]
        is_probable = compute_ranks(sources, mapping_probabilities) < _RELATION_TOP_K
        is_probable &= mapping_probabilities >= _MIN_RELATION_PROBABILITY
        is_most_similar = compute_ranks(sources, self.features["label_cosine"]) == 0
        is_settled = np.isin(sources, sources[self.probabilities[:, EQUIVALENT] > _MAX_RELATION_PROBABILITY])
        return np.flatnonzero((is_probable | is_most_similar) & ~is_settled & (self.features["has_equal_labels"] == 0))


def retrieve_candidates(
    source: Vocabulary, target: Vocabulary, languages: Languages, encoder: "EncoderSource | None" = None
) -> CandidateScorer:
    """Index the vocabularies with `encoder`, or the default one for `languages`, and retrieve the candidate pairs."""
    sentence_encoder = load_sentence_encoder(encoder, languages.model)
    return CandidateScorer(
        ConceptIndex(source, languages.source, languages.target, sentence_encoder),
        ConceptIndex(target, languages.target, languages.source, sentence_encoder),
    )
