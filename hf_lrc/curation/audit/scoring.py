"""The predicted findings: an error probability for each link, likely duplicates, and misspellings."""

from collections.abc import Iterator

from hf_lrc.curation.audit.duplicates import score_duplicates
from hf_lrc.curation.audit.error_model import Task, predict_error_probabilities
from hf_lrc.curation.audit.findings import Finding, make_concept_link, make_predicted_finding
from hf_lrc.curation.audit.hierarchy_scoring import score_hierarchical_links
from hf_lrc.curation.audit.misspelling import find_misspellings, replace_word
from hf_lrc.curation.audit.synonym_scoring import score_synonym_links
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.concept_lookup import REMOVE, REVERSE, ConceptLookup
from hf_lrc.curation.relation_scorer import RelationPrediction
from hf_lrc.errors import InputError
from hf_lrc.relations import INVERSE_RELATIONS
from hf_lrc.vocabulary.types import Link

# Above this probability of the inverse relation, a labeled pair is reported as reversed.
_MIN_REVERSED_PROBABILITY = 0.5


def score_links(scorer: VocabularyScorer, lookup: ConceptLookup, list_all: bool = False) -> Iterator[Finding]:
    """Score the links and the labels of `scorer.vocabulary`.

    Args:
        scorer: The models.
        lookup: Formats the suggested parents.
        list_all: Report each alternative label that is not a synonym, even if the vocabulary has them throughout.

    Yields:
        A finding for each link, with an empty `kind` if the link is not flagged. Then the likely duplicates and the
        misspellings.

    Raises:
        InputError: If no relation in the vocabulary matches a label of the model.
    """
    links = scorer.vocabulary.links
    relation_keys = _map_relations_to_keys(scorer)
    hierarchical_links: list[Link] = []
    synonym_links: list[Link] = []
    predictions = scorer.predict_relations([(link.source, link.target) for link in links])
    for link, prediction in zip(links, predictions, strict=True):
        relation_key = relation_keys[link.relation]
        if error_message := link.error_message or prediction.error_message:
            yield Finding(link, note=error_message, error_probability=None)
        elif relation_key is None:
            note = f"the model has no label that means {link.relation!r}"
            yield Finding(link, note=note, error_probability=None, predicted_label=prediction.label)
        elif relation_key == "synonym":
            synonym_links.append(link)
        elif link.target_id and link.target_id == link.source_id:  # the structural checks report a self-loop
            yield Finding(link, error_probability=0.0, predicted_label=prediction.label)
        elif link.relation == "broader" and link.target_id:
            hierarchical_links.append(link)
        else:
            yield _score_labeled_pair(link, prediction, relation_key)
    yield from score_hierarchical_links(hierarchical_links, scorer, lookup)
    yield from score_synonym_links(synonym_links, scorer, list_all)
    if scorer.parent_ranker is not None:
        yield from (finding for finding in score_duplicates(hierarchical_links, scorer) if finding.kind)
    yield from (finding for finding in _score_misspellings(scorer) if finding.kind)


def add_parent_suggestions(findings: list[Finding], scorer: VocabularyScorer, lookup: ConceptLookup) -> list[Finding]:
    """Return `findings` with a suggested parent for each concept whose parents are all missing or retired.

    A link that already has a suggestion, such as the parent in the file's level columns, keeps it.
    """
    links_with_suggestion = {finding.link for finding in findings if finding.suggestion}
    broken_parent_findings = [
        finding
        for finding in findings
        if finding.kind in ("missing-parent", "retired-parent") and finding.link not in links_with_suggestion
    ]
    if not broken_parent_findings or scorer.parent_ranker is None:
        return findings
    child_ids = {str(finding.link.source_id) for finding in broken_parent_findings}
    rankings = scorer.parent_ranker.rank_existing_concepts(sorted(child_ids), 1)
    updated_findings = {}
    for finding in broken_parent_findings:
        child_id = str(finding.link.source_id)
        if rankings[child_id].parents and not scorer.vocabulary.hierarchy.parents[child_id]:
            parent_id, _ = rankings[child_id].parents[0]
            updated_findings[finding] = finding._replace(suggestion=lookup.format_reference(parent_id))
    return [updated_findings.get(finding, finding) for finding in findings]


def _map_relations_to_keys(scorer: VocabularyScorer) -> dict[str, str | None]:
    relations = {link.relation for link in scorer.vocabulary.links}
    relation_keys = {relation: scorer.find_relation_key(relation) for relation in relations}
    if relations and not any(relation_keys.values()):
        raise InputError(
            f"Expected a relation that matches one of the model's labels, {scorer.predictor.labels}, but the file has "
            f"{sorted(relations)[:10]}. Rename the relations in the file, or pass another --model."
        )
    return relation_keys


def _score_labeled_pair(link: Link, prediction: RelationPrediction, relation_key: str) -> Finding:
    error_probability = max(0.0, 1 - prediction.get_probability(relation_key))
    if prediction.is_most_probable(relation_key):
        return Finding(link, error_probability=error_probability, predicted_label=prediction.label)
    if prediction.get_probability(INVERSE_RELATIONS.get(relation_key, relation_key)) > _MIN_REVERSED_PROBABILITY:
        kind, note, suggestion = "reversed", "the two terms appear to be in reverse order", REVERSE
    else:
        kind, note, suggestion = "mislabelled", f"the model predicts {prediction.label}, not {link.relation}", REMOVE
    return make_predicted_finding(link, kind, note, suggestion, error_probability, prediction.label)


def _score_misspellings(scorer: VocabularyScorer) -> Iterator[Finding]:
    """Check only the labels of concepts, since synonym rules contain typos on purpose."""
    vocabulary = scorer.vocabulary
    links_by_label = {link.target: link for link in vocabulary.links if link.source_id and not link.target_id}
    for concept_id, label in vocabulary.names.items():
        links_by_label[label] = make_concept_link(vocabulary, concept_id)
    candidates = list(find_misspellings(list(links_by_label), scorer.language))
    predictions = predict_error_probabilities(Task.SPELLING, [candidate.features for candidate in candidates])
    for (label, word, correction, _), probabilities in zip(candidates, predictions, strict=True):
        note = f"{word!r} may be a typo for {correction!r}"
        suggestion = replace_word(label, word, correction)
        yield make_predicted_finding(links_by_label[label], "misspelt", note, suggestion, probabilities["misspelled"])
