"""Splits labeled pairs into train and held-out splits, with as little term overlap as the data allows."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hf_lrc.relations import Pair
from hf_lrc.text.normalization import make_pair_key

_MIN_ROWS_TO_SPLIT = 50
# The size of each held-out split, as a fraction of all rows.
_SPLIT_FRACTION = 0.1
# The fraction of one label's rows that all held-out splits together may take.
_MAX_HELD_OUT_LABEL_FRACTION = 0.4
_MIN_FREQUENT_LABEL_COUNT = 40


class _Grouping(NamedTuple):
    """Groups of row indices that move to a split together, and the user's description of the resulting splits."""

    groups: list[list[int]]
    description: str


def split_held_out_pairs(
    pairs: Sequence[Pair], labels: Sequence[int], split_names: Sequence[str]
) -> tuple[dict[str, list[int]], str]:
    """Partition the rows into a train split and held-out splits, deterministically.

    Args:
        pairs: The terms of each row.
        labels: The label id of each row.
        split_names: The held-out splits to create. Each gets about a tenth of the rows.

    Returns:
        The row indices of `train` and of each non-empty held-out split, and a message that describes the splits.
    """
    if len(pairs) < _MIN_ROWS_TO_SPLIT:
        message = f"No pairs were held out, because there are fewer than {_MIN_ROWS_TO_SPLIT}."
        return {"train": list(range(len(pairs)))}, message
    keys = [make_pair_key(*pair) for pair in pairs]
    required_labels = _find_splittable_labels(keys, labels, len(split_names) + 1)
    # Each grouping is first tried without reserving labels, so that the splits are plain random samples if possible.
    for grouping, reserved_labels in itertools.product(_list_groupings(keys), ([], required_labels)):
        splits = _assign_groups(grouping.groups, labels, split_names, reserved_labels)
        if all(_is_representative(splits[name], labels, required_labels) for name in split_names):
            break
    sizes = " and ".join(f"{len(splits[name]):,} {name}" for name in split_names)
    message = f"Held out {sizes} pairs, leaving {len(splits['train']):,} to train on. {grouping.description}"
    return {name: row_indices for name, row_indices in splits.items() if row_indices}, message


def _list_groupings(keys: Sequence[Pair]) -> list[_Grouping]:
    """Return the ways to group the rows, from the least term overlap with train to the most."""
    rows_by_term = defaultdict(list)
    rows_by_pair = defaultdict(list)
    for row_index, key in enumerate(keys):
        rows_by_pair[key].append(row_index)
        for term in dict.fromkeys(key):
            rows_by_term[term].append(row_index)
    return [
        _Grouping(_find_connected_components(keys), "They share no word with train."),
        _Grouping(
            list(rows_by_term.values()),
            "The pairs are too connected for splits with disjoint words, but each has a word that is not in train.",
        ),
        _Grouping(
            list(rows_by_pair.values()),
            "The pairs are too connected to hold out any words, so expect lower scores on unseen words.",
        ),
    ]


def _find_splittable_labels(keys: Sequence[Pair], labels: Sequence[int], split_count: int) -> list[int]:
    """Return the labels that have at least `split_count` distinct pairs, rarest first."""
    pair_counts = Counter(label for _, label in dict.fromkeys(zip(keys, labels, strict=True)))
    return [label for label, count in reversed(pair_counts.most_common()) if count >= split_count]


def _find_connected_components(keys: Sequence[Pair]) -> list[list[int]]:
    """Return the row indices of each component of the graph whose nodes are terms and whose edges are pairs."""
    from scipy.cluster.hierarchy import DisjointSet

    components = DisjointSet(term for key in keys for term in key)
    for key in keys:
        components.merge(*key)
    rows_by_component = defaultdict(list)
    for row_index, (term, _) in enumerate(keys):
        rows_by_component[components[term]].append(row_index)
    return list(rows_by_component.values())


def _assign_groups(
    groups: list[list[int]], labels: Sequence[int], split_names: Sequence[str], reserved_labels: Sequence[int]
) -> dict[str, list[int]]:
    """Move entire groups out of train, which keeps 60% of each label's rows, or at least one of a rare label's.

    Each held-out split first gets one group for each of `reserved_labels`, and is then filled to its size.
    """
    groups = list(groups)
    random.Random(0).shuffle(groups)  # a fixed seed, so that runs with different seeds are scored on the same rows
    quotas = Counter({label: int(count * _MAX_HELD_OUT_LABEL_FRACTION) for label, count in Counter(labels).items()})
    for label in reserved_labels:
        quotas[label] = max(quotas[label], len(split_names))
    held_out_splits: dict[str, list[int]] = {name: [] for name in split_names}
    moved_indices: set[int] = set()

    def move_group(group: list[int], split: list[int], max_size: float) -> None:
        row_indices = [index for index in group if index not in moved_indices]
        label_counts = Counter(labels[index] for index in row_indices)
        is_within_quotas = all(count <= quotas[label] for label, count in label_counts.items())
        if is_within_quotas and len(split) + len(row_indices) <= max_size:
            split.extend(row_indices)
            moved_indices.update(row_indices)
            quotas.subtract(label_counts)

    split_size = _SPLIT_FRACTION * len(labels)
    groups_by_label = defaultdict(list)
    if reserved_labels:
        for group in sorted(groups, key=len):
            for label in {labels[index] for index in group}:
                groups_by_label[label].append(group)
    for label, split in itertools.product(reserved_labels, held_out_splits.values()):
        for group in groups_by_label[label]:
            if any(labels[index] == label for index in split):
                break
            if any(labels[index] == label and index not in moved_indices for index in group):
                move_group(group, split, split_size + len(reserved_labels))
    for group in groups:
        smallest_split = min(held_out_splits.values(), key=len)
        move_group(group, smallest_split, split_size)
    train_indices = [index for index in range(len(labels)) if index not in moved_indices]
    return {"train": train_indices} | {name: sorted(split) for name, split in held_out_splits.items()}


def _is_representative(row_indices: Iterable[int], labels: Sequence[int], required_labels: Sequence[int]) -> bool:
    """Return whether a split is large enough, has all `required_labels`, and has enough of each frequent label."""
    split_counts = Counter(labels[index] for index in row_indices)
    for label, total_count in Counter(labels).items():
        if total_count >= _MIN_FREQUENT_LABEL_COUNT and split_counts[label] < total_count * _SPLIT_FRACTION / 4:
            return False
    has_required_labels = all(split_counts[label] for label in required_labels)
    return has_required_labels and split_counts.total() >= len(labels) * _SPLIT_FRACTION / 2
