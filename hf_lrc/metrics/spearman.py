"""The metric that `evaluate.load("hf_lrc/spearman")` returns."""

from typing import Any

from hf_lrc.metrics import base, scores


class Spearman(base.JsonRowsMetric):
    """Spearman's rank correlation, over all rows and for each value of `groups`."""

    def compute_scores(
        self, predictions: list[float], references: list[float], groups: object = None
    ) -> dict[str, Any]:
        """See `scores.compute_spearman`."""
        group_list = None if groups is None else scores.convert_to_list(groups, "groups")
        return scores.compute_spearman(predictions, references, group_list)
