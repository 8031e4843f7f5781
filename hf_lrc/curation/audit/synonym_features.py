"""Features that indicate whether two terms are synonyms."""

from collections.abc import Sequence
from typing import NamedTuple

from hf_lrc.curation.audit.error_model import Features, FeatureValues
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.relation_scorer import RelationPrediction
from hf_lrc.relations import Pair
from hf_lrc.text import spelling
from hf_lrc.text.variants import VariantKind, classify_variant
from hf_lrc.text.words import split_words


class SynonymFeatures(NamedTuple):
    """The features of a pair of terms.

    Attributes:
        features: The input of the synonym and duplicate regressions.
        variant_kind: The way in which the terms are variants of one term, if they are.
    """

    features: Features
    variant_kind: VariantKind


def extract_synonym_features(pairs: Sequence[Pair], scorer: VocabularyScorer) -> list[SynonymFeatures]:
    """Extract the features of each pair of terms. Without a sentence encoder, there are no embedding features."""
    rows = []
    for pair, prediction in zip(pairs, scorer.predict_relations(pairs), strict=True):
        variant_kind = classify_variant(*pair, scorer.language)
        base_features = _extract_base_features(pair, prediction, variant_kind, scorer.language)
        rows.append(SynonymFeatures(Features(base_features), variant_kind))
    if pairs and scorer.sentence_encoder is not None:
        for (features, _), similarity in zip(rows, scorer.compute_cosine_similarities(pairs), strict=True):
            features.embedding = {
                "cosine_similarity": similarity,
                "cosine_similarity_x_zipf": similarity * features.base["scaled_min_zipf"],
            }
    return rows


def _extract_base_features(
    pair: Pair, prediction: RelationPrediction, variant_kind: VariantKind, language: str
) -> FeatureValues:
    # The relation model is less reliable on rare words and abbreviations, so the regression gets features for both.
    scaled_min_zipf = (
        min(spelling.get_min_zipf_frequency(term, language) for term in pair) / spelling.RARE_ZIPF_FREQUENCY
    )
    first_stems, second_stems = (spelling.get_stems(term, language) for term in pair)
    first_numbers, second_numbers = map(_find_number_tokens, pair)
    return {
        "synonym_log_prob": prediction.get_log_probability("synonym"),
        "antonym_log_prob": prediction.get_log_probability("antonym"),
        # As logarithms, a confident prediction of one wrong relation would be strong evidence against the others.
        "synonym_prob": prediction.get_probability("synonym"),
        "antonym_prob": prediction.get_probability("antonym"),
        "unrelated_prob": prediction.get_probability("unrelated"),
        "co_hyponym_prob": prediction.get_probability("co-hyponym"),
        "hypernym_or_hyponym_prob": prediction.get_probability("hypernym", "hyponym"),
        "holonym_or_meronym_prob": prediction.get_probability("holonym", "meronym"),
        "scaled_min_zipf": scaled_min_zipf,
        "synonym_log_prob_x_zipf": scaled_min_zipf * prediction.get_log_probability("synonym"),
        "stem_jaccard_similarity": len(first_stems & second_stems) / max(len(first_stems | second_stems), 1),
        "is_stem_subset": first_stems < second_stems or second_stems < first_stems,
        "has_different_numbers": bool(first_numbers and second_numbers and first_numbers != second_numbers),
        "is_plural_or_spelling_variant": variant_kind in (VariantKind.SPELLING, VariantKind.INFLECTION),
        "is_acronym": variant_kind is VariantKind.ACRONYM,
        "is_typo": variant_kind is VariantKind.TYPO,
        "is_abbreviation": variant_kind is VariantKind.ABBREVIATION,
    }


def _find_number_tokens(term: str) -> set[str]:
    """Return the words that are one character or not alphabetic, as in "vitamin D" and "size 10"."""
    return {word for word in split_words(term) if len(word) == 1 or not word.isalpha()}
