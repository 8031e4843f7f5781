"""Similarity search over terms, by embedding and by TF-IDF. A large index is searched approximately."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfTransformer
from torch import Tensor
from tqdm.auto import tqdm

from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.text.words import split_words
from hf_lrc.utils.hardware import get_default_device, retain_malloc_arena

if TYPE_CHECKING:
    from hf_lrc.retrieval.hnsw import HnswGraph

Analyzer = Callable[[str], list[str]]
# Elements in one chunk of a similarity matrix. Memory grows with this, and not with the square of the term count.
_MAX_CHUNK_ELEMENTS = 8_000_000
_MAX_CHUNK_ROWS = 512
_FIRST_CJK_CHARACTER = "\u2e80"
_SPARSE_PAIRS_PER_CHUNK = 8192
_DENSE_PAIRS_PER_CHUNK = 1024
# From about this row count, approximate search is faster. `python -m benchmarks.speed search` measures both.
MIN_APPROXIMATE_ROWS = 30_000
# Building the HNSW graph takes as long as this many exact queries, at any row count.
_MAX_EXACT_QUERIES = 8192
# An approximate search retrieves twice `top_k` candidates and this many more, and ranks them by exact scores.
_EXTRA_CANDIDATE_COUNT = 16
# An approximate TF-IDF query visits this many (token, text) entries, and this many more for each requested result.
_BASE_POSTING_BUDGET = 4000
_POSTING_BUDGET_PER_RESULT = 200
# The index in `Neighbors` that fills a row with fewer than `top_k` results.
NO_NEIGHBOR = -1


class Neighbors(NamedTuple):
    """The results of a search, by descending score. Both tensors have shape (query, min(top_k, indexed rows))."""

    scores: Tensor
    indices: Tensor


def _allocate_neighbors(query_count: int, top_k: int) -> Neighbors:
    return Neighbors(torch.zeros(query_count, top_k), torch.full((query_count, top_k), NO_NEIGHBOR))


def _select_top_candidates(scores: Tensor, candidates: Tensor, top_k: int) -> Neighbors:
    top_scores, columns = scores.topk(top_k)
    return Neighbors(top_scores, candidates.gather(1, columns))


def extract_char_ngrams(text: str) -> list[str]:
    """Return the character 3-grams and 4-grams of each word, or 1-grams and 2-grams for CJK words, which are short."""
    ngrams = []
    for word in split_words(text):
        padded = f" {word} "
        sizes = (1, 2) if word >= _FIRST_CJK_CHARACTER else (3, 4)
        for size in sizes:
            ngrams += [padded[start : start + size] for start in range(len(padded) - size + 1)]
    return [ngram for ngram in ngrams if ngram != " "]


class TfidfIndex:
    """TF-IDF vectors of `texts`, over the tokens that `analyzer` returns."""

    def __init__(self, texts: Sequence[str], analyzer: Analyzer = extract_char_ngrams) -> None:
        self._analyzer = analyzer
        # With hashing, a query token that no indexed text contains still lowers the similarity.
        self._hasher = FeatureHasher(2**20, input_type="string", alternate_sign=False, dtype=np.float32)
        self._transformer = TfidfTransformer()
        self._text_weights = self._transformer.fit_transform(self._hash_tokens(texts))  # shape: (text, token)
        self._weights = self._text_weights.T.tocsr()

    def _hash_tokens(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return self._hasher.transform(dict.fromkeys(self._analyzer(text)).keys() for text in texts)

    def _vectorize(self, queries: Sequence[str]) -> sparse.csr_matrix:
        return self._transformer.transform(self._hash_tokens(queries))

    def search(self, queries: Sequence[str], top_k: int) -> Neighbors:
        """Return the `top_k` texts with the highest cosine similarity to each query.

        Where fewer texts share a token with a query, its row ends with `NO_NEIGHBOR` at score 0.
        """
        text_count = self._weights.shape[1]
        top_k = min(top_k, text_count)
        is_exact = text_count < MIN_APPROXIMATE_ROWS
        search_chunk = self.search_exactly if is_exact else self.search_approximately
        neighbors = _allocate_neighbors(len(queries), top_k)
        for chunk in iter_chunks(len(queries), text_count if is_exact else _get_posting_budget(top_k), "Searching"):
            neighbors.scores[chunk], neighbors.indices[chunk] = search_chunk(queries[chunk], top_k)
        neighbors.indices[neighbors.scores == 0] = NO_NEIGHBOR
        return neighbors

    def search_exactly(self, queries: Sequence[str], top_k: int) -> Neighbors:
        """Search for one chunk of queries by comparing each with every text."""
        return Neighbors(*self.compute_similarity(queries).topk(top_k))

    def search_approximately(self, queries: Sequence[str], top_k: int) -> Neighbors:
        """Search for one chunk of queries among the texts that share their rarest tokens, in constant time each."""
        vectors = self._vectorize(queries)
        partial_scores = self._drop_frequent_tokens(vectors, _get_posting_budget(top_k)) @ self._weights
        candidates = _find_top_columns(partial_scores, _get_candidate_count(top_k))
        scores = _compute_sparse_products(vectors, self._text_weights, candidates)
        return _select_top_candidates(scores, candidates, top_k)

    def _drop_frequent_tokens(self, vectors: sparse.csr_matrix, posting_budget: int) -> sparse.csr_matrix:
        """Keep each row's rarest tokens, at least one, that together occur in at most `posting_budget` texts."""
        pruned_vectors = vectors.copy()
        text_counts = self._weights.indptr[vectors.indices + 1] - self._weights.indptr[vectors.indices]
        for start, stop in itertools.pairwise(vectors.indptr.tolist()):
            order = start + np.argsort(text_counts[start:stop], kind="stable")
            totals = np.cumsum(text_counts[order])
            pruned_vectors.data[order[(totals > posting_budget) & (totals > text_counts[order])]] = 0
        pruned_vectors.eliminate_zeros()
        return pruned_vectors

    def compute_similarity(self, queries: Sequence[str], indices: Tensor | None = None) -> Tensor:
        """Return the cosine similarities with all texts, or with each query's row of `indices`, in that shape."""
        if indices is None:
            return torch.from_numpy((self._vectorize(queries) @ self._weights).toarray())
        return _compute_sparse_products(self._vectorize(queries), self._text_weights, indices)

    def compute_coverage(self, queries: Sequence[str], indices: Tensor | None = None) -> Tensor:
        """Return the weighted fraction of each text's tokens that occur in each query. See `compute_similarity`."""
        query_tokens = self._hash_tokens(queries).sign()
        if indices is None:
            return torch.from_numpy((query_tokens @ self._squared_weights).toarray())
        return _compute_sparse_products(query_tokens, self._squared_text_weights, indices)

    @cached_property
    def _squared_weights(self) -> sparse.csr_matrix:
        return self._weights.power(2)

    @cached_property
    def _squared_text_weights(self) -> sparse.csr_matrix:
        return self._text_weights.power(2)


