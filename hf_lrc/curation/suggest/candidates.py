"""Retrieves candidate pairs by embedding and character n-grams, with the features that need no relation model."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_lrc.curation.suggest.relation_offset import get_relation_offset
from hf_lrc.curation.suggest.word_overlap import compute_word_overlap
from hf_lrc.retrieval.term_index import NO_NEIGHBOR, TermIndex
from hf_lrc.text.variants import VariantIndex, VariantKind

CANDIDATE_COUNT = 60
# Each search returns this many more results, to replace those that are excluded.
_SPARE_CANDIDATE_COUNT = 20
_NGRAM_CANDIDATE_COUNT = 4
_MIN_NGRAM_SIMILARITY = 0.4
# The feature `margin` is measured against the score at this rank.
_MARGIN_RANK = 4
# The largest number of targets that the weights were fitted on.
_MAX_POOL_SIZE = 5000
_UNRELATED_COSINE = 0.4
# Above this cosine, synonyms outnumber siblings.
_SYNONYM_COSINE = 0.75
_EXCLUDED_SCORE = -9.0

# The columns of `CandidatePairs.features`, and their keys in weights.json.
RETRIEVAL_FEATURE_NAMES = (
    "cosine",
    "relation_offset_score",
    "char_ngram_similarity",
    "log_rank",
    "gap_to_best",
    "margin",
    "cosine_above_threshold",
    "gap_to_target_nearest_neighbor",
    "is_acronym",
    "has_same_words",
    "has_added_modifier",
    "has_one_word_substituted",
    "are_single_words",
    "log_pool_size_for_phrases",
)

# The kind of each variant by its index among the targets, for each source.
VariantsBySource = Sequence[Mapping[int, VariantKind]]


class CandidatePairs(NamedTuple):
    """Each tensor has one row per pair."""

    source_indices: Tensor
    target_indices: Tensor
    features: Tensor

    def select_rows(self, rows: Tensor) -> "CandidatePairs":
        """Return the pairs that `rows`, a mask or a tensor of indices, selects."""
        return CandidatePairs(*(tensor[rows] for tensor in self))

    def get_feature_columns(self) -> dict[str, Tensor]:
        """Return the columns of `features` by name."""
        return dict(zip(RETRIEVAL_FEATURE_NAMES, self.features.T, strict=True))

    def list_term_pairs(self, sources: Sequence[str], targets: Sequence[str]) -> list[tuple[str, str]]:
        """Return the source and the target of each pair."""
        index_pairs = zip(self.source_indices.tolist(), self.target_indices.tolist(), strict=True)
        return [(sources[source_index], targets[target_index]) for source_index, target_index in index_pairs]


def find_variants(sources: Sequence[str], targets: Sequence[str], language: str) -> VariantsBySource:
    """Return the spelling variants, inflections and acronyms of each source among `targets`."""
    variant_index = VariantIndex(targets, language)
    return [variant_index.find_variants(source) for source in sources]


def retrieve_candidates(
    sources: Sequence[str],
    index: TermIndex,
    language: str,
    relation: str | None,
    variants: VariantsBySource,
    candidate_count: int = CANDIDATE_COUNT,
    excluded_targets: Mapping[str, Collection[str]] | None = None,
) -> CandidatePairs:
    """Retrieve the terms of `index` that are most likely to have `relation` to each source.

    Args:
        sources: The terms to search for. Must not be empty.
        index: The targets.
        language: The language tag of the terms.
        relation: The canonical relation, or None for a custom label.
        variants: The result of `find_variants`. Acronyms are candidates. The other variants need no score, and are not.
        candidate_count: The maximum number of targets for each source.
        excluded_targets: The targets to skip, by source. A source is never its own target.

    Returns:
        The pairs, with the features in `RETRIEVAL_FEATURE_NAMES`.
    """
    embeddings = index.encoder(sources)
    queries = embeddings + get_relation_offset(index.encoder, relation, embeddings)
    acronym_indices = _pad_acronym_indices(variants)
    lexical_indices = _search_ngrams(sources, index)
    if relation == "synonym":
        lexical_indices = torch.cat([acronym_indices, lexical_indices], dim=1)
    neighbors = index.embedding_index.search(queries, candidate_count + _SPARE_CANDIDATE_COUNT)

    target_indices = torch.cat([lexical_indices, neighbors.indices], dim=1)
    scores = torch.cat([index.embedding_index.compute_similarity(queries, lexical_indices), neighbors.scores], dim=1)
    is_excluded = _mask_excluded(sources, index.terms, target_indices, variants, excluded_targets or {})
    scores[is_excluded | _mask_duplicates(target_indices)] = _EXCLUDED_SCORE
    scores, target_indices = _select_targets(scores, target_indices, lexical_indices.shape[1], candidate_count)

    cosines = index.embedding_index.compute_similarity(embeddings, target_indices)
    ngram_similarity = index.ngram_index.compute_similarity(sources, target_indices)
    source_indices = torch.arange(len(sources))[:, None].expand_as(target_indices)
    pairs = CandidatePairs(source_indices, target_indices, _extract_score_features(scores, cosines, ngram_similarity))
    pairs = pairs.select_rows(scores > _EXCLUDED_SCORE)

    overlap = compute_word_overlap(sources, index.terms, pairs.source_indices, pairs.target_indices, language)
    # The larger the pool, the more of its similar phrases are distinct concepts.
    log_pool_size = math.log10(min(len(index.terms), _MAX_POOL_SIZE))
    columns = [
        pairs.features,
        # A target that is closer to another term is rarely related to this source.
        (_compute_nearest_neighbor_cosines(index, pairs.target_indices) - pairs.features[:, 0]).clamp(min=0),
        (acronym_indices[pairs.source_indices] == pairs.target_indices[:, None]).any(1),
        overlap.has_same_words,
        overlap.has_added_modifier,
        overlap.has_one_word_substituted,
        overlap.are_single_words,
        log_pool_size * ~overlap.are_single_words,
    ]
    pairs = pairs._replace(features=torch.column_stack(columns))
    if relation == "synonym":
        # Neither model reliably distinguishes "size 12" from "size 13", or "gray dresser" from "dark gray dresser".
        return pairs.select_rows(~(overlap.has_different_numbers | overlap.has_added_modifier))
    return pairs


def _pad_acronym_indices(variants: VariantsBySource) -> Tensor:
    """Return the indices of each source's acronyms as a matrix that is padded with `NO_NEIGHBOR`."""
    rows = [[index for index, kind in kinds.items() if kind == VariantKind.ACRONYM] for kinds in variants]
    width = max(map(len, rows))
    return torch.tensor([row + [NO_NEIGHBOR] * (width - len(row)) for row in rows], dtype=torch.long)


