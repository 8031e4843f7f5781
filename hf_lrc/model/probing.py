"""Detection of a backbone's capabilities by running it on test inputs.

This needs no list of supported architectures, and it detects changes to transformers' internals.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from hf_lrc.errors import ModelError, format_error_summary
from hf_lrc.model.packed_forward import run_masked, run_packed
from hf_lrc.model.packing import EncodedPair, pack_pairs, pad_pairs

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_PROBE_PAIRS = [EncodedPair([5, 6, 7], 1), EncodedPair([8, 9, 10, 11, 12], 4)]


class EncoderCapabilities(NamedTuple):
    """The code paths that a backbone supports.

    Attributes:
        supports_packed_forward: Whether `run_packed` reproduces the backbone's output.
        first_position_id: If `fast` is false, the value with which `run_masked` reproduces the output, if there is one.
        supports_bf16: Whether the backbone runs in bfloat16 without overflow.
    """

    supports_packed_forward: bool = False
    first_position_id: int | None = None
    supports_bf16: bool = True

    @property
    def supports_packing(self) -> bool:
        """Whether `run_packed` or `run_masked` can run packed rows."""
        return self.supports_packed_forward or self.first_position_id is not None


@torch.no_grad()
def probe_capabilities(backbone: "PreTrainedModel") -> EncoderCapabilities:
    """Detect the capabilities of `backbone`, which must be in float32, on the CPU and in evaluation mode."""
    expected_states = _run_padded(backbone)[-1]
    batch = pack_pairs(_PROBE_PAIRS, 0, share_frame=False)
    packed_inputs = (batch["input_ids"], batch["position_ids"], batch["segment_ids"], batch["read"])
    if _matches_output(expected_states, lambda: run_packed(backbone, None, *packed_inputs)):
        return EncoderCapabilities(supports_packed_forward=True)
    with torch.autocast("cpu", torch.bfloat16):
        supports_bf16 = _matches_output(expected_states, lambda: _run_padded(backbone), tolerance=torch.inf)
    # BERT's position ids start at 0, and RoBERTa's start after its padding id.
    for first_position_id in (0, _get_pad_token_id(backbone) + 1):
        if _matches_output(expected_states, functools.partial(run_masked, backbone, first_position_id, *packed_inputs)):
            return EncoderCapabilities(first_position_id=first_position_id, supports_bf16=supports_bf16)
    return EncoderCapabilities(supports_bf16=supports_bf16)


@torch.no_grad()
def check_backbone_is_supported(backbone: "PreTrainedModel", name: str) -> None:
    """Raise `ModelError` unless `backbone` is a bidirectional text encoder whose output is independent of padding."""

    def compute_token_state(token_ids: list[int], token_index: int) -> Tensor:
        return backbone(torch.tensor([token_ids])).last_hidden_state[0, token_index]

    hint = "Use an encoder such as BERT, RoBERTa, XLM-R or ModernBERT."
    try:
        unpadded_states = torch.stack([compute_token_state(pair.ids, pair.readout_index) for pair in _PROBE_PAIRS])
    except Exception as error:
        cause = format_error_summary(error, 120).rstrip(".")
        raise ModelError(f"{name} does not run as a text encoder ({cause}). {hint}") from error
    if not _matches_output(unpadded_states, lambda: _run_padded(backbone)):
        raise ModelError(f"The output of {name} depends on padding, so predictions would vary with the batch. {hint}")
    if torch.equal(compute_token_state([5, 6, 7], 0), compute_token_state([5, 8, 9], 0)):
        raise ModelError(f"{name} uses causal attention, so the readout token would not attend to both terms. {hint}")


def _get_pad_token_id(backbone: "PreTrainedModel") -> int:
    return getattr(backbone.config, "pad_token_id", None) or 0


def _run_padded(backbone: "PreTrainedModel") -> list[Tensor]:
    batch = pad_pairs(_PROBE_PAIRS, _get_pad_token_id(backbone))
    output = backbone(batch["input_ids"], attention_mask=batch["attention_mask"])
    return [output.last_hidden_state.flatten(0, 1)[batch["read"]]]


def _matches_output(expected: Tensor, compute_states: Callable[[], list[Tensor]], tolerance: float = 5e-4) -> bool:
    """Return whether `compute_states` succeeds and its last layer is within `tolerance` of `expected`."""
    try:
        max_difference = (compute_states()[-1].float() - expected).abs().max()
        return bool(max_difference < tolerance)
    except Exception:  # An unknown architecture or transformers release can raise any exception.
        return False