def _get_candidate_count(top_k: int) -> int:
    return 2 * top_k + _EXTRA_CANDIDATE_COUNT


def _get_posting_budget(top_k: int) -> int:
    return _BASE_POSTING_BUDGET + _POSTING_BUDGET_PER_RESULT * top_k


def _find_top_columns(matrix: sparse.csr_matrix, count: int) -> Tensor:
    """Return the columns of the `count` largest stored values in each row, unsorted and padded with `NO_NEIGHBOR`."""
    top_columns = np.full((matrix.shape[0], count), NO_NEIGHBOR)
    for row_index, (start, stop) in enumerate(itertools.pairwise(matrix.indptr.tolist())):
        columns = matrix.indices[start:stop]
        if len(columns) > count:
            columns = columns[np.argpartition(matrix.data[start:stop], -count)[-count:]]
        top_columns[row_index, : len(columns)] = columns
    return torch.from_numpy(top_columns)


def _compute_sparse_products(queries: sparse.csr_matrix, texts: sparse.csr_matrix, indices: Tensor) -> Tensor:
    """Return the inner product of row i of `queries` and row `indices[i, j]` of `texts`, or 0 for `NO_NEIGHBOR`."""
    products = np.zeros(indices.shape, np.float32)
    text_indices = indices.numpy()
    row_indices, column_indices = np.nonzero(text_indices != NO_NEIGHBOR)
    for start in range(0, len(row_indices), _SPARSE_PAIRS_PER_CHUNK):
        chunk = slice(start, start + _SPARSE_PAIRS_PER_CHUNK)
        cells = row_indices[chunk], column_indices[chunk]
        products[cells] = queries[cells[0]].multiply(texts[text_indices[cells]]).sum(1).A1
    return torch.from_numpy(products)


