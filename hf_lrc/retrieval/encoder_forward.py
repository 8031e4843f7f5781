"""The inference forward pass of the default sentence encoders, whose architectures are MPNet and XLM-R."""

import itertools
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from hf_lrc.model.packed_forward import build_fused_linear, compute_attention
from hf_lrc.utils.hardware import copy_to_device


class _FusedLayer:
    """A transformer layer whose matrix products run in `dtype`. Residual sums and layer norms run in float32."""

    def __init__(self, module: nn.Module, is_mpnet: bool, head_count: int, dtype: torch.dtype) -> None:
        names = ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm")
        if not is_mpnet:
            names = ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")
        query, key, value, output, self._attention_norm = map(module.get_submodule("attention").get_submodule, names)
        build_linear = partial(build_fused_linear, dtype=dtype, has_small_batches=False)
        self._project_query_key_value = build_linear([query, key, value])
        self._project_attention = build_linear([output])
        self._project_intermediate = build_linear([module.get_submodule("intermediate.dense")], gelu=True)
        self._project_output = build_linear([module.get_submodule("output.dense")])
        self._output_norm = module.get_submodule("output.LayerNorm")
        self._head_count = head_count
        self._dtype = dtype

    def __call__(self, states: Tensor, group_shapes: Sequence[torch.Size], biases: Sequence[Tensor]) -> Tensor:
        """Transform `states`, which has one row for each token of groups with shapes (text count, token count)."""
        projections = self._project_query_key_value(states.to(self._dtype))
        contexts = []
        for group, shape, bias in zip(_split_groups(projections, group_shapes), group_shapes, biases, strict=True):
            query, key, value = group.view(*shape, 3, self._head_count, -1).permute(2, 0, 3, 1, 4)
            contexts.append(compute_attention(query, key, value, bias).transpose(1, 2).reshape(shape.numel(), -1))
        states = self._attention_norm(states + self._project_attention(torch.cat(contexts)))
        return self._output_norm(states + self._project_output(self._project_intermediate(states.to(self._dtype))))


class FusedEncoder:
    """Computes mean-pooled embeddings without padding. Texts of different lengths share each matrix product.

    Args:
        backbone: An MPNet or XLM-R model with GELU activations, in float32 and in evaluation mode.
        dtype: The dtype of the matrix products.
    """

    @torch.no_grad()
    def __init__(self, backbone: PreTrainedModel, dtype: torch.dtype) -> None:
        self._backbone = backbone
        self._dtype = dtype
        self._is_mpnet = backbone.config.model_type == "mpnet"
        head_count = backbone.config.num_attention_heads
        self._layers = [_FusedLayer(module, self._is_mpnet, head_count, dtype) for module in backbone.encoder.layer]

    @torch.no_grad()
    def __call__(self, id_lists: Sequence[list[int]]) -> Tensor:
        """Return the mean of each text's last hidden states. It is fastest if `id_lists` is sorted by length."""
        groups = [
            copy_to_device(torch.tensor(list(group)), self._backbone.device)
            for _, group in itertools.groupby(id_lists, key=len)
        ]
        group_shapes = [group.shape for group in groups]
        biases = [self._compute_attention_bias(group) for group in groups]
        states = torch.cat([self._backbone.embeddings(input_ids=group).flatten(0, 1) for group in groups])
        for layer in self._layers:
            states = layer(states, group_shapes, biases)
        return torch.cat([group.mean(1) for group in _split_groups(states, group_shapes)])

    def _compute_attention_bias(self, input_ids: Tensor) -> Tensor:
        """Return MPNet's relative position bias, or zeros for XLM-R."""
        if self._is_mpnet:
            return self._backbone.encoder.compute_position_bias(input_ids[:1]).to(self._dtype)
        return input_ids.new_zeros(1, 1, input_ids.shape[1], input_ids.shape[1], dtype=self._dtype)


def _split_groups(rows: Tensor, group_shapes: Sequence[torch.Size]) -> list[Tensor]:
    """Split a matrix with one row per token into tensors of shape (text count, token count, width)."""
    groups = rows.split([shape.numel() for shape in group_shapes])
    return [group.unflatten(0, shape) for group, shape in zip(groups, group_shapes, strict=True)]
