"""Selects one parent for each term, so that the links form a tree or a forest."""

from typing import NamedTuple

import torch
from networkx.utils import UnionFind

from hf_lrc.curation.build.candidates import Candidates
from hf_lrc.curation.build.parent_model import ParentProbabilities


class ParentChoice(NamedTuple):
    """The index of a term's parent, or None for a top concept, and the probability that this choice is correct.

    Attributes:
        alternative_index: The most probable other candidate that was not skipped because of a cycle.
    """

    parent_index: int | None
    probability: float
    alternative_index: int | None = None
    alternative_probability: float = 0.0


def select_parents(candidates: Candidates, probabilities: ParentProbabilities) -> list[ParentChoice]:
    """Accept choices by descending probability, skipping each link that would close a cycle.

    If the list has a root, every other term gets a parent: the root is its candidate, and a link to it is in no cycle.
    """
    term_count, top_column = candidates.indices.shape
    may_be_top = candidates.is_forest | ~candidates.mask.any(1, keepdim=True)
    is_allowed = torch.cat([candidates.mask, may_be_top], dim=1)
    scores = torch.cat([probabilities.parents, probabilities.top[:, None]], dim=1)[is_allowed]
    sorted_scores, order = scores.sort(descending=True, stable=True)
    candidate_indices = candidates.indices.tolist()
    components = UnionFind()
    choices: dict[int, ParentChoice] = {}
    for (child, column), probability in zip(is_allowed.nonzero()[order].tolist(), sorted_scores.tolist(), strict=True):
        parent = None if column == top_column else candidate_indices[child][column]
        if child in choices:
            if choices[child].alternative_index is None:
                choices[child] = ParentChoice(*choices[child][:2], parent, probability)
        elif parent is None:
            choices[child] = ParentChoice(None, probability)
        elif components[child] != components[parent]:
            components.union(child, parent)
            choices[child] = ParentChoice(parent, probability)
    return [choices[index] for index in range(term_count)]
