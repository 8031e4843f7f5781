"""Samples the English pairs of `hf_lrc/broad` from WordNet, from published vocabularies and by rule."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from hf_lrc.data import catalog
from hf_lrc.data.builder import Row
from hf_lrc.data.generation import sources
from hf_lrc.data.generation.inflection import Inflector, iter_named_entity_pairs, make_acronym
from hf_lrc.data.generation.vocabulary_pairs import ALLOWED_LABELS, IdPair, PairSampler
from hf_lrc.data.generation.wordnet_pairs import SEED, get_held_out_words, sample_splits
from hf_lrc.data.generation.wordnet_vocabulary import build_noun_vocabulary, get_synset_id
from hf_lrc.data.wordnet import SenseWeights, load_wordnet
from hf_lrc.relations import INVERSE_RELATIONS, Pair
from hf_lrc.text.normalization import make_pair_key, normalize_term
from hf_lrc.vocabulary.loading import read_vocabulary
from hf_lrc.vocabulary.types import Label, Vocabulary

# The number of pairs to take from the train split of `hf_lrc/wordnet`. A label's quota includes its inverse.
_WORDNET_LABEL_QUOTAS = {
    "hypernym": 25_000,
    "holonym": 12_000,
    "synonym": 15_000,
    "antonym": 9_300,
    "co-hyponym": 9_000,
    "unrelated": 22_000,
}
# For each domain of WordNet's nouns: the number of pairs, and the lexnames that it covers.
_WORDNET_DOMAINS = {
    "food": (3500, ["food"]),
    "life": (3500, ["animal", "plant", "body"]),
    "people": (4000, ["person"]),
    "money": (3000, ["possession", "group"]),
    "places": (2000, ["location", "object"]),
    "things": (4500, ["artifact", "substance"]),
    "ideas": (5500, ["cognition", "act", "state", "phenomenon", "process", "communication", "quantity"]),
}
_VOCABULARY_QUOTAS = {
    "shopify": 8500,
    "gemet": 8500,
    "iptc": 2500,
    "envo": 7500,
    "diseases": 4500,
    "symptoms": 1000,
    "plants": 2500,
    "physh": 5000,
    "d3fend": 4000,
}
# All concepts of one of these origins share a hypernym, so even distant ones may be co-hyponyms.
_SINGLE_DOMAIN_ORIGINS = {"diseases", "symptoms", "plants", "wordnet food", "wordnet people"}
# Divides a vocabulary's quota among the pair kinds of `ALLOWED_LABELS`.
_PAIR_KIND_WEIGHTS = {
    "kind": 0.22,
    "broader": 0.24,
    "distant kind": 0.10,
    "distant broader": 0.07,
    "part": 0.09,
    "synonym": 0.20,
    "sibling": 0.11,
    "like sibling": 0.08,
    "cousin": 0.02,
    "stranger": 0.14,
    "like stranger": 0.05,
}
_PLURAL_PAIR_COUNT = 2000
_VERB_INFLECTION_PAIR_COUNT = 400
_SPELLING_PAIR_COUNT = 250
_ACRONYM_PAIR_COUNT = 1800
_PLURALIZATION_PROBABILITY = 0.08
_VALIDATION_FRACTION = 0.015
# Limits the pairs per term, for each origin and kind, so that a model cannot predict the label from one term.
_MAX_PAIRS_PER_TERM = 40
_TERM_PATTERN = re.compile(r"[^\W\d_](?:[\w'-]|, | & | )*")
# GEMET's themes and groups are topics and not hypernyms. Imported ontologies and catalogs are too specialized.
# UBERON contains the answers of the OAEI Anatomy benchmark.
_EXCLUDED_CONCEPT_ID = re.compile(r"/(theme|group|supergroup)/|^(BFO|CARO|IAO|RO|UBERON):|#(CWE|CAPEC)-")


@dataclass(frozen=True)
class PretrainingPair:
    """One example of `hf_lrc/broad`.

    Attributes:
        allowed_labels: Every label that is consistent with the origin's links, most likely first.
        origin: The name of the vocabulary or generator that produced the pair.
        kind: How the pair was sampled, such as "sibling" or "acronym".
        ids: The concept ids of `source` and `target`, if they have any.
    """

    source: str
    target: str
    allowed_labels: tuple[str, ...]
    origin: str
    kind: str
    ids: IdPair | None = field(default=None, compare=False)

    def swap_terms(self) -> "PretrainingPair":
        """Return a copy with `source` and `target` exchanged and the labels inverted."""
        inverse_labels = tuple(INVERSE_RELATIONS[label] for label in self.allowed_labels)
        ids = self.ids[::-1] if self.ids else None
        return replace(self, source=self.target, target=self.source, allowed_labels=inverse_labels, ids=ids)

    def to_row(self) -> Row:
        """Return the pair as a dataset row."""
        return {
            "source": self.source,
            "target": self.target,
            "label": self.allowed_labels[0],
            "possible": list(self.allowed_labels),
            "origin": self.origin,
            "kind": self.kind,
        }


def make_lemmatized_pair_key(source: str, target: str) -> Pair:
    """Return a key like `make_pair_key` that also ignores English plural suffixes."""
    first, second = sorted(re.sub(r"(ie|e|y)?s?$", "", term) for term in make_pair_key(source, target))
    return first, second


@cache
def get_excluded_pairs() -> set[Pair]:
    """Return the lemmatized keys of every benchmark's validation and test pairs, in every language."""
    pairs = catalog.list_benchmark_pairs("validation", "test", translated=True)
    for terms_file, parents_file in sources.PLACEMENT_TEST_FILES:
        terms = terms_file.read().splitlines()
        parents = parents_file.read().splitlines()
        pairs.update(zip(terms, parents, strict=True))
    return {make_lemmatized_pair_key(*pair) for pair in pairs}


