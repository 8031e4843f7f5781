"""Finds candidate misspellings: rare words that are one edit away from a known word."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from hf_lrc.curation.audit.error_model import Features
from hf_lrc.text.spelling import get_zipf_frequency, load_word_frequencies

# The words that are checked: 6 to 30 letters, and not adjacent to a digit or an apostrophe.
WORD_PATTERN = re.compile(r"(?<![\w'’])[^\W\d_]{6,30}(?![\w'’])")
# A word with at least this Zipf frequency is assumed to be correct.
_MIN_CORRECT_ZIPF_FREQUENCY = 2.0
_ALPHABET_SIZE = 30


class _EditOperation(Enum):
    """The edit that turns a word into its correction."""

    INSERTION = auto()
    DELETION = auto()
    TRANSPOSITION = auto()
    SUBSTITUTION = auto()


class _Edit(NamedTuple):
    correction: str
    operation: _EditOperation


class MisspellingCandidate(NamedTuple):
    """A `word` as it is written in `label`, its lower-case `correction`, and the input of the spelling regression."""

    label: str
    word: str
    correction: str
    features: Features


def find_misspellings(labels: Sequence[str], language: str) -> Iterator[MisspellingCandidate]:
    """Yield the words of `labels` that may be misspelled, or nothing if there is no word list for `language`.

    A word that occurs in several labels is assumed to be a correct term of the domain.
    """
    word_list = load_word_frequencies(language)
    if not word_list:
        return
    label_counts: Counter[str] = Counter()
    for label in labels:
        label_counts.update(sorted(set(WORD_PATTERN.findall(label.casefold()))))
    alphabet = [letter for letter, _ in Counter("".join(label_counts)).most_common(_ALPHABET_SIZE)]
    for label in labels:
        for original_word in WORD_PATTERN.findall(label):
            word = original_word.casefold()
            if label_counts[word] > 1 or not original_word[1:].islower():
                continue
            if get_zipf_frequency(word, language) >= _MIN_CORRECT_ZIPF_FREQUENCY:
                continue
            if edit := _find_best_edit(word, alphabet, label_counts, language):
                features = _extract_features(word, edit, label_counts, language)
                yield MisspellingCandidate(label, original_word, edit.correction, features)


def replace_word(label: str, word: str, correction: str) -> str:
    """Return `label` with `word` replaced by the lower-case `correction`, keeping an initial capital."""
    replacement = correction.capitalize() if word[0].isupper() else correction
    return WORD_PATTERN.sub(lambda match: replacement if match[0] == word else match[0], label)


def _find_best_edit(word: str, alphabet: list[str], label_counts: Counter[str], language: str) -> _Edit | None:
    """Return the edit that gives the most frequent known word, in the language and in the labels."""
    word_list = load_word_frequencies(language)
    edits = [
        _Edit(correction, operation)
        for correction, operation in _iter_edits(word, alphabet)
        if (correction in word_list or correction in label_counts) and correction != word
    ]

    def score_edit(edit: _Edit) -> float:
        return get_zipf_frequency(edit.correction, language) + math.log1p(label_counts[edit.correction])

    return max(edits, key=score_edit, default=None)


def _iter_edits(word: str, alphabet: list[str]) -> Iterator[tuple[str, _EditOperation]]:
    """Skip the first and the last position, where prefixes and inflections differ."""
    for index in range(1, len(word) - 1):
        prefix, suffix = word[:index], word[index:]
        yield prefix + suffix[1:], _EditOperation.DELETION
        yield prefix + suffix[1] + suffix[0] + suffix[2:], _EditOperation.TRANSPOSITION
        for letter in alphabet:
            yield prefix + letter + suffix, _EditOperation.INSERTION
            yield prefix + letter + suffix[1:], _EditOperation.SUBSTITUTION


def _extract_features(word: str, edit: _Edit, label_counts: Counter[str], language: str) -> Features:
    word_list = load_word_frequencies(language)
    # A rare word is probably correct if its singular or its plural is known.
    inflections = {word[:-1], word[:-2], word + "s", word + "n"} - {edit.correction}
    has_known_inflection = any(inflection in word_list or inflection in label_counts for inflection in inflections)
    return Features(
        {
            "is_in_word_list": word in word_list,
            "word_zipf": get_zipf_frequency(word, language),
            "correction_zipf": get_zipf_frequency(edit.correction, language),
            "correction_log_label_count": math.log1p(label_counts[edit.correction]),
            "correction_is_in_labels": label_counts[edit.correction] > 0,
            "log_word_length": math.log(len(word)),
            "has_known_inflection": has_known_inflection,
            "needs_insertion": edit.operation is _EditOperation.INSERTION,
            "needs_deletion": edit.operation is _EditOperation.DELETION,
            "needs_transposition": edit.operation is _EditOperation.TRANSPOSITION,
            "needs_substitution": edit.operation is _EditOperation.SUBSTITUTION,
        }
    )
