"""Compares a query's embedding with a candidate parent's, and with those of its children, descendants and parent."""

import torch
from torch import Tensor
from torch.nn import functional

from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX, TensorHierarchy, gather_rows
from hf_lrc.retrieval.term_index import EmbeddingIndex

_RIDGE_PENALTY = 1.0
_MEAN_PSEUDO_COUNT = 20
# The gathered embeddings of this many queries fit in a processor's cache.
_QUERIES_PER_PRODUCT = 16


def _compute_products(table: Tensor, indices: Tensor, vectors: list[Tensor]) -> tuple[Tensor, ...]:
    """Return, for each of `vectors`, the inner products of its row i with the rows `indices[i]` of `table`."""
    chunks = zip(indices.split(_QUERIES_PER_PRODUCT), torch.stack(vectors, 1).split(_QUERIES_PER_PRODUCT), strict=True)
    products = [chunk_vectors @ functional.embedding(rows.clamp(min=0), table).mT for rows, chunk_vectors in chunks]
    return (torch.cat(products) * (indices != PADDING_INDEX)[:, None]).unbind(1)


class EmbeddingSpace:
    """Concept embeddings minus their mean, which removes the component that the whole vocabulary shares.

    Every feature is linear in sums of embeddings. So a query that is a concept is left out by subtracting its own term,
    and no feature needs a pass over all concepts.
    """

    def __init__(self, embeddings: Tensor, tree: TensorHierarchy) -> None:
        self._tree = tree
        # Shrunk towards zero, since a few concepts give a poor estimate of their domain's mean.
        self._mean = embeddings.sum(0) / (len(embeddings) + _MEAN_PSEUDO_COUNT)
        self.embeddings = self.center_embeddings(embeddings)
        self.index = EmbeddingIndex(self.embeddings)
        # The sums are stored for the inner nodes. All leaves share row 0, which is zero.
        is_inner = ~tree.is_leaf
        self._sum_rows = is_inner.cumsum(0) * is_inner
        self._child_sums, self._descendant_sums = (
            functional.pad(torch.from_numpy(matrix[is_inner.numpy()] @ self.embeddings.numpy()), (0, 0, 1, 0))
            for matrix in (tree.child_matrix, tree.descendant_matrix)
        )
        self._squared_child_norms = self._child_sums.square().sum(1)
        self._squared_descendant_norms = self._descendant_sums.square().sum(1)
        self._parent_child_products = functional.pad((self._child_sums[1:] * self.embeddings[is_inner]).sum(1), (1, 0))
        penalty = _RIDGE_PENALTY * torch.eye(embeddings.shape[1])
        self._inverse_gram_matrix = torch.linalg.inv(self.embeddings.T @ self.embeddings + penalty)
        self._child_to_parent_matrix = self._child_sums[1:].T @ self.embeddings[is_inner]

    def center_embeddings(self, embeddings: Tensor) -> Tensor:
        """Subtract the concepts' mean from `embeddings`, and normalize them to unit length."""
        return functional.normalize(embeddings - self._mean, dim=-1)

    def compute_child_centroids(self, concept_indices: Tensor) -> Tensor:
        """Return the unit-length centroid of each concept's children, or zero for a leaf and for padding."""
        return functional.normalize(self._child_sums[self._get_sum_rows(concept_indices)], dim=-1)

    def extract_features(
        self, queries: Tensor, concept_indices: Tensor, candidates: Tensor, is_current_parent: Tensor
    ) -> list[Tensor]:
        """Return features with the shape of `candidates`.

        Args:
            queries: The result of `center_embeddings`.
            concept_indices: The concept to leave out for each query, or `PADDING_INDEX`.
            candidates: Concept indices, with shape (query, candidate).
            is_current_parent: Whether the candidate is a parent of the concept to leave out.
        """
        own_embeddings = self.embeddings[concept_indices] * (concept_indices != PADDING_INDEX)[:, None]
        solutions = self._solve_ridge_regression(queries, own_embeddings)
        predicted_parents = self._predict_parent_embeddings(solutions, own_embeddings, concept_indices)
        cosines, ridge_weights, projection_cosines, own_cosines = _compute_products(
            self.embeddings, candidates, [queries, solutions, predicted_parents, own_embeddings]
        )
        parents = gather_rows(self._tree.parents, candidates)[..., 0]
        (parent_cosines,) = _compute_products(self.embeddings, parents, [queries])

        is_left_out = is_current_parent.float()
        child_counts = self._tree.child_counts[candidates] - is_left_out
        rows = self._get_sum_rows(candidates)
        child_cosine_sums, child_ridge_sums, child_norms = _compare_with_sums(
            self._child_sums, self._squared_child_norms, rows, queries, solutions, own_embeddings, is_left_out
        )
        divisors, has_children = child_counts.clamp(min=1), child_counts > 0
        child_features = [
            child_cosine_sums / divisors,
            child_cosine_sums / child_norms,
            child_ridge_sums,
            child_ridge_sums / divisors.sqrt(),
            # How similar the children are to each other and to the candidate, as a baseline for the query's cosines.
            (child_norms.square() - child_counts) / (divisors * (divisors - 1)).clamp(min=1),
            (self._parent_child_products[rows] - is_left_out * own_cosines) / divisors,
        ]
        own_sums = own_embeddings + self._descendant_sums[self._get_sum_rows(concept_indices)]
        return [
            cosines,
            ridge_weights,
            projection_cosines,
            parent_cosines,
            *(feature * has_children for feature in child_features),
            *self._extract_descendant_features(candidates, concept_indices, queries, solutions, own_sums),
            *self._extract_descendant_features(parents, concept_indices, queries, solutions, own_sums),
        ]

    def _get_sum_rows(self, concept_indices: Tensor) -> Tensor:
        return self._sum_rows[concept_indices] * (concept_indices != PADDING_INDEX)

    def _solve_ridge_regression(self, queries: Tensor, own_embeddings: Tensor) -> Tensor:
        """Return vectors whose product with a concept is its weight in the ridge reconstruction of the query."""
        solutions, own_solutions = queries @ self._inverse_gram_matrix, own_embeddings @ self._inverse_gram_matrix
        # The Sherman-Morrison formula removes the query's own concept from the Gram matrix.
        leverages = (own_solutions * own_embeddings).sum(-1, keepdim=True)
        own_weights = (solutions * own_embeddings).sum(-1, keepdim=True)
        return solutions + own_solutions * own_weights / (1 - leverages).clamp(min=0.05)

    def _predict_parent_embeddings(self, solutions: Tensor, own_embeddings: Tensor, concept_indices: Tensor) -> Tensor:
        """Apply the ridge regression from child to parent embeddings that the vocabulary's other links give."""
        parents = gather_rows(self._tree.parents, concept_indices)
        parent_sums = (self.embeddings[parents] * (parents != PADDING_INDEX)[..., None]).sum(1)
        own_terms = (solutions * own_embeddings).sum(-1, keepdim=True) * parent_sums
        return functional.normalize(solutions @ self._child_to_parent_matrix - own_terms, dim=-1, eps=1e-3)

    def _extract_descendant_features(
        self, roots: Tensor, concept_indices: Tensor, queries: Tensor, solutions: Tensor, own_sums: Tensor
    ) -> list[Tensor]:
        """Return the cosine with the centroid of each root's descendants, and the ridge prediction of being one."""
        is_left_out = self._tree.is_in_subtree(concept_indices[:, None], roots).float()
        cosine_sums, ridge_sums, norms = _compare_with_sums(
            self._descendant_sums,
            self._squared_descendant_norms,
            self._get_sum_rows(roots),
            queries,
            solutions,
            own_sums,
            is_left_out,
        )
        return [cosine_sums / norms, ridge_sums]


def _compare_with_sums(
    sums: Tensor,
    squared_norms: Tensor,
    rows: Tensor,
    queries: Tensor,
    solutions: Tensor,
    own_terms: Tensor,
    is_left_out: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the products of `sums[rows] - is_left_out * own_terms` with `queries` and `solutions`, and its norms."""
    query_products, solution_products, own_products = _compute_products(sums, rows, [queries, solutions, own_terms])
    query_products = query_products - is_left_out * (queries * own_terms).sum(-1, keepdim=True)
    solution_products = solution_products - is_left_out * (solutions * own_terms).sum(-1, keepdim=True)
    norm_changes = own_terms.square().sum(-1, keepdim=True) - 2 * own_products
    return query_products, solution_products, (squared_norms[rows] + is_left_out * norm_changes).clamp(min=0.25).sqrt()
