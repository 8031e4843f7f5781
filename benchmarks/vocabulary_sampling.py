"""Vocabulary sampling. Benchmarks and fitting scripts import this module."""

import random
from collections.abc import Container
from dataclasses import replace

from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.vocabulary.types import Vocabulary

# The benchmarks sample a larger vocabulary down to about this size.
MAX_CONCEPTS = 3000


def subset_vocabulary(vocabulary: Vocabulary, concept_ids: Container[str]) -> Vocabulary:
    """Return a shallow copy of `vocabulary` with only the concepts in `concept_ids`."""
    return replace(vocabulary, concepts={id: vocabulary.concepts[id] for id in vocabulary.names if id in concept_ids})


def sample_subtrees(vocabulary: Vocabulary, target_size: int) -> Vocabulary:
    """Sample about `target_size` concepts as complete subtrees with their ancestors, which keeps siblings together."""
    hierarchy = vocabulary.hierarchy
    subtrees = {concept_id: {concept_id} for concept_id in vocabulary.names}
    for concept_id in vocabulary.names:
        for ancestor_id in hierarchy.get_ancestors(concept_id):
            subtrees[ancestor_id].add(concept_id)
    # The sampling units are the maximal subtrees with at most a third of `target_size` concepts.
    eligible_ids = {id for id, subtree in subtrees.items() if len(subtree) <= target_size // 3}
    root_ids = [id for id in subtrees if id in eligible_ids and eligible_ids.isdisjoint(hierarchy.parents[id])]
    sampled_ids: set[str] = set()
    for root_id in random.Random(0).sample(root_ids, len(root_ids)):
        if len(sampled_ids) >= target_size:
            break
        sampled_ids |= subtrees[root_id] | set(hierarchy.get_ancestors(root_id))
    return subset_vocabulary(vocabulary, sampled_ids)


def generate_terms(count: int) -> list[tuple[str, str, str]]:
    """Return `count` WordNet nouns in breadth-first order, as (id, name, parent id). The root's parent id is empty.

    The first lemmas of the 82,000 synsets come first. Each further lemma follows as a sibling of the first.
    """
    root = load_wordnet().synset("entity.n.01")
    parent_ids = {root: ""}
    queue = [root]
    for parent in queue:
        for child in sorted(parent.hyponyms() + parent.instance_hyponyms()):
            if child not in parent_ids and len(parent_ids) < count:
                parent_ids[child] = f"{parent.name()}.0"
                queue.append(child)
    first_lemmas: list[tuple[str, str, str]] = []
    other_lemmas: list[tuple[str, str, str]] = []
    for synset, parent_id in parent_ids.items():
        for lemma_index, lemma_name in enumerate(synset.lemma_names()):
            terms = first_lemmas if lemma_index == 0 else other_lemmas
            terms.append((f"{synset.name()}.{lemma_index}", lemma_name.replace("_", " "), parent_id))
    return (first_lemmas + other_lemmas)[:count]
