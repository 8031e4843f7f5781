"""Predicts the canonical relations between terms of one vocabulary, for `audit` and `place`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hf_lrc.inference.predictor import Predictor
from hf_lrc.relations import Pair, find_matching_label, get_canonical_relation, get_nearest_pretrained_label
from hf_lrc.retrieval.pair_scorer import score_pairs_cached
from hf_lrc.text.spelling import strip_qualifier
from hf_lrc.utils.regression import compute_smoothed_log

# A `broader` link may also be a part-of link.
BROADER_RELATIONS = ("hypernym", "holonym")
NARROWER_RELATIONS = ("hyponym", "meronym")
LOG_SMOOTHING = 0.003


class RelationPrediction(NamedTuple):
    """The relation model's prediction for a pair of terms.

    Attributes:
        label: The most probable label, or None if the pair could not be scored.
        probabilities: By relation key: the canonical relation of a label, or the label itself if it has none.
        error_message: Why the pair could not be scored.
    """

    label: str | None
    probabilities: dict[str, float]
    error_message: str | None = None

    def get_probability(self, *relation_keys: str) -> float:
        """Return the total probability of `relation_keys`. A relation that the model lacks has probability 0."""
        return sum(self.probabilities.get(relation_key, 0.0) for relation_key in relation_keys)

    def get_log_probability(self, *relation_keys: str) -> float:
        """Return `compute_smoothed_log` of the total probability of `relation_keys`."""
        return float(compute_smoothed_log(self.get_probability(*relation_keys), LOG_SMOOTHING))

    def is_most_probable(self, relation_key: str) -> bool:
        """Return whether no relation is more probable than `relation_key`."""
        return self.get_probability(relation_key) >= max(self.probabilities.values())


class RelationScorer:
    """Runs the relation model on pairs of terms, without their qualifiers.

    Args:
        predictor: The relation model.
        terms: The terms of the vocabulary.
    """

    def __init__(self, predictor: Predictor, terms: Sequence[str]) -> None:
        self.predictor = predictor
        self._relation_keys = [
            get_nearest_pretrained_label(relation) or relation or label
            for label, relation in zip(predictor.labels, predictor.label_relations, strict=True)
        ]
        # If all terms are in upper case, upper case does not indicate an acronym.
        self._is_all_uppercase = len(terms) > 5 and all(term == term.upper() for term in terms)
        self._predictions: dict[Pair, RelationPrediction] = {}

    def predict_relations(self, pairs: Sequence[Pair]) -> list[RelationPrediction]:
        """Return a prediction for each pair of terms. Each distinct pair is scored once."""
        new_pairs = [pair for pair in dict.fromkeys(pairs) if pair not in self._predictions]
        if new_pairs:
            batch = score_pairs_cached(self.predictor, [tuple(map(self._normalize_term, pair)) for pair in new_pairs])
            label_probabilities = batch.logits.softmax(-1).tolist()
            for row_index, pair in enumerate(new_pairs):
                if error_message := batch.errors.get(row_index):
                    self._predictions[pair] = RelationPrediction(None, {}, error_message)
                else:
                    self._predictions[pair] = self._build_prediction(label_probabilities[row_index])
        return [self._predictions[pair] for pair in pairs]

    def find_relation_key(self, relation: str) -> str | None:
        """Return the key in `RelationPrediction.probabilities` for a file's `relation`, or None if no label matches."""
        label_index = find_matching_label(
            relation, get_canonical_relation(relation), self.predictor.labels, self.predictor.label_relations
        )
        return None if label_index is None else self._relation_keys[label_index]

    def _normalize_term(self, term: str) -> str:
        return strip_qualifier(term.lower() if self._is_all_uppercase else term)

    def _build_prediction(self, label_probabilities: list[float]) -> RelationPrediction:
        probabilities: dict[str, float] = defaultdict(float)
        for relation_key, probability in zip(self._relation_keys, label_probabilities, strict=True):
            probabilities[relation_key] += probability
        label_index = label_probabilities.index(max(label_probabilities))
        return RelationPrediction(self.predictor.labels[label_index], probabilities)
