"""Candidate synonyms and abbreviations among the phrases of a query log, with their features."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import torch
from rapidfuzz import process
from rapidfuzz.distance import LCSseq
from torch import Tensor

from hf_lrc.curation.suggest.candidates import find_variants, retrieve_candidates
from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.scoring import CandidateScorer
from hf_lrc.curation.suggest.typo_edits import VOWELS, make_phonetic_key
from hf_lrc.curation.suggest.typos import is_dictionary_word
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.text.spelling import RARE_ZIPF_FREQUENCY, get_min_zipf_frequency
from hf_lrc.text.variants import make_lemma_key

# The encoder and the relation model take nearly all of the time, so these two limits bound it for any log.
MAX_TERMS = 10_000
MAX_SCORED_PAIRS = 6000
_CANDIDATES_PER_TERM = 15
_MAX_CONTEXTS = 200
_MAX_ABBREVIATION_LENGTH = 6
_MAX_ABBREVIATION_LENGTH_RATIO = 0.75
_EXPANSIONS_PER_ABBREVIATION = 2
_MAX_ABBREVIATION_PAIRS = 1500
# The ending of a clipped word, such as "veggie" and "ammo", need not occur in its expansion.
_CLIPPING_SUFFIX = re.compile(r"(?<=\w{3})(?:ie|o|y|s)$")

Pair = tuple[str, str]


class PhrasePairs(NamedTuple):
    """Pairs of a query phrase and a target phrase. Each feature has one value per pair."""

    pairs: list[Pair]
    features: dict[str, Tensor]

    def select_rows(self, row_indices: Tensor) -> "PhrasePairs":
        """Return the pairs at `row_indices`."""
        features = {name: column[row_indices] for name, column in self.features.items()}
        return PhrasePairs([self.pairs[row_index] for row_index in row_indices.tolist()], features)

    def add_features(self, features: dict[str, Tensor]) -> "PhrasePairs":
        """Return a copy that also has `features`."""
        return PhrasePairs(self.pairs, self.features | features)


class _Usage(NamedTuple):
    """How a phrase is used. `templates` are its queries with a gap in its place, and `neighbors` its adjacent words."""

    templates: set[tuple[object, ...]]
    neighbors: set[tuple[object, ...]]
    is_whole_query: bool
    is_head: bool


class PhrasePairFinder:
    """Pairs `sources`, which are phrases of `query_index`, with `targets`, which are phrases of `target_index`."""

    def __init__(
        self,
        query_index: PhraseIndex,
        target_index: PhraseIndex,
        sources: list[str],
        targets: list[str],
        encoder: SentenceEncoder,
    ) -> None:
        self._language = query_index.language
        self._sources = sources
        self._term_index = TermIndex(targets, encoder)
        self._get_source_usage = cache(partial(_compute_usage, query_index))
        self._get_target_usage = self._get_source_usage
        if target_index is not query_index:
            self._get_target_usage = cache(partial(_compute_usage, target_index))

    def retrieve_synonym_candidates(self) -> PhrasePairs:
        """Return the pairs with similar embeddings or spellings, each in one direction only."""
        sources, targets = self._sources, self._term_index.terms
        variants = find_variants(sources, targets, self._language)
        candidates = retrieve_candidates(
            sources, self._term_index, self._language, "synonym", variants, _CANDIDATES_PER_TERM
        )
        features = candidates.get_feature_columns()
        all_pairs = PhrasePairs(candidates.list_term_pairs(sources, targets), features)
        # A search engine already matches the same words in another order.
        has_same_words = features["has_same_words"].tolist()
        row_indices_by_pair: dict[frozenset[str], int] = {}
        for row_index in features["gap_to_best"].argsort(stable=True).tolist():
            pair = all_pairs.pairs[row_index]
            if not has_same_words[row_index] and not self._is_compound_part(*sorted(pair, key=len)):
                row_indices_by_pair.setdefault(frozenset(pair), row_index)
        unique_pairs = all_pairs.select_rows(torch.tensor(list(row_indices_by_pair.values()), dtype=torch.long))
        return unique_pairs.add_features(self._extract_usage_features(unique_pairs.pairs))

    def add_synonym_model_features(self, candidates: PhrasePairs, scorer: CandidateScorer) -> PhrasePairs:
        """Add the relation model's features, and the spelling features of the words in which the phrases differ."""
        differences = [strip_shared_words(*pair, self._language) for pair in candidates.pairs]
        features = scorer.extract_model_features(candidates.pairs)
        features["has_same_phonetic_key"] = torch.tensor(
            [len(set(map(make_phonetic_key, pair))) == 1 for pair in differences]
        )
        # Both models confuse brand names that look alike.
        features["unknown_word_count"] = torch.tensor([2 - sum(map(self._is_known, pair)) for pair in differences])
        return candidates.add_features(features)

    def retrieve_abbreviation_candidates(self, scorer: CandidateScorer) -> PhrasePairs:
        """Return the pairs in which one phrase has some of the other's letters, with all their features."""
        sources, targets = self._sources, self._term_index.terms
        cosines_by_pair = self._find_expansions(sources, targets)
        if targets is not sources:
            cosines_by_pair |= {pair[::-1]: cosine for pair, cosine in self._find_expansions(targets, sources).items()}
        pairs = sorted(cosines_by_pair, key=lambda pair: -cosines_by_pair[pair])[:_MAX_ABBREVIATION_PAIRS]
        if not pairs:
            return PhrasePairs([], {})
        rows = [self._extract_abbreviation_features(*sorted(pair, key=len)) for pair in pairs]
        features = {name: torch.tensor([float(row[name]) for row in rows]) for name in rows[0]}
        features["cosine"] = torch.tensor([cosines_by_pair[pair] for pair in pairs])
        features["relation_log_odds"] = scorer.extract_model_features(pairs)["relation_log_odds"]
        features["neighbor_overlap"] = self._extract_usage_features(pairs)["neighbor_overlap"]
        return PhrasePairs(pairs, features)

    def _find_expansions(self, short_terms: Sequence[str], long_terms: Sequence[str]) -> dict[Pair, float]:
        """Return the cosine of each short word with its most similar expansions."""
        long_words_by_initial, phrases_by_initials = defaultdict(list), defaultdict(list)
        for term in long_terms:
            if " " in term:
                phrases_by_initials[_get_initials(term)].append(term)
            else:
                long_words_by_initial[term[0]].append(term)
        cosines_by_pair: dict[Pair, float] = {}
        for word in short_terms:
            if len(word) > _MAX_ABBREVIATION_LENGTH or not word.isalpha():
                continue
            letters = _CLIPPING_SUFFIX.sub("", word)
            long_words = long_words_by_initial[word[0]]
            matches = process.extract_iter(letters, long_words, scorer=LCSseq.similarity, score_cutoff=len(letters))
            expansions = [match for match, *_ in matches] + phrases_by_initials[word]
            expansions = [expansion for expansion in expansions if self._can_abbreviate(word, expansion)]
            if expansions:
                embeddings = self._term_index.encoder([word, *expansions])
                cosines, indices = (embeddings[1:] @ embeddings[0]).topk(
                    min(_EXPANSIONS_PER_ABBREVIATION, len(expansions))
                )
                cosines_by_pair |= {
                    (word, expansions[index]): float(cosine) for cosine, index in zip(cosines, indices, strict=True)
                }
        return cosines_by_pair

    def _can_abbreviate(self, word: str, expansion: str) -> bool:
        return (
            len(word) <= _MAX_ABBREVIATION_LENGTH_RATIO * len(expansion)
            and word not in expansion.split()
            and make_lemma_key(word, self._language) != make_lemma_key(expansion, self._language)
            and not self._is_compound_part(word, expansion)
        )

    def _extract_abbreviation_features(self, short_word: str, expansion: str) -> dict[str, float]:
        letters = _CLIPPING_SUFFIX.sub("", short_word)
        is_prefix = expansion.startswith(letters)
        has_vowel = any(letter in VOWELS for letter in short_word)
        return {
            "is_prefix": is_prefix,
            "is_initials": " " in expansion,
            "has_vowel": has_vowel,
            "has_vowel_and_gaps": has_vowel and not is_prefix,
            "has_same_final_letter": short_word[-1] == expansion[-1],
            "log_length_ratio": math.log(len(expansion) / len(short_word)),
            "abbreviation_is_in_dictionary": self._is_known(short_word),
            "abbreviation_zipf": get_min_zipf_frequency(short_word, self._language),
            "expansion_zipf": get_min_zipf_frequency(expansion, self._language),
        }

    def _is_compound_part(self, short_term: str, long_term: str) -> bool:
        """Return whether `long_term` joins `short_term` to another word, as "armchair" and "football" do."""
        remainders = (long_term.removeprefix(short_term), long_term.removesuffix(short_term))
        return any(2 < len(remainder) < len(long_term) and self._is_common(remainder) for remainder in remainders)

    def _is_common(self, phrase: str) -> bool:
        return get_min_zipf_frequency(phrase, self._language) > RARE_ZIPF_FREQUENCY + 0.5 and self._is_known(phrase)

    def _is_known(self, phrase: str) -> bool:
        return all(is_dictionary_word(word, self._language) for word in phrase.split())

    def _extract_usage_features(self, pairs: Sequence[Pair]) -> dict[str, Tensor]:
        """Two queries that differ only in a pair are evidence for it. Overlaps are fractions, to suit any log size."""
        rows = []
        for source, target in pairs:
            first, second = self._get_source_usage(source), self._get_target_usage(target)
            rows.append(
                (
                    _compute_overlap(first.templates, second.templates),
                    _compute_overlap(first.neighbors, second.neighbors),
                    (" " in source and not first.is_whole_query) + (" " in target and not second.is_whole_query),
                    first.is_head and second.is_head,
                    (" " in source) != (" " in target),
                )
            )
        names = ("template_overlap", "neighbor_overlap", "fragment_count", "are_heads", "has_one_single_word")
        return dict(zip(names, torch.tensor(rows, dtype=torch.float32).view(-1, len(names)).T, strict=True))


