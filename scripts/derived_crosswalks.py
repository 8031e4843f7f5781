"""Derives two vocabularies with known mappings from one. `scripts/fit_match.py` imports this module.

Each side keeps a random part of the concepts, of their labels and of the hierarchy. Two concepts are equivalent if they
come from the same original. A source concept without an equivalent maps to its nearest ancestors and descendants.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from benchmarks.crosswalks import NOT_EQUIVALENT, Classes, Crosswalk, IdPair
from benchmarks.vocabulary_sampling import subset_vocabulary
from hf_lrc.curation.match.network import BROAD, EQUIVALENT, NARROW, UNMAPPED
from hf_lrc.text.language_tags import get_primary_language
from hf_lrc.vocabulary.types import Concept, FormatTraits, Label, Vocabulary

# A more distant ancestor or descendant is a true but useless mapping, so either answer is accepted for it.
_MAX_MAPPING_DISTANCE = 2
_SYNONYM_COUNT = 2


@dataclass(frozen=True)
class SideSettings:
    """How one side differs from the original. The fields that end in `_rate` are probabilities.

    Attributes:
        languages: The language of the names, then any others that some concepts have a label in.
        keep_rate: A concept is kept.
        leaf_keep_rate: A concept without children is kept. By default `keep_rate`.
        branch_drop_rate: A whole subtree is dropped.
        top_drop_depth: The number of top levels that are dropped.
        move_rate: A concept gets another parent.
        synonym_rate: A synonym is kept.
        elision_rate: A name loses the words that its parent's name has.
    """

    languages: tuple[str, ...]
    keep_rate: float
    branch_drop_rate: float
    top_drop_depth: int
    move_rate: float
    synonym_rate: float
    elision_rate: float
    is_flat: bool
    has_definitions: bool
    leaf_keep_rate: float | None = None


class Scenario(Enum):
    """How the two sides are related."""

    INDEPENDENT = auto()
    VERSIONS = auto()  # few differences, shared definitions, and perhaps shared ids
    RENAMED = auto()  # nearly the same concepts, under other names wherever there is a synonym
    COARSE_TARGET = auto()  # specific concepts against their categories


def _sample_settings(rng: random.Random, languages: tuple[str, ...], has_definitions: bool) -> SideSettings:
    return SideSettings(
        languages,
        keep_rate=rng.choice([0.35, 0.6, 0.8, 0.9, 1.0]),
        branch_drop_rate=rng.choice([0, 0, 0.1, 0.25]),
        top_drop_depth=rng.choice([0, 1, 2, 3]),
        move_rate=rng.choice([0.05, 0.2, 0.4, 0.6]),
        synonym_rate=rng.choice([0, 0, 0.3, 0.8]),
        elision_rate=rng.choice([0, 0, 0.5]),
        is_flat=rng.random() < 0.15,
        has_definitions=has_definitions,
    )


def _sample_scenario_settings(
    scenario: Scenario, languages: Sequence[tuple[str, ...]], rng: random.Random
) -> list[SideSettings]:
    if scenario == Scenario.VERSIONS:
        return [SideSettings(tags, 0.93, 0.02, 0, 0.04, 0.8, 0, False, True) for tags in languages]
    side_with_definitions = rng.randrange(3)
    source, target = (_sample_settings(rng, tags, side == side_with_definitions) for side, tags in enumerate(languages))
    if scenario == Scenario.RENAMED:
        changes = {"keep_rate": 0.92, "branch_drop_rate": 0, "synonym_rate": 0, "elision_rate": 0, "move_rate": 0.15}
        return [replace(source, **changes), replace(target, **changes)]
    if scenario == Scenario.COARSE_TARGET:
        changes = {"branch_drop_rate": 0, "elision_rate": 0, "is_flat": rng.random() < 0.6}
        return [
            replace(source, keep_rate=0.15, leaf_keep_rate=0.7, **changes),
            replace(target, keep_rate=0.8, leaf_keep_rate=0.05, top_drop_depth=0, **changes),
        ]
    return [source, target]


def sample_branch(vocabulary: Vocabulary, size: int, rng: random.Random) -> Vocabulary:
    """Return about `size` concepts: whole families of siblings, near one another, with their ancestors."""
    hierarchy = vocabulary.hierarchy
    selected: dict[str, None] = {}
    while len(selected) < min(size, len(vocabulary.names)):
        queue = hierarchy.get_path(rng.choice(list(vocabulary.names)))[-3:][:1]
        selected |= dict.fromkeys(hierarchy.get_path(queue[0]))
        visited = set(queue)
        while queue and len(selected) < size:
            children = [id for id in hierarchy.children[queue.pop(rng.randrange(len(queue)))] if id not in visited]
            children = children[: max(size // 4, 4)]
            visited.update(children)
            selected |= dict.fromkeys(children)
            queue += children
    return subset_vocabulary(vocabulary, selected)


def derive_crosswalk(
    name: str, original: Vocabulary, languages: Sequence[tuple[str, ...]], rng: random.Random, scenario: Scenario
) -> Crosswalk:
    """Derive a source and a target from `original`.

    Args:
        name: The name of the result.
        original: The vocabulary to derive them from.
        languages: `SideSettings.languages` of the source and of the target.
        rng: The source of randomness.
        scenario: How the two sides are related.
    """
    is_version = scenario == Scenario.VERSIONS
    settings = _sample_scenario_settings(scenario, languages, rng)
    rename_rate = {Scenario.VERSIONS: 0.3, Scenario.RENAMED: 1.0}.get(scenario) or rng.choice([0.6, 1.0])
    renamed_sides = {id: rng.randrange(2) for id in original.names if rng.random() < rename_rate}
    prefixes = ("", "") if is_version and rng.random() < 0.5 else ("source/", "target/")
    kept_ids = [_sample_ids(original, side_settings, rng) for side_settings in settings]
    sides = []
    for side, side_settings in enumerate(settings):
        vocabulary = Vocabulary(FormatTraits("derived"), language=side_settings.languages[0])
        parents = _sample_parents(original, kept_ids[side], side_settings, rng)
        for id in kept_ids[side]:
            concept = vocabulary.get_or_add_concept(prefixes[side] + id)
            concept.parents = {prefixes[side] + parent: "broader" for parent in parents[id]}
            _add_labels(concept, original, id, side_settings, renamed_sides.get(id) == side, rng)
            if side_settings.has_definitions and side_settings.languages[0] == "en":
                concept.definitions = original.concepts[id].definitions
        sides.append(vocabulary)
    links = _list_links(original, *kept_ids)
    return Crosswalk(name, *sides, {(prefixes[0] + s, prefixes[1] + t): classes for (s, t), classes in links.items()})


def _sample_ids(original: Vocabulary, settings: SideSettings, rng: random.Random) -> dict[str, None]:
    hierarchy = original.hierarchy
    dropped_ids = {id for id in original.names if hierarchy.children[id] and rng.random() < settings.branch_drop_rate}
    kept_ids = {}
    for id in original.names:
        path = hierarchy.get_path(id)
        is_dropped_top = len(path) <= settings.top_drop_depth and bool(hierarchy.children[id])
        keep_rate = settings.keep_rate if hierarchy.children[id] else settings.leaf_keep_rate or settings.keep_rate
        if not is_dropped_top and dropped_ids.isdisjoint(path[1:]) and rng.random() < keep_rate:
            kept_ids[id] = None
    return kept_ids if len(kept_ids) > 1 else dict.fromkeys(original.names)


def _find_nearest(id: str, edges: Mapping[str, list[str]], kept_ids: Mapping[str, None]) -> dict[str, int]:
    """Return the distance of the first kept concept on each path from `id` along `edges`."""
    distances = {id: 0}
    queue = [id]
    for current in queue:
        for other in edges[current]:
            if other not in distances:
                distances[other] = distances[current] + 1
                if other not in kept_ids:
                    queue.append(other)
    return {other: distance for other, distance in distances.items() if other != id and other in kept_ids}


def _sample_parents(
    original: Vocabulary, kept_ids: dict[str, None], settings: SideSettings, rng: random.Random
) -> dict[str, list[str]]:
    """Link each concept to its nearest kept ancestors. A moved concept goes under a relative of one of those."""
    hierarchy = original.hierarchy
    parents = {id: [] if settings.is_flat else list(_find_nearest(id, hierarchy.parents, kept_ids)) for id in kept_ids}
    for id in kept_ids:
        if parents[id] and rng.random() < settings.move_rate:
            ancestor_id = rng.choice(list(hierarchy.get_ancestors(id))[1:] or parents[id])
            relatives = [
                other for other in hierarchy.children[ancestor_id] if hierarchy.children[other] and other != id
            ]
            new_parent = rng.choice([ancestor_id, rng.choice(relatives or [ancestor_id])])
            parents[id] = [new_parent] if new_parent in kept_ids else parents[id]
    return parents


def _add_labels(
    concept: Concept, original: Vocabulary, id: str, settings: SideSettings, is_renamed: bool, rng: random.Random
) -> None:
    language, *other_languages = settings.languages
    if language == "en":
        texts = [original.names[id], *original.other_labels(id)[:_SYNONYM_COUNT]]
        name = texts.pop(rng.randrange(1, len(texts)) if is_renamed and len(texts) > 1 else 0)
        parent_words = {word for parent in original.hierarchy.parents[id] for word in original.names[parent].split()}
        parent_words |= {word.removesuffix("s") for word in parent_words}
        if rng.random() < settings.elision_rate:
            name = " ".join(word for word in name.split() if word not in parent_words).strip("&,- ") or name
        related_texts = [label.text for label in original.concepts[id].labels if label.kind == "related"]
        concept.add_label(name, language)
        for text in texts + related_texts[:1]:
            if rng.random() < settings.synonym_rate:
                concept.add_label(text, language, "alternative")
    for label in original.concepts[id].labels:
        label_language = get_primary_language(label.language) or "en"
        is_name = label_language == language != "en"
        if label.kind == "preferred" and (is_name or (label_language in other_languages and rng.random() < 0.5)):
            concept.labels.append(Label(label.text, label_language))


def _list_links(
    original: Vocabulary, source_ids: dict[str, None], target_ids: dict[str, None]
) -> dict[IdPair, Classes]:
    hierarchy = original.hierarchy
    links = {}
    for id in source_ids:
        if id in target_ids:
            links[id, id] = frozenset({EQUIVALENT})
            continue
        for mapping_class, edges in ((BROAD, hierarchy.parents), (NARROW, hierarchy.children)):
            for other, distance in _find_nearest(id, edges, target_ids).items():
                is_near = distance <= _MAX_MAPPING_DISTANCE
                links[id, other] = frozenset({mapping_class} if is_near else {mapping_class, UNMAPPED})
    return links


def remove_synonyms(crosswalk: Crosswalk) -> Crosswalk:
    """Return `crosswalk` with only the names of its source concepts, so that fewer equivalents share a label."""
    source = crosswalk.source
    concepts = {
        id: replace(source.concepts[id], labels=[Label(name)], definitions={}) for id, name in source.names.items()
    }
    return replace(crosswalk, name=f"{crosswalk.name}, names only", source=replace(source, concepts=concepts))


def reverse_crosswalk(crosswalk: Crosswalk) -> Crosswalk:
    """Swap the vocabularies of a published crosswalk. Only which pairs are not equivalent is known of other pairs."""
    return Crosswalk(
        f"{crosswalk.name}, reversed",
        crosswalk.target,
        crosswalk.source,
        {
            pair[::-1]: classes | {UNMAPPED} if len(classes) > 1 else classes
            for pair, classes in crosswalk.links.items()
        },
        dict.fromkeys(crosswalk.target.names, NOT_EQUIVALENT),
        {target_id for source_id, target_id in crosswalk.links if source_id in crosswalk.validation_ids},
    )
