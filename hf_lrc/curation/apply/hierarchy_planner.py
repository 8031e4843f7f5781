"""Plans edits of a vocabulary of concepts."""

from collections import defaultdict
from functools import cached_property

from hf_lrc.curation.apply.planner import STALE_REVIEW_HINT, EditPlanner
from hf_lrc.curation.apply.review import AcceptedReviewRow
from hf_lrc.curation.audit.findings import DUPLICATE_FINDINGS
from hf_lrc.curation.concept_lookup import REMOVE, REVERSE, casefold_text, matches_spreadsheet_value
from hf_lrc.errors import InputError
from hf_lrc.text.normalization import normalize_nfkc_casefold
from hf_lrc.vocabulary.edits import Move
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.identifiers import IdGenerator
from hf_lrc.vocabulary.types import PATH_SEPARATOR, ParseIssue, Vocabulary


class HierarchyEditPlanner(EditPlanner):
    def __init__(self, vocabulary: Vocabulary, vocabulary_format: VocabularyFormat) -> None:
        super().__init__(vocabulary)
        self._format = vocabulary_format
        self._new_ids: dict[str, str] = {}

    @cached_property
    def _id_generator(self) -> IdGenerator:
        vocabulary = self.vocabulary
        return IdGenerator(vocabulary, self._format.list_used_ids(vocabulary), self._format.list_native_ids(vocabulary))

    def apply_audit_fix(self, row: AcceptedReviewRow, suggestion: str) -> None:
        id = self._find_source(row)
        if row.get_cell("stated") == "synonym":
            self._remove_label(id, row.get_cell("target"), suggestion)
            return
        if not row.get_cell("stated") and suggestion == REMOVE:
            self._remove_duplicate(id, row)
            return
        old_parent = self._find_current_parent(id, row) if row.get_cell("stated") else None
        name, old_name = self.lookup.names[id], self.lookup.names.get(old_parent or "", old_parent)
        if suggestion == REMOVE:
            if self.record_change((id, old_parent), f"Removed the link from {name!r} to {old_name!r}"):
                self.edits.moves.append(Move(id, old_parent, None))
        elif suggestion == REVERSE:
            if old_parent not in self.lookup.names:
                raise InputError(f"{name!r} has no link here to reverse. Give a new parent.")
            self._reverse_link(id, str(old_parent))
        elif (new_parent := self.lookup.resolve_reference(suggestion)) != old_parent:
            if old_parent is None and self._get_parents(id) and self.vocabulary.traits.has_single_parent:
                raise InputError("a path holds one parent. Give the new parent on the row of the link itself.")
            action = f"Moved {name!r} from {old_name!r} to" if old_parent else f"Added {name!r} under"
            if self.record_change((id, old_parent), f"{action} {self.lookup.names[new_parent]!r}"):
                self.edits.moves.append(Move(id, old_parent, new_parent))

    def _find_source(self, row: AcceptedReviewRow) -> str:
        """Return the id of the row's source concept. Without `source_id`, the parent disambiguates equal labels."""
        if not row.get_cell("source_id"):
            ids = self.lookup.find_ids_by_label(row.get_cell("source"))
            parents = set(self.lookup.find_ids_by_label(row.get_cell("target")))
            if len(ids) == 1 or len(ids := [id for id in ids if not parents.isdisjoint(self._get_parents(id))]) == 1:
                return ids[0]
        return self.lookup.resolve_label_and_id(row.get_cell("source"), row.get_cell("source_id"), row.get_cell("path"))

    def _get_parents(self, id: str) -> dict[str, str]:
        return self.vocabulary.concepts[id].parents if id in self.vocabulary.concepts else {}

    @cached_property
    def _invalid_parents(self) -> dict[str | None, list[str]]:
        """The parent values that are not ids, such as RDF literals, by concept."""
        invalid_parents = defaultdict(list)
        for issue in self.vocabulary.parse_issues:
            if issue.finding == "missing-parent":
                invalid_parents[issue.concept_id].append(issue.source_text)
        return invalid_parents

    def _find_current_parent(self, id: str, row: AcceptedReviewRow) -> str:
        """Return the parent of `id` that `target` names. For a missing or retired parent, `target` holds its id."""
        target, target_id = row.get_cell("target"), row.get_cell("target_id")
        parents = [
            parent
            for parent in dict.fromkeys([*self._get_parents(id), *self._invalid_parents.get(id, ())])
            if matches_spreadsheet_value(target, self.lookup.names.get(parent, parent))
            and matches_spreadsheet_value(target_id or parent, parent)
        ]
        if len(parents) != 1:
            raise InputError(f"{self.lookup.names[id]!r} has no single parent {target!r}. {STALE_REVIEW_HINT}")
        return parents[0]

    def _reverse_link(self, child: str, parent: str) -> None:
        """Swap `child` and `parent` in a tree, or reverse only their link in a graph."""
        description = f"Reversed {self.lookup.names[child]!r} and {self.lookup.names[parent]!r}"
        if not self.record_change((child, parent), description):
            return
        if self.vocabulary.traits.has_global_ids or len(self._get_parents(child)) > 1:
            self.edits.reversed_links.append((child, parent))
            return
        grandparent = next(iter(self._get_parents(parent)), None)
        self.record_change((parent, grandparent), description, is_listed=False)
        self.edits.moves += [Move(child, parent, None if grandparent == child else grandparent)]
        self.edits.moves += [Move(parent, grandparent, child)]

    def _remove_label(self, id: str, text: str, suggestion: str) -> None:
        name = self.lookup.names[id]
        if suggestion != REMOVE:
            raise InputError(f"expected remove for a synonym, but got {suggestion!r:.60}.")
        texts = [label.text for label in self.vocabulary.concepts[id].get_labels(self.vocabulary.language)[1:]]
        matches = [text] if text in texts else [other for other in texts if matches_spreadsheet_value(text, other)]
        if not matches:
            raise InputError(f"{name!r} has no other label {text!r}. {STALE_REVIEW_HINT}")
        self.record_change((id, "label", matches[0]), f"Removed the label {matches[0]!r} from {name!r}")
        self.edits.removed_labels.add((id, matches[0]))

    @cached_property
    def _repeated_rows(self) -> dict[tuple[str | None, str], ParseIssue]:
        return {
            (issue.concept_id, issue.location.text): issue
            for issue in self.vocabulary.parse_issues
            if issue.is_removable
        }

    def _remove_duplicate(self, id: str, row: AcceptedReviewRow) -> None:
        """Remove a repeated line of one concept, or merge a concept into the one in `target`."""
        name, location = self.lookup.names[id], row.get_cell("where")
        if self.vocabulary.traits.has_global_ids or not row.get_findings() & DUPLICATE_FINDINGS:
            raise InputError(f"only a duplicate in a table or a list can be removed. Edit {name!r} by hand.")
        if row.get_cell("target"):
            self._merge_concepts(
                id, self.lookup.resolve_label_and_id(row.get_cell("target"), row.get_cell("target_id"))
            )
        elif issue := self._repeated_rows.get((id, location)):
            self.record_change(location, f"Removed the repeat of {name!r} on {location}")
            self.edits.removed_rows.add(issue.location.number or 0)
        else:
            raise InputError(
                f"{location} is not an exact repeat of {name!r}, so removing it would lose data. Edit it by hand."
            )

    def _merge_concepts(self, removed_id: str, retained_id: str) -> None:
        name, retained_name = self.lookup.names[removed_id], self.lookup.names[retained_id]
        traits = self.vocabulary.traits
        if (
            removed_id == retained_id
            or traits.has_single_parent
            and self._get_parents(removed_id) != self._get_parents(retained_id)
        ):
            raise InputError(f"{name!r} can be merged only into another concept with the same parent. Move it first.")
        if not self.record_change(removed_id, f"Merged {name!r} ({removed_id}) into {retained_name!r} ({retained_id})"):
            return
        self.edits.merged_concepts[removed_id] = retained_id
        if normalize_nfkc_casefold(name) != normalize_nfkc_casefold(retained_name):
            self._add_label(retained_id, name)

    def add_synonym(self, first: str, second: str) -> None:
        """Add the term that is not a concept as an alternative label of the term that is."""
        known_terms = [term for term in (first, second) if self.lookup.find_ids_by_label(term)]
        if len(known_terms) != 1:
            problem = (
                "are both concepts. Merge them by hand" if known_terms else "are not concepts. Place one of them first"
            )
            raise InputError(f"{first!r} and {second!r} {problem}, and clear `accept`.")
        self._add_label(self.lookup.resolve_reference(known_terms[0]), second if known_terms[0] == first else first)

    def _add_label(self, id: str, text: str) -> None:
        if not self.vocabulary.traits.has_synonym_field:
            raise InputError(
                f"the vocabulary has no field for the synonym {text!r}. In a table, add a column named synonyms. "
                "Otherwise clear `accept`."
            )
        exists = id in self.vocabulary.names and text in self.vocabulary.other_labels(id)
        if not exists and self.record_change((id, "label", text), f"Gave {self.lookup.names[id]!r} the label {text!r}"):
            self.edits.new_labels.append((id, text))

    def add_child(self, term: str, parent_label: str, row: AcceptedReviewRow) -> None:
        parent = self.lookup.resolve_label_and_id(parent_label, row.get_cell("parent_id"), row.get_cell("path"))
        parent_name, homonyms = self.lookup.names[parent], self.lookup.find_ids_by_label(term)
        if any(parent in self._get_parents(id) for id in homonyms):
            raise InputError(f"{term!r} is already under {parent_name!r}. {STALE_REVIEW_HINT}")
        if not self.record_change((casefold_text(term), "under", parent), "", is_listed=False):
            return
        if id := self._find_existing_child(term, homonyms, row):
            self.changes.append(f"Gave {self.lookup.names[id]!r} ({id}) the parent {parent_name!r}")
        else:
            id = self._create_concept(term, parent, row.get_cell("id"))
            description = f"Added {term!r} under {parent_name!r}"
            if not id.endswith(PATH_SEPARATOR + term):
                description += f" with the id {id}"
            if homonyms and homonyms[0] in self.vocabulary.names:
                description += f", as a separate concept from {self.vocabulary.path(homonyms[0])}"
            self.changes.append(description)
        self.edits.moves.append(Move(id, None, parent))

    def _find_existing_child(self, term: str, homonyms: list[str], row: AcceptedReviewRow) -> str | None:
        """Return the concept that gets another parent, or None if `term` is a new concept."""
        if self.vocabulary.traits.has_single_parent:
            return None
        if row.get_cell("id"):
            id = self._format.parse_id(row.get_cell("id"))
            return id if id in homonyms else None
        if casefold_text(term) in self._new_ids:
            return self._new_ids[casefold_text(term)]
        # `place` lists new terms, whereas `suggest` relates the vocabulary's own.
        return self.lookup.resolve_reference(term) if homonyms and row.command == "suggest" else None

    def _create_concept(self, term: str, parent: str, id_cell: str) -> str:
        if id_cell:
            id = self._format.parse_id(id_cell)
            self._id_generator.reserve_id(id, parent)
        else:
            id = self._id_generator.generate_id(term, parent)
        self.edits.new_concepts[id] = term
        self._new_ids[casefold_text(term)] = id
        self.lookup.add_concept(id, term)
        return id

    def finish(self) -> None:
        """Redirect the links of merged concepts, and drop the moves that would create an existing link."""
        merged_ids = self.edits.merged_concepts
        if any(retained_id in merged_ids for retained_id in merged_ids.values()):
            raise InputError("Two accepted rows merge a concept into one that is removed too. Accept one at a time.")
        moves = self.edits.moves
        moved_links = {(move.child, move.old_parent) for move in moves} | set(self.edits.reversed_links)
        for removed_id, retained_id in merged_ids.items():
            for child in self.vocabulary.hierarchy.children[removed_id]:
                if (child, removed_id) not in moved_links:
                    moves.append(Move(child, removed_id, retained_id))
            for parent in self._get_parents(removed_id):
                if parent not in self._get_parents(retained_id) and (removed_id, parent) not in moved_links:
                    moves.append(Move(retained_id, None, parent))
        new_links = {(parent, child) for child, parent in self.edits.reversed_links}
        self.edits.moves = []
        for child, old_parent, new_parent in moves:
            new_parent = merged_ids.get(new_parent or "", new_parent)
            is_merge_loop = child == new_parent and child in merged_ids.values()
            exists = new_parent in self._get_parents(child) and (child, new_parent) not in moved_links
            if new_parent and (is_merge_loop or exists or (child, new_parent) in new_links):
                new_parent = None
            if new_parent:
                new_links.add((child, new_parent))
            if child not in merged_ids and (old_parent or new_parent):
                self.edits.moves.append(Move(child, old_parent, new_parent))
        for child, parent in list(self.edits.reversed_links):
            if child in self._get_parents(parent) and (parent, child) not in moved_links:  # a cycle of two
                self.edits.reversed_links.remove((child, parent))
                self.edits.moves.append(Move(child, parent, None))
