"""Format detection and reading. Every command that takes a vocabulary uses this module."""

import json
import logging
import re
import shlex
from contextlib import suppress
from difflib import get_close_matches
from typing import Unpack

from hf_lrc.errors import InputError
from hf_lrc.relations import RELATION_NAMES, get_canonical_relation
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.tables.readers import TABLE_FORMATS as TABLE_EXTENSIONS
from hf_lrc.text.language_tags import check_language_tag, get_primary_language
from hf_lrc.utils.option_names import format_option
from hf_lrc.vocabulary.formats.base import OptionHint, VocabularyFormat
from hf_lrc.vocabulary.formats.elasticsearch import ElasticsearchFormat
from hf_lrc.vocabulary.formats.obo import OboFormat
from hf_lrc.vocabulary.formats.outline import OutlineFormat
from hf_lrc.vocabulary.formats.path_list import PathListFormat
from hf_lrc.vocabulary.formats.rdf import RdfFormat
from hf_lrc.vocabulary.formats.solr import SolrFormat
from hf_lrc.vocabulary.formats.table.base import find_name_column, format_column_arguments, list_non_empty_columns
from hf_lrc.vocabulary.formats.table.build_table import BuildTableFormat
from hf_lrc.vocabulary.formats.table.code_table import CodeTableFormat
from hf_lrc.vocabulary.formats.table.id_table import IdTableFormat
from hf_lrc.vocabulary.formats.table.pair_table import PairTableFormat
from hf_lrc.vocabulary.formats.table.path_tables import LevelTableFormat, PathColumnFormat
from hf_lrc.vocabulary.formats.unsupported import check_format_is_supported
from hf_lrc.vocabulary.source import VocabularyInput, VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Vocabulary

log = logging.getLogger(__name__)

# In the order of detection.
FORMATS: tuple[type[VocabularyFormat], ...] = (
    RdfFormat,
    OboFormat,
    ElasticsearchFormat,
    PathListFormat,
    OutlineFormat,
    SolrFormat,
    BuildTableFormat,
    IdTableFormat,
    CodeTableFormat,
    PairTableFormat,
    PathColumnFormat,
    LevelTableFormat,
)
FORMAT_NAMES = tuple(dict.fromkeys(format_class.name for format_class in FORMATS))
_SHOWN_LINE_COUNT = 3


