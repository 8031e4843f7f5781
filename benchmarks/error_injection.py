"""Injects errors into vocabularies, for `scripts.fit_audit` and `benchmarks.audit`. It has no command of its own."""

import random
import string
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from hf_lrc.relations import Pair
from hf_lrc.vocabulary.hierarchy import Hierarchy
from hf_lrc.vocabulary.types import FormatTraits, Label, SynonymRule, Vocabulary


class ErrorType(Enum):
    """An error that can be injected into the link from a child to its parent."""

    RANDOM_PARENT = auto()  # the child moves under any concept that has children
    SIBLING_OF_PARENT = auto()  # the same, among the siblings of its parent
    SIZE_WEIGHTED_PARENT = auto()  # the same, with a probability proportional to the number of children
    ANY_CONCEPT = auto()  # the child moves under any concept, which may be a leaf
    UNRELATED_LABEL = auto()  # a leaf gets a label from another vocabulary, so it has no correct parent
    REVERSED = auto()  # the parent becomes a child of the child
    SWAPPED_LABELS = auto()  # the child and the parent exchange their labels


# These errors make the link point from the broader term to the narrower one.
REVERSING_ERROR_TYPES = (ErrorType.REVERSED, ErrorType.SWAPPED_LABELS)
_MAX_SAMPLING_ATTEMPTS = 8


class InjectedError(NamedTuple):
    """The type of an injected error, and the id of the child's parent before the injection."""

    error_type: ErrorType
    original_parent: str


def copy_vocabulary(vocabulary: Vocabulary) -> Vocabulary:
    """Copy the concepts in use, without the parse issues and related links that could reveal an injected error."""
    concepts = {}
    for concept_id, parents in vocabulary.hierarchy.parents.items():
        concept = vocabulary.concepts[concept_id]
        link_types = {parent: concept.parents[parent] for parent in parents}
        concepts[concept_id] = replace(concept, parents=link_types, related=[], is_top=not parents)
    return Vocabulary(vocabulary.traits, concepts, language=vocabulary.language)


@lru_cache(maxsize=1)
def _list_candidates_by_error_type(hierarchy: Hierarchy[str]) -> dict[ErrorType, list[str]]:
    return {
        ErrorType.RANDOM_PARENT: [concept_id for concept_id, children in hierarchy.children.items() if children],
        ErrorType.SIZE_WEIGHTED_PARENT: [parent for parents in hierarchy.parents.values() for parent in parents],
        ErrorType.ANY_CONCEPT: list(hierarchy.parents),
        # The siblings of a root are the other roots.
        ErrorType.SIBLING_OF_PARENT: [concept_id for concept_id, parents in hierarchy.parents.items() if not parents],
    }


def sample_wrong_parent(hierarchy: Hierarchy[str], child: str, error_type: ErrorType, rng: random.Random) -> str | None:
    """Return a concept that is neither an ancestor nor a descendant of `child`, or None if no attempt finds one."""
    candidates = _list_candidates_by_error_type(hierarchy)[error_type]
    if error_type is ErrorType.SIBLING_OF_PARENT:
        if grandparents := hierarchy.parents[hierarchy.parents[child][0]]:
            candidates = [sibling for grandparent in grandparents for sibling in hierarchy.children[grandparent]]
        candidates = [candidate for candidate in candidates if hierarchy.children[candidate]]
    for candidate in rng.sample(candidates, min(len(candidates), _MAX_SAMPLING_ATTEMPTS)):
        if not hierarchy.is_ancestor_or_descendant(candidate, child):
            return candidate
    return None


