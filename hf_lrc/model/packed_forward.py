"""The forward pass of a BERT-like backbone on packed rows. `packing.pack_pairs` describes the inputs."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_lrc.model.packing import PADDING_SEGMENT_ID, SHARED_SEGMENT_ID
from hf_lrc.utils import compat
from hf_lrc.utils.hardware import copy_to_device

if TYPE_CHECKING:
    from transformers import BertLayer, PreTrainedModel
    from transformers.modeling_outputs import BaseModelOutput

TensorFunction = Callable[[Tensor], Tensor]
_AVX2_PREPACKED_TOKEN_LIMIT = 256
_NO_DROPOUT = nn.Dropout(0.0).eval()


class LayerFunctions(NamedTuple):
    """The linear projections of one transformer layer.

    Attributes:
        query_key_value: Returns the query, key and value projections.
        attention_output: The attention's output projection.
        intermediate: The first feed-forward projection, with its activation.
        output: The second feed-forward projection.
        module: The original layer, which supplies the dropout and layer norm modules.
    """

    query_key_value: Callable[[Tensor], Sequence[Tensor]]
    attention_output: TensorFunction
    intermediate: TensorFunction
    output: TensorFunction
    module: "BertLayer"


def wrap_trainable_layer(module: "BertLayer") -> LayerFunctions:
    """Return functions that call the submodules of `module` directly, so that gradients reach its weights."""
    attention = module.attention.self
    return LayerFunctions(
        query_key_value=lambda states: (attention.query(states), attention.key(states), attention.value(states)),
        attention_output=module.attention.output.dense,
        intermediate=module.intermediate,
        output=module.output.dense,
        module=module,
    )


@torch.no_grad()
def build_inference_layer(module: "BertLayer", dtype: torch.dtype, activation: str) -> LayerFunctions:
    """Return inference-only functions that use a copy of the layer's weights in the fastest memory layout.

    Args:
        module: A layer of the backbone.
        dtype: The dtype of the matrix products.
        activation: The backbone config's `hidden_act`. "gelu" is fused into the preceding projection.
    """
    attention = module.attention.self
    fuse_gelu = activation == "gelu"
    project_query_key_value = build_fused_linear([attention.query, attention.key, attention.value], dtype)
    project_intermediate = build_fused_linear([module.intermediate.dense], dtype, gelu=fuse_gelu)

    def project_and_activate(states: Tensor) -> Tensor:
        return module.intermediate.intermediate_act_fn(project_intermediate(states))

    return LayerFunctions(
        query_key_value=lambda states: project_query_key_value(states).chunk(3, dim=-1),
        attention_output=build_fused_linear([module.attention.output.dense], dtype),
        intermediate=project_intermediate if fuse_gelu else project_and_activate,
        output=build_fused_linear([module.output.dense], dtype),
        module=module,
    )


def build_fused_linear(
    linears: Sequence[nn.Module], dtype: torch.dtype, gelu: bool = False, has_small_batches: bool = True
) -> TensorFunction:
    """Return a function that computes the concatenated outputs of `linears` in one matrix product.

    Args:
        linears: The linear layers, which have the same input size.
        dtype: The dtype of the product.
        gelu: Whether to apply GELU to the result.
        has_small_batches: Whether to copy the weights if that is faster only for batches of few tokens.
    """
    weights = [linear.get_parameter("weight").to(dtype) for linear in linears]
    weight = torch.cat(weights) if len(weights) > 1 else weights[0]
    bias = torch.cat([linear.get_parameter("bias") for linear in linears]).to(dtype)

    def run_unpacked(states: Tensor) -> Tensor:
        output = functional.linear(states, weight, bias)
        return functional.gelu(output) if gelu else output

    # With AVX2, prepacked weights halve the time for small batches, but add 20% for large ones.
    is_avx2 = dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() == "AVX2"
    if weight.device.type != "cpu" or (is_avx2 and not has_small_batches):
        return run_unpacked
    run_prepacked = compat.build_prepacked_linear(weight, bias, gelu) or run_unpacked
    if is_avx2:
        return lambda states: (
            run_prepacked(states) if len(states) < _AVX2_PREPACKED_TOKEN_LIMIT else run_unpacked(states)
        )
    return run_prepacked


def apply_dropout(values: Tensor, dropout: nn.Dropout) -> Tensor:
    """Apply `dropout` to `values`, with a faster random mask on the CPU.

    PyTorch's CPU dropout generates one random number per value, which takes a sixth of a training step. This function
    splits each random 64-bit integer into four 16-bit samples.
    """
    if not (dropout.training and 0 < dropout.p < 1 and values.device.type == "cpu"):
        return dropout(values)
    random_integers = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    samples = random_integers.view(torch.int16)[: values.numel()].view(values.shape)
    threshold = round(dropout.p * 2**16) - 2**15
    keep_mask = samples >= threshold
    return values * keep_mask.to(values.dtype) / (1 - dropout.p)


def compute_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, dropout: nn.Dropout = _NO_DROPOUT
) -> Tensor:
    """Return the attention of tensors with shape (row, head, token, head size), under the additive `mask`."""
    if query.device.type != "cpu":
        dropout_probability = dropout.p if dropout.training else 0.0
        return functional.scaled_dot_product_attention(query, key, value, mask, dropout_probability)
    # On such short rows, the fused CPU kernel is slower than the explicit formula: four times slower in training.
    scores = torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5)
    return apply_dropout(scores.softmax(-1), dropout) @ value


def _get_matmul_dtype(tensor: Tensor) -> torch.dtype:
    device_type = tensor.device.type
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else tensor.dtype


def _build_attention_mask(segment_ids: Tensor, dtype: torch.dtype) -> Tensor:
    """Return an additive mask under which a token attends only to its own pair and to the shared BOS and EOS tokens."""
    key_segment_ids = segment_ids[:, None, None, :]
    query_segment_ids = segment_ids[:, None, :, None]
    is_visible = (key_segment_ids == query_segment_ids) | (key_segment_ids == SHARED_SEGMENT_ID)
    return torch.zeros_like(is_visible, dtype=dtype).masked_fill_(~is_visible, -torch.inf)


def run_masked(
    backbone: "PreTrainedModel",
    first_position_id: int,
    input_ids: Tensor,
    position_ids: Tensor,
    segment_ids: Tensor,
    read: Tensor,
    output_hidden_states: bool = False,
) -> list[Tensor]:
    """Return the same states as `run_packed`, more slowly, using only the backbone's public API and a 4-D mask.

    `first_position_id` is added to `position_ids`. The other arguments are those of `run_packed`.
    """
    dtype = _get_matmul_dtype(backbone.get_input_embeddings().weight)
    output = backbone(
        input_ids,
        attention_mask=_build_attention_mask(copy_to_device(segment_ids, input_ids.device), dtype),
        position_ids=position_ids + first_position_id,
        output_hidden_states=output_hidden_states,
    )
    return gather_readout_states(output, read)


def gather_readout_states(output: "BaseModelOutput", readout_indices: Tensor) -> list[Tensor]:
    """Return the states at the flat `readout_indices` for each of `output.hidden_states`, or for the last layer."""
    layer_states = output.hidden_states or [output.last_hidden_state]
    return [states.flatten(0, 1)[readout_indices] for states in layer_states]


def get_first_position_id(backbone: "PreTrainedModel") -> int:
    """Return the first token's position id: `padding_idx + 1` for RoBERTa, and 0 for BERT, which has no such index."""
    embeddings = getattr(backbone, "embeddings", None)
    return getattr(embeddings, "padding_idx", -1) + 1


