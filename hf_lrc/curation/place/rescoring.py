"""Rescores a new term's best parents with the relation model and the term's rarity."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hf_lrc.curation.place.parent_ranker import ParentRanker, Ranking
from hf_lrc.curation.place.query import PlacementQuery
from hf_lrc.curation.relation_scorer import BROADER_RELATIONS, NARROWER_RELATIONS, RelationScorer
from hf_lrc.text.spelling import RARE_ZIPF_FREQUENCY, get_zipf_frequency, load_word_frequencies, strip_qualifier
from hf_lrc.text.words import split_words
from hf_lrc.utils.regression import BinaryWeights, predict_binary_probabilities, stack_feature_rows

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
# The relation model scores at most this many parents of a term, and none that the ranker finds less probable than this.
RESCORED_COUNT = 8
_MIN_RESCORED_PROBABILITY = 0.01
_RELATION_GROUPS = {
    "broader": BROADER_RELATIONS,
    "narrower": NARROWER_RELATIONS,
    "co_hyponym": ("co-hyponym", "antonym"),
    "synonym": ("synonym",),
    "unrelated": ("unrelated",),
}


@cache
def load_weights() -> BinaryWeights:
    """Return the weights of the regression, which `scripts/fit_place.py` fits."""
    return json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))


def compute_rarity(term: str, language: str) -> float:
    """Return 0 if `term` has a frequent word or `language` has no word list, and up to 1 if no word is listed."""
    if not load_word_frequencies(language):
        return 0.0
    # The word lists keep accents, which `split_words` removes.
    words = [*strip_qualifier(term).split(), *split_words(strip_qualifier(term))]
    frequency = max((get_zipf_frequency(word, language) for word in words), default=0.0)
    return max(0.0, 1 - frequency / RARE_ZIPF_FREQUENCY)


def extract_rescoring_features(
    queries: Sequence[PlacementQuery], rankings: Sequence[Ranking], ranker: ParentRanker, scorer: RelationScorer
) -> list[list[dict[str, float]]]:
    """Return, for each query, the features of the first parents of its ranking."""
    pair_lists = []
    for query, ranking in zip(queries, rankings, strict=True):
        parent_ids = [id for id, probability in ranking.parents if probability >= _MIN_RESCORED_PROBABILITY]
        pair_lists.append([(query.name, ranker.vocabulary.names[id]) for id in parent_ids[:RESCORED_COUNT]])
    scorer.predict_relations([pair for pairs in pair_lists for pair in pairs])  # scores full batches

    feature_lists = []
    for query, ranking, pairs in zip(queries, rankings, pair_lists, strict=True):
        # A definition makes up for a name that the models do not know.
        rarity = 0.0 if query.definition else compute_rarity(query.name, ranker.language)
        probabilities = [min(probability, 0.999) for _, probability in ranking.parents[: len(pairs)]]
        rows = []
        for probability in probabilities:
            logit = math.log(probability / (1 - probability))
            rows.append({"ranker_logit": logit, "rarity": rarity, "ranker_logit_x_rarity": logit * rarity})
        predictions = scorer.predict_relations(pairs)
        for group_name, relations in _RELATION_GROUPS.items() if pairs else ():
            values = [prediction.get_log_probability(*relations) for prediction in predictions]
            # Relative to the term's other parents, so that a model that lacks these relations changes nothing.
            mean = math.fsum(map(float.__mul__, values, probabilities)) / sum(probabilities)
            for row, value in zip(rows, values, strict=True):
                row[f"relative_{group_name}_log_prob"] = value - mean
        feature_lists.append(rows)
    return feature_lists


def rank_new_terms(
    queries: Sequence[PlacementQuery], ranker: ParentRanker, scorer: RelationScorer, top_k: int
) -> list[Ranking]:
    """Return the `top_k` best parents of each query. Their order and scores do not depend on `top_k`."""
    rankings = ranker.rank_parents(queries, max(top_k, RESCORED_COUNT))
    rescored_rankings = []
    for ranking, rows in zip(rankings, extract_rescoring_features(queries, rankings, ranker, scorer), strict=True):
        probabilities = [probability for _, probability in ranking.parents]
        if rows:
            scores = predict_binary_probabilities(load_weights(), stack_feature_rows(rows))
            # The rescored parents share at most the probability that the other parents leave.
            scores *= min(1.0, (sum(probabilities[: len(rows)]) + ranking.none_probability) / scores.sum())
            tail_scores = [min(probability, float(scores.min())) for probability in probabilities[len(rows) :]]
            probabilities = scores.tolist() + tail_scores
        parents = zip((parent_id for parent_id, _ in ranking.parents), probabilities, strict=True)
        rescored_rankings.append(ranking._replace(parents=sorted(parents, key=lambda parent: -parent[1])[:top_k]))
    return rescored_rankings
