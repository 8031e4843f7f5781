"""The loading script of the pretrained models' training data: `load_dataset("hf_lrc/broad")`."""

from collections.abc import Iterable, Mapping

import datasets

from hf_lrc.data.builder import DatasetSpec, RelationBuilder, Row
from hf_lrc.relations import PRETRAINED_LABELS

_STRING_COLUMNS_BY_CONFIG = {
    "en": ("origin", "kind"),
    "multilingual": ("origin", "kind", "language", "english_source", "english_target"),
    "lexicon": ("origin", "kind", "language"),
}

DATASET_SPEC = DatasetSpec(
    title="Pairs from wordnets and nine vocabularies",
    authors=(
        "the authors of WordNet 3.0, the Open Multilingual Wordnet, Shopify's product taxonomy, GEMET, IPTC Media "
        "Topics, the Environment, Disease, Symptom and Plant Ontologies, PhySH and D3FEND"
    ),
    license="each source's own (WordNet, MIT, Apache-2.0, CC0, CC BY); see the package's NOTICE",
    citation="Bond and Foster (2013). Linking and Extending an Open Multilingual Wordnet.",
    known_issues=(
        "Labels are derived from the sources' links by rule. If a link is ambiguous, `possible` lists every label that "
        "is consistent with it, and `label` is the first. The benchmarks' validation and test pairs are excluded, in "
        "both orders. The `lexicon` config is model-labelled."
    ),
    labels={label: label for label in PRETRAINED_LABELS},
    files={"en": {}, "multilingual": {}, "lexicon": {}},
)


class Broad(RelationBuilder):
    spec = DATASET_SPEC

    def get_extra_features(self) -> dict[str, datasets.Value | datasets.List]:
        features = {"possible": datasets.List(datasets.Value("string"))}
        for column in _STRING_COLUMNS_BY_CONFIG[self.config.name]:
            features[column] = datasets.Value("string")
        return features

    def load_splits(self) -> Mapping[str, Iterable[Row]]:
        # Imported here, so that reading DATASET_SPEC does not import the generators.
        from hf_lrc.data.generation.broad_pairs import sample_english_pairs
        from hf_lrc.data.generation.lexicon import sample_lexicon_pairs
        from hf_lrc.data.generation.translated_pairs import sample_translated_pairs

        if self.config.name == "lexicon":
            return sample_lexicon_pairs()
        if self.config.name == "multilingual":
            return sample_translated_pairs()
        return {name: [pair.to_row() for pair in pairs] for name, pairs in sample_english_pairs().items()}
