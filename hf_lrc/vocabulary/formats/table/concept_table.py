"""Tables with one row per concept: the label, definition and status columns that all their layouts share."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor import CellEdits
from hf_lrc.tables.column_detection import find_column, find_language_columns, normalize_column_name
from hf_lrc.text.language_tags import get_primary_language, normalize_language_tag
from hf_lrc.utils.option_names import format_option
from hf_lrc.vocabulary.edits import Edits, apply_edits
from hf_lrc.vocabulary.formats.table.base import (
    AMBIGUOUS_NULL_MARKERS,
    NULL_MARKERS,
    TableFormat,
    has_undetected_header,
    split_list_cell,
)
from hf_lrc.vocabulary.formats.table.derived_columns import ConceptRow, update_derived_columns
from hf_lrc.vocabulary.source import VocabularySource
from hf_lrc.vocabulary.types import Concept, FormatTraits, Location, Vocabulary, check_row_count

_TRUE_VALUES = {"1", "-1", "true", "t", "yes", "y", "x", "retired", "deprecated", "obsolete"}
_TRUE_VALUES |= {"ja", "j", "oui", "sí", "si", "sim", "wahr", "vrai", "verdadero"}
_FALSE_VALUES = {"", "0", "false", "f", "no", "n", "active", "current", "nat"}
_FALSE_VALUES |= {"nein", "non", "não", "nee", "falsch", "faux", "falso"}
_FALSE_VALUES |= {marker.lower() for marker in NULL_MARKERS | AMBIGUOUS_NULL_MARKERS}
_DATE = re.compile(r"\d{4}-\d\d?\b|\d\d?[./-]\d\d?[./-]\d{2,4}|\d{4}/\d\d?/\d\d?|.*\b(19|20)\d\d\b")
# Databases write these dates for "never".
_PLACEHOLDER_DATE = re.compile(r"0000-00|.*\b9999\b")
_LANGUAGE_TAG = re.compile(r"[a-z]{2}([-_]\w{2,4})?")
_REFERENCE_HEADER = re.compile(r"related|seealso|replace|successor|equivalent")


@dataclass
class ConceptColumns:
    """The column index of each role. `names`, `synonyms` and `definitions` map indices to language tags.

    Attributes:
        structure: The columns that encode the hierarchy.
        language: The column of language tags, in a table with one row per concept and language.
    """

    id: int | None = None
    structure: list[int] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)
    synonyms: dict[int, str] = field(default_factory=dict)
    definitions: dict[int, str] = field(default_factory=dict)
    deprecated: int | None = None
    language: int | None = None


class ConceptTableFormat(TableFormat):
    """A subclass sets `columns` in `select_columns`, and reads and edits the hierarchy.

    Attributes:
        row_numbers: The rows of each concept, by id.
    """

    def __init__(self, source: VocabularySource) -> None:
        super().__init__(source)
        self.columns = ConceptColumns()
        self.row_numbers: dict[str, list[int]] = defaultdict(list)
        self.appended_rows: dict[str, dict[int, str]] = {}

    @abstractmethod
    def select_columns(self) -> None:
        """Set `columns.id`, `columns.structure` and `columns.names`."""

    @abstractmethod
    def read_hierarchy(self, concepts: dict[int, Concept]) -> Vocabulary:
        """Return the vocabulary of `concepts`, which are keyed by row number and have no parents yet."""

    @abstractmethod
    def edit_hierarchy(self, before: Vocabulary, after: Vocabulary, edits: Edits) -> None:
        """Record the cell changes for moved and new concepts."""

    def make_traits(self, description: str, has_single_parent: bool = False) -> FormatTraits:
        return FormatTraits(
            description, has_single_parent=has_single_parent, has_synonym_field=bool(self.columns.synonyms)
        )

    def find_name_columns(self, excluded_columns: Iterable[int | None]) -> dict[int, str]:
        excluded = set(excluded_columns)
        return find_language_columns(
            "name", ["" if index in excluded else name for index, name in enumerate(self.table.column_names)]
        )

    def read(self) -> Vocabulary:
        check_row_count(self.table.iter_rows(), self.table.source_name)
        if has_undetected_header(self.table):
            raise self.table.build_error(
                f"Row {self.table.sample_rows[0][0]} could be a header or data.",
                f"If it is the header, add {format_option('--header')}. Otherwise add {format_option('--no-header')}.",
            )
        self.select_columns()
        columns = self.columns
        taken = {columns.id, *columns.structure, *columns.names}
        headers = ["" if index in taken else name for index, name in enumerate(self.table.column_names)]
        columns.synonyms, columns.definitions = (
            find_language_columns("synonyms", headers),
            find_language_columns("definition", headers),
        )
        columns.deprecated = find_column("retired", headers)
        columns.language = self._find_language_column(headers)
        children_columns = [index for index, name in enumerate(headers) if "child" in name.lower() or name == "nodes"]
        self.check_no_nested_records([*columns.structure, *columns.names, *columns.synonyms, *children_columns])
        self._other_columns = self.list_other_columns({columns.id, *columns.structure, *list(columns.names)[:1]})
        self.check_no_error_cells([*columns.names, *([] if columns.id is None else [columns.id])])
        vocabulary = self.read_hierarchy({number: self._read_row(number, row) for number, row in self.rows.items()})
        self.count_unused_columns(vocabulary, self.list_unused_columns())
        return vocabulary

    def _find_language_column(self, headers: list[str]) -> int | None:
        index, id_column = find_column("language", headers), self.columns.id
        if index is None or id_column is None:
            return None
        ids, tags = self.table.get_column_values(id_column), self.table.get_column_values(index)
        return index if len(set(ids)) < len(ids) and all(_LANGUAGE_TAG.fullmatch(tag) for tag in tags) else None

    def list_unused_columns(self) -> list[int]:
        columns = self.columns
        label_columns = (*columns.names, *columns.synonyms, *columns.definitions)
        return self.list_other_columns(
            {columns.id, columns.deprecated, columns.language, *columns.structure, *label_columns}
        )

    def _read_row(self, row_number: int, row: list[str]) -> Concept:
        columns, width = self.columns, self.table.column_count
        if any(row[width:]):
            raise InputError(
                f"Row {row_number} has cells past the table's {width} columns: {row[width:]!r:.80}. "
                "Quote any term that contains the delimiter."
            )
        concept = Concept("" if columns.id is None else row[columns.id], Location.from_row(row_number))
        row_language = "" if columns.language is None else normalize_language_tag(row[columns.language])
        for index, language in columns.names.items():
            concept.add_label(row[index], language or row_language)
        for index, language in columns.synonyms.items():
            for text in _split_synonyms(row[index]):
                concept.add_label(text, language or row_language, "alternative")
        for index, language in columns.definitions.items():
            if row[index] and row[index] not in NULL_MARKERS:
                concept.definitions[language.lower() or row_language] = row[index]
        if columns.deprecated is not None:
            concept.deprecated = self._parse_deprecated(row[columns.deprecated], row_number, columns.deprecated)
        concept.other_cells = tuple(row[index] for index in self._other_columns)
        return concept

    def _parse_deprecated(self, cell: str, row_number: int, column_index: int) -> bool:
        value, header = cell.lower().removesuffix(".0"), self.get_header(column_index)
        if value in _FALSE_VALUES or _PLACEHOLDER_DATE.match(value):
            return False
        if value in _TRUE_VALUES or _DATE.match(value) or "date" in normalize_column_name(header) and value.isdecimal():
            return True
        raise InputError(
            f"Row {row_number}: expected yes, no, a date or an empty cell in the column {header!r}, but got "
            f"{cell!r:.60}. Correct the cell, or rename the column to have it ignored."
        )

    def plan_cell_edits(self, vocabulary: Vocabulary, edits: Edits) -> CellEdits:
        edited_vocabulary = apply_edits(vocabulary, edits)
        self.cell_edits.removed_rows.update(edits.removed_rows)
        for removed_id in edits.merged_concepts:
            self.cell_edits.removed_rows.update(self.row_numbers[removed_id])
        self.edit_hierarchy(vocabulary, edited_vocabulary, edits)
        self._correct_labels(vocabulary, edits)
        concept_rows = list(self.iter_concept_rows(vocabulary, edited_vocabulary))
        derived_columns = update_derived_columns(
            self, self.list_derivable_columns(), concept_rows, vocabulary, edited_vocabulary
        )
        for removed_id, retained_id in edits.merged_concepts.items():
            self._merge_rows(removed_id, retained_id, vocabulary, derived_columns)
        self._edit_synonyms(vocabulary, edits)
        return self.cell_edits

    def list_derivable_columns(self) -> list[int]:
        """Return the columns that may repeat information from the hierarchy, such as a path or a depth."""
        return self.list_unused_columns()

    def iter_concept_rows(self, before: Vocabulary, after: Vocabulary) -> Iterator[ConceptRow]:
        for id, parents in after.hierarchy.parents.items():
            old_parent, new_parent = next(iter(before.hierarchy.parents.get(id, ())), None), next(iter(parents), None)
            for row_number in self.row_numbers.get(id, ()):
                yield ConceptRow(id, old_parent, new_parent, row_number)
            if id in self.appended_rows:
                yield ConceptRow(id, None, new_parent, appended_cells=self.appended_rows[id])

    def append_row(self, id: str, name: str, language: str) -> dict[int, str]:
        """Append a row with the id and the name of a concept, and return its cells for the caller to complete."""
        cells = {} if self.columns.id is None else {self.columns.id: id}
        cells |= dict.fromkeys(_select_language_columns(self.columns.names, language)[:1], name)
        self.cell_edits.appended_rows.append(cells)
        self.appended_rows[id] = cells
        return cells

    def _correct_labels(self, vocabulary: Vocabulary, edits: Edits) -> None:
        name_columns = _select_language_columns(self.columns.names, vocabulary.language)
        for (id, text), corrected_text in edits.corrected_labels.items():
            for row_number in self.row_numbers[id]:
                for index in name_columns:
                    if self.rows[row_number][index].split() == text.split():
                        self.set_cell(row_number, index, corrected_text)

    def _merge_rows(self, removed_id: str, retained_id: str, vocabulary: Vocabulary, derived_columns: set[int]) -> None:
        """Copy the cells of a duplicate into the empty cells of the retained row. Synonyms are united."""
        name = vocabulary.names[removed_id]
        self._check_not_referenced(removed_id, name)
        for removed_number in self.row_numbers[removed_id]:
            for index in self.list_other_columns({self.columns.id, *self.columns.structure, *derived_columns}):
                cell = self.rows[removed_number][index]
                if not cell or index in self.columns.names and cell.split() == name.split():
                    continue
                if not self.row_numbers[retained_id]:
                    raise InputError(
                        f"The duplicate on row {removed_number} has cells that no other row can take. Merge it by hand."
                    )
                retained_number = self.row_numbers[retained_id][0]
                retained_cell = self.get_cell(retained_number, index)
                if index in self.columns.synonyms:
                    self._set_synonyms(retained_number, index, _split_synonyms(retained_cell) + _split_synonyms(cell))
                elif not retained_cell:
                    self.set_cell(retained_number, index, cell)
                elif retained_cell != cell and index != self.columns.deprecated:
                    raise InputError(
                        f"Row {removed_number} cannot be merged into row {retained_number}: {self.get_header(index)!r} "
                        f"is {cell!r:.60} in one and {retained_cell!r:.60} in the other. Make them equal, or clear one."
                    )

    def _check_not_referenced(self, id: str, name: str) -> None:
        for index in self.list_unused_columns():
            if _REFERENCE_HEADER.search(normalize_column_name(self.get_header(index))):
                for row_number, row in self.rows.items():
                    if id in re.split(r"[\s|;,]+", row[index]):
                        raise InputError(
                            f"{name!r} cannot be removed, because {self.get_header(index)!r} on row {row_number} "
                            f"refers to its id {id}. Change that cell first."
                        )

    def _edit_synonyms(self, vocabulary: Vocabulary, edits: Edits) -> None:
        column_indices = _select_language_columns(self.columns.synonyms, vocabulary.language)
        for id in {id for id, _ in (*edits.removed_labels, *edits.corrected_labels)}:
            for row_number in self.row_numbers[id]:
                for index in column_indices:
                    synonyms = _split_synonyms(self.get_cell(row_number, index))
                    retained = [text for text in synonyms if (id, text) not in edits.removed_labels]
                    self._set_synonyms(
                        row_number, index, [edits.corrected_labels.get((id, text), text) for text in retained]
                    )
        for id, text in edits.new_labels:
            if not column_indices or not (self.row_numbers[id] or id in self.appended_rows):
                raise InputError(
                    f"The table has no cell for the synonym {text!r}. Add a synonyms column, or the missing row."
                )
            index = column_indices[0]
            if id in self.appended_rows:
                cells = self.appended_rows[id]
                cells[index] = self._get_synonym_delimiter(index).join([*_split_synonyms(cells.get(index, "")), text])
            else:
                row_number = self.row_numbers[id][0]
                self._set_synonyms(row_number, index, [*_split_synonyms(self.get_cell(row_number, index)), text])

    def _set_synonyms(self, row_number: int, column_index: int, synonyms: list[str]) -> None:
        if synonyms != _split_synonyms(self.get_cell(row_number, column_index)):
            delimiter = self._get_synonym_delimiter(column_index)
            self.set_cell(row_number, column_index, delimiter.join(dict.fromkeys(synonyms)))

    def _get_synonym_delimiter(self, column_index: int) -> str:
        match = re.search(r" ?[|;\n] ?", "".join(self.table.get_column_values(column_index)))
        return match[0] if match else "|"


def _split_synonyms(cell: str) -> list[str]:
    if cell in NULL_MARKERS:
        return []
    return split_list_cell(cell, "|;\n")


def _select_language_columns(tags: dict[int, str], language: str) -> list[int]:
    """Return the columns that hold text in `language`: the exact tag first, and untagged columns last."""
    indices = [
        index for index, tag in tags.items() if get_primary_language(tag) in ("", get_primary_language(language))
    ]
    return sorted(indices, key=lambda index: (tags[index].lower() != language, not tags[index]))
