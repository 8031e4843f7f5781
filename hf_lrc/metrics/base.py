"""The base class of this package's `evaluate` metrics."""

import json
from abc import abstractmethod
from typing import Any

import datasets
import evaluate

from hf_lrc.errors import InputError
from hf_lrc.metrics.scores import check_lengths, convert_to_list


class JsonRowsMetric(evaluate.Metric):
    """A metric that stores each value as JSON, because typed columns would silently cast 0.9 to 0, or 1 to "1"."""

    def _info(self) -> evaluate.MetricInfo:
        string_feature = datasets.Value("string")
        return evaluate.MetricInfo(
            description=self.__doc__ or "",
            citation="",
            features=datasets.Features({"predictions": string_feature, "references": string_feature}),
        )

    def add_batch(self, *, predictions: object = None, references: object = None) -> None:
        """Store a batch of rows for `compute`.

        Args:
            predictions: One predicted value per row, as a list, an array, a tensor or a column.
            references: One reference value per row.

        Raises:
            InputError: If the lengths differ or are 0, or a value is not JSON serializable.
        """
        columns = {
            "predictions": convert_to_list(predictions, "predictions"),
            "references": convert_to_list(references, "references"),
        }
        check_lengths(**columns)
        try:
            json_columns = {name: list(map(json.dumps, column)) for name, column in columns.items()}
        except TypeError as error:
            raise InputError(f"Expected one label or number per row, but got another type: {error}.") from error
        super().add_batch(**json_columns)

    def add(
        self,
        *,
        prediction: object = None,
        reference: object = None,
        predictions: object = None,
        references: object = None,
    ) -> None:
        """Store one row for `compute`. As in `evaluate`, the singular and the plural keywords are equivalent."""
        self.add_batch(
            predictions=[predictions if prediction is None else prediction],
            references=[references if reference is None else reference],
        )

    def _compute(self, predictions: list[str], references: list[str], **options: object) -> dict[str, Any]:
        decoded_predictions = list(map(json.loads, predictions))
        decoded_references = list(map(json.loads, references))
        return self.compute_scores(decoded_predictions, decoded_references, **options)

    @abstractmethod
    def compute_scores(self, *args: Any, **options: Any) -> dict[str, Any]:
        """Compute the metric from the decoded predictions and references, and the keywords of `compute`."""
