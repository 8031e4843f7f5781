"""The findings for synonym rules and alternative labels: `opposites` and `not-synonyms`."""

import math
from collections.abc import Iterator, Sequence

from hf_lrc.curation.audit.error_model import Features, Task, predict_error_probabilities
from hf_lrc.curation.audit.findings import (
    MIN_REPORTED_PROBABILITY,
    UNREPORTED_FACTOR,
    Finding,
    make_convention_finding,
    make_predicted_finding,
)
from hf_lrc.curation.audit.synonym_features import extract_synonym_features
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.concept_lookup import REMOVE
from hf_lrc.text.variants import VariantKind
from hf_lrc.vocabulary.types import Link

# The regression's priors are those of two-way synonym rules. These factors scale the odds for other links.
# A one-way rule is a query rewrite, whose terms need not be synonyms. It may even map a problem to its remedy, which
# resembles a pair of antonyms.
_ONE_WAY_ODDS_FACTORS = {"opposites": 0.05, "not_synonyms": 0.02}
# An editor chose each alternative label for its concept, whereas rules are often generated.
_ALTERNATIVE_LABEL_ODDS_FACTOR = 0.2
# With this many non-synonyms, in number and as a fraction, the alternative labels are taken to be entry terms.
_MIN_ENTRY_TERM_COUNT = 10
_MIN_ENTRY_TERM_RATIO = 0.08
_VARIANT_NOTES = {
    VariantKind.SPELLING: "a plural or another spelling",
    VariantKind.INFLECTION: "a plural or another spelling",
    VariantKind.ACRONYM: "an acronym",
    VariantKind.TYPO: "a typo or another spelling",
    VariantKind.ABBREVIATION: "a clipped form",
}


def score_synonym_links(links: Sequence[Link], scorer: VocabularyScorer, list_all: bool) -> Iterator[Finding]:
    """Yield a finding for each of `links`. Unless `list_all` is set, entry terms share one further finding."""
    pairs = [(link.source, link.target) for link in links]
    rows = extract_synonym_features(pairs, scorer)
    features = [row.features for row in rows]
    convention_finding = _detect_entry_terms(links, features)
    logit_offsets = {
        error_class: [math.log(_get_odds_factor(link, error_class)) for link in links]
        for error_class in _ONE_WAY_ODDS_FACTORS
    }
    error_probabilities = predict_error_probabilities(Task.SYNONYM, features, logit_offsets)
    predictions = scorer.predict_relations(pairs)
    for link, row, prediction, probabilities in zip(links, rows, predictions, error_probabilities, strict=True):
        if probabilities["opposites"] > probabilities["not_synonyms"]:
            kind, description = "opposites", "look like opposites"
        elif prediction.is_most_probable("unrelated"):
            kind, description = "not-synonyms", "look unrelated"
        else:
            kind, description = "not-synonyms", "look like different things"
        probability = sum(probabilities.values())
        is_entry_term = convention_finding is not None and link.source_id is not None
        if is_entry_term and not list_all:
            probability *= UNREPORTED_FACTOR
        note = f"{link.source!r} and {link.target!r} {description}"
        suggestion = "" if is_entry_term else REMOVE
        finding = make_predicted_finding(link, kind, note, suggestion, probability, prediction.label)
        if not finding.note and row.variant_kind is not VariantKind.NONE:
            finding = finding._replace(note=_VARIANT_NOTES[row.variant_kind])
        yield finding
    if convention_finding and not list_all:
        yield convention_finding


def _get_odds_factor(link: Link, error_class: str) -> float:
    if link.one_way:
        return _ONE_WAY_ODDS_FACTORS[error_class]
    return _ALTERNATIVE_LABEL_ODDS_FACTOR if link.source_id else 1.0


def _detect_entry_terms(links: Sequence[Link], features: Sequence[Features]) -> Finding | None:
    """Return a finding if so many alternative labels are not synonyms that they must be entry terms."""
    label_count = sum(link.source_id is not None for link in links)
    entry_terms = []
    for link, probabilities in zip(links, predict_error_probabilities(Task.SYNONYM, features), strict=True):
        if link.source_id and sum(probabilities.values()) >= MIN_REPORTED_PROBABILITY:
            entry_terms.append((probabilities["not_synonyms"], link.target, link.source))
    if len(entry_terms) < max(_MIN_ENTRY_TERM_COUNT, _MIN_ENTRY_TERM_RATIO * label_count):
        return None
    _, entry_term, name = max(entry_terms)
    note = (
        f"{len(entry_terms):,} of {label_count:,} alternative labels do not look like synonyms, so the vocabulary is "
        f"assumed to use entry terms, as in {entry_term!r}, use {name!r} (--list-all lists the least similar)"
    )
    return make_convention_finding("not-synonyms", note)
