"""Metric functions, based on scikit-learn and SciPy, and the validation of their inputs."""

import math
from collections.abc import Hashable, Iterable, Sequence, Sized
from numbers import Integral, Real
from typing import Any

from hf_lrc.errors import InputError

# A label name or a label id.
Label = str | int


def convert_to_list(values: object, parameter_name: str) -> list[Any]:
    """Convert a list, an array, a tensor or a column to a list of plain Python values.

    Raises:
        InputError: If `values` is a string, a dict or not iterable. The message names `parameter_name`.
    """
    if isinstance(values, str | bytes | dict) or not isinstance(values, Iterable):
        raise InputError(
            f"Expected {parameter_name} to be a list, but got {values!r:.60}. Pass {parameter_name}=[...]."
        )
    if hasattr(values, "tolist"):
        return values.tolist()
    return [value.item() if hasattr(value, "item") else value for value in values]


def check_lengths(**columns: Sized) -> None:
    """Raise `InputError` unless all `columns` have the same, nonzero length."""
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1 or not all(lengths.values()):
        raise InputError(f"Expected lists of equal length with at least one row, but the lengths are {lengths}.")


def compute_weighted_f1(
    predictions: Sequence[Label],
    references: Sequence[Label],
    ignore_labels: Sequence[Label] = (),
    drop_labels: Sequence[Label] = (),
) -> dict[str, Any]:
    """Compute precision, recall and F1 for each class, and their averages weighted by support.

    Args:
        predictions: The predicted label of each row.
        references: The gold label of each row.
        ignore_labels: Classes to exclude from the averages. Their rows are kept.
        drop_labels: Gold labels whose rows are removed before scoring.

    Returns:
        `precision`, `recall` and `f1`, and under `per_class`, those three and `support` for each label.

    Raises:
        InputError: If the lengths differ, the labels are not all names or all ids, an excluded label occurs in no row,
            or every gold label is excluded.
    """
    from sklearn.metrics import precision_recall_fscore_support

    check_lengths(predictions=predictions, references=references)
    excluded_labels = [*convert_to_list(ignore_labels, "ignore_labels"), *convert_to_list(drop_labels, "drop_labels")]
    _check_label_types([*predictions, *references, *excluded_labels])
    observed_labels = {*predictions, *references}
    for label in excluded_labels:
        if label not in observed_labels:
            raise InputError(
                f"The label {label!r} in ignore_labels or drop_labels matches no row. "
                f"Expected one of {sorted(observed_labels)[:20]}."
            )
    if set(references) <= set(excluded_labels):
        raise InputError(f"Expected at least one class to score, but every gold label is excluded: {excluded_labels}.")

    row_indices = [index for index, reference in enumerate(references) if reference not in drop_labels]
    scored_labels = sorted(observed_labels - set(excluded_labels))
    precision, recall, f1, support = precision_recall_fscore_support(
        [references[index] for index in row_indices],
        [predictions[index] for index in row_indices],
        labels=scored_labels,
        zero_division=0,
    )
    class_metrics = {"precision": precision, "recall": recall, "f1": f1}
    averages = {name: float(values @ support / support.sum()) for name, values in class_metrics.items()}
    per_class = {}
    for label_index, label in enumerate(scored_labels):
        label_metrics = {name: float(values[label_index]) for name, values in class_metrics.items()}
        per_class[label] = label_metrics | {"support": int(support[label_index])}
    return {**averages, "per_class": per_class}


def compute_spearman(
    predictions: Sequence[float], references: Sequence[float], groups: Sequence[Hashable] | None = None
) -> dict[str, Any]:
    """Compute Spearman's rank correlation over all rows, and within each group.

    Args:
        predictions: The predicted value of each row.
        references: The gold value of each row.
        groups: The group of each row, such as its part of speech.

    Returns:
        `spearman`, and with `groups`, also `per_group`. A correlation is None if either input is constant.

    Raises:
        InputError: If the lengths differ, or a value is not a finite number.
    """
    columns: dict[str, Sized] = {"predictions": predictions, "references": references}
    if groups is not None:
        columns["groups"] = groups
    check_lengths(**columns)
    _check_finite([*predictions, *references])
    result: dict[str, Any] = {"spearman": _compute_rank_correlation(predictions, references)}
    if groups is None:
        return result

    row_indices_by_group: dict[Hashable, list[int]] = {}
    for row_index, group in enumerate(groups):
        row_indices_by_group.setdefault(group, []).append(row_index)
    result["per_group"] = {}
    for group in sorted(row_indices_by_group, key=str):
        group_predictions = [predictions[index] for index in row_indices_by_group[group]]
        group_references = [references[index] for index in row_indices_by_group[group]]
        result["per_group"][group] = _compute_rank_correlation(group_predictions, group_references)
    return result


def compute_calibration_error(confidences: Sequence[float], is_correct: Sequence[bool], bin_count: int = 15) -> float:
    """Compute the expected calibration error (ECE).

    Args:
        confidences: The probability of each predicted label.
        is_correct: Whether each predicted label is correct.
        bin_count: The number of confidence bins of equal width. A confidence of exactly 1 has a separate bin.

    Returns:
        The absolute difference between mean confidence and accuracy in each bin, averaged by bin size.
    """
    bin_differences = [0.0] * (bin_count + 1)
    for confidence, is_row_correct in zip(confidences, is_correct, strict=True):
        bin_differences[int(confidence * bin_count)] += confidence - is_row_correct
    return sum(map(abs, bin_differences)) / len(is_correct)


def _compute_rank_correlation(predictions: Sequence[float], references: Sequence[float]) -> float | None:
    from scipy.stats import spearmanr

    if len(set(predictions)) < 2 or len(set(references)) < 2:
        return None
    return float(spearmanr(predictions, references).statistic)


def _check_label_types(labels: Sequence[object]) -> None:
    """Require all strings or all integers, because scikit-learn would silently cast other values."""
    for label in labels:
        if isinstance(label, bool) or not isinstance(label, str | Integral):
            raise InputError(f"Expected label names or integer ids, but got {label!r:.60}. Pass one label per row.")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError(
            'Expected labels to be all names or all ids, but got both. Convert ids with features["label"].int2str.'
        )


def _check_finite(values: Sequence[object]) -> None:
    for value in values:
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"Expected finite numbers, but got {value!r:.60}. Remove that row or fill in its value.")
