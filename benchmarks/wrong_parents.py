"""Samples a right and a wrong category for the concepts of a vocabulary."""

import math
import random
from collections import Counter

from hf_lrc.vocabulary.types import Vocabulary


class CategorySampler:
    """Samples categories, which are concepts with children. A category with more descendants is more likely."""

    def __init__(self, vocabulary: Vocabulary, rng: random.Random) -> None:
        self._hierarchy = hierarchy = vocabulary.hierarchy
        self._rng = rng
        descendant_counts: Counter[str] = Counter()
        for concept_id in hierarchy.parents:
            descendant_counts.update(hierarchy.get_ancestors(concept_id).keys())
        self._weights = {category_id: math.sqrt(count) for category_id, count in descendant_counts.items()}
        self.top_category_ids = [category_id for category_id in self._weights if not hierarchy.parents[category_id]]

    def sample_right_category(self, concept_id: str) -> str | None:
        """Return an ancestor of the concept, or None if it has none."""
        ancestor_ids = list(self._hierarchy.get_ancestors(concept_id))
        return self._rng.choice(ancestor_ids) if ancestor_ids else None

    def sample_wrong_category(self, concept_id: str, right_category_id: str) -> str | None:
        """Return a sibling of `right_category_id` that is on no path through the concept, or None if there is none."""
        parent_ids = self._hierarchy.parents[right_category_id]
        sibling_ids = self._hierarchy.children[self._rng.choice(parent_ids)] if parent_ids else self.top_category_ids
        return self.sample_weighted(
            [
                sibling_id
                for sibling_id in sibling_ids
                if sibling_id in self._weights and not self._hierarchy.is_ancestor_or_descendant(concept_id, sibling_id)
            ]
        )

    def sample_weighted(self, category_ids: list[str]) -> str | None:
        """Return one of `category_ids`, or None if there are none."""
        if not category_ids:
            return None
        return self._rng.choices(category_ids, [self._weights[category_id] for category_id in category_ids])[0]