@cache
def load_training_vocabulary(name: str) -> Vocabulary:
    """Load the English vocabulary `name` of `TRAINING_VOCABULARIES`, with the labels of its other languages added."""
    files = sources.TRAINING_VOCABULARIES[name]
    vocabularies = {language: read_vocabulary(file.fetch()) for language, file in files.items()}
    english = vocabularies.pop("en")
    for language, translation in vocabularies.items():
        for concept_id in translation.names.keys() & english.concepts.keys():
            english.concepts[concept_id].labels.append(Label(translation.names[concept_id], language))
    for concept_id, concept in english.concepts.items():
        if _EXCLUDED_CONCEPT_ID.search(concept_id):
            concept.deprecated = True
    return english.with_language("en")


def is_usable_term(term: str, max_words: int = 4) -> bool:
    """Return whether `term` is short, starts with a letter and has no unusual punctuation."""
    return bool(_TERM_PATTERN.fullmatch(term)) and 1 < len(term) <= 10 * max_words and term.count(" ") < max_words


@cache
def sample_english_pairs() -> dict[str, list[PretrainingPair]]:
    """Sample the train and validation splits deterministically, with shuffled rows and random term order."""
    rng = random.Random(SEED)
    sense_weights = SenseWeights(load_wordnet())
    wordnet_splits = sample_splits(sense_weights)
    pairs = list(_select_wordnet_pairs(wordnet_splits["train"]))
    for name, quota in _VOCABULARY_QUOTAS.items():
        pairs += _sample_vocabulary_pairs(load_training_vocabulary(name), name, quota)
    for domain, (quota, categories) in _WORDNET_DOMAINS.items():
        vocabulary = build_noun_vocabulary(sense_weights, categories)
        pairs += _sample_vocabulary_pairs(vocabulary, f"wordnet {domain}", quota)

    antonym_pairs = _collect_antonym_pairs(sense_weights)
    pairs = [_relabel_siblings(pair, antonym_pairs) for pair in pairs]
    inflector = Inflector(sense_weights)
    augmented_pairs = [_pluralize_randomly(pair, inflector, rng) for pair in pairs]
    augmented_pairs += _generate_variant_pairs(pairs, inflector, rng)
    for entity_name, class_name in iter_named_entity_pairs(sense_weights):
        augmented_pairs.append(PretrainingPair(entity_name, class_name, ("hypernym",), "rule", "name"))
    return _filter_and_split_pairs(augmented_pairs, wordnet_splits, rng)


