"""Generates query logs with known typos from the category names of Shopify's product taxonomy."""

import itertools
import random
import string
from collections import Counter
from functools import cache

from benchmarks.query_tasks import QueryTask
from hf_lrc.curation.suggest.phrase_index import tokenize_query
from hf_lrc.curation.suggest.typo_edits import HOMOPHONES, VOWELS, are_adjacent_keys
from hf_lrc.curation.suggest.typos import is_dictionary_word
from hf_lrc.data.generation.sources import TRAINING_VOCABULARIES
from hf_lrc.text.spelling import get_zipf_frequency, load_word_frequencies
from hf_lrc.vocabulary.loading import read_vocabulary

_NAME_PROBABILITY = 0.4
_TYPO_PROBABILITY = 0.1
_SECOND_EDIT_PROBABILITY = 0.17
# Real typos recur, so wordfreq lists many of them. A listed typo is preferred among this many random ones.
_TYPO_SAMPLE_COUNTS = (1, 1, 6, 12)
_EDIT_WEIGHTS = {"omit": 26, "vowel": 22, "transpose": 12, "double": 8, "undouble": 12, "insert": 9, "consonant": 11}


@cache
def load_categories(language: str) -> list[tuple[str, ...]]:
    """Return the tokens of each category name."""
    vocabulary = read_vocabulary(TRAINING_VOCABULARIES["shopify"][language].fetch())
    return [tokenize_query(name) for name in vocabulary.names.values()]


@cache
def list_names(language: str) -> list[str]:
    """Return stand-ins for brands: rare words that are not in the dictionary, most of which are proper names."""
    rng = random.Random(0)
    words = rng.sample(list(itertools.islice(load_word_frequencies(language), 5000, 150_000)), 15_000)
    # An invented name is usually absent from the language's word list.
    for other_language in ("it", "sv"):
        words += rng.sample(list(itertools.islice(load_word_frequencies(other_language), 5000, 60_000)), 1200)
    words = [word for word in words if word.isalpha() and word.isascii() and 3 < len(word) < 11]
    return [word for word in words if not is_dictionary_word(word, language)]


def apply_random_edit(word: str, rng: random.Random) -> str:
    """Return `word` after one keyboard or phonetic error, which is seldom in the first letter."""
    while True:
        (operation,) = rng.choices(list(_EDIT_WEIGHTS), list(_EDIT_WEIGHTS.values()))
        indices = list(range(0 if rng.random() < 0.3 else 1, len(word)))
        if operation == "vowel":
            indices = [index for index in indices if word[index] in VOWELS]
        elif operation == "undouble":
            indices = [index for index in indices if word[index] == word[index + 1 : index + 2]]
        if not indices:
            continue
        index = rng.choice(indices)
        prefix, letter, suffix = word[:index], word[index], word[index + 1 :]
        adjacent_keys = [key for key in string.ascii_lowercase if are_adjacent_keys(letter, key)] or ["e"]
        homophones = [pair.replace(letter, "") for pair in HOMOPHONES if letter in pair]
        edited_word = {
            "omit": prefix + suffix,
            "undouble": prefix + suffix,
            "vowel": prefix + rng.choice("aaeeiiouy") + suffix,
            "transpose": prefix + suffix[:1] + letter + suffix[1:],
            "double": prefix + letter * 2 + suffix,
            "insert": prefix + letter + rng.choice([*adjacent_keys, *"aeeirhn"]) + suffix,
            "consonant": prefix + rng.choice(adjacent_keys + homophones * 3) + suffix,
        }[operation]
        if edited_word != word:
            return edited_word


def generate_typo(word: str, language: str, rng: random.Random) -> str | None:
    """Return a misspelling of `word` that is not a dictionary word, or None if the sampled ones all are."""
    typos = []
    for _ in range(rng.choice(_TYPO_SAMPLE_COUNTS)):
        typo = apply_random_edit(word, rng)
        if rng.random() < _SECOND_EDIT_PROBABILITY:
            typo = apply_random_edit(typo, rng)
        is_rarer = get_zipf_frequency(typo, language) <= max(get_zipf_frequency(word, language) - 1, 0)
        if is_rarer and typo != word and not is_dictionary_word(typo, language):
            typos.append(typo)
    return max(typos, key=lambda typo: get_zipf_frequency(typo, language) > 0, default=None)


def generate_query_task(language: str, query_count: int, seed: int = 0) -> QueryTask:
    """Return a log of `query_count` distinct queries: category names with modifiers, brand names and typos."""
    rng = random.Random(seed)
    categories = rng.sample(load_categories(language), min(query_count // 2, len(load_categories(language))))
    modifiers = [tokens[0] for tokens in categories if len(tokens) > 1]
    names = rng.sample(list_names(language), min(query_count // 2, len(list_names(language))))
    name_weights = list(itertools.accumulate(1 / (rank + 20) for rank in range(len(names))))
    correct_words = {*names, *itertools.chain.from_iterable(categories)}
    query_counts: Counter[str] = Counter()
    corrections: dict[str, str] = {}
    while len(query_counts) < query_count:
        tokens = rng.choices(modifiers, k=rng.choice((0, 1, 1))) + list(rng.choice(categories)[-rng.randint(1, 3) :])
        if rng.random() < _NAME_PROBABILITY:
            tokens = rng.choices(names, cum_weights=name_weights) + tokens
        index = rng.randrange(len(tokens))
        if rng.random() < _TYPO_PROBABILITY and len(tokens[index]) > 3 and tokens[index].isalpha():
            typo = generate_typo(tokens[index], language, rng)
            if typo and typo not in correct_words and corrections.setdefault(typo, tokens[index]) == tokens[index]:
                tokens[index] = typo
        query_counts[" ".join(tokens)] += 1
    return QueryTask(language, query_counts, corrections, [])
