"""Canonical relations, and their mapping to dataset labels.

A label is a class name as a dataset or a model spells it, such as `IsA`. A relation is the canonical name of its
meaning, such as `hypernym`. Both describe the target term: in the pair (dog, animal), the target is the hypernym.
"""

from collections.abc import Sequence

Pair = tuple[str, str]

PRETRAINED_LABELS = ("hypernym", "hyponym", "holonym", "meronym", "synonym", "antonym", "co-hyponym", "unrelated")
MAX_GRADE = 6.0  # The upper end of the HyperLex entailment scale, which starts at 0.

# Maps the relation of (source, target) to the relation of (target, source).
INVERSE_RELATIONS = {
    **{label: label for label in PRETRAINED_LABELS},
    "hypernym": "hyponym",
    "hyponym": "hypernym",
    "holonym": "meronym",
    "meronym": "holonym",
}

_SENTENCE_TEMPLATES = {
    "hypernym": "{0} is a kind of {1}",
    "hyponym": "{1} is a kind of {0}",
    "holonym": "{0} is part of {1}",
    "meronym": "{1} is part of {0}",
    "synonym": "{0} means the same as {1}",
    "antonym": "{0} is the opposite of {1}",
    "co-hyponym": "{0} and {1} are kinds of the same thing",
    "unrelated": "{0} and {1} have none of these relations",
    "has": "{0} has {1}",
    "made-of": "{0} is made of {1}",
    "attribute": "{1} is a property of {0}",
    "event": "{1} is an event that involves {0}",
}
_DEFAULT_SENTENCE_TEMPLATE = "{0} has the relation {2} to {1}"

# The labels that denote the same relation in every dataset. The direction of `mero` and `hypo` varies, so each dataset
# that uses them declares their relations itself.
_ALIASES_BY_RELATION = {
    "hypernym": ("hyper", "hyp", "isa", "is-a", "broader"),
    "hyponym": ("r-hyp", "narrower"),
    "holonym": ("part-of", "partof"),
    "meronym": ("has-part", "haspart"),
    "synonym": ("syn", "synonyms"),
    "antonym": ("ant", "antonyms", "opposite"),
    "co-hyponym": ("coord", "sibl", "cohyp", "cohyponym", "sibling"),
    "unrelated": ("random", "no-rel"),
    "has": ("hasa", "has-a"),
    "made-of": ("madeof",),
    "attribute": ("attri", "hasproperty"),
    "event": (),
}
_RELATION_BY_NAME = {
    name: relation for relation, aliases in _ALIASES_BY_RELATION.items() for name in (relation, *aliases)
}
RELATION_NAMES = tuple(_RELATION_BY_NAME)


def get_canonical_relation(label: str) -> str | None:
    """Return the relation that `label` denotes, or None if the label is unknown. Case and separators are normalized."""
    name = label.strip().lower().replace("_", "-").replace(" ", "-")
    return _RELATION_BY_NAME.get(name)


def get_nearest_pretrained_label(relation: str | None) -> str | None:
    """Return the label of the pretrained models that includes `relation`, or None."""
    if relation in ("has", "made-of"):  # WordNet counts a substance as a part.
        return "meronym"
    return relation if relation in PRETRAINED_LABELS else None


def find_equivalent_label(
    label: str, relation: str | None, labels: Sequence[str], relations: Sequence[str | None]
) -> int | None:
    """Return the index in `labels` of the label with the same name or the same relation, or None.

    A name matches only if the relations do not conflict, because `mero` has opposite directions in BLESS and HyperLex.

    Args:
        label: The label to look up.
        relation: The relation of `label`, or None if it is unknown.
        labels: The labels to search.
        relations: The relation of each of `labels`.
    """
    for index, (other_label, other_relation) in enumerate(zip(labels, relations, strict=True)):
        is_compatible = other_relation == relation or not other_relation or not relation
        if other_label.casefold() == label.casefold() and is_compatible:
            return index
    if relation and relation in relations:
        return relations.index(relation)
    return None


def find_matching_label(
    label: str, relation: str | None, labels: Sequence[str], relations: Sequence[str | None]
) -> int | None:
    """Return the result of `find_equivalent_label`, else the index of a label with the same nearest pretrained label.

    Returns:
        An index in `labels`, or None if neither kind of match exists.
    """
    equivalent_index = find_equivalent_label(label, relation, labels, relations)
    if equivalent_index is not None:
        return equivalent_index
    pretrained_label = get_nearest_pretrained_label(relation)
    pretrained_labels = [get_nearest_pretrained_label(other_relation) for other_relation in relations]
    if pretrained_label and pretrained_label in pretrained_labels:
        return pretrained_labels.index(pretrained_label)
    return None


def get_inverse_label_ids(relations: Sequence[str | None]) -> list[int] | None:
    """Return, for each label id, the label id of the swapped pair. Return None unless each has exactly one inverse."""
    inverse_ids = []
    for relation in relations:
        inverse = INVERSE_RELATIONS.get(relation or "")
        if inverse is None or relations.count(inverse) != 1:
            return None
        inverse_ids.append(relations.index(inverse))
    return inverse_ids


def format_relation(pair: Pair, label: str, relation: str | None) -> str:
    """Return a sentence such as "dog is a kind of animal". It names `label` if `relation` has no sentence template."""
    template = _SENTENCE_TEMPLATES.get(relation or "", _DEFAULT_SENTENCE_TEMPLATE)
    return template.format(*pair, label)
