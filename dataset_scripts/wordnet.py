"""The loading script of the pairs sampled from WordNet 3.0: `load_dataset("hf_lrc/wordnet")`."""

from collections.abc import Iterable, Mapping

from hf_lrc.data.builder import DatasetSpec, RelationBuilder, Row
from hf_lrc.relations import PRETRAINED_LABELS

DATASET_SPEC = DatasetSpec(
    title="Pairs from WordNet 3.0",
    authors="Princeton University's WordNet team",
    license="WordNet 3.0 licence (Copyright 2006 by Princeton University)",
    citation="Fellbaum, editor (1998). WordNet: An Electronic Lexical Database.",
    known_issues=(
        "Labels are derived from WordNet's links by rule. An unrelated pair is one that WordNet does not link, and a "
        "pair with two relations gets the one between its more frequent senses. The benchmarks' validation and test "
        "pairs are excluded, in both orders. Each validation and test pair has a term that does not occur in train."
    ),
    labels={label: label for label in PRETRAINED_LABELS},
    files={"default": {}},
)


class Wordnet(RelationBuilder):
    spec = DATASET_SPEC

    def load_splits(self) -> Mapping[str, Iterable[Row]]:
        # Imported here, so that reading DATASET_SPEC does not import the generators.
        from hf_lrc.data.generation.wordnet_pairs import sample_splits
        from hf_lrc.data.wordnet import SenseWeights, load_wordnet

        splits = {}
        for name, rows in sample_splits(SenseWeights(load_wordnet())).items():
            splits[name] = [{"source": row["source"], "target": row["target"], "label": row["label"]} for row in rows]
        return splits
