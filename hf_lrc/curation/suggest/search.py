"""Two-stage search for related terms: retrieves candidates, then scores them with the relation model."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from hf_lrc.curation.suggest.candidates import CANDIDATE_COUNT, find_variants, retrieve_candidates
from hf_lrc.curation.suggest.scoring import CandidateScorer
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.text.variants import VariantKind

# The score of a variant that a rule detects. No threshold excludes it.
VARIANT_SCORE = 1.0


class RelatedTerm(NamedTuple):
    """A search result. `variant_kind` is `NONE` unless it is a synonym that is a variant of the source."""

    term: str
    score: float
    variant_kind: VariantKind


def find_related_terms(
    sources: Sequence[str],
    index: TermIndex,
    scorer: CandidateScorer,
    language: str,
    *,
    top_k: int,
    threshold: float,
    excluded_targets: Mapping[str, Collection[str]] | None = None,
    lists_identical_terms: bool = False,
) -> dict[str, list[RelatedTerm]]:
    """Find the terms of `index` that have the relation of `scorer` to each source.

    Args:
        sources: The terms to search for.
        index: The targets.
        scorer: The scorer of the requested relation.
        language: The language tag, for detecting variants.
        top_k: The maximum number of results for each source.
        threshold: The minimum score of a result.
        excluded_targets: The targets to skip, by source.
        lists_identical_terms: Whether a target that equals its source is a synonym, as it is between two lists.

    Returns:
        The results by descending score, for every source. Spelling variants and inflections are the first synonyms.
    """
    related_terms: dict[str, list[RelatedTerm]] = {source: [] for source in sources}
    if not sources:
        return related_terms
    relation = scorer.canonical_relation
    variants = find_variants(sources, index.terms, language)
    if relation == "synonym":
        for source, variant_kinds in zip(sources, variants, strict=True):
            for target_index, kind in variant_kinds.items():
                target = index.terms[target_index]
                is_listed = (
                    lists_identical_terms
                    if target == source
                    else target not in (excluded_targets or {}).get(source, ())
                )
                if is_listed and kind != VariantKind.ACRONYM:
                    position = 0 if target == source else len(related_terms[source])
                    related_terms[source].insert(position, RelatedTerm(target, VARIANT_SCORE, kind))

    candidate_count = max(CANDIDATE_COUNT, top_k)
    candidates = retrieve_candidates(sources, index, language, relation, variants, candidate_count, excluded_targets)
    scores, order = scorer(candidates, sources, index.terms, threshold).sort(descending=True, stable=True)
    is_match = scores >= threshold
    columns = (candidates.source_indices[order[is_match]], candidates.target_indices[order[is_match]], scores[is_match])
    for source_index, target_index, score in zip(*(column.tolist() for column in columns), strict=True):
        kind = variants[source_index].get(target_index, VariantKind.NONE) if relation == "synonym" else VariantKind.NONE
        related_terms[sources[source_index]].append(RelatedTerm(index.terms[target_index], score, kind))
    return {source: results[:top_k] for source, results in related_terms.items()}
