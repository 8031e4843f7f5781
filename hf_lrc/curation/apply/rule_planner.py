"""Plans edits of synonym rules."""

from collections import defaultdict
from collections.abc import Hashable

from hf_lrc.curation.apply.planner import EditPlanner
from hf_lrc.curation.apply.review import AcceptedReviewRow
from hf_lrc.curation.concept_lookup import REMOVE, REVERSE, get_spreadsheet_key
from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.vocabulary.types import Link, Vocabulary

_TYPO_NOTE = "a typo"


class SynonymRuleEditPlanner(EditPlanner):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._invalid_lines: dict[Hashable, list[int | None]] = defaultdict(list)
        for issue in vocabulary.parse_issues:
            self._invalid_lines[get_spreadsheet_key(issue.source_text)].append(issue.location.number)

    def add_review_row(self, row: AcceptedReviewRow) -> None:
        """Plan a row. The typos and the narrower terms of `suggest --queries` become one-way rules."""
        relation = get_canonical_relation(row.get_cell("label"))
        is_one_way = relation == "hyponym" or (relation == "synonym" and row.get_cell("note") == _TYPO_NOTE)
        if not (row.command == "suggest" and row.has_column("query_count") and is_one_way):
            super().add_review_row(row)
            return
        source, target = self.get_row_terms(row)
        is_stated = any(not link.one_way or link.source == source for link in self.find_links(source, target))
        description = f"Added a rule from {source!r} to {target!r}"
        if source != target and not is_stated and self.record_change(frozenset((source, target)), description):
            self.edits.new_pairs.append(Link(source, target, str(relation), one_way=True))

    def apply_audit_fix(self, row: AcceptedReviewRow, suggestion: str) -> None:
        if not row.get_cell("target") and suggestion == REMOVE:
            self._remove_line(row.get_cell("source"))
            return
        link = self.find_row_links(row)[0]
        pair = link.source, link.target
        if suggestion == REMOVE:
            self.record_change(frozenset(pair), f"Separated {link.source!r} and {link.target!r}")
            self.edits.removed_pairs.add(frozenset(pair))
        elif suggestion == REVERSE and link.one_way:
            self.record_change(frozenset(pair), f"Reversed the rule {link.source!r} => {link.target!r}")
            self.edits.reversed_rules.add(pair)
        else:
            raise InputError(f"expected remove, or reverse for a one-way rule, but got {suggestion!r:.60}.")

    def _remove_line(self, text: str) -> None:
        line_numbers = self._invalid_lines[get_spreadsheet_key(text)]
        if not line_numbers or not all(line_numbers):
            raise InputError(f"the file has no line {text!r} that joins nothing. Remove it by hand, if it is there.")
        self.record_change(text, f"Removed the line {text!r}")
        self.edits.removed_rows.update(filter(None, line_numbers))

    def add_synonym(self, first: str, second: str) -> None:
        if all(link.one_way for link in self.find_links(first, second)):
            self.add_synonym_pair(first, second)

    def add_child(self, term: str, parent_label: str, row: AcceptedReviewRow) -> None:
        raise InputError(f"synonym rules cannot give {term!r} a parent. Apply this review to a hierarchy.")
