"""Initializes the entailment head before training, and fits it to the model's logits after training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hf_lrc.model.heads import EntailmentHead

_L2_PENALTY = 0.1


@torch.no_grad()
def initialize_entailment_head(head: EntailmentHead, label_ids: Sequence[int], grades: Sequence[float]) -> None:
    """Initialize `head` to predict each label's mean grade.

    With random weights, the regression loss would dominate the classification loss.

    Args:
        head: The head to modify.
        label_ids: The label of each training pair.
        grades: The gold entailment grade of each training pair.
    """
    targets = torch.tensor(grades)
    label_count = head.linear.in_features // 2  # the features are the logits, then the probabilities
    head.linear.bias.fill_(targets.mean())
    head.linear.weight.zero_()
    probability_weights = head.linear.weight[0, label_count:]
    centered_targets = targets - targets.mean()
    probability_weights.scatter_reduce_(0, torch.tensor(label_ids), centered_targets, "mean", include_self=False)


def fit_entailment_head(head: EntailmentHead, logits: Tensor, grades: Sequence[float], features: str) -> None:
    """Fit `head` by least squares with an intercept.

    Args:
        head: The head to modify.
        logits: The model's logits, of shape (pairs, labels).
        grades: The gold entailment grade of each pair.
        features: `logits` to regress on the logits, as the paper does, or `both` to add their probabilities.
    """
    from sklearn.linear_model import LinearRegression, Ridge

    inputs = EntailmentHead.compute_features(logits).double().numpy()
    if features == "logits":
        regression = LinearRegression().fit(inputs[:, : logits.shape[1]], grades)
    else:
        # The probabilities sum to 1, and that of a rare label is nearly constant, so they need regularization.
        regression = Ridge(_L2_PENALTY).fit(inputs, grades)
    with torch.no_grad():
        head.linear.weight.zero_()
        head.linear.weight[0, : len(regression.coef_)] = torch.from_numpy(regression.coef_)
        head.linear.bias.fill_(float(regression.intercept_))
