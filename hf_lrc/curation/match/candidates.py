"""Retrieves the candidate targets of each source concept: by label, path, definition and id, then by hierarchy."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hf_lrc.curation.match.arrays import Matrix, build_indicator_matrix, build_matrix, compute_ranks, select_top_values
from hf_lrc.curation.match.concept_index import ConceptIndex
from hf_lrc.curation.match.label_words import make_label_key
from hf_lrc.retrieval.term_index import EmbeddingIndex, Neighbors, TfidfIndex
from hf_lrc.text.words import split_words

_EMBEDDING_TOP_K = 8
_NGRAM_TOP_K = 4
_PATH_TOP_K = 4
_DEFINITION_TOP_K = 2
_HIERARCHY_TOP_K = 2
# A label that more target concepts share identifies none of them. Their paths still retrieve them.
_MAX_CONCEPTS_PER_LABEL = 20
_PATH_ANCESTOR_WEIGHT = 0.5
_MIN_PROPAGATED_PROBABILITY = 0.02


class CandidatePairs(NamedTuple):
    """Pairs of concepts, as two arrays of equal length with their indices."""

    sources: np.ndarray
    targets: np.ndarray


def list_pairs(matrices: Sequence[Matrix]) -> CandidatePairs:
    """Return the cells that are positive in any of `matrices`, which have shape (source, target)."""
    return CandidatePairs(*sum(matrices[1:], matrices[0]).nonzero())


def search_targets(source: ConceptIndex, target: ConceptIndex) -> dict[str, Matrix]:
    """Return the scores of the best targets of each source concept, with shape (source, target), by search method."""
    label_neighbors = EmbeddingIndex(target.label_embeddings.float()).search(
        source.label_embeddings.float(), _EMBEDDING_TOP_K
    )
    # The shift makes every cosine positive, so that each source concept has a candidate.
    label_neighbors.scores.add_(2)
    return {
        "embedding": _pool_neighbors(label_neighbors, source.label_concepts, target.label_concepts),
        "path": _search_paths(source, target),
        "ngram": _search_ngrams(source, target),
        "definition": _search_definitions(source, target),
        "equal_label": _count_shared_keys(_list_label_keys(source, True), _list_label_keys(target, True)),
        "equal_text": _count_shared_keys(_list_label_keys(source, False), _list_label_keys(target, False)),
        "equal_words": _count_shared_keys(_list_word_keys(source), _list_word_keys(target)),
        "equal_id": _match_stable_ids(source, target),
    }


def _pool_neighbors(neighbors: Neighbors, query_concepts: np.ndarray, result_concepts: np.ndarray) -> Matrix:
    """Reduce the results of a search over texts to the best score of each pair of the concepts that own the texts."""
    shape = (int(query_concepts[-1]) + 1, int(result_concepts[-1]) + 1)
    top_k = neighbors.indices.shape[1]
    rows, columns = np.repeat(query_concepts, top_k), result_concepts[neighbors.indices.numpy().ravel()]
    scores = neighbors.scores.numpy().ravel()
    is_best = compute_ranks(rows.astype(np.int64) * shape[1] + columns, scores) == 0
    return select_top_values(build_matrix(scores.clip(0) * is_best, rows, columns, shape), top_k)


def _search_paths(source: ConceptIndex, target: ConceptIndex) -> Matrix:
    queries, embeddings = (
        index.pool_name_embeddings(
            Matrix(sparse.eye_array(len(index), dtype=np.float32)) + index.ancestors * _PATH_ANCESTOR_WEIGHT
        ).float()
        for index in (source, target)
    )
    neighbors = EmbeddingIndex(embeddings).search(queries, _PATH_TOP_K)
    return _pool_neighbors(neighbors, np.arange(len(source)), np.arange(len(target)))


def _search_ngrams(source: ConceptIndex, target: ConceptIndex) -> Matrix:
    """Search the names, and the labels in every language that both vocabularies have."""
    source_languages, target_languages = (
        {language for labels in index.tagged_labels for _, language in labels} for index in (source, target)
    )
    queries, query_concepts = _list_texts(source, target_languages)
    texts, text_concepts = _list_texts(target, source_languages)
    return _pool_neighbors(TfidfIndex(texts).search(queries, _NGRAM_TOP_K), query_concepts, text_concepts)


def _list_texts(index: ConceptIndex, languages: set[str]) -> tuple[list[str], np.ndarray]:
    """Return the names and the labels in `languages`, and the concept of each."""
    texts: list[str] = []
    concept_indices = []
    for concept_index, labels in enumerate(index.tagged_labels):
        selected = dict.fromkeys([labels[0][0], *(text for text, language in labels if language in languages)])
        texts += selected
        concept_indices += [concept_index] * len(selected)
    return texts, np.array(concept_indices)


def _search_definitions(source: ConceptIndex, target: ConceptIndex) -> Matrix:
    """Search by the words of the definitions. A concept without a definition is represented by its name."""
    if not any(source.definitions) and not any(target.definitions):
        return Matrix((len(source), len(target)), dtype=np.float32)
    queries, texts = (
        [
            definition or index.labels[label]
            for definition, label in zip(index.definitions, index.name_indices, strict=True)
        ]
        for index in (source, target)
    )
    neighbors = TfidfIndex(texts, split_words).search(queries, _DEFINITION_TOP_K)
    source_has_definition, target_has_definition = (
        np.array(list(map(bool, index.definitions))) for index in (source, target)
    )
    scores = neighbors.scores.numpy()
    scores *= source_has_definition[:, None] | target_has_definition[neighbors.indices.numpy()]
    return _pool_neighbors(neighbors, np.arange(len(source)), np.arange(len(target)))


def _list_label_keys(index: ConceptIndex, is_language_specific: bool) -> list[set[Hashable]]:
    return [
        {(make_label_key(text), language if is_language_specific else "") for text, language in labels}
        for labels in index.tagged_labels
    ]


def _list_word_keys(index: ConceptIndex) -> list[set[Hashable]]:
    return [set(map(frozenset, index.list_label_words(concept_index))) for concept_index in range(len(index))]


def _count_shared_keys(source_keys: Sequence[Iterable[Hashable]], target_keys: Sequence[Iterable[Hashable]]) -> Matrix:
    counts = Counter(key for keys in target_keys for key in keys)
    columns = {key: column for column, key in enumerate(counts) if counts[key] <= _MAX_CONCEPTS_PER_LABEL}
    return Matrix(build_indicator_matrix(source_keys, columns) @ build_indicator_matrix(target_keys, columns).T)


def _match_stable_ids(source: ConceptIndex, target: ConceptIndex) -> Matrix:
    """Pair the concepts with equal ids if most such pairs also have equal names, as in two versions of a vocabulary."""
    source_names, target_names = source.vocabulary.names, target.vocabulary.names
    shared_ids = [id for id in source.ids if id in target_names and id != source_names[id]]
    equal_count = sum(make_label_key(source_names[id]) == make_label_key(target_names[id]) for id in shared_ids)
    stable_ids = set(shared_ids) if 2 * equal_count > len(shared_ids) else set()
    return _count_shared_keys(*([{id} & stable_ids for id in index.ids] for index in (source, target)))


def build_probability_matrix(
    probabilities: np.ndarray, pairs: CandidatePairs, source: ConceptIndex, target: ConceptIndex
) -> Matrix:
    """Return the `probabilities` of `pairs` with shape (source, target), without the negligible ones."""
    values = probabilities * (probabilities >= _MIN_PROPAGATED_PROBABILITY)
    return build_matrix(values, *pairs, (len(source), len(target)))


def search_hierarchy(source: ConceptIndex, target: ConceptIndex, mappings: Matrix) -> list[Matrix]:
    """Return the candidates that the probable `mappings` of each source concept and of its neighbors suggest."""
    best_mappings = select_top_values(mappings, _HIERARCHY_TOP_K)
    child_mappings = source.children @ best_mappings
    child_mapping_parents = select_top_values(child_mappings @ target.parents, _HIERARCHY_TOP_K)
    matrices = (
        source.parents @ best_mappings,
        source.ancestors @ best_mappings,
        best_mappings @ target.ancestors,
        child_mappings,
        child_mapping_parents,
        source.parents @ child_mapping_parents,
    )
    return [select_top_values(matrix, _HIERARCHY_TOP_K) for matrix in matrices]
