"""8-bit matrix products for frozen weights. On a CPU without bf16, they are about 1.7 times as fast as fp32."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.lora import LowRankLinear
from hf_lrc.utils.hardware import get_default_dtype

# AVX2 sums two 8-bit products in 16 bits, which can overflow unless the weights have 7 bits.
_MAX_WEIGHT = 63
_MAX_INPUT = 127
_INPUT_ZERO_POINT = 128
_EPSILON = 1e-20


class QuantizedProduct:
    """Approximates `inputs @ weight.T`, with one scale for each row of `inputs` and of `weight`.

    A few columns of a transformer's activations are far larger than the others. As in SmoothQuant (Xiao et al., 2023),
    `sample_inputs` determine a factor for each column, which moves half of that imbalance to the weights.
    """

    def __init__(self, weight: Tensor, sample_inputs: Tensor) -> None:
        input_ranges = sample_inputs.abs().amax(0)
        input_ranges = input_ranges.clamp(min=0.1 * input_ranges.median().item() + _EPSILON)
        self._column_factors = (weight.abs().amax(0) / input_ranges).sqrt()
        weight = weight / self._column_factors
        self._weight_scales = weight.abs().amax(1) / _MAX_WEIGHT
        self._weight_zero_points = torch.zeros(len(weight), dtype=torch.long)
        integer_weight = (weight / self._weight_scales[:, None]).round().to(torch.int8).contiguous()
        self._packed_weight = torch.ops.onednn.qlinear_prepack(integer_weight, list(sample_inputs.shape))

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = inputs * self._column_factors
        row_scales = inputs.abs().amax(1, keepdim=True) / _MAX_INPUT + _EPSILON
        integer_inputs = inputs.div_(row_scales).add_(_INPUT_ZERO_POINT + 0.5).to(torch.uint8)
        outputs = torch.ops.onednn.qlinear_pointwise(
            *(integer_inputs, 1.0, _INPUT_ZERO_POINT),
            *(self._packed_weight, self._weight_scales, self._weight_zero_points),
            *(None, 1.0, 0, torch.float32, "none", [], ""),  # no bias, no output quantization and no activation
        )
        return outputs.mul_(row_scales)


class QuantizedLinear(nn.Module):
    """Replaces a frozen linear layer. Its first batch is the sample that determines the quantization."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight, self._bias = linear.weight.detach(), linear.bias.detach()
        self._forward_product: QuantizedProduct | None = None
        self._backward_product: QuantizedProduct | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        return _QuantizedLinearFunction.apply(inputs, self)

    def compute_outputs(self, inputs: Tensor) -> Tensor:
        """Return the outputs for a matrix of inputs, which are centered to reduce their range."""
        if self._forward_product is None:
            self._mean = inputs.mean(0)
            self._bias = self._bias + self._weight @ self._mean
            self._forward_product = QuantizedProduct(self._weight, inputs - self._mean)
        return self._forward_product(inputs - self._mean).add_(self._bias)

    def compute_input_gradients(self, output_gradients: Tensor) -> Tensor:
        """Return the gradients with respect to the inputs."""
        if self._backward_product is None:
            self._backward_product = QuantizedProduct(self._weight.T, output_gradients)
        return self._backward_product(output_gradients)


class _QuantizedLinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: QuantizedLinear) -> Tensor:
        context.layer = layer
        return layer.compute_outputs(inputs)

    @staticmethod
    def backward(context: Any, output_gradients: Tensor) -> tuple[Tensor, None]:
        return context.layer.compute_input_gradients(output_gradients), None


class QuantizedLowRankLinear(LowRankLinear):
    """A copy of `layer` that shares its weights, and quantizes the product with the frozen one."""

    def __init__(self, layer: LowRankLinear) -> None:
        nn.Module.__init__(self)
        self.frozen, self.down, self.up = layer.frozen, layer.down, layer.up
        self.quantized = QuantizedLinear(layer.frozen)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.quantized(inputs.flatten(0, -2))
        outputs = outputs.addmm_(functional.linear(inputs.flatten(0, -2), self.down), self.up.T)
        return outputs.view(*inputs.shape[:-1], -1)


def _is_quantization_faster(device: torch.device) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and is_x86 and get_default_dtype(device) == torch.float32


def quantize_adapted_layers(model: nn.Module, device: torch.device) -> None:
    """Quantize the frozen weights of each LoRA layer of `model`, if that is faster on `device`."""
    for name, module in list(model.named_modules()):
        if isinstance(module, LowRankLinear) and _is_quantization_faster(device):
            model.set_submodule(name, QuantizedLowRankLinear(module))


def quantize_predictor(predictor: Predictor) -> Predictor:
    """Quantize the linear layers of a predictor with a packed layout in place, if that is faster on its device."""
    model = predictor.model
    if _is_quantization_faster(model.device) and model.capabilities.supports_packed_forward:
        predictor.optimize_layers = False
        for name, module in list(model.encoder.named_modules()):
            if isinstance(module, nn.Linear):
                model.encoder.set_submodule(name, QuantizedLinear(module))
    return predictor
