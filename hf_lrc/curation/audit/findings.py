"""The findings that an audit reports."""

from typing import NamedTuple

from hf_lrc.vocabulary.types import Link, Location, Vocabulary

# Certain, and wrong in any vocabulary. In order of descending severity.
ERROR_FINDINGS = (
    "own-parent",
    "cycle",
    "missing-parent",
    "levels-disagree",
    "duplicate",
    "joins-nothing",
    "garbled-label",
)
# Certain, but intended in some vocabularies.
WARNING_FINDINGS = (
    "two-preferred-labels",
    "retired-parent",
    "missing-label",
    "named-like-parent",
    "shared-label",
    "redundant-link",
    "repeated-label",
    "shared-synonym",
    "related-in-line",
    "top-concept-with-parent",
    "orphan",
    "outside-parent",
    "untagged-label",
    "padded-label",
)
# Predicted by a model, with a probability.
PREDICTED_FINDINGS = (
    "misplaced",
    "reversed",
    "same-as-parent",
    "likely-duplicate",
    "misspelt",
    "opposites",
    "not-synonyms",
    "mislabelled",
)
FINDINGS = ERROR_FINDINGS + WARNING_FINDINGS + PREDICTED_FINDINGS
# The suggestion of these findings is a corrected label.
LABEL_FINDINGS = {"garbled-label", "padded-label", "misspelt"}
# For these findings, `remove` merges the source concept into the target.
DUPLICATE_FINDINGS = {"duplicate", "likely-duplicate", "shared-label"}

# A link with a lower error probability has no finding and no suggestion.
MIN_REPORTED_PROBABILITY = 0.2
# Scaling a probability by this factor keeps a link unreported, and keeps the order of such links.
UNREPORTED_FACTOR = 0.95 * MIN_REPORTED_PROBABILITY


class Finding(NamedTuple):
    """A finding about a link of the vocabulary, or about the concepts of a link from `make_concept_link`.

    Attributes:
        kind: One of `FINDINGS`, or "" for a link below `MIN_REPORTED_PROBABILITY`.
        error_probability: 1 for a certain finding, and None for a link that could not be scored.
        predicted_label: The relation model's prediction for the link.
    """

    link: Link
    kind: str = ""
    note: str = ""
    suggestion: str = ""
    error_probability: float | None = 1.0
    predicted_label: str | None = None


def make_predicted_finding(
    link: Link, kind: str, note: str, suggestion: str, error_probability: float, predicted_label: str | None = None
) -> Finding:
    """Omit `kind`, `note` and `suggestion` if `error_probability` is below `MIN_REPORTED_PROBABILITY`."""
    if error_probability < MIN_REPORTED_PROBABILITY:
        return Finding(link, error_probability=error_probability, predicted_label=predicted_label)
    return Finding(link, kind, note, suggestion, error_probability, predicted_label)


def make_convention_finding(kind: str, note: str) -> Finding:
    """Return the one finding that stands for all cases of `kind`, where they are a convention of the vocabulary."""
    return Finding(Link("", "", "", Location(f"throughout ({kind})")), kind, note, error_probability=None)


def make_concept_link(vocabulary: Vocabulary, id: str, other_id: str | None = None) -> Link:
    """Return a link without a relation that stands for one concept, or for two concepts that are not linked."""
    names = vocabulary.names
    return Link(
        names.get(id, ""), names.get(other_id or "", ""), "", vocabulary.concepts[id].get_location(), id, other_id
    )
