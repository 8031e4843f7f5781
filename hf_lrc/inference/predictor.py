"""Batched inference, which the pipeline, evaluation and all commands use."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers.utils import ModelOutput

from hf_lrc.errors import InputError, TermError
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.packed_forward import LayerFunctions, build_inference_layer
from hf_lrc.model.packing import EncodedPair, EncodedPairArray
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.pretrained import resolve_model_path
from hf_lrc.relations import MAX_GRADE, Pair, get_inverse_label_ids
from hf_lrc.utils import compat
from hf_lrc.utils.disk_cache import DiskCache
from hf_lrc.utils.hardware import (
    copy_to_device,
    get_default_device,
    get_default_dtype,
    get_tokens_per_batch,
    retain_malloc_arena,
)

# The keys are `label` (str), `score` (float) and, for a graded model, `entailment` (float).
Prediction = dict[str, Any]

_PAIRS_PER_TOKENIZER_CALL = 32_768
# The synonym logit for two identical terms, whose other logits are 0. Its probability rounds to 1.
_IDENTICAL_TERMS_LOGIT = 20.0
# If the cache has all but fewer pairs than this, as after one edit, copying the weights takes longer than it saves.
_MIN_UNCACHED_PAIRS_TO_OPTIMIZE = 64
_IMPORTING_PROCESS_ID = os.getpid()


@dataclass
class PredictionBatch:
    """The model's outputs for a list of pairs, in input order.

    Attributes:
        logits: The logits, with shape (pairs, labels).
        grades: The entailment score of each pair, or None if the model is not graded.
        errors: The error message for each row index that could not be scored. Such a row's outputs are undefined.
    """

    logits: Tensor
    grades: Tensor | None
    errors: dict[int, str]

    def raise_for_errors(self, row_offset: int = 0, numbered: bool = True) -> "PredictionBatch":
        """Return this batch if every row was scored.

        Args:
            row_offset: The number of input rows that precede this batch.
            numbered: Include the 1-based row number in the error message.

        Raises:
            TermError: For the first row that could not be scored.
        """
        if self.errors:
            row_index = min(self.errors)
            row_number = row_offset + row_index + 1 if numbered else None
            raise TermError(self.errors[row_index], row_number)
        return self


def _sort_probabilities(batch: PredictionBatch) -> tuple[Tensor, Tensor]:
    """Return each row's probabilities in descending order, and their label ids."""
    # The softmax runs in float64 so that summation order cannot make a pair and its reverse differ in float32.
    probabilities = batch.logits.double().softmax(-1).float()
    return probabilities.sort(descending=True, stable=True)


