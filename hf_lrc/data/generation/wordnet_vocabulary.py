"""Converts WordNet's nouns to a `Vocabulary`, and loads translations from the Open Multilingual Wordnet (OMW)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias

from hf_lrc.data.generation.wordnet_links import GENERIC_SYNSET_NAMES, get_linked_synsets, get_parents
from hf_lrc.data.wordnet import SenseWeights, fetch_nltk_corpus
from hf_lrc.vocabulary.types import FormatTraits, Vocabulary

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset

# Concept id -> language -> terms.
Translations: TypeAlias = dict[str, dict[str, list[str]]]

# Only wordnets with a permissive license. That excludes French, Dutch and Portuguese, and OMW has no German wordnet.
_OMW_FILE_BY_LANGUAGE = {
    "it": "ita/wn-data-ita.tab",
    "es": "mcr/wn-data-spa.tab",
    "pl": "pol/wn-data-pol.tab",
    "zh": "cow/wn-data-cmn.tab",
    "ja": "jpn/wn-data-jpn.tab",
    "el": "ell/wn-data-ell.tab",
    "hr": "hrv/wn-data-hrv.tab",
    "ca": "mcr/wn-data-cat.tab",
    "sv": "swe/wn-data-swe.tab",
    "da": "dan/wn-data-dan.tab",
}
_MIN_SENSE_WEIGHT = 0.6
_MAX_LABELS_PER_CONCEPT = 3
_TAXON_PREFIX = re.compile(r"(genus|family|order|class|sub\w+|phylum|division) ")
_UP_TO_THREE_WORDS = re.compile(r"[^\W\d]+([ '-][^\W\d]+){0,2}")


def get_synset_id(synset: Synset) -> str:
    """Return the id of `synset` in OMW's format, such as "02084071-n"."""
    return f"{synset.offset():08}-{synset.pos().replace('s', 'a')}"


def load_translations() -> Translations:
    """Return OMW's terms by synset id and language."""
    corpus_path = fetch_nltk_corpus("omw-1.4")
    translations: Translations = defaultdict(lambda: defaultdict(list))
    for language, file_name in _OMW_FILE_BY_LANGUAGE.items():
        with corpus_path.join(file_name).open() as file:
            lines = file.read().decode().splitlines()
        for line in lines:
            fields = line.split("\t")
            if len(fields) != 3 or not fields[1].endswith("lemma"):
                continue
            synset_id, _, lemma = fields
            term = lemma.replace("+", "").replace("_", " ").strip()  # the Chinese wordnet marks suffixes with "+"
            if _UP_TO_THREE_WORDS.fullmatch(term) and not term.startswith("GAP"):
                translations[synset_id.replace("-s", "-a")][language].append(term)
    return translations


def build_noun_vocabulary(sense_weights: SenseWeights, categories: Iterable[str]) -> Vocabulary:
    """Build a vocabulary of noun synsets, including rare ones.

    Args:
        sense_weights: Selects each concept's labels, which are the words whose dominant sense it is.
        categories: The lexnames to include, without the prefix "noun.", such as "food".
    """
    vocabulary = Vocabulary(FormatTraits("WordNet"), language="en")
    lexnames = {f"noun.{category}" for category in categories}
    for synset in sense_weights.synsets:
        if synset.lexname() not in lexnames or synset.name() in GENERIC_SYNSET_NAMES:
            continue
        words = _get_dominant_words(synset, sense_weights)
        # Named people would dominate the sample, and a taxon's name repeats that of its members.
        is_named_person = synset.lexname() == "noun.person" and synset.instance_hypernyms()
        if not words or is_named_person or _TAXON_PREFIX.match(words[0]):
            continue
        concept = vocabulary.get_or_add_concept(get_synset_id(synset))
        concept.add_label(words[0], "en", "preferred")
        for word in words[1:_MAX_LABELS_PER_CONCEPT]:
            concept.add_label(word, "en", "alternative")
        concept.parents = {get_synset_id(holonym): "part" for holonym in get_linked_synsets(synset, "part_holonyms")}
        concept.parents |= {get_synset_id(parent): "kind" for parent in _iter_labeled_parents(synset, sense_weights)}
    return vocabulary


def _get_dominant_words(synset: Synset, sense_weights: SenseWeights) -> list[str]:
    """Return the words for which `synset` is the dominant sense."""
    return [word for word, weight in sense_weights.weighted_words[synset] if weight > _MIN_SENSE_WEIGHT]


def _iter_labeled_parents(synset: Synset, sense_weights: SenseWeights) -> Iterator[Synset]:
    """Yield the parents of `synset`, replacing one that has no label with its own parents."""
    for parent in get_parents(synset):
        if _get_dominant_words(parent, sense_weights):
            yield parent
        else:
            yield from get_parents(parent)
