"""Tests of exact and approximate top-k search."""

import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from hf_lrc.retrieval import term_index
from hf_lrc.retrieval.term_index import NO_NEIGHBOR, EmbeddingIndex, TfidfIndex
from hf_lrc.utils.runtime_options import use_runtime_options

TEXTS = st.lists(st.text("abc ", max_size=8), min_size=1, max_size=8)


@pytest.fixture
def approximate_search(monkeypatch):
    monkeypatch.setattr(term_index, "MIN_APPROXIMATE_ROWS", 0)
    monkeypatch.setattr(term_index, "_MAX_EXACT_QUERIES", 10)
    with use_runtime_options("cpu"):
        yield


def make_embeddings(row_count):
    generator = torch.Generator().manual_seed(0)
    centers = torch.randn(40, 64, generator=generator)
    noise = torch.randn(row_count, 64, generator=generator)
    return functional.normalize(centers[torch.arange(row_count) % 40] + noise)


def compute_recall(neighbors, similarities):
    """Return the fraction of the results that are among the exact top k, where tied scores are interchangeable."""
    assert_close(neighbors.scores, similarities.gather(1, neighbors.indices) * (neighbors.indices != NO_NEIGHBOR))
    min_scores = similarities.topk(neighbors.scores.shape[1]).values[:, -1:]
    return (neighbors.scores >= min_scores - 1e-5).float().mean().item()


@given(TEXTS, TEXTS, st.integers(1, 10))
def test_tfidf_index_methods_agree_with_the_full_matrix(texts, queries, top_k):
    index = TfidfIndex(texts)
    similarities = index.compute_similarity(queries)
    scores, indices = index.search(queries, top_k)
    assert_close(scores, similarities.topk(min(top_k, len(texts))).values)
    assert (indices == NO_NEIGHBOR).equal(scores == 0)
    assert_close(index.search_approximately(queries, scores.shape[1]).scores, scores)
    assert_close(index.compute_similarity(queries, indices), scores)
    expected_coverage = index.compute_coverage(queries).gather(1, indices.clamp(min=0)) * (scores > 0)
    assert_close(index.compute_coverage(queries, indices), expected_coverage)


def test_tfidf_index_search_skips_frequent_tokens_with_high_recall(approximate_search, monkeypatch):
    monkeypatch.setattr(term_index, "_BASE_POSTING_BUDGET", 0)
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(300)]
    texts = [" ".join([*rng.sample(words, 2), "disease"]) for _ in range(2000)]
    index = TfidfIndex(texts)
    assert compute_recall(index.search(texts[:100], 5), index.compute_similarity(texts[:100])) > 0.98
    assert index.search(["disease"], 5).scores.min() > 0


@pytest.mark.parametrize(("query_count", "top_k"), [(0, 3), (1, 3), (600, 5), (2, 1000)])
def test_embedding_index_search_is_exact_for_a_small_index(query_count, top_k):
    embeddings = make_embeddings(700)
    queries = embeddings[:query_count]
    scores, indices = EmbeddingIndex(embeddings).search(queries, top_k)
    assert_close(scores, (queries @ embeddings.T).topk(min(top_k, 700)).values)
    assert_close(EmbeddingIndex(embeddings).compute_similarity(queries, indices), scores)


def test_embedding_index_search_builds_a_graph_only_for_many_queries(approximate_search):
    embeddings = make_embeddings(3000)
    queries = 3 * embeddings[:513]  # the last chunk has one query
    index = EmbeddingIndex(embeddings)
    index.search(queries[:10], 10)
    assert "_graph" not in vars(index)
    neighbors = index.search(queries, 10)
    assert "_graph" in vars(index)
    assert compute_recall(neighbors, queries @ embeddings.T) > 0.99
    assert neighbors.indices.equal(EmbeddingIndex(embeddings).search(queries, 10).indices)


def test_embedding_index_search_tolerates_duplicate_and_zero_rows(approximate_search):
    embeddings = make_embeddings(3000)
    embeddings[::4] = embeddings[0].clone()
    embeddings[1:200:4] = 0
    neighbors = EmbeddingIndex(embeddings).search(embeddings[:500], 10)
    assert compute_recall(neighbors, embeddings[:500] @ embeddings.T) > 0.99


def test_embedding_index_search_is_exact_if_the_graph_has_too_few_nodes(approximate_search):
    embeddings = make_embeddings(5).repeat(20, 1)
    assert compute_recall(EmbeddingIndex(embeddings).search(embeddings, 30), embeddings @ embeddings.T) == 1
