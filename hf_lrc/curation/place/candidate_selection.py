"""Selects the candidate parents of a query from its nearest concepts and their ancestors."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from hf_lrc.curation.place.similarity import NEIGHBOR_COUNT
from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX, TensorHierarchy, gather_rows
from hf_lrc.retrieval.term_index import Neighbors

CANDIDATE_COUNT = 48
# The weight of each measure in the combined similarity.
_FUSION_WEIGHTS = {"name": 0.3, "context": 0.45, "description": 0.4, "ngram": 0.15, "suffix": 0.1, "document": 0.1}
# The best matches by these measures are candidates with this factor on their score, whatever their embeddings.
_LEXICAL_MATCH_FACTORS = {"word": 0.8, "definition_start": 1.2}
_LEXICAL_MATCH_COUNT = 6
_PARENT_BONUS = 0.15
_DISTANT_ANCESTOR_FACTOR = 0.6


def _merge_neighbors(neighbor_lists: Sequence[Neighbors], reduction: str, top_k: int) -> Neighbors:
    """Reduce the scores of each concept across the lists with "sum" or "amax", and return the `top_k` concepts."""
    indices, order = torch.cat([neighbors.indices.flatten(1) for neighbors in neighbor_lists], 1).sort(1)
    scores = torch.cat([neighbors.scores.flatten(1) for neighbors in neighbor_lists], 1).gather(1, order)
    scores = scores.masked_fill(indices == PADDING_INDEX, 0)
    groups = (indices.diff(dim=1, prepend=indices[:, :1]) != 0).cumsum(1)
    group_scores = torch.zeros_like(scores).scatter_reduce_(1, groups, scores, reduction)
    group_indices = torch.full_like(indices, PADDING_INDEX).scatter_(1, groups, indices)
    top_scores, top_groups = group_scores.topk(min(top_k, scores.shape[1]))
    return Neighbors(top_scores, group_indices.gather(1, top_groups))


def fuse_neighbors(neighbors_by_measure: Mapping[str, Neighbors]) -> Neighbors:
    """Return the nearest concepts by a weighted mean of the measures."""
    weights = {measure: weight for measure, weight in _FUSION_WEIGHTS.items() if measure in neighbors_by_measure}
    weighted_lists = []
    for measure, weight in weights.items():
        scores, indices = neighbors_by_measure[measure]
        weighted_lists.append(Neighbors(scores * weight / sum(weights.values()), indices))
    return _merge_neighbors(weighted_lists, "sum", 2 * NEIGHBOR_COUNT)


def select_candidates(
    neighbors_by_measure: Mapping[str, Neighbors],
    fused_neighbors: Neighbors,
    tree: TensorHierarchy,
    excluded_subtrees: Tensor,
    candidate_count: int,
) -> Tensor:
    """Return `candidate_count` concept indices for each query, padded with `PADDING_INDEX`.

    Args:
        neighbors_by_measure: The result of `SimilarityIndex.search_concepts`.
        fused_neighbors: The result of `fuse_neighbors`.
        tree: The hierarchy to select from.
        excluded_subtrees: The roots of the subtrees to skip, with shape (query, root).
        candidate_count: The number of columns to return.
    """
    scores, indices = fused_neighbors
    proposals = [fused_neighbors]
    for table, ancestor_scores in (
        (tree.parents, scores + _PARENT_BONUS),
        (tree.grandparents, scores),
        (tree.ancestors, scores * _DISTANT_ANCESTOR_FACTOR),
    ):
        ancestors = gather_rows(table, indices)
        proposals.append(Neighbors(ancestor_scores[..., None].expand_as(ancestors), ancestors))
    for measure, factor in _LEXICAL_MATCH_FACTORS.items():
        match_scores, matches = neighbors_by_measure[measure]
        proposals.append(Neighbors(factor * match_scores[:, :_LEXICAL_MATCH_COUNT], matches[:, :_LEXICAL_MATCH_COUNT]))
    # The first concepts fill the remaining columns, so that every concept of a small vocabulary is a candidate.
    fillers = torch.arange(min(len(tree), 2 * candidate_count)).expand(len(indices), -1)
    proposals.append(Neighbors(torch.full(fillers.shape, 1e-6), fillers))

    scores, indices = _merge_neighbors(proposals, "amax", 3 * candidate_count)
    is_excluded = tree.is_in_subtree(indices[..., None], excluded_subtrees[:, None]).any(-1)
    remaining = Neighbors(scores, indices.masked_fill(is_excluded, PADDING_INDEX))
    candidates = _merge_neighbors([remaining], "amax", candidate_count).indices
    return torch.nn.functional.pad(candidates, (0, candidate_count - candidates.shape[1]), value=PADDING_INDEX)
