"""Low-rank adapters (LoRA), which are trained on frozen weights and then merged into them."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional


class LowRankLinear(nn.Module):
    """A frozen linear layer with the trainable low-rank update `up @ down` added to its weight."""

    cast_weight: Tensor

    def __init__(self, frozen: nn.Linear, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.frozen = frozen
        # Cast the frozen weight once. Autocast would repeat the cast in every step.
        self.register_buffer("cast_weight", frozen.weight.detach().to(dtype), persistent=False)
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / math.sqrt(frozen.in_features))
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        flat_inputs = inputs.flatten(0, -2).to(self.cast_weight.dtype)
        outputs = functional.linear(flat_inputs, self.cast_weight, self.frozen.bias)
        outputs = outputs.addmm_(functional.linear(flat_inputs, self.down), self.up.T.to(outputs.dtype))
        return outputs.view(*inputs.shape[:-1], -1)


def add_adapters(backbone: nn.Module, rank: int, dtype: torch.dtype) -> None:
    """Freeze `backbone`, and wrap each of its linear layers in a `LowRankLinear` that computes in `dtype`."""
    backbone.requires_grad_(False)
    for name, module in list(backbone.named_modules()):
        if isinstance(module, nn.Linear):
            backbone.set_submodule(name, LowRankLinear(module, rank, dtype))


def remove_adapters(backbone: nn.Module) -> dict[str, Tensor]:
    """Restore the original linear layers, and return the adapter weights under `MODULE.up` and `MODULE.down`."""
    adapter_weights = {}
    for name, module in list(backbone.named_modules()):
        if isinstance(module, LowRankLinear):
            adapter_weights[f"{name}.up"] = module.up.detach()
            adapter_weights[f"{name}.down"] = module.down.detach()
            backbone.set_submodule(name, module.frozen)
    return adapter_weights


@torch.no_grad()
def merge_adapters(backbone: nn.Module, adapter_weights: Mapping[str, Tensor]) -> None:
    """Add the `up @ down` products of `adapter_weights`, as `remove_adapters` returns them, to `backbone` in place."""
    module_names = {key.rpartition(".")[0] for key in adapter_weights}
    for name in module_names:
        weight = backbone.get_parameter(f"{name}.weight")
        weight.addmm_(adapter_weights[f"{name}.up"].to(weight), adapter_weights[f"{name}.down"].to(weight))
