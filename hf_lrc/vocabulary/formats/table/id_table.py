"""Tables with an id, a parent and a name for each concept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import format_cell_reference, is_spreadsheet_error
from hf_lrc.tables.column_detection import (
    find_column,
    find_language_columns,
    find_level_columns,
    has_role,
    normalize_column_name,
)
from hf_lrc.tables.header_detection import HeaderedTable, get_cell_texts
from hf_lrc.utils.option_names import format_option
from hf_lrc.vocabulary.edits import Edits, Move
from hf_lrc.vocabulary.formats.base import OptionHint
from hf_lrc.vocabulary.formats.path_tree import ConceptPath
from hf_lrc.vocabulary.formats.table.base import (
    AMBIGUOUS_NULL_MARKERS,
    NULL_MARKERS,
    find_name_column,
    format_column_arguments,
    get_selected_columns,
    list_non_empty_columns,
    split_list_cell,
)
from hf_lrc.vocabulary.formats.table.concept_table import ConceptTableFormat
from hf_lrc.vocabulary.formats.table.derived_columns import ConceptRow
from hf_lrc.vocabulary.formats.table.level_cells import LevelCells
from hf_lrc.vocabulary.formats.table.path_tables import find_path_columns, is_product_table
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Concept, Location, ParseIssue, Vocabulary

_NO_PARENT = {marker.lower() for marker in NULL_MARKERS | AMBIGUOUS_NULL_MARKERS}
_NO_PARENT |= {"", "#", "false", "0", "-1", "root", "total", "owl:thing", "http://www.w3.org/2002/07/owl#thing"}
_MAX_HINT_COLUMNS = 30


class _Reference(NamedTuple):
    """A candidate key `column`, and the fraction of the parent values that occur in it."""

    column: int
    coverage: float


def _split_parents(cell: str) -> list[str]:
    """Return the values in a parent cell, without the ".0" that pandas appends to integers."""
    return [re.sub(r"^(-?\d+)\.0$", r"\1", value) for value in split_list_cell(cell, "|;,")]


def _find_referenced_column(table: HeaderedTable, parent_column: int) -> _Reference | None:
    """Return the column that the parent values refer to. At a coverage of 0.5 or more, id and name headers win."""
    cell_values = []
    for cell in set(table.get_column_values(parent_column)):
        if not _NO_PARENT.issuperset(_split_parents(cell.lower())):
            cell_values.append({cell, *_split_parents(cell)})
    candidates = set().union(*cell_values)
    matches: dict[int, set[str]] = defaultdict(set)
    for _, cells in table.iter_rows():
        for index, cell in enumerate(get_cell_texts(cells[: table.column_count])):
            if cell in candidates:
                matches[index].add(cell)
    for index in list(matches):
        if table.get_column_values(index) == table.get_column_values(parent_column):  # the parent column, or a copy
            del matches[index]
    references = [
        _Reference(index, get_match_ratio(cell_values, values.intersection)) for index, values in matches.items()
    ]
    headers = table.column_names + [""] * table.column_count

    def rank_reference(reference: _Reference) -> tuple[bool, bool, float, bool]:
        header = headers[reference.column]
        is_key = has_role(header, "id") or has_role(header, "name")
        is_parent_header_suffix = is_key and normalize_column_name(headers[parent_column]).endswith(
            normalize_column_name(header)
        )
        is_plausible = reference.coverage >= 0.5
        return (
            is_plausible and is_parent_header_suffix,
            is_plausible and is_key,
            reference.coverage,
            has_role(header, "id"),
        )

    return max(references, key=rank_reference, default=None)


class IdTableFormat(ConceptTableFormat):
    """An adjacency list. Parent ids or names are delimited in one cell, or listed one per row."""

    name = "ids"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if not source.is_table or source.options.columns:
            return False
        table = source.table
        parent_column = find_column("parent", table.column_names)
        if parent_column is None or table.column_count < 3:
            return False
        if parent_column in (path_columns := find_path_columns(table)) or is_product_table(table, path_columns):
            return False
        reference = _find_referenced_column(table, parent_column)
        if find_column("id", table.column_names) is not None:
            has_names = (
                find_language_columns("name", table.column_names)
                or find_level_columns(table.column_names)
                or table.column_count == 3
            )
            return bool(has_names) and (reference is not None or len(set(table.get_column_values(parent_column))) < 4)
        if reference is None or reference.coverage < 0.5 or has_role(table.column_names[reference.column], "name"):
            return False
        return bool(find_language_columns("name", table.column_names))

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        if not source.files or source.is_directory or source.table.column_count > _MAX_HINT_COLUMNS:
            return
        table = source.table
        header_column = find_column("parent", table.column_names)
        for parent_column in list_non_empty_columns(table) if header_column is None else [header_column]:
            reference = _find_referenced_column(table, parent_column)
            if reference is None or reference.coverage < 0.5:
                continue
            ids, parent_ids = table.get_column_values(reference.column), table.get_column_values(parent_column)
            name_column = find_name_column(table, (reference.column, parent_column))
            if name_column is not None and len(set(parent_ids)) < len(set(ids)) > 0.5 * len(table.sample_rows):
                indices = reference.column, parent_column, name_column
                condition = "columns {}, {} and {} hold the id, the parent and the name".format(
                    *(index + 1 for index in indices)
                )
                yield OptionHint(condition, ("--form", cls.name, *format_column_arguments(table, indices)))

    def select_columns(self) -> None:
        table, columns = self.table, self.columns
        selected_columns, self._level_columns = get_selected_columns(table), find_level_columns(table.column_names)
        parent_column = selected_columns[1] if len(selected_columns) == 3 else find_column("parent", table.column_names)
        if len(selected_columns) == 3:
            columns.id, columns.names = selected_columns[0], {selected_columns[2]: ""}
        elif parent_column is not None and not selected_columns:
            columns.id, columns.names = find_column("id", table.column_names), self.find_name_columns([parent_column])
            reference = _find_referenced_column(table, parent_column)
            if reference and reference.column not in (*columns.names, *self._level_columns):
                is_key = has_role(table.column_names[reference.column], "id")
                columns.id = reference.column if is_key or reference.coverage >= 0.5 else columns.id
            if not columns.names and table.column_count == 3:
                other_roles = (find_column(role, table.column_names) for role in ("retired", "synonyms"))
                columns.names = dict.fromkeys(
                    self.list_other_columns({columns.id, parent_column, *other_roles})[:1], ""
                )
        if columns.id is None or parent_column is None or not (columns.names or self._level_columns):
            raise table.build_error(
                "Expected an id, a parent and a name.",
                f"Add {format_option('--form')} ids {format_option('--columns')} ID,PARENT,NAME.",
            )
        self._parent_column = parent_column
        self._level_columns = [
            index for index in self._level_columns if index not in (columns.id, parent_column, *columns.names)
        ]
        columns.structure = [parent_column, *self._level_columns]

    def read_hierarchy(self, concepts: dict[int, Concept]) -> Vocabulary:
        vocabulary = Vocabulary(self.make_traits("a table of ids and parents"))
        self._levels = LevelCells(self, self._level_columns, ())
        for row_number, concept in concepts.items():
            if not self.columns.names and (path := self._levels.paths[row_number]):
                concept.labels, other_labels = [], concept.labels
                concept.add_label(path[-1])
                concept.labels += other_labels
            self._add_concept(vocabulary, row_number, concept)
        self._read_parents(vocabulary)
        self._unlink_self_referencing_roots(vocabulary)
        self._add_implied_roots(vocabulary)
        self._check_levels(vocabulary)
        return vocabulary

    def _add_concept(self, vocabulary: Vocabulary, row_number: int, concept: Concept) -> None:
        """Add the concept of one row, or merge it into an earlier row with the same id and name."""
        if not concept.id:
            vocabulary.skipped["rows with no id"] += 1
            return
        existing, location = vocabulary.concepts.setdefault(concept.id, concept), concept.get_location()
        is_translation = self.columns.language is not None and all(
            label.language != other.language for label in concept.labels[:1] for other in existing.labels
        )
        if (
            concept.labels[:1] != existing.labels[:1]
            and not is_translation
            and not set(concept.labels[:1]) & set(existing.labels)
        ):
            name = concept.labels[0].text if concept.labels else ""
            note = f"{name!r} has the id of this concept, on {existing.location}"
            vocabulary.parse_issues.append(ParseIssue("duplicate", location, note, concept.id))
            vocabulary.skipped["rows with another row's id"] += 1
            return
        if existing is not concept:
            existing.labels += concept.labels
            existing.definitions = concept.definitions | existing.definitions
            if self.rows[row_number] == self.rows[self.row_numbers[concept.id][0]]:
                note = f"it repeats {existing.location}"
                vocabulary.parse_issues.append(ParseIssue("duplicate", location, note, concept.id, is_removable=True))
        self.row_numbers[concept.id].append(row_number)

    def _read_parents(self, vocabulary: Vocabulary) -> None:
        concepts = vocabulary.concepts
        ids_by_name = defaultdict(list)
        for id, concept in concepts.items():
            if concept.labels:
                ids_by_name[concept.labels[0].text].append(id)
        cells = [row[self._parent_column] for row in self.rows.values()]
        id_count = sum(cell in concepts or cell.removesuffix(".0") in concepts for cell in cells)
        self._has_parent_names = sum(cell in ids_by_name for cell in cells) > id_count
        known_values = ids_by_name if self._has_parent_names else concepts
        self._row_parents: dict[int, list[str]] = {}
        for id, row_numbers in self.row_numbers.items():
            for row_number in row_numbers:
                cell = self.rows[row_number][self._parent_column]
                values = [cell] if cell in known_values else _split_parents(cell)
                parents = [value for value in values if value in known_values or value.lower() not in _NO_PARENT]
                if self._has_parent_names:
                    parents = [_resolve_parent_name(name, ids_by_name, row_number) for name in parents]
                self._row_parents[row_number] = parents
                concepts[id].parents |= dict.fromkeys(parents, "broader")
                if cell not in known_values and is_spreadsheet_error(cell):
                    note = f"cell {format_cell_reference(row_number, self._parent_column)} holds a spreadsheet error"
                    issue = ParseIssue("missing-parent", concepts[id].get_location(), note, id, source_text=cell)
                    vocabulary.parse_issues.append(issue)

    def _unlink_self_referencing_roots(self, vocabulary: Vocabulary) -> None:
        """Make roots of the concepts that are their own parent, if the table marks no root in any other way."""
        concepts = vocabulary.concepts
        self._roots_reference_themselves = all(
            parents and all(parent in concepts for parent in parents) for parents in self._row_parents.values()
        ) and any(list(concept.parents) == [id] for id, concept in concepts.items())
        if not self._roots_reference_themselves:
            return
        for id, row_numbers in self.row_numbers.items():
            if list(concepts[id].parents) == [id]:
                concepts[id].parents = {}
                self._row_parents.update({row_number: [] for row_number in row_numbers})

    def _add_implied_roots(self, vocabulary: Vocabulary) -> None:
        """Add the roots of an edge list, which have no row and are named in a second parent column."""
        name_column = find_column("parent", self.table.column_names, [self._parent_column])
        if name_column is None or not all(self._row_parents.values()):
            return
        for row_number, parents in self._row_parents.items():
            if parents[0] not in vocabulary.concepts and (name := self.rows[row_number][name_column]):
                vocabulary.get_or_add_concept(parents[0], Location.from_row(row_number)).add_label(name)

    def _check_levels(self, vocabulary: Vocabulary) -> None:
        paths = self._levels.paths
        ids_by_path: dict[ConceptPath, list[str]] = defaultdict(list, {(): [""]})
        for id, row_numbers in self.row_numbers.items():
            for row_number in row_numbers:
                ids_by_path[paths[row_number]] += [id] if paths[row_number] else []
        for id, row_numbers in self.row_numbers.items():
            for row_number in row_numbers:
                path, expected_parents = paths[row_number], ids_by_path.get(paths[row_number][:-1])
                if (
                    path
                    and expected_parents
                    and set(expected_parents).isdisjoint(self._row_parents[row_number] or [""])
                ):
                    note = f"its levels read {' > '.join(path)}"
                    location = vocabulary.concepts[id].get_location()
                    issue = ParseIssue("levels-disagree", location, note, id, expected_parent_id=expected_parents[0])
                    vocabulary.parse_issues.append(issue)

    def edit_hierarchy(self, before: Vocabulary, after: Vocabulary, edits: Edits) -> None:
        self._names = after.names
        self._new_row_parents = dict(self._row_parents)
        self._delimiter, self._root_parent_value = self._find_parent_conventions()
        moves_by_child = defaultdict(list)
        for move in edits.iter_all_moves():
            moves_by_child[move.child].append(move)
        for id, moves in moves_by_child.items():
            if id in edits.new_concepts:
                cells = self.append_row(id, after.names[id], before.language)
                cells[self._parent_column] = self._format_parents(
                    id, [move.new_parent for move in moves if move.new_parent]
                )
            elif id not in edits.merged_concepts:
                self._move_rows(id, moves)
        renamed_ids = {id for id, _ in edits.corrected_labels} if self._has_parent_names else set()
        for id, row_numbers in self.row_numbers.items():
            for row_number in row_numbers:
                parents = self._new_row_parents[row_number]
                referenced_ids = self._list_referenced_ids(id, parents)
                if parents != self._row_parents[row_number] or not renamed_ids.isdisjoint(referenced_ids):
                    self.set_cell(row_number, self._parent_column, self._format_parents(id, parents))
        if self._level_columns:
            self._update_levels(before, edits, {id: moves[-1].new_parent for id, moves in moves_by_child.items()})

    def _find_parent_conventions(self) -> tuple[str, str]:
        """Return the delimiter between several parents, and the parent value of root concepts."""
        delimiter, root_value_counts = None, Counter[str]()
        for row_number, parents in self._row_parents.items():
            cell = self.rows[row_number][self._parent_column]
            if not parents:
                root_value_counts[cell] += 1
            elif len(parents) > 1 and (match := re.search(r" ?[|;,] ?", cell)):
                delimiter = delimiter or match[0]
        return delimiter or "|", max(root_value_counts, key=root_value_counts.__getitem__, default="")

    def _list_referenced_ids(self, id: str, parents: list[str]) -> list[str]:
        """Return the ids that the parent cell of the concept `id` refers to."""
        return [id] if self._roots_reference_themselves and not parents else parents

    def _format_parents(self, id: str, parents: list[str]) -> str:
        values = self._list_referenced_ids(id, parents)
        if self._has_parent_names:
            values = [self._names.get(parent, parent) for parent in values]
        return self._delimiter.join(values) or self._root_parent_value

    def _move_rows(self, id: str, moves: list[Move]) -> None:
        replacements = {move.old_parent: move.new_parent for move in moves if move.old_parent}
        added_parents = [move.new_parent for move in moves if not move.old_parent]
        remaining_rows = [number for number in self.row_numbers[id] if number not in self.cell_edits.removed_rows]
        for row_number in list(remaining_rows):
            old_parents = self._row_parents[row_number]
            new_parents = [replacements.get(parent, parent) for parent in old_parents] + added_parents
            self._new_row_parents[row_number] = list(filter(None, new_parents))
            added_parents = []
            if old_parents and not self._new_row_parents[row_number] and self._is_redundant(row_number, remaining_rows):
                remaining_rows.remove(row_number)
                self.cell_edits.removed_rows.add(row_number)

    def _is_redundant(self, row_number: int, row_numbers: list[int]) -> bool:
        """Return whether another row of the same concept has all of this row's labels, definitions and other cells."""
        indices = [index for index in self.list_other_columns(self.columns.structure) if self.rows[row_number][index]]
        other_rows = [self.rows[number] for number in row_numbers if number != row_number]
        return any(all(row[index] == self.rows[row_number][index] for index in indices) for row in other_rows)

    def iter_concept_rows(self, before: Vocabulary, after: Vocabulary) -> Iterator[ConceptRow]:
        for row in super().iter_concept_rows(before, after):
            if row.row_number is None:
                yield row
            elif row.row_number not in self.cell_edits.removed_rows:
                old_parents, new_parents = self._row_parents[row.row_number], self._new_row_parents[row.row_number]
                yield row._replace(old_parent=next(iter(old_parents), None), new_parent=next(iter(new_parents), None))

    def _update_levels(self, before: Vocabulary, edits: Edits, new_parents: dict[str, str | None]) -> None:
        """Update the level cells of moved concepts, and of the descendants whose levels agreed with their parent's."""
        old_paths = {id: self._levels.paths[numbers[0]] for id, numbers in self.row_numbers.items() if numbers}

        @cache
        def compute_path(id: str) -> ConceptPath:
            path = old_paths.get(id, (self._names.get(id, ""),))
            if not path:
                return ()
            segment = edits.corrected_labels.get((id, path[-1]), path[-1])
            if id in new_parents:
                parent = new_parents[id]
                return (*compute_path(parent), segment) if parent else (segment,)
            for parent in before.concepts[id].parents:
                if old_paths.get(parent) == path[:-1]:
                    return (*compute_path(parent), segment)
            return (*path[:-1], segment)

        self._levels.set_paths({self.row_numbers[id][0]: compute_path(id) for id in old_paths}, {})
        for id, cells in self.appended_rows.items():
            cells.update(self._levels.format_cells(compute_path(id)))


def _resolve_parent_name(name: str, ids_by_name: dict[str, list[str]], row_number: int) -> str:
    ids = ids_by_name.get(name, [name])
    if len(ids) > 1:
        raise InputError(f"Row {row_number}: the parent {name!r} could be any of {ids[:5]}. Give parents by id.")
    return ids[0]
