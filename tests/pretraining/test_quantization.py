"""Compares the 8-bit linear layer with the fp32 one."""

import platform

import pytest
import torch
from torch import nn

from scripts.pretraining.quantization import QuantizedLinear

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 CPU")


@pytest.mark.parametrize("seed", range(3))
def test_quantized_linear_approximates_outputs_and_gradients_despite_outlier_columns(seed):
    torch.manual_seed(seed)
    linear = nn.Linear(64, 48).requires_grad_(False)
    quantized = QuantizedLinear(linear)
    column_scales = torch.ones(64).index_fill(0, torch.tensor([3, 40]), 50)
    for row_count in (40, 7, 1):  # only the first batch determines the quantization
        inputs = (torch.randn(row_count, 64) * column_scales + 5).requires_grad_()
        output_gradients = torch.randn(row_count, 48) * torch.logspace(-6, 0, row_count)[:, None]
        results = []
        for layer in (linear, quantized):
            outputs = layer(inputs)
            results.append((outputs, *torch.autograd.grad(outputs, inputs, output_gradients)))
        for expected, actual in zip(*results, strict=True):
            assert ((actual - expected).norm(dim=1) < 0.04 * expected.norm(dim=1)).all()
