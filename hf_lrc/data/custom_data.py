"""Reads a user's labeled pairs from a table or a vocabulary."""

import logging
import math
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from hf_lrc.data.generation.vocabulary_pairs import sample_labeled_pairs
from hf_lrc.errors import InputError, TermError
from hf_lrc.relations import MAX_GRADE
from hf_lrc.tables import column_detection
from hf_lrc.tables.pair_table import REPEATED_HEADER_MESSAGE, PairTable
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.text.normalization import check_term, normalize_nfkc_casefold
from hf_lrc.vocabulary.formats.table.pair_table import PairTableFormat
from hf_lrc.vocabulary.loading import (
    build_detection_error,
    detect_format,
    load_vocabulary,
    open_source,
    read_in_language,
)
from hf_lrc.vocabulary.types import Vocabulary

if TYPE_CHECKING:
    import datasets
    import pandas

log = logging.getLogger(__name__)

# The name of the only split of a dataset that was read from one source.
SINGLE_SPLIT_NAME = "all"
_MAX_LABEL_COUNT = 200

# Column name -> values. The columns are `source`, `target`, `label` (as ids), and optionally `grade` and `pos`.
Split: TypeAlias = dict[str, list[Any]]
SplitSource: TypeAlias = "str | os.PathLike[str] | datasets.Dataset | pandas.DataFrame | Vocabulary"


class CustomDataset(NamedTuple):
    """A user's labeled pairs. `language` is the requested language, or the one that a vocabulary declares."""

    splits: dict[str, Split]
    labels: list[str]
    language: str | None


def read_custom_dataset(
    sources: Mapping[str, SplitSource], options: ReadOptions, language: str | None
) -> CustomDataset:
    """Read and validate the labeled pairs of each split.

    Labels that are equal after `normalize_nfkc_casefold` are merged, under their most frequent spelling.

    Args:
        sources: A file, a table in memory or a vocabulary for each split name. If there is only one, its split is
            renamed to `SINGLE_SPLIT_NAME`.
        options: How to parse the files.
        language: The language to select from a multilingual vocabulary.

    Raises:
        InputError: If a source cannot be read, has no pairs or has an invalid row, or there are too many labels.
    """
    splits: dict[str, Split] = {}
    for split_name, source in sources.items():
        content = _open_table_or_vocabulary(source, options, language)
        if isinstance(content, Vocabulary):
            language = content.language or None
        splits[SINGLE_SPLIT_NAME if len(sources) == 1 else split_name] = _read_split(content)
    labels = _encode_labels(splits)
    return CustomDataset(splits, labels, language)


def _open_table_or_vocabulary(
    source: SplitSource, options: ReadOptions, language: str | None
) -> PairTable | Vocabulary:
    if isinstance(source, Vocabulary):
        return load_vocabulary(source, options, language)
    opened_source = open_source(source, options)
    vocabulary_format = detect_format(opened_source)
    if vocabulary_format and not isinstance(vocabulary_format, PairTableFormat):
        return read_in_language(vocabulary_format, language)
    if not vocabulary_format and not opened_source.is_table:
        raise build_detection_error(opened_source)
    table = PairTable(opened_source.table)
    if "label" in table.roles:
        return table
    # A table without labels is accepted only as a hierarchy, whose target column holds parents.
    target_column_name = table.names[table.roles["target"]]
    if column_detection.find_column("parent", [target_column_name]) is None:
        raise table.headered_table.build_error(
            "Expected a label column.", "Name it with --columns SOURCE,TARGET,LABEL."
        )
    if not options.columns:
        _check_no_ambiguous_label_column(table)
    return read_in_language(PairTableFormat(opened_source), language)


def _check_no_ambiguous_label_column(table: PairTable) -> None:
    """Raise `InputError` if an unused column has few distinct values, none numeric, and so may hold labels."""
    for column_index in range(len(table.names)):
        if column_index in table.roles.values():
            continue
        values = table.headered_table.get_column_values(column_index)
        if 1 < len(set(values)) <= len(values) / 10 and not any(map(str.isdecimal, values)):
            option = f"--columns {table.roles['source'] + 1},{table.roles['target'] + 1}"
            raise table.headered_table.build_error(
                f"Column {column_index + 1} may contain labels.",
                f"If it does, add {option},{column_index + 1}. If not, add {option}.",
            )


def _read_split(content: PairTable | Vocabulary) -> Split:
    """Return the validated columns of `content`, with labels as text."""
    split: Split = defaultdict(list)
    records = _iter_vocabulary_records(content) if isinstance(content, Vocabulary) else _iter_table_records(content)
    for location, fields in records:
        try:
            for column in ("source", "target"):
                split[column].append(check_term(fields[column], column))
        except TermError as error:
            raise InputError(f"{location}: {error}") from None
        if not fields["label"]:
            raise InputError(f"{location}: the label is empty. Add a label, or remove the row.")
        split["label"].append(unicodedata.normalize("NFKC", fields["label"]))
        if "grade" in fields:
            split["grade"].append(_parse_grade(fields["grade"], location))
        if "pos" in fields:
            split["pos"].append(fields["pos"])
    if not split:
        raise InputError("Expected labeled pairs or a vocabulary with links, but found no pairs. Check the input.")
    return dict(split)


def _iter_vocabulary_records(vocabulary: Vocabulary) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield each pair's location for error messages, and its fields."""
    for source, target, label in sample_labeled_pairs(vocabulary):
        yield f"{source!r:.40}", {"source": source, "target": target, "label": label}


def _iter_table_records(table: PairTable) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield each row's location for error messages, and its fields."""
    for row in table:
        location = f"{table.headered_table.source_name}, row {row.row_number}"
        if row.error_message == REPEATED_HEADER_MESSAGE:
            log.info("Skipped row %d, which repeats the header.", row.row_number)
        elif row.error_message:
            raise InputError(f"{location}: {row.error_message}")
        else:
            yield location, row.fields


def _parse_grade(text: str, location: str) -> float:
    try:
        # Grades are too small for a thousands separator, so a comma is a decimal separator.
        grade = float(unicodedata.normalize("NFKC", text).replace(",", "."))
    except ValueError:
        grade = math.nan
    if not 0 <= grade <= MAX_GRADE:
        raise InputError(
            f"{location}: expected a grade from 0 to {MAX_GRADE:g}, but got {text!r:.40}. "
            "Rescale the column, or rename it so that it is ignored."
        )
    return grade


def _encode_labels(splits: dict[str, Split]) -> list[str]:
    """Replace the label texts in `splits` with ids, in place, and return the name of each id."""
    text_counts = Counter(text for split in splits.values() for text in split["label"])
    texts_by_key = defaultdict(list)
    for text in text_counts:
        texts_by_key[normalize_nfkc_casefold(text)].append(text)
    if len(texts_by_key) > _MAX_LABEL_COUNT:
        raise InputError(
            f"Expected at most {_MAX_LABEL_COUNT} labels, but found {len(texts_by_key):,}. "
            "Select the label column with --columns."
        )
    label_names = []
    id_by_text: dict[str, int] = {}
    for label_id, (_, texts) in enumerate(sorted(texts_by_key.items())):
        label_names.append(max(texts, key=text_counts.__getitem__))
        id_by_text |= dict.fromkeys(texts, label_id)
    for split in splits.values():
        split["label"] = [id_by_text[text] for text in split["label"]]
    return label_names
