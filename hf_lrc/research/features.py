"""Features of words and pairs for error analysis and projections, from dataset metadata and from WordNet."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from hf_lrc.data.download import RemoteFile
from hf_lrc.research.records import Prediction

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset, WordNetCorpusReader

_DOMAINS = ("ABSTRACT", "CONCRETE", "EVENT", "OBJECT")
_MIN_DOMAIN_VOTES = 2
_PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "j": "adjective"}
_WORD_COLUMN_COUNT = 7
_PAIR_COLUMN_COUNT = 17
_RATING_COLUMN_INDEX = 12


class _WordMetadata(NamedTuple):
    domains: set[str]
    dominant_part_of_speech: str | None
    parts_of_speech: set[str]


_UNKNOWN_WORD = _WordMetadata(set(), None, set())


class WordFeatures(NamedTuple):
    """A word's WordNet features. The field names are part of the column names in `metadata.tsv`.

    Attributes:
        polysemy: The number of senses.
        frequency: The number of occurrences in WordNet's sense-tagged corpus.
        register: The usage and region domains, comma-separated, or "none".
    """

    polysemy: int
    frequency: int
    register: str


class DatasetMetadata:
    """The word and pair annotations of CogALex-V or EVALution.

    Each getter returns a list of a pair's values, which is empty if the metadata has none.

    Args:
        words_tsv: The content of the word file.
        pairs_tsv: The content of the pair file.
    """

    def __init__(self, words_tsv: str, pairs_tsv: str) -> None:
        self._words: dict[str, _WordMetadata] = {}
        for line in words_tsv.splitlines():
            cells = line.split("\t")
            if len(cells) == _WORD_COLUMN_COUNT:  # the first line of CogALex-V's file is malformed
                dominant_part_of_speech = _PARTS_OF_SPEECH.get(cells[3].rpartition("-")[2])  # as in "run-v"
                self._words[cells[0]] = _WordMetadata(
                    _parse_domains(cells[1]), dominant_part_of_speech, _parse_parts_of_speech(cells[4])
                )
        # The key includes the relation, because a pair can have a rating for each of several relations.
        self._ratings: dict[tuple[str, str, str], float] = {}
        for line in pairs_tsv.splitlines():
            cells = line.split("\t")
            if len(cells) == _PAIR_COLUMN_COUNT and cells[_RATING_COLUMN_INDEX] != "n/a":
                source, relation, target = cells[:3]
                self._ratings[source, relation, target] = float(cells[_RATING_COLUMN_INDEX])

    @classmethod
    def download(cls, files: Mapping[str, RemoteFile]) -> "DatasetMetadata":
        """Download and parse the files `words` and `pairs`."""
        return cls(files["words"].read(), files["pairs"].read())

    def get_part_of_speech(self, pair: Prediction) -> list[str]:
        """Return the dominant part of speech if both words have the same, else the only one that they share."""
        source, target = self._get_words(pair)
        if source.dominant_part_of_speech and source.dominant_part_of_speech == target.dominant_part_of_speech:
            return [source.dominant_part_of_speech]
        shared_parts_of_speech = source.parts_of_speech & target.parts_of_speech
        return list(shared_parts_of_speech) if len(shared_parts_of_speech) == 1 else []

    def get_domains(self, pair: Prediction) -> list[str]:
        """Return the semantic domains of either word, such as `abstract` or `event`."""
        source, target = self._get_words(pair)
        return sorted(domain.lower() for domain in source.domains | target.domains)

    def get_prototypicality(self, pair: Prediction) -> list[float]:
        """Return the mean rating of the pair as an example of its gold relation."""
        rating = self._ratings.get((pair["source"], pair["gold"], pair["target"]))
        return [] if rating is None else [rating]

    def _get_words(self, pair: Prediction) -> tuple[_WordMetadata, _WordMetadata]:
        return self._words.get(pair["source"], _UNKNOWN_WORD), self._words.get(pair["target"], _UNKNOWN_WORD)


def _parse_domains(cell: str) -> set[str]:
    """Return the domains with enough votes in a cell such as "EVENT_2/2,OBJECT_1/2"."""
    domains = set()
    for tag in cell.split(","):
        domain, _, votes = tag.rpartition("_")
        if domain in _DOMAINS and int(votes.partition("/")[0]) >= _MIN_DOMAIN_VOTES:
            domains.add(domain)
    return domains


def _parse_parts_of_speech(cell: str) -> set[str]:
    """Return the parts of speech in a cell such as "VV_60/NN_40"."""
    initials = {tag[:1].lower() for tag in cell.split("/") if tag != "NULL"}
    return {_PARTS_OF_SPEECH[initial] for initial in initials if initial in _PARTS_OF_SPEECH}


def compute_polysemy(wordnet: "WordNetCorpusReader", pair: Prediction) -> list[int]:
    """Return the product of the two words' sense counts in a list, which is empty if WordNet lacks either word."""
    product = len(_get_synsets(wordnet, pair["source"])) * len(_get_synsets(wordnet, pair["target"]))
    return [product] if product else []


def compute_word_features(wordnet: "WordNetCorpusReader", term: str) -> WordFeatures:
    """Return the polysemy, frequency and register of `term`."""
    synsets = _get_synsets(wordnet, term)
    lemma_name = term.lower().replace(" ", "_")
    frequency = 0
    domain_names = set()
    for synset in synsets:
        frequency += sum(lemma.count() for lemma in synset.lemmas() if lemma.name().lower() == lemma_name)
        for domain in (*synset.usage_domains(), *synset.region_domains()):
            domain_names.add(domain.lemma_names()[0])
    return WordFeatures(len(synsets), frequency, ", ".join(sorted(domain_names)) or "none")


def _get_synsets(wordnet: "WordNetCorpusReader", term: str) -> list["Synset"]:
    return wordnet.synsets(term.replace(" ", "_"))
