"""Proposes search rules for the words and phrases inside the queries of a log."""

import itertools
import logging
from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from hf_lrc.curation.suggest.candidates import find_variants, retrieve_candidates
from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.phrase_pairs import (
    MAX_SCORED_PAIRS,
    MAX_TERMS,
    PhrasePairFinder,
    PhrasePairs,
    strip_shared_words,
)
from hf_lrc.curation.suggest.query_variants import collect_respelled_words, find_query_variants
from hf_lrc.curation.suggest.scoring import CandidateScorer, ScoringWeights, compute_scores, predict_probabilities
from hf_lrc.curation.suggest.search import VARIANT_SCORE
from hf_lrc.curation.suggest.typos import TYPO_THRESHOLD, can_detect_typos, find_corrections
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.text.variants import VariantKind, make_lemma_key
from hf_lrc.utils.regression import BinaryWeights

log = logging.getLogger(__name__)

# The keys of these rules' weights in weights.json.
SYNONYM_WEIGHTS_KEY = "query_synonym"
ABBREVIATION_WEIGHTS_KEY = "query_abbreviation"
_MIN_SCORED_PAIRS = 1500
_HYPERNYMS_PER_TERM = 10
# Two phrases count as each other's nearest neighbors if no other phrase is closer by this cosine.
_MAX_NEIGHBOR_GAP = 0.01


class QueryRule(NamedTuple):
    """A phrase of the log, and a phrase that replaces it or that it expands to."""

    source: str
    target: str
    score: float
    variant_kind: VariantKind = VariantKind.NONE


