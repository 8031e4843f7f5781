"""Plans edits of a table of pairs."""

from hf_lrc.curation.apply.planner import STALE_REVIEW_HINT, EditPlanner
from hf_lrc.curation.apply.review import AcceptedReviewRow
from hf_lrc.curation.concept_lookup import REMOVE, REVERSE, casefold_text
from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.text.normalization import normalize_term
from hf_lrc.vocabulary.types import Link, Vocabulary


class PairTableEditPlanner(EditPlanner):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._new_links: set[tuple[str, str]] = set()

    def apply_audit_fix(self, row: AcceptedReviewRow, suggestion: str) -> None:
        links = self.find_row_links(row)
        if "duplicate" in row.get_findings() and suggestion == REMOVE:
            links = [self._find_repeat(links, row.get_cell("where"))]
        for link in links:
            row_number, description = link.location.number or 0, f"{link.source!r}, {link.target!r} on {link.location}"
            if suggestion == REMOVE:
                self.record_change(row_number, f"Removed {description}")
                self.edits.removed_rows.add(row_number)
            elif suggestion == REVERSE:
                self.record_change(row_number, f"Reversed {description}")
                self.edits.changed_rows[row_number] = link.target, link.source
            elif link.target_id:
                self._move(link, self.lookup.names[self.lookup.resolve_reference(suggestion)])
            else:
                raise InputError(f"expected remove or reverse for a {link.relation} link, but got {suggestion!r:.60}.")

    def _find_repeat(self, links: list[Link], location: str) -> Link:
        repeat = next((link for link in links if link.location.text == location), None)
        others = [link for link in self.find_links(links[0].source, links[0].target) if link is not repeat]
        if repeat is None or not others:
            raise InputError(f"the repeated pair is not on {location}. {STALE_REVIEW_HINT}")
        for other in others:
            if all(
                cell in ("", other_cell) for cell, other_cell in zip(repeat.other_cells, other.other_cells, strict=True)
            ):
                return repeat
        raise InputError(
            f"{location} has other cells than {others[0].location}, which would be lost. Merge them by hand."
        )

    def _move(self, link: Link, parent: str) -> None:
        row_number, is_upward = link.location.number or 0, get_canonical_relation(link.relation) == "hypernym"
        child, old_parent = (link.source, link.target) if is_upward else (link.target, link.source)
        if parent == old_parent or not self.record_change(
            row_number, f"Moved {child!r} from {old_parent!r} to {parent!r}"
        ):
            return
        if self._has_parent(child, parent):
            self.edits.removed_rows.add(row_number)
        else:
            self.edits.changed_rows[row_number] = (child, parent) if is_upward else (parent, child)
            self._new_links.add((normalize_term(child), parent))

    def _has_parent(self, term: str, parent: str) -> bool:
        """Return whether the table links `term` to `parent` after the edits so far."""
        for link in self.find_links(term, parent):
            child_id = link.source_id if get_canonical_relation(link.relation) == "hypernym" else link.target_id
            is_edited = (
                link.location.number in self.edits.removed_rows or link.location.number in self.edits.changed_rows
            )
            if child_id == normalize_term(term) and not is_edited:
                return True
        return (normalize_term(term), parent) in self._new_links

    def add_synonym(self, first: str, second: str) -> None:
        if not any(get_canonical_relation(link.relation) == "synonym" for link in self.find_links(first, second)):
            self.add_synonym_pair(first, second)

    def add_child(self, term: str, parent_label: str, row: AcceptedReviewRow) -> None:
        parent_id = self.lookup.resolve_label_and_id(parent_label, row.get_cell("parent_id"))
        parent, id = self.lookup.names[parent_id], normalize_term(term)
        if self._has_parent(term, parent):
            raise InputError(f"{term!r} is already under {parent!r}. {STALE_REVIEW_HINT}")
        if (
            row.command == "place"
            and self.vocabulary.hierarchy.parents.get(id)
            and normalize_term(row.get_cell("id")) != id
        ):
            raise InputError(
                f"the table has {self.vocabulary.path(id)} already, and identifies concepts by name. If {term!r} is "
                "another concept, give it a distinct name. To add a second parent, repeat the term in a column `id`."
            )
        if self.record_change((casefold_text(term), parent), f"Added {term!r} under {parent!r}"):
            self.edits.new_pairs.append(Link(term, parent, "broader"))
            if id not in self.lookup.names:
                self.lookup.add_concept(id, term)
