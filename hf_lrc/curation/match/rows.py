"""Converts the selected pairs to the rows of the review table."""

from collections.abc import Sequence
from typing import Any

from hf_lrc.curation.match.mappings import CLOSE_MATCH, EXACT_MATCH, Mapping
from hf_lrc.curation.match.scoring import CandidateScorer
from hf_lrc.curation.match.selection import SelectedPair

COLUMNS = (*Mapping._fields, "rank", "subject_path", "object_path", "note", "accept")
_LEXICAL_JUSTIFICATION = "semapv:LexicalMatching"
_COMPOSITE_JUSTIFICATION = "semapv:CompositeMatching"


def build_rows(scorer: CandidateScorer, selected_pairs: Sequence[SelectedPair]) -> list[dict[str, Any]]:
    """Return one dict with the keys `COLUMNS` for each of `selected_pairs`."""
    source, target = scorer.source.vocabulary, scorer.target.vocabulary
    id_pairs = [
        (scorer.source.ids[scorer.pairs.sources[index]], scorer.target.ids[scorer.pairs.targets[index]])
        for index, *_ in selected_pairs
    ]
    equivalent_ids = {
        source_id: target_id
        for (source_id, target_id), pair in zip(id_pairs, selected_pairs, strict=True)
        if pair.rank == 1 and pair.predicate in (EXACT_MATCH, CLOSE_MATCH)
    }
    rows = []
    for (source_id, target_id), pair in zip(id_pairs, selected_pairs, strict=True):
        is_equivalent = equivalent_ids.get(source_id) == target_id
        is_lexical = is_equivalent and scorer.features["has_equal_labels"][pair.pair_index]
        justification = _LEXICAL_JUSTIFICATION if is_lexical else _COMPOSITE_JUSTIFICATION
        note = _describe_changes(scorer, source_id, equivalent_ids) if is_equivalent else ""
        subject_cells = (source_id, source.names[source_id])
        object_cells = (target_id, target.names[target_id])
        cells = (*subject_cells, pair.predicate, *object_cells, justification, pair.confidence, pair.rank)
        rows.append(dict(zip(COLUMNS, (*cells, source.path(source_id), target.path(target_id), note, ""), strict=True)))
    return rows


def _describe_changes(scorer: CandidateScorer, source_id: str, equivalent_ids: dict[str, str]) -> str:
    """Return `renamed` if an equivalent has another name, and `moved` if it is not under its parent's equivalent."""
    source, target = scorer.source.vocabulary, scorer.target.vocabulary
    target_id = equivalent_ids[source_id]
    changes = []
    is_same_language = scorer.source.language == scorer.target.language
    if is_same_language and source.names[source_id].casefold() != target.names[target_id].casefold():
        changes.append("renamed")
    source_parents, target_parents = source.hierarchy.parents[source_id], target.hierarchy.parents[target_id]
    has_same_parent = any(equivalent_ids.get(parent) in target_parents for parent in source_parents)
    has_hierarchies = scorer.source.parents.nnz and scorer.target.parents.nnz
    if has_hierarchies and (source_parents or target_parents) and not has_same_parent:
        changes.append("moved")
    return ", ".join(changes)
