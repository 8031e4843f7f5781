"""Predicts the parent of each term in two stages: a retriever, then rerankers that see the relation model's output."""

from collections.abc import Sequence

import torch

from hf_lrc.curation.build.candidates import Candidates, retrieve_candidates
from hf_lrc.curation.build.decoding import ParentChoice, select_parents
from hf_lrc.curation.build.graph_features import LinkGraph, extract_relation_features, extract_tree_features
from hf_lrc.curation.build.parent_model import ParentProbabilities, load_parent_models, predict_probabilities
from hf_lrc.curation.build.relation_scoring import RELATIONS, invert_relations, score_relations
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.tables.term_table import Term

SHORTLIST_SIZE = 20
# The relation model takes most of the time. In each round it scores up to this many more candidates of each term:
# the most probable ones that are unscored and have at least `_MIN_SCORED_PROBABILITY`.
_CANDIDATES_PER_ROUND = 4
_MIN_SCORED_PROBABILITY = 0.02
_ROUND_COUNT = 2


class Shortlist:
    """The most probable of the retrieved `candidates` by the retriever, and the relations predicted for them so far.

    Attributes:
        initial_probabilities: The retriever's `probabilities`, for the candidates of the shortlist.
    """

    def __init__(
        self, texts: Sequence[str], candidates: Candidates, probabilities: ParentProbabilities, predictor: Predictor
    ) -> None:
        self._texts, self._predictor = texts, predictor
        priorities = probabilities.parents.clone()
        if not candidates.is_forest:
            priorities[:, 0] = 1  # the root
        columns = priorities.topk(min(SHORTLIST_SIZE, priorities.shape[1])).indices
        rows = torch.arange(len(columns))[:, None]
        self._candidates = Candidates(
            candidates.indices[rows, columns],
            candidates.mask[rows, columns],
            candidates.cosines[rows, columns],
            candidates.features[rows, columns],
            candidates.is_forest,
        )
        self.initial_probabilities = ParentProbabilities(probabilities.parents[rows, columns], probabilities.top)
        self._graph = LinkGraph(self._candidates)
        self._relations = torch.zeros(*columns.shape, len(RELATIONS))  # all zero for a candidate that is not scored

    def score_candidates(self, probabilities: ParentProbabilities) -> None:
        """Run the relation model on the best unscored candidates of each term by `probabilities`."""
        is_unscored = self._candidates.mask & ~self._relations.any(-1)
        candidate_count = min(_CANDIDATES_PER_ROUND, is_unscored.shape[1])
        priorities, columns = (probabilities.parents * is_unscored).topk(candidate_count)
        is_selected = torch.zeros_like(is_unscored).scatter_(1, columns, priorities >= _MIN_SCORED_PROBABILITY)
        index_pairs = torch.column_stack([is_selected.nonzero()[:, 0], self._candidates.indices[is_selected]])
        self._relations[is_selected] = score_relations(self._predictor, self._texts, index_pairs)
        # A prediction also gives the relations of the reversed pair.
        reversed_relations = torch.stack(list(map(self._graph.gather_reversed, self._relations.unbind(-1))), dim=-1)
        is_scored = self._relations.any(-1, keepdim=True)
        self._relations = torch.where(is_scored, self._relations, invert_relations(reversed_relations))

    def build_reranker_input(self) -> Candidates:
        """Return the candidates with the features of their relations, and of the retriever's provisional tree."""
        columns = extract_relation_features(self._graph, self._relations)
        columns += extract_tree_features(self._graph, self._relations, self.initial_probabilities)
        return self._candidates.append_features(columns)


def predict_parents(
    terms: Sequence[Term], root_index: int | None, predictor: Predictor, encoder: SentenceEncoder, language: str
) -> list[ParentChoice]:
    """Return the parent of each of `terms`. The links form a tree under `root_index`, or a forest if it is None."""
    if len(terms) < 2:
        return [ParentChoice(None, 1.0) for _ in terms]
    texts = [term.text for term in terms]
    retriever, *rerankers = load_parent_models()
    candidates = retrieve_candidates(terms, encoder(texts), language, root_index)
    shortlist = Shortlist(texts, candidates, predict_probabilities([retriever], candidates), predictor)
    probabilities = shortlist.initial_probabilities
    for _ in range(_ROUND_COUNT):
        shortlist.score_candidates(probabilities)
        candidates = shortlist.build_reranker_input()
        probabilities = predict_probabilities(rerankers, candidates)
    return select_parents(candidates, probabilities)
