"""The table that `build` writes, with the decisions and corrections of its reviewer."""

from functools import cached_property

from hf_lrc.errors import InputError
from hf_lrc.tables.accept_column import parse_accept_cell
from hf_lrc.tables.cell_editor import CellEdits
from hf_lrc.tables.column_detection import normalize_column_name
from hf_lrc.vocabulary.edits import Edits, apply_edits
from hf_lrc.vocabulary.formats.table.base import TableFormat
from hf_lrc.vocabulary.source import VocabularySource
from hf_lrc.vocabulary.term_rows import TermRow, arrange_rows, build_vocabulary
from hf_lrc.vocabulary.types import PATH_SEPARATOR, Location, Vocabulary, check_row_count

REVIEWED_NOTE = "changed in review"


def _find_columns(column_names: list[str]) -> dict[str, int]:
    """Return the index of each field of `TermRow` that the table has."""
    headers = [normalize_column_name(name) for name in column_names]
    return {name: headers.index(key) for name in TermRow._fields if (key := normalize_column_name(name)) in headers}


def _has_changed_parent(row: TermRow) -> bool:
    """Return whether `parent` differs from the parent in `path`, which is the one that `build` proposed."""
    name = row.synonym_of or row.term
    if not row.parent:
        return row.path not in ("", name)
    if not row.path or row.path.split(PATH_SEPARATOR)[-2:-1] == [row.parent]:
        return False
    # A term may itself contain the separator.
    return not (PATH_SEPARATOR + row.path).endswith(PATH_SEPARATOR.join(["", row.parent, name]))


