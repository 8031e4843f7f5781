"""Features of a term and a candidate parent that need no model: shared words, heads and definitions."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from hf_lrc.retrieval.term_index import extract_char_ngrams
from hf_lrc.tables.term_table import Term
from hf_lrc.text.spelling import get_head_words, get_stems, get_zipf_frequency, is_head_extension, strip_qualifier
from hf_lrc.text.words import list_content_lemmas, split_words

_MAX_DEFINITION_LENGTH = 400
# A definition usually names the category within this many words.
_DEFINITION_START_WORD_COUNT = 10
_MAX_WORD_COUNT = 6
_CONJUNCTION = re.compile(r"[,/&]| (?:and|or|und|et|y|e|en) ", re.IGNORECASE)
_CODE_OR_ACRONYM = re.compile(r"\d|[A-Z]{2}.*[a-z]|[a-z].*[A-Z]{2}|^[A-Z]{2,5}$")
# `is_head_extension` is slow, and false for almost every pair whose n-gram coverage is below this value.
_MIN_EXTENSION_COVERAGE = 0.5


class TokenCoverage:
    """Measures which fraction of a target's tokens occur in a source, weighted by inverse document frequency."""

    def __init__(self, source_tokens: Sequence[Iterable[str]], target_tokens: Sequence[Iterable[str]]) -> None:
        tokens = dict.fromkeys(itertools.chain.from_iterable(map(sorted, target_tokens)))
        self._column_by_token = {token: column for column, token in enumerate(tokens)}
        self._sources = self._build_incidence_matrix(source_tokens)
        weights = self._build_incidence_matrix(target_tokens)
        weights.data *= np.log((len(target_tokens) + 20) / (1 + weights.sum(0)))[weights.indices]
        weights.data /= weights.sum(1).repeat(np.diff(weights.indptr))
        self._target_weights = weights

    def _build_incidence_matrix(self, token_lists: Sequence[Iterable[str]]) -> sparse.csr_array:
        column_by_token = self._column_by_token
        rows = [
            sorted({column_by_token[token] for token in tokens if token in column_by_token}) for tokens in token_lists
        ]
        columns = np.fromiter(itertools.chain.from_iterable(rows), dtype=np.int64)
        row_offsets = np.cumsum([0, *map(len, rows)])
        shape = (len(rows), len(column_by_token) + 1)  # a matrix must have a column even if there are no tokens
        return sparse.csr_array((np.ones(len(columns), dtype=np.float32), columns, row_offsets), shape=shape)

    def compute_for_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        """Return the coverage of each pair. The result has the shape of both index arrays."""
        products = self._sources[source_indices.ravel()] * self._target_weights[target_indices.ravel()]
        return products.sum(1).reshape(source_indices.shape)

    def compute_for_chunk(self, source_slice: slice) -> np.ndarray:
        """Return the coverage of every target, with shape (source, target)."""
        return (self._sources[source_slice] @ self._target_weights.T).toarray()


class LexicalFeatureExtractor:
    """Compares the words of `terms`, and the words of their definitions if they have any."""

    def __init__(self, terms: Sequence[Term], language: str) -> None:
        self._terms, self._language = terms, language
        names = [strip_qualifier(term.text) for term in terms]
        lemmas = [list_content_lemmas(name, language) for name in names]
        stems = [get_stems(name, language) or set(words) for name, words in zip(names, lemmas, strict=True)]
        heads = [self._list_heads(name) for name in names]
        first_lemmas = [words[:1] for words in lemmas]
        ngrams = [extract_char_ngrams(name) for name in names]
        definitions = [term.definition[:_MAX_DEFINITION_LENGTH] for term in terms]
        definition_stems = [get_stems(definition, language) for definition in definitions]
        definition_starts = [" ".join(definition.split()[:_DEFINITION_START_WORD_COUNT]) for definition in definitions]
        self.ngram_coverage = TokenCoverage(ngrams, ngrams)
        self.stem_coverage = TokenCoverage(stems, stems)
        self.definition_coverage = TokenCoverage([get_stems(text, language) for text in definition_starts], stems)
        self._other_coverages = [
            TokenCoverage(lemmas, lemmas),
            TokenCoverage(heads, heads),
            TokenCoverage(lemmas, heads),
            TokenCoverage(first_lemmas, first_lemmas),
            TokenCoverage(definition_stems, stems),
            TokenCoverage(definition_stems, definition_stems),
        ]

    def _list_heads(self, name: str) -> list[str]:
        """Return the lemma of the head of each conjunct: "bag" and "case" for "Laptop bags & cases"."""
        heads = []
        for conjunct in _CONJUNCTION.split(name):
            heads += list_content_lemmas(" ".join(get_head_words(conjunct)), self._language)[-1:]
        return heads

    def extract_term_features(self) -> np.ndarray:
        """Return the features of each term by itself, with shape (term, feature)."""
        rows = []
        for term in self._terms:
            words = split_words(strip_qualifier(term.text))
            frequencies = [get_zipf_frequency(word, self._language) for word in words] or [0.0]
            rows.append(
                [
                    min(len(words), _MAX_WORD_COUNT),
                    np.log(len(term.text)),
                    min(frequencies),
                    frequencies[-1],
                    bool(_CONJUNCTION.search(term.text)),
                    bool(term.definition),
                    term.text.endswith("s"),
                    bool(_CODE_OR_ACRONYM.search(term.text)),
                ]
            )
        return np.array(rows, dtype=np.float32)

    def extract_pair_features(self, children: np.ndarray, parents: np.ndarray) -> list[np.ndarray]:
        """Return the features of the pairs of term indices, each in both directions and with the shape of `parents`."""
        features = []
        for sources, targets in ((children, parents), (parents, children)):
            ngram_coverage = self.ngram_coverage.compute_for_pairs(sources, targets)
            features += [ngram_coverage, self._find_head_extensions(sources, targets, ngram_coverage)]
            for coverage in (self.stem_coverage, self.definition_coverage, *self._other_coverages):
                features.append(coverage.compute_for_pairs(sources, targets))
        return features

    def _find_head_extensions(self, sources: np.ndarray, targets: np.ndarray, ngram_coverage: np.ndarray) -> np.ndarray:
        is_extension = ngram_coverage >= _MIN_EXTENSION_COVERAGE
        is_extension[is_extension.nonzero()] = [
            is_head_extension(self._terms[source].text, self._terms[target].text, self._language)
            for source, target in zip(sources[is_extension], targets[is_extension], strict=True)
        ]
        return is_extension
