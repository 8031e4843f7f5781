"""One of the two vocabularies as arrays: its labels, their embeddings, and its hierarchy."""

from collections import Counter
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from hf_lrc.curation.concept_text import MAX_DEFINITION_LENGTH
from hf_lrc.curation.match.arrays import Matrix, build_indicator_matrix, normalize_rows, select_top_values
from hf_lrc.curation.match.label_words import Words, is_generic_label, list_label_words, make_label_key
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.text.language_tags import get_primary_language
from hf_lrc.vocabulary.types import Vocabulary

_MAX_COMPARED_LABELS = 8
_MAX_LABELS = 200
_MAX_ANCESTORS = 8
_ANCESTOR_DEPTH = 4
_ANCESTOR_DECAY = 0.6
_ROWS_PER_CHUNK = 8192


class ConceptIndex:
    """The concepts of `vocabulary`, identified by their positions in `ids`.

    Args:
        vocabulary: The vocabulary.
        language: The language of its untagged labels.
        other_language: The language of the other vocabulary.
        encoder: The sentence encoder.

    Attributes:
        tagged_labels: For each concept, its `(text, language)` labels in all languages.
        labels: The labels that are compared by embedding and word by word. Those of concept i are at
            `label_offsets[i]:label_offsets[i + 1]`, and the first of them is its name.
        label_words: The normalized words of each of `labels`.
        parents: The adjacency matrix, with shape (child, parent).
    """

    def __init__(self, vocabulary: Vocabulary, language: str, other_language: str, encoder: SentenceEncoder) -> None:
        self.vocabulary, self.language, self.encoder = vocabulary, language, encoder
        self.ids = list(vocabulary.names)
        self._compared_languages = (language, other_language, "en")
        self._name_counts = Counter(map(make_label_key, vocabulary.names.values()))
        self.tagged_labels = [self._list_tagged_labels(id) for id in self.ids]
        self.labels: list[str] = []
        self.label_words: list[Words] = []
        offsets = [0]
        for tagged_labels in self.tagged_labels:
            compared_labels = self._select_compared_labels(tagged_labels)
            self.label_words += compared_labels
            self.labels += compared_labels.values()
            offsets.append(len(self.labels))
        self.label_offsets = np.array(offsets)
        self.name_indices = self.label_offsets[:-1]
        self.label_concepts = np.repeat(np.arange(len(self)), np.diff(offsets))
        parent_ids = [set(vocabulary.hierarchy.parents[id]) - {id} for id in self.ids]
        self.parents = build_indicator_matrix(parent_ids, {id: index for index, id in enumerate(self.ids)})
        self.children = Matrix(self.parents.T)

    def __len__(self) -> int:
        return len(self.ids)

    def _list_tagged_labels(self, id: str) -> list[tuple[str, str]]:
        """Return the name first, then the other preferred labels, then the synonyms."""
        name = self.vocabulary.names[id]
        labels = [label for label in self.vocabulary.concepts[id].labels if label.kind not in ("broad", "narrow")]
        tagged_labels = [
            (label.text, get_primary_language(label.language) or self.language)
            for label in sorted(labels, key=lambda label: (label.text != name, label.kind != "preferred"))
        ]
        if (name, self.language) in tagged_labels:
            tagged_labels.insert(0, (name, self.language))
        ancestor_names = (self.vocabulary.names[other] for other in self.vocabulary.hierarchy.get_path(id)[-2::-1])
        if is_generic_label(name):
            if context := next((text for text in ancestor_names if not is_generic_label(text)), None):
                return [(f"{context} {name}", tagged_labels[0][1])]
        elif self._name_counts[make_label_key(name)] > 1 and (context := next(ancestor_names, None)):
            tagged_labels.insert(1, (f"{context} {name}", tagged_labels[0][1]))
        return list(dict.fromkeys(tagged_labels))[:_MAX_LABELS]

    def _select_compared_labels(self, tagged_labels: list[tuple[str, str]]) -> dict[Words, str]:
        """Select the name, the labels in this vocabulary's language, and one in each other compared language."""
        selected: dict[Words, str] = {}
        missing_languages = set(self._compared_languages)
        for text, language in tagged_labels:
            if not selected or language == self.language or language in missing_languages:
                missing_languages.discard(language)
                dictionary_language = language if language in self._compared_languages else ""
                selected.setdefault(list_label_words(text, dictionary_language), text)
            if len(selected) == _MAX_COMPARED_LABELS:
                break
        return selected

    def list_label_words(self, concept_index: int) -> list[Words]:
        """Return the words of each compared label of a concept."""
        return self.label_words[self.label_offsets[concept_index] : self.label_offsets[concept_index + 1]]

    @cached_property
    def definitions(self) -> list[str]:
        """The definition of each concept, or ""."""
        concepts, language = self.vocabulary.concepts, self.vocabulary.language
        return [concepts[id].get_definition(language)[:MAX_DEFINITION_LENGTH] for id in self.ids]

    @cached_property
    def name_counts(self) -> np.ndarray:
        """The number of concepts that have the same name as each concept, including itself."""
        return np.array([self._name_counts[make_label_key(name)] for name in self.vocabulary.names.values()])

    @cached_property
    def ancestors(self) -> Matrix:
        """The nearest ancestors of each concept, with a weight that is 1 for a parent and decays with distance."""
        ancestors = select_top_values(self.parents, _MAX_ANCESTORS)
        level = ancestors
        for _ in range(_ANCESTOR_DEPTH - 1):
            level = select_top_values(normalize_rows(self.parents) @ level * _ANCESTOR_DECAY, _MAX_ANCESTORS)
            ancestors = ancestors.maximum(level)
        return select_top_values(ancestors, _MAX_ANCESTORS)

    @cached_property
    def label_embeddings(self) -> torch.Tensor:
        """The embedding of each of `labels`. All embeddings are stored as float16, which halves their memory."""
        return self.encoder(self.labels).half()

    @cached_property
    def ancestor_embeddings(self) -> torch.Tensor:
        """The weighted mean embedding of the names of each concept's ancestors, or 0 for a top concept."""
        return self.pool_name_embeddings(self.ancestors)

    @cached_property
    def child_embeddings(self) -> torch.Tensor:
        """The mean embedding of the names of each concept's children, or 0 for a leaf."""
        return self.pool_name_embeddings(self.children)

    def pool_name_embeddings(self, weights: Matrix) -> torch.Tensor:
        """Return the normalized sum of name embeddings for each row of `weights`, which has a column per concept."""
        name_embeddings = self.label_embeddings[self.name_indices].float().numpy()
        pooled = torch.empty(weights.shape[0], name_embeddings.shape[1], dtype=torch.float16)
        for start in range(0, len(pooled), _ROWS_PER_CHUNK):
            chunk = slice(start, start + _ROWS_PER_CHUNK)
            pooled[chunk] = functional.normalize(torch.from_numpy(weights[chunk] @ name_embeddings).float(), dim=-1)
        return pooled
