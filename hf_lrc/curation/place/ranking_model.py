"""The model that maps the features of a term's candidate parents to probabilities.

Its last class, "none", means that no retrieved candidate is the parent.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hf_lrc.curation.place.candidate_features import CandidateFeatures
from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX
from hf_lrc.utils.optimization import minimize_lbfgs

WEIGHTS_PATH = Path(__file__).with_name("ranker.safetensors")
_HIDDEN_SIZE = 64
_LINK_HIDDEN_SIZE = 32
_RELATIVE_COUNT = 4
_MASKED_LOGIT = -1e4
# The precision of the Gaussian prior that keeps the fine-tuned weights near the pretrained ones.
_PRIOR_PRECISION = 40.0
_FINE_TUNING_STEPS = 20


class RankingOutput(NamedTuple):
    """The output of `RankingModel`.

    Attributes:
        logits: Shape: (query, candidate).
        none_logits: Shape: (query, 1).
        output_layer_inputs: Shape: (query, candidate, input).
        link_error_logits: The log odds that the candidate is a wrong parent, if wrong and right ones are equally
            frequent. Shape: (query, candidate).
    """

    logits: Tensor
    none_logits: Tensor
    output_layer_inputs: Tensor
    link_error_logits: Tensor


def compute_log_probabilities(logits: Tensor, none_logits: Tensor, is_retrieved: Tensor) -> Tensor:
    """Normalize over the retrieved candidates and "none", which is last. Other columns are put on the same scale."""
    normalizers = torch.cat([logits.masked_fill(~is_retrieved, _MASKED_LOGIT), none_logits], 1).logsumexp(1, True)
    return torch.cat([logits, none_logits], 1) - normalizers


def compute_ranking_loss(logits: Tensor, none_logits: Tensor, batch: CandidateFeatures) -> Tensor:
    """Return each query's negative log-likelihood of any current parent, or of "none" if none was retrieved."""
    is_correct = batch.is_current_parent & batch.is_retrieved
    is_correct = torch.cat([is_correct, ~is_correct.any(1, keepdim=True)], dim=1)
    log_probabilities = compute_log_probabilities(logits, none_logits, batch.is_retrieved)
    return -log_probabilities.masked_fill(~is_correct, _MASKED_LOGIT).logsumexp(1)


