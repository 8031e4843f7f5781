"""Tables in which each row relates two terms: a child and its parent, or two terms and a label."""

import re
from collections import defaultdict
from collections.abc import Iterator

from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.tables.cell_editor import CellEdits
from hf_lrc.tables.column_detection import (
    find_column,
    find_pair_columns,
    has_role,
    normalize_column_name,
    parse_columns_option,
)
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.pair_table import REPEATED_HEADER_MESSAGE, PairTable
from hf_lrc.text.normalization import normalize_term
from hf_lrc.vocabulary.edits import Edits, add_pair, apply_edits
from hf_lrc.vocabulary.formats.base import OptionHint
from hf_lrc.vocabulary.formats.table.base import (
    AMBIGUOUS_NULL_MARKERS,
    NULL_MARKERS,
    TableFormat,
    format_column_arguments,
    list_non_empty_columns,
    split_list_cell,
)
from hf_lrc.vocabulary.formats.table.derived_columns import ConceptRow, update_derived_columns
from hf_lrc.vocabulary.formats.table.path_tables import find_path_columns, is_product_table
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import MAX_LABEL_LENGTH, MAX_LINKS, FormatTraits, Link, Location, Vocabulary

# Columns that describe the pair as a whole, so that reversing it leaves them valid.
_SYMMETRIC_HEADER = re.compile(
    r"(row)?id|pos|split|lang(uage)?|origin|status|notes?|comments?|owner|author|editor|annotator|.*date"
)


def _has_relation_column(table: HeaderedTable) -> bool:
    if len(list_non_empty_columns(table)) < 3:
        return False
    return any(
        get_match_ratio(table.get_column_values(index), get_canonical_relation) >= 0.5
        for index in range(table.column_count)
    )


def _get_number_ratio(table: HeaderedTable, column_index: int) -> float:
    return get_match_ratio(table.get_column_values(column_index), re.compile(r"[\d.,|-]+").fullmatch)


def _check_single_parents(links: list[Link]) -> None:
    """Raise `InputError` if a parent cell is no concept with a row of its own, but lists other terms of the table."""
    children = {link.source for link in links}
    terms = children | {link.target for link in links}
    for link in links:
        parts = split_list_cell(link.target, "|;")
        if len(parts) > 1 and link.target not in children and not terms.isdisjoint(parts):
            raise InputError(
                f"Expected one parent on {link.location}, but got {link.target!r:.80}. Give each parent a row of its "
                "own, or add a column of ids."
            )


