"""Tables whose hierarchy is encoded in their codes: 01, 01.1; or 11, 111."""

import logging
import re
from collections.abc import Iterator

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import find_column
from hf_lrc.utils.option_names import format_option
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import OptionHint
from hf_lrc.vocabulary.formats.table.base import (
    find_name_column,
    format_column_arguments,
    get_selected_columns,
    list_non_empty_columns,
)
from hf_lrc.vocabulary.formats.table.concept_table import ConceptTableFormat
from hf_lrc.vocabulary.identifiers import CodeGenerator
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Concept, ParseIssue, Vocabulary

log = logging.getLogger(__name__)

_LAST_SEGMENT = re.compile(r"(.+)[-./_: ]([^-./_: ]+)")
_RANGE = re.compile(r"([A-Z]?\d{2,})-([A-Z]?\d{2,})")
_CODE = re.compile(r"[A-Za-z]{0,3}[\d.-]*\d[\w./-]*|[A-Z]{1,2}")


def infer_parent_codes(codes: list[str]) -> dict[str, str]:
    """Map each code that has a parent to its parent's code, a prefix or a range such as 31-33."""
    ranges = {code: match for code in codes if (match := _RANGE.fullmatch(code)) and _is_range(*match.groups())}
    if len(ranges) > 0.3 * len(codes):  # the hyphen separates levels
        ranges = {}
    parents = _infer_prefix_parents([code for code in codes if code not in ranges])
    for code in codes if ranges else ():
        first, last = ranges[code].groups() if code in ranges else (code, code)
        enclosing_ranges = [
            match
            for match in ranges.values()
            if match[0] != code and match[1] <= first and last[: len(match[2])] <= match[2]
        ]
        if enclosing_ranges and code not in parents:
            parents[code] = min(
                sorted(enclosing_ranges, key=lambda match: match[1], reverse=True), key=lambda match: match[2]
            )[0]
    return parents


def _is_range(first: str, last: str) -> bool:
    return len(first) == len(last) and first < last


def _infer_prefix_parents(codes: list[str]) -> dict[str, str]:
    codes_by_stem = {code.rstrip("."): code for code in codes}
    splits = {stem: match.groups() for stem in codes_by_stem if (match := _LAST_SEGMENT.fullmatch(stem))}
    has_one_level_per_digit = _has_one_level_per_digit(splits, codes_by_stem)
    top_shapes = {re.sub(r"\w", "0", stem) for stem in codes_by_stem}
    parents = {}
    for stem, code in codes_by_stem.items():
        prefix, last_segment = splits.get(stem, ("", ""))
        if prefix and not (has_one_level_per_digit and len(last_segment) > 1):
            if re.sub(r"\w", "0", prefix) in top_shapes:
                parents[code] = codes_by_stem.get(prefix, prefix)
        elif prefix or not splits or has_one_level_per_digit or not stem.isdecimal():
            prefixes = (stem[:length] for length in range(len(stem) - 1, 0, -1))
            if parent_stem := next((prefix for prefix in prefixes if prefix in codes_by_stem), None):
                parents[code] = codes_by_stem[parent_stem]
    return parents


def _has_one_level_per_digit(splits: dict[str, tuple[str, ...]], codes_by_stem: dict[str, str]) -> bool:
    """Return whether 01.11 is a child of 01.1, as in NACE, and not the eleventh child of 01."""
    long_stems = [stem for stem, (_, last_segment) in splits.items() if len(last_segment) > 1]
    if not long_stems or not all(stem[:-1] in codes_by_stem for stem in long_stems):
        return False
    counts_past_nine = any(
        {f"{prefix}.9", f"{prefix}.10", f"{prefix}.11"} <= splits.keys() for prefix, _ in splits.values()
    )
    return not counts_past_nine and all(re.fullmatch(r"\w{2,}", prefix) for prefix, _ in splits.values())


