"""Samples flat term lists with known parents from vocabularies. The `build` benchmark and its fitting script use it."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hf_lrc.tables.term_table import Term
from hf_lrc.text.normalization import normalize_term
from hf_lrc.vocabulary.types import Vocabulary

_MIN_SIZE_RATIO = 0.7
_MAX_WORD_COUNT = 7
_MAX_CHILD_COUNTS = (5, 8, 12, 25)


class LabeledTermList(NamedTuple):
    """A list of terms and their correct parents.

    Attributes:
        parents: The correct parents of each term, by its text. A top concept has none.
        root: The term to pass as `root`, or None for a forest.
        synonyms: The alternative labels of each term that has any. They are not in `terms`.
    """

    name: str
    language: str
    terms: list[Term]
    parents: dict[str, set[str]]
    root: str | None
    synonyms: dict[str, list[str]]

    @property
    def texts(self) -> list[str]:
        return [term.text for term in self.terms]

    @property
    def root_index(self) -> int | None:
        return None if self.root is None else self.texts.index(self.root)

    def remove_terms(self, removed_texts: Iterable[str | None]) -> "LabeledTermList":
        """Return a copy in which the children of each removed term have its parents instead."""
        parents = dict(self.parents)
        for text in filter(None, removed_texts):
            grandparents = parents.pop(text)
            for child in parents:
                if text in parents[child]:
                    parents[child] = parents[child] - {text, child} | grandparents - {child}
        terms = [term for term in self.terms if term.text in parents]
        return self._replace(terms=terms, parents=parents, root=self.root if self.root in parents else None)

    def remove_definitions(self) -> "LabeledTermList":
        return self._replace(terms=[Term(term.text) for term in self.terms])


def iter_term_lists(name: str, vocabulary: Vocabulary, sizes: Sequence[int], seed: int) -> Iterator[LabeledTermList]:
    """Yield a list for each of `sizes`, from a different subtree each time. Its size is approximate."""
    rng = random.Random(f"{name} {vocabulary.language} {seed}")
    subtree_sizes = dict.fromkeys(vocabulary.names, 1)
    for concept_id in vocabulary.names:
        for ancestor_id in vocabulary.hierarchy.get_ancestors(concept_id):
            subtree_sizes[ancestor_id] += 1
    # In a subtree of two levels, the root is the parent of every term.
    children = vocabulary.hierarchy.children
    subtree_sizes = {id: size for id, size in subtree_sizes.items() if any(map(children.get, children[id]))}
    for size in sizes:
        root_ids = [id for id, subtree_size in subtree_sizes.items() if subtree_size >= _MIN_SIZE_RATIO * size]
        (root_id,) = rng.choices(root_ids, [math.sqrt(subtree_sizes[id]) for id in root_ids])
        del subtree_sizes[root_id]
        yield _build_term_list(name, vocabulary, _sample_concept_ids(vocabulary, root_id, size, rng), rng)


def _sample_concept_ids(vocabulary: Vocabulary, root_id: str, size: int, rng: random.Random) -> list[str]:
    """Grow a connected sample from `root_id` by adding the children of one concept at a time, mostly near the top."""
    names, hierarchy = vocabulary.names, vocabulary.hierarchy
    max_child_count = rng.choice(_MAX_CHILD_COUNTS)
    id_by_key = {normalize_term(names[root_id].lower()): root_id}
    frontier_depths = {root_id: 0}
    while frontier_depths and len(id_by_key) < size:
        (parent_id,) = rng.choices(list(frontier_depths), [0.3**depth for depth in frontier_depths.values()])
        depth = frontier_depths.pop(parent_id)
        child_ids = rng.sample(sorted(hierarchy.children[parent_id]), len(hierarchy.children[parent_id]))
        for child_id in child_ids[:max_child_count]:
            key = normalize_term(names[child_id].lower())
            if key not in id_by_key and len(key.split()) <= _MAX_WORD_COUNT:
                id_by_key[key] = child_id
                frontier_depths[child_id] = depth + 1
        if not frontier_depths and len(id_by_key) < _MIN_SIZE_RATIO * size and max_child_count <= 25:
            max_child_count *= 2
            frontier_depths = dict.fromkeys(id_by_key.values(), 0)
    return list(id_by_key.values())


def _build_term_list(name: str, vocabulary: Vocabulary, concept_ids: list[str], rng: random.Random) -> LabeledTermList:
    """Return the list of `concept_ids`, whose first is the root, in random order."""
    names = {id: vocabulary.names[id] for id in concept_ids}
    parents = {
        text: {names[parent_id] for parent_id in vocabulary.hierarchy.parents[id] if parent_id in names} - {text}
        for id, text in names.items()
    }
    root = names[concept_ids[0]]
    parents[root] = set()
    terms = [Term(text, vocabulary.concepts[id].get_definition(vocabulary.language)) for id, text in names.items()]
    rng.shuffle(terms)
    synonyms = {text: labels for id, text in names.items() if (labels := vocabulary.other_labels(id))}
    return LabeledTermList(name, vocabulary.language or "en", terms, parents, root, synonyms)
