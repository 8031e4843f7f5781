"""Initializes a new head's bias to the class priors."""

from typing import cast

import torch
from torch import nn

from hf_lrc.inference.logit_adjustment import compute_logit_adjustment
from hf_lrc.inference.predictor import Predictor
from hf_lrc.training.examples import Example, sample_randomly
from hf_lrc.training.logits import compute_head_logits

_MAX_SAMPLE_SIZE = 256
# A language model's logits for the verbalizer tokens are overconfident on a task that it was not trained on.
_LOGIT_SCALE = 0.5


@torch.no_grad()
def initialize_head_bias(predictor: Predictor, examples: list[Example]) -> None:
    """Scale and offset the head's logits, so that each label's mean probability is its frequency in `examples`.

    A language model's probabilities for the verbalizer tokens can differ by a factor of thousands. Without this step,
    the first updates distort the backbone to compensate, and training on a small dataset can collapse.
    """
    output_layer = cast(nn.Linear, predictor.model.head.out)
    for parameter in output_layer.parameters():
        parameter.mul_(_LOGIT_SCALE)
    logits = compute_head_logits(predictor, sample_randomly(examples, _MAX_SAMPLE_SIZE))
    label_ids = torch.tensor([example["labels"] for example in examples])
    offsets = compute_logit_adjustment(logits, label_ids.bincount(minlength=logits.shape[1]))
    centered_offsets = offsets - (logits + offsets).mean()
    output_layer.bias.add_(centered_offsets.to(output_layer.bias))
