"""Computes the hidden states that `project` plots, and saves them after each epoch of training."""

import math
import random
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_lrc.data.loading import LabeledDataset, Split, get_pairs, select_rows
from hf_lrc.errors import InputError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.packing import EncodedPair
from hf_lrc.relations import Pair
from hf_lrc.utils.atomic_write import atomic_write, write_json

# A scatter plot of more points is unreadable.
MAX_POINTS = 5000
PAIRS_FILE = "pairs.json"

# The columns `source`, `target` and `label` (names) of the pairs to plot.
ProjectionRows = dict[str, list[str]]


def sample_projection_rows(split: Split, dataset: LabeledDataset) -> ProjectionRows:
    """Sample at most `MAX_POINTS` rows of a split of `dataset`, and replace label ids with names."""
    row_count = len(split["label"])
    row_indices = random.Random(0).sample(range(row_count), min(row_count, MAX_POINTS))
    sample = select_rows(split, sorted(row_indices))
    return {
        "source": sample["source"],
        "target": sample["target"],
        "label": ["no label" if label_id is None else dataset.labels[label_id] for label_id in sample["label"]],
    }


def compute_hidden_states(predictor: Predictor, pairs: list[Pair]) -> Tensor:
    """Compute each pair's hidden states at its mask token, else at its first separator, else at its first token.

    Returns:
        A float16 tensor of shape (layers + 1, pairs, hidden size). Layer 0 is the embedding layer.

    Raises:
        InputError: If the model encodes the two terms separately (template K20).
    """
    processor = predictor.processor
    if processor.layout == "separate_terms":
        raise InputError(
            "A K20 model encodes each term separately, so it has no hidden state for a pair to project. "
            "Use a model with another template."
        )
    separator_id = processor.tokenizer.sep_token_id
    encoded_pairs = {}
    for row_index, pair in enumerate(processor.encode_pairs(processor.clean_pairs(pairs))):
        if not pair.readout_index and separator_id in pair.ids:
            encoded_pairs[row_index] = EncodedPair(pair.ids, pair.ids.index(separator_id))
        else:
            encoded_pairs[row_index] = pair

    hidden_states = None
    for row_indices, output in predictor.iter_batches(encoded_pairs, output_hidden_states=True):
        batch_states = torch.stack(output.hidden_states).half().cpu()
        if hidden_states is None:
            hidden_states = batch_states.new_empty(len(batch_states), len(pairs), batch_states.shape[-1])
        hidden_states[:, row_indices] = batch_states
    assert hidden_states is not None
    return hidden_states


class SaveHiddenStatesCallback(TrainerCallback):
    """Saves the hidden states of `rows` before training and after each epoch. They are much smaller than a model."""

    def __init__(self, predictor: Predictor, rows: ProjectionRows, output_directory: Path) -> None:
        self._predictor = predictor
        self._rows = rows
        self._output_directory = output_directory

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        if state.global_step == 0:
            self.on_epoch_end(args, state, control)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        if not state.is_world_process_zero:
            return
        write_json(self._output_directory / PAIRS_FILE, self._rows)
        epoch = math.ceil(state.epoch or 0)
        hidden_states = compute_hidden_states(self._predictor, get_pairs(self._rows))
        with atomic_write(self._output_directory / f"{epoch}.safetensors") as path:
            path.write_bytes(save({"vectors": hidden_states}))  # `save_file` would ignore the umask
