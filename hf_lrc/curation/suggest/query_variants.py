"""Finds the variants in a query log that need no model: compounds, spellings and inflections of words."""

from collections.abc import Iterator

from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.text.variants import VariantIndex, VariantKind
from hf_lrc.text.words import fold_text, is_stop_word

_MAX_COMPOUND_LENGTH = 40


def find_query_variants(query_index: PhraseIndex, target_index: PhraseIndex) -> dict[tuple[str, str], VariantKind]:
    """Return `SPELLING` or `INFLECTION` for each (query phrase, target phrase) that are variants."""
    variant_kinds: dict[tuple[str, str], VariantKind] = {}
    variant_index = VariantIndex(target_index.words, query_index.language)
    for word in query_index.words:
        for index, kind in variant_index.find_variants(word).items():
            if kind != VariantKind.ACRONYM and target_index.words[index] != word:
                variant_kinds[word, target_index.words[index]] = kind
    for word, phrase in _iter_compounds(query_index, target_index):
        variant_kinds[word, phrase] = VariantKind.SPELLING
    if target_index is not query_index:
        for word, phrase in _iter_compounds(target_index, query_index):
            variant_kinds[phrase, word] = VariantKind.SPELLING
    return variant_kinds


def collect_respelled_words(variant_kinds: dict[tuple[str, str], VariantKind]) -> set[str]:
    """Return the query phrases that have a `SPELLING` variant. They get a two-way rule, and are not typos."""
    return {source for (source, _), kind in variant_kinds.items() if kind == VariantKind.SPELLING}


def _iter_compounds(closed_index: PhraseIndex, open_index: PhraseIndex) -> Iterator[tuple[str, str]]:
    """Yield each word of `closed_index` with a phrase of `open_index` that writes it, or its inflection, apart."""
    language = closed_index.language
    for word in closed_index.words:
        for split_index in range(1, min(len(word), _MAX_COMPOUND_LENGTH) - 1):
            modifier, head = word[:split_index], word[split_index:]
            # "a part" is not "apart", and "cart on" is not "carton".
            if modifier not in open_index or modifier == "a" or is_stop_word(fold_text(head), language):
                continue
            phrase = f"{modifier} {head}"
            if phrase in open_index:
                yield word, phrase
            elif len(head) > 2 and (inflections := open_index.list_inflections(phrase)):
                yield word, inflections[0]