class Predictor:
    """Runs a model on pairs of terms: each distinct pair once, in batches of similar length.

    Args:
        model: The model to run.
        processor: The model's processor.
        dtype: The dtype of the matrix multiplications. Defaults to the fastest one that the device and model support.
        in_training: Whether the model is being trained. Its layers may then contain LoRA adapters, so they are not
            replaced by optimized inference layers.

    Attributes:
        labels: The model's labels, in the order of its logits.
        label_relations: The canonical relation of each label, or None for a custom label.
        optimize_layers: Whether to copy the weights to a faster memory layout, which pays off after a few calls.
    """

    def __init__(
        self,
        model: LexicalRelationModel,
        processor: LexicalRelationProcessor,
        dtype: torch.dtype | None = None,
        in_training: bool = False,
    ) -> None:
        self.optimize_layers = not in_training
        self.model = model
        self.processor = processor
        self.labels = model.config.labels
        self.label_relations = model.config.label_relations
        self._requested_dtype = dtype
        self._backbone_parameters = list(model.encoder.parameters())
        self._inference_layers: list[LayerFunctions] | None = None
        self._inference_layers_key: object = None

    def __getstate__(self) -> dict[str, object]:
        """Omit the cached layers, so that a prediction does not change the fingerprint that `Dataset.map` computes."""
        return vars(self) | {"_inference_layers": None, "_inference_layers_key": None}

    @classmethod
    def load(cls, model: object) -> "Predictor":
        """Load a model on the default device, or return an existing predictor.

        Args:
            model: A model directory, a Hub id, the name of a pretrained model, a pipeline or a predictor.

        Raises:
            InputError: If `model` has any other type.
            ModelError: If the model cannot be loaded.
        """
        if not isinstance(model, str | os.PathLike):
            predictor = getattr(model, "predictor", model)
            if not isinstance(predictor, Predictor):
                raise InputError(
                    f"Expected a model name, a model directory or a lexical-relation pipeline, but got {type(model)}."
                )
            return predictor
        model_path = resolve_model_path(model)
        loaded_model = LexicalRelationModel.from_pretrained(model_path).to(get_default_device())
        return cls(loaded_model, LexicalRelationProcessor.from_pretrained(model_path))

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the matrix multiplications. It is the dtype of the weights unless that is float32."""
        if self.model.dtype != torch.float32:
            return self.model.dtype
        if self._requested_dtype is not None:
            return self._requested_dtype
        return get_default_dtype(self.model.device) if self.model.capabilities.supports_bf16 else torch.float32

    def score_pairs(
        self,
        pairs: Sequence[Sequence[object]],
        batch_size: int | None = None,
        progress: bool = False,
        cache: DiskCache | None = None,
    ) -> PredictionBatch:
        """Compute the logits and the entailment score of each pair.

        A symmetric model runs each pair with its terms in sorted order, and the logits of a reversed pair are permuted
        to the inverse labels. It predicts identical terms as synonyms without a forward pass.

        Args:
            pairs: Pairs of a source term and a target term.
            batch_size: The number of pairs per batch. By default, batches are sized by their token count.
            progress: Show a progress bar if standard error is a terminal.
            cache: The cache of this model's logits, to read and to add to.

        Returns:
            One row per pair. An invalid pair is reported in `errors` and raises no exception.
        """
        inverse_label_ids = get_inverse_label_ids(self.label_relations) if self.model.config.symmetric else None
        # Pair ids start at 1. The id 0 selects zero logits, for the rows that need no forward pass.
        id_by_pair: dict[Pair, int] = {}
        pair_ids = [0] * len(pairs)
        swapped_row_indices = []
        identical_row_indices = []
        errors = {}
        for row_index, pair in enumerate(pairs):
            try:
                source, target = self.processor.clean_pair(pair)
            except TermError as error:
                errors[row_index] = error.reason
                continue
            if inverse_label_ids and source == target and "synonym" in self.label_relations:
                identical_row_indices.append(row_index)
                continue
            if inverse_label_ids and source > target:
                source, target = target, source
                swapped_row_indices.append(row_index)
            pair_ids[row_index] = id_by_pair.setdefault((source, target), len(id_by_pair) + 1)

        with torch.no_grad():
            logits_by_id, error_by_id = self._compute_logits(list(id_by_pair), batch_size, progress, cache)
            for row_index, pair_id in enumerate(pair_ids):
                if pair_id in error_by_id:
                    errors[row_index] = error_by_id[pair_id]
            logits = logits_by_id[np.array(pair_ids, np.int64)]
            if swapped_row_indices:
                swapped_rows = np.array(swapped_row_indices)
                logits[swapped_rows] = logits[swapped_rows][:, inverse_label_ids]
            if identical_row_indices:
                logits[identical_row_indices, self.label_relations.index("synonym")] = _IDENTICAL_TERMS_LOGIT
            entailment_scores = None
            if self.model.grade is not None:
                entailment_head = self.model.grade.eval()
                entailment_scores = entailment_head(logits).cpu()
                entailment_scores[identical_row_indices] = MAX_GRADE
        return PredictionBatch(logits, entailment_scores, errors)

    def get_top_labels(self, batch: PredictionBatch, top_k: int | None = None) -> list[list[tuple[str, float]]]:
        """Return the `top_k` most probable labels of each row, or all if it is None, with their probabilities."""
        probabilities, label_ids = _sort_probabilities(batch)
        top_label_ids = label_ids[:, :top_k].tolist()
        top_probabilities = probabilities[:, :top_k].tolist()
        top_labels = []
        for row_label_ids, row_probabilities in zip(top_label_ids, top_probabilities, strict=True):
            row_labels = [self.labels[label_id] for label_id in row_label_ids]
            top_labels.append(list(zip(row_labels, row_probabilities, strict=True)))
        return top_labels

    def format_predictions(self, batch: PredictionBatch) -> list[Prediction]:
        """Return each row's most probable `label`, its probability as `score`, and `entailment` for a graded model."""
        probabilities, label_ids = _sort_probabilities(batch)
        predictions = [
            {"label": self.labels[label_id], "score": probability}
            for label_id, probability in zip(label_ids[:, 0].tolist(), probabilities[:, 0].tolist(), strict=True)
        ]
        if batch.grades is not None:
            for prediction, entailment_score in zip(predictions, batch.grades.tolist(), strict=True):
                prediction["entailment"] = entailment_score
        return predictions

    def iter_batches(
        self, encoded_pairs: dict[int, EncodedPair], batch_size: int | None = None, **forward_options: object
    ) -> Iterator[tuple[list[int], ModelOutput]]:
        """Run the model in evaluation mode on batches of pairs, from the longest pair to the shortest.

        Args:
            encoded_pairs: The tokenized pairs, by any integer key.
            batch_size: The number of pairs per batch. By default, batches are sized by their token count.
            **forward_options: Additional arguments of the model's `forward`, such as `output_hidden_states`.

        Yields:
            The keys of each batch, and the model's output for it.
        """
        keys = list(encoded_pairs)
        pairs = EncodedPairArray.from_pairs(list(encoded_pairs.values()))
        for indices, output in self._run_batches(pairs, batch_size, True, **forward_options):
            yield [keys[index] for index in indices.tolist()], output

    def _run_batches(
        self, pairs: EncodedPairArray, batch_size: int | None, optimizes_layers: bool = True, **forward_options: object
    ) -> Iterator[tuple[np.ndarray, ModelOutput]]:
        """Yield the indices in `pairs` of each batch, and the model's output, without waiting for the device."""
        if not pairs:
            return
        device = self.model.device
        dtype = self.dtype
        # OpenMP's worker threads do not exist in a forked process, so waiting for them would deadlock.
        if os.getpid() != _IMPORTING_PROCESS_ID:
            torch.set_num_threads(1)
        was_training = self.model.training
        if was_training:
            self.model.eval()
        layers = self._get_inference_layers() if optimizes_layers else None
        for indices in self._iter_batch_indices(pairs.lengths, batch_size):
            inputs = self.processor.collate(pairs.select_pairs(indices))
            # `run_packed` derives shapes from `segment_ids`, which on an accelerator would force a synchronization.
            inputs |= {name: copy_to_device(inputs[name], device) for name in inputs if name != "segment_ids"}
            with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype != self.model.dtype):
                output = self.model(**inputs, layers=layers, **forward_options)
            yield indices, output
        if was_training:
            self.model.train()

    def _iter_batch_indices(self, lengths: np.ndarray, batch_size: int | None) -> Iterator[np.ndarray]:
        token_budget = get_tokens_per_batch(self.model.device)
        # In this layout, the pairs in a row share one BOS token and one EOS token.
        shared_token_count = 2 if self.processor.layout == "shared_frame" else 0
        order = np.argsort(-lengths, kind="stable")
        start = 0
        while start < len(order):
            max_token_count = int(lengths[order[start]]) - shared_token_count
            pair_count = batch_size or max(1, token_budget // max_token_count)
            yield order[start : start + pair_count]
            start += pair_count

    def _compute_logits(
        self, pairs: list[Pair], batch_size: int | None, progress: bool, cache: DiskCache | None
    ) -> tuple[Tensor, dict[int, str]]:
        """Return the logits and the tokenization errors by pair id, which is the index in `pairs` plus 1."""
        # The logits stay on the device until the end, so that it runs while the next batch is prepared.
        logits = torch.zeros(len(pairs) + 1, len(self.labels), dtype=torch.float32, device=self.model.device)
        errors: dict[int, str] = {}
        disable = None if progress else True  # None shows the progress bar only on a terminal
        progress_bar = tqdm(total=len(pairs), unit="pair", delay=2, leave=False, disable=disable)
        with retain_malloc_arena(), progress_bar:
            for start in range(0, len(pairs), _PAIRS_PER_TOKENIZER_CALL):
                chunk, chunk_errors = self.processor.encode_array(pairs[start : start + _PAIRS_PER_TOKENIZER_CALL])
                errors |= {start + index + 1: reason for index, reason in chunk_errors.items()}
                valid_indices = np.delete(np.arange(len(chunk)), list(chunk_errors))
                valid_pairs = chunk.select_pairs(valid_indices)
                for indices, batch_logits in self._iter_logits(valid_pairs, batch_size, cache):
                    pair_ids = torch.from_numpy(valid_indices[indices] + start + 1)
                    logits.index_copy_(0, copy_to_device(pair_ids, logits.device), batch_logits.to(logits))
                    progress_bar.update(len(indices))
        return logits.cpu(), errors

    def _iter_logits(
        self, pairs: EncodedPairArray, batch_size: int | None, cache: DiskCache | None
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield batches of indices in `pairs` with their logits, first those in `cache` and then the model's."""
        if cache is None:
            yield from ((indices, output.logits) for indices, output in self._run_batches(pairs, batch_size))
            return
        keys = [repr(tuple(pair)).encode() for pair in pairs]
        values = cache.read_values(keys)
        is_cached = np.array([value is not None for value in values], bool)
        cached_logits = np.frombuffer(bytearray().join(filter(None, values)), np.float32)
        yield np.flatnonzero(is_cached), torch.from_numpy(cached_logits).view(-1, len(self.labels))
        uncached_indices = np.flatnonzero(~is_cached)
        optimizes_layers = len(uncached_indices) >= min(len(pairs), _MIN_UNCACHED_PAIRS_TO_OPTIMIZE)
        uncached_pairs = pairs.select_pairs(uncached_indices)
        for batch_indices, output in self._run_batches(uncached_pairs, batch_size, optimizes_layers):
            indices = uncached_indices[batch_indices]
            rows = output.logits.float().cpu().numpy()
            cache.write_values({keys[index]: row.tobytes() for index, row in zip(indices, rows, strict=True)})
            yield indices, output.logits

    def _get_inference_layers(self) -> list[LayerFunctions] | None:
        """Return the optimized layers, if usable. They are cached until the device, a dtype or a weight changes."""
        weights_version = compat.get_tensor_version_sum(self._backbone_parameters)
        is_packed = self.processor.layout in ("packed", "shared_frame")
        if (
            not (is_packed and self.model.capabilities.supports_packed_forward)
            or not self.optimize_layers
            or weights_version is None
        ):
            return None
        cache_key = self.model.device, self.model.dtype, self.dtype, weights_version
        if cache_key != self._inference_layers_key:
            backbone = self.model.encoder
            self._inference_layers = [
                build_inference_layer(layer, self.dtype, backbone.config.hidden_act) for layer in backbone.encoder.layer
            ]
            self._inference_layers_key = cache_key
        return self._inference_layers
