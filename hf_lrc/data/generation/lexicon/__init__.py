"""Builds the `lexicon` config of `hf_lrc/broad` from small model-labelled text files.

The files cover what the published sources lack. That is common German, French, Dutch and Portuguese words, and in
English: synonyms with dissimilar spellings, unrelated terms that co-occur or have similar spellings, and hyponyms
in food, occupations and finance. Each language has one file, with this syntax:

    lift, elevator          synonyms; a list of synonyms may replace any term below
    hot <> cold             antonyms
    tool > saw; hammer      a term and its hyponyms
    shoe + sole; heel       a term and its meronyms
    baker ~ flour; oven     a term and terms that have none of these relations to it
"""

import itertools
import random
import re
from collections.abc import Iterable, Iterator
from importlib import resources

from hf_lrc.data.builder import Row
from hf_lrc.data.generation.broad_pairs import PretrainingPair, get_excluded_pairs, make_lemmatized_pair_key
from hf_lrc.data.generation.wordnet_pairs import SEED
from hf_lrc.relations import Pair

_LANGUAGES = ("en", "de", "fr", "nl", "pt")
_LABEL_BY_OPERATOR = {"<>": "antonym", ">": "hyponym", "+": "meronym", "~": "unrelated"}
_NEGATIVE_SAMPLES_PER_LINE = 2


def sample_lexicon_pairs() -> dict[str, list[Row]]:
    """Return a train split with the pairs of every language, except the benchmarks' validation and test pairs."""
    rng = random.Random(SEED)
    rows = []
    for language in _LANGUAGES:
        file = resources.files(__name__).joinpath(f"{language}.txt")
        lines = file.read_text(encoding="utf-8").splitlines()
        seen = set(get_excluded_pairs())
        for pair in itertools.chain(*map(parse_lexicon_line, lines), _sample_unrelated_pairs(lines, rng)):
            key = make_lemmatized_pair_key(pair.source, pair.target)
            if key in seen:
                continue
            seen.add(key)
            if rng.random() < 0.5:
                pair = pair.swap_terms()
            rows.append(pair.to_row() | {"language": language})
    rng.shuffle(rows)
    return {"train": rows}


def parse_lexicon_line(line: str) -> Iterator[PretrainingPair]:
    """Yield every pair that `line` implies. Adjacent hyponyms are co-hyponyms."""
    operator = next((token for token in line.split() if token in _LABEL_BY_OPERATOR), "")
    synonym_groups = _split_synonym_groups(line)
    left_group, *right_groups = synonym_groups
    for group in synonym_groups:
        yield from _label_pairs(itertools.combinations(group, 2), "synonym")
    for group in right_groups:
        yield from _label_pairs(itertools.product(left_group, group), _LABEL_BY_OPERATOR[operator])
    if operator == ">":
        for group, next_group in itertools.pairwise(right_groups):
            yield from _label_pairs(itertools.product(group, next_group), "co-hyponym")


def _split_synonym_groups(line: str) -> list[list[str]]:
    return [group.split(", ") for group in re.split(r"; | (?:<>|[>+~]) ", line)]


def _label_pairs(pairs: Iterable[Pair], label: str) -> Iterator[PretrainingPair]:
    for source, target in pairs:
        yield PretrainingPair(source, target, (label,), "lexicon", "stated")


def _sample_unrelated_pairs(lines: list[str], rng: random.Random) -> Iterator[PretrainingPair]:
    """Pair terms from different lines, so that a model does not learn that any two common words are related."""
    terms_by_line = [list(itertools.chain(*_split_synonym_groups(line))) for line in lines]
    for source_terms in terms_by_line * _NEGATIVE_SAMPLES_PER_LINE:
        target_terms = rng.choice(terms_by_line)
        if set(source_terms).isdisjoint(target_terms):
            source = rng.choice(source_terms)
            target = rng.choice(target_terms)
            yield PretrainingPair(source, target, ("unrelated",), "lexicon", "stranger")
