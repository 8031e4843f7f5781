"""The labelled query logs that `suggest --queries` is fitted and evaluated on."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hf_lrc.text.variants import make_lemma_key

LOG_DIRECTORY = Path(__file__).with_name("query_logs")
_LABELED_TYPO = re.compile(r"(\w+)=(\w+)")


@dataclass
class QueryTask:
    """A query log with its labels.

    Attributes:
        corrections: The correction of each typo.
        synonym_groups: The groups of interchangeable phrases.
    """

    language: str
    query_counts: Counter[str]
    corrections: dict[str, str]
    synonym_groups: list[list[str]]

    @cached_property
    def _group_ids_by_key(self) -> dict[str, set[int]]:
        group_ids_by_key = defaultdict(set)
        for group_id, phrases in enumerate(self.synonym_groups):
            for phrase in phrases:
                group_ids_by_key[make_lemma_key(phrase, self.language)].add(group_id)
        return dict(group_ids_by_key)

    def is_correction(self, word: str, correction: str) -> bool:
        """Return whether `word` is a typo of `correction`, in any inflection or spelling."""
        return word in self.corrections and self.are_equivalent(self.corrections[word], correction)

    def are_equivalent(self, first_phrase: str, second_phrase: str) -> bool:
        """Return whether two phrases are variants or synonyms, as a whole or part by part."""
        first_key, second_key = (make_lemma_key(phrase, self.language) for phrase in (first_phrase, second_phrase))
        group_ids = self._group_ids_by_key
        has_same_letters = first_phrase.replace(" ", "") == second_phrase.replace(" ", "")
        if (
            has_same_letters
            or first_key == second_key
            or group_ids.get(first_key, set()) & group_ids.get(second_key, set())
        ):
            return True
        return any(
            self.are_equivalent(first_start, second_start) and self.are_equivalent(first_end, second_end)
            for first_start, first_end in _list_splits(first_phrase)
            for second_start, second_end in _list_splits(second_phrase)
        )


def _list_splits(phrase: str) -> list[tuple[str, str]]:
    return [(phrase[: space.start()], phrase[space.end() :]) for space in re.finditer(" ", phrase)]


def read_data_lines(file_name: str) -> list[str]:
    """Return the lines of a file in `LOG_DIRECTORY`, without its comments."""
    lines = (LOG_DIRECTORY / file_name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def load_query_task(language: str, split: str) -> QueryTask:
    """Load the model-written log of `language` for `split`, which is `fitting` or `test`."""
    lines = read_data_lines(f"{language}_{split}.txt")
    query_counts = Counter(_LABELED_TYPO.sub(r"\1", line) for line in lines)
    corrections = dict(_LABELED_TYPO.findall("\n".join(lines)))
    synonym_groups = [line.split(", ") for line in read_data_lines(f"{language}_{split}_rules.txt")]
    return QueryTask(language, query_counts, corrections, synonym_groups)
