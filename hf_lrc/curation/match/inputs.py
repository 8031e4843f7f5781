"""Reads the two vocabularies of `match` with all their concepts, and resolves their languages."""

import logging
from collections import Counter
from dataclasses import fields
from functools import cached_property
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import Columns, find_column
from hf_lrc.tables.header_detection import get_cell_texts
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.tables.term_table import read_terms
from hf_lrc.text.language_detection import detect_language
from hf_lrc.text.language_tags import check_language_tag, get_primary_language
from hf_lrc.utils.option_names import use_option_prefix
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.loading import (
    build_detection_error,
    detect_format,
    list_option_hints,
    open_source,
    open_vocabulary,
    select_language,
)
from hf_lrc.vocabulary.source import VocabularyInput, VocabularySource
from hf_lrc.vocabulary.types import FormatTraits, Location, Vocabulary

log = logging.getLogger(__name__)

MAX_MATCHED_CONCEPTS = 200_000
# If fewer concepts have a label in the selected language, the multilingual models are used.
_MIN_LANGUAGE_COVERAGE = 0.95
_TARGET_OPTIONS = (*(field.name.replace("_", "-") for field in fields(ReadOptions)), "language", "stated")


class MatchReadKeywords(ReadKeywords, total=False):
    """The reading options of the source vocabulary, and with the prefix `target_` those of the target."""

    target_columns: Columns
    target_encoding: str | None
    target_delimiter: str | None
    target_header: bool | None
    target_sheet: str | None
    target_form: str | None
    target_path_separator: str | None


class AllLanguageVocabulary(Vocabulary):
    """A vocabulary whose `names` and `hierarchy` also cover the concepts with no preferred label in `language`."""

    @cached_property
    def names(self) -> dict[str, str]:
        """The preferred label of each concept: in `language`, else in English, else in the most common language."""
        languages = [
            self.language,
            "en",
            *sorted(self.language_counts, key=lambda tag: (-self.language_counts[tag], tag)),
        ]
        names = {}
        for id, concept in self.concepts.items():
            label_lists = (concept.get_labels(language) for language in languages)
            name = next((labels[0].text for labels in label_lists if labels and labels[0].kind == "preferred"), None)
            if name and not concept.deprecated:
                names[id] = name
        return names

    def _count_skipped(self) -> Counter[str]:
        """Count only concepts and records, since `match` uses synonyms and labels in other languages."""
        unused_count = len(self.concepts) - len(self.names)
        return self.skipped + Counter({"retired or unlabelled concepts": unused_count})


def include_all_languages(vocabulary: Vocabulary) -> AllLanguageVocabulary:
    """Return a view of the same concepts that omits none for lack of a label in the selected language."""
    return AllLanguageVocabulary(**{field.name: getattr(vocabulary, field.name) for field in fields(vocabulary)})


class MatchInput(NamedTuple):
    """A vocabulary and the format of its file, which is None for a flat list and for a `Vocabulary` argument."""

    vocabulary: AllLanguageVocabulary
    vocabulary_format: VocabularyFormat | None


def read_match_input(
    source: "VocabularyInput | Vocabulary",
    role: str,
    options: ReadOptions,
    language: str | None,
    stated: str | None = None,
    preferred_language: str = "",
) -> MatchInput:
    """Read a vocabulary or a flat list, and log a summary.

    Args:
        source: Anything that `read_vocabulary` accepts, a term list, or a table of ids and labels.
        role: `source` or `target`, for messages.
        options: The reading options.
        language: The user's language option. The vocabulary must have labels in it.
        stated: The relation of every row in a table of pairs.
        preferred_language: The language to select if `language` is None and most concepts have a label in it.

    Raises:
        InputError: If `source` is unreadable, or has no concepts or more than `MAX_MATCHED_CONCEPTS`.
    """
    check_language_tag(language)
    name = f"the {role} vocabulary"
    vocabulary_format = None
    if isinstance(source, Vocabulary):
        vocabulary, language = source, language or source.language or None
    elif isinstance(source, list | tuple) and not source:
        raise InputError(f"Expected concepts in {name}, but got an empty list.")
    else:
        is_pair_list = isinstance(source, list | tuple) and isinstance(source[0], list | tuple)
        opened_source = open_source(source, options, stated)
        vocabulary_format = open_vocabulary(source, options, stated) if is_pair_list else detect_format(opened_source)
        vocabulary = vocabulary_format.read() if vocabulary_format else _read_flat_list(source, opened_source)
        name = opened_source.name if opened_source.files else name
    preferred_count = vocabulary.language_counts[get_primary_language(preferred_language)]
    if language is None and preferred_language and 2 * preferred_count > len(vocabulary.concepts):
        language = preferred_language
    vocabulary = include_all_languages(select_language(vocabulary, language, name))
    if not 0 < len(vocabulary.names) <= MAX_MATCHED_CONCEPTS:
        advice = "Match one subtree at a time." if vocabulary.names else "Give a hierarchy or a list of terms."
        raise InputError(
            f"Expected from 1 to {MAX_MATCHED_CONCEPTS:,} concepts in {name}, but it has {len(vocabulary.names):,}. "
            f"{vocabulary.format_summary()} {advice}"
        )
    log.info("%s: %s", role.capitalize(), vocabulary.format_summary())
    return MatchInput(vocabulary, vocabulary_format)


