"""Runs the relation model on pairs of terms, and maps its labels to a fixed order of relations."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hf_lrc.inference.predictor import Predictor
from hf_lrc.relations import INVERSE_RELATIONS, get_nearest_pretrained_label
from hf_lrc.retrieval.pair_scorer import score_pairs_cached
from hf_lrc.text.spelling import strip_qualifier
from hf_lrc.utils.regression import compute_smoothed_log

# The last dimension of a tensor of relation probabilities. Each relation says what the target is to the source.
RELATIONS = ("hypernym", "holonym", "hyponym", "meronym", "synonym", "co-hyponym", "antonym", "unrelated")
_LOG_SMOOTHING = 0.002


def score_relations(predictor: Predictor, texts: Sequence[str], index_pairs: Tensor) -> Tensor:
    """Return the probability of each of `RELATIONS` for each row of `index_pairs`, which has two indices in `texts`.

    A label that denotes none of `RELATIONS` counts as `unrelated`, as does a pair that the model cannot score.
    """
    # If all terms are in upper case, upper case does not indicate an acronym.
    is_all_uppercase = all(text == text.upper() for text in texts)
    names = [strip_qualifier(text.lower() if is_all_uppercase else text) for text in texts]
    batch = score_pairs_cached(predictor, [(names[source], names[target]) for source, target in index_pairs.tolist()])
    relation_indices = [
        RELATIONS.index(get_nearest_pretrained_label(relation) or "unrelated") for relation in predictor.label_relations
    ]
    probabilities = torch.zeros(len(index_pairs), len(RELATIONS))
    probabilities.index_add_(1, torch.tensor(relation_indices), batch.logits.float().softmax(-1))
    probabilities[list(batch.errors)] = torch.eye(len(RELATIONS))[RELATIONS.index("unrelated")]
    return probabilities


def invert_relations(relations: Tensor) -> Tensor:
    """Return the probabilities for the same pairs with the source and the target swapped."""
    return relations[..., [RELATIONS.index(INVERSE_RELATIONS[relation]) for relation in RELATIONS]]


def group_relations(relations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the probabilities that the target is broader than the source, narrower, and a sibling."""
    return relations[..., 0:2].sum(-1), relations[..., 2:4].sum(-1), relations[..., 5:7].sum(-1)


def compute_log_feature(probabilities: Tensor) -> Tensor:
    """Return `compute_smoothed_log` of `probabilities` as a tensor."""
    return torch.from_numpy(compute_smoothed_log(probabilities, _LOG_SMOOTHING))