class EmbeddingIndex:
    """Inner product search over the rows of `embeddings`, which have unit length. All tensors are on the CPU."""

    def __init__(self, embeddings: Tensor) -> None:
        self.embeddings = embeddings
        self._device = get_default_device()
        self._query_count = 0

    def search(self, queries: Tensor, top_k: int) -> Neighbors:
        """Return the `top_k` rows with the highest inner product with each row of `queries`.

        The search is exact on an accelerator, in a small index, and until the index has had many queries.
        """
        top_k = min(top_k, len(self.embeddings))
        self._query_count += len(queries)
        is_large = len(self.embeddings) >= MIN_APPROXIMATE_ROWS and self._query_count > _MAX_EXACT_QUERIES
        if is_large and self._device.type == "cpu":
            return self.search_approximately(queries, top_k)
        return self.search_exactly(queries, top_k)

    def search_exactly(self, queries: Tensor, top_k: int) -> Neighbors:
        """Compare each query with every row. `top_k` must not exceed the row count."""
        neighbors = _allocate_neighbors(len(queries), top_k)
        for chunk in iter_chunks(len(queries), len(self.embeddings), "Searching"):
            products = queries[chunk].to(self._device) @ self._device_embeddings.T
            neighbors.scores[chunk], neighbors.indices[chunk] = products.topk(top_k)
        return neighbors

    def search_approximately(self, queries: Tensor, top_k: int) -> Neighbors:
        """Search an HNSW graph, which is built on first use. `top_k` must not exceed the row count."""
        neighbors = _allocate_neighbors(len(queries), top_k)
        candidate_count = _get_candidate_count(top_k)
        for chunk in iter_chunks(len(queries), candidate_count, "Searching"):
            candidates = self._graph.find_candidates(queries[chunk], candidate_count)
            if candidates is None:
                result = self.search_exactly(queries[chunk], top_k)
            else:
                result = _select_top_candidates(self.compute_similarity(queries[chunk], candidates), candidates, top_k)
            neighbors.scores[chunk], neighbors.indices[chunk] = result
        return neighbors

    @cached_property
    def _device_embeddings(self) -> Tensor:
        return self.embeddings.to(self._device)

    @cached_property
    def _graph(self) -> "HnswGraph":
        from hf_lrc.retrieval.hnsw import HnswGraph  # loads usearch, which most runs do not need

        return HnswGraph(self.embeddings)

    def compute_similarity(self, queries: Tensor, indices: Tensor) -> Tensor:
        """Return the inner product of each query with each row in its row of `indices`, or 0 for `NO_NEIGHBOR`."""
        products = torch.zeros(indices.shape)
        chunk_size = max(1, _DENSE_PAIRS_PER_CHUNK // max(1, indices.shape[1]))
        for start in range(0, len(queries), chunk_size):
            chunk = slice(start, start + chunk_size)
            products[chunk] = (queries[chunk, None] @ self.embeddings[indices[chunk]].mT)[:, 0]
        return products.masked_fill_(indices == NO_NEIGHBOR, 0)


class TermIndex:
    """The embeddings and character n-grams of the `terms` to search."""

    def __init__(self, terms: Sequence[str], encoder: SentenceEncoder) -> None:
        self.terms = terms
        self.encoder = encoder
        self.embeddings = encoder(terms)
        self.embedding_index = EmbeddingIndex(self.embeddings)
        self.ngram_index = TfidfIndex(terms)

    def search_embeddings(self, queries: Sequence[str], top_k: int) -> Neighbors:
        """Return the `top_k` terms whose embeddings are most similar to each query's."""
        return self.embedding_index.search(self.encoder(queries), top_k)

    def search_ngrams(self, queries: Sequence[str], top_k: int) -> Neighbors:
        """Return the `top_k` terms whose character n-grams are most similar to each query's."""
        return self.ngram_index.search(queries, top_k)

    def compute_embedding_similarity(self, queries: Sequence[str]) -> Tensor:
        """Return the cosine similarities of the embeddings, with shape (query, term)."""
        return self.encoder(queries) @ self.embeddings.T

    def compute_ngram_similarity(self, queries: Sequence[str]) -> Tensor:
        """Return the cosine similarities of the character n-grams, with shape (query, term)."""
        return self.ngram_index.compute_similarity(queries)


def iter_chunks(row_count: int, column_count: int, description: str) -> Iterator[slice]:
    """Yield row slices that split a similarity matrix into chunks of bounded memory, and show a progress bar."""
    chunk_size = min(_MAX_CHUNK_ROWS, max(1, _MAX_CHUNK_ELEMENTS // max(1, column_count)))
    with (
        retain_malloc_arena(),
        tqdm(total=row_count, desc=description, unit="term", delay=2, leave=False, disable=None) as progress_bar,
    ):
        for start in range(0, row_count, chunk_size):
            stop = min(start + chunk_size, row_count)
            yield slice(start, stop)
            progress_bar.update(stop - start)
