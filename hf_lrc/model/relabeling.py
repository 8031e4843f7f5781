"""Replacement of a trained model's labels, reusing the head weights of equivalent labels."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import nn

from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.relations import find_equivalent_label, get_canonical_relation, get_inverse_label_ids

if TYPE_CHECKING:
    from hf_lrc.model.serialization import LexicalRelationPreTrainedModel

log = logging.getLogger(__name__)


def replace_labels(model: "LexicalRelationPreTrainedModel", labels: Sequence[str]) -> None:
    """Replace the labels of `model` in place. A label keeps a head row only if the model has an equivalent label."""
    config = model.config
    relation_by_label = dict(zip(config.labels, config.label_relations, strict=True))
    relations = [relation_by_label.get(label) or get_canonical_relation(label) for label in labels]
    source_rows = find_source_rows(config, labels, relations)
    if config.labels == [f"LABEL_{label_id}" for label_id in range(len(labels))]:
        # These are transformers' placeholder names, so `labels` only renames them.
        source_rows = list(range(len(labels)))
    new_labels = [label for label, source_row in zip(labels, source_rows, strict=True) if source_row is None]
    if new_labels:
        log.warning(
            "The head is newly initialized for the labels %s, so train the model before you use it. To rename labels "
            "instead, set model.config.id2label and model.config.label2id after loading.",
            new_labels,
        )
    source_layer = model.head.out
    model.head.out = nn.Linear(source_layer.in_features, len(labels))
    copy_head_rows(source_layer, model.head.out, source_rows)
    # The entailment head was fitted to the logits of the previous labels.
    model.grade = None
    config.graded = False
    config.symmetric = config.symmetric and get_inverse_label_ids(relations) is not None
    config.set_labels(labels, relations)
    config.reset_provenance()


def find_source_rows(
    source_config: LexicalRelationConfig, labels: Sequence[str], relations: Sequence[str | None]
) -> list[int | None]:
    """Return, for each of `labels`, the id of the equivalent label in `source_config`, or None."""
    return [
        find_equivalent_label(label, relation, source_config.labels, source_config.label_relations)
        for label, relation in zip(labels, relations, strict=True)
    ]


@torch.no_grad()
def copy_head_rows(source_layer: nn.Linear, target_layer: nn.Linear, source_rows: Sequence[int | None]) -> None:
    """Initialize the rows of `target_layer` in place from the rows of `source_layer`.

    Args:
        source_layer: The output layer of a trained head.
        target_layer: The output layer of the new head.
        source_rows: For each target row, the source row to copy, or None to start near the mean of all source rows.
    """
    target_rows_by_source_row: dict[int, list[int]] = {}
    for target_row, source_row in enumerate(source_rows):
        if source_row is None:
            target_layer.weight[target_row] = source_layer.weight.mean(0) + 0.1 * target_layer.weight[target_row]
            target_layer.bias[target_row] = source_layer.bias.mean()
        else:
            target_rows_by_source_row.setdefault(source_row, []).append(target_row)
    for source_row, target_rows in target_rows_by_source_row.items():
        # Rows with the same source keep their differences. Equal rows would give the backbone no gradient that
        # separates their labels.
        offsets = target_layer.weight[target_rows] - target_layer.weight[target_rows].mean(0)
        target_layer.weight[target_rows] = source_layer.weight[source_row] + offsets
        target_layer.bias[target_rows] = source_layer.bias[source_row]
