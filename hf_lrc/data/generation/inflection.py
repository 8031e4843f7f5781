"""Generates what wordnets and vocabularies omit: inflected forms, acronyms and the classes of named entities."""

import random
import re
from collections import Counter
from collections.abc import Iterator

from hf_lrc.data.generation.wordnet_links import GENERIC_SYNSET_NAMES, get_ancestors
from hf_lrc.data.wordnet import SenseWeights, load_wordnet
from hf_lrc.relations import Pair
from hf_lrc.text.words import is_stop_word

_UNCOUNTABLE_LEXNAMES = {"noun.substance", "noun.attribute", "noun.feeling", "noun.state", "noun.Tops"}
_NO_PLURAL_SUFFIX = re.compile(r"([^s]s|ism|ing|ness|ology|fish|sheep|deer)$")
# (pattern, replacement)
_PLURAL_RULES = ((r"(?<=[^aeiou])y$", "ies"), (r"(?<!hu)man$", "men"), (r"(s|x|z|ch|sh)$", r"\1es"))
_MAX_INSTANCES_PER_CLASS = 90


def make_acronym(phrase: str) -> str:
    """Return the initials of `phrase` in upper case, or "" if it contains a capital letter or a comma."""
    if not phrase.islower() or "," in phrase:
        return ""
    initials = [word[0] for word in re.findall(r"[a-z]+", phrase) if not is_stop_word(word, "en")]
    return "".join(initials).upper()


class Inflector:
    """Inflects English words, using WordNet for parts of speech and irregular forms."""

    def __init__(self, sense_weights: SenseWeights) -> None:
        self._sense_weights = sense_weights
        self._irregular_plurals = _read_irregular_forms("noun")
        self._irregular_verb_forms = _read_irregular_forms("verb")

    def pluralize_term(self, term: str) -> str | None:
        """Return the plural of `term`, or None if its last word is not a countable noun."""
        last_word = term.rpartition(" ")[2]
        if not self._is_countable_noun(last_word):
            return None
        if last_word in self._irregular_plurals:
            return term.removesuffix(last_word) + self._irregular_plurals[last_word]
        if not last_word.islower() or " of " in term or _NO_PLURAL_SUFFIX.search(last_word):
            return None
        for pattern, replacement in _PLURAL_RULES:
            if re.search(pattern, last_word):
                return re.sub(pattern, replacement, term)
        return term + "s"

    def sample_verb_inflections(self, rng: random.Random, count: int) -> list[Pair]:
        """Return up to `count` pairs of a frequent verb and one of its inflected forms."""
        verbs = []
        for word, frequency in self._sense_weights.word_frequencies.items():
            is_frequent_verb = frequency > 0.5 and self._sense_weights.get_dominant_sense(word).pos() == "v"
            if is_frequent_verb and word.isalpha() and not word.endswith("y"):
                verbs.append(word)
        pairs = []
        for verb in rng.sample(verbs, min(count, len(verbs))):
            if verb in self._irregular_verb_forms:
                pairs.append((verb, self._irregular_verb_forms[verb]))
            else:
                pairs.append((verb, verb.removesuffix("e") + rng.choice(("ed", "ing"))))
        return pairs

    def _is_countable_noun(self, word: str) -> bool:
        if word not in self._sense_weights.word_frequencies:
            return False
        synset = self._sense_weights.get_dominant_sense(word)
        return synset.pos() == "n" and not synset.instance_hypernyms() and synset.lexname() not in _UNCOUNTABLE_LEXNAMES


def iter_named_entity_pairs(sense_weights: SenseWeights) -> Iterator[Pair]:
    """Yield frequent named entities, except people, each with a common word for its class: ("Turkey", "country")."""
    frequencies = sense_weights.word_frequencies
    instance_counts: Counter[str] = Counter()
    for synset in sense_weights.synsets:
        if (
            not sense_weights.weighted_words[synset]
            or not synset.instance_hypernyms()
            or synset.lexname() == "noun.person"
        ):
            continue
        entity_name, _ = sense_weights.weighted_words[synset][0]
        if frequencies[entity_name] <= 0.45:
            continue
        for ancestor, distance in get_ancestors(synset).items():
            class_names = [
                word for word, weight in sense_weights.weighted_words[ancestor] if " " not in word and weight > 0.4
            ]
            if not class_names or distance > 2 or ancestor.name() in GENERIC_SYNSET_NAMES:
                continue
            class_name = "country" if "country" in class_names else max(class_names, key=frequencies.__getitem__)
            if instance_counts[class_name] < _MAX_INSTANCES_PER_CLASS:
                instance_counts[class_name] += 1
                yield entity_name, class_name


def _read_irregular_forms(part_of_speech: str) -> dict[str, str]:
    """Map each single-word lemma in WordNet's exception list to an inflected form."""
    with load_wordnet().open(f"{part_of_speech}.exc") as file:
        rows = [line.split() for line in file.read().splitlines() if "_" not in line]
    return {lemma: inflected_form for inflected_form, lemma, *_ in rows}
