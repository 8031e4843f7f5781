"""Batching of token ids into padded or packed tensors."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import torch

TARGET_ROW_WIDTH = 48
PADDING_SEGMENT_ID = -1
SHARED_SEGMENT_ID = 0
# The position id of the shared EOS token: its position after BOS, two one-token terms and a mask.
SHARED_EOS_POSITION_ID = 4


class EncodedPair(NamedTuple):
    """One tokenized pair.

    Attributes:
        ids: The token ids, including special tokens.
        readout_index: The index in `ids` of the readout token, whose state the head uses. In the
            `separate_terms` layout, it is the index at which the target term starts.
    """

    ids: list[int]
    readout_index: int


@dataclass(frozen=True)
class EncodedPairArray:
    """Many tokenized pairs in NumPy arrays. On a GPU, one Python object for each pair would cost more than the model.

    Attributes:
        token_ids: The token ids of all pairs, concatenated.
        lengths: The token count of each pair.
        readout_indices: The `EncodedPair.readout_index` of each pair.
    """

    token_ids: np.ndarray
    lengths: np.ndarray
    readout_indices: np.ndarray

    @classmethod
    def from_pairs(cls, pairs: "EncodedPairs") -> "EncodedPairArray":
        """Convert `pairs`, or return them if they are already an `EncodedPairArray`."""
        if isinstance(pairs, EncodedPairArray):
            return pairs
        return cls.from_lists([pair.ids for pair in pairs], [pair.readout_index for pair in pairs])

    @classmethod
    def from_lists(cls, id_lists: Sequence[list[int]], readout_indices: Sequence[int]) -> "EncodedPairArray":
        """Convert the token ids and the readout index of each pair."""
        token_ids = np.fromiter(itertools.chain.from_iterable(id_lists), np.int64)
        return cls(token_ids, np.fromiter(map(len, id_lists), np.int64), np.array(readout_indices, np.int64))

    @property
    def start_indices(self) -> np.ndarray:
        """The index in `token_ids` of each pair's first token."""
        return np.cumsum(self.lengths) - self.lengths

    def select_pairs(self, indices: np.ndarray) -> "EncodedPairArray":
        """Return the pairs at `indices`."""
        lengths = self.lengths[indices]
        token_ids = self.token_ids[concatenate_ranges(self.start_indices[indices], lengths)]
        return EncodedPairArray(token_ids, lengths, self.readout_indices[indices])

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[EncodedPair]:
        token_ids = self.token_ids.tolist()
        columns = self.start_indices.tolist(), self.lengths.tolist(), self.readout_indices.tolist()
        for start, length, readout_index in zip(*columns, strict=True):
            yield EncodedPair(token_ids[start : start + length], readout_index)


EncodedPairs: TypeAlias = Sequence[EncodedPair] | EncodedPairArray


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(start, start + length)` for each element of `starts` and `lengths`."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def pad_pairs(pairs: EncodedPairs, pad_token_id: int) -> dict[str, torch.Tensor]:
    """Build a batch with one pair per row, which every backbone accepts.

    Returns:
        `input_ids`, `attention_mask`, and `read`, the index of each readout token in the flattened rows.
    """
    pairs = EncodedPairArray.from_pairs(pairs)
    row_width = pairs.lengths.max()
    attention_mask = np.arange(row_width) < pairs.lengths[:, None]
    input_ids = np.full(attention_mask.shape, pad_token_id)
    input_ids[attention_mask] = pairs.token_ids
    return {
        "input_ids": torch.from_numpy(input_ids),
        "attention_mask": torch.from_numpy(attention_mask).long(),
        "read": torch.from_numpy(np.arange(len(pairs)) * row_width + pairs.readout_indices),
    }


def pack_pairs(pairs: EncodedPairs, pad_token_id: int, share_frame: bool) -> dict[str, torch.Tensor]:
    """Build a batch with several pairs per row, so that pairs of different lengths need almost no padding.

    Args:
        pairs: The encoded pairs.
        pad_token_id: The token id that fills the end of a row.
        share_frame: Whether the pairs in a row share one BOS and one EOS token. Those two tokens attend only to each
            other, so no information passes between pairs through them.

    Returns:
        `input_ids`; `position_ids`, which restart in each pair; `segment_ids`, which number the pairs from 1; and
        `read`, the index of each readout token in the flattened rows.
    """
    pairs = EncodedPairArray.from_pairs(pairs)
    trim_count = 1 if share_frame else 0  # The number of tokens to remove from each end of a pair.
    lengths = pairs.lengths - 2 * trim_count
    row_count = min(len(pairs), math.ceil(lengths.sum() / TARGET_ROW_WIDTH))
    start_indices, row_width = _assign_rows(lengths, row_count, reserved_width=2 * trim_count)

    input_ids = np.full((row_count, row_width), pad_token_id)
    position_ids = np.zeros_like(input_ids)
    segment_ids = np.full_like(input_ids, PADDING_SEGMENT_ID)
    if share_frame:
        input_ids[:, :2] = pairs.token_ids[0], pairs.token_ids[pairs.lengths[0] - 1]
        position_ids[:, 1] = SHARED_EOS_POSITION_ID
        segment_ids[:, :2] = SHARED_SEGMENT_ID

    flat_indices = concatenate_ranges(start_indices, lengths)
    input_ids.flat[flat_indices] = pairs.token_ids[concatenate_ranges(pairs.start_indices + trim_count, lengths)]
    position_ids.flat[flat_indices] = concatenate_ranges(np.full_like(lengths, trim_count), lengths)
    segment_ids.flat[flat_indices] = np.repeat(np.arange(1, len(pairs) + 1), lengths)
    readout_indices = start_indices + pairs.readout_indices - trim_count
    arrays = {"input_ids": input_ids, "position_ids": position_ids, "segment_ids": segment_ids, "read": readout_indices}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _assign_rows(lengths: np.ndarray, row_count: int, reserved_width: int) -> tuple[np.ndarray, int]:
    """Return the index in the flattened rows at which each sequence starts, and the width of the widest row."""
    # Adding the longest remaining sequence to the shortest row gives rows of nearly equal width.
    order = np.argsort(-lengths, kind="stable")
    # A heap entry is `used_width * row_count + row_index`, which compares faster than a tuple.
    row_heap = list(range(reserved_width * row_count, (reserved_width + 1) * row_count))
    increments = (lengths[order] * row_count).tolist()
    entries = np.empty_like(lengths)
    entries[order] = [heapq.heapreplace(row_heap, row_heap[0] + increment) for increment in increments]
    column_indices, row_indices = np.divmod(entries, row_count)
    row_width = max(row_heap) // row_count
    return row_indices * row_width + column_indices, row_width
