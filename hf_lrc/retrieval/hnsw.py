"""Approximate cosine search in an HNSW graph of 8-bit vectors.

It uses usearch and not faiss, whose wheels load a second OpenMP runtime next to PyTorch's.
"""

import numpy as np
import torch
from torch import Tensor
from usearch.index import BatchMatches, Index

from hf_lrc.model.packing import concatenate_ranges

_CONNECTIVITY = 16
_INSERT_EXPANSION = 64
_SEARCH_EXPANSION = 128
_ROWS_PER_CHUNK = 1024


def _quantize(vectors: Tensor) -> np.ndarray:
    """Scale each row to the full range of int8, which preserves its direction."""
    scales = 127 / vectors.abs().amax(1, keepdim=True).clamp(min=1e-12)
    return (vectors * scales).round().to(torch.int8).contiguous().numpy()


class HnswGraph:
    """A graph of the rows of `embeddings`. Equal rows share a node, because many equal nodes would disconnect it."""

    def __init__(self, embeddings: Tensor) -> None:
        vectors = np.concatenate([_quantize(chunk) for chunk in embeddings.split(_ROWS_PER_CHUNK)])
        node_by_vector: dict[bytes, int] = {}
        nodes = np.array([node_by_vector.setdefault(vector.tobytes(), len(node_by_vector)) for vector in vectors])
        self._rows_by_node = np.argsort(nodes, kind="stable")
        self._row_counts = np.bincount(nodes)
        self._row_starts = np.cumsum(self._row_counts) - self._row_counts
        self._index = Index(
            ndim=vectors.shape[1],
            metric="cos",
            dtype="i8",
            connectivity=_CONNECTIVITY,
            expansion_add=_INSERT_EXPANSION,
            expansion_search=_SEARCH_EXPANSION,
        )
        # With several threads, the graph and therefore the results would differ between runs.
        self._index.add(np.arange(len(node_by_vector)), vectors[self._rows_by_node[self._row_starts]], threads=1)

    def find_candidates(self, queries: Tensor, count: int) -> Tensor | None:
        """Return about the `count` nearest rows for each query, or None if the graph yields fewer for any query."""
        matches = self._index.search(_quantize(queries), count, threads=torch.get_num_threads())
        # For one query, usearch returns a different type, without a batch dimension and without padding.
        match_counts = matches.counts if isinstance(matches, BatchMatches) else [len(matches)]
        if min(match_counts) < count:
            return None
        nodes = matches.keys.astype(np.int64).reshape(-1, count)
        row_counts = self._row_counts[nodes]
        # Each node expands to its rows, nearest node first, until a query has `count` rows.
        kept_counts = np.diff(np.cumsum(row_counts, 1).clip(max=count), prepend=0)
        positions = concatenate_ranges(self._row_starts[nodes].ravel(), kept_counts.ravel())
        return torch.from_numpy(self._rows_by_node[positions]).view(-1, count)
