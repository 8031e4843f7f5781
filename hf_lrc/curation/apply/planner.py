"""The base class that translates accepted review rows into `Edits`."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable
from decimal import Decimal
from functools import cached_property

from rapidfuzz import fuzz

from hf_lrc.curation.apply.review import AcceptedReviewRow
from hf_lrc.curation.audit.findings import LABEL_FINDINGS
from hf_lrc.curation.concept_lookup import (
    REMOVE,
    REVERSE,
    ConceptLookup,
    casefold_text,
    get_spreadsheet_key,
    matches_spreadsheet_value,
)
from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.types import MAX_LABEL_LENGTH, Link, Vocabulary

STALE_REVIEW_HINT = "The file has changed since the review, or the review was applied already. Review it again."
_MIN_CORRECTION_SIMILARITY = 75


class EditPlanner(ABC):
    """Collects `edits`, and one description per change in `changes`. Each kind of content has a subclass."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.lookup = ConceptLookup(vocabulary)
        self.edits = Edits()
        self.changes: list[str] = []
        self._changes_by_subject: dict[Hashable, str] = {}

    def add_review_row(self, row: AcceptedReviewRow) -> None:
        """Plan the change that `row` accepts. Raise `InputError` if it is invalid, stale or in conflict."""
        if row.command == "audit":
            self._add_audit_row(row)
            return
        source, target = self.get_row_terms(row)
        relation = "hypernym" if row.command == "place" else get_canonical_relation(row.get_cell("label"))
        if relation == "synonym":
            self.add_synonym(source, target)
        elif relation in ("hypernym", "holonym"):
            self.add_child(source, target, row)
        elif relation in ("hyponym", "meronym"):
            self.add_child(target, source, row)
        else:
            raise InputError(
                f"a vocabulary holds synonyms and parents, but not {row.get_cell('label')!r}. Clear `accept`."
            )

    def get_row_terms(self, row: AcceptedReviewRow) -> tuple[str, str]:
        """Return the two terms in a row of `place` or `suggest`."""
        column_names = ("term", "parent") if row.command == "place" else ("source", "target")
        source, target = (" ".join(row.get_cell(name).split()) for name in column_names)
        if not source or not (target or row.get_cell("parent_id")) or max(len(source), len(target)) > MAX_LABEL_LENGTH:
            raise InputError(
                "expected a {} and a {} of up to {:,} characters. Fill them in.".format(*column_names, MAX_LABEL_LENGTH)
            )
        return source, target

    def _add_audit_row(self, row: AcceptedReviewRow) -> None:
        suggestion = " ".join(row.get_cell("suggestion").split())
        label = row.get_cell("target" if row.get_cell("stated") == "synonym" else "source")
        if casefold_text(suggestion) in (REMOVE, REVERSE):
            self.apply_audit_fix(row, casefold_text(suggestion))
        elif self._is_label_correction(row, label, suggestion):
            self.correct_label(row, label, suggestion or label)
        elif suggestion:
            self.apply_audit_fix(row, suggestion)
        else:
            expected = (
                "the corrected label" if row.get_findings() & LABEL_FINDINGS else "a new parent, reverse or remove"
            )
            raise InputError(f"it has no suggestion. Enter {expected} there, or clear `accept`.")

    def _is_label_correction(self, row: AcceptedReviewRow, label: str, suggestion: str) -> bool:
        """Return whether `suggestion` is a corrected label, as opposed to a reference to a new parent."""
        if not row.get_findings() & LABEL_FINDINGS or row.get_cell("stated") not in ("", "synonym"):
            return False
        if not suggestion:
            return "padded-label" in row.get_findings()
        is_similar = fuzz.ratio(label.casefold(), suggestion.casefold()) >= _MIN_CORRECTION_SIMILARITY
        return is_similar or not (self.lookup.find_ids(suggestion) or ">" in suggestion)

    @abstractmethod
    def apply_audit_fix(self, row: AcceptedReviewRow, suggestion: str) -> None:
        """Plan `suggestion`: `remove`, `reverse` or a reference to a new parent."""

    @abstractmethod
    def add_synonym(self, first: str, second: str) -> None:
        """Make two terms synonyms."""

    @abstractmethod
    def add_child(self, term: str, parent_label: str, row: AcceptedReviewRow) -> None:
        """Add `term` under a parent."""

    def finish(self) -> None:  # noqa: B027
        """Resolve the edits that depend on each other, after the last row."""

    def correct_label(self, row: AcceptedReviewRow, label: str, corrected_label: str) -> None:
        id = self.lookup.resolve_label_and_id(row.get_cell("source"), row.get_cell("source_id"), row.get_cell("path"))
        texts = [other.text for other in self.vocabulary.concepts[id].get_labels(self.vocabulary.language)]
        matches = [label] if label in texts else [text for text in texts if matches_spreadsheet_value(label, text)]
        if not matches or len(corrected_label) > MAX_LABEL_LENGTH:
            raise InputError(f"{self.lookup.names[id]!r} has no label {label!r}. {STALE_REVIEW_HINT}")
        if "padded-label" in row.get_findings():
            if id not in self._padded_ids:
                raise InputError(f"no label of {matches[0]!r} is padded. {STALE_REVIEW_HINT}")
            self.record_change(
                (id, "trim"), f"Removed the outer whitespace from the labels of {self.lookup.names[id]!r}"
            )
            self.edits.trimmed_concepts.add(id)
        if corrected_label != label:
            self.record_change((id, "label", matches[0]), f"Changed the label {matches[0]!r} to {corrected_label!r}")
            self.edits.corrected_labels[id, matches[0]] = corrected_label

    @cached_property
    def _padded_ids(self) -> set[str | None]:
        return {issue.concept_id for issue in self.vocabulary.parse_issues if issue.finding == "padded-label"}

    def record_change(self, subject: Hashable, description: str, is_listed: bool = True) -> bool:
        """Record a change to `subject`, and return False if another row has made the same change already.

        Raises:
            InputError: If another row has made a different change to `subject`.
        """
        if subject not in self._changes_by_subject:
            self._changes_by_subject[subject] = description
            if is_listed:
                self.changes.append(description)
            return True
        if self._changes_by_subject[subject] != description:
            raise InputError(
                f"it conflicts with another row ({self._changes_by_subject[subject]}). Accept only one of them."
            )
        return False

    def add_synonym_pair(self, first: str, second: str) -> None:
        pair = frozenset((first, second))
        if len(pair) == 2 and self.record_change(pair, "Joined {!r} and {!r}".format(*sorted(pair))):
            self.edits.new_pairs.append(Link(first, second, "synonym"))

    @cached_property
    def _links_by_terms(self) -> dict[frozenset[str | Decimal], list[Link]]:
        links = defaultdict(list)
        for link in self.vocabulary.links:
            links[frozenset(map(get_spreadsheet_key, (link.source, link.target)))].append(link)
        return links

    def find_links(self, first: str, second: str) -> list[Link]:
        """Return the links between two terms, in either direction."""
        return self._links_by_terms.get(frozenset(map(get_spreadsheet_key, (first, second))), [])

    def find_row_links(self, row: AcceptedReviewRow) -> list[Link]:
        """Return the links that a row of an audit stands for."""
        cells = source, target, _ = tuple(map(row.get_cell, ("source", "target", "stated")))
        links = [
            link for link in self.find_links(source, target) if all(map(matches_spreadsheet_value, cells, link[:3]))
        ]
        if not links:
            raise InputError(f"the file has no link from {source!r} to {target!r}. {STALE_REVIEW_HINT}")
        return [link for link in links if (link.source, link.target) == (source, target)] or links