def _find_unique_tokens(segment_ids: Tensor, training: bool) -> tuple[Tensor, Tensor]:
    """Return the flat indices of the tokens to compute, and for every flat index, its token's index among those."""
    # Padding is skipped, and so are the shared BOS and EOS tokens after the first row. In training, each row keeps
    # its own, because otherwise the whole batch would share their dropout mask.
    is_deduplicated = (segment_ids == SHARED_SEGMENT_ID) & (not training)
    is_unique = segment_ids != PADDING_SEGMENT_ID
    is_unique[1:] &= ~is_deduplicated[1:]
    unique_indices = is_unique.flatten().nonzero()[:, 0]
    # Padding maps to the preceding token, and the attention mask hides it.
    inverse_indices = is_unique.flatten().cumsum(0).view_as(is_unique) - 1
    inverse_indices = torch.where(is_deduplicated, inverse_indices[:1], inverse_indices)
    return unique_indices, inverse_indices.flatten()


def run_packed(
    backbone: "PreTrainedModel",
    layers: Sequence[LayerFunctions] | None,
    input_ids: Tensor,
    position_ids: Tensor,
    segment_ids: Tensor,
    read: Tensor,
    output_hidden_states: bool = False,
) -> list[Tensor]:
    """Run the backbone's layers on packed rows, and return the states of the readout tokens.

    Under autocast, matrix products use low precision, while residual sums and layer norms use the weights' precision.

    Args:
        backbone: A model with BERT's module structure.
        layers: The result of `build_inference_layer` for each layer, or None to use the trainable layers.
        input_ids: The packed token ids.
        position_ids: Each token's position within its pair, starting at 0.
        segment_ids: The number of the pair that each token belongs to. If it is on the CPU, an accelerator is not
            synchronized.
        read: The index of each pair's readout token in the flattened rows.
        output_hidden_states: Whether to include the states after the embeddings and after every layer.

    Returns:
        Tensors of shape (pair count, hidden size). The last one is the output of the last layer.
    """
    layers = layers or [wrap_trainable_layer(module) for module in backbone.encoder.layer]
    states = backbone.embeddings(
        input_ids=input_ids,
        position_ids=position_ids + get_first_position_id(backbone),
        token_type_ids=torch.zeros_like(input_ids),
    ).flatten(0, 1)
    # Only attention needs the row layout. The linear layers skip padding and repeated BOS and EOS tokens.
    unique_indices, inverse_indices, segment_ids = (
        copy_to_device(tensor, states.device)
        for tensor in (*_find_unique_tokens(segment_ids, backbone.training), segment_ids)
    )
    states = states[unique_indices]
    readout_indices = inverse_indices[read]
    dtype = _get_matmul_dtype(states)
    mask = _build_attention_mask(segment_ids, dtype)
    multihead_shape = (*input_ids.shape, backbone.config.num_attention_heads, -1)

    readout_states = []
    for layer in layers:
        if output_hidden_states:
            readout_states.append(states[readout_indices])
        attention, output = layer.module.attention, layer.module.output
        query, key, value = (
            projection.index_select(0, inverse_indices).view(multihead_shape).transpose(1, 2)
            for projection in layer.query_key_value(states.to(dtype))
        )
        context = compute_attention(query, key, value, mask, attention.self.dropout)
        context = context.transpose(1, 2).reshape(len(inverse_indices), -1)
        if layer is layers[-1]:  # After the last attention, only the readout tokens are needed.
            unique_indices = unique_indices[readout_indices]
            states = states[readout_indices]
        context = context.index_select(0, unique_indices)
        update = apply_dropout(layer.attention_output(context), attention.output.dropout)
        states = attention.output.LayerNorm(states + update)
        update = apply_dropout(layer.output(layer.intermediate(states.to(dtype))), output.dropout)
        states = output.LayerNorm(states + update)
    return [*readout_states, states]
