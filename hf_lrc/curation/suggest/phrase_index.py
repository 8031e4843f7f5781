"""An inverted index of the words and phrases inside queries, or inside the labels of a catalog."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from hf_lrc.text.variants import make_lemma_key
from hf_lrc.text.words import fold_text, is_stop_word

MAX_PHRASE_WORDS = 3
# Lucene's standard tokenizer splits at these too. Periods and apostrophes inside a word are kept.
_SEPARATORS = re.compile(r"""[\s\-‐–—/\\,;:!?¿¡()\[\]{}<>"“”„«»|=*~^`@$%，、。]+""")
_ALPHANUMERIC_CODE = re.compile(r"(?<!\S)(?=[^\s\d]*\d)\S+")

Tokens = tuple[str, ...]


def tokenize_query(query: str) -> Tokens:
    """Return the lower-case tokens of `query` as a rule must spell them, so with their accents and apostrophes."""
    text = unicodedata.normalize("NFC", query).lower().replace("’", "'")
    # A model number stays one token, so that the letters of "kx-tga20" are not mistaken for a word.
    text = _ALPHANUMERIC_CODE.sub(lambda match: match[0].replace("-", ""), text)
    tokens = (token.strip(".'").lstrip("+#") for token in _SEPARATORS.split(text))
    return tuple(filter(None, tokens))


def is_word(token: str) -> bool:
    """Return whether `token` has only letters, combining marks and apostrophes."""
    return token.isalpha() or all(char == "'" or unicodedata.category(char)[0] in "LM" for char in token)


class PhraseIndex:
    """The phrases of up to `MAX_PHRASE_WORDS` words in `query_counts`. A phrase is its words joined by spaces.

    Attributes:
        words: The phrases of one word, by descending count.
    """

    def __init__(self, query_counts: Mapping[str, int], language: str) -> None:
        self.language = language
        self._texts_by_tokens: dict[Tokens, str] = {}
        counts_by_tokens: dict[Tokens, int] = defaultdict(int)
        for query, count in query_counts.items():
            tokens = tokenize_query(query)
            self._texts_by_tokens.setdefault(tokens, query)
            counts_by_tokens[tokens] += count
        # A query's id is its rank by count.
        self._queries = sorted(counts_by_tokens, key=lambda tokens: -counts_by_tokens[tokens])
        self._counts = [counts_by_tokens[tokens] for tokens in self._queries]
        query_ids_by_phrase = defaultdict(list)
        for query_id, tokens in enumerate(self._queries):
            for phrase in dict.fromkeys(_iter_phrases(tokens)):
                query_ids_by_phrase[phrase].append(query_id)
        self._query_ids: dict[str, list[int]] = dict(query_ids_by_phrase)
        self._phrase_counts = {
            phrase: sum(map(self._counts.__getitem__, query_ids)) for phrase, query_ids in self._query_ids.items()
        }
        self.words = self._sort_by_count(phrase for phrase in self._query_ids if " " not in phrase)

    def __contains__(self, phrase: str) -> bool:
        return phrase in self._query_ids

    def get_count(self, phrase: str) -> int:
        """Return the summed counts of the queries that contain `phrase`."""
        return self._phrase_counts.get(phrase, 0)

    def count_queries(self, phrases: Iterable[str]) -> int:
        """Return the summed counts of the queries that contain any of `phrases`."""
        query_ids = {query_id for phrase in phrases for query_id in self._query_ids.get(phrase, ())}
        return sum(map(self._counts.__getitem__, query_ids))

    def get_example(self, phrase: str) -> str:
        """Return the most frequent query that contains `phrase`, as it was written."""
        return self._texts_by_tokens[self._queries[self._query_ids[phrase][0]]]

    def has_query(self, tokens: Tokens) -> bool:
        """Return whether `tokens` are a whole query."""
        return tokens in self._texts_by_tokens

    def iter_contexts(self, phrase: str) -> Iterator[tuple[Tokens, Tokens]]:
        """Yield the tokens before and after `phrase` in each query that contains it, by descending count."""
        words = tuple(phrase.split())
        for query_id in self._query_ids.get(phrase, ()):
            tokens = self._queries[query_id]
            start = next(index for index in range(len(tokens)) if tokens[index : index + len(words)] == words)
            yield tokens[:start], tokens[start + len(words) :]

    def is_head(self, phrase: str) -> bool:
        """Return whether `phrase` ends a query, or precedes a number or a stop word, as the name of a thing does."""
        return any(not after or not self._is_content_word(after[0]) for _, after in self.iter_contexts(phrase))

    def select_terms(self, max_count: int, excluded_words: Collection[str] = ()) -> list[str]:
        """Return up to `max_count` phrases that may name something, by descending count, in one inflection each."""
        terms_by_key: dict[str, str] = {}
        for phrase in self._sort_by_count(self._query_ids):
            words = phrase.split()
            if not (self._is_content_word(words[0]) and self._is_content_word(words[-1])) or len(phrase) == 1:
                continue
            if any(word in excluded_words for word in words):
                continue
            # Most sequences of words that occur once are not units: "dress for wedding".
            is_recurring = len(self._query_ids[phrase]) > 1
            if (
                len(words) == 1
                or is_recurring
                or self.has_query(tuple(words))
                or (not words[2:] and self.is_head(phrase))
            ):
                terms_by_key.setdefault(self.make_term_key(phrase), phrase)
                if len(terms_by_key) == max_count:
                    break
        return list(terms_by_key.values())

    def list_inflections(self, phrase: str) -> list[str]:
        """Return the indexed phrases that equal `phrase`, or inflect its last word, by descending count."""
        *modifiers, head = phrase.split()
        phrases = (" ".join([*modifiers, word]) for word in self._words_by_key.get(self.make_term_key(head), ()))
        return self._sort_by_count(filter(self.__contains__, phrases))

    @cached_property
    def _words_by_key(self) -> dict[str, list[str]]:
        words_by_key = defaultdict(list)
        for word in self.words:
            words_by_key[self.make_term_key(word)].append(word)
        return words_by_key

    def make_term_key(self, phrase: str) -> str:
        """Return a key that the inflections of `phrase` share. "Bedding" names another thing than "bed"."""
        has_gerund = self.language == "en" and phrase.endswith("ing")
        return phrase if has_gerund else make_lemma_key(phrase, self.language)

    def _is_content_word(self, token: str) -> bool:
        return is_word(token) and not is_stop_word(fold_text(token), self.language)

    def _sort_by_count(self, phrases: Iterable[str]) -> list[str]:
        return sorted(phrases, key=lambda phrase: (-self._phrase_counts[phrase], phrase.count(" "), len(phrase)))


def _iter_phrases(tokens: Tokens) -> Iterator[str]:
    """Yield each run of up to `MAX_PHRASE_WORDS` tokens that are all words."""
    are_words = list(map(is_word, tokens))
    for start in range(len(tokens)):
        for stop in range(start + 1, min(start + MAX_PHRASE_WORDS, len(tokens)) + 1):
            if not are_words[stop - 1]:
                break
            yield " ".join(tokens[start:stop])
