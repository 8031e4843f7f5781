"""Groups the terms of a list that name the same concept."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from rapidfuzz import fuzz
from torch import Tensor

from hf_lrc.curation.build.relation_scoring import RELATIONS, compute_log_feature, group_relations, score_relations
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.retrieval.term_index import EmbeddingIndex
from hf_lrc.text.normalization import normalize_term
from hf_lrc.text.spelling import get_stems, strip_qualifier
from hf_lrc.text.variants import VariantIndex, VariantKind, classify_variant
from hf_lrc.text.words import fold_text, split_words
from hf_lrc.utils.regression import predict_binary_probabilities

WEIGHTS_PATH = Path(__file__).with_name("synonym_weights.json")
# A wrong merge hides a concept, while a missed one gets a note. On the validation lists, 7 of 9 merges from this
# probability are correct, and 1 of 8 from 0.5 up to it.
MERGE_THRESHOLD = 0.9
_NEIGHBOR_COUNT = 3
# Numbers, Roman numerals and single letters distinguish the members of a series, such as "type I" and "type II".
_SERIES_MARKER = re.compile(r"\d\w*|\b(?:[ivx]+|[a-z])\b[+#]*")


class SynonymPair(NamedTuple):
    """The indices of two terms, the probability that they name the same concept, and whether they are variants."""

    first_index: int
    second_index: int
    probability: float
    is_variant: bool = False


class Merge(NamedTuple):
    """The index of the preferred term that a term is a synonym of, and the probability of that."""

    preferred_index: int
    probability: float


def list_candidate_pairs(texts: Sequence[str], embeddings: Tensor, language: str) -> list[tuple[int, int]]:
    """Return the sorted index pairs of the terms that are variants, or mutual nearest neighbors outside a series."""
    neighbor_lists = EmbeddingIndex(embeddings).search(embeddings, _NEIGHBOR_COUNT + 1).indices.tolist()
    variant_index = VariantIndex(texts, language)
    series_markers = [_SERIES_MARKER.findall(fold_text(text)) for text in texts]
    # A qualifier distinguishes concepts on purpose: "Mercury (planet)" is not "Mercury (element)", nor any "Mercury".
    qualifiers = [split_words(text.removeprefix(strip_qualifier(text))) for text in texts]
    pairs = set()
    for index, text in enumerate(texts):
        mutual_neighbors = [neighbor for neighbor in neighbor_lists[index] if index in neighbor_lists[neighbor]]
        neighbors = [neighbor for neighbor in mutual_neighbors if series_markers[neighbor] == series_markers[index]]
        for other_index in (*neighbors, *variant_index.find_variants(text)):
            if other_index != index and qualifiers[other_index] == qualifiers[index]:
                pairs.add((min(index, other_index), max(index, other_index)))
    return sorted(pairs)


def extract_synonym_features(
    texts: Sequence[str], pairs: Sequence[tuple[int, int]], embeddings: Tensor, predictor: Predictor, language: str
) -> dict[str, Tensor]:
    """Return the features of `pairs`, which must not be empty, by name."""
    index_pairs = torch.tensor(pairs)
    relations = score_relations(predictor, texts, index_pairs)
    broader, narrower, sibling = group_relations(relations)
    synonym = relations[:, RELATIONS.index("synonym")]
    cosines = (embeddings[index_pairs[:, 0]] * embeddings[index_pairs[:, 1]]).sum(-1)
    rows = [_extract_spelling_features(texts[first], texts[second], language) for first, second in pairs]
    features = {
        "log_synonym": compute_log_feature(synonym),
        "log_not_synonym": compute_log_feature(1 - synonym),
        "log_hierarchical": compute_log_feature(broader + narrower),
        "log_sibling": compute_log_feature(sibling),
        "cosine": cosines,
        **{name: torch.tensor([float(row[name]) for row in rows]) for name in rows[0]},
    }
    # A spelling variant or an inflection is a synonym whatever the models predict, so it has no other feature.
    is_variant = features["is_variant"]
    return {name: values * (1 - is_variant) for name, values in features.items()} | {"is_variant": is_variant}


def _extract_spelling_features(first: str, second: str, language: str) -> dict[str, float]:
    variant_kind = classify_variant(first, second, language)
    first_stems, second_stems = get_stems(first, language), get_stems(second, language)
    first_key, second_key = fold_text(first), fold_text(second)
    # `classify_variant` takes "banking" for an inflection of "bank".
    has_one_gerund = len(re.findall(r"ings?\b", first_key)) != len(re.findall(r"ings?\b", second_key))
    is_variant = variant_kind in (VariantKind.SPELLING, VariantKind.INFLECTION)
    return {
        "is_variant": is_variant and not has_one_gerund,
        "is_acronym": variant_kind == VariantKind.ACRONYM,
        "is_typo": variant_kind == VariantKind.TYPO,
        "has_additional_words": first_stems < second_stems or second_stems < first_stems,
        "has_substituted_words": bool(first_stems & second_stems and first_stems - second_stems)
        and bool(second_stems - first_stems),
        "character_similarity": fuzz.token_sort_ratio(first_key, second_key) / 100,
    }


@cache
def _load_weights() -> dict[str, float]:
    return json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))


def score_synonym_pairs(
    texts: Sequence[str], predictor: Predictor, encoder: SentenceEncoder, language: str
) -> list[SynonymPair]:
    """Return the pairs of `texts` that may be synonyms, by descending probability."""
    embeddings = encoder(texts)
    pairs = list_candidate_pairs(texts, embeddings, language)
    if not pairs:
        return []
    features = extract_synonym_features(texts, pairs, embeddings, predictor, language)
    probabilities = predict_binary_probabilities(_load_weights(), features).tolist()
    synonym_pairs = []
    variant_flags = features["is_variant"].bool().tolist()
    for (first, second), probability, is_variant in zip(pairs, probabilities, variant_flags, strict=True):
        # No model distinguishes terms that differ only in case or spacing.
        is_same_term = normalize_term(texts[first]) == normalize_term(texts[second])
        synonym_pairs.append(SynonymPair(first, second, 1.0 if is_same_term else probability, is_variant))
    synonym_pairs.sort(key=lambda pair: -pair.probability)
    acronym_pairs = {
        pair for pair, is_acronym in zip(pairs, features["is_acronym"].tolist(), strict=True) if is_acronym
    }
    return _drop_further_expansions(texts, synonym_pairs, acronym_pairs)


def _drop_further_expansions(
    texts: Sequence[str], sorted_pairs: Sequence[SynonymPair], acronym_pairs: set[tuple[int, int]]
) -> list[SynonymPair]:
    """Keep only the most probable expansion of each acronym, which would otherwise merge unrelated phrases."""
    expanded_indices = set()
    kept_pairs = []
    for pair in sorted_pairs:
        indices = (pair.first_index, pair.second_index)
        if indices in acronym_pairs:
            acronym_index = min(indices, key=lambda index: len(texts[index]))
            if acronym_index in expanded_indices:
                continue
            expanded_indices.add(acronym_index)
        kept_pairs.append(pair)
    return kept_pairs


def merge_synonyms(pairs: Sequence[SynonymPair]) -> dict[int, Merge]:
    """Group the terms of `pairs`, sorted by descending probability, that are variants or reach `MERGE_THRESHOLD`.

    Returns:
        The merge of each term that is not preferred, by its index. The term with the lowest index in a group is the
        preferred one. The probability is that of the weakest pair on the path to it.
    """
    merges: dict[int, Merge] = {}
    members: dict[int, list[int]] = {}
    for pair in pairs:
        indices = (pair.first_index, pair.second_index)
        preferred, other = sorted(merges[index].preferred_index if index in merges else index for index in indices)
        if (pair.is_variant or pair.probability >= MERGE_THRESHOLD) and preferred != other:
            moved_indices = [other, *members.pop(other, ())]
            members.setdefault(preferred, []).extend(moved_indices)
            merges.update(dict.fromkeys(moved_indices, Merge(preferred, pair.probability)))
    return merges