class CodeTableFormat(ConceptTableFormat):
    """Never detected, because ordinary ids such as 1 and 12 look like codes. A moved concept is renumbered."""

    name = "codes"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        return False

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        if not source.files or source.is_directory:
            return
        table = source.table
        for index in list_non_empty_columns(table):
            codes = table.get_column_values(index)
            numbers = {int(code) for code in codes if code.isdecimal() and len(code) < 19}
            is_sequence = len(numbers) > 0.5 * len(codes) and max(numbers) - min(numbers) < 2 * len(numbers)
            if is_sequence or get_match_ratio(codes, _CODE.fullmatch) < 0.7 or len(set(codes)) < 0.9 * len(codes):
                continue
            name_column = find_name_column(table, (index,))
            if name_column is not None and len(infer_parent_codes(codes)) >= 0.3 * len(codes):
                condition = f"the codes in column {index + 1} extend their parents' codes"
                yield OptionHint(condition, ("--form", cls.name, *format_column_arguments(table, (index, name_column))))

    def select_columns(self) -> None:
        table, columns = self.table, self.columns
        selected_columns = get_selected_columns(table)
        if selected_columns:
            columns.id, columns.names = selected_columns[0], dict.fromkeys(selected_columns[1:], "")
        else:
            code_columns = [
                index for index in range(table.column_count) if infer_parent_codes(table.get_column_values(index))
            ]
            header_columns = [
                index for index in code_columns if find_column("id", table.column_names[index : index + 1]) is not None
            ]
            columns.id = next(iter((header_columns or code_columns)[-1:]), find_column("id", table.column_names))
            name_column = find_name_column(table, (columns.id,))
            columns.names = self.find_name_columns([columns.id]) or ({} if name_column is None else {name_column: ""})
        if columns.id is None or not columns.names or len(selected_columns) > 2:
            raise table.build_error(
                "Expected a column of codes and a column of names.",
                f"Add {format_option('--form')} codes {format_option('--columns')} CODE,NAME.",
            )

    def read_hierarchy(self, concepts: dict[int, Concept]) -> Vocabulary:
        vocabulary = Vocabulary(self.make_traits("a table of codes", has_single_parent=True))
        for row_number, concept in concepts.items():
            if not concept.id:
                vocabulary.skipped["rows with no code"] += 1
            elif (existing := vocabulary.concepts.setdefault(concept.id, concept)) is concept:
                self.row_numbers[concept.id].append(row_number)
            else:
                is_repeat = self.rows[row_number] == self.rows[self.row_numbers[concept.id][0]]
                note = f"its code is also on {existing.location}"
                vocabulary.parse_issues.append(
                    ParseIssue("duplicate", concept.get_location(), note, concept.id, is_removable=is_repeat)
                )
                vocabulary.skipped["rows with another row's code"] += 1
        parents = infer_parent_codes(list(vocabulary.concepts))
        if not parents:
            raise self.table.build_error(
                "Expected codes that start with their parent's code, such as 01 and 01.1, but found none. "
                "Codes that are padded to one length, such as 510, do not determine their parents.",
                f"Select the columns with {format_option('--columns')} CODE,NAME, or add a column of parent codes and "
                f"use {format_option('--form')} ids.",
            )
        for code, parent in parents.items():
            vocabulary.concepts[code].parents[parent] = "broader"
        return vocabulary

    def edit_hierarchy(self, before: Vocabulary, after: Vocabulary, edits: Edits) -> None:
        generator = CodeGenerator(before, self.list_used_ids(before))
        moved_ids = {move.child for move in edits.moves}
        new_codes: dict[str | None, str] = {None: ""}

        def assign_code(id: str | None) -> str:
            if id is not None and id not in new_codes:
                parent = next(iter(after.hierarchy.parents[id]), None)
                parent_code = assign_code(parent)
                if id in moved_ids and (id not in edits.new_concepts or parent_code != parent):
                    new_codes[id] = generator.generate_code(parent_code, len(after.hierarchy.get_path(id)))
                else:
                    new_codes[id] = id.replace(parent.rstrip("."), parent_code.rstrip("."), 1) if parent else id
            return new_codes[id]

        for id in after.names if moved_ids else ():
            code = assign_code(id)
            if id in edits.new_concepts:
                self.append_row(id, after.names[id], before.language)[self.columns.id or 0] = code
            elif code != id:
                self.set_cell(self.row_numbers[id][0], self.columns.id or 0, code)
            if code != id:
                log.info("The code of %r is now %s instead of %s.", after.names[id], code, id)
        if any(len(after.hierarchy.parents[id]) > 1 for id in moved_ids):
            raise InputError("A code determines one parent. Accept only one parent for each term.")
