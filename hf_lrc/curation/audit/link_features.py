"""Features that indicate that a concept has the wrong parent, or that its link is reversed."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hf_lrc.curation.audit.error_model import Features, FeatureValues
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.place.parent_ranker import ParentRanker, Ranking
from hf_lrc.curation.relation_scorer import BROADER_RELATIONS, LOG_SMOOTHING, NARROWER_RELATIONS, RelationPrediction
from hf_lrc.relations import Pair
from hf_lrc.text.spelling import get_min_zipf_frequency, get_stems, is_head_extension, strip_qualifier
from hf_lrc.utils.regression import compute_smoothed_log
from hf_lrc.vocabulary.hierarchy import Hierarchy
from hf_lrc.vocabulary.types import Vocabulary

# The fraction of the links that get the slow checks: the encoded definition, and the other senses of the name.
SUSPECT_RATIO = 0.05
_MIN_SUSPECT_COUNT = 30
_CANDIDATE_PARENT_COUNT = 6
_MAX_CHECKED_SYNONYMS = 2
_MIN_SUGGESTED_PROBABILITY = 0.1


class LinkFeatures(NamedTuple):
    """The features of a hierarchical link.

    Attributes:
        features: The input of the link regression.
        prediction: The relation model's prediction for the sense of the child that fits the parent best.
        suggested_parent: The id of the most probable new parent, if it is more probable than the link's parent.
    """

    features: Features
    prediction: RelationPrediction
    suggested_parent: str | None = None


def extract_link_features(
    links: Sequence[Pair], scorer: VocabularyScorer, suspect_ratio: float = SUSPECT_RATIO
) -> list[LinkFeatures]:
    """Extract the features of each link. Some features are relative to the other `links`.

    Args:
        links: The ids of each child and its parent.
        scorer: The scorer of the vocabulary. Without a parent ranker, there are no embedding features or suggestions.
        suspect_ratio: The fraction of `links`, the least plausible ones, that get the slow checks.
    """
    if not links:
        return []
    names, hierarchy = scorer.vocabulary.names, scorer.vocabulary.hierarchy
    pairs = [(names[child], names[parent]) for child, parent in links]
    predictions = dict(zip(links, scorer.predict_relations(pairs), strict=True))
    suspect_count = max(_MIN_SUSPECT_COUNT, int(suspect_ratio * len(links)))
    rankings = None
    if scorer.parent_ranker is None:
        suspects = sorted(links, key=lambda link: predictions[link].get_probability(*BROADER_RELATIONS))[:suspect_count]
    else:
        rankings, suspects = _rank_parents(links, scorer.parent_ranker, suspect_count)
    predictions |= _predict_best_senses(suspects, scorer)

    # A small tree has few candidate parents, so the relation model needs a larger weight.
    small_tree_factor = 3 / math.sqrt(len(names) + 9)
    relation_features = _extract_relation_features(links, [predictions[link] for link in links], small_tree_factor)
    structural_features = _extract_structural_features(links, hierarchy)
    rows = []
    for link, pair, relation, structural in zip(links, pairs, relation_features, structural_features, strict=True):
        base_features = relation | _extract_lexical_features(*pair, scorer.language) | structural
        rows.append(LinkFeatures(Features(base_features), predictions[link]))
    if rankings is not None:
        embedding_features = _extract_ranking_features(links, rankings, hierarchy, small_tree_factor)
        for link_index, (child, parent) in enumerate(links):
            rows[link_index].features.embedding = embedding_features[link_index]
            new_parent, probability = _find_best_new_parent(rankings[child])
            if probability > max(_MIN_SUGGESTED_PROBABILITY, rankings[child].links[parent].probability):
                rows[link_index] = rows[link_index]._replace(suggested_parent=new_parent)
    return rows


def _rank_parents(
    links: Sequence[Pair], ranker: ParentRanker, suspect_count: int
) -> tuple[dict[str, Ranking], list[Pair]]:
    """Return the ranking of each child, and the least plausible links, whose children have encoded definitions."""
    rankings = ranker.rank_existing_concepts(dict.fromkeys(child for child, _ in links), _CANDIDATE_PARENT_COUNT)
    suspects = sorted(links, key=lambda link: -rankings[link[0]].links[link[1]].error_logit)[:suspect_count]
    concepts, language = ranker.vocabulary.concepts, ranker.vocabulary.language
    defined_children = dict.fromkeys(child for child, _ in suspects if concepts[child].get_definition(language))
    rankings |= ranker.rank_existing_concepts(defined_children, _CANDIDATE_PARENT_COUNT, encodes_definitions=True)
    return rankings, suspects


def list_senses(concept_id: str, vocabulary: Vocabulary) -> list[str]:
    """Return the name, and terms that select its intended sense: synonyms, and "river bank" for "bank (river)"."""
    name = vocabulary.names[concept_id]
    senses = [name, *vocabulary.other_labels(concept_id)[:_MAX_CHECKED_SYNONYMS]]
    bare_name = strip_qualifier(name)
    if qualifier := re.sub(r"[()\[\]]", "", name.removeprefix(bare_name)).strip():
        senses.append(f"{qualifier} {bare_name}")
    return senses


def _predict_best_senses(links: Sequence[Pair], scorer: VocabularyScorer) -> dict[Pair, RelationPrediction]:
    """Return for each link the prediction for the sense of the child that is most probably narrower than the parent."""
    vocabulary = scorer.vocabulary
    pairs_by_link = {
        (child, parent): [(sense, vocabulary.names[parent]) for sense in list_senses(child, vocabulary)]
        for child, parent in links
    }
    scorer.predict_relations([pair for pairs in pairs_by_link.values() for pair in pairs])  # scores full batches
    return {
        link: max(
            scorer.predict_relations(pairs), key=lambda prediction: prediction.get_probability(*BROADER_RELATIONS)
        )
        for link, pairs in pairs_by_link.items()
    }


def _compute_sibling_means(links: Sequence[Pair], values: list[float]) -> list[float]:
    """Return for each link the mean of `values` over its siblings, smoothed with the mean over all links.

    This is the link's baseline: under a parent that is only a heading, all children have low scores.
    """
    global_mean = sum(values) / len(values)
    parents = [parent for _, parent in links]
    child_counts = Counter(parents)
    totals: dict[str, float] = defaultdict(float)
    for parent, value in zip(parents, values, strict=True):
        totals[parent] += value
    return [
        (totals[parent] - value + global_mean) / child_counts[parent]
        for parent, value in zip(parents, values, strict=True)
    ]


def _extract_relation_features(
    links: Sequence[Pair], predictions: list[RelationPrediction], small_tree_factor: float
) -> list[FeatureValues]:
    log_probabilities = [prediction.get_log_probability(*BROADER_RELATIONS) for prediction in predictions]
    sibling_means = _compute_sibling_means(links, log_probabilities)
    return [
        {
            "broader_log_prob": log_probability,
            "narrower_log_prob": prediction.get_log_probability(*NARROWER_RELATIONS),
            "unrelated_log_prob": prediction.get_log_probability("unrelated"),
            "co_hyponym_log_prob": prediction.get_log_probability("co-hyponym", "antonym"),
            "sibling_mean_broader_log_prob": sibling_mean,
            "small_tree_factor": small_tree_factor,
            "broader_log_prob_x_small_tree": log_probability * small_tree_factor,
            "unrelated_prob_x_small_tree": prediction.get_probability("unrelated") * small_tree_factor,
        }
        for prediction, log_probability, sibling_mean in zip(predictions, log_probabilities, sibling_means, strict=True)
    ]


def _extract_lexical_features(child_label: str, parent_label: str, language: str) -> FeatureValues:
    child_zipf = get_min_zipf_frequency(child_label, language)
    parent_zipf = get_min_zipf_frequency(parent_label, language)
    return {
        "child_extends_parent": is_head_extension(child_label, parent_label, language),
        "parent_extends_child": is_head_extension(parent_label, child_label, language),
        "has_shared_stem": bool(get_stems(child_label, language) & get_stems(parent_label, language)),
        "child_zipf": child_zipf,
        "parent_minus_child_zipf": parent_zipf - child_zipf,
        "log_length_ratio": math.log(len(child_label) / len(parent_label)),
    }


def _extract_structural_features(links: Sequence[Pair], hierarchy: Hierarchy[str]) -> list[FeatureValues]:
    rows: list[FeatureValues] = []
    for child, parent in links:
        is_only_child = len(hierarchy.children[parent]) == 1
        is_leaf = not hierarchy.children[child]
        parent_is_root = not hierarchy.parents[parent]
        has_other_parents = len(hierarchy.parents[child]) > 1
        rows.append(
            {
                "is_only_child": is_only_child,
                "parent_is_root": parent_is_root,
                "has_other_parents": has_other_parents,
                "parent_is_single_child_root": parent_is_root and is_only_child and (not is_leaf or has_other_parents),
                "is_leaf": is_leaf,
            }
        )
    # Center the indicators, so that a structure that all links have is no evidence of an error. For example, in a list
    # of unconnected pairs every parent is a root with one child.
    means = {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}
    for (_, parent), row in zip(links, rows, strict=True):
        for name, mean in means.items():
            row[name] -= mean
        row["log_parent_child_count"] = math.log(len(hierarchy.children[parent]))
    return rows


def _find_best_new_parent(ranking: Ranking) -> tuple[str | None, float]:
    return next((candidate for candidate in ranking.parents if candidate[0] not in ranking.links), (None, 0.0))


def _extract_ranking_features(
    links: Sequence[Pair], rankings: Mapping[str, Ranking], hierarchy: Hierarchy[str], small_tree_factor: float
) -> list[FeatureValues]:
    error_logits = [rankings[child].links[parent].error_logit for child, parent in links]
    global_mean = sum(error_logits) / len(error_logits)
    sibling_means = _compute_sibling_means(links, error_logits)
    rows = []
    for (child, parent), error_logit, sibling_mean in zip(links, error_logits, sibling_means, strict=True):
        ranking = rankings[child]
        # The total can include the parent itself.
        lineage_probability = sum(
            probability
            for candidate, probability in ranking.parents
            if hierarchy.is_ancestor_or_descendant(candidate, parent)
        )
        rows.append(
            {
                "link_error_logit": error_logit,
                "positive_link_error_logit": max(error_logit, 0.0),
                "link_error_logit_x_small_tree": error_logit * small_tree_factor,
                "sibling_mean_link_error_logit": sibling_mean,
                "global_mean_link_error_logit": global_mean,
                "parent_log_prob": math.log(ranking.links[parent].probability + 1e-5),
                "lineage_log_prob": float(compute_smoothed_log(lineage_probability, LOG_SMOOTHING)),
                "best_new_parent_log_prob": float(
                    compute_smoothed_log(_find_best_new_parent(ranking)[1], LOG_SMOOTHING)
                ),
            }
        )
    return rows
