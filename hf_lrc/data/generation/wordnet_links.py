"""Derives weighted relations between synsets from WordNet's pointers."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.vocabulary.hierarchy import Hierarchy

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset

# (label, source, target, weight). The weight, from 0 to 1, is the confidence that the relation holds.
SynsetLink: TypeAlias = "tuple[str, Synset, Synset, float]"
Item = TypeVar("Item")

# Synsets that are too general to be useful as hypernyms.
GENERIC_SYNSET_NAMES = {
    *("entity.n.01", "physical_entity.n.01", "abstraction.n.06", "whole.n.02", "causal_agent.n.01", "thing.n.12"),
    *("psychological_feature.n.01", "instrumentality.n.03", "matter.n.03", "relation.n.01", "attribute.n.02"),
    *("measure.n.02", "object.n.01", "living_thing.n.01", "part.n.01", "unit.n.03", "unit.n.05"),
}
# A lexname is WordNet's coarse semantic category of a synset.
_CONCRETE_LEXNAMES = {f"noun.{name}" for name in ("animal", "artifact", "body", "food", "plant", "object", "substance")}
_MAX_CO_HYPONYMS = 40
# The weight of a holonym that is inherited by the hyponyms one, two and three levels down.
_INHERITED_HOLONYM_WEIGHTS = (0.4, 0.25, 0.15)
_MAX_INHERITED_HOLONYMS_PER_LEVEL = 150


def get_linked_synsets(synset: Synset, *pointers: str) -> list[Synset]:
    """Return the synsets that `pointers` lead to, sorted because NLTK's order differs between processes.

    Args:
        synset: The synset to start from.
        pointers: Names of `Synset` methods, such as "hypernyms".
    """
    return sorted({linked for pointer in pointers for linked in getattr(synset, pointer)()})


@cache
def get_parents(synset: Synset) -> list[Synset]:
    """Return the direct hypernyms of `synset`, including instance hypernyms."""
    return get_linked_synsets(synset, "hypernyms", "instance_hypernyms")


@cache
def get_children(synset: Synset) -> list[Synset]:
    """Return the direct hyponyms of `synset`, excluding instances."""
    return get_linked_synsets(synset, "hyponyms")


def get_ancestors(synset: Synset) -> dict[Synset, int]:
    """Return the distance from `synset` to each of its direct and indirect hypernyms."""
    return _build_hierarchy().get_ancestors(synset)


@cache
def _build_hierarchy() -> Hierarchy[Synset]:
    return Hierarchy({synset: get_parents(synset) for synset in load_wordnet().all_synsets()})


def iter_synset_links(synset: Synset, rng: random.Random) -> Iterator[SynsetLink]:
    """Yield the links whose source is `synset`.

    Hyponym and meronym links are omitted, because they are the inverses of hypernym and holonym links.

    Args:
        synset: The source of every link.
        rng: Samples the co-hyponyms when there are too many.
    """
    instance_weight = 0.25 if synset.instance_hypernyms() else 1.0
    for iter_links in (_iter_synonyms, _iter_antonyms, _iter_hypernyms, _iter_holonyms):
        for label, source, target, weight in iter_links(synset):
            yield label, source, target, weight * instance_weight
    yield from _iter_co_hyponyms(synset, rng)


def _iter_synonyms(synset: Synset) -> Iterator[SynsetLink]:
    yield "synonym", synset, synset, 1.0
    if synset.pos() == "a":
        for satellite, weight in _get_weighted_satellites(synset):
            yield "synonym", synset, satellite, weight
        for related in get_linked_synsets(synset, "also_sees"):
            yield "synonym", synset, related, 0.3


def _get_weighted_satellites(head_adjective: Synset) -> list[tuple[Synset, float]]:
    satellites = get_linked_synsets(head_adjective, "similar_tos")
    # A head with many satellites, such as "chromatic", is their category and not their synonym.
    return [(satellite, 0.35 * min(1.0, 20 / len(satellites)) ** 2) for satellite in satellites]


def _iter_antonyms(synset: Synset) -> Iterator[SynsetLink]:
    antonyms = {antonym.synset() for lemma in synset.lemmas() for antonym in lemma.antonyms()}
    for antonym in sorted(antonyms):
        yield "antonym", synset, antonym, 1.0
        if synset.pos() == "a":
            for satellite, weight in _get_weighted_satellites(antonym):
                yield "antonym", synset, satellite, weight


def _iter_hypernyms(synset: Synset) -> Iterator[SynsetLink]:
    is_concrete = synset.lexname() in _CONCRETE_LEXNAMES
    pos_weight = 0.7 if synset.pos() == "v" else 1.0
    for ancestor, distance in get_ancestors(synset).items():
        if ancestor.name() not in GENERIC_SYNSET_NAMES:
            distance_weight = max(0.85 ** (distance - 1), 0.6) if is_concrete else 0.55 ** (distance - 1)
            yield "hypernym", synset, ancestor, distance_weight * pos_weight


def _iter_holonyms(synset: Synset) -> Iterator[SynsetLink]:
    for holonym in get_linked_synsets(synset, "part_holonyms", "substance_holonyms", "member_holonyms"):
        # WordNet makes a species a "member" of its genus, which is not a part-whole relation in ordinary usage.
        if any(ancestor.name() == "taxonomic_group.n.01" for ancestor in get_ancestors(holonym)):
            continue
        yield "holonym", synset, holonym, 1.0
        for indirect_holonym in get_linked_synsets(holonym, "part_holonyms"):
            yield "holonym", synset, indirect_holonym, 0.5
        # Parts are inherited: a wheel is part of a wheeled vehicle, and therefore of a wagon and of a truck.
        if holonym in synset.part_holonyms() and holonym.min_depth() > 4 and synset.lexname() in _CONCRETE_LEXNAMES:
            descendants = [holonym]
            for weight in _INHERITED_HOLONYM_WEIGHTS:
                children = [child for descendant in descendants for child in get_children(descendant)]
                descendants = children[:_MAX_INHERITED_HOLONYMS_PER_LEVEL]
                for descendant in descendants:
                    yield "holonym", synset, descendant, weight


def _iter_co_hyponyms(synset: Synset, rng: random.Random) -> Iterator[SynsetLink]:
    if synset.pos() not in ("n", "v"):
        return
    for parent in get_parents(synset):
        if parent.name() in GENERIC_SYNSET_NAMES or (synset.pos() == "n" and parent.min_depth() < 4):
            continue
        if synset.instance_hypernyms():
            siblings = get_linked_synsets(parent, "instance_hyponyms")
        else:
            siblings = get_children(parent)
        sibling_weight = _compute_sibling_weight(synset, len(siblings))
        candidates = [(sibling, sibling_weight) for sibling in siblings]
        if synset.lexname() in _CONCRETE_LEXNAMES:  # "dog" and "cat" share only a grandparent
            candidates += [(cousin, 0.5) for cousin in _subsample_co_hyponyms(_list_cousins(parent), rng)]
        for candidate, weight in _subsample_co_hyponyms(candidates, rng):
            if candidate != synset:
                yield "co-hyponym", synset, candidate, weight


def _compute_sibling_weight(synset: Synset, sibling_count: int) -> float:
    # Siblings among verbs and abstract nouns are often near-synonyms.
    if synset.lexname() in _CONCRETE_LEXNAMES:
        category_weight = 1.0
    elif synset.pos() == "v":
        category_weight = 0.2
    else:
        category_weight = 0.5
    # The members of a very large sibling group are mostly unrelated.
    count_weight = min(1.0, (25 / max(sibling_count, 1)) ** 0.7)
    instance_weight = 0.3 if synset.instance_hypernyms() else 1.0
    return category_weight * (count_weight * instance_weight)


def _list_cousins(parent: Synset) -> list[Synset]:
    """Return the children of the siblings of `parent`, under grandparents that are deep and have few children."""
    cousins = []
    for grandparent in get_parents(parent):
        if grandparent.min_depth() <= 5 or len(get_children(grandparent)) > 25:
            continue
        for parent_sibling in get_children(grandparent):
            if parent_sibling != parent:
                cousins += get_children(parent_sibling)
    return cousins


def _subsample_co_hyponyms(candidates: list[Item], rng: random.Random) -> list[Item]:
    return rng.sample(candidates, _MAX_CO_HYPONYMS) if len(candidates) > _MAX_CO_HYPONYMS else candidates