def read_target(
    target: "VocabularyInput | Vocabulary",
    options: ReadOptions,
    language: str | None,
    stated: str | None,
    source: Vocabulary,
) -> AllLanguageVocabulary:
    """Read `target` with `read_match_input`, preferably in the language of `source`. Errors name its own options."""
    with use_option_prefix("target", _TARGET_OPTIONS):
        return read_match_input(target, "target", options, language, stated, source.language).vocabulary


def _read_flat_list(source: VocabularyInput, opened_source: VocabularySource) -> Vocabulary:
    """Read a table of ids and labels, or a term list, in which each term is its own id."""
    vocabulary = Vocabulary(FormatTraits("a flat list"))
    column_names = opened_source.table.column_names if opened_source.is_table else []
    id_column, name_column = find_column("id", column_names), find_column("name", column_names)
    is_json_document = opened_source.extension == ".json" and not opened_source.is_table
    if is_json_document or (not opened_source.options.columns and _may_have_hierarchy(opened_source, column_names)):
        raise build_detection_error(opened_source)
    if id_column is None or name_column is None or opened_source.options.columns:
        for term in read_terms(opened_source.file if opened_source.files else source, opened_source.options):
            if not term.error_message:
                concept = vocabulary.get_or_add_concept(term.text)
                concept.add_label(term.text)
                concept.definitions[""] = term.definition
        return vocabulary
    definition_column = find_column("definition", column_names)
    other_columns = [
        index for index in range(len(column_names)) if index not in (id_column, name_column, definition_column)
    ]
    for row_number, row in opened_source.table.iter_rows():
        cells = get_cell_texts(row) + [""] * len(column_names)
        vocabulary.unused["columns"].update(column_names[index] for index in other_columns if cells[index])
        if label := cells[name_column]:
            concept = vocabulary.get_or_add_concept(cells[id_column] or label, Location.from_row(row_number))
            concept.add_label(label, kind="alternative" if concept.labels else "preferred")
            if definition_column is not None:
                concept.definitions.setdefault("", cells[definition_column])
    return vocabulary


def _may_have_hierarchy(source: VocabularySource, column_names: list[str]) -> bool:
    """Return whether reading an undetected `source` as a flat list could silently drop its links."""
    return find_column("parent", column_names) is not None or any(
        hint.has_evidence for hint in list_option_hints(source)
    )


class Languages(NamedTuple):
    """The languages of the two vocabularies, and the one that selects the default relation model and encoder."""

    source: str
    target: str
    model: str


def resolve_languages(source: Vocabulary, target: Vocabulary) -> Languages:
    """Detect the language of an untagged vocabulary. If detection is not confident, assume that of the other one."""
    source_language, target_language = (
        detect_language(vocabulary.names.values(), vocabulary.language, fallback="und")
        for vocabulary in (source, target)
    )
    fallback = next((language for language in (source_language, target_language) if language != "und"), "en")
    languages = [fallback if language == "und" else language for language in (source_language, target_language)]
    used_languages = list(languages)
    for vocabulary, language in zip((source, target), languages, strict=True):
        counts = vocabulary.language_counts
        if counts[language] + counts[""] < _MIN_LANGUAGE_COVERAGE * len(vocabulary.names):
            used_languages += [other for other, _ in counts.most_common() if other]
    return Languages(languages[0], languages[1], next((other for other in used_languages if other != "en"), "en"))
