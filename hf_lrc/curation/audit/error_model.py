"""Converts the features of each task to error probabilities, with the weights from `scripts/fit_audit.py`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from pathlib import Path

from numpy.typing import ArrayLike

from hf_lrc.utils.regression import MultinomialWeights, predict_class_probabilities, stack_feature_rows

WEIGHTS_PATH = Path(__file__).with_name("weights.json")

FeatureValues = dict[str, float]


class Task(StrEnum):
    """What a regression classifies."""

    LINK = "link"
    SYNONYM = "synonym"
    DUPLICATE = "duplicate"
    SPELLING = "spelling"


@dataclass
class Features:
    """The feature values of one example, by feature name.

    Attributes:
        base: The features that need no sentence encoder.
        embedding: The features that need a sentence encoder. Empty if there is none.
    """

    base: FeatureValues
    embedding: FeatureValues = field(default_factory=dict)

    def to_dict(self) -> FeatureValues:
        """Return the base features, followed by the embedding features."""
        return self.base | self.embedding


@cache
def load_weights() -> dict[str, MultinomialWeights]:
    """Return the weights of each regression, by the key from `get_model_key`."""
    return json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))


def get_model_key(task: Task, *, has_embeddings: bool) -> str:
    """Return the key in `weights.json` of the regression for `task`, with or without embedding features."""
    return f"{task.value}_with_embeddings" if has_embeddings else task.value


def predict_error_probabilities(
    task: Task, examples: Sequence[Features], logit_offsets: Mapping[str, ArrayLike] | None = None
) -> list[dict[str, float]]:
    """Predict the probability of each error class for each example. The remainder to 1 is that of no error.

    Args:
        task: Selects the regression, together with whether `examples` have embedding features.
        examples: The features of the examples.
        logit_offsets: A value to add to the log odds of an error class, for all examples or for each one.
    """
    if not examples:
        return []
    weights = load_weights()[get_model_key(task, has_embeddings=bool(examples[0].embedding))]
    columns = stack_feature_rows([example.to_dict() for example in examples])
    probabilities = predict_class_probabilities(weights, columns, logit_offsets)
    rows = zip(*(column.tolist() for column in probabilities.values()), strict=True)
    return [dict(zip(probabilities, row, strict=True)) for row in rows]
