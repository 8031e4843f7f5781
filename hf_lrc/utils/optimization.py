"""L-BFGS minimization of a differentiable loss with few parameters, such as a head's biases."""

from collections.abc import Callable

import torch
from torch import Tensor


def minimize_lbfgs(compute_loss: Callable[[], Tensor], parameters: list[Tensor], max_iterations: int = 100) -> None:
    """Minimize `compute_loss()` by updating `parameters` in place. Each parameter must require gradients."""
    optimizer = torch.optim.LBFGS(parameters, max_iter=max_iterations, line_search_fn="strong_wolfe")

    def compute_loss_and_gradients() -> Tensor:
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        return loss.detach()

    optimizer.step(compute_loss_and_gradients)
