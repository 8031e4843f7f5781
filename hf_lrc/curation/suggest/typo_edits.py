"""Classifies the edits between a typo and its correction, since some kinds of edit are far more common than others."""

import re
from collections import Counter

from rapidfuzz.distance import Levenshtein

from hf_lrc.text.words import fold_text

EDIT_KINDS = (
    "transpositions",
    "doubling_edits",
    "vowel_substitutions",
    "vowel_omissions",
    "vowel_insertions",
    "homophone_substitutions",
    "adjacent_key_substitutions",
    "other_substitutions",
    "consonant_omissions",
    "consonant_insertions",
)
VOWELS = "aeiouy"
KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
# Pairs of consonants that can spell the same or a similar sound.
HOMOPHONES = ("ck", "cs", "sz", "cq", "kq", "gj", "fv", "dt", "mn", "bp", "vw")
_SOUND_REPLACEMENTS = (("ph", "f"), ("[ckq]+", "k"), ("[sz]", "s"), ("(?<=.)[aeiouyhw]", ""), (r"(.)\1+", r"\1"))
_KEY_POSITIONS = {key: (row, column) for row, keys in enumerate(KEYBOARD_ROWS) for column, key in enumerate(keys)}


def count_edits(typo: str, correction: str) -> Counter[str]:
    """Return the number of edits of each of `EDIT_KINDS` that turn `correction` into `typo`."""
    edit_counts: Counter[str] = Counter()
    distance = Levenshtein.distance(typo, correction)
    for index in range(len(typo) - 1):
        if typo[index + 1] + typo[index] in correction:
            swapped = typo[:index] + typo[index + 1] + typo[index] + typo[index + 2 :]
            if Levenshtein.distance(swapped, correction) == distance - 2:
                typo, distance = swapped, distance - 2
                edit_counts["transpositions"] += 1
    for edit in Levenshtein.editops(correction, typo):
        if edit.tag == "replace":
            edit_counts[_classify_substitution(correction[edit.src_pos], typo[edit.dest_pos])] += 1
        elif edit.tag == "delete":
            edit_counts[_classify_letter(correction, edit.src_pos, "omissions")] += 1
        else:
            edit_counts[_classify_letter(typo, edit.dest_pos, "insertions")] += 1
    return edit_counts


def _classify_letter(word: str, index: int, operation: str) -> str:
    if word[index] in word[max(index - 1, 0) : index] + word[index + 1 : index + 2]:
        return "doubling_edits"
    return f"vowel_{operation}" if fold_text(word[index]) in VOWELS else f"consonant_{operation}"


def _classify_substitution(first_letter: str, second_letter: str) -> str:
    first_letter, second_letter = fold_text(first_letter), fold_text(second_letter)
    if first_letter in VOWELS and second_letter in VOWELS:
        return "vowel_substitutions"
    if first_letter + second_letter in HOMOPHONES or second_letter + first_letter in HOMOPHONES:
        return "homophone_substitutions"
    return "adjacent_key_substitutions" if are_adjacent_keys(first_letter, second_letter) else "other_substitutions"


def are_adjacent_keys(first_letter: str, second_letter: str) -> bool:
    """Return whether two letters touch on a QWERTY keyboard."""
    if first_letter not in _KEY_POSITIONS or second_letter not in _KEY_POSITIONS:
        return False
    (upper_row, upper_column), (lower_row, lower_column) = sorted(
        map(_KEY_POSITIONS.__getitem__, (first_letter, second_letter))
    )
    return (lower_row - upper_row, lower_column - upper_column) in ((0, 1), (1, 0), (1, -1))


def make_phonetic_key(word: str) -> str:
    """Return the consonant sounds of `word`, which a phonetic misspelling preserves."""
    key = fold_text(word)
    for pattern, replacement in _SOUND_REPLACEMENTS:
        key = re.sub(pattern, replacement, key)
    return key
