"""The embeddings and TF-IDF vectors of a vocabulary's concepts, and the nearest concepts of a query."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hf_lrc.curation.concept_text import MAX_DEFINITION_LENGTH, ConceptText
from hf_lrc.curation.place.embedding_space import EmbeddingSpace
from hf_lrc.curation.place.query import PlacementQuery, QueryType, get_concept_indices
from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX, TensorHierarchy, gather_rows, pad_rows
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.retrieval.term_index import Neighbors, TermIndex, TfidfIndex
from hf_lrc.text.spelling import get_head_words, get_min_zipf_frequency, get_stems, strip_qualifier
from hf_lrc.text.words import list_content_lemmas, list_lemmas, split_words
from hf_lrc.vocabulary.types import Vocabulary

NEIGHBOR_COUNT = 32
_MAX_ALTERNATIVE_LABELS = 3
_MAX_CONTEXT_CHILDREN = 5
_DEFINITION_START_WORD_COUNT = 7
# The weights in a context embedding, relative to that of the name.
_SYNONYM_WEIGHT = 0.7
_CHILD_WEIGHT = 0.7
_DESCRIPTION_WEIGHT = 1.5


class EncodedQueries(NamedTuple):
    """A batch of queries in the representations that `SimilarityIndex` compares.

    Attributes:
        embeddings: The centered embeddings, by the name of their space.
        contexts: Each name, followed by its definition, its alternative labels and the names of some children.
        definition_starts: The first words of each definition, which usually name the category.
    """

    concept_indices: Tensor
    embeddings: dict[str, Tensor]
    names: list[str]
    contexts: list[str]
    definition_starts: list[str]


def _extract_stems(text: str, language: str) -> list[str]:
    return sorted(get_stems(text, language)) or list_content_lemmas(text, language)


def _extract_suffixes(text: str, language: str) -> list[str]:
    """Return suffixes of the phrase's head, which names the category in English and in German compounds."""
    lemmas = list_lemmas(text, language)[: len(get_head_words(text))] or [text]
    return [lemmas[-1][-3:], lemmas[-1][-4:], lemmas[-1][-6:], f" {lemmas[-1]}", " ".join(lemmas[-2:])]


def _extract_prefixes(text: str, language: str) -> list[str]:
    """Return prefixes of the phrase, since the head comes first in Romance languages."""
    lemmas = list_content_lemmas(text, language) or [text]
    return [lemmas[0][:4], f" {lemmas[0]}", " ".join(lemmas[:2])]


def _get_definition_start(query: PlacementQuery) -> str:
    definition_words, name_words = query.definition[:MAX_DEFINITION_LENGTH].split(), query.name.split()
    repeats_name = split_words(" ".join(definition_words[: len(name_words)])) == split_words(query.name)
    start = len(name_words) if repeats_name else 0
    return " ".join(definition_words[start : start + _DEFINITION_START_WORD_COUNT])


def describe_names(names: Sequence[str], language: str) -> Tensor:
    """Return the word count and the Zipf frequency of the rarest word of each name, with shape (name, 2)."""
    bare_names = map(strip_qualifier, names)
    return torch.tensor([[min(len(name.split()), 6), get_min_zipf_frequency(name, language)] for name in bare_names])


