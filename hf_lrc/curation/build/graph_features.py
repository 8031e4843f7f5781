"""Features of a candidate link that depend on the other links: the predicted relations, and the provisional tree.

Every matrix has shape (term, term) and a bounded number of entries in each row, so the time is linear in the terms.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hf_lrc.curation.build.candidates import Candidates, sum_by_candidate
from hf_lrc.curation.build.parent_model import ParentProbabilities
from hf_lrc.curation.build.relation_scoring import compute_log_feature, group_relations


class LinkGraph:
    """Converts between values for each term and candidate, and sparse matrices."""

    def __init__(self, candidates: Candidates) -> None:
        self.indices, self.mask, self.cosines = candidates.indices, candidates.mask, candidates.cosines
        self._children, columns = self.mask.numpy().nonzero()
        self._parents = self.indices.numpy()[self._children, columns]

    def build_matrix(self, values: Tensor) -> sparse.csr_array:
        """Return the matrix whose entry (term, candidate) is the corresponding element of `values`."""
        shape = (len(self.indices), len(self.indices))
        entries = values[self.mask].numpy()
        is_stored = entries > 0
        return sparse.csr_array(
            (entries[is_stored], (self._children[is_stored], self._parents[is_stored])), shape=shape
        )

    def gather_entries(self, matrix: sparse.csr_array) -> Tensor:
        """Return the entries of `matrix` for each term and candidate."""
        return self._pad_values(matrix[self._children, self._parents])

    def gather_reversed(self, values: Tensor) -> Tensor:
        """Return the value that each candidate has for the term, or 0 if the term is not one of its candidates."""
        return self.gather_entries(self.build_matrix(values).T.tocsr())

    def multiply_rows(self, child_matrix: sparse.csr_array, parent_matrix: sparse.csr_array) -> Tensor:
        """Return the entries of `child_matrix @ parent_matrix.T`, which itself can be dense."""
        return self._pad_values((child_matrix[self._children] * parent_matrix[self._parents]).sum(1))

    def _pad_values(self, values: np.ndarray) -> Tensor:
        return torch.zeros(self.mask.shape).masked_scatter(self.mask, torch.from_numpy(values).float())


def extract_relation_features(graph: LinkGraph, relations: Tensor) -> list[Tensor]:
    """Return features of the relation model's probabilities, which have shape (term, candidate, `RELATIONS`)."""
    broader, narrower, sibling = group_relations(relations)
    is_scored = relations.any(-1)
    columns = [is_scored, broader, narrower, sibling]
    for probabilities in (*relations.unbind(-1), broader):
        columns.append(is_scored * (compute_log_feature(probabilities) + 3))
    max_broader = broader.amax(1)
    columns += [broader - max_broader[:, None], max_broader.mean()]
    # A pair is scored once, so `narrower` adds the links in the opposite direction.
    broader_matrix = graph.build_matrix(broader).maximum(graph.build_matrix(narrower).T).tocsr()
    descendant_counts = torch.from_numpy(broader_matrix.sum(0))
    ancestor_counts = torch.from_numpy(broader_matrix.sum(1))
    mean_broader = sum_by_candidate(graph.indices, broader) / (1 + sum_by_candidate(graph.indices, is_scored))
    for term_feature in (descendant_counts.log1p(), ancestor_counts.log1p(), mean_broader, max_broader):
        columns += [term_feature[:, None], term_feature[graph.indices]]
    upward_matrix = graph.build_matrix(broader)
    columns.append(graph.gather_entries(upward_matrix @ upward_matrix).log1p())
    columns.append(graph.multiply_rows(upward_matrix, upward_matrix).log1p())
    columns.append(graph.gather_entries(graph.build_matrix(sibling) @ upward_matrix).log1p())
    return columns


def extract_tree_features(graph: LinkGraph, relations: Tensor, probabilities: ParentProbabilities) -> list[Tensor]:
    """Return how well each link agrees with the links that `probabilities` predict for the other terms."""
    links = probabilities.parents * graph.mask
    link_matrix = graph.build_matrix(links)
    child_counts = sum_by_candidate(graph.indices, links)
    grandchild_counts = sum_by_candidate(graph.indices, links * child_counts[:, None])
    columns = [compute_log_feature(links), links, graph.gather_reversed(links)]
    other_child_counts = (child_counts[graph.indices] - links).clamp(min=0)
    columns += [compute_log_feature(other_child_counts), other_child_counts.log1p(), child_counts.log1p()[:, None]]
    for term_feature in (grandchild_counts.log1p(), probabilities.top, links.amax(1)):
        columns += [term_feature[:, None], term_feature[graph.indices]]

    broader, narrower, sibling = group_relations(relations)
    neighbors = (10 * graph.cosines).masked_fill(~graph.mask, -1e4).softmax(-1)
    # For each kind of related term: whether the candidate is its parent, its child or its sibling.
    for weights in (links, broader, narrower, sibling, neighbors, neighbors * sibling):
        weight_matrix = graph.build_matrix(weights)
        parent_matrix = (weight_matrix @ link_matrix).tocsr()
        columns.append(graph.gather_entries(parent_matrix).sqrt())
        columns.append(graph.multiply_rows(weight_matrix, link_matrix).sqrt())
        columns.append(graph.multiply_rows(parent_matrix, link_matrix).sqrt())
    # Whether the candidate is broader than the children of the term.
    child_support = graph.gather_entries((link_matrix.T @ graph.build_matrix(broader)).tocsr())
    columns.append(child_support / (0.5 + child_counts[:, None]))
    return columns
