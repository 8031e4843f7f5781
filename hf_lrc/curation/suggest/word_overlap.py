"""Word overlap features of term pairs.

Phrases that differ in one word have similar embeddings, but are mostly siblings, or a parent and its child.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_lrc.text.spelling import strip_qualifier
from hf_lrc.text.words import list_content_lemmas, split_words

# These languages write a modifier and its head as one word: "Ledersofa".
_COMPOUNDING_LANGUAGES = {"da", "de", "fi", "nl", "no", "sv"}
_MIN_COMPOUND_MODIFIER_LENGTH = 3
_MIN_COMPOUND_HEAD_LENGTH = 4


class WordOverlap(NamedTuple):
    """Each field has a boolean for each pair."""

    has_same_words: Tensor
    has_added_modifier: Tensor
    has_one_word_substituted: Tensor
    are_single_words: Tensor
    has_different_numbers: Tensor


class _TermTokens(NamedTuple):
    """The parts of a term that are compared.

    Attributes:
        joined_lemmas: The lemmas without spaces, so that "bar stool" equals "barstool".
        heads: The suffixes of `joined_lemmas` that remain when a modifier is removed.
        ordinal_letters: The letters that act as numbers, as in "vitamin D" and "type II".
    """

    lemmas: frozenset[str]
    joined_lemmas: str
    heads: tuple[str, ...]
    digits: str
    ordinal_letters: str


def compute_word_overlap(
    sources: Sequence[str], targets: Sequence[str], source_indices: Tensor, target_indices: Tensor, language: str
) -> WordOverlap:
    """Compare the words of `sources[source_indices[i]]` and `targets[target_indices[i]]` for each i."""
    source_tokens = {index: _tokenize_term(sources[index], language) for index in source_indices.unique().tolist()}
    target_tokens = {index: _tokenize_term(targets[index], language) for index in target_indices.unique().tolist()}
    flags = bytearray()
    for source_index, target_index in zip(source_indices.tolist(), target_indices.tolist(), strict=True):
        source, target = source_tokens[source_index], target_tokens[target_index]
        flags.append(source.lemmas == target.lemmas)
        flags.append(_adds_modifier(source, target) or _adds_modifier(target, source))
        flags.append(len(source.lemmas) == len(target.lemmas) > 1 and len(source.lemmas - target.lemmas) == 1)
        flags.append(len(source.lemmas) == len(target.lemmas) == 1)
        flags.append(
            _are_conflicting(source.digits, target.digits)
            or _are_conflicting(source.ordinal_letters, target.ordinal_letters)
        )
    matrix = torch.tensor(flags, dtype=torch.uint8).view(len(source_indices), len(WordOverlap._fields))
    return WordOverlap(*matrix.bool().unbind(1))


def _adds_modifier(longer_term: _TermTokens, shorter_term: _TermTokens) -> bool:
    return shorter_term.lemmas < longer_term.lemmas or shorter_term.joined_lemmas in longer_term.heads


def _are_conflicting(first_number: str, second_number: str) -> bool:
    return bool(first_number and second_number and first_number != second_number)


def _tokenize_term(term: str, language: str) -> _TermTokens:
    lemmas = list_content_lemmas(strip_qualifier(term), language) or [term]
    joined_lemmas = "".join(lemmas)
    heads = ["".join(lemmas[start:]) for start in range(1, len(lemmas))]
    if language in _COMPOUNDING_LANGUAGES:
        starts = range(_MIN_COMPOUND_MODIFIER_LENGTH, len(joined_lemmas) - _MIN_COMPOUND_HEAD_LENGTH + 1)
        heads += [joined_lemmas[start:] for start in starts]
    digits = " ".join(sorted(re.findall(r"\d+", term)))
    words = split_words(term)
    ordinal_letters = ""
    if len(words) > 1:
        ordinal_letters = "".join(word for word in words if re.fullmatch("[a-rt-z]|[ivx]{2,4}", word))
    return _TermTokens(frozenset(lemmas), joined_lemmas, tuple(heads), digits, ordinal_letters)
