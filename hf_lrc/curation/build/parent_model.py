"""The model that maps the features of a term's candidate parents to probabilities."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hf_lrc.curation.build.candidates import Candidates

WEIGHTS_PATH = Path(__file__).with_name("parent_models.safetensors")
RERANKER_COUNT = 3
MASKED_LOGIT = -1e4
_HIDDEN_SIZE = 48
_MAX_STANDARD_SCORE = 6


class ParentProbabilities(NamedTuple):
    """The output for one list. The remainder to 1 is the probability that a term's parent is not a candidate.

    Attributes:
        parents: The probability that each candidate is the parent. Shape: (term, candidate).
        top: The probability that each term is a top concept.
    """

    parents: Tensor
    top: Tensor


class ParentModel(nn.Module):
    """A multilayer perceptron that scores each candidate, and the classes "top concept" and "another parent".

    `scripts/fit_build.py` trains it. The attribute names are the tensor names in `WEIGHTS_PATH`.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("scale", torch.ones(feature_count))
        self.input_layer = nn.Linear(feature_count, _HIDDEN_SIZE)
        self.hidden_layer = nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE)
        self.candidate_head = nn.Linear(_HIDDEN_SIZE, 1)
        self.no_candidate_head = nn.Linear(_HIDDEN_SIZE, 2)

    def forward(self, features: Tensor, mask: Tensor, may_be_top: Tensor) -> Tensor:
        """Return each term's logits: one for each candidate, then "top concept", then "another parent"."""
        features = ((features - self.mean) / self.scale).clamp(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
        hidden = self.input_layer(features)
        hidden = hidden + self.hidden_layer(functional.relu(hidden)).relu()
        logits = self.candidate_head(hidden)[..., 0].masked_fill(~mask, MASKED_LOGIT)
        top_logits, other_logits = self.no_candidate_head((logits.softmax(-1)[:, None] @ hidden)[:, 0]).split(1, dim=1)
        return torch.cat([logits, top_logits.masked_fill(~may_be_top[:, None], MASKED_LOGIT), other_logits], dim=1)


@torch.no_grad()
def predict_probabilities(models: Sequence[ParentModel], candidates: Candidates) -> ParentProbabilities:
    """Return the mean probabilities of `models` for one list."""
    may_be_top = torch.full((len(candidates.mask),), candidates.is_forest)
    logits = torch.stack([model(candidates.features, candidates.mask, may_be_top) for model in models])
    probabilities = logits.softmax(-1).mean(0)
    is_root = ~candidates.mask.any(1)
    return ParentProbabilities(probabilities[:, :-2], probabilities[:, -2].masked_fill(is_root, 1.0))


@cache
def load_parent_models() -> list[ParentModel]:
    """Load the bundled models: the retriever, followed by the ensemble of rerankers."""
    weights = load_file(WEIGHTS_PATH)
    with torch.random.fork_rng(devices=[]):  # initializing layers would advance the user's random state
        models = [ParentModel(len(weights[f"{index}.mean"])) for index in range(1 + RERANKER_COUNT)]
    nn.ModuleList(models).load_state_dict(weights)
    return models