class QueryRuleFinder:
    """Finds rules from the phrases of `query_index` to those of `target_index`, which may be the same index."""

    def __init__(self, query_index: PhraseIndex, target_index: PhraseIndex, encoder: SentenceEncoder) -> None:
        self._query_index = query_index
        self._target_index = target_index
        self._encoder = encoder
        self._language = query_index.language
        self._variant_kinds = find_query_variants(query_index, target_index)
        self._corrections = {}
        if can_detect_typos(self._language):
            self._corrections = find_corrections(
                query_index, target_index, collect_respelled_words(self._variant_kinds)
            )
        else:
            log.warning("Typos are not detected in the language %s.", self._language)
        typos = {word for word, correction in self._corrections.items() if correction.score >= TYPO_THRESHOLD}
        self._sources = query_index.select_terms(MAX_TERMS, typos)
        self._targets = self._sources if target_index is query_index else target_index.select_terms(MAX_TERMS)
        if MAX_TERMS in (len(self._sources), len(self._targets)):
            log.info("The models compare only the %s most frequent phrases.", f"{MAX_TERMS:,}")

    def find_synonym_rules(self, scorer: CandidateScorer, threshold: float | None) -> list[QueryRule]:
        """Return each pair once, by descending score. Without a `threshold`, each kind of rule has its default."""
        rules = [QueryRule(*pair, VARIANT_SCORE, kind) for pair, kind in self._variant_kinds.items()]
        for word, (correction, score) in self._corrections.items():
            if score >= (TYPO_THRESHOLD if threshold is None else threshold):
                rules.append(QueryRule(word, correction, score, VariantKind.TYPO))
        if self._sources and self._targets:
            pair_finder = self.create_pair_finder()
            rules += self._iter_abbreviation_rules(pair_finder, scorer, threshold)
            weights = scorer.model_weights[SYNONYM_WEIGHTS_KEY]
            candidates = self.select_synonym_candidates(pair_finder.retrieve_synonym_candidates(), weights["retrieval"])
            candidates = pair_finder.add_synonym_model_features(candidates, scorer)
            # A log has many brand names and fragments, on which the relation model is often confidently wrong.
            trusts_model = (
                candidates.features["gap_to_best"] + candidates.features["gap_to_target_nearest_neighbor"]
                < _MAX_NEIGHBOR_GAP
            )
            rules += map(self._match_inflections, _iter_rules(candidates, weights, threshold, trusts_model))
        return self._drop_redundant_rules(rules)

    def create_pair_finder(self) -> PhrasePairFinder:
        """Encode the phrases, and return the object that pairs them."""
        return PhrasePairFinder(self._query_index, self._target_index, self._sources, self._targets, self._encoder)

    def select_synonym_candidates(self, candidates: PhrasePairs, weights: BinaryWeights) -> PhrasePairs:
        """Return the candidates that are probable enough for the relation model to score."""
        term_count = max(len(self._sources), len(self._targets))
        pair_count = min(MAX_SCORED_PAIRS, max(_MIN_SCORED_PAIRS, term_count))
        probabilities = predict_probabilities(weights, candidates.features)
        return candidates.select_rows(probabilities.argsort(descending=True, stable=True)[:pair_count])

    def _iter_abbreviation_rules(
        self, pair_finder: PhrasePairFinder, scorer: CandidateScorer, threshold: float | None
    ) -> Iterator[QueryRule]:
        candidates = pair_finder.retrieve_abbreviation_candidates(scorer)
        for rule in _iter_rules(candidates, scorer.model_weights[ABBREVIATION_WEIGHTS_KEY], threshold):
            is_acronym = " " in rule.source + rule.target
            yield rule._replace(variant_kind=VariantKind.ACRONYM if is_acronym else VariantKind.ABBREVIATION)

    def _match_inflections(self, rule: QueryRule) -> QueryRule:
        """Prefer "sofa, couch" to "sofas, couch", if those forms occur."""

        def is_base_form(phrase: str) -> bool:
            head = phrase.split()[-1]
            return make_lemma_key(head, self._language).startswith(head)

        sources = self._query_index.list_inflections(rule.source)
        targets = self._target_index.list_inflections(rule.target)
        for source, target in itertools.product(sources, targets):
            if is_base_form(source) == is_base_form(target):
                return rule._replace(source=source, target=target)
        return rule

    def _drop_redundant_rules(self, rules: list[QueryRule]) -> list[QueryRule]:
        """Keep the first rule for each pair, unless shorter rules imply it: "a, b" covers "a rug, b rug"."""
        rules_by_pair: dict[frozenset[str], QueryRule] = {}
        for rule in rules:
            is_variant = rule.score == VARIANT_SCORE or rule.variant_kind == VariantKind.TYPO
            pair_key = frozenset(rule[:2]) if is_variant else self._make_pair_key(rule.source, rule.target)
            rules_by_pair.setdefault(pair_key, rule)
        covered_keys = {self._make_pair_key(rule.source, rule.target) for rule in rules}

        def is_covered(source: str, target: str) -> bool:
            pair_key = self._make_pair_key(source, target)
            return len(pair_key) == 1 or pair_key in covered_keys

        def is_implied(rule: QueryRule) -> bool:
            source_words, target_words = rule.source.split(), rule.target.split()
            if min(len(source_words), len(target_words)) == 1:
                return False
            core = strip_shared_words(rule.source, rule.target, self._language)
            if core != rule[:2] and is_covered(*core):
                return True
            return len(source_words) == len(target_words) and all(map(is_covered, source_words, target_words))

        retained_rules = [self._orient_rule(rule) for rule in rules_by_pair.values() if not is_implied(rule)]
        return sorted(retained_rules, key=lambda rule: -rule.score)

    def _make_pair_key(self, source: str, target: str) -> frozenset[str]:
        return frozenset(make_lemma_key(phrase, self._language) for phrase in (source, target))

    def _orient_rule(self, rule: QueryRule) -> QueryRule:
        """Within one log, make the rarer phrase the source of a synonym or a variant."""
        is_directed = rule.variant_kind in (VariantKind.TYPO, VariantKind.ABBREVIATION, VariantKind.ACRONYM)
        get_count = self._query_index.get_count
        if (
            is_directed
            or self._target_index is not self._query_index
            or get_count(rule.source) <= get_count(rule.target)
        ):
            return rule
        return rule._replace(source=rule.target, target=rule.source)

    def find_expansion_rules(self, hypernym_scorer: CandidateScorer, threshold: float | None) -> list[QueryRule]:
        """Return rules from a broad word of the log to a narrower target, by descending score."""
        # An expansion of "outdoor furniture" would lose the modifier, which that of "furniture" keeps.
        broad_terms = [term for term in self._sources if " " not in term and self._query_index.is_head(term)]
        narrow_terms = list(filter(self._target_index.is_head, self._targets))
        if not broad_terms or not narrow_terms:
            return []
        threshold = hypernym_scorer.default_threshold if threshold is None else threshold
        variants = find_variants(narrow_terms, broad_terms, self._language)
        term_index = TermIndex(broad_terms, self._encoder)
        candidates = retrieve_candidates(
            narrow_terms, term_index, self._language, "hypernym", variants, _HYPERNYMS_PER_TERM
        )
        # The query "chair" already matches "office chair".
        candidates = candidates.select_rows(candidates.get_feature_columns()["has_added_modifier"] == 0)
        scores = hypernym_scorer(candidates, narrow_terms, broad_terms, threshold, MAX_SCORED_PAIRS)
        scored_pairs = zip(candidates.list_term_pairs(narrow_terms, broad_terms), scores.tolist(), strict=True)
        rules = [QueryRule(broad, narrow, score) for (narrow, broad), score in scored_pairs if score >= threshold]
        # "seating => sofa" covers "seating => leather sofa".
        covered_keys = {self._make_pair_key(rule.source, rule.target) for rule in rules}
        retained_rules = []
        for rule in rules:
            head = rule.target.partition(" ")[2]
            if not head or self._make_pair_key(rule.source, head) not in covered_keys:
                retained_rules.append(rule)
        return sorted(retained_rules, key=lambda rule: -rule.score)


def _iter_rules(
    candidates: PhrasePairs, weights: ScoringWeights, threshold: float | None, trusts_model: Tensor | bool = False
) -> Iterator[QueryRule]:
    if candidates.pairs:
        scores = compute_scores(weights, candidates.features, trusts_model)
        is_match = scores >= (weights["threshold"] if threshold is None else threshold)
        for row_index in is_match.nonzero()[:, 0].tolist():
            source, target = candidates.pairs[row_index]
            yield QueryRule(source, target, float(scores[row_index]))
