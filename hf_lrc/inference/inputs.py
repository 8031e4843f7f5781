"""Conversion of the pipeline's accepted input types to pairs."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
import torch

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import find_pair_columns

# A source term and a target term that the processor has not validated yet.
RawPair = tuple[object, object]

_USAGE_HINT = 'Call it as relate("dog", "animal") or relate([("hot", "cold"), ("wheel", "car")]).'


class InputKind(Enum):
    """The shape of a pipeline call's input, which determines the shape of its output."""

    SINGLE_PAIR = auto()
    BATCH = auto()
    STREAM = auto()


def parse_pipeline_inputs(arguments: tuple[Any, ...]) -> tuple[InputKind, Iterable[RawPair]]:
    """Convert the positional arguments of a pipeline call to pairs.

    Args:
        arguments: Two terms, two columns, or one pair, collection of pairs, table or iterator.

    Returns:
        The kind of input, and its pairs: a lazy iterator for `InputKind.STREAM`, otherwise a list.

    Raises:
        InputError: If the arguments have none of those shapes.
    """
    value = arguments[0] if len(arguments) == 1 else arguments
    if isinstance(value, Mapping):  # a row, or a batch of `Dataset.map`
        arguments = value = parse_pair(value)
    if (pairs := _parse_two_columns(arguments)) is not None:
        return InputKind.BATCH, pairs
    if (pairs := _parse_table(value)) is not None:
        return InputKind.BATCH, pairs
    if isinstance(value, Iterator | torch.utils.data.IterableDataset) or _is_datasets_type(value, "IterableDataset"):
        return InputKind.STREAM, _iter_pairs(value)

    items = _convert_to_list(value)
    if items is not None and len(items) == 2 and all(isinstance(item, str) for item in items):
        return InputKind.SINGLE_PAIR, [parse_pair(items)]
    if items is None or len(arguments) != 1 or any(isinstance(item, str) for item in items[:2]):
        raise InputError(f"Expected two terms or a list of pairs, but got {value!r:.100}. {_USAGE_HINT}")
    return InputKind.BATCH, list(_iter_pairs(items))


def parse_pair(item: object, row_number: int | None = None) -> RawPair:
    """Return the source and the target of one pair.

    Args:
        item: A list, a tuple or an array of two terms, or a mapping with a source key and a target key.
        row_number: The 1-based position of `item` in its input, for the error message.

    Raises:
        InputError: If `item` is not a pair.
    """
    if isinstance(item, list | tuple) and len(item) == 2:
        return item[0], item[1]
    if isinstance(item, np.ndarray) and item.shape == (2,):
        return parse_pair(item.tolist())
    if isinstance(item, Mapping):
        keys = list(item)
        if key_indices := find_pair_columns(keys):
            source_index, target_index = key_indices
            return item[keys[source_index]], item[keys[target_index]]
    prefix = "Expected" if row_number is None else f"Row {row_number}: expected"
    raise InputError(f"{prefix} two terms, or a dict with source and target, but got {item!r:.100}. {_USAGE_HINT}")


def _iter_pairs(items: Iterable[object]) -> Iterator[RawPair]:
    return (parse_pair(item, row_number) for row_number, item in enumerate(items, start=1))


def _parse_two_columns(arguments: tuple[object, ...]) -> list[RawPair] | None:
    """Return the pairs of a column of sources and a column of targets, or None for any other arguments."""
    # Two tuples are ambiguous: they could also be two pairs.
    if len(arguments) != 2 or any(isinstance(argument, tuple) for argument in arguments):
        return None
    sources, targets = map(_convert_to_list, arguments)
    if sources is None or targets is None:
        return None
    if sources and _convert_to_list(sources[0]):  # a list of pairs, not of terms
        return None
    if len(sources) != len(targets):
        raise InputError(f"Expected as many sources as targets, but got {len(sources):,} and {len(targets):,}.")
    return list(zip(sources, targets, strict=True))


def _parse_table(table: Any) -> list[RawPair] | None:
    """Return the pairs of a `DataFrame` or a `Dataset`, or None for any other value."""
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        sources, targets = (table.iloc[:, index].tolist() for index in _find_term_columns(list(table.columns)))
    elif _is_datasets_type(table, "Dataset"):
        column_names = [table.column_names[index] for index in _find_term_columns(table.column_names)]
        columns = table.select_columns(column_names).with_format(None)[:]
        sources, targets = (columns[name] for name in column_names)
    else:
        return None
    return list(zip(sources, targets, strict=True))


def _is_datasets_type(value: object, class_name: str) -> bool:
    """Check for an instance of a class of `datasets` without importing that library, which is slow."""
    datasets = sys.modules.get("datasets")
    return datasets is not None and isinstance(value, getattr(datasets, class_name))


def _convert_to_list(values: object) -> list[object] | None:
    """Return the items of a sequence, a column, an array or a `KeyDataset`, or None for any other value."""
    if isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0:
        return None
    if isinstance(values, torch.utils.data.Dataset) and hasattr(values, "__len__"):
        return [values[index] for index in range(len(values))]
    if hasattr(values, "tolist"):
        return values.tolist()
    return list(values) if isinstance(values, Sequence) else None


def _find_term_columns(column_names: list[object]) -> tuple[int, int]:
    if column_indices := find_pair_columns(column_names):
        return column_indices
    if column_names == [0, 1]:
        return 0, 1
    raise InputError(
        f"Expected the columns source and target, but got {column_names}. Rename the two columns that hold the terms."
    )
