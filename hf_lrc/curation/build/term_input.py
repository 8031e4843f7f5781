"""Reads the input of `build`: a term list, or a table that `build` wrote."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.term_table import Term, parse_term, read_terms
from hf_lrc.tables.text_file import get_extension
from hf_lrc.tables.writers import escape_surrogates
from hf_lrc.text.normalization import normalize_term
from hf_lrc.vocabulary.formats.table.build_table import BuildTableFormat
from hf_lrc.vocabulary.source import RDF_EXTENSIONS, VocabularySource, is_directory
from hf_lrc.vocabulary.term_rows import TermRow
from hf_lrc.vocabulary.types import MAX_LABEL_LENGTH

log = logging.getLogger(__name__)

MAX_TERM_COUNT = 20_000


def read_terms_or_rows(source: Any, options: ReadOptions, root: str | None) -> tuple[list[Term], list[TermRow]]:
    """Read `source`, and return either its terms or, if it is a table from `build`, its rows. The other list is empty.

    The terms have distinct texts, and `root` is the first.

    Raises:
        InputError: If `source` or `root` is invalid, or there are no terms or more than `MAX_TERM_COUNT`.
    """
    if isinstance(source, Iterator):
        source = list(source)
    is_file = isinstance(source, str | os.PathLike) and not is_directory(source)
    if is_file and get_extension(source) in (*RDF_EXTENSIONS, ".obo"):
        raise InputError(
            f"Expected a list of terms, but {source} is a vocabulary. Pass a text file with one term per line. To "
            "extend or check an existing hierarchy, use `hf-lrc place` or `hf-lrc audit`."
        )
    if is_file or _is_in_memory_table(source):
        opened_source = VocabularySource(source, options)
        if _is_build_table(opened_source):
            return [], _read_reviewed_rows(opened_source, root)
        if is_file:
            source = opened_source.file  # standard input can be read only once
    terms = _merge_repeated_terms(read_terms(source, options))
    if not 0 < len(terms) <= MAX_TERM_COUNT:
        raise InputError(
            f"Expected from 1 to {MAX_TERM_COUNT:,} terms, but got {len(terms):,}. For a longer list, build a "
            "hierarchy of the most general terms, and add the others with `hf-lrc place`."
        )
    return terms if root is None else _move_root_to_front(terms, root), []


def _is_in_memory_table(source: object) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(item, Mapping) for item in source)
    return isinstance(source, Mapping) or hasattr(source, "columns") or hasattr(source, "features")


def _is_build_table(source: VocabularySource) -> bool:
    with suppress(InputError):  # `read_terms` reports what is wrong with a term list
        return BuildTableFormat.detect(source)
    return False


def _read_reviewed_rows(source: VocabularySource, root: str | None) -> list[TermRow]:
    hint = "To build a new hierarchy from its terms, add --columns term."
    if root is not None:
        raise InputError(f"{source.name} is a table from `build`, so --root does not apply. Remove it. {hint}")
    rows = BuildTableFormat(source).read_rows()
    if not rows:
        raise InputError(f"Expected terms in {source.name}, but it has only a header.")
    log.info("%s is a table from `build`, so its parents and decisions are kept. %s", source.name, hint)
    return rows


def _merge_repeated_terms(terms: Iterable[Term]) -> list[Term]:
    """Return one term for each text that is not blank, with the definitions of all its occurrences."""
    occurrences: dict[str, list[Term]] = {}
    for term in terms:
        if len(term.text) > MAX_LABEL_LENGTH:
            raise InputError(
                f"Expected one term per line or row, but {term.text!r:.60} has {len(term.text):,} characters. "
                "Check that this is the right file."
            )
        if text := escape_surrogates(" ".join(term.text.split())):
            occurrences.setdefault(text, []).append(term)
    merged_terms = []
    for text, repeats in occurrences.items():
        definitions = list(dict.fromkeys(term.definition for term in repeats if term.definition))
        if len(definitions) > 1:
            log.warning(
                "%r has %d definitions, and becomes one concept. To keep its senses apart, add a qualifier in "
                "parentheses to each.",
                text,
                len(definitions),
            )
        merged_terms.append(Term(text, escape_surrogates(" / ".join(definitions)), repeats[0].error_message))
    return merged_terms


def _move_root_to_front(terms: list[Term], root: str) -> list[Term]:
    """Put the term that is `root`, in any case, first. Add `root` if there is no such term."""
    root_term = parse_term(root)
    if root_term.error_message:
        raise InputError(f"Expected --root to be a term, but {root_term.error_message}")
    matches = [term for term in terms if normalize_term(term.text) == normalize_term(root) and not term.error_message]
    if not matches:
        log.warning("The root %r is not in the list, so it is added.", root_term.text)
    root_term = min(matches, key=lambda term: term.text != root_term.text, default=root_term)
    return [root_term, *(term for term in terms if term.text != root_term.text)]
