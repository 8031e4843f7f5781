"""The `apply` function."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack

from hf_lrc.curation.apply.hierarchy_planner import HierarchyEditPlanner
from hf_lrc.curation.apply.mapping_output import plan_mapping_edits, select_edited_format
from hf_lrc.curation.apply.mapping_planner import format_mapping, plan_mappings
from hf_lrc.curation.apply.pair_planner import PairTableEditPlanner
from hf_lrc.curation.apply.planner import EditPlanner
from hf_lrc.curation.apply.review import AcceptedReviewRow, prefix_row_errors, read_review
from hf_lrc.curation.apply.rule_planner import SynonymRuleEditPlanner
from hf_lrc.curation.match.export import export_mappings
from hf_lrc.curation.match.inputs import MatchInput, MatchReadKeywords, read_match_input, read_target
from hf_lrc.curation.match.mappings import Mapping, Namespaces
from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.text_file import is_content_line
from hf_lrc.utils.atomic_write import PathLike, check_output_paths
from hf_lrc.utils.overwrite import OverwriteGuard
from hf_lrc.vocabulary.edits import apply_edits
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.loading import check_relation_name, open_source, open_vocabulary, read_in_language
from hf_lrc.vocabulary.saving import check_output_path, list_output_files, save_vocabulary
from hf_lrc.vocabulary.source import VocabularyInput, list_input_files
from hf_lrc.vocabulary.types import Vocabulary

log = logging.getLogger(__name__)


def apply(
    vocabulary: VocabularyInput,
    reviewed: object,
    output: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    language: str | None = None,
    stated: str | None = None,
    review_encoding: str | None = None,
    review_sheet: str | None = None,
    target: "VocabularyInput | Vocabulary | None" = None,
    target_language: str | None = None,
    target_stated: str | None = None,
    source_namespace: str | None = None,
    target_namespace: str | None = None,
    **read_options: Unpack[MatchReadKeywords],
) -> list[str]:
    """Write a copy of a vocabulary with the accepted rows of a review applied.

    Args:
        vocabulary: The file or directory that was reviewed, or a data frame or a list of rows. For `match`, its
            source vocabulary.
        reviewed: The output of `audit`, `place`, `suggest` or `match` with `yes` in `accept`: a file, a data frame or
            dicts.
        output: A file with the vocabulary's extension, a directory for a directory, or a `.ru` file for the edits of
            an RDF vocabulary as SPARQL Update. The mappings of `match` are added to a copy of an RDF vocabulary, or
            written on their own to `NAME.sssom.tsv` or, for any other vocabulary, to `NAME.ttl`.
        overwrite: Replace `output` even if it is not an unchanged output of `apply`.
        language: The language that was reviewed.
        stated: The relation of every row in a table of pairs, such as `broader`.
        review_encoding: The encoding of a review that is not UTF-8.
        review_sheet: The sheet of a review in a workbook with several tables.
        target: The target vocabulary of `match`. If given, each object is checked, or looked up by its label.
        target_language: The same as `language`, for `target`.
        target_stated: The same as `stated`, for `target`.
        source_namespace: The IRI that precedes the ids of `vocabulary` in mappings, if they are not IRIs.
        target_namespace: The same as `source_namespace`, for the objects of the mappings.
        **read_options: The fields of `ReadOptions` apply to `vocabulary`, and with the prefix `target_` to `target`.

    Returns:
        A description of each change.

    Raises:
        InputError: If any accepted row cannot be applied. Nothing is written in that case.

    Example:
        >>> review = [{"term": "Saws", "parent": "Tools", "accept": "yes"}]
        >>> apply(["Tools > Hammers"], review, "categories.csv")
        ["Added 'Saws' under 'Tools'"]
    """
    if isinstance(vocabulary, Vocabulary):
        raise InputError("Expected the vocabulary's file, whose other content is to be kept. Give its path.")
    keywords: dict[str, Any] = dict(read_options)
    target_options = ReadOptions.pop_from(keywords, "target_")
    options = ReadOptions(**keywords)
    namespaces = Namespaces(source_namespace, target_namespace)
    namespaces.check_values()
    command, rows = read_review(reviewed, review_encoding, review_sheet)
    if all(row.get_cell("stated") != stated for row in rows):  # otherwise it may be a custom model's label
        check_relation_name(stated)
    check_relation_name(target_stated)
    if command == "match":
        source = read_match_input(vocabulary, "source", options, language, stated)
        if target is not None:
            check_output_paths(reads=list_input_files(target), writes=[output])
            target = read_target(target, target_options, target_language, target_stated, source.vocabulary)
        with _prefix_errors():
            mappings = plan_mappings(rows, source.vocabulary, target)
        _write_mappings(mappings, vocabulary, source, reviewed, output, overwrite, namespaces)
        changes = list(map(format_mapping, mappings))
    elif target is not None or any(namespaces):
        raise InputError(
            f"Expected a review from match with --target or a namespace, but got one from {command}. Omit the option."
        )
    else:
        check_output_path(vocabulary, output, [reviewed])
        overwrite_guard = OverwriteGuard("apply", list_output_files(vocabulary, output), overwrite)
        if command == "suggest" and _is_empty_text_file(vocabulary, options):  # a new synonyms file
            vocabulary_format = open_vocabulary(vocabulary, replace(options, form="solr"))
            before = vocabulary_format.read()
        else:
            vocabulary_format = open_vocabulary(vocabulary, options, stated)
            before = read_in_language(vocabulary_format, language)
        changes = _apply_rows(rows, vocabulary_format, before, output, overwrite_guard)
    if not rows:
        log.warning("No row has yes in `accept`, so %s has no changes.", output)
    return changes


@contextmanager
def _prefix_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Nothing was written. {error}") from None


def _is_empty_text_file(vocabulary: VocabularyInput, options: ReadOptions) -> bool:
    source = open_source(vocabulary, options)
    return source.is_plain_text and not any(map(is_content_line, source.sample_lines))


def _write_mappings(
    mappings: list[Mapping],
    vocabulary: VocabularyInput,
    source: MatchInput,
    reviewed: object,
    output: PathLike,
    overwrite: bool,
    namespaces: Namespaces,
) -> None:
    vocabulary_format = select_edited_format(source, output)
    if vocabulary_format is None:
        check_output_paths(reads=[*list_input_files(vocabulary), reviewed], writes=[output])
        with OverwriteGuard("apply", [output], overwrite).record_writes():
            export_mappings(output, mappings, namespaces)
        return
    check_output_path(vocabulary, output, [reviewed])
    overwrite_guard = OverwriteGuard("apply", list_output_files(vocabulary, output), overwrite)
    with _prefix_errors(), overwrite_guard.record_writes():
        edits = plan_mapping_edits(mappings, namespaces.target)
        save_vocabulary(vocabulary_format, source.vocabulary, edits, output)


def _apply_rows(
    rows: list[AcceptedReviewRow],
    vocabulary_format: VocabularyFormat,
    before: Vocabulary,
    output: PathLike,
    overwrite_guard: OverwriteGuard,
) -> list[str]:
    """Apply the rows of `audit`, `place` or `suggest`, and return the description of each change."""
    with _prefix_errors():
        planner = _plan_edits(before, vocabulary_format, rows)
        after = apply_edits(before, planner.edits)
        _check_no_new_cycles(before, after)
        with overwrite_guard.record_writes():
            save_vocabulary(vocabulary_format, before, planner.edits, output)
    for id, parents in before.hierarchy.parents.items():
        if parents and not after.hierarchy.parents.get(id) and id not in planner.edits.merged_concepts:
            log.info("%r now has no parent.", before.names[id])
    return planner.changes


def _plan_edits(
    vocabulary: Vocabulary, vocabulary_format: VocabularyFormat, rows: list[AcceptedReviewRow]
) -> EditPlanner:
    planner: EditPlanner
    if vocabulary.traits.has_rules:
        planner = SynonymRuleEditPlanner(vocabulary)
    elif vocabulary.pairs:
        planner = PairTableEditPlanner(vocabulary)
    else:
        planner = HierarchyEditPlanner(vocabulary, vocabulary_format)
    for row in rows:
        with prefix_row_errors(row):
            planner.add_review_row(row)
    planner.finish()
    return planner


def _check_no_new_cycles(before: Vocabulary, after: Vocabulary) -> None:
    """Raise `InputError` if an edit adds a link that is part of a cycle. Existing cycles are allowed."""
    cycle_indices = {id: index for index, cycle in enumerate(after.hierarchy.cycles) for id in cycle}
    for id, parents in after.hierarchy.parents.items():
        for parent in parents:
            is_in_cycle = parent == id or id in cycle_indices and cycle_indices.get(parent) == cycle_indices[id]
            if is_in_cycle and parent not in before.hierarchy.parents.get(id, ()):
                raise InputError(
                    f"Putting {after.names[id]!r} under {after.names[parent]!r} would make a cycle. "
                    "Choose a parent that is not one of its descendants."
                )
