"""Undersamples the unrelated pairs in each epoch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.utils.data import Dataset
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_lrc.training.examples import Example, group_by_label, sample_randomly


class _Slot(NamedTuple):
    """One index of the dataset: an offset in a window that advances over one label's examples with each epoch."""

    examples: list[Example]
    window_size: int
    offset: int


class UndersampledDataset(Dataset[Example], TrainerCallback):
    """Limits the unrelated pairs in an epoch to the mean class size, or to the fewest that use each pair once in a run.

    Unrelated pairs are the majority of a typical dataset, and their loss soon approaches zero. Each epoch uses the next
    subset of them. Add the dataset to the trainer as a callback too, so that it knows the current epoch.

    Args:
        examples: The training examples.
        relations: The canonical relation of each label id, if it has one.
        epochs: The number of training epochs.
        seed: The seed for shuffling `examples`.

    Attributes:
        log_sampling_rates: For each label, the log of the fraction of its examples in an epoch. The loss adds it to
            the logits, so that the model still learns the true class priors.
    """

    def __init__(self, examples: list[Example], relations: Sequence[str | None], epochs: float, seed: int) -> None:
        examples_by_label = group_by_label(sample_randomly(examples, len(examples), seed))
        mean_class_size = len(examples) // len(examples_by_label)
        self._epoch = 0
        self._slots: list[_Slot] = []
        self.log_sampling_rates = torch.zeros(len(relations))
        for label_id, group in examples_by_label.items():
            window_size = len(group)
            if relations[label_id] == "unrelated":
                min_window_size = math.ceil(len(group) / max(1, int(epochs)))
                window_size = min(window_size, max(min_window_size, mean_class_size))
            self._slots += [_Slot(group, window_size, offset) for offset in range(window_size)]
            self.log_sampling_rates[label_id] = math.log(window_size / len(group))

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: int) -> Example:
        examples, window_size, offset = self._slots[index]
        return examples[(self._epoch * window_size + offset) % len(examples)]

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        self._epoch = int(state.epoch or 0)
