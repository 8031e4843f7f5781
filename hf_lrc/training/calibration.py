"""Temperature scaling on the validation split."""

import logging

import torch
from torch import Tensor
from torch.nn import functional

from hf_lrc.inference.predictor import Predictor
from hf_lrc.training.examples import Example, sample_randomly
from hf_lrc.training.logits import compute_pair_logits

log = logging.getLogger(__name__)

_MAX_SAMPLE_SIZE = 500
# From 1 to 10. Values below 1 are excluded, because a small validation split can be entirely correct by chance.
_TEMPERATURES = torch.logspace(0, 1, 101)
# The standard deviation of a normal prior on log(temperature). It limits the effect of one error in a small split.
_PRIOR_STD = 0.5


@torch.no_grad()
def calibrate_temperature(predictor: Predictor, examples: list[Example]) -> None:
    """Divide the head's output layer by a fitted temperature, which changes no predicted label.

    A model that overfits its training pairs is overconfident on new ones.

    Args:
        predictor: Holds the trained model, which is modified in place.
        examples: The validation examples. Those that the model was trained on are ignored.
    """
    training_hashes = predictor.model.pair_hashes
    unseen_examples = [example for example in examples if example["pair_hash"] not in training_hashes]
    if not unseen_examples:
        log.info(
            "Skipped temperature scaling, which needs validation pairs that the model was not trained on. "
            "The predicted probabilities may be overconfident."
        )
        return
    sample = sample_randomly(unseen_examples, _MAX_SAMPLE_SIZE)
    labels = torch.tensor([example["labels"] for example in sample])
    temperature = fit_temperature(compute_pair_logits(predictor, sample), labels)
    for parameter in predictor.model.head.get_submodule("out").parameters():
        parameter.div_(temperature)
    log.info(
        "Calibrated the probabilities by temperature scaling on %d validation pairs: temperature = %.2f.",
        len(sample),
        temperature,
    )


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """Return the maximum a posteriori temperature, from 1 to 10, for `logits` and their gold label ids."""
    losses = [functional.cross_entropy(logits / temperature, labels, reduction="sum") for temperature in _TEMPERATURES]
    prior_penalties = (_TEMPERATURES.log() / _PRIOR_STD).square() / 2
    best_index = (torch.stack(losses) + prior_penalties).argmin()
    return float(_TEMPERATURES[best_index])
