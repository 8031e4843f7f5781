"""Ranks the candidate parents of new terms, and of a vocabulary's existing concepts."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from hf_lrc.curation.place.candidate_features import (
    CandidateFeatures,
    concatenate_batches,
    extract_candidate_features,
)
from hf_lrc.curation.place.candidate_selection import CANDIDATE_COUNT
from hf_lrc.curation.place.parent_constraints import can_be_parent
from hf_lrc.curation.place.query import PlacementQuery, QueryType
from hf_lrc.curation.place.ranking_model import FineTunedRankingModel, load_pretrained_ranker
from hf_lrc.curation.place.similarity import SimilarityIndex, format_description
from hf_lrc.curation.place.tensor_hierarchy import TensorHierarchy, pad_rows
from hf_lrc.errors import InputError
from hf_lrc.retrieval.sentence_encoder import EncoderSource, load_sentence_encoder
from hf_lrc.retrieval.term_index import iter_chunks
from hf_lrc.text.language_detection import detect_language
from hf_lrc.text.normalization import normalize_nfkc_casefold
from hf_lrc.vocabulary.types import Vocabulary

MAX_RANKED_CONCEPTS = 200_000
_MAX_FINE_TUNING_EXAMPLES = 1000
# An upper bound on the tensor elements for each query, from which `iter_chunks` derives the batch size.
_ELEMENTS_PER_QUERY = 16_000


class LinkScore(NamedTuple):
    """The scores of a concept's current parent: its probability, and the `RankingOutput.link_error_logits`."""

    probability: float
    error_logit: float


class Ranking(NamedTuple):
    """The ranked parents of one query.

    Attributes:
        parents: (parent id, probability) pairs, by descending probability.
        none_probability: The probability that no retrieved candidate is the parent.
        links: For an existing concept, the scores of each current parent by its id, whatever its rank.
    """

    parents: list[tuple[str, float]]
    none_probability: float
    links: dict[str, LinkScore]


