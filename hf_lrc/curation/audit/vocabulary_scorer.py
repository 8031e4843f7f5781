"""Runs the relation model and the sentence encoder on the terms of one vocabulary."""

import logging
from collections.abc import Sequence
from functools import cached_property

from hf_lrc.curation.place.parent_ranker import MAX_RANKED_CONCEPTS, ParentRanker
from hf_lrc.curation.relation_scorer import RelationScorer
from hf_lrc.errors import ModelError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.relations import Pair
from hf_lrc.retrieval.sentence_encoder import EncoderSource, SentenceEncoder, load_sentence_encoder
from hf_lrc.text.language_detection import detect_language
from hf_lrc.vocabulary.types import Vocabulary

log = logging.getLogger(__name__)

_SIMILARITY_BATCH_SIZE = 20_000


class VocabularyScorer(RelationScorer):
    """The models of one audit. The sentence encoder and the parent ranker are loaded on first use.

    Args:
        vocabulary: The vocabulary to audit.
        predictor: The relation model.
        encoder: A sentence encoder, its directory or its Hub id. By default the default one for the language.
    """

    def __init__(self, vocabulary: Vocabulary, predictor: Predictor, encoder: "EncoderSource | None" = None) -> None:
        terms = vocabulary.list_terms()
        super().__init__(predictor, terms)
        self.vocabulary = vocabulary
        self.language = detect_language(terms, vocabulary.language, fallback="en")
        self._custom_encoder = encoder

    @cached_property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The sentence encoder, or None if the default one cannot be loaded, as on an offline machine.

        Raises:
            ModelError: If a custom encoder cannot be loaded.
        """
        encoder = load_sentence_encoder(self._custom_encoder, self.language)
        try:
            encoder(["term"])  # the weights are loaded on the first call
        except ModelError as error:
            if self._custom_encoder is not None:
                raise
            log.warning(
                "The audit runs without its sentence encoder, so it finds fewer errors and suggests no parents. %s",
                error,
            )
            return None
        return encoder

    @cached_property
    def parent_ranker(self) -> ParentRanker | None:
        """The parent ranker, or None if there are no concepts, too many concepts, or no sentence encoder."""
        concept_count = len(self.vocabulary.names)
        if concept_count == 0:
            return None
        if concept_count > MAX_RANKED_CONCEPTS:
            log.warning(
                "No parents are suggested: the vocabulary has %s concepts, and the limit is %s. "
                "Audit each subtree separately.",
                f"{concept_count:,}",
                f"{MAX_RANKED_CONCEPTS:,}",
            )
            return None
        if self.sentence_encoder is None:
            return None
        return ParentRanker(self.vocabulary, self.language, self.sentence_encoder)

    def compute_cosine_similarities(self, pairs: Sequence[Pair]) -> list[float]:
        """Return the cosine similarity of the embeddings of each pair of terms. Requires `sentence_encoder`."""
        assert self.sentence_encoder is not None
        similarities = []
        for start in range(0, len(pairs), _SIMILARITY_BATCH_SIZE):
            batch = pairs[start : start + _SIMILARITY_BATCH_SIZE]
            embeddings = self.sentence_encoder([term for pair in batch for term in pair])
            similarities += (embeddings[::2] * embeddings[1::2]).sum(-1).tolist()
        return similarities
