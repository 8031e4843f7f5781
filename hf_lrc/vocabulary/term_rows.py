"""A hierarchy as one row for each term, which is the table that `build` writes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.types import PATH_SEPARATOR, FormatTraits, Vocabulary


class TermRow(NamedTuple):
    """One term. The fields are the columns of the table.

    Attributes:
        parent: A preferred term, or "" for a top concept. A synonym repeats the `parent` and `path` of its concept.
        score: The probability that `synonym_of` is correct if that is set, and otherwise that `parent` is.
        synonym_of: The preferred term, if `term` is an alternative label.
    """

    term: str
    parent: str = ""
    score: float | None = None
    path: str = ""
    synonym_of: str = ""
    definition: str = ""
    note: str = ""
    accept: str = ""


def arrange_rows(rows: Sequence[TermRow]) -> list[TermRow]:
    """Return `rows` in depth-first order with their paths. Siblings are sorted, and synonyms follow their concept.

    Raises:
        InputError: If the parents form a cycle.
    """
    child_rows, synonym_rows = defaultdict(list), defaultdict(list)
    for row in sorted(rows, key=lambda row: row.term.casefold()):
        if row.synonym_of:
            synonym_rows[row.synonym_of].append(row)
        else:
            child_rows[row.parent].append(row)
    arranged_rows = []
    stack = [row._replace(path=row.term) for row in reversed(child_rows.pop("", []))]
    while stack:
        row = stack.pop()
        arranged_rows += [row, *(other._replace(parent=row.parent, path=row.path) for other in synonym_rows[row.term])]
        children = reversed(child_rows.pop(row.term, []))
        stack += [child._replace(path=row.path + PATH_SEPARATOR + child.term) for child in children]
    if child_rows:
        raise _build_cycle_error({row.term: row.parent for siblings in child_rows.values() for row in siblings})
    return arranged_rows


def _build_cycle_error(parent_by_term: dict[str, str]) -> InputError:
    """Return the error for terms that have no top concept among their ancestors."""
    visited_terms: dict[str, int] = {}
    term = next(iter(parent_by_term))
    while term not in visited_terms:
        visited_terms[term] = len(visited_terms)
        term = parent_by_term[term]
    cycle = " is under ".join(map(repr, [*list(visited_terms)[visited_terms[term] :], term]))
    return InputError(f"Expected a tree, but the parents form a cycle: {cycle:.400}. Change or clear one `parent`.")


def build_vocabulary(rows: Iterable[TermRow], language: str = "") -> Vocabulary:
    """Return the vocabulary of `rows`. The id of each concept is its preferred term."""
    traits = FormatTraits("a table from `build`", has_single_parent=True, has_synonym_field=True)
    vocabulary = Vocabulary(traits, language=language)
    for row in rows:
        concept = vocabulary.get_or_add_concept(row.synonym_of or row.term)
        concept.add_label(row.term, kind="alternative" if row.synonym_of else "preferred")
        if row.definition:
            concept.definitions.setdefault("", row.definition)
        if row.parent:
            concept.parents[row.parent] = "broader"
    return vocabulary
