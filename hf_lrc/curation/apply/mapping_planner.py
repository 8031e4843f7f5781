"""Resolves the accepted rows of a `match` review to mappings."""

from collections.abc import Sequence

from hf_lrc.curation.apply.review import AcceptedReviewRow, prefix_row_errors
from hf_lrc.curation.concept_lookup import ConceptLookup
from hf_lrc.curation.match.mappings import PREDICATES, Mapping
from hf_lrc.errors import InputError
from hf_lrc.vocabulary.types import Vocabulary

_REVIEWED_JUSTIFICATION = "semapv:ManualMappingCuration"
_PREDICATES_BY_NAME = {predicate.removeprefix("skos:").casefold(): predicate for predicate in PREDICATES}


def plan_mappings(rows: Sequence[AcceptedReviewRow], source: Vocabulary, target: Vocabulary | None) -> list[Mapping]:
    """Return the distinct mappings of `rows`.

    Args:
        rows: The accepted rows.
        source: The source vocabulary, in which each subject must exist.
        target: The target vocabulary, in which each object must exist. If None, objects are taken as they are.

    Raises:
        InputError: If a row is invalid or stale, or two rows give one pair of concepts different predicates.
    """
    source_lookup = ConceptLookup(source)
    target_lookup = ConceptLookup(target) if target else None
    mappings: dict[tuple[str, str], Mapping] = {}
    for row in rows:
        with prefix_row_errors(row):
            subject_id, subject_label = _resolve_concept(row, "subject", source_lookup)
            object_id, object_label = _resolve_concept(row, "object", target_lookup)
            predicate = _parse_predicate(row.get_cell("predicate_id"))
            mapping = Mapping(subject_id, subject_label, predicate, object_id, object_label, _REVIEWED_JUSTIFICATION)
            previous = mappings.setdefault((subject_id, object_id), mapping)
            if previous.predicate_id != predicate:
                raise InputError(
                    f"it conflicts with another row ({format_mapping(previous)}). Accept only one of them."
                )
    return list(mappings.values())


def format_mapping(mapping: Mapping) -> str:
    """Describe `mapping` as a change."""
    return f"Mapped {mapping.subject_label!r} to {mapping.object_label or mapping.object_id!r} ({mapping.predicate_id})"


def _resolve_concept(row: AcceptedReviewRow, role: str, lookup: ConceptLookup | None) -> tuple[str, str]:
    """Return the id and the name of the row's `subject` or `object`."""
    id, label, path = (row.get_cell(f"{role}_{name}") for name in ("id", "label", "path"))
    if lookup is None and not id:
        raise InputError(f"expected an {role}_id. Enter it, or give --target so that {role}_label is looked up.")
    if lookup is None:
        return id, " ".join(label.split())
    if not id and not label:
        raise InputError(f"expected {role}_id or {role}_label, but both are empty. Enter one, or clear `accept`.")
    id = lookup.resolve_label_and_id(label, id, path)
    return id, lookup.names[id]


def _parse_predicate(cell: str) -> str:
    predicate = _PREDICATES_BY_NAME.get(cell.casefold().removeprefix("skos:"))
    if predicate is None:
        raise InputError(f"expected predicate_id to be one of {', '.join(PREDICATES)}, but got {cell!r:.60}.")
    return predicate