def _filter_and_split_pairs(
    pairs: list[PretrainingPair], wordnet_splits: dict[str, list[Row]], rng: random.Random
) -> dict[str, list[PretrainingPair]]:
    """Drop duplicates and overlap with evaluation data, and assign each remaining pair to a split."""
    held_out_words = get_held_out_words(wordnet_splits)
    seen = set(get_excluded_pairs())
    for row in wordnet_splits["validation"] + wordnet_splits["test"]:
        seen.add(make_lemmatized_pair_key(row["source"], row["target"]))
    splits: dict[str, list[PretrainingPair]] = {"train": [], "validation": []}
    for pair in pairs:
        key = make_lemmatized_pair_key(pair.source, pair.target)
        if (
            key in seen
            or normalize_term(pair.source) in held_out_words
            or normalize_term(pair.target) in held_out_words
        ):
            continue
        seen.add(key)
        split_name = "validation" if rng.random() < _VALIDATION_FRACTION else "train"
        splits[split_name].append(pair.swap_terms() if rng.random() < 0.5 else pair)
    for split_pairs in splits.values():
        rng.shuffle(split_pairs)
    return splits


def _select_wordnet_pairs(rows: list[Row]) -> Iterator[PretrainingPair]:
    remaining_quotas = Counter(_WORDNET_LABEL_QUOTAS)
    # Prefer single words, because the other origins have mostly phrases.
    for row in sorted(rows, key=lambda row: " " in row["source"] + row["target"]):
        quota_label = row["label"] if row["label"] in remaining_quotas else INVERSE_RELATIONS[row["label"]]
        if remaining_quotas[quota_label]:
            remaining_quotas[quota_label] -= 1
            source_synset, target_synset = row["synsets"]
            ids = get_synset_id(source_synset), get_synset_id(target_synset)
            yield PretrainingPair(row["source"], row["target"], (row["label"],), "wordnet", "everyday", ids)


def _sample_vocabulary_pairs(vocabulary: Vocabulary, origin: str, quota: int) -> Iterator[PretrainingPair]:
    sampler = PairSampler(vocabulary, SEED)
    candidates_by_kind = {}
    for kind in _PAIR_KIND_WEIGHTS:
        pairs = sampler.sample_pairs(kind)
        candidates_by_kind[kind] = [
            pair for pair in pairs if is_usable_term(pair.source) and is_usable_term(pair.target)
        ]
    # A kind with few candidates is not counted, so that the other kinds fill the quota.
    total_weight = sum(weight for kind, weight in _PAIR_KIND_WEIGHTS.items() if len(candidates_by_kind[kind]) > 100)
    for kind, weight in _PAIR_KIND_WEIGHTS.items():
        allowed_labels = ALLOWED_LABELS[kind]
        if kind == "stranger" and origin in _SINGLE_DOMAIN_ORIGINS:
            allowed_labels = ALLOWED_LABELS["like stranger"]
        remaining_quota = round(quota * weight / total_weight)
        pair_counts: Counter[str] = Counter()
        for source, target, ids in candidates_by_kind[kind]:
            if remaining_quota and max(pair_counts[source], pair_counts[target]) < _MAX_PAIRS_PER_TERM:
                remaining_quota -= 1
                pair_counts.update((source, target))
                yield PretrainingPair(source, target, allowed_labels, origin, kind, ids)


