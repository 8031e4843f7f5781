"""Word frequencies, qualifiers and the heads of phrases.

Fitted weights depend on the output of these functions. Refit them after a change.
"""

import math
import re
from functools import cache

import wordfreq

from hf_lrc.text.words import list_content_lemmas, list_lemmas, split_words

# The Zipf frequency of a word that occurs once in a million words. A misspelling is seldom that frequent.
RARE_ZIPF_FREQUENCY = 3.0

_PREPOSITIONS = {"of", "for", "in", "on", "with", "by", "from", "at", "to"}
_MAX_STEM_LENGTH = 6
_WORDFREQ_CODES = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh"}


@cache
def load_word_frequencies(language: str) -> dict[str, float]:
    """Return the relative frequency of each word, or an empty dict if wordfreq has no list for `language`."""
    wordfreq_code = _WORDFREQ_CODES.get(language, language)
    return wordfreq.get_frequency_dict(wordfreq_code) if wordfreq_code in wordfreq.available_languages() else {}


def get_zipf_frequency(word: str, language: str) -> float:
    """Return log10 of the occurrences per billion words: from 1 to about 7 ("the"), or 0 for an unlisted word."""
    frequency = load_word_frequencies(language).get(word.casefold())
    return math.log10(frequency) + 9 if frequency else 0.0


def get_min_zipf_frequency(term: str, language: str) -> float:
    """Return the Zipf frequency of the rarest word of `term`, or 0 if it has no letters."""
    words = re.findall(r"[^\W\d_]+", term)
    return min((get_zipf_frequency(word, language) for word in words), default=0.0)


def strip_qualifier(term: str) -> str:
    """Remove a trailing qualifier in parentheses or brackets: "Mercury (planet)" becomes "Mercury"."""
    return re.sub(r"\s[(\[][^()\[\]]*[)\]]\s*$", "", term).rstrip() or term


def get_head_words(term: str) -> list[str]:
    """Return the words up to the syntactic head of `term`: "iron" and "ore" for "iron ore for export"."""
    words = split_words(strip_qualifier(term))
    for index, word in enumerate(words):
        if index > 0 and word in _PREPOSITIONS:
            return words[:index]
    return words


def get_stems(term: str, language: str) -> set[str]:
    """Return the lemmas of the content words of `term`, truncated so that "metamorphism" matches "metamorphic"."""
    return {lemma[:_MAX_STEM_LENGTH] for lemma in list_content_lemmas(term, language) if len(lemma) > 2}


def is_head_extension(child: str, parent: str, language: str) -> bool:
    """Return whether `child` is a modifier followed by `parent`: "iron ore" and "ore", "Kalkstein" and "Stein"."""
    parent_text = " ".join(list_lemmas(strip_qualifier(parent), language))
    if not parent_text:
        return False
    # Only a single long word can end a compound: "shore" is no ore, and "women's clothing" is not men's clothing.
    suffix = parent_text if len(parent_text) > 3 and " " not in parent_text else f" {parent_text}"
    child_lemmas = list_lemmas(child, language)
    for word_count in (len(child_lemmas), len(get_head_words(child))):
        child_text = " ".join(child_lemmas[:word_count])
        if child_text != parent_text and child_text.endswith(suffix):
            return True
    return False
