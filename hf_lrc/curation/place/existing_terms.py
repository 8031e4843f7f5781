"""Detects new terms that a vocabulary already contains, as a label, a variant or a synonym."""

from collections import defaultdict
from typing import NamedTuple

from hf_lrc.curation.place.parent_ranker import ParentRanker
from hf_lrc.curation.suggest.scoring import CandidateScorer
from hf_lrc.curation.suggest.search import find_related_terms
from hf_lrc.inference.predictor import Predictor
from hf_lrc.text.variants import VariantIndex, VariantKind
from hf_lrc.vocabulary.types import Vocabulary

_SYNONYM_THRESHOLD = 0.5
# Limits the cost of a label such as "Other", which many concepts may have.
_MAX_HOMONYMS = 50


class ExistingTerm(NamedTuple):
    """The text for a term's `note` column, and the indices of the concepts that have it as a label."""

    note: str = ""
    concept_indices: tuple[int, ...] = ()


def find_existing_terms(terms: list[str], ranker: ParentRanker, predictor: Predictor) -> dict[str, ExistingTerm]:
    """Return an entry for each of `terms` that is a variant or a probable synonym of a label in the vocabulary."""
    vocabulary, tree = ranker.vocabulary, ranker.tree
    ids_by_label = _group_ids_by_label(vocabulary)
    labels = list(ids_by_label)
    variant_index = VariantIndex(labels, ranker.language)
    existing_terms = {}
    for term in terms:
        variants = [
            labels[index] for index, kind in variant_index.find_variants(term).items() if kind != VariantKind.ACRONYM
        ]
        if not variants:
            continue
        label = term if term in ids_by_label else variants[0]
        concept_indices = tuple(tree.index_by_id[concept_id] for concept_id in ids_by_label[label][:_MAX_HOMONYMS])
        description = _describe_label(label, ids_by_label[label][0], vocabulary)
        existing_terms[term] = ExistingTerm(f"already there as {description}", concept_indices)

    if "synonym" in predictor.label_relations:
        synonyms_by_term = find_related_terms(
            [term for term in terms if term not in existing_terms],
            ranker.similarity_index.label_index,
            CandidateScorer(predictor, "synonym", ranker.language),
            ranker.language,
            top_k=1,
            threshold=_SYNONYM_THRESHOLD,
        )
        for term, synonyms in synonyms_by_term.items():
            for synonym in synonyms:
                description = _describe_label(synonym.term, ids_by_label[synonym.term][0], vocabulary)
                existing_terms[term] = ExistingTerm(f"may be a synonym ({synonym.score:.2f}) of {description}")
    return existing_terms


def _group_ids_by_label(vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Return the ids of the concepts that have each label. Concepts that have it as their name come first."""
    ids_by_label = defaultdict(list)
    for concept_id, name in vocabulary.names.items():
        ids_by_label[name].append(concept_id)
    for concept_id in vocabulary.names:
        for label in vocabulary.concepts[concept_id].get_labels(vocabulary.language):
            if label.kind in ("preferred", "alternative", "hidden") and concept_id not in ids_by_label[label.text]:
                ids_by_label[label.text].append(concept_id)
    return dict(ids_by_label)


def _describe_label(label: str, concept_id: str, vocabulary: Vocabulary) -> str:
    path = vocabulary.path(concept_id)
    return path if label == vocabulary.names[concept_id] else f'"{label}", a label of {path}'
