"""Array operations on lists of index pairs and on sparse matrices, in time and memory linear in their size."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import torch
from scipy import sparse

Matrix: TypeAlias = sparse.csr_array
# The value of each feature for each candidate pair. The order of the keys is the order of the network's inputs.
Features: TypeAlias = dict[str, np.ndarray]

_PAIRS_PER_CHUNK = 1024
_SPARSE_PAIRS_PER_CHUNK = 100_000
Key = TypeVar("Key", bound=Hashable)


def build_matrix(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """Return a sparse matrix with the nonzero `values`. The values of a repeated cell are summed."""
    is_nonzero = values != 0
    cells = (rows[is_nonzero].astype(np.int32), columns[is_nonzero].astype(np.int32))
    return Matrix((values[is_nonzero].astype(np.float32), cells), shape=shape)


def build_indicator_matrix(rows: Sequence[Iterable[Key]], column_indices: dict[Key, int]) -> Matrix:
    """Return a matrix with a 1 for each item of each row. Items that are not in `column_indices` are ignored."""
    columns: list[int] = []
    offsets = [0]
    for items in rows:
        columns += sorted({column_indices[item] for item in items if item in column_indices})
        offsets.append(len(columns))
    shape = (len(rows), max(column_indices.values(), default=0) + 1)
    return Matrix((np.ones(len(columns), np.float32), np.array(columns, np.int32), np.array(offsets, np.int32)), shape)


def compute_ranks(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the rank of each of `values` within its group, from 0 for the highest."""
    order = np.lexsort((-values, groups))
    sorted_groups = groups[order]
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sorted_groups, sorted_groups)
    return ranks


def compute_max_excluding_self(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each of `values`, the highest of the other values in its group, or 0 if there is none."""
    ranks = compute_ranks(groups, values)
    top_values = np.zeros((2, groups.max() + 1), np.float32)
    for rank in (0, 1):
        top_values[rank, groups[ranks == rank]] = values[ranks == rank]
    return top_values[(ranks == 0).astype(int), groups]


def select_top_values(matrix: Matrix, top_k: int) -> Matrix:
    """Return `matrix` with only the `top_k` highest values of each row."""
    cells = matrix.tocoo()
    is_selected = compute_ranks(cells.row, cells.data) < top_k
    return build_matrix(cells.data * is_selected, cells.row, cells.col, matrix.shape)


def normalize_rows(matrix: Matrix) -> Matrix:
    """Divide each row by its sum, if that exceeds 1."""
    return Matrix(sparse.diags_array(1 / np.maximum(matrix.sum(1), 1), dtype=np.float32) @ matrix)


def gather_values(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `matrix[rows[i], columns[i]]` for each i."""
    matrix = Matrix(matrix)
    matrix.sum_duplicates()  # sorts each row, which allows a binary search
    return matrix[rows, columns]


def compute_sparse_products(first: Matrix, second: Matrix, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """Return the inner product of `first[rows[i]]` and `second[other_rows[i]]` for each i."""
    products = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _SPARSE_PAIRS_PER_CHUNK):
        chunk = slice(start, start + _SPARSE_PAIRS_PER_CHUNK)
        products[chunk] = first[rows[chunk]].multiply(second[other_rows[chunk]]).sum(1)
    return products


def compute_cosines(first: torch.Tensor, second: torch.Tensor, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """Return the inner product of `first[rows[i]]` and `second[other_rows[i]]` for each i, computing repeats once."""
    keys, inverse = np.unique(rows.astype(np.int64) * len(second) + other_rows, return_inverse=True)
    first_indices, second_indices = map(torch.from_numpy, np.divmod(keys, len(second)))
    products = torch.empty(len(keys))
    for start in range(0, len(keys), _PAIRS_PER_CHUNK):
        chunk = slice(start, start + _PAIRS_PER_CHUNK)
        first_rows = first.index_select(0, first_indices[chunk]).float()
        products[chunk] = first_rows.mul_(second.index_select(0, second_indices[chunk])).sum(1)
    return products.numpy()[inverse]
