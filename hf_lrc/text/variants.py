"""Detects spelling variants, inflections, acronyms, typos and abbreviations, which often have dissimilar embeddings."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from rapidfuzz.distance import OSA, LCSseq

from hf_lrc.text.spelling import (
    RARE_ZIPF_FREQUENCY,
    get_min_zipf_frequency,
    get_zipf_frequency,
    strip_qualifier,
)
from hf_lrc.text.words import fold_text, is_stop_word, lemmatize_word, split_words

# Two letters match the initials of too many phrases by coincidence.
_MIN_ACRONYM_LENGTH = 3
_MAX_ACRONYM_LENGTH = 8
# An acronym with more matches than this is ambiguous, and none of them is returned.
_MAX_ACRONYM_MATCHES = 8
_MAX_MATCHES_PER_KEY = 32
_MAX_ABBREVIATION_LENGTH_RATIO = 0.75
_UMLAUTS_BY_DIGRAPH = {"ae": "ä", "oe": "ö", "ue": "ü"}
_MAX_RESTORED_UMLAUTS = 3
_TRANSLITERATIONS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "æ": "ae", "ø": "oe", "œ": "oe"})


class VariantKind(IntEnum):
    """The way in which two terms are variants of one term. The values are stored in tensors."""

    NONE = 0
    SPELLING = 1  # e-mail and email
    INFLECTION = 2  # mouse and mice
    ACRONYM = 3  # United States and U.S.
    TYPO = 4  # recieve and receive
    ABBREVIATION = 5  # building and bldg


class VariantIndex:
    """An index of `terms` by the keys that a term shares with its variants in `language`."""

    def __init__(self, terms: Sequence[str], language: str) -> None:
        self._terms = terms
        self._language = language
        self._indices_by_spelling: dict[str, list[int]] = defaultdict(list)
        self._indices_by_lemma: dict[str, list[int]] = defaultdict(list)
        self._indices_by_initials: dict[str, list[int]] = defaultdict(list)
        self._indices_by_acronym: dict[str, list[int]] = defaultdict(list)
        for index, term in enumerate(terms):
            for spelling_key in _list_spelling_keys(term):
                self._indices_by_spelling[spelling_key].append(index)
            self._indices_by_lemma[make_lemma_key(term, language)].append(index)
            for initials in _list_initials(term, language):
                self._indices_by_initials[initials].append(index)
            if acronym := _parse_acronym(term, language):
                self._indices_by_acronym[acronym].append(index)

    def find_variants(self, term: str) -> dict[int, VariantKind]:
        """Find the variants of `term` among the indexed terms.

        Returns:
            `SPELLING`, `INFLECTION` or `ACRONYM` by the index of each variant. If several apply, the first of these is
            used. `term` itself, if it is indexed, is a `SPELLING`.
        """
        matches = []
        for spelling_key in _list_spelling_keys(term):
            indices = self._indices_by_spelling.get(spelling_key, [])[:_MAX_MATCHES_PER_KEY]
            indices = [index for index in indices if not _is_minimal_pair(term, self._terms[index], self._language)]
            matches.append((VariantKind.SPELLING, indices))
        matches.append((VariantKind.INFLECTION, self._indices_by_lemma.get(make_lemma_key(term, self._language), [])))
        for initials in _list_initials(term, self._language):
            matches.append((VariantKind.ACRONYM, self._indices_by_acronym.get(initials, [])))
        if acronym := _parse_acronym(term, self._language):
            matches.append((VariantKind.ACRONYM, self._indices_by_initials.get(acronym, [])))

        variant_kinds: dict[int, VariantKind] = {}
        for variant_kind, indices in matches:
            if variant_kind == VariantKind.ACRONYM and len(indices) > _MAX_ACRONYM_MATCHES:
                continue
            for index in indices[:_MAX_MATCHES_PER_KEY]:
                variant_kinds.setdefault(index, variant_kind)
        return variant_kinds


def _make_spelling_key(term: str) -> str:
    """Ignore case, accents, spaces and hyphens, but not the symbols that distinguish 1.5, 15 and -15."""
    numeric_symbols = re.findall(r"(?<![^\s(])-\d|\d\W\d|[<>%$€£]", term)
    # `split_words` drops the vowel signs of scripts such as Devanagari and Thai, and the voicing marks of kana.
    marks = [] if term.isascii() else [char for char in fold_text(term) if unicodedata.category(char)[0] == "M"]
    return "".join(split_words(term) + numeric_symbols + marks) or term


def _list_spelling_keys(term: str) -> list[str]:
    """Return the keys of both ways to type an umlaut in ASCII: "kuche" and "kueche" for "Küche"."""
    if term.isascii():
        return [_make_spelling_key(term)]
    transliterated_term = unicodedata.normalize("NFC", term).lower().translate(_TRANSLITERATIONS)
    return sorted({_make_spelling_key(term), _make_spelling_key(transliterated_term)})


def _list_accents(term: str) -> list[str]:
    return re.findall("[\u0300-\u036f]", unicodedata.normalize("NFD", term))


def _is_minimal_pair(first_term: str, second_term: str, language: str) -> bool:
    """Return whether an accent alone distinguishes two dictionary words, such as "Kuchen" and "Küchen"."""
    if language == "en" or _list_accents(first_term) == _list_accents(second_term):
        return False
    first_words, second_words = (set(term.lower().split()) for term in (first_term, second_term))
    return all(_find_lemma(word, language, restores_umlauts=False) for word in first_words ^ second_words)


@lru_cache(maxsize=200_000)
def make_lemma_key(term: str, language: str) -> str:
    """Return a key that the inflections of `term` share, whatever their case, spaces and hyphens."""
    lemmas = " ".join(_lemmatize_term(term, language))
    # Outside English, accents distinguish words.
    return _make_spelling_key(lemmas) + ("" if language == "en" else "".join(_list_accents(lemmas)))


def _lemmatize_term(term: str, language: str, strips_unknown_plurals: bool = False) -> list[str]:
    """Return the lemmas of `term`. With `strips_unknown_plurals`, an unknown word loses a final "s"."""
    lemmas = []
    for word in re.split(r"[\s_]+|(?<=\w)-", term):
        # An acronym is not an inflection: "AIDS" is not the plural of "aid".
        lemma = _find_lemma(word.lower(), language) if word.isalpha() and not word.isupper() else None
        lemmas.append(lemma or (word.removesuffix("s") if strips_unknown_plurals else word))
    return lemmas


@lru_cache(maxsize=200_000)
def _find_lemma(word: str, language: str, restores_umlauts: bool = True) -> str | None:
    """Return the dictionary form of the lower-case `word`, preferring a noun, or None if it is unknown."""
    if language == "de":
        spellings = _list_umlaut_spellings(word) if restores_umlauts else [word]
        # The German dictionary identifies a noun by its capital.
        return next(filter(None, (lemmatize_word(spelling.capitalize(), language) for spelling in spellings)), None)
    if language == "en" and word.endswith(("lves", "aves")) and lemmatize_word(word[:-3] + "f", language):
        return word[:-3] + "f"  # the dictionary has "shelves" and "leaves" only as verbs
    lemma = lemmatize_word(word, language)
    if lemma is None and language == "en" and re.search(r"\w{4}[^sui]s$", word):
        return lemmatize_word(word[:-1], language) or word[:-1]
    return lemma


def _list_umlaut_spellings(word: str) -> list[str]:
    """Return `word`, followed by each spelling in which some of its digraphs are umlauts."""
    parts = re.split("(ae|oe|ue)", word, maxsplit=_MAX_RESTORED_UMLAUTS)
    alternatives = [(part, _UMLAUTS_BY_DIGRAPH[part]) if part in _UMLAUTS_BY_DIGRAPH else (part,) for part in parts]
    return ["".join(spelling) for spelling in itertools.product(*alternatives)]


def _list_initials(term: str, language: str) -> list[str]:
    """Return the distinct initials of a phrase with and without its stop words, sorted."""
    all_words = split_words(strip_qualifier(term))
    content_words = [word for word in all_words if not is_stop_word(word, language)]
    initials = set()
    for words in (all_words, content_words):
        if len(words) > 1:
            initials.add("".join(word[0] for word in words))
    return sorted(initials)


def _parse_acronym(term: str, language: str) -> str | None:
    """Return the lower-case letters of `term` if it has several capitals or is not a dictionary word."""
    letters = re.sub(r"(?<=[A-Z])s$|\.", "", strip_qualifier(term))
    if not letters.isalpha() or not _MIN_ACRONYM_LENGTH <= len(letters) <= _MAX_ACRONYM_LENGTH:
        return None
    capital_count = sum(map(str.isupper, letters))
    if capital_count > 1 or not lemmatize_word(letters.lower(), language):
        return letters.lower()
    return None


def classify_variant(first_term: str, second_term: str, language: str) -> VariantKind:
    """Return the way in which two terms, in either order, are variants of one term, or `NONE`."""
    word_lists = [split_words(strip_qualifier(term)) for term in (first_term, second_term)]
    short_words, long_words = sorted(word_lists, key=lambda words: len("".join(words)))
    short_text, long_text = "".join(short_words), "".join(long_words)
    if not short_text:
        return VariantKind.NONE
    terms = [strip_qualifier(term) for term in (first_term, second_term)]
    if set(_list_spelling_keys(terms[0])) & set(_list_spelling_keys(terms[1])):
        return VariantKind.SPELLING
    lemma_lists = [_lemmatize_term(term.replace(", ", " "), language, strips_unknown_plurals=True) for term in terms]
    if "," in first_term + second_term:  # an inverted heading, such as "ore, iron"
        lemma_lists = [sorted(lemmas, key=str.casefold) for lemmas in lemma_lists]
    if _make_spelling_key(" ".join(lemma_lists[0])) == _make_spelling_key(" ".join(lemma_lists[1])):
        return VariantKind.INFLECTION
    # Equal letters differ only in the symbols of a number.
    if short_text == long_text or re.findall(r"[\d+#]", short_text) != re.findall(r"[\d+#]", long_text):
        return VariantKind.NONE
    if _is_acronym(short_text, long_words) or _is_acronym(short_text.removesuffix("s"), long_words):
        return VariantKind.ACRONYM
    if _is_typo(short_words, long_words, language):
        return VariantKind.TYPO
    if _is_abbreviation(short_words, long_words, language):
        return VariantKind.ABBREVIATION
    return VariantKind.NONE


def _is_acronym(letters: str, words: list[str]) -> bool:
    """Return whether `letters` are the initials of `words`. Short words, such as "of", may be omitted."""
    initials = "".join(word[0] for word in words)
    required_initials = "".join(word[0] for word in words if len(word) > 3)
    return len(letters) > 1 and _is_subsequence(letters, initials) and _is_subsequence(required_initials, letters)


def _is_typo(short_words: list[str], long_words: list[str], language: str) -> bool:
    short_text, long_text = "".join(short_words), "".join(long_words)
    max_distance = 2 if len(short_text) > 8 else 1
    if len(short_text) <= 3 or OSA.distance(short_text, long_text) > max_distance:
        return False
    # Two words of similar frequency are distinct words, even at a small edit distance: "employer" and "employee".
    differing_words = set(short_words) - set(long_words), set(long_words) - set(short_words)
    lower_zipf, higher_zipf = sorted(get_min_zipf_frequency(" ".join(words), language) for words in differing_words)
    return lower_zipf == 0 or (lower_zipf < RARE_ZIPF_FREQUENCY and lower_zipf + 1 < higher_zipf)


def _is_abbreviation(short_words: list[str], long_words: list[str], language: str) -> bool:
    if len(short_words) == len(long_words) > 1:
        return all(
            short_word == long_word or _is_abbreviation([short_word], [long_word], language)
            for short_word, long_word in zip(short_words, long_words, strict=True)
        )
    short_text, long_text = "".join(short_words), "".join(long_words)
    if len(short_words) > 1 or len(short_text) > _MAX_ABBREVIATION_LENGTH_RATIO * len(long_text):
        return False
    if short_text[0] != long_text[0] or short_text in long_words:
        return False
    if long_text.startswith(short_text):
        return len(short_text) > 2  # a two-letter prefix matches too many words
    if not _is_subsequence(short_text, long_text):
        return False
    # A frequent word with a vowel is not a contraction: "hat" is not short for "heart".
    return get_zipf_frequency(short_text, language) < RARE_ZIPF_FREQUENCY + 1 or not re.search("[aeiouy]", short_text)


def _is_subsequence(letters: str, text: str) -> bool:
    return LCSseq.similarity(letters, text) == len(letters)