def _parse_score(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


class BuildTableFormat(TableFormat):
    """One row for each term. A row stands unless `accept` is `no`, which undoes its link or its merge."""

    name = "build"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if not source.is_table or source.options.columns or source.relation:
            return False
        columns = set(_find_columns(source.table.column_names))
        # The output of `place` has the same required columns, and several rows for each term.
        has_ranks = "rank" in map(normalize_column_name, source.table.column_names)
        has_review_columns = {"score", "path", "accept"} <= columns and not has_ranks
        return {"term", "parent"} <= columns and ("synonym_of" in columns or has_review_columns)

    @cached_property
    def _columns(self) -> dict[str, int]:
        columns = _find_columns(self.table.column_names)
        if not {"term", "parent"} <= set(columns):
            raise self.table.build_error("Expected the columns `term` and `parent`.", "Keep the header of the table.")
        return columns

    @cached_property
    def _row_numbers(self) -> dict[str, int]:
        """The row number of each term."""
        check_row_count(self.table.iter_rows(), self.table.source_name)
        self.check_no_error_cells([self._columns["term"], self._columns["parent"]])
        row_numbers: dict[str, int] = {}
        for row_number, cells in self.rows.items():
            term = " ".join(cells[self._columns["term"]].split())
            if not term or any(cells[self.table.column_count :]):
                if any(cells):
                    raise InputError(
                        f"Expected a term and no cells past the header in row {row_number} of {self.source.name}, but "
                        f"got {cells!r:.120}. Correct or delete the row."
                    )
            elif row_numbers.setdefault(term, row_number) != row_number:
                raise InputError(
                    f"Expected one row for each term in {self.source.name}, but {term!r:.60} is in rows "
                    f"{row_numbers[term]} and {row_number}. Delete one, or add a qualifier in parentheses."
                )
        return row_numbers

    def read_rows(self) -> list[TermRow]:
        """Return the rows after the review, as `arrange_rows` does.

        A parent that is no term of the table, in any case, becomes a top concept.
        """
        rows = {term: self._read_row(row_number) for term, row_number in self._row_numbers.items()}
        term_by_key = {term.casefold(): term for term in reversed(rows)}
        for row in list(rows.values()):
            if (reference := row.synonym_of or row.parent) and reference not in rows:
                term = term_by_key.setdefault(reference.casefold(), reference)
                rows.setdefault(term, TermRow(term, note=REVIEWED_NOTE))
                rows[row.term] = row._replace(synonym_of=term) if row.synonym_of else row._replace(parent=term)
        resolved_rows = []
        for row in rows.values():
            parent = self._resolve_synonym(row.parent, rows)
            synonym_of = self._resolve_synonym(row.synonym_of, rows)
            if synonym_of and self._is_moved_synonym(row, rows[synonym_of]):
                raise InputError(
                    f"Row {self._row_numbers[row.term]} of {self.source.name} changes the parent of {row.term!r:.60}, "
                    f"which is a synonym of {synonym_of!r:.60}. Change the parent in the row of that term, or clear "
                    "`synonym_of` to make this term a concept."
                )
            resolved_rows.append(row._replace(parent=parent, synonym_of=synonym_of))
        return arrange_rows(resolved_rows)

    def _read_row(self, row_number: int) -> TermRow:
        """Return one row with its decision applied."""
        cells = {name: " ".join(self.rows[row_number][index].split()) for name, index in self._columns.items()}
        score = _parse_score(cells.pop("score", ""))
        row = TermRow(cells.pop("term"), **cells, score=score)
        if parse_accept_cell(row.accept, row_number, self.source.name) is False:
            parent = row.parent if row.synonym_of or _has_changed_parent(row) else ""
            return row._replace(parent=parent, synonym_of="", score=None, note=REVIEWED_NOTE, accept="")
        return row._replace(score=None, note=REVIEWED_NOTE) if _has_changed_parent(row) else row

    def _resolve_synonym(self, term: str, rows: dict[str, TermRow]) -> str:
        """Return the preferred term of `term`, following `synonym_of` repeatedly."""
        visited_terms = set()
        while term in rows and rows[term].synonym_of:
            if term in visited_terms:
                raise InputError(
                    f"Row {self._row_numbers[term]} of {self.source.name} makes {term!r:.60} a synonym of itself. "
                    "Clear `synonym_of` in the row of the preferred term."
                )
            visited_terms.add(term)
            term = rows[term].synonym_of
        return term

    @staticmethod
    def _is_moved_synonym(row: TermRow, preferred_row: TermRow) -> bool:
        """Return whether the reviewer gave a synonym that `build` proposed a parent that its concept does not have."""
        was_proposed = (PATH_SEPARATOR + row.path).endswith(PATH_SEPARATOR + row.synonym_of)
        return was_proposed and _has_changed_parent(row) and row.parent not in ("", preferred_row.parent)

    def read(self) -> Vocabulary:
        vocabulary = build_vocabulary(self.read_rows())
        for term, concept in vocabulary.concepts.items():
            if term in self._row_numbers:
                concept.location = Location.from_row(self._row_numbers[term])
        self.count_unused_columns(vocabulary, self.list_other_columns(self._columns.values()))
        return vocabulary

    def plan_cell_edits(self, vocabulary: Vocabulary, edits: Edits) -> CellEdits:
        old_rows = {row.term: row for row in self.read_rows()}
        new_rows = {row.term: row for row in _list_rows(apply_edits(vocabulary, edits))}
        corrections = {text: corrected_text for (_, text), corrected_text in edits.corrected_labels.items()}
        for term, row_number in self._row_numbers.items():
            old_row, new_row = old_rows[term], new_rows.pop(corrections.get(term, term), None)
            if new_row is None:
                self.cell_edits.removed_rows.add(row_number)
            elif (new_row.term, new_row.path) != (old_row.term, old_row.path):
                cells = self._get_structure_cells(new_row)
                if (new_row.parent, new_row.synonym_of) != (old_row.parent, old_row.synonym_of):
                    cells |= {"score": "", "note": "", "accept": "yes"}
                elif not old_row.accept:  # a `no` would undo the link again, now that `path` agrees with `parent`
                    cells["accept"] = ""
                for name in cells.keys() & self._columns.keys():
                    self.set_cell(row_number, self._columns[name], cells[name])
        for row in new_rows.values():
            cells = self._get_structure_cells(row)
            self.cell_edits.appended_rows.append(
                {self._columns[name]: cells[name] for name in cells & self._columns.keys()}
            )
        return self.cell_edits

    @staticmethod
    def _get_structure_cells(row: TermRow) -> dict[str, str]:
        return {"term": row.term, "parent": row.parent, "path": row.path, "synonym_of": row.synonym_of}


def _list_rows(vocabulary: Vocabulary) -> list[TermRow]:
    """Return a row for each label of `vocabulary`."""
    rows: dict[str, TermRow] = {}
    for id, name in vocabulary.names.items():
        parent = next((vocabulary.names[parent_id] for parent_id in vocabulary.hierarchy.parents[id]), "")
        for row in (TermRow(name, parent), *(TermRow(text, synonym_of=name) for text in vocabulary.other_labels(id))):
            if rows.setdefault(row.term, row) is not row:
                raise InputError(
                    f"The table has one row for each term, so it cannot have {row.term!r:.60} twice. Add a qualifier "
                    "in parentheses, or clear `accept` in that row of the review."
                )
    return arrange_rows(list(rows.values()))
