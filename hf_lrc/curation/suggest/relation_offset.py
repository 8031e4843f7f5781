"""Learned per-relation offset for query embeddings.

Cosine similarity alone ignores the relation: it ranks "cat" above "animal" as a hypernym of "dog".
"""

from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from hf_lrc.retrieval.sentence_encoder import ENGLISH_ENCODER, REVISIONS, SentenceEncoder

WEIGHTS_PATH = Path(__file__).with_name("relation_offset.safetensors")
RELATIONS = ("synonym", "antonym", "hypernym", "hyponym", "holonym", "meronym")
# The weights include the embedding of this text, which identifies the encoder in any precision.
REFERENCE_TEXT = "a dog is a kind of animal"
_MIN_REFERENCE_COSINE = 0.998


def compute_relation_offset(weights: dict[str, Tensor], relation: str, source_embeddings: Tensor) -> Tensor:
    """Return the offsets that raise each source embedding's dot product with the terms that have `relation` to it."""
    basis = weights["basis"]
    return source_embeddings @ basis @ weights[f"{relation}.map"] @ basis.T + weights[f"{relation}.shift"]


@cache
def _load_weights() -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in load_file(WEIGHTS_PATH).items()}


def _is_fitted_encoder(encoder: SentenceEncoder) -> bool:
    """Return whether `encoder` is the one that the weights were fitted for, under any name or path."""
    if encoder.name in REVISIONS:
        return encoder.name == ENGLISH_ENCODER  # avoids loading the model when all embeddings are cached
    actual, expected = encoder([REFERENCE_TEXT])[0], _load_weights()["reference_embedding"]
    return actual.shape == expected.shape and float(actual @ expected) >= _MIN_REFERENCE_COSINE


def get_relation_offset(encoder: SentenceEncoder, relation: str | None, source_embeddings: Tensor) -> Tensor:
    """Return the offset to add to each of `source_embeddings` when searching for `relation`.

    `scripts/fit_relation_offset.py` fits the weights for the English encoder and `RELATIONS`. For any other encoder
    or relation the offset is zero, so the search uses cosine similarity alone.
    """
    if relation not in RELATIONS or not _is_fitted_encoder(encoder):
        return torch.zeros_like(source_embeddings)
    return compute_relation_offset(_load_weights(), relation, source_embeddings)