class RankingModel(nn.Module):
    """A multilayer perceptron that scores each candidate twice: alone, then given the scores of its relatives.

    `scripts/fit_place.py` trains it on many vocabularies. Its inputs are similarities and counts, never text. The
    attribute names are the tensor names in `WEIGHTS_PATH`.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("scale", torch.ones(feature_count))
        self.first = nn.Linear(feature_count, _HIDDEN_SIZE)
        self.first_score = nn.Linear(_HIDDEN_SIZE, 1)
        self.second = nn.Linear(_HIDDEN_SIZE + _RELATIVE_COUNT, _HIDDEN_SIZE)
        self.pooled = nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE, bias=False)
        self.score = nn.Linear(2 * _HIDDEN_SIZE, 1)
        self.none = nn.Linear(_HIDDEN_SIZE, 1)
        self.link_hidden = nn.Linear(_HIDDEN_SIZE + 1, _LINK_HIDDEN_SIZE)
        self.link_score = nn.Linear(_LINK_HIDDEN_SIZE, 1)

    def forward(self, batch: CandidateFeatures) -> RankingOutput:
        """Score the candidates of `batch`."""
        # The features of the description space come last, and only queries with definitions have them.
        feature_count = batch.features.shape[-1]
        features = (batch.features - self.mean[:feature_count]).div_(self.scale[:feature_count]).clamp_(-8, 8)
        first_hidden = functional.silu(
            functional.linear(features, self.first.weight[:, :feature_count], self.first.bias)
        )
        first_logits = self.first_score(first_hidden)[..., 0]
        first_probabilities = first_logits.masked_fill(~batch.is_retrieved, _MASKED_LOGIT).softmax(-1)
        context = self.pooled(first_probabilities[:, None] @ first_hidden)
        relative_probabilities = _sum_over_relatives(first_probabilities, batch)
        hidden = functional.silu(self.second(torch.cat([first_hidden, relative_probabilities], -1)) + context)

        output_layer_inputs = torch.cat([first_hidden, hidden], dim=-1)
        logits = first_logits + self.score(output_layer_inputs)[..., 0]
        retrieved_logits = logits.masked_fill(~batch.is_retrieved, _MASKED_LOGIT)
        none_logits = self.none(retrieved_logits.softmax(-1)[:, None] @ hidden)[:, 0]
        log_probabilities = compute_log_probabilities(logits, none_logits, batch.is_retrieved)[:, :-1]
        link_inputs = torch.cat([hidden, log_probabilities[..., None] / 4], dim=-1)
        link_logits = self.link_score(functional.silu(self.link_hidden(link_inputs)))[..., 0] - log_probabilities / 2
        return RankingOutput(logits, none_logits, output_layer_inputs, link_logits)


def _sum_over_relatives(probabilities: Tensor, batch: CandidateFeatures) -> Tensor:
    """Return the root of the probability of each candidate itself, and of its parent, its children and its siblings."""
    # Only retrieved candidates have a probability. The columns after them are as many as a concept has parents.
    count = max(1, int(batch.is_retrieved.any(0).sum()))
    candidates, parents = batch.candidates.int().numpy()[..., None], batch.first_parents.int().numpy()[..., None]
    relatives, relative_parents = candidates[:, :count].swapaxes(1, 2), parents[:, :count].swapaxes(1, 2)
    is_self = candidates == relatives
    is_sibling = (parents == relative_parents) & ~is_self & (relative_parents != PADDING_INDEX)
    masks = (is_self, parents == relatives, candidates == relative_parents, is_sibling)
    sums = [torch.from_numpy(mask.astype("float32")) @ probabilities[:, :count, None] for mask in masks]
    return 3 * (torch.cat(sums, dim=-1) + 1e-4).sqrt()


@cache
def load_pretrained_ranker() -> RankingModel:
    """Load the bundled ranking model, frozen and in evaluation mode."""
    weights = load_file(WEIGHTS_PATH)
    with torch.random.fork_rng(devices=[]):  # initializing layers would advance the user's random state
        model = RankingModel(len(weights["mean"]))
    model.load_state_dict(weights)
    return model.eval().requires_grad_(False)


class FineTunedRankingModel:
    """A pretrained model whose output layer and temperature are fine-tuned on one vocabulary's `examples`, if any."""

    def __init__(self, pretrained_model: RankingModel, examples: CandidateFeatures | None) -> None:
        self._pretrained_model = pretrained_model
        # The offsets of the output layer's weights, then of the "none" logit, then of the log inverse temperature.
        self._offsets = torch.zeros(pretrained_model.score.in_features + 2)
        if examples is not None:
            self._fit_offsets(examples)

    def _adjust_logits(self, output: RankingOutput) -> tuple[Tensor, Tensor]:
        weight_offsets, none_offset, scale = self._offsets[:-2], self._offsets[-2], self._offsets[-1].exp()
        logits = output.logits * scale + output.output_layer_inputs @ weight_offsets
        return logits, output.none_logits * scale + 5 * none_offset

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _fit_offsets(self, examples: CandidateFeatures) -> None:
        with torch.no_grad():
            output = self._pretrained_model(examples)
        self._offsets = self._offsets.clone().requires_grad_()

        def compute_loss() -> Tensor:
            negative_log_likelihood = compute_ranking_loss(*self._adjust_logits(output), examples).sum()
            return (negative_log_likelihood + _PRIOR_PRECISION * self._offsets.square().sum()) / len(output.logits)

        minimize_lbfgs(compute_loss, [self._offsets], _FINE_TUNING_STEPS)
        self._offsets = self._offsets.detach()

    @torch.no_grad()
    def __call__(self, batch: CandidateFeatures) -> tuple[Tensor, Tensor]:
        """Return the probability of each candidate, with "none" last, and the `link_error_logits`."""
        output = self._pretrained_model(batch)
        log_probabilities = compute_log_probabilities(*self._adjust_logits(output), batch.is_retrieved)
        return log_probabilities.clamp(max=0).exp(), output.link_error_logits