def _search_ngrams(sources: Sequence[str], index: TermIndex) -> Tensor:
    similarities, target_indices = index.search_ngrams(sources, _NGRAM_CANDIDATE_COUNT)
    return target_indices.masked_fill(similarities <= _MIN_NGRAM_SIMILARITY, NO_NEIGHBOR)


def _mask_excluded(
    sources: Sequence[str],
    targets: Sequence[str],
    target_indices: Tensor,
    variants: VariantsBySource,
    excluded_targets: Mapping[str, Collection[str]],
) -> Tensor:
    """Return whether each of `target_indices` is padding, its source, a variant of it or an excluded target."""
    index_by_target = {target: target_index for target_index, target in enumerate(targets)}
    excluded_pair_ids = []
    for source_index, source in enumerate(sources):
        excluded_terms = (source, *excluded_targets.get(source, ()))
        excluded_indices = [index_by_target[term] for term in excluded_terms if term in index_by_target]
        excluded_indices += [index for index, kind in variants[source_index].items() if kind != VariantKind.ACRONYM]
        excluded_pair_ids += [source_index * len(targets) + index for index in excluded_indices]
    pair_ids = torch.arange(len(sources))[:, None] * len(targets) + target_indices
    return torch.isin(pair_ids, torch.tensor(excluded_pair_ids, dtype=torch.long)) | (target_indices == NO_NEIGHBOR)


def _mask_duplicates(target_indices: Tensor) -> Tensor:
    """Return whether each element occurs earlier in its row."""
    sorted_indices, order = target_indices.sort(stable=True)
    is_duplicate = torch.zeros_like(target_indices, dtype=torch.bool)
    return is_duplicate.scatter_(1, order[:, 1:], sorted_indices[:, 1:] == sorted_indices[:, :-1])


def _select_targets(
    scores: Tensor, target_indices: Tensor, lexical_count: int, candidate_count: int
) -> tuple[Tensor, Tensor]:
    """Return the scores and the indices of each source's candidates, by descending score."""
    priorities = scores.clone()
    # The first `lexical_count` columns displace the lowest-scoring candidates, whatever their own scores.
    priorities[:, :lexical_count] += 2
    columns = priorities.topk(min(candidate_count, scores.shape[1])).indices
    top_scores, order = scores.gather(1, columns).sort(descending=True, stable=True)
    return top_scores, target_indices.gather(1, columns.gather(1, order))


def _extract_score_features(scores: Tensor, cosines: Tensor, ngram_similarity: Tensor) -> Tensor:
    """Return the features from `cosine` to `cosine_above_threshold`, with shape (source, candidate, feature)."""
    ranks = torch.arange(1.0, scores.shape[1] + 1).expand_as(scores)
    # A synonym scores well above the other targets, whereas siblings come in groups with similar scores.
    reference_scores = scores[:, :_MARGIN_RANK][:, -1:].clamp(min=_UNRELATED_COSINE)
    columns = [
        cosines,
        scores - cosines,
        ngram_similarity,
        ranks.log(),
        scores[:, :1] - scores,
        (scores - reference_scores).clamp(min=0),
        (cosines - _SYNONYM_COSINE).clamp(min=0),
    ]
    return torch.stack(columns, dim=-1)


def _compute_nearest_neighbor_cosines(index: TermIndex, target_indices: Tensor) -> Tensor:
    """Return each target's highest cosine with another term of `index`, or 0 if there is none."""
    unique_indices, inverse_indices = target_indices.unique(return_inverse=True)
    neighbors = index.embedding_index.search(index.embeddings[unique_indices], 2)
    is_other_term = neighbors.indices != unique_indices[:, None]
    return (neighbors.scores * is_other_term).amax(1)[inverse_indices]
