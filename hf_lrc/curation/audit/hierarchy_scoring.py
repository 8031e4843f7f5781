"""The findings for hierarchical links: `misplaced` and `reversed`."""

from collections.abc import Iterator, Sequence

from hf_lrc.curation.audit.error_model import Task, predict_error_probabilities
from hf_lrc.curation.audit.findings import UNREPORTED_FACTOR, Finding, make_predicted_finding
from hf_lrc.curation.audit.link_features import LinkFeatures, extract_link_features
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.concept_lookup import REVERSE, ConceptLookup
from hf_lrc.curation.relation_scorer import BROADER_RELATIONS
from hf_lrc.vocabulary.types import Link, Vocabulary

# Above these probabilities, the relation model is taken to accept a link, or to find its terms unrelated.
_MIN_ACCEPTED_PROBABILITY = 0.8
_MIN_UNRELATED_PROBABILITY = 0.5


def score_hierarchical_links(
    links: Sequence[Link], scorer: VocabularyScorer, lookup: ConceptLookup
) -> Iterator[Finding]:
    """Yield a finding for each of `links`, with an empty `kind` if the link is not flagged."""
    rows = extract_link_features([(str(link.source_id), str(link.target_id)) for link in links], scorer)
    predictions = scorer.predict_relations([(link.source, link.target) for link in links])
    error_probabilities = predict_error_probabilities(Task.LINK, [row.features for row in rows])
    for link, row, prediction, probabilities in zip(links, rows, predictions, error_probabilities, strict=True):
        probability = sum(probabilities.values())
        if row.prediction.get_probability(*BROADER_RELATIONS) > _MIN_ACCEPTED_PROBABILITY:
            probability *= UNREPORTED_FACTOR  # the parent fits one sense of the name
        if probabilities["reversed"] > probabilities["misplaced"]:
            kind, note, suggestion = "reversed", f"{link.source!r} appears to be broader than {link.target!r}", REVERSE
        else:
            kind, note = "misplaced", _describe_misplaced_link(link, row, scorer.vocabulary)
            suggestion = lookup.format_reference(row.suggested_parent) if row.suggested_parent else ""
        yield make_predicted_finding(link, kind, note, suggestion, probability, prediction.label)


def _describe_misplaced_link(link: Link, row: LinkFeatures, vocabulary: Vocabulary) -> str:
    if row.prediction.get_probability("unrelated") > _MIN_UNRELATED_PROBABILITY:
        note = f"{link.source!r} looks unrelated to {link.target!r}"
    else:
        note = f"{link.source!r} does not appear to belong under {link.target!r}"
    if row.suggested_parent:
        return f"{note}, and fits better under {vocabulary.path(row.suggested_parent)}"
    return f"{note}, but no other parent fits well" if row.features.embedding else note
