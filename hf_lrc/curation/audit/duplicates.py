"""The findings for two concepts that mean the same: `likely-duplicate` and `same-as-parent`."""

import math
from collections.abc import Iterator, Sequence

from hf_lrc.curation.audit.error_model import Features, Task, predict_error_probabilities
from hf_lrc.curation.audit.findings import Finding, make_concept_link, make_predicted_finding
from hf_lrc.curation.audit.synonym_features import extract_synonym_features
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.concept_lookup import REMOVE
from hf_lrc.relations import Pair
from hf_lrc.retrieval.term_index import EmbeddingIndex
from hf_lrc.text.normalization import normalize_term
from hf_lrc.text.spelling import get_stems, strip_qualifier
from hf_lrc.text.variants import VariantKind
from hf_lrc.vocabulary.types import Link, Vocabulary

# Two concepts are candidate duplicates only if their names have at least this cosine similarity.
MIN_DUPLICATE_SIMILARITY = 0.4
_NEIGHBOR_COUNT = 4
# Names with and without a shared word are limited separately, since a shared word raises the cosine of any two names.
_MIN_CANDIDATE_LIMIT = 100
_CONCEPTS_PER_CANDIDATE = 7
_SIBLING_BONUS = 0.15
_MIN_LINKED_SYNONYM_PROBABILITY = 0.5
# Factors on the odds that two concepts are duplicates. An editor who put one word under another, or defined both, saw a
# difference between them. Separate branches may mean them in different senses, and separate facets usually do.
_LINEAGE_ODDS_FACTOR = 0.05
_DEFINED_ODDS_FACTOR = 0.3
_SEPARATE_BRANCH_ODDS_FACTOR = 0.3
_SEPARATE_ROOT_ODDS_FACTOR = 0.02


def _are_siblings(first_id: str, second_id: str, vocabulary: Vocabulary) -> bool:
    first_parents, second_parents = (vocabulary.hierarchy.parents[id] for id in (first_id, second_id))
    return first_parents == second_parents or not set(first_parents).isdisjoint(second_parents)


def _are_homonyms(first_id: str, second_id: str, vocabulary: Vocabulary) -> bool:
    """Equal labels are reported by the structural checks, and different qualifiers distinguish concepts on purpose."""
    first_key, second_key = (normalize_term(strip_qualifier(vocabulary.names[id])) for id in (first_id, second_id))
    return first_key == second_key


