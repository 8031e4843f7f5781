"""Everyday concepts and homonyms from WordNet, which the other vocabularies of `scripts/fit_match.py` lack."""

import random
from typing import Any

from benchmarks.crosswalks import NOT_EQUIVALENT, Crosswalk
from hf_lrc.curation.match.network import EQUIVALENT
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.text.spelling import get_min_zipf_frequency
from hf_lrc.vocabulary.types import Concept, FormatTraits, Vocabulary

Synset = Any

_ROOT_SYNSETS = (
    "wheeled_vehicle.n.01 clothing.n.01 building.n.01 dish.n.02 beverage.n.01 professional.n.01 crime.n.01 sport.n.01 "
    "publication.n.01 home_appliance.n.01 payment.n.01 weapon.n.01 social_event.n.01 road.n.01 room.n.01"
)
_MAX_CONCEPTS_PER_ROOT = 45
_MIN_ZIPF_FREQUENCY = 2.8


def _list_common_lemmas(synset: Synset) -> list[str]:
    """Return the frequent lemmas whose first sense is `synset`."""
    names = [name for name in synset.lemma_names() if load_wordnet().synsets(name, "n")[0] == synset]
    texts = (name.replace("_", " ") for name in names)
    return [text for text in texts if get_min_zipf_frequency(text, "en") >= _MIN_ZIPF_FREQUENCY]


def load_everyday_vocabulary() -> Vocabulary:
    """Return the top concepts with common names below each of `_ROOT_SYNSETS`."""
    vocabulary = Vocabulary(FormatTraits("WordNet"), language="en")
    for root_name in _ROOT_SYNSETS.split():
        limit = len(vocabulary.concepts) + _MAX_CONCEPTS_PER_ROOT
        queue = [(load_wordnet().synset(root_name), "")]
        for synset, parent_id in queue:
            lemmas = _list_common_lemmas(synset)
            # Half of the concepts without a synonym are skipped, because synonyms are the scarce examples.
            is_skipped = len(lemmas) == 1 and not synset.hyponyms() and synset.offset() % 2
            if (
                lemmas
                and not is_skipped
                and synset.name() not in vocabulary.concepts
                and len(vocabulary.concepts) < limit
            ):
                concept = vocabulary.get_or_add_concept(synset.name())
                concept.parents = {parent_id: "kind"} if parent_id else {}
                for lemma in lemmas:
                    concept.add_label(lemma, kind="alternative" if concept.labels else "preferred")
                parent_id = concept.id
            if len(vocabulary.concepts) < limit:
                queue += [(child, parent_id) for child in sorted(synset.hyponyms())]
    return vocabulary


def _add_sense(vocabulary: Vocabulary, word: str, synset: Synset, parent_distance: int) -> None:
    """Add `synset` with the name `word`, under its ancestor at `parent_distance`."""
    parent = synset.hypernym_paths()[0][-1 - parent_distance]
    for concept_synset, name in ((parent, parent.lemma_names()[0]), (synset, word)):
        concept = vocabulary.concepts.setdefault(concept_synset.name(), Concept(concept_synset.name()))
        if not concept.labels:
            concept.add_label(name.replace("_", " "))
    vocabulary.concepts[synset.name()].parents[parent.name()] = "kind"


def build_homonym_crosswalk(words: list[str], rng: random.Random) -> Crosswalk:
    """Put each word in both vocabularies: in two unrelated senses, or in one sense under different ancestors."""
    source, target = (Vocabulary(FormatTraits("WordNet"), language="en") for _ in range(2))
    for word in words:
        senses = load_wordnet().synsets(word, "n")[:2]
        rng.shuffle(senses)
        distances = rng.sample([1, 2], 2)
        _add_sense(source, word, senses[0], distances[0])
        _add_sense(target, word, senses[rng.random() < 0.6], distances[1])
    links = {(id, id): frozenset({EQUIVALENT}) for id in source.names if id in target.names}
    return Crosswalk("homonyms", source, target, links, dict.fromkeys(source.names, NOT_EQUIVALENT))


def sample_homonyms(count: int) -> list[str]:
    """Return frequent nouns whose first two senses are specific, and in different branches of WordNet."""
    wordnet = load_wordnet()
    words = [word for word in sorted(wordnet.all_lemma_names("n")) if word.isalpha() and len(word) > 2]
    frequent_words = [word for word in words if 3.3 <= get_min_zipf_frequency(word, "en") <= 5]
    homonyms = []
    for word in random.Random(0).sample(frequent_words, len(frequent_words)):
        senses = wordnet.synsets(word, "n")[:2]
        is_specific = all(sense.min_depth() >= 7 and word in sense.lemma_names() for sense in senses)
        if len(senses) == 2 and is_specific and senses[0].lexname() != senses[1].lexname():
            homonyms.append(word)
        if len(homonyms) == count:
            break
    return homonyms
