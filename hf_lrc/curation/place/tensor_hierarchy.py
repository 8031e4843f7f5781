"""A vocabulary's hierarchy as index tensors, for batched feature extraction."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hf_lrc.retrieval.term_index import NO_NEIGHBOR
from hf_lrc.vocabulary.types import Vocabulary

PADDING_INDEX = NO_NEIGHBOR
_MAX_PARENTS = 3
_MAX_GRANDPARENTS = 3
_MAX_ANCESTORS = 8


def pad_rows(rows: Sequence[Sequence[int]], max_width: int | None = None) -> Tensor:
    """Return `rows` as a matrix, truncated to `max_width` columns and padded with `PADDING_INDEX`."""
    width = max(1, max(map(len, rows), default=0))
    if max_width:
        width = min(width, max_width)
    return torch.tensor([[*row[:width], *[PADDING_INDEX] * (width - len(row))] for row in rows])


def gather_rows(table: Tensor, indices: Tensor) -> Tensor:
    """Return `table[indices]` for a table of indices. The rows for `PADDING_INDEX` are padding."""
    return table[indices].masked_fill((indices == PADDING_INDEX)[..., None], PADDING_INDEX)


def _build_incidence_matrix(row_lists: Sequence[Sequence[int]]) -> sparse.csr_array:
    """Return a square matrix whose column i has a 1 in each row of `row_lists[i]`."""
    row_indices = np.array([index for rows in row_lists for index in rows], dtype=np.int64)
    column_starts = np.cumsum([0, *map(len, row_lists)])
    ones = np.ones(len(row_indices), dtype=np.float32)
    return sparse.csc_array((ones, row_indices, column_starts), shape=(len(row_lists),) * 2).tocsr()


class TensorHierarchy:
    """A hierarchy whose concepts are indexed in the order of `ids`. Each tensor has one row per concept.

    Attributes:
        parent_lists: The indices of all parents of each concept, without self-loops.
        parents: `parent_lists`, truncated and padded.
        grandparents: The ancestors at distance 2, truncated and padded.
        ancestors: The ancestors at distance 2 or more, truncated and padded.
        child_matrix: The adjacency matrix, with shape (parent, child).
        descendant_matrix: Its transitive closure, without the diagonal.
        leaf_counts: The number of each concept's children that are leaves.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        hierarchy = vocabulary.hierarchy
        self.ids = list(vocabulary.names)
        self.index_by_id = {concept_id: index for index, concept_id in enumerate(self.ids)}
        self.parent_lists: list[list[int]] = []
        grandparent_lists, ancestor_lists, depths = [], [], []
        for concept_id in self.ids:
            self.parent_lists.append([self.index_by_id[id] for id in hierarchy.parents[concept_id] if id != concept_id])
            distances = hierarchy.get_ancestors(concept_id)
            grandparent_lists.append([self.index_by_id[id] for id, distance in distances.items() if distance == 2])
            ancestor_lists.append([self.index_by_id[id] for id, distance in distances.items() if distance > 1])
            depths.append(max(distances.values(), default=0))
        self.parents = pad_rows(self.parent_lists, _MAX_PARENTS)
        self.grandparents = pad_rows(grandparent_lists, _MAX_GRANDPARENTS)
        self.ancestors = pad_rows(ancestor_lists, _MAX_ANCESTORS)
        self.depths = torch.tensor(depths).float()
        self.child_matrix = _build_incidence_matrix(self.parent_lists)
        self.descendant_matrix = self.child_matrix + _build_incidence_matrix(ancestor_lists)
        self.child_counts = torch.from_numpy(self.child_matrix.sum(1))
        self.descendant_counts = torch.from_numpy(self.descendant_matrix.sum(1))
        self.is_leaf = self.child_counts == 0
        self.leaf_counts = self.sum_over_children(self.is_leaf)
        self.mean_depth = self.depths.mean()
        closure = (self.descendant_matrix + sparse.eye_array(len(self))).tocoo()
        self._subtree_keys = torch.from_numpy(np.sort(closure.row.astype(np.int64) * len(self) + closure.col))

    def __len__(self) -> int:
        return len(self.ids)

    def sum_over_children(self, values: Tensor) -> Tensor:
        """Sum the rows of `values` over the children of each concept."""
        return torch.from_numpy(self.child_matrix @ values.float().numpy())

    def is_in_subtree(self, indices: Tensor, root_indices: Tensor) -> Tensor:
        """Return whether each concept is its root or a descendant of it. The arguments broadcast, and may be padded."""
        keys = (root_indices * len(self) + indices).contiguous()
        positions = torch.searchsorted(self._subtree_keys, keys).clamp(max=len(self._subtree_keys) - 1)
        return (self._subtree_keys[positions] == keys) & (indices != PADDING_INDEX) & (root_indices != PADDING_INDEX)