class ParentRanker:
    """Ranks parents in one vocabulary, with a model that is fine-tuned on that vocabulary's hierarchy.

    Args:
        vocabulary: The result of `read_vocabulary`.
        language: Selects the sentence encoder. By default the vocabulary's language, or else detected from its labels.
        encoder: The directory or Hub id of a sentence encoder, instead of the default one.

    Raises:
        InputError: If the vocabulary has no concepts, or more than `MAX_RANKED_CONCEPTS`.
    """

    def __init__(
        self, vocabulary: Vocabulary, language: str | None = None, encoder: "EncoderSource | None" = None
    ) -> None:
        if not 0 < len(vocabulary.names) <= MAX_RANKED_CONCEPTS:
            raise InputError(
                f"Expected from 1 to {MAX_RANKED_CONCEPTS:,} concepts to place terms among, but the vocabulary has "
                f"{len(vocabulary.names):,}. Pass a hierarchy, or one subtree of a larger one."
            )
        self.vocabulary = vocabulary
        self.language = detect_language(list(vocabulary.names.values()), language or vocabulary.language, fallback="en")
        self.tree = TensorHierarchy(vocabulary)
        sentence_encoder = load_sentence_encoder(encoder, self.language)
        self.similarity_index = SimilarityIndex(vocabulary, self.tree, sentence_encoder, self.language)
        self._models: dict[QueryType, FineTunedRankingModel] = {}

    def rank_parents(self, queries: Sequence[PlacementQuery], top_k: int = 5) -> list[Ranking]:
        """Return each query's `top_k` best parents."""
        if not queries:
            return []
        indices_by_type = defaultdict(list)
        for query_index, query in enumerate(queries):
            indices_by_type[query.query_type].append(query_index)
        # Fills the embedding cache in one call, so that the encoder's batches are full.
        self.similarity_index.encoder([query.name for query in queries if query.concept_index is None] or [""])
        self.similarity_index.encoder([format_description(query) for query in queries if query.definition] or [""])
        rankings: dict[int, Ranking] = {}
        for query_type, query_indices in indices_by_type.items():
            model = self._get_model(query_type)
            for chunk in iter_chunks(len(query_indices), _ELEMENTS_PER_QUERY, "Placing"):
                chunk_queries = [queries[index] for index in query_indices[chunk]]
                rankings.update(
                    zip(query_indices[chunk], self._iter_rankings(chunk_queries, model, top_k), strict=True)
                )
        return [rankings[index] for index in range(len(queries))]

    def rank_existing_concepts(
        self, concept_ids: Iterable[str] | None = None, top_k: int = 5, encodes_definitions: bool = False
    ) -> dict[str, Ranking]:
        """Rank the parents of existing concepts by their labels, definitions and children, each without its subtree.

        Args:
            concept_ids: The concepts to rank parents for. By default all.
            top_k: The number of best parents to return for each concept.
            encodes_definitions: Compare the embeddings of the definitions too, and not only their words. This takes
                several times as long.

        Returns:
            The ranking for each concept id.

        Raises:
            InputError: If an id is not in `vocabulary.names`.
        """
        concept_ids = self.tree.ids if concept_ids is None else list(concept_ids)
        if unknown_ids := [id for id in concept_ids if id not in self.tree.index_by_id]:
            raise InputError(f"Expected concept ids from `vocabulary.names`, but got {unknown_ids[0]!r:.80}.")
        queries = [self.make_leave_one_out_query(self.tree.index_by_id[id], QueryType.CONCEPT) for id in concept_ids]
        queries = [query._replace(encodes_definition=encodes_definitions) for query in queries]
        return dict(zip(concept_ids, self.rank_parents(queries, top_k), strict=True))

    def make_leave_one_out_query(self, concept_index: int, query_type: QueryType) -> PlacementQuery:
        """Return the query for an existing concept, with the information that `query_type` has."""
        index = self.similarity_index
        return PlacementQuery(
            index.names[concept_index],
            "" if query_type is QueryType.NAME else index.definitions[concept_index],
            concept_index,
            uses_context=query_type is QueryType.CONCEPT,
            encodes_definition=query_type is QueryType.DEFINITION,
        )

    def sample_queries(self, query_type: QueryType, max_count: int) -> list[PlacementQuery]:
        """Return leave-one-out queries for non-root concepts. An edit to other concepts hardly changes the sample."""
        tree = self.tree
        is_eligible = (tree.is_leaf | (query_type is QueryType.CONCEPT)).tolist()
        indices = [index for index, parent_list in enumerate(tree.parent_lists) if parent_list and is_eligible[index]]
        indices.sort(key=lambda index: zlib.crc32(tree.ids[index].encode(errors="replace")))
        queries = (self.make_leave_one_out_query(index, query_type) for index in indices)
        return [query for query in queries if query.query_type is query_type][:max_count]

    def _get_model(self, query_type: QueryType) -> FineTunedRankingModel:
        """Return the model for `query_type`, which is fine-tuned on first use."""
        if query_type not in self._models:
            queries = self.sample_queries(query_type, _MAX_FINE_TUNING_EXAMPLES)
            batches = [
                extract_candidate_features(queries[chunk], self.tree, self.similarity_index)
                for chunk in iter_chunks(len(queries), _ELEMENTS_PER_QUERY, "Learning the hierarchy")
            ]
            examples = concatenate_batches(batches) if batches else None
            self._models[query_type] = FineTunedRankingModel(load_pretrained_ranker(), examples)
        return self._models[query_type]

    def _iter_rankings(
        self, queries: Sequence[PlacementQuery], model: FineTunedRankingModel, top_k: int
    ) -> Iterator[Ranking]:
        tree = self.tree
        candidate_count = max(CANDIDATE_COUNT, math.ceil(1.2 * top_k))
        parent_lists = [
            [] if query.concept_index is None else tree.parent_lists[query.concept_index] for query in queries
        ]
        batch = extract_candidate_features(
            queries, tree, self.similarity_index, candidate_count, pad_rows(parent_lists)
        )
        probabilities, error_logits = model(batch)
        for row_index, (query, parent_list) in enumerate(zip(queries, parent_lists, strict=True)):
            row_probabilities = probabilities[row_index].tolist()
            link_scores = map(
                LinkScore, row_probabilities[candidate_count:], error_logits[row_index, candidate_count:].tolist()
            )
            links = {tree.ids[index]: score for index, score in zip(parent_list, link_scores, strict=False)}
            parents = self._list_best_parents(query, batch, row_index, row_probabilities, top_k)
            yield Ranking(parents, row_probabilities[-1], links)

    def _list_best_parents(
        self, query: PlacementQuery, batch: CandidateFeatures, row_index: int, probabilities: list[float], top_k: int
    ) -> list[tuple[str, float]]:
        candidates = batch.candidates[row_index].tolist()
        columns = batch.is_retrieved[row_index].nonzero()[:, 0].tolist()
        parents = []
        for column in sorted(columns, key=lambda column: -probabilities[column]):
            if self._is_allowed_parent(candidates[column], query):
                parents.append((self.tree.ids[candidates[column]], probabilities[column]))
                if len(parents) == top_k:
                    break
        return parents

    def _is_allowed_parent(self, parent_index: int, query: PlacementQuery) -> bool:
        parent_name = self.similarity_index.names[parent_index]
        if query.concept_index is not None:
            if parent_index in self.tree.parent_lists[query.concept_index]:
                return True
            # Where paths identify concepts, a concept and its children may also occur under another path.
            if normalize_nfkc_casefold(parent_name) in self._family_names[query.concept_index]:
                return False
        return can_be_parent(parent_name, query.name, self.language)

    @cached_property
    def _family_names(self) -> list[set[str]]:
        """The normalized names of each concept and its children."""
        names = list(map(normalize_nfkc_casefold, self.similarity_index.names))
        family_names = [{name} for name in names]
        for name, parent_list in zip(names, self.tree.parent_lists, strict=True):
            for parent_index in parent_list:
                family_names[parent_index].add(name)
        return family_names
