"""The metric that `evaluate.load("hf_lrc/weighted_f1")` returns."""

from collections.abc import Sequence
from typing import Any

from hf_lrc.metrics import base, scores


class WeightedF1(base.JsonRowsMetric):
    """F1, precision and recall, per class and weighted by support. Accepts `ignore_labels` and `drop_labels`."""

    def compute_scores(
        self,
        predictions: list[scores.Label],
        references: list[scores.Label],
        ignore_labels: Sequence[scores.Label] | None = None,
        drop_labels: Sequence[scores.Label] | None = None,
    ) -> dict[str, Any]:
        """See `scores.compute_weighted_f1`."""
        return scores.compute_weighted_f1(
            predictions,
            references,
            ignore_labels=() if ignore_labels is None else ignore_labels,
            drop_labels=() if drop_labels is None else drop_labels,
        )