def find_similar_concepts(scorer: VocabularyScorer) -> list[Pair]:
    """Return the ids of the concepts with the most similar name embeddings. Requires `scorer.parent_ranker`."""
    assert scorer.parent_ranker is not None
    vocabulary, ids = scorer.vocabulary, scorer.parent_ranker.tree.ids
    embeddings = scorer.parent_ranker.similarity_index.label_index.embeddings[: len(ids)]
    cosines, neighbors = EmbeddingIndex(embeddings).search(embeddings, 1 + _NEIGHBOR_COUNT)
    priorities = {}
    for index, (row_cosines, row_neighbors) in enumerate(zip(cosines.tolist(), neighbors.tolist(), strict=True)):
        for cosine, neighbor in zip(row_cosines, row_neighbors, strict=True):
            if neighbor != index and cosine >= MIN_DUPLICATE_SIMILARITY:
                id_pair = ids[min(index, neighbor)], ids[max(index, neighbor)]
                priorities[id_pair] = cosine + _SIBLING_BONUS * _are_siblings(*id_pair, vocabulary)

    stems = {id: get_stems(name, scorer.language) for id, name in vocabulary.names.items()}
    limit = max(_MIN_CANDIDATE_LIMIT, len(ids) // _CONCEPTS_PER_CANDIDATE)
    overlapping_pairs: list[Pair] = []
    disjoint_pairs: list[Pair] = []
    for first_id, second_id in sorted(priorities, key=priorities.__getitem__, reverse=True):
        id_pairs = disjoint_pairs if stems[first_id].isdisjoint(stems[second_id]) else overlapping_pairs
        if len(id_pairs) < limit and not _are_homonyms(first_id, second_id, vocabulary):
            id_pairs.append((first_id, second_id))
    # The regression is fitted on English. In other languages, it takes merely related words for duplicates.
    return overlapping_pairs + disjoint_pairs if scorer.language == "en" else overlapping_pairs


def _list_candidates(links_by_ids: dict[frozenset[str], Link], scorer: VocabularyScorer) -> list[Pair]:
    """Return the ids of linked concepts that are predicted to be synonyms, and of concepts with similar names."""
    links = list(links_by_ids.values())
    id_pairs = []
    for link, prediction in zip(links, scorer.predict_relations([link[:2] for link in links]), strict=True):
        id_pair = str(link.source_id), str(link.target_id)
        is_synonym = prediction.get_probability("synonym") > _MIN_LINKED_SYNONYM_PROBABILITY
        if is_synonym and not _are_homonyms(*id_pair, scorer.vocabulary):
            id_pairs.append(id_pair)
    return list({frozenset(id_pair): id_pair for id_pair in id_pairs + find_similar_concepts(scorer)}.values())


def _get_odds_factor(first_id: str, second_id: str, variant_kind: VariantKind, vocabulary: Vocabulary) -> float:
    hierarchy = vocabulary.hierarchy
    if hierarchy.is_ancestor_or_descendant(first_id, second_id):
        factor = 1.0 if variant_kind in (VariantKind.SPELLING, VariantKind.INFLECTION) else _LINEAGE_ODDS_FACTOR
    elif _are_siblings(first_id, second_id, vocabulary):
        factor = 1.0
    elif hierarchy.get_ancestors(first_id).keys().isdisjoint(hierarchy.get_ancestors(second_id)):
        factor = _SEPARATE_ROOT_ODDS_FACTOR
    else:
        factor = _SEPARATE_BRANCH_ODDS_FACTOR
    definitions = {vocabulary.concepts[id].get_definition(vocabulary.language) for id in (first_id, second_id)}
    if len(definitions - {""}) == 2:
        factor *= _DEFINED_ODDS_FACTOR
    return factor


def score_duplicates(hierarchical_links: Sequence[Link], scorer: VocabularyScorer) -> Iterator[Finding]:
    """Yield a finding for each candidate pair of concepts, with an empty `kind` if the pair is not flagged."""
    vocabulary = scorer.vocabulary
    parents = vocabulary.hierarchy.parents
    links_by_ids = {frozenset((str(link.source_id), str(link.target_id))): link for link in hierarchical_links}
    # Merging turns one label into a synonym, and would break external references to a global id.
    can_merge = vocabulary.traits.has_synonym_field and not vocabulary.traits.has_global_ids
    id_pairs = _list_candidates(links_by_ids, scorer)
    pairs = [(vocabulary.names[first_id], vocabulary.names[second_id]) for first_id, second_id in id_pairs]
    rows = extract_synonym_features(pairs, scorer)
    offsets = [
        math.log(_get_odds_factor(*id_pair, row.variant_kind, vocabulary))
        for id_pair, row in zip(id_pairs, rows, strict=True)
    ]
    # The cosine selected these pairs, so among them it is no further evidence.
    features = [Features(row.features.base) for row in rows]
    probabilities = predict_error_probabilities(Task.DUPLICATE, features, {"duplicate": offsets})
    predictions = scorer.predict_relations(pairs)
    for (first_id, second_id), class_probabilities, prediction in zip(
        id_pairs, probabilities, predictions, strict=True
    ):
        probability = class_probabilities["duplicate"]
        if link := links_by_ids.get(frozenset((first_id, second_id))):
            note = f"{link.source!r} seems to mean the same as its parent"
            yield make_predicted_finding(link, "same-as-parent", note, "", probability)
        else:
            link = make_concept_link(vocabulary, second_id, first_id)
            note = f"{link.source!r} seems to mean the same as {vocabulary.path(first_id)}"
            suggestion = REMOVE if can_merge and parents[first_id] == parents[second_id] else ""
            yield make_predicted_finding(link, "likely-duplicate", note, suggestion, probability, prediction.label)
