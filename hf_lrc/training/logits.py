"""Computes a model's logits for encoded training examples."""

import torch
from torch import Tensor

from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.packing import EncodedPair
from hf_lrc.relations import get_inverse_label_ids
from hf_lrc.training.examples import Example


def compute_head_logits(predictor: Predictor, examples: list[Example]) -> Tensor:
    """Return the logits of `examples` as encoded. For a swapped pair, these are the logits of (target, source)."""
    encoded_pairs = {
        index: EncodedPair(example["input_ids"], example["read"]) for index, example in enumerate(examples)
    }
    logits = torch.zeros(len(examples), len(predictor.labels))
    for indices, output in predictor.iter_batches(encoded_pairs):
        logits[indices] = output.logits.cpu()
    return logits


def compute_pair_logits(predictor: Predictor, examples: list[Example]) -> Tensor:
    """Return the logits of each pair in its original (source, target) order, which is the order of its label."""
    logits = compute_head_logits(predictor, examples)
    swapped_indices = [index for index, example in enumerate(examples) if example.get("swapped")]
    if swapped_indices:
        logits[swapped_indices] = logits[swapped_indices][:, get_inverse_label_ids(predictor.label_relations)]
    return logits
