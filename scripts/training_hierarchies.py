"""The samples of vocabularies that `scripts.fit_place` and `scripts.fit_audit` learn from."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from benchmarks.error_injection import copy_vocabulary
from benchmarks.vocabulary_sampling import sample_subtrees
from hf_lrc.data.generation.broad_pairs import load_training_vocabulary, make_lemmatized_pair_key
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.vocabulary.types import FormatTraits, Vocabulary
from scripts.pretraining.distillation import load_seen_pair_keys
from scripts.pretraining.transfer_sources import load_mesh, load_wikc


class SampleSpec(NamedTuple):
    """A sample of `size` concepts. A subsample of `description_count` concepts has its definitions encoded."""

    source: str
    size: int
    description_count: int = 0
    language: str = "en"


class TrainingHierarchy(NamedTuple):
    """A sample of the vocabulary `spec.source`."""

    spec: SampleSpec
    vocabulary: Vocabulary


# A source with a period is a WordNet synset. None is about food or science, which two test sets are cut from.
SAMPLE_SPECS = [
    SampleSpec("shopify", 1500),
    SampleSpec("gemet", 2200, 400),
    SampleSpec("iptc", 1200, 400),
    SampleSpec("envo", 800, 250),
    SampleSpec("diseases", 200),
    SampleSpec("symptoms", 400),
    SampleSpec("plants", 200),
    SampleSpec("physh", 1200),
    SampleSpec("d3fend", 800),
    SampleSpec("wikc", 1800),
    SampleSpec("mesh", 1200),
    SampleSpec("vehicle.n.01", 400, 400),
    SampleSpec("structure.n.01", 700, 300),
    SampleSpec("sport.n.01", 200, 200),
    SampleSpec("container.n.01", 400),
    SampleSpec("organization.n.01", 400),
    SampleSpec("shopify", 600, language="de"),
    SampleSpec("gemet", 1000, language="de"),
    SampleSpec("gemet", 500, language="fr"),
]


def _load_wordnet_subtree(root_name: str) -> Vocabulary:
    root = load_wordnet().synset(root_name)
    vocabulary = Vocabulary(FormatTraits("WordNet"), language="en")
    for synset in sorted({root, *root.closure(lambda parent: parent.hyponyms())}):
        concept = vocabulary.get_or_add_concept(synset.name())
        for lemma_index, lemma_name in enumerate(synset.lemma_names()[:2]):
            concept.add_label(lemma_name.replace("_", " "), kind="alternative" if lemma_index else "preferred")
        concept.definitions["en"] = synset.definition()
        concept.parents = {parent.name(): "kind" for parent in sorted(synset.hypernyms())}
    return vocabulary


@cache
def _load_source(source: str) -> Vocabulary:
    if "." in source:
        return _load_wordnet_subtree(source)
    if loader := {"mesh": load_mesh, "wikc": load_wikc}.get(source):
        return loader()
    vocabulary = load_training_vocabulary(source)
    if source == "d3fend":  # its definitions quote Wikipedia
        for concept in vocabulary.concepts.values():
            concept.definitions.clear()
    return vocabulary


def iter_training_hierarchies() -> Iterator[TrainingHierarchy]:
    """Yield the sample of each of `SAMPLE_SPECS`."""
    for spec in SAMPLE_SPECS:
        vocabulary = _load_source(spec.source).with_language(spec.language)
        sample = copy_vocabulary(sample_subtrees(vocabulary, spec.size))
        if spec.language != "en":  # an untagged English name would count as an alternative label
            for concept in sample.concepts.values():
                concept.labels = [label for label in concept.labels if label.language] or concept.labels
        yield TrainingHierarchy(spec, sample)


def is_unseen_pair(source: str, target: str) -> bool:
    """Return whether the pair is absent from the training data of the pretrained models."""
    return make_lemmatized_pair_key(source, target) not in load_seen_pair_keys()