def _get_initials(phrase: str) -> str:
    return "".join(word[0] for word in phrase.split())


def _compute_usage(index: PhraseIndex, phrase: str) -> _Usage:
    templates: set[tuple[object, ...]] = set()
    neighbors: set[tuple[object, ...]] = set()
    for before, after in itertools.islice(index.iter_contexts(phrase), _MAX_CONTEXTS):
        templates.add((before, after))
        neighbors.update([(before[-1:], ()), ((), after[:1])])
    empty_context = {((), ())}
    is_whole_query = index.has_query(tuple(phrase.split()))
    return _Usage(templates - empty_context, neighbors - empty_context, is_whole_query, index.is_head(phrase))


def _compute_overlap(first_set: set[tuple[object, ...]], second_set: set[tuple[object, ...]]) -> float:
    """Return the cosine similarity of two sets."""
    return len(first_set & second_set) / math.sqrt(max(len(first_set) * len(second_set), 1))


def strip_shared_words(first_phrase: str, second_phrase: str, language: str) -> Pair:
    """Remove the outer words that two phrases share: "fishing rod" and "fishing poles" leave "rod" and "poles"."""
    first_words, second_words = first_phrase.split(), second_phrase.split()
    for position in (0, -1):
        while len(first_words) > 1 and len(second_words) > 1:
            if make_lemma_key(first_words[position], language) != make_lemma_key(second_words[position], language):
                break
            del first_words[position], second_words[position]
    return " ".join(first_words), " ".join(second_words)