def _collect_antonym_pairs(sense_weights: SenseWeights) -> set[frozenset[str]]:
    antonym_pairs: set[frozenset[str]] = set()
    for synset in sense_weights.synsets:
        for lemma in synset.lemmas():
            antonym_pairs.update(frozenset((lemma.name(), antonym.name())) for antonym in lemma.antonyms())
    return antonym_pairs


def _relabel_siblings(pair: PretrainingPair, antonym_pairs: set[frozenset[str]]) -> PretrainingPair:
    """Allow "antonym" only for siblings that differ by a pair of antonyms, such as "high tide" and "low tide"."""
    if pair.kind not in ("sibling", "like sibling"):
        return pair
    differing_words = frozenset(pair.source.lower().split()) ^ frozenset(pair.target.lower().split())
    allowed_labels = ("antonym", "co-hyponym") if differing_words in antonym_pairs else ("co-hyponym",)
    return replace(pair, allowed_labels=allowed_labels)


def _pluralize_randomly(pair: PretrainingPair, inflector: Inflector, rng: random.Random) -> PretrainingPair:
    """Pluralize some WordNet nouns: thesauri prefer plurals, WordNet has none, and the label must not depend on it."""
    if not pair.origin.startswith("wordnet") or not pair.ids:
        return pair
    if not all(synset_id.endswith("n") for synset_id in pair.ids):
        return pair
    probability = _PLURALIZATION_PROBABILITY if pair.kind == "everyday" else 3 * _PLURALIZATION_PROBABILITY
    if rng.random() > probability:
        return pair
    source_plural = inflector.pluralize_term(pair.source) if rng.random() < 0.8 else None
    target_plural = inflector.pluralize_term(pair.target) if rng.random() < 0.8 else None
    return replace(pair, source=source_plural or pair.source, target=target_plural or pair.target)


def _generate_variant_pairs(
    pairs: list[PretrainingPair], inflector: Inflector, rng: random.Random
) -> Iterator[PretrainingPair]:
    """Pair terms with their inflected forms, spelling variants and acronyms."""
    terms = sorted({normalize_term(term) for pair in pairs for term in (pair.source, pair.target)})
    rng.shuffle(terms)

    plurals = [(term, plural) for term in terms if (plural := inflector.pluralize_term(term))]
    verb_inflections = inflector.sample_verb_inflections(rng, _VERB_INFLECTION_PAIR_COUNT)
    for term, inflected_form in plurals[:_PLURAL_PAIR_COUNT] + verb_inflections:
        yield PretrainingPair(term, inflected_form, ("synonym",), "rule", "inflection")

    two_word_terms = [term for term in terms if term.count(" ") == 1]
    for term in two_word_terms[:_SPELLING_PAIR_COUNT]:
        separator = rng.choice(("-", ""))
        yield PretrainingPair(term, term.replace(" ", separator), ("synonym",), "rule", "spelling")

    yield from _generate_acronym_pairs(terms, rng)


def _generate_acronym_pairs(terms: list[str], rng: random.Random) -> Iterator[PretrainingPair]:
    """Pair each acronym with its phrase and, for about two in three, with a mismatched phrase."""
    phrases = []
    for term in terms:
        min_acronym_length = 2 if rng.random() < 0.05 else 3
        if len(make_acronym(term)) >= min_acronym_length:
            phrases.append(term)
    phrases = phrases[:_ACRONYM_PAIR_COUNT]
    for index, phrase in enumerate(phrases):
        acronym = make_acronym(phrase)
        yield PretrainingPair(acronym, phrase, ("synonym",), "rule", "acronym")
        if index % 3 != 0:
            other_phrase = rng.choice(phrases)
            if make_acronym(other_phrase)[0] != acronym[0]:
                yield PretrainingPair(acronym, other_phrase, ("unrelated",), "rule", "wrong acronym")
