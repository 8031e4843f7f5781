"""The plots of `analyze` and `project`. matplotlib is an optional dependency, so it is imported on first use."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hf_lrc.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEATURE_PLOT_INCHES = (5.2, 3.2)
_BAR_WIDTH = 0.4
# A confusion matrix with more labels has no space for the counts.
_MAX_ANNOTATED_LABELS = 30


class _OutcomeStyle(NamedTuple):
    label: str
    color: str
    bar_offset: float


_OUTCOME_STYLES = {
    "right": _OutcomeStyle("always right", "#2a7fb8", -_BAR_WIDTH / 2),
    "wrong": _OutcomeStyle("always wrong", "#d9622b", _BAR_WIDTH / 2),
}


def check_matplotlib_installed() -> None:
    """Raise `InputError` if matplotlib cannot be imported."""
    _create_figure(1, 1)


def plot_confusion_matrix(labels: Sequence[str], counts: Sequence[Sequence[int]]) -> str:
    """Return a heatmap of `counts`, which has a row for each gold label, as a data URI."""
    size = min(3 + 0.5 * len(labels), 20)
    figure = _create_figure(size, size - 0.5)
    axes = figure.subplots()
    matrix = np.array(counts)
    row_fractions = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
    if len(labels) <= _MAX_ANNOTATED_LABELS:
        for (row, column), count in np.ndenumerate(matrix):
            text_color = "white" if row_fractions[row, column] > 0.55 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=text_color)
    tick_labels = list(map(_escape_mathtext, labels))
    axes.set_xticks(range(len(labels)), tick_labels, rotation=40, ha="right")
    axes.set_yticks(range(len(labels)), tick_labels)
    axes.set(xlabel="predicted", ylabel="gold")
    return _render_data_uri(figure)


def plot_category_counts(counts: Mapping[str, Mapping[str, int]]) -> str:
    """Return a bar chart of `counts[category][outcome]` as a data URI. The outcomes are `right` and `wrong`."""
    figure = _create_figure(*_FEATURE_PLOT_INCHES)
    axes = figure.subplots()
    positions = np.arange(len(counts))
    for outcome, style in _OUTCOME_STYLES.items():
        heights = [count_by_outcome[outcome] for count_by_outcome in counts.values()]
        axes.bar(positions + style.bar_offset, heights, _BAR_WIDTH, label=style.label, color=style.color)
    axes.set_xticks(positions, list(map(_escape_mathtext, counts)), rotation=20, ha="right")
    axes.set_ylabel("pairs")
    axes.legend(frameon=False)
    return _render_data_uri(figure)


def plot_distributions(values_by_outcome: Mapping[str, Sequence[float]], axis_label: str) -> str:
    """Return box plots of the values for the outcomes `right` and `wrong` as a data URI."""
    figure = _create_figure(*_FEATURE_PLOT_INCHES)
    axes = figure.subplots()
    axes.boxplot(
        [values_by_outcome[outcome] for outcome in _OUTCOME_STYLES],
        tick_labels=[style.label for style in _OUTCOME_STYLES.values()],
        showmeans=True,
        showfliers=False,
        widths=0.5,
    )
    axes.set_ylabel(axis_label)
    return _render_data_uri(figure)


def plot_projections(
    points: Mapping[str, Mapping[int, np.ndarray]],
    labels: Sequence[str],
    is_highlighted: Sequence[bool],
    word: str | None,
) -> bytes:
    """Plot a grid of scatter plots, with a row for each stage of training and a column for each layer.

    Args:
        points: `points[stage][layer]` holds the coordinates, of shape (pairs, 2).
        labels: The label of each pair.
        is_highlighted: Whether to circle each pair.
        word: The word in the highlighted pairs, for the legend.

    Returns:
        A PNG image.
    """
    layer_count = len(next(iter(points.values())))
    figure = _create_figure(max(2.6 * layer_count, 7), 2.5 * len(points) + 0.7)
    axes_grid = figure.subplots(len(points), layer_count, squeeze=False)
    label_array = np.array(labels)
    highlight_mask = np.array(is_highlighted)
    # The largest class is plotted first and in gray, so that it does not cover the others.
    classes = sorted(set(labels), key=lambda label: (-labels.count(label), label))
    colors = ["0.7", *(f"C{index % 10}" for index in range(len(classes) - 1))]
    for axes_row, (stage, points_by_layer) in zip(axes_grid, points.items(), strict=True):
        for axes, (layer, coordinates) in zip(axes_row, points_by_layer.items(), strict=True):
            handles = [
                axes.scatter(*coordinates[label_array == label].T, s=5, alpha=0.6, linewidths=0, color=color)
                for label, color in zip(classes, colors, strict=True)
            ]
            highlight_handle = axes.scatter(*coordinates[highlight_mask].T, s=40, facecolors="none", edgecolors="black")
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"{stage}, layer {layer}", fontsize=9)

    legend_labels = list(map(_escape_mathtext, classes))
    if word:
        handles.append(highlight_handle)
        legend_labels.append(_escape_mathtext(f"pairs with “{word}”"))
    column_count = min(len(legend_labels), 6)
    legend = figure.legend(handles, legend_labels, loc="outside lower center", ncols=column_count, frameon=False)
    for handle in filter(None, legend.legend_handles):
        handle.update({"sizes": [40], "alpha": 1})
    return _render_png(figure)


def _create_figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise InputError("Plots need matplotlib. Install this package with its `plots` extra.") from error
    return Figure(figsize=(width, height), dpi=100, layout="constrained")


def _escape_mathtext(text: str) -> str:
    """Escape dollar signs, between which matplotlib would render the text as a formula."""
    return text.replace("$", r"\$")


def _render_png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def _render_data_uri(figure: "Figure") -> str:
    return "data:image/png;base64," + base64.b64encode(_render_png(figure)).decode()
