"""The tokenizer, the lemmatizer and the stop words.

Fitted weights and the rows of `hf_lrc/broad` depend on the output of these functions. Refit them after a change.
"""

import re
import unicodedata
from functools import lru_cache

import simplemma

_SIMPLEMMA_CODES = {"no": "nb", "hr": "hbs"}
# Articles, conjunctions and frequent prepositions, as `fold_text` writes them. Negations ("without") are content words.
_STOP_WORDS_BY_LANGUAGE = {
    "ca": "a al amb de del dels el els en i la les o per",
    "da": "af eller for i med og pa til",
    "de": "am an auf aus bei das dem den der des die fur im in mit oder und von zu zum zur",
    "en": "and at by for from in of on or the to with",
    "es": "al con de del el en la las los o para por y",
    "fr": "a au aux avec de des du en et la le les ou par pour sur",
    "it": "a al con da dei del della delle di e il in la le o per",
    "nl": "de en het in met of op van voor",
    "pl": "dla do i lub na oraz w z",
    "pt": "a com da das de do dos e em o ou para por",
    "sv": "av eller for i med och pa till",
}
_STOP_WORD_SETS = {language: frozenset(words.split()) for language, words in _STOP_WORDS_BY_LANGUAGE.items()}


def fold_text(text: str) -> str:
    """Return `text` case-folded and without accents."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return text.casefold()


def _split_tokens(text: str) -> list[str]:
    text = re.sub(r"(?<=\w)['’.]", "", text.replace("&", " and "))
    return re.findall(r"[^\W_]+[+#]*", text)


def split_words(term: str) -> list[str]:
    """Split `term` into lower-case words without accents, apostrophes and periods. `C++` and `C#` keep their suffix."""
    return _split_tokens(fold_text(term))


def is_stop_word(word: str, language: str) -> bool:
    """Return whether `word`, as `split_words` returns it, is an article, a conjunction or a frequent preposition."""
    # `split_words` writes "&" as "and" in every language.
    return word == "and" or word in _STOP_WORD_SETS.get(language, ())


@lru_cache(maxsize=200_000)
def lemmatize_word(word: str, language: str) -> str | None:
    """Return the dictionary form of `word`, or None if simplemma does not know it or does not support `language`."""
    simplemma_code = _SIMPLEMMA_CODES.get(language, language)
    try:
        lemma = simplemma.lemmatize(word, simplemma_code)
        return lemma if lemma != word or simplemma.is_known(word, simplemma_code) else None
    except ValueError:
        return None


@lru_cache(maxsize=200_000)
def _get_folded_lemma(token: str, language: str) -> str:
    # The German dictionary identifies a noun by its capital.
    word = token.capitalize() if language == "de" else token.lower()
    lemma = lemmatize_word(word, language)
    if lemma is None:
        lemma = re.sub(r"(?<=\w\w)(?<!s)s$", "", word)
    # A lemma can itself be inflected: "buildings" gives "building", and "building" gives "build".
    return fold_text(lemmatize_word(lemma, language) or lemma)


def list_lemmas(term: str, language: str) -> list[str]:
    """Return a key for each word of `term` that all its inflections share. An unknown word only loses a plural "s"."""
    return [_get_folded_lemma(token, language) for token in _split_tokens(unicodedata.normalize("NFKC", term))]


def list_content_lemmas(term: str, language: str) -> list[str]:
    """Return `list_lemmas` without the stop words, unless `term` has no other word."""
    tokens = _split_tokens(unicodedata.normalize("NFKC", term))
    content_tokens = [token for token in tokens if not is_stop_word(fold_text(token), language)]
    return [_get_folded_lemma(token, language) for token in content_tokens or tokens]
