"""The features of a candidate pair that follow from the current mapping probabilities of the other pairs."""

import numpy as np

from hf_lrc.curation.match.arrays import (
    Features,
    compute_max_excluding_self,
    compute_sparse_products,
    gather_values,
    normalize_rows,
    select_top_values,
)
from hf_lrc.curation.match.candidates import CandidatePairs, build_probability_matrix
from hf_lrc.curation.match.concept_index import ConceptIndex
from hf_lrc.curation.match.network import BROAD, EQUIVALENT, NARROW, UNMAPPED, extract_probability_features

_MAX_POOLED_TARGETS = 6


def extract_hierarchy_features(
    source: ConceptIndex, target: ConceptIndex, pairs: CandidatePairs, probabilities: np.ndarray
) -> Features:
    """Return how the mappings of the parents, children and siblings of two concepts support mapping them.

    Args:
        source: The source vocabulary.
        target: The target vocabulary.
        pairs: The candidate pairs.
        probabilities: The current probabilities of `pairs`, with shape (pair, class).
    """
    equivalent = build_probability_matrix(probabilities[:, EQUIVALENT], pairs, source, target)
    broad = build_probability_matrix(probabilities[:, BROAD], pairs, source, target)
    mapped = equivalent + broad
    parent_equivalents = source.parents @ equivalent
    ancestor_equivalents = source.ancestors @ equivalent
    matched_child_counts = source.children @ equivalent @ target.parents
    mean_over_parents, mean_over_children = normalize_rows(source.parents), normalize_rows(source.children)
    child_mappings = mean_over_children @ mapped
    child_mapping_parents = child_mappings @ target.parents
    sibling_mappings = mean_over_parents @ select_top_values(child_mappings, _MAX_POOLED_TARGETS)
    sibling_mapping_parents = mean_over_parents @ select_top_values(child_mapping_parents, _MAX_POOLED_TARGETS)
    cell_matrices = {
        "target_matches_parent": parent_equivalents,
        "target_matches_ancestor": ancestor_equivalents,
        "target_is_broader_than_parent": source.parents @ broad,
        "target_matches_child": source.children @ equivalent,
        "target_is_parent_of_equivalent": equivalent @ target.parents,
        "target_is_ancestor_of_broader": broad @ target.ancestors,
        "target_is_ancestor_of_parent_mapping": select_top_values(source.parents @ mapped, _MAX_POOLED_TARGETS)
        @ target.ancestors,
        "children_mapped_to_target": child_mappings,
        "children_mapped_under_target": child_mapping_parents,
        "siblings_mapped_to_target": sibling_mappings,
        "siblings_mapped_under_target": sibling_mapping_parents,
    }
    product_matrices = {
        "parents_match": (parent_equivalents, target.parents),
        "ancestors_match": (ancestor_equivalents, target.ancestors),
        "ancestors_are_mapped": (source.ancestors @ mapped, target.ancestors),
        "siblings_match": (sibling_mapping_parents, target.parents),
        "source_matches_parent": (equivalent, target.parents),
        "source_matches_ancestor": (equivalent, target.ancestors),
        "target_is_descendant_of_broader": (broad, target.ancestors),
    }
    features = {name: gather_values(matrix, *pairs) for name, matrix in cell_matrices.items()}
    features |= {name: compute_sparse_products(*matrices, *pairs) for name, matrices in product_matrices.items()}
    features["matched_child_count"] = gather_values(matched_child_counts, *pairs) / 3
    features["source_parent_is_matched"] = parent_equivalents.sum(1)[pairs.sources]
    features["target_parent_is_matched"] = (target.parents @ equivalent.sum(0))[pairs.targets]
    return {name: values.clip(0, 1) for name, values in features.items()}


def extract_competition_features(
    pairs: CandidatePairs, probabilities: np.ndarray, label_features: Features
) -> Features:
    """Return the probabilities of each pair, of its competitors, and of the pairs with the same word difference."""
    equivalent = probabilities[:, EQUIVALENT]
    features = extract_probability_features(probabilities) | {
        "other_equivalent_of_source": compute_max_excluding_self(pairs.sources, equivalent),
        "other_equivalent_of_target": compute_max_excluding_self(pairs.targets, equivalent),
        "other_broader_of_source": compute_max_excluding_self(pairs.sources, probabilities[:, BROAD]),
        "other_narrower_of_source": compute_max_excluding_self(pairs.sources, probabilities[:, NARROW]),
        "other_mapping_of_source": compute_max_excluding_self(pairs.sources, 1 - probabilities[:, UNMAPPED]),
    }
    # The cosine margins again, without the competitors that have an equivalent elsewhere.
    cosines = label_features["label_cosine"]
    for side, concepts, other_side in (("source", pairs.sources, "target"), ("target", pairs.targets, "source")):
        unmatched_cosines = cosines * (1 - features[f"other_equivalent_of_{other_side}"] / 2)
        margins = unmatched_cosines - compute_max_excluding_self(concepts, unmatched_cosines)
        features[f"{side}_unmatched_cosine_margin"] = margins.clip(-0.3, 0.3)
    difference_ids = label_features["difference_id"]
    groups = np.unique(difference_ids, return_inverse=True)[1]
    other_sum = (np.bincount(groups, equivalent)[groups] - equivalent) * (difference_ids != 0)
    features["equivalent_difference_count"] = other_sum / (other_sum + 2)
    features["equivalent_difference_rate"] = other_sum / np.bincount(groups)[groups]
    return features
