"""Validation and normalization of terms, and keys that identify a pair of terms."""

import unicodedata
from functools import lru_cache

import xxhash

from hf_lrc.errors import TermError

MAX_TERM_LENGTH = 256
_MAX_ACRONYM_LENGTH = 6


def check_term(term: object, role: str) -> str:
    """Validate a term.

    Args:
        term: The value to validate.
        role: What the error message calls the term, such as "source" or "target".

    Returns:
        `term`, unchanged.

    Raises:
        TermError: If `term` is not a string, is longer than `MAX_TERM_LENGTH`, contains a surrogate code point, or has
            only whitespace, underscores and control characters.
    """
    if not isinstance(term, str):
        raise TermError(f"the {role} must be text, but got {term!r:.60}. Pass each term as a string.")
    if len(term) > MAX_TERM_LENGTH:
        raise TermError(
            f"the {role} has {len(term):,} characters, and the limit is {MAX_TERM_LENGTH}. Give a word or a phrase."
        )
    if term.replace(" ", "").isalnum():
        return term
    categories = {unicodedata.category(character) for character in term.replace("_", "")}
    if "Cs" in categories:
        raise TermError(f"the {role} {term!a:.60} is not valid Unicode. Decode its file with the correct encoding.")
    if all(category[0] in "ZC" for category in categories):
        raise TermError(f"the {role} is empty. Give a word or a phrase.")
    return term


@lru_cache(maxsize=2**16)
def normalize_term(term: str) -> str:
    """Return `term` in lower case with single spaces. Acronyms (`WHO`, `mRNA`, `TVs`) keep their case."""
    # Fast path: ASCII text with no capital after the first character has no acronym.
    if term.isascii() and (lowercase_term := term.lower())[1:] == term[1:]:
        return " ".join(lowercase_term.replace("_", " ").split())
    # Remove byte order marks, zero-width spaces and soft hyphens.
    visible_text = term.replace("\ufeff", "").replace("\u200b", "").replace("\u00ad", "")
    text = unicodedata.normalize("NFC", visible_text)
    words = text.replace("_", " ").split()
    if text.isupper() and len(words) > 1 and max(map(len, words)) > 4:
        return " ".join(words).lower()  # an upper-case phrase, such as ICE CREAM
    return " ".join("-".join(map(_lowercase_unless_acronym, word.split("-"))) for word in words)


def normalize_term_keeping_capital(term: str) -> str:
    """Apply `normalize_term`, but keep the initial capital of a single word.

    In German, the capital distinguishes a noun from a verb: "Essen" and "essen".
    """
    normalized_term = normalize_term(term)
    first_character = next((character for character in term if character.isalnum()), "")
    if " " in normalized_term or not first_character.isupper() or term.isupper():
        return normalized_term
    return normalized_term[:1].upper() + normalized_term[1:]


def normalize_nfkc_casefold(text: str) -> str:
    """Return a comparison key for `text` that ignores case, character width, and trailing periods and spaces."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(". ")


def make_pair_key(source: str, target: str) -> tuple[str, str]:
    """Return a key that ignores the order of the terms, their case, and the separators between their words."""
    first_term, second_term = sorted(normalize_term(term.lower().replace("-", " ")) for term in (source, target))
    return first_term, second_term


def compute_pair_hash(source: str, target: str) -> int:
    """Return a 63-bit hash of `make_pair_key`. Saved models store these hashes, so the values must never change."""
    return xxhash.xxh3_64_intdigest("\t".join(make_pair_key(source, target)).encode()) >> 1


def _lowercase_unless_acronym(word: str) -> str:
    letters = [character for character in word if character.isalpha()]
    capital_count = sum(letter.isupper() for letter in letters)
    is_acronym = capital_count >= 2 and len(letters) <= _MAX_ACRONYM_LENGTH and 2 * capital_count > len(letters)
    return word if is_acronym else word.lower()
