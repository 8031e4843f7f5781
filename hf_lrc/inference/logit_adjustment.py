"""Logit adjustment: per-label offsets that match a model's predictions to given class priors."""

import torch
from torch import Tensor

_ITERATION_COUNT = 50


def compute_logit_adjustment(logits: Tensor, label_counts: Tensor) -> Tensor:
    """Compute the offsets to add to `logits` so that each label's mean probability equals its class prior.

    Args:
        logits: The logits of a sample of pairs, with shape (pairs, labels).
        label_counts: The frequency of each label. The priors are these counts with add-one smoothing.

    Returns:
        One offset per label.
    """
    smoothed_counts = label_counts + 1
    class_priors = smoothed_counts / smoothed_counts.sum()
    offsets = torch.zeros(logits.shape[1])
    for _ in range(_ITERATION_COUNT):
        mean_probabilities = (logits + offsets).softmax(-1).mean(0)
        offsets += class_priors.log() - mean_probabilities.log()
    return offsets
