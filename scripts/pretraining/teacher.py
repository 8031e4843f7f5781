"""The teacher of the distillation: a relation model whose logits are corrected by sentence-embedding similarity."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from hf_lrc.curation.relation_scorer import BROADER_RELATIONS
from hf_lrc.inference.predictor import Predictor
from hf_lrc.relations import PRETRAINED_LABELS, Pair
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.utils.atomic_write import atomic_write
from hf_lrc.utils.optimization import minimize_lbfgs
from scripts.pretraining.adapters import compute_digest

_CORRECTED_LABELS = ("hypernym", "hyponym", "holonym", "meronym", "synonym")
# A label that a vocabulary excludes keeps this fraction of its probability, since vocabularies omit and misuse links.
EXCLUDED_LABEL_FACTOR = 0.5
_CHUNK_SIZE = 2000


def compute_cached_logits(predictor: Predictor, pairs: list[Pair], cache_directory: Path) -> Tensor:
    """Return the logits of `pairs`. Each chunk is saved under a hash of its pairs and of the model's checksum."""
    config = predictor.model.config
    logits = []
    for start in range(0, len(pairs), _CHUNK_SIZE):
        chunk = pairs[start : start + _CHUNK_SIZE]
        cache_key = compute_digest(json.dumps([config.checksum, config.symmetric, chunk]).encode())
        cache_path = cache_directory / f"logits-{cache_key}.safetensors"
        if not cache_path.exists():
            chunk_logits = predictor.score_pairs(chunk, progress=True).raise_for_errors().logits
            with atomic_write(cache_path) as temporary_path:
                temporary_path.write_bytes(save({"logits": chunk_logits}))
        logits.append(load_file(cache_path)["logits"])
    return torch.cat(logits)


def compute_cosines(encoder: SentenceEncoder, pairs: list[Pair]) -> Tensor:
    """Return the cosine similarity of the terms of each pair."""
    cosines = []
    for start in range(0, len(pairs), _CHUNK_SIZE):
        sources, targets = zip(*pairs[start : start + _CHUNK_SIZE], strict=True)
        cosines.append((encoder(sources) * encoder(targets)).sum(-1))
    return torch.cat(cosines)


class SimilarityCorrection(nn.Module):
    """Adds one linear function of the cosine similarity to the logits of all `_CORRECTED_LABELS`.

    A vocabulary shows only whether a term is under another. With coefficients for each label, the fit moves the
    probability to whichever labels most links allow, and removes `synonym`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.zeros(()))
        self.intercept = nn.Parameter(torch.zeros(()))

    def forward(self, logits: Tensor, cosines: Tensor) -> Tensor:
        return logits + (self.slope * cosines + self.intercept)[:, None] * _build_label_mask(_CORRECTED_LABELS)

    def fit(self, logits: Tensor, cosines: Tensor, is_broader: Tensor) -> "SimilarityCorrection":
        """Maximize the likelihood of `is_broader`: whether each pair's target is an ancestor of its source."""
        is_excluded = is_broader[:, None] != _build_label_mask(BROADER_RELATIONS)

        def compute_loss() -> Tensor:
            log_probabilities = self(logits, cosines).log_softmax(-1)
            return -log_probabilities.masked_fill(is_excluded, -torch.inf).logsumexp(-1).mean()

        minimize_lbfgs(compute_loss, list(self.parameters()))
        return self.requires_grad_(False)


def _build_label_mask(labels: tuple[str, ...]) -> Tensor:
    return torch.tensor([label in labels for label in PRETRAINED_LABELS])


def compute_soft_labels(logits: Tensor, label_weights: Tensor) -> Tensor:
    """Return the student's targets for the teacher's `logits`.

    A label with weight 0 is excluded, and passes part of its probability to the label with the highest weight.
    Renormalizing instead would turn a wrong `hypernym` into the next most probable label, which is often `holonym`.
    """
    probabilities = logits.softmax(-1)
    removed = (1 - EXCLUDED_LABEL_FACTOR) * probabilities * (label_weights == 0)
    return (probabilities - removed).scatter_add(1, label_weights.argmax(1, True), removed.sum(1, True))