class SimilarityIndex:
    """Searches and compares the concepts of one vocabulary by several measures.

    The order of the measures determines the order of the features, which the pretrained ranking model depends on.

    Attributes:
        label_index: The concepts' names in index order, followed by their alternative labels.
        name_statistics: The result of `describe_names`.
        child_statistic_sums: The sums of `name_statistics` over the children of each concept.
    """

    def __init__(self, vocabulary: Vocabulary, tree: TensorHierarchy, encoder: SentenceEncoder, language: str) -> None:
        self.encoder = encoder
        self.language = language
        self._vocabulary = vocabulary
        self._tree = tree
        self.names = [vocabulary.names[id] for id in tree.ids]
        self.definitions = [vocabulary.concepts[id].get_definition(vocabulary.language) for id in tree.ids]
        self.synonyms = [vocabulary.other_labels(id)[:_MAX_ALTERNATIVE_LABELS] for id in tree.ids]
        self.name_statistics = describe_names(self.names, language)
        self.child_statistic_sums = tree.sum_over_children(self.name_statistics)
        labels, label_concepts, label_lists = list(self.names), list(range(len(tree))), []
        for concept_index, synonyms in enumerate(self.synonyms):
            label_lists.append([concept_index, *range(len(labels), len(labels) + len(synonyms))])
            labels += synonyms
            label_concepts += [concept_index] * len(synonyms)
        self._label_concepts, self._concept_labels = torch.tensor(label_concepts), pad_rows(label_lists)
        self.label_index = TermIndex(labels, encoder)
        self._name_space = EmbeddingSpace(self.label_index.embeddings[: len(tree)], tree)
        self._label_space = self._name_space if len(labels) == len(tree) else self._build_label_space()
        self._word_index = TfidfIndex(labels, partial(_extract_stems, language=language))
        self._suffix_index = TfidfIndex(self.names, partial(_extract_suffixes, language=language))
        self._prefix_index = TfidfIndex(self.names, partial(_extract_prefixes, language=language))
        documents = [
            " ".join([name, definition[:MAX_DEFINITION_LENGTH], *synonyms])
            for name, definition, synonyms in zip(self.names, self.definitions, self.synonyms, strict=True)
        ]
        self._document_index = TfidfIndex(documents, partial(_extract_stems, language=language))

    def _build_label_space(self) -> EmbeddingSpace:
        """Return the space in which a concept is the weighted mean of its name and its alternative labels."""
        name_embeddings, synonym_embeddings = self.label_index.embeddings.tensor_split([len(self.names)])
        owners = self._label_concepts[len(self.names) :]
        weights = _SYNONYM_WEIGHT / owners.bincount()[owners]
        sums = name_embeddings.index_add(0, owners, synonym_embeddings * weights[:, None])
        return EmbeddingSpace(functional.normalize(sums, dim=-1), self._tree)

    @cached_property
    def _description_space(self) -> EmbeddingSpace:
        """Computed only for `QueryType.DEFINITION`, since descriptions take several times as long to encode."""
        concepts = map(ConceptText, self.names, self.definitions)
        return EmbeddingSpace(self.encoder([concept.format_with_definition() for concept in concepts]), self._tree)

    def get_space(self, space_name: str) -> EmbeddingSpace:
        """Return the space for a key of `EncodedQueries.embeddings`."""
        if space_name == "description":
            return self._description_space
        return self._name_space if space_name == "name" else self._label_space

    def encode_queries(self, queries: Sequence[PlacementQuery]) -> EncodedQueries:
        """Encode `queries`, which must have the same `query_type`."""
        names = [query.name for query in queries]
        concept_indices = get_concept_indices(queries)
        name_embeddings = self.encoder(names)
        description_embeddings = self.encoder(list(map(format_description, queries)))
        if queries[0].uses_context:
            context_embeddings = self._label_space.embeddings[concept_indices]
            context_embeddings += _CHILD_WEIGHT * self._label_space.compute_child_centroids(concept_indices)
        else:
            context_embeddings = self._label_space.center_embeddings(name_embeddings)
        description_weights = torch.tensor([[_DESCRIPTION_WEIGHT * query.has_encoded_definition] for query in queries])
        context_embeddings += description_weights * self._label_space.center_embeddings(description_embeddings)
        embeddings = {
            "name": self._name_space.center_embeddings(name_embeddings),
            "context": functional.normalize(context_embeddings, dim=-1),
        }
        if queries[0].query_type is QueryType.DEFINITION:
            embeddings["description"] = self._description_space.center_embeddings(description_embeddings)
        contexts = list(map(self._format_context, queries))
        return EncodedQueries(concept_indices, embeddings, names, contexts, list(map(_get_definition_start, queries)))

    def _format_context(self, query: PlacementQuery) -> str:
        texts = [query.name, query.definition[:MAX_DEFINITION_LENGTH]]
        if query.uses_context and query.concept_index is not None:
            child_ids = self._vocabulary.hierarchy.children[self._tree.ids[query.concept_index]]
            texts += self.synonyms[query.concept_index]
            texts += [self._vocabulary.names[child_id] for child_id in child_ids[:_MAX_CONTEXT_CHILDREN]]
        return " ".join(texts)

    def _list_tfidf_measures(self, queries: EncodedQueries) -> dict[str, tuple[TfidfIndex, list[str]]]:
        return {
            "ngram": (self.label_index.ngram_index, queries.names),
            "word": (self._word_index, queries.names),
            "suffix": (self._suffix_index, queries.names),
            "prefix": (self._prefix_index, queries.names),
            "document": (self._document_index, queries.contexts),
            "definition_start": (self._word_index, queries.definition_starts),
        }

    def search_concepts(self, queries: EncodedQueries) -> dict[str, Neighbors]:
        """Return the nearest concepts outside each query's own subtree, by measure. A concept may occur repeatedly."""
        results = {
            space_name: self.get_space(space_name).index.search(embeddings, 2 * NEIGHBOR_COUNT)
            for space_name, embeddings in queries.embeddings.items()
        }
        for measure, (index, texts) in self._list_tfidf_measures(queries).items():
            results[measure] = index.search(texts, NEIGHBOR_COUNT + NEIGHBOR_COUNT // 2)
        neighbors = {}
        for measure, (scores, label_indices) in results.items():
            indices = gather_rows(self._label_concepts[:, None], label_indices)[..., 0]
            is_left_out = self._tree.is_in_subtree(indices, queries.concept_indices[:, None]) | (scores <= 0)
            scores, order = scores.masked_fill(is_left_out, 0).topk(min(NEIGHBOR_COUNT, scores.shape[1]))
            neighbors[measure] = Neighbors(scores, indices.masked_fill(is_left_out, PADDING_INDEX).gather(1, order))
        return neighbors

    def compute_tfidf_similarities(self, queries: EncodedQueries, candidates: Tensor) -> list[Tensor]:
        """Return TF-IDF cosines and coverages with the shape of `candidates`, each for the best-matching label."""
        labels = gather_rows(self._concept_labels, candidates)
        ngram_index, word_index = self.label_index.ngram_index, self._word_index
        label_similarities = [
            ngram_index.compute_similarity(queries.names, labels.flatten(1)),
            ngram_index.compute_coverage(queries.names, labels.flatten(1)),
            word_index.compute_similarity(queries.names, labels.flatten(1)),
            word_index.compute_coverage(queries.contexts, labels.flatten(1)),
            word_index.compute_coverage(queries.definition_starts, labels.flatten(1)),
        ]
        return [
            *(similarity.view_as(labels).amax(-1) for similarity in label_similarities),
            self._suffix_index.compute_similarity(queries.names, candidates),
            self._prefix_index.compute_similarity(queries.names, candidates),
            self._document_index.compute_similarity(queries.contexts, candidates),
        ]

    def compute_name_coverage(self, names: Sequence[str], candidates: Tensor) -> Tensor:
        """Return the weighted fraction of the words of each candidate's name that occur in its row's name."""
        return self._word_index.compute_coverage(names, candidates)

    @cached_property
    def child_coverage_sums(self) -> Tensor:
        """For each concept, the sum of `compute_name_coverage` over its children."""
        coverages = self.compute_name_coverage(self.names, self._tree.parents)
        parent_indices = self._tree.parents.clamp(min=0).flatten()
        return torch.zeros(len(self.names)).index_add_(0, parent_indices, coverages.flatten())


def format_description(query: PlacementQuery) -> str:
    """Return the text to encode for `query`: its name, and its definition if that is to be encoded."""
    return ConceptText(query.name, query.definition if query.encodes_definition else "").format_with_definition()