def read_vocabulary(
    source: "VocabularyInput | Vocabulary",
    *,
    language: str | None = None,
    stated: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Vocabulary:
    """Read a thesaurus, an ontology, a category list or a synonyms file, and log a summary.

    Args:
        source: A file, a directory of RDF files, a data frame, or a list of (child, parent) pairs or of paths.
        language: The language of the labels to use. By default English if most concepts have it, otherwise the most
            common language.
        stated: The relation of every row in a table of pairs, such as `broader` or `synonym`.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        The vocabulary, with `language` selected.

    Raises:
        InputError: If the format cannot be determined, or the source is invalid or empty.

    Example:
        >>> vocabulary = read_vocabulary(["Tools > Saws", "Tools > Hammers"])
        >>> sorted(vocabulary.names.values())
        ['Hammers', 'Saws', 'Tools']
    """
    check_relation_name(stated)
    options = ReadOptions(**read_options)
    return load_vocabulary(source, options, language, stated)


def load_vocabulary(
    source: "VocabularyInput | Vocabulary", options: ReadOptions, language: str | None, relation: str | None = None
) -> Vocabulary:
    """Implement `read_vocabulary`. `relation` is not validated, because a custom model may define it."""
    if isinstance(source, Vocabulary):
        return source if language in (None, source.language) else select_language(source, language, "the vocabulary")
    return read_in_language(open_vocabulary(source, options, relation), language)


def check_relation_name(relation: str | None) -> None:
    """Raise `InputError` if `relation`, the value of `--stated`, is not a known relation."""
    if relation is not None and not get_canonical_relation(relation):
        matches = get_close_matches(relation.lower(), RELATION_NAMES, n=1)
        raise InputError(
            f"Expected --stated to be a relation such as broader, narrower or synonym, but got {relation!r:.60}."
            + (f" Did you mean {matches[0]}?" if matches else "")
        )


def open_source(source: VocabularyInput, options: ReadOptions, relation: str | None = None) -> VocabularySource:
    """Open `source`. A list of strings holds paths."""
    if options.form not in (None, *FORMAT_NAMES):
        raise InputError(f"Expected the form to be one of {', '.join(FORMAT_NAMES)}, but got {options.form!r}.")
    if options.path_separator is not None and (not options.path_separator or options.form not in (None, "paths")):
        raise InputError(
            f"Expected {format_option('--path-separator')} to be non-empty text, and no {format_option('--form')} "
            "other than paths with it."
        )
    if isinstance(source, list | tuple) and all(isinstance(item, str) for item in source):
        source = {"path": source}
    return VocabularySource(source, options, relation)


def detect_format(source: VocabularySource) -> VocabularyFormat | None:
    """Return the format that `--form` names or that the source gives positive evidence of, otherwise None.

    Raises:
        InputError: If the source has a known format that is not supported.
    """
    if source.options.form:
        named_formats = [format_class for format_class in FORMATS if format_class.name == source.options.form]
        return next(format_class(source) for format_class in named_formats if format_class.supports(source))
    check_format_is_supported(source)
    return next((format_class(source) for format_class in FORMATS if format_class.detect(source)), None)


def open_vocabulary(source: VocabularyInput, options: ReadOptions, relation: str | None = None) -> VocabularyFormat:
    """Return the format of `source`, or raise an `InputError` that lists the options to read it with."""
    if isinstance(source, list | tuple) and all(isinstance(row, list | tuple) and len(row) == 2 for row in source):
        relation = relation or "broader"
    opened_source = open_source(source, options, relation)
    vocabulary_format = detect_format(opened_source)
    if vocabulary_format is None:
        raise build_detection_error(opened_source)
    return vocabulary_format


def read_in_language(vocabulary_format: VocabularyFormat, language: str | None) -> Vocabulary:
    """Read the vocabulary, select its language, and log a summary."""
    vocabulary = select_language(vocabulary_format.read(), language, vocabulary_format.source.name)
    log.info("%s", vocabulary.format_summary())
    return vocabulary


def select_language(vocabulary: Vocabulary, language: str | None, source_name: str) -> Vocabulary:
    """Return `vocabulary` in `language` or its default language. Raise `InputError` if the result is empty."""
    counts = vocabulary.language_counts
    if language is None:
        most_common = max(sorted(counts), key=counts.__getitem__, default="")
        language = "en" if 2 * counts["en"] >= max(counts[most_common], 1) else most_common
    elif not counts[get_primary_language(str(language))]:
        check_language_tag(language)
    vocabulary = vocabulary.with_language(language)
    if vocabulary.names or vocabulary.rules or vocabulary.pairs or vocabulary.parse_issues:
        return vocabulary
    if counts and not counts[get_primary_language(language)] and not counts[""]:
        raise InputError(
            f"{source_name} has no labels in {language!r}. "
            f"Choose a {format_option('--language')} from {sorted(counts)}."
        )
    raise InputError(
        f"Expected concepts or synonym rules in {source_name}, but found none. {vocabulary.format_summary()}"
    )


def list_option_hints(source: VocabularySource) -> list[OptionHint]:
    """Return the hints of the first format that has evidence, or else all hints that the content allows."""
    hints: list[OptionHint] = []
    for format_class in FORMATS:
        with suppress(InputError):  # the source need not parse as a table
            hints += format_class.suggest_options(source)
        if supported_hints := [hint for hint in hints if hint.has_evidence]:
            return supported_hints
    return hints


def build_detection_error(source: VocabularySource) -> InputError:
    """Return the error for an undetected source, with its first lines and the options that may apply."""
    if not source.files or TABLE_EXTENSIONS.get(source.extension) in ("workbook", "parquet"):
        rows = [source.table.column_names, *(cells for _, cells in source.table.sample_rows[:_SHOWN_LINE_COUNT])]
        lines = [" | ".join(cells) for cells in rows if cells]
    else:
        lines = source.sample_lines
    if not any(not line.lstrip().startswith("#") for line in lines):
        return InputError(f"Expected concepts or synonym rules in {source.name}, but found none.")
    if source.extension == ".json" and not source.is_table:
        try:
            json.loads(source.file.read())
        except (ValueError, RecursionError) as error:
            return InputError(f"Expected JSON in {source.name}, but it does not parse: {error}. Correct the file.")
    problem, hints = f"Cannot determine the format of {source.name}.", list_option_hints(source)
    if not hints and (arguments := _get_flat_list_arguments(source)):
        problem = (
            f"{source.name} is a flat list of terms, with no hierarchy and no synonyms. "
            "`hf-lrc suggest` finds related terms in such a list."
        )
        hints = [OptionHint("you want each term as a concept without links", arguments)]
        if not source.is_table and get_match_ratio(lines, re.compile("[,;|]").search) > 0.5:
            problem = f"Cannot determine the format of {source.name}."
            hints.append(OptionHint("the lines are meant as Solr synonym rules", ("--form", "solr")))
    message_lines = [f"{problem} It begins:"]
    message_lines += [f"    {repr(line[:100].expandtabs(4))[1:-1]}" for line in lines[:_SHOWN_LINE_COUNT]]
    message_lines += [f"If {hint.condition}, add: {shlex.join(map(format_option, hint.arguments))}" for hint in hints]
    message_lines.append(
        f"For other layouts, give {format_option('--form')} ({', '.join(FORMAT_NAMES)}) and, for a table, "
        f"{format_option('--columns')}."
    )
    return InputError("\n".join(message_lines))


def _get_flat_list_arguments(source: VocabularySource) -> tuple[str, ...] | None:
    """Return the arguments that read a list of terms as concepts, or None if the source is no such list."""
    if not source.is_table:
        is_flat = (
            get_match_ratio(source.sample_lines, lambda line: len(line) < 100 and set(line).isdisjoint("{}<=")) > 0.9
        )
        return ("--form", "paths") if is_flat else None
    table = source.table
    name_column = find_name_column(table, ())
    columns = [table.get_column_values(index) for index in list_non_empty_columns(table) if index != name_column]
    # The only other column may hold ids, which are unique.
    if name_column is None or len(columns) > 1 or any(len(set(cells)) < len(cells) for cells in columns):
        return None
    return ("--form", "paths", *format_column_arguments(table, [name_column]))