def inject_errors(
    vocabulary: Vocabulary,
    error_types: Iterable[ErrorType],
    rng: random.Random,
    unrelated_labels: Sequence[str] = (),
) -> tuple[Vocabulary, dict[Pair, InjectedError]]:
    """Inject errors into a copy of `vocabulary`.

    Args:
        vocabulary: A vocabulary with a hierarchy.
        error_types: One item for each error. Fewer errors are injected if too few links are eligible.
        rng: The random number generator.
        unrelated_labels: The labels to sample from for `ErrorType.UNRELATED_LABEL`.

    Returns:
        The corrupted copy, and the injected errors by the (child, parent) ids of their link in the copy.
    """
    hierarchy = vocabulary.hierarchy
    corrupted_vocabulary = copy_vocabulary(vocabulary)
    concepts = corrupted_vocabulary.concepts
    remaining_error_types = list(error_types)
    errors = {}
    modified_ids: set[str] = set()
    children = [concept_id for concept_id, parents in hierarchy.parents.items() if parents]
    for child in rng.sample(children, len(children)):
        if not remaining_error_types:
            break
        parent = hierarchy.parents[child][0]
        if child in modified_ids or parent in modified_ids or child == parent:
            continue
        error_type = remaining_error_types[-1]
        if error_type is ErrorType.SWAPPED_LABELS:
            first, second = concepts[child], concepts[parent]
            first.labels, second.labels = second.labels, first.labels
            first.definitions, second.definitions = second.definitions, first.definitions
            link = child, parent
        elif error_type is ErrorType.UNRELATED_LABEL:
            if hierarchy.children[child] or len(hierarchy.parents[child]) > 1:
                continue
            concepts[child].labels = [Label(rng.choice(unrelated_labels))]
            concepts[child].definitions = {}
            link = child, parent
        elif error_type is ErrorType.REVERSED:
            concepts[parent].parents[child] = concepts[child].parents.pop(parent)
            concepts[parent].is_top = False
            link = parent, child
        else:
            wrong_parent = sample_wrong_parent(hierarchy, child, error_type, rng)
            if wrong_parent is None or wrong_parent in modified_ids:
                continue
            concepts[child].parents[wrong_parent] = concepts[child].parents.pop(parent)
            link = child, wrong_parent
        modified_ids.add(child)
        if error_type in REVERSING_ERROR_TYPES:
            modified_ids.add(parent)
        errors[link] = InjectedError(error_type, parent)
        remaining_error_types.pop()
    return corrupted_vocabulary, errors


def inject_duplicates(vocabulary: Vocabulary, count: int, rng: random.Random) -> tuple[Vocabulary, list[Pair]]:
    """Move up to `count` alternative labels to new sibling concepts. Return the copy and the ids of each pair."""
    corrupted_vocabulary = copy_vocabulary(vocabulary)
    concept_ids = [concept_id for concept_id in vocabulary.names if vocabulary.other_labels(concept_id)]
    id_pairs = []
    for concept_id in rng.sample(concept_ids, min(count, len(concept_ids))):
        concept = corrupted_vocabulary.concepts[concept_id]
        synonym = rng.choice(vocabulary.other_labels(concept_id))
        concept.labels = [label for label in concept.labels if label.text != synonym]
        duplicate = corrupted_vocabulary.get_or_add_concept(f"{concept_id}-duplicate")
        duplicate.add_label(synonym, vocabulary.language)
        duplicate.parents = dict(concept.parents)
        id_pairs.append((concept_id, duplicate.id))
    return corrupted_vocabulary, id_pairs


def build_rule_vocabulary(pairs: Iterable[Pair], language: str) -> Vocabulary:
    """Return a vocabulary with one synonym rule for each pair of terms."""
    rules = [SynonymRule(pair) for pair in pairs]
    return Vocabulary(FormatTraits("Solr rules", has_rules=True), rules=rules, language=language)


def inject_typo(word: str, rng: random.Random) -> str:
    """Return `word` with one random edit. Deletions are the most frequent, and substitutions the least."""
    index = rng.randrange(1, len(word) - 1)
    prefix, suffix = word[:index], word[index:]
    letter = rng.choice(string.ascii_lowercase)
    deletion = suffix[1:]
    insertion = rng.choice([suffix[0], letter]) + suffix
    transposition = suffix[1] + suffix[0] + suffix[2:]
    substitution = letter + suffix[1:]
    (edited_suffix,) = rng.choices([deletion, insertion, transposition, substitution], weights=[8, 5, 4, 3])
    return prefix + edited_suffix


def clip_word(word: str, rng: random.Random) -> str:
    """Return a random abbreviation of `word`, such as "inv", "dept" or "bldg"."""
    inner_consonants = [letter for letter in word[1:-1] if letter not in "aeiou"]
    prefix = word[: rng.randint(3, 4)]
    prefix_and_last_letter = word[:3] + word[-1]
    contraction = word[0] + "".join(inner_consonants[:2]) + word[-1]
    return rng.choice([prefix, prefix_and_last_letter, contraction])
