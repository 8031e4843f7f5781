"""Interpolates the fine-tuned weights with the initial weights, to limit catastrophic forgetting."""

import logging
import math

import torch
from torch import nn

from hf_lrc.inference.predictor import Predictor
from hf_lrc.training.examples import Example, sample_stratified
from hf_lrc.training.logits import compute_pair_logits

log = logging.getLogger(__name__)

# The candidates for the initial model's coefficient in the weighted average, in ascending order.
_INITIAL_FRACTIONS = (0.125, 0.25, 0.375, 0.5, 0.625, 0.75)


def interpolate_with_initial_weights(
    predictor: Predictor, initial_model: nn.Module, examples: list[Example], min_fraction: float
) -> None:
    """Set the model's weights to `fraction * initial + (1 - fraction) * fine-tuned`, in place.

    On a small dataset, training continues long after the model fits it, and the model forgets what it had learned
    before. `fraction` is increased for as long as the training accuracy stays within one standard error.

    Args:
        predictor: Holds the fine-tuned model.
        initial_model: The model before fine-tuning.
        examples: The training examples.
        min_fraction: The lower bound of `fraction`, whatever the accuracy.
    """
    sample = sample_stratified(examples)
    max_standard_error = 0.5 / math.sqrt(len(examples))
    min_accuracy = _compute_accuracy(predictor, sample) - max_standard_error
    fraction = min_fraction
    _change_fraction(predictor.model, initial_model, 0.0, fraction)
    for candidate in _INITIAL_FRACTIONS:
        if candidate <= min_fraction:
            continue
        _change_fraction(predictor.model, initial_model, fraction, candidate)
        if _compute_accuracy(predictor, sample) < min_accuracy:
            _change_fraction(predictor.model, initial_model, candidate, fraction)
            break
        fraction = candidate
    log.info(
        "Weight averaging, to limit forgetting: final weights = %g%% initial model + %g%% fine-tuned model. "
        "Set average_with_start=False to disable it.",
        100 * fraction,
        100 * (1 - fraction),
    )


def _compute_accuracy(predictor: Predictor, examples: list[Example]) -> float:
    labels = torch.tensor([example["labels"] for example in examples])
    predicted_labels = compute_pair_logits(predictor, examples).argmax(-1)
    return float((predicted_labels == labels).float().mean())


@torch.no_grad()
def _change_fraction(model: nn.Module, initial_model: nn.Module, old_fraction: float, new_fraction: float) -> None:
    """Change the coefficient of `initial_model` in the weights of `model`, with no copy of the fine-tuned weights."""
    step = (new_fraction - old_fraction) / (1 - old_fraction)
    for name, parameter in model.named_parameters():
        parameter.lerp_(initial_model.get_parameter(name).to(parameter), step)
