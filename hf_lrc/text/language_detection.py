"""Language detection for lists of terms, from character n-grams (py3langid) and word frequencies (wordfreq).

`benchmarks/language_detection.py` measures the error rates.
"""

import math
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.text.language_tags import get_primary_language

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_MAX_SAMPLE_SIZE = 500
_MAX_TERM_LENGTH = 100
_WORD = re.compile(r"[^\W\d_]+")
_KANA = re.compile("[\u3040-\u30ff]")
_WORDFREQ_CODES = {"no": "nb", "hr": "sh", "sr": "sh", "tl": "fil"}
# These would split the probability of Croatian and Norwegian.
_EXCLUDED_LANGUAGES = ("bs", "nn")
_COMMON_LANGUAGES = "de fr es it pt nl pl zh ja ko ru uk el ar he hi th tr sv da no fi cs hu ro bg hr ca id vi fa"

# A language's logit is the sum of its log prior and of the weighted features below.
_LOG_PRIORS = dict.fromkeys(_COMMON_LANGUAGES.split(), 1.7) | {"en": 5.2}
_NGRAM_WEIGHT = 0.35
_WORD_FREQUENCY_WEIGHT = 0.2
_UNLISTED_WORD_FREQUENCY = 1e-8
_NON_ASCII_PENALTY = 4.0  # for English, per word with a foreign spelling
_NO_KANA_PENALTY = 1.0  # for Japanese, per word of a sample without kana

_MIN_ENGLISH_PROBABILITY = 0.7
_MIN_PROBABILITY = 0.9
_MIN_COMMON_WORD_FREQUENCY = 5e-7


class LanguageEstimate(NamedTuple):
    """The most probable language of some terms, as an ISO 639-1 code."""

    language: str
    probability: float
    is_confident: bool


def detect_language(terms: Iterable[object], language: str | None = None, *, fallback: str | None = None) -> str:
    """Return the primary subtag of `language`, or if `language` is not given, the language of `terms`.

    Args:
        terms: The terms to detect the language from.
        language: The tag that the user or the input file gave.
        fallback: The result if detection is not confident.

    Returns:
        A language code such as `en`.

    Raises:
        InputError: If detection is not confident and `fallback` is None.
    """
    if language:
        return get_primary_language(language)
    estimate = estimate_language(terms)
    if estimate.is_confident:
        return estimate.language
    if fallback:
        return fallback
    alternative = "de" if estimate.language == "en" else estimate.language
    raise InputError(
        f"Cannot detect the language of the terms reliably (the best estimate is {estimate.language}, with "
        f"probability {estimate.probability:.2f}). Specify it, as in --language en or --language {alternative}."
    )


def estimate_language(terms: Iterable[object]) -> LanguageEstimate:
    """Estimate the language from a sample of `terms`. Latin (species names) and text without letters are English."""
    distinct_terms = list(dict.fromkeys(str(term)[:_MAX_TERM_LENGTH] for term in terms if term))
    sample = distinct_terms[:: 1 + len(distinct_terms) // _MAX_SAMPLE_SIZE]
    return _estimate_text_language(" ".join(sample).lower())


@lru_cache(maxsize=4)
def _estimate_text_language(text: str) -> LanguageEstimate:
    words = set(_WORD.findall(text.casefold()))
    if not words:
        return LanguageEstimate("en", 1.0, is_confident=True)
    ngram_logits = _compute_ngram_logits(text)
    ngram_language, ngram_probability = _select_most_probable(ngram_logits)
    has_word_list = _get_word_list_path(ngram_language) is not None
    # Word frequencies could only confirm English, and are biased against a language that has no word list.
    if ngram_probability >= _MIN_PROBABILITY and (ngram_language == "en" or not has_word_list):
        return LanguageEstimate(ngram_language, ngram_probability, is_confident=True)

    language, probability = _select_most_probable(_compute_logits(text, words, ngram_logits))
    if not has_word_list and language != ngram_language:
        probability *= 1 - ngram_probability
    if language != "en":
        return LanguageEstimate(language, probability, probability >= _MIN_PROBABILITY)
    # Plain English words such as "banana" and "papaya" share their probability with many other languages.
    is_confident = probability >= _MIN_ENGLISH_PROBABILITY or all(map(_is_common_in_english, words))
    return LanguageEstimate(language, probability, is_confident)


def _compute_logits(text: str, words: set[str], ngram_logits: dict[str, float]) -> dict[str, float]:
    logits = {}
    for language, ngram_logit in ngram_logits.items():
        frequencies = _look_up_frequencies(words, language)
        word_logit = sum(math.log1p(frequency / _UNLISTED_WORD_FREQUENCY) for frequency in frequencies)
        logit = _LOG_PRIORS.get(language, 0.0) + _NGRAM_WEIGHT * ngram_logit + _WORD_FREQUENCY_WEIGHT * word_logit
        if language == "en":
            logit -= _NON_ASCII_PENALTY * sum(map(_is_foreign_spelling, words))
        elif language == "ja" and not _KANA.search(text):
            logit -= _NO_KANA_PENALTY * len(words)
        logits[language] = logit
    return logits


def _is_common_in_english(word: str) -> bool:
    import wordfreq

    return wordfreq.get_frequency_dict("en").get(word, 0.0) >= _MIN_COMMON_WORD_FREQUENCY


def _is_foreign_spelling(word: str) -> bool:
    """Return whether `word` has a non-ASCII letter and is not an English loanword such as "crème"."""
    import wordfreq

    return not word.isascii() and word not in wordfreq.get_frequency_dict("en")


def _compute_ngram_logits(text: str) -> dict[str, float]:
    """Return py3langid's score for each language, at the temperature that py3langid uses for its probabilities."""
    temperature = math.sqrt(len(text.encode(errors="replace")))
    logits = {language: score / temperature for language, score in _load_identifier().rank(text)}
    logits["en"] = max(logits["en"], logits.pop("la"))
    # Relative to the maximum, since py3langid gives a huge negative score to all languages if it knows no n-gram.
    max_logit = max(logits.values())
    return {language: logit - max_logit for language, logit in logits.items()}


def _select_most_probable(logits: dict[str, float]) -> tuple[str, float]:
    language = max(logits, key=logits.__getitem__)
    return language, 1 / sum(math.exp(logit - logits[language]) for logit in logits.values())


def _look_up_frequencies(words: set[str], language: str) -> list[float]:
    """Return the frequency of each of `words` that the word list of `language` contains."""
    import wordfreq

    frequencies = []
    if path := _get_word_list_path(language):
        # Not get_frequency_dict, which would keep the lists of 40 languages in memory.
        for index, bucket in enumerate(wordfreq.read_cBpack(path)):
            frequencies += [wordfreq.cB_to_freq(-index)] * len(words.intersection(bucket))
    return frequencies


def _get_word_list_path(language: str) -> str | None:
    return _list_word_list_paths().get(_WORDFREQ_CODES.get(language, language))


@cache
def _list_word_list_paths() -> dict[str, str]:
    import wordfreq

    return wordfreq.available_languages("small")


@cache
def _load_identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    # The three-letter codes are mostly regional varieties, such as Egyptian Arabic and Cantonese.
    identifier.set_languages([code for code in identifier.labels if len(code) == 2 and code not in _EXCLUDED_LANGUAGES])
    return identifier
