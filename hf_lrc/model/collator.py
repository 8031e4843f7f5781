"""The data collator, which combines encoded pairs into a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from hf_lrc.errors import InputError
from hf_lrc.model.packing import EncodedPair
from hf_lrc.model.processing import LexicalRelationProcessor

_BATCH_KEY_BY_COLUMN = {"label": "labels", "labels": "labels", "grades": "grades", "swapped": "swapped"}


class LexicalRelationCollator:
    """A `data_collator` for rows that were encoded by `processor(sources, targets)`.

    Args:
        processor: The model's processor, which determines the batch layout.

    Raises:
        InputError: If `processor` is not a `LexicalRelationProcessor`.

    Example:
        >>> import hf_lrc
        >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
        >>> collator = hf_lrc.LexicalRelationCollator(processor)
    """

    def __init__(self, processor: LexicalRelationProcessor) -> None:
        if not isinstance(processor, LexicalRelationProcessor):
            raise InputError(
                f"Expected a LexicalRelationProcessor, but got a {type(processor).__name__}. "
                "Pass AutoProcessor.from_pretrained(MODEL)."
            )
        # A Trainer without a `processing_class` saves its collator's `tokenizer` attribute.
        self.tokenizer = processor

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Collate encoded rows into a batch.

        Args:
            rows: Mappings with `input_ids` and `read`, and optionally a label id in `label` or `labels`. The optional
                columns `grades` and `swapped` are copied to the batch too.

        Returns:
            The model's input tensors, with the label ids under `labels`.

        Raises:
            InputError: If the rows are not encoded, or a label is a string or None.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> row = {**processor("dog", "animal"), "label": 0}
            >>> hf_lrc.LexicalRelationCollator(processor)([row])["labels"]
            tensor([0])
        """
        if not {"input_ids", "read"} <= set(rows[0]):
            raise InputError(
                f"Expected rows with input_ids and read, but got {list(rows[0])}. Encode them first: "
                'data.map(lambda batch: processor(batch["source"], batch["target"]), batched=True).'
            )
        batch = {}
        for column, batch_key in _BATCH_KEY_BY_COLUMN.items():
            if column in rows[0]:
                batch[batch_key] = _convert_to_tensor([row[column] for row in rows])
        pairs = [EncodedPair(list(map(int, row["input_ids"])), int(row["read"])) for row in rows]
        inputs = self.tokenizer.collate(pairs)
        # The Trainer takes the batch size from the first tensor. Packed `input_ids` has fewer rows than there are
        # pairs, so `read` must precede it.
        batch["read"] = inputs["read"]
        return batch | inputs


def _convert_to_tensor(values: list[Any]) -> Tensor:
    for value in values:
        if value is None or isinstance(value, str):
            raise InputError(
                f"Expected each label to be an id, but got {value!r:.40}. Convert the column with "
                'data.class_encode_column("label"), or use hf_lrc.LexicalRelationTrainer, which accepts label names.'
            )
    return torch.stack(values) if isinstance(values[0], Tensor) else torch.tensor(values)
