"""Extracts the features of each query's candidate parents, from their similarity and that of their relatives."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_lrc.curation.place.candidate_selection import CANDIDATE_COUNT, fuse_neighbors, select_candidates
from hf_lrc.curation.place.query import PlacementQuery
from hf_lrc.curation.place.similarity import NEIGHBOR_COUNT, EncodedQueries, SimilarityIndex, describe_names
from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX, TensorHierarchy, gather_rows, pad_rows
from hf_lrc.retrieval.term_index import Neighbors

# The TF-IDF measures by which a query's nearest neighbors vote for their parents. Every embedding space votes too.
_VOTING_MEASURES = ("ngram", "word", "suffix", "prefix", "document")
# With the first, the nearest neighbors dominate the vote. With the second, the weights are closer to uniform.
_VOTE_INVERSE_TEMPERATURES = (25.0, 8.0)


class CandidateFeatures(NamedTuple):
    """The candidate parents of a batch of queries. Each tensor has the leading shape (query, candidate).

    Attributes:
        candidates: Concept indices, padded with `PADDING_INDEX`.
        first_parents: The index of each candidate's first parent, or `PADDING_INDEX`.
        features: The last dimension is the feature.
        is_current_parent: Whether the vocabulary has the candidate as the query's parent.
        is_retrieved: True for the candidates that compete for the query, and False for padding and for the trailing
            columns of links to check.
    """

    candidates: Tensor
    first_parents: Tensor
    features: Tensor
    is_current_parent: Tensor
    is_retrieved: Tensor


def concatenate_batches(batches: Iterable[CandidateFeatures]) -> CandidateFeatures:
    """Concatenate `batches` along the query dimension."""
    return CandidateFeatures(*map(torch.cat, zip(*batches, strict=True)))


def extract_candidate_features(
    queries: Sequence[PlacementQuery],
    tree: TensorHierarchy,
    similarity_index: SimilarityIndex,
    candidate_count: int = CANDIDATE_COUNT,
    checked_parents: Tensor | None = None,
) -> CandidateFeatures:
    """Select the candidate parents of each query, and compute their features.

    Args:
        queries: They must have the same `query_type`.
        tree: The hierarchy to select from.
        similarity_index: The index of the concepts in `tree`.
        candidate_count: The number of candidates to select for each query.
        checked_parents: Concept indices to append as further columns, whether or not they were selected.
    """
    encoded_queries = similarity_index.encode_queries(queries)
    concept_indices = encoded_queries.concept_indices
    neighbors_by_measure = similarity_index.search_concepts(encoded_queries)
    fused_neighbors = fuse_neighbors(neighbors_by_measure)
    excluded_subtrees = pad_rows([query.excluded_subtrees for query in queries])
    excluded_subtrees = torch.cat([concept_indices[:, None], excluded_subtrees], dim=1)
    candidates = select_candidates(neighbors_by_measure, fused_neighbors, tree, excluded_subtrees, candidate_count)
    if checked_parents is not None:
        candidates = torch.cat([candidates, checked_parents], dim=1)
    is_concept = candidates != PADDING_INDEX
    current_parents = pad_rows([tree.parent_lists[index] if index >= 0 else [] for index in concept_indices.tolist()])
    is_current_parent = _contains(current_parents[:, None], candidates)[..., 0]

    # The pretrained ranking model depends on the order of the features. Those of the description space come last.
    extractor = _FeatureExtractor(tree, similarity_index, encoded_queries, candidates, is_current_parent)
    columns = extractor.extract_query_features(queries)
    columns += extractor.extract_structural_features()
    columns += extractor.extract_name_features()
    columns += similarity_index.compute_tfidf_similarities(encoded_queries, candidates)
    columns += extractor.extract_neighborhood_features(fused_neighbors)
    for measure in _VOTING_MEASURES:
        columns += extractor.extract_vote_features(neighbors_by_measure[measure])
    for space_name, embeddings in encoded_queries.embeddings.items():
        space = similarity_index.get_space(space_name)
        columns += space.extract_features(embeddings, concept_indices, candidates, is_current_parent)
        columns += extractor.extract_vote_features(neighbors_by_measure[space_name])
    features = torch.stack([column.float().expand(candidates.shape) for column in columns]).permute(1, 2, 0)
    is_retrieved = is_concept & (torch.arange(candidates.shape[1]) < candidate_count)
    first_parents = gather_rows(tree.parents, candidates)[..., 0]
    return CandidateFeatures(candidates, first_parents, features.contiguous(), is_current_parent, is_retrieved)


class _FeatureExtractor:
    """Each `extract_` method returns a list of features, each broadcastable to the shape (query, candidate).

    A query that is a concept must not count towards any statistic of its ancestors, or the features would reveal them.
    """

    def __init__(
        self,
        tree: TensorHierarchy,
        similarity_index: SimilarityIndex,
        queries: EncodedQueries,
        candidates: Tensor,
        is_current_parent: Tensor,
    ) -> None:
        self._tree = tree
        self._index = similarity_index
        self._queries = queries
        self._candidates = candidates
        self._is_left_out = is_current_parent.float()
        self._child_counts = tree.child_counts[candidates] - self._is_left_out
        concept_indices = queries.concept_indices[:, None]
        self._descendant_counts = tree.descendant_counts[concept_indices] * (concept_indices != PADDING_INDEX)

    def extract_query_features(self, queries: Sequence[PlacementQuery]) -> list[Tensor]:
        """Return which kinds of context the query has."""
        flags = []
        for query in queries:
            has_synonyms = query.uses_context and bool(self._index.synonyms[query.concept_index or 0])
            is_compared_by_description = bool(query.definition) and not query.uses_context
            flags.append(
                [has_synonyms, bool(query.definition), query.has_encoded_definition, is_compared_by_description]
            )
        return [*torch.tensor(flags).split(1, dim=1), self._descendant_counts > 0, self._descendant_counts.log1p()]

    def extract_structural_features(self) -> list[Tensor]:
        """Return the candidate's depth, and its counts of children, leaves and descendants."""
        tree, candidates = self._tree, self._candidates
        is_ancestor = tree.is_in_subtree(self._queries.concept_indices[:, None], candidates)
        descendant_counts = tree.descendant_counts[candidates] - is_ancestor * (1 + self._descendant_counts)
        depths = tree.depths[candidates]
        return [
            self._child_counts == 0,
            self._child_counts == 1,
            self._child_counts.log1p(),
            descendant_counts.clamp(min=0).log1p(),
            self._average_over_children(tree.leaf_counts, self._descendant_counts == 0),
            depths == 0,
            (depths - tree.mean_depth).clamp(-6, 6),
        ]

    def extract_name_features(self) -> list[Tensor]:
        """Compare the length, the rarity and the words of the query with the candidate's and with its children's."""
        index = self._index
        query_statistics = describe_names(self._queries.names, index.language)
        columns = []
        for statistic_index, query_values in enumerate(query_statistics.split(1, dim=1)):
            differences = query_values - index.name_statistics[self._candidates, statistic_index]
            child_means = self._average_over_children(index.child_statistic_sums[:, statistic_index], query_values)
            child_differences = (query_values - child_means).abs() * (self._child_counts > 0)
            columns += [query_values, differences.clamp(-3, 3), differences.abs().clamp(max=3), child_differences]
        # Where all children repeat their parent's name, a query that does not repeat it is unlikely to be one.
        coverage = index.compute_name_coverage(self._queries.names, self._candidates)
        child_coverage = self._average_over_children(index.child_coverage_sums, coverage)
        return [*columns, coverage, child_coverage, child_coverage * (1 - coverage)]

    def extract_vote_features(self, neighbors: Neighbors) -> list[Tensor]:
        """Return the best score of all neighbors and of the candidate's children, and the children's votes."""
        is_child = _contains(gather_rows(self._tree.parents, neighbors.indices), self._candidates)
        return [neighbors.scores[:, :1], *_summarize_neighbors(is_child, neighbors.scores)]

    def extract_neighborhood_features(self, fused_neighbors: Neighbors) -> list[Tensor]:
        """Return how the candidate, its siblings and its descendants rank among the query's nearest neighbors."""
        tree, candidates = self._tree, self._candidates
        scores, neighbors = (tensor[:, :NEIGHBOR_COUNT] for tensor in fused_neighbors)
        neighbor_parents = gather_rows(tree.parents, neighbors)
        is_self = _contains(neighbors[..., None], candidates)
        masks = (
            is_self,
            _contains(neighbor_parents, gather_rows(tree.parents, candidates)[..., 0]) & ~is_self,
            _contains(neighbor_parents, candidates),
            _contains(gather_rows(tree.grandparents, neighbors), candidates),
            _contains(gather_rows(tree.ancestors, neighbors), candidates),
        )
        reciprocal_ranks = 1 / torch.arange(1, neighbors.shape[1] + 1)
        columns = []
        for mask in masks:
            columns += [(mask * reciprocal_ranks).amax(-1), *_summarize_neighbors(mask, scores)]
        return columns

    def _average_over_children(self, sums: Tensor, query_values: Tensor) -> Tensor:
        totals = (sums[self._candidates] - self._is_left_out * query_values).clamp(min=0)
        return totals / self._child_counts.clamp(min=1) * (self._child_counts > 0)


def _contains(index_lists: Tensor, candidates: Tensor) -> Tensor:
    """Return whether `index_lists[query, list]` contains the candidate, with shape (query, candidate, list)."""
    targets = candidates.masked_fill(candidates == PADDING_INDEX, PADDING_INDEX - 1).int().numpy()[:, :, None]
    columns = index_lists.int().permute(2, 0, 1).contiguous().numpy()
    # NumPy compares integers several times as fast as PyTorch does.
    mask = columns[0][:, None] == targets
    for column in columns[1:]:
        mask |= column[:, None] == targets
    return torch.from_numpy(mask)


def _summarize_neighbors(mask: Tensor, scores: Tensor) -> list[Tensor]:
    """Return the best score of the neighbors in `mask`, and the root of their softmax weight at each temperature."""
    weights = mask.float()
    votes = torch.stack([(factor * scores).softmax(-1) * (scores > 0) for factor in _VOTE_INVERSE_TEMPERATURES], -1)
    return [(weights * scores[:, None]).amax(-1), *(weights @ votes).sqrt().unbind(-1)]
