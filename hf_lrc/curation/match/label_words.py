"""Normalizes labels to the words that `match` compares. The fitted weights depend on these functions."""

import re
from functools import lru_cache

from hf_lrc.text.words import list_content_lemmas, split_words

Words = tuple[str, ...]

_NUMERAL_SERIES = (
    "i ii iii iv v vi vii viii ix x xi xii",
    "one two three four five six seven eight nine ten eleven twelve",
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
)
_DIGITS_BY_NUMERAL = {
    numeral: str(number) for series in _NUMERAL_SERIES for number, numeral in enumerate(series.split(), start=1)
}
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
_LETTER_DIGIT_BOUNDARY = re.compile(r"(?<=[^\W\d_])(?=\d)|(?<=\d)(?=[^\W\d_])")
# Words that name no subject of their own, in English, German, French, Spanish, Italian, Dutch and Portuguese.
_GENERIC_WORDS = frozenset(
    """
    and other others miscellaneous misc general various unspecified uncategorized not elsewhere classified nec
    accessories parts supplies
    und andere sonstige sonstiges verschiedenes allgemein allgemeines zubehor teile ersatzteile
    et autre autres divers generalites accessoires fournitures
    y otro otros otras varios accesorios piezas suministros
    e altro altri altre varie generale accessori ricambi
    en overig overige diversen algemeen onderdelen
    outro outros outras diversos geral acessorios
    """.split()  # noqa: SIM905
)


@lru_cache(maxsize=200_000)
def list_label_words(label: str, language: str) -> Words:
    """Return the content lemmas of `label`, with numerals as digits. `language=""` uses no dictionary."""
    text = _LETTER_DIGIT_BOUNDARY.sub(" ", _ORDINAL_SUFFIX.sub("", label))
    text = re.sub(r"[A-Za-z]+", lambda match: _DIGITS_BY_NUMERAL.get(match[0].lower(), match[0]), text)
    return tuple(list_content_lemmas(text, language)) or (label.casefold(),)


def make_label_key(label: str) -> str:
    """Return a key that ignores case, accents, spaces and punctuation."""
    return "".join(split_words(label)) or label


def is_generic_label(label: str) -> bool:
    """Return whether `label` has a meaning only together with its parent, as "Other" and "Parts & Supplies" do."""
    words = split_words(label)
    return bool(words) and _GENERIC_WORDS.issuperset(words) and max(map(len, words)) > 2