class PairTableFormat(TableFormat):
    name = "pairs"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if source.relation or source.options.columns and not source.options.path_separator:
            return bool(source.relation) or len(parse_columns_option(source.options.columns)) > 1
        if not source.is_table:
            return False
        table = source.table
        term_columns = find_pair_columns(table.column_names)
        if term_columns is None or _has_relation_column(table):
            return _has_relation_column(table)
        if not has_role(table.column_names[term_columns[1]], "parent"):
            return find_column("label", table.column_names) is not None
        child_ratio, parent_ratio = (_get_number_ratio(table, index) for index in term_columns)
        has_parent_ids = parent_ratio > 0.5 > child_ratio
        path_columns = find_path_columns(table)
        has_parent_paths = term_columns[1] in path_columns and term_columns[0] not in path_columns
        return not (has_parent_ids or has_parent_paths or is_product_table(table, path_columns))

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        if not source.is_table:
            return
        table = source.table
        text_columns = [index for index in list_non_empty_columns(table) if _get_number_ratio(table, index) < 0.5]
        text_columns = [
            index for index in text_columns if not all("://" in cell for cell in table.get_column_values(index))
        ]
        term_columns = list(find_pair_columns(table.column_names) or text_columns[:2])
        if len(term_columns) < 2:
            return
        first, second = (index + 1 for index in term_columns)
        arguments = format_column_arguments(table, term_columns)
        conditions = {
            "broader": f"column {second} holds the parent of column {first}",
            "narrower": f"column {first} holds the parent of column {second}",
            "synonym": f"columns {first} and {second} hold synonyms",
        }
        for relation, condition in conditions.items():
            yield OptionHint(condition, ("--stated", relation, *arguments), has_evidence=False)
        for index in [index for index in text_columns if index not in term_columns][:1]:
            if len(set(table.get_column_values(index))) <= 0.5 * len(table.get_column_values(index)):
                arguments = format_column_arguments(table, [*term_columns, index])
                yield OptionHint(f"column {index + 1} names the relation", arguments, has_evidence=False)

    def read(self) -> Vocabulary:
        table = PairTable(self.table)
        if table.row_count > MAX_LINKS:
            raise InputError(f"The table has {table.row_count:,} rows, and the limit is {MAX_LINKS:,}. Split it.")
        self._roles = table.roles
        has_parents = has_role(table.names[table.roles["target"]], "parent")
        if (
            has_parents
            and len(parse_columns_option(self.source.options.columns)) < 3
            and not _has_relation_column(self.table)
        ):
            table.roles.pop("label", None)  # a column such as `type` or `label` describes the child
        self._relation = self.source.relation or self._get_implied_relation(table)
        link_columns = {table.roles[role] for role in ("source", "target", "label") if role in table.roles}
        self._other_columns = self.list_other_columns(link_columns)
        self._inverted_rows: set[int] = set()
        vocabulary = Vocabulary(FormatTraits("a table of pairs"))
        links = list(self._iter_links(table, vocabulary))
        hierarchical_links = [link for link, _ in links if get_canonical_relation(link.relation) == "hypernym"]
        if hierarchical_links:
            self.check_no_error_cells([table.roles["source"], table.roles["target"]])
        _check_single_parents(hierarchical_links)
        # A word such as "NA" is a concept if it has a row of its own.
        null_markers = (NULL_MARKERS | AMBIGUOUS_NULL_MARKERS) - {link.source for link in hierarchical_links}
        for link, definition in links:
            if link.relation == "broader" and link.target in null_markers:
                vocabulary.skipped["cells that mark a missing value"] += 1
                link = link._replace(target="")
            add_pair(vocabulary, link, definition)
        unused_columns = [index for index in self._other_columns if index != table.roles.get("definition")]
        if self.source.relation and "label" in table.roles:
            unused_columns.append(table.roles["label"])
        self.count_unused_columns(vocabulary, unused_columns)
        return vocabulary

    def _get_implied_relation(self, table: PairTable) -> str | None:
        if "label" in table.roles:
            return None
        if not has_role(table.names[table.roles["target"]], "parent"):
            raise self.table.build_error(
                "Expected a column of labels or of parents.",
                "If each row is a term and its parent, add --stated broader. For two synonyms, add --stated synonym.",
            )
        return "broader"

    def _iter_links(self, table: PairTable, vocabulary: Vocabulary) -> Iterator[tuple[Link, str]]:
        """Yield each row's link and the definition of its source. A `narrower` row is inverted to `broader`."""
        for row in table:
            source, target, relation = row.fields["source"], row.fields["target"], self._relation or row.fields["label"]
            if row.error_message == REPEATED_HEADER_MESSAGE:
                vocabulary.skipped["repeated headers"] += 1
                continue
            if max(len(source), len(target)) > MAX_LABEL_LENGTH:
                raise InputError(
                    f"Row {row.row_number}: a term has over {MAX_LABEL_LENGTH:,} characters. Check the file."
                )
            if relation.lower() == "narrower":
                source, target = target, source
                self._inverted_rows.add(row.row_number)
            if relation.lower() in ("broader", "narrower"):
                relation = "broader"
            other_cells = tuple(self.rows[row.row_number][index] for index in self._other_columns)
            link = Link(
                source,
                target,
                relation,
                Location.from_row(row.row_number),
                error_message=row.error_message,
                other_cells=other_cells,
            )
            yield link, row.fields.get("definition", "")

    def get_default_header(self, vocabulary: Vocabulary) -> list[str]:
        header = [self.get_header(index) for index in range(self.table.column_count)]
        is_hierarchy = all(link.relation == "broader" for link in vocabulary.pairs)
        for role, index in self._roles.items():
            header[index] = {"source": "term", "target": "parent"}.get(role, role) if is_hierarchy else role
        return header

    def plan_cell_edits(self, vocabulary: Vocabulary, edits: Edits) -> CellEdits:
        links = {link.location.number or 0: link for link in vocabulary.pairs}
        for row_number, (source, target) in edits.changed_rows.items():
            if (target, source) == (links[row_number].source, links[row_number].target):
                self._check_reversible(row_number)
            self._set_terms(row_number, source, target)
        self._remove_rows(links, edits.removed_rows)
        self._correct_terms(edits)
        relations = sorted({link.relation for link in vocabulary.pairs})
        appended_rows = [(link, self._append_link(link, relations)) for link in edits.new_pairs]
        edited_vocabulary = apply_edits(vocabulary, edits)
        concept_rows = []
        for link in edited_vocabulary.pairs:
            old_link = links.get(link.location.number or 0)
            if old_link and link.relation == "broader" and link.source_id and link.source_id == old_link.source_id:
                concept_rows.append(
                    ConceptRow(link.source_id, old_link.target_id, link.target_id, link.location.number)
                )
        for row_number in self.rows.keys() - links.keys():
            if (id := normalize_term(self.rows[row_number][self._roles["source"]])) in edited_vocabulary.names:
                concept_rows.append(ConceptRow(id, None, None, row_number))
        for link, cells in appended_rows:
            if link.relation == "broader":
                concept_rows.append(
                    ConceptRow(normalize_term(link.source), None, normalize_term(link.target), appended_cells=cells)
                )
        update_derived_columns(self, self._other_columns, concept_rows, vocabulary, edited_vocabulary)
        return self.cell_edits

    def _set_terms(self, row_number: int, source: str, target: str) -> None:
        if row_number in self._inverted_rows:
            source, target = target, source
        self.set_cell(row_number, self._roles["source"], source)
        self.set_cell(row_number, self._roles["target"], target)

    def _correct_terms(self, edits: Edits) -> None:
        corrections = {id: text for (id, _), text in edits.corrected_labels.items()}
        for row_number in self.rows if corrections else ():
            for index in (self._roles["source"], self._roles["target"]):
                if corrected_text := corrections.get(normalize_term(self.get_cell(row_number, index))):
                    self.set_cell(row_number, index, corrected_text)

    def _check_reversible(self, row_number: int) -> None:
        for index in self._other_columns:
            header, cell = self.get_header(index), self.rows[row_number][index]
            if (
                cell
                and not _SYMMETRIC_HEADER.fullmatch(normalize_column_name(header))
                and set(self.table.get_column_values(index)) != {cell}
            ):
                raise InputError(
                    f"Row {row_number} cannot be reversed, because {header!r} ({cell!r:.60}) may describe only one of "
                    "its terms. Reverse the row by hand, and clear `accept` for it."
                )

    def _remove_rows(self, links: dict[int, Link], removed_rows: set[int]) -> None:
        """In a table of children and parents, only clear the parent if the row is needed for the child itself.

        That is the case if it has cells that no other row of the child has, or if the table lists top concepts.
        """
        remaining_cells = defaultdict(list)
        for row_number, link in links.items():
            if row_number not in removed_rows:
                remaining_cells[link.source_id].append(link.other_cells)
        lists_top_concepts = len(links) < len(self.rows)
        has_variable_cells = len({link.other_cells for link in links.values()}) > 1
        for row_number in sorted(removed_rows):
            link = links[row_number]
            has_own_cells = (
                has_variable_cells and any(link.other_cells) and link.other_cells not in remaining_cells[link.source_id]
            )
            is_needed = has_own_cells or lists_top_concepts and not remaining_cells[link.source_id]
            if is_needed and link.relation == "broader" and "label" not in self._roles:
                self._set_terms(row_number, link.source, "")
            else:
                self.cell_edits.removed_rows.add(row_number)

    def _append_link(self, link: Link, relations: list[str]) -> dict[int, str]:
        """Append a row that uses the table's own name for the relation, and return its cells."""
        equivalent_relations = [
            relation
            for relation in relations
            if get_canonical_relation(relation) == get_canonical_relation(link.relation)
        ]
        terms = [link.source, link.target]
        if self._relation and not equivalent_relations:
            raise InputError(
                f"The table has no column of labels, so it cannot state that {link.source!r} has the {link.relation} "
                f"{link.target!r}. Add such a column, or clear `accept` in that row."
            )
        if self._relation and self._inverted_rows:
            terms.reverse()
        cells = {self._roles["source"]: terms[0], self._roles["target"]: terms[1]}
        if "label" in self._roles:
            cells[self._roles["label"]] = (equivalent_relations or [link.relation])[0]
        self.cell_edits.appended_rows.append(cells)
        return cells
