"""Input handling for the curation commands: a term list or a vocabulary, `top_k` and `threshold`."""

import os
from numbers import Integral, Real

from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.term_table import Term, read_terms
from hf_lrc.vocabulary.loading import (
    build_detection_error,
    detect_format,
    load_vocabulary,
    open_source,
    read_in_language,
)
from hf_lrc.vocabulary.types import Vocabulary

MAX_TOP_K = 100


def read_terms_or_vocabulary(source: object, language: str | None, options: ReadOptions) -> list[Term] | Vocabulary:
    """Read `source` as a vocabulary if it has a vocabulary format, otherwise as a term list.

    Args:
        source: Anything that `read_terms` or `load_vocabulary` accepts. In-memory data is read as a term list unless
            it is a `Vocabulary` or `options` sets `form` or `path_separator`.
        language: The language of the labels to read from a vocabulary.
        options: The reading options.

    Returns:
        The vocabulary, or the distinct terms in input order.

    Raises:
        InputError: If `source` cannot be read as either.
    """
    if isinstance(source, Vocabulary) or options.form or options.path_separator:
        return load_vocabulary(source, options, language)
    # Without --form, --columns selects the columns of a term list.
    if not isinstance(source, str | os.PathLike) or options.columns:
        return read_terms(source, options)
    opened_source = open_source(source, options)
    if vocabulary_format := detect_format(opened_source):
        return read_in_language(vocabulary_format, language)
    if opened_source.extension == ".json" and not opened_source.is_table:
        raise build_detection_error(opened_source)
    return read_terms(opened_source.file, options)


def check_top_k(top_k: object) -> None:
    """Raise `InputError` unless `top_k` is an integer from 1 to `MAX_TOP_K`."""
    if not isinstance(top_k, Integral) or not 1 <= int(top_k) <= MAX_TOP_K:
        raise InputError(f"Expected --top-k to be an integer from 1 to {MAX_TOP_K}, but got {top_k!r:.60}.")


def check_threshold(threshold: object) -> None:
    """Raise `InputError` unless `threshold` is a number from 0 to 1."""
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"Expected --threshold to be a probability, from 0 to 1, but got {threshold!r:.60}.")
