"""Times sentence encoding and top-k search for `benchmarks.speed`, on WordNet's nouns."""

import random
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from transformers import AutoConfig

from benchmarks.baselines import DEVICE, IS_GPU, measure_median_seconds, measure_peak_flops
from benchmarks.curation_timing import list_wordnet_concepts
from hf_lrc.retrieval.sentence_encoder import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, REVISIONS, SentenceEncoder
from hf_lrc.retrieval.term_index import EmbeddingIndex, Neighbors, TfidfIndex
from hf_lrc.utils.runtime_options import use_runtime_options

_ENCODED_TERM_COUNT = 50_000 if IS_GPU else 2000
_BASELINE_BATCH_SIZES = (256, 1024, 4096) if IS_GPU else (32, 64, 128, 256)
_QUERY_COUNT = 500
_TOP_K = 10


def _sample_terms(count: int) -> list[str]:
    names = sorted({name for _, name, _ in list_wordnet_concepts()})
    return random.Random(0).sample(names, count)


def _measure_sentence_transformers(name: str, terms: list[str], dtype: torch.dtype) -> tuple[float, int]:
    """Return the shortest time of `SentenceTransformer.encode` on `terms`, and the batch size that gave it."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, revision=REVISIONS[name], device=str(DEVICE), model_kwargs={"dtype": dtype})
    model.encode(terms[:100])
    return min(
        (measure_median_seconds(partial(model.encode, terms, batch_size=batch_size)), batch_size)
        for batch_size in _BASELINE_BATCH_SIZES
    )


def _count_required_flops(encoder: SentenceEncoder, terms: list[str]) -> int:
    """Count the FLOPs of the linear layers, without padding."""
    config = AutoConfig.from_pretrained(encoder.name, revision=REVISIONS[encoder.name])
    weights_per_layer = 4 * config.hidden_size**2 + 2 * config.hidden_size * config.intermediate_size
    token_count = sum(map(len, encoder.pinned_tokenizer(terms)["input_ids"]))
    return 2 * token_count * weights_per_layer * config.num_hidden_layers


def iter_encoding_results() -> Iterator[tuple[str, str]]:
    """Compare each default encoder, without the disk cache, with sentence-transformers and with the peak FLOP/s."""
    peak_flops = measure_peak_flops()
    terms = _sample_terms(_ENCODED_TERM_COUNT + 500)
    warmup_terms, terms = terms[:500], terms[500:]
    for name in (ENGLISH_ENCODER, MULTILINGUAL_ENCODER):
        encoder = SentenceEncoder(name)
        with use_runtime_options(cache=False):
            encoder(warmup_terms)
            seconds = measure_median_seconds(partial(encoder, terms))
        baseline_seconds, batch_size = _measure_sentence_transformers(name, terms, encoder.dtype)
        utilization = _count_required_flops(encoder, terms) / seconds / peak_flops
        yield (
            f"Encoding with {name}",
            f"{len(terms) / seconds:,.0f} terms/s, {utilization:.0%} of the peak; sentence-transformers "
            f"{len(terms) / baseline_seconds:,.0f} terms/s at batch size {batch_size}",
        )


def _compare_searches(index: EmbeddingIndex | TfidfIndex, queries: torch.Tensor | list[str]) -> str:
    results: list[Neighbors] = []
    exact_seconds = measure_median_seconds(lambda: results.append(index.search_exactly(queries, _TOP_K)))
    seconds = measure_median_seconds(lambda: results.append(index.search_approximately(queries, _TOP_K)))
    exact, approximate = results
    # Scores are compared instead of indices, because tied results are interchangeable.
    recall = (approximate.scores >= exact.scores[:, -1:] - 1e-5).float().mean()
    return (
        f"exact {1000 * exact_seconds / len(queries):.2f} ms a query; approximate "
        f"{1000 * seconds / len(queries):.2f} ms, recall@{_TOP_K} {recall:.3f}"
    )


def iter_search_results(row_counts: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Compare approximate with exact search, for queries that are not in the index. This uses the disk cache."""
    encoder = SentenceEncoder(ENGLISH_ENCODER)
    for row_count in row_counts:
        terms = _sample_terms(_QUERY_COUNT + row_count)
        queries, terms = terms[:_QUERY_COUNT], terms[_QUERY_COUNT:]
        yield f"N-gram search, {row_count:,} terms", _compare_searches(TfidfIndex(terms), queries)
        index = EmbeddingIndex(encoder(terms))
        build_seconds = measure_median_seconds(partial(index.search_approximately, index.embeddings[:1], _TOP_K))
        comparison = _compare_searches(index, encoder(queries))
        yield f"Embedding search, {row_count:,} terms", f"{comparison}, after {build_seconds:.1f} s to build the graph"
