"""Selects the mappings of each source concept from the scored candidates."""

from typing import NamedTuple

import numpy as np

from hf_lrc.curation.match.arrays import compute_ranks
from hf_lrc.curation.match.candidates import CandidatePairs
from hf_lrc.curation.match.mappings import BROAD_MATCH, CLOSE_MATCH, EXACT_MATCH, NARROW_MATCH
from hf_lrc.curation.match.network import BROAD, EQUIVALENT, NARROW, UNMAPPED

DEFAULT_THRESHOLD = 0.5
# A less probable equivalence is a `skos:closeMatch`.
MIN_EXACT_CONFIDENCE = 0.7
# A mapping that is more probable than not precedes every mapping with a weaker predicate.
_MIN_PRECEDENCE_CONFIDENCE = 0.5


class SelectedPair(NamedTuple):
    """A selected candidate. `pair_index` is its position in `CandidatePairs`, and `rank` starts at 1."""

    pair_index: int
    predicate: str
    confidence: float
    rank: int


def select_pairs(pairs: CandidatePairs, probabilities: np.ndarray, top_k: int, threshold: float) -> list[SelectedPair]:
    """Return up to `top_k` pairs for each source concept, ordered by source and rank.

    Args:
        pairs: The candidate pairs.
        probabilities: Their probabilities, with shape (pair, class).
        top_k: The maximum number of pairs for one source concept.
        threshold: The minimum confidence.

    Returns:
        The pairs, each with its most probable predicate. The equivalences of rank 1 are one to one.
    """
    scores = probabilities[:, :UNMAPPED].astype(np.float64).round(4)
    is_assigned = _assign_equivalents(pairs, probabilities)
    # An unassigned equivalence remains only as an alternative to an assigned one.
    is_alternative = np.isin(pairs.sources, pairs.sources[is_assigned]) & ~np.isin(
        pairs.targets, pairs.targets[is_assigned]
    )
    scores[~is_assigned & ~is_alternative, EQUIVALENT] = -1
    classes = np.where(is_assigned, EQUIVALENT, scores.argmax(1))
    confidences = scores[np.arange(len(scores)), classes]
    precedences = (NARROW - classes) * (confidences >= _MIN_PRECEDENCE_CONFIDENCE)
    rows = np.flatnonzero(confidences >= threshold)
    ranks = compute_ranks(pairs.sources[rows], (precedences + confidences + 1e-5 * is_assigned)[rows])
    selected = []
    for position in np.lexsort((ranks, pairs.sources[rows])):
        if ranks[position] < top_k:
            row = int(rows[position])
            is_exact = is_assigned[row] and confidences[row] >= MIN_EXACT_CONFIDENCE
            predicates = {
                EQUIVALENT: EXACT_MATCH if is_exact else CLOSE_MATCH,
                BROAD: BROAD_MATCH,
                NARROW: NARROW_MATCH,
            }
            selected.append(
                SelectedPair(row, predicates[classes[row]], float(confidences[row]), int(ranks[position]) + 1)
            )
    return selected


def _assign_equivalents(pairs: CandidatePairs, probabilities: np.ndarray) -> np.ndarray:
    """Greedily select one-to-one pairs among those whose most probable predicate is equivalence. Return a mask."""
    rows = np.flatnonzero(probabilities[:, :UNMAPPED].argmax(1) == EQUIVALENT)
    is_assigned = np.zeros(len(probabilities), bool)
    assigned_sources, assigned_targets = set(), set()
    for row in rows[np.argsort(-probabilities[rows, EQUIVALENT], kind="stable")].tolist():
        source, target = pairs.sources[row], pairs.targets[row]
        if source not in assigned_sources and target not in assigned_targets:
            is_assigned[row] = True
            assigned_sources.add(source)
            assigned_targets.add(target)
    return is_assigned
