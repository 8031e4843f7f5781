"""Rules out a parent whose label excludes the term, or is narrower than the term."""

import re
from functools import lru_cache

from hf_lrc.text.spelling import is_head_extension
from hf_lrc.text.words import fold_text, is_stop_word, list_content_lemmas, split_words

# The words that start an exclusion in a label, as `fold_text` writes them. "Without" must open a parenthesis, since
# "Beer without alcohol" does not exclude "Alcohol-free lager".
_EXCLUSION_MARKERS = {
    "de": r"(?<=\()ohne|ausser|ausgenommen",
    "en": r"(?<=\()without|except|excluding|excl\.?|other than|not including",
    "es": r"(?<=\()sin|excepto|salvo",
    "fr": r"(?<=\()(?:sans|hors)|sauf|autres? que",
    "it": r"(?<=\()senza|esclus[aeio]|eccetto|tranne",
    "nl": r"(?<=\()zonder|behalve|exclusief|excl\.?",
    "pt": r"(?<=\()sem|exceto|excepto",
}
_ITEM_SEPARATOR = re.compile(r"[,/&]|\b(?:and|or|und|oder|et|ou|y|o|e|en|of)\b")


@lru_cache(maxsize=50_000)
def _list_excluded_items(label: str, language: str) -> list[list[str]]:
    """Return the content lemmas of each item that `label` excludes: "Fish (except cod and eel)" has two."""
    if language not in _EXCLUSION_MARKERS:
        return []
    items = []
    for clause in re.findall(rf"\b(?:{_EXCLUSION_MARKERS[language]})\s([^();]+)", fold_text(label)):
        items += [list_content_lemmas(item, language) for item in _ITEM_SEPARATOR.split(clause)]
    return [item for item in items if item]


def can_be_parent(parent_label: str, term: str, language: str) -> bool:
    """Return False if `parent_label` excludes `term`, or is `term` with a modifier, as "hand tools" is for "tools"."""
    excluded_items = _list_excluded_items(parent_label, language)
    if excluded_items and not _list_excluded_items(term, language):
        term_lemmas = set(list_content_lemmas(term, language))
        if any(term_lemmas.issuperset(item) for item in excluded_items):
            return False
    # A label that lists several things, such as "arts and crafts", is broader than each of them.
    is_list = re.search("[,;/]", parent_label) or any(
        is_stop_word(word, language) for word in split_words(parent_label)
    )
    return bool(is_list) or not is_head_extension(parent_label, term, language)
