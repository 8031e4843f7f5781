"""Loads WordNet 3.0 through NLTK, and estimates the frequency of its words and senses."""

from __future__ import annotations

import itertools
import math
import re
import warnings
from collections import Counter, defaultdict
from functools import cache
from typing import TYPE_CHECKING

from hf_lrc.errors import InputError, TransferError
from hf_lrc.text.normalization import normalize_term

if TYPE_CHECKING:  # NLTK is optional and slow to import
    from nltk.corpus.reader.wordnet import Lemma, Synset, WordNetCorpusReader
    from nltk.data import PathPointer

WORDNET_VERSION = "3.0"
_OFFENSIVE_USAGE_DOMAINS = {"ethnic_slur.n.01", "disparagement.n.01", "obscenity.n.02"}


def fetch_nltk_corpus(name: str) -> PathPointer:
    """Return the path of the NLTK corpus `name`, downloading the corpus if it is not installed.

    Raises:
        InputError: If NLTK is not installed.
        TransferError: If the corpus is not installed and the download fails.
    """
    try:
        import nltk
    except ImportError as error:
        raise InputError("WordNet requires NLTK. Install this package with its `wordnet` extra.") from error

    def find_corpus() -> PathPointer | None:
        for resource_name in (f"corpora/{name}", f"corpora/{name}.zip/{name}/"):
            try:
                return nltk.data.find(resource_name)
            except LookupError:
                continue
        return None

    corpus_path = find_corpus()
    if not corpus_path and nltk.download(name, quiet=True):
        corpus_path = find_corpus()
    if not corpus_path:
        raise TransferError(
            f"The corpus {name} is not in NLTK's data directories, and the download failed. Run `python -m "
            f"nltk.downloader {name}` while online, or set NLTK_DATA to a directory that contains corpora/{name}."
        )
    return corpus_path


@cache
def load_wordnet() -> WordNetCorpusReader:
    """Return NLTK's reader for the English WordNet.

    Raises:
        InputError: If NLTK is not installed, or its corpus is not version `WORDNET_VERSION`.
        TransferError: If the corpus is not installed and the download fails.
    """
    corpus_path = fetch_nltk_corpus("wordnet")
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NLTK warns that the multilingual data is not loaded
        wordnet = WordNetCorpusReader(corpus_path, None)
    if wordnet.get_version() != WORDNET_VERSION:
        raise InputError(
            f"Expected WordNet {WORDNET_VERSION}, but {corpus_path} contains version {wordnet.get_version()}. "
            "Replace that corpus."
        )
    return wordnet


class SenseWeights:
    """Frequency estimates for WordNet's words and their senses.

    Attributes:
        synsets: All synsets except those marked as offensive.
        word_frequencies: Each word's log frequency, scaled to the range 0 to 1.
        weighted_words: Each synset's `(word, sense_weight)` tuples. The weight is from 0 to 1, and is high if the
            synset is the word's dominant sense.
    """

    def __init__(self, wordnet: WordNetCorpusReader) -> None:
        self.synsets: list[Synset] = [synset for synset in wordnet.all_synsets() if not _is_offensive(synset)]
        self.word_frequencies: dict[str, float] = {}
        self.weighted_words: dict[Synset, list[tuple[str, float]]] = defaultdict(list)
        self._sense_scores, tagged_counts = _compute_sense_scores(wordnet, self.synsets)
        # The sense-tagged corpus covers few words, so occurrences in WordNet's glosses are counted too.
        gloss_counts = _count_gloss_ngrams(self.synsets)
        for word, scores in self._sense_scores.items():
            count = tagged_counts[word] + gloss_counts[word.lower()] + gloss_counts[word.lower() + "s"]
            self.word_frequencies[word] = min(1.0, 0.06 + math.log1p(count) / math.log(100))
            max_score = max(scores.values())
            total_score = sum(scores.values())
            for synset, score in scores.items():
                sense_weight = (score / max_score) ** 0.7 * (score / total_score) ** 0.3
                self.weighted_words[synset].append((word, sense_weight))

    def get_dominant_sense(self, word: str) -> Synset:
        """Return the most frequent sense of `word`, which must be a key of `familiarity`."""
        scores = self._sense_scores[word]
        return max(scores, key=scores.__getitem__)


def _is_offensive(synset: Synset) -> bool:
    return any(domain.name() in _OFFENSIVE_USAGE_DOMAINS for domain in synset.usage_domains())


def _count_gloss_ngrams(synsets: list[Synset]) -> Counter[str]:
    """Count the unigrams and bigrams in the definitions and examples of `synsets`."""
    counts: Counter[str] = Counter()
    for synset in synsets:
        for text in (synset.definition(), *synset.examples()):
            words = re.findall(r"[a-z]+(?:-[a-z]+)*", text.lower())
            counts.update(words)
            counts.update(map(" ".join, itertools.pairwise(words)))
    return counts


def _compute_sense_scores(
    wordnet: WordNetCorpusReader, synsets: list[Synset]
) -> tuple[dict[str, dict[Synset, float]], Counter[str]]:
    """Return a frequency score for each sense of each word, and each word's count in the sense-tagged corpus."""
    sense_scores: dict[str, dict[Synset, float]] = defaultdict(dict)
    word_counts: Counter[str] = Counter()
    sense_counts = _read_sense_counts(wordnet)
    for synset in synsets:
        for lemma_index, lemma in enumerate(synset.lemmas()):
            word = normalize_term(lemma.name())
            if not re.fullmatch(r"[A-Za-z][A-Za-z' -]+", word) or word.count(" ") >= 4:
                continue
            count = sense_counts.get(lemma.key(), 0)
            sense_scores[word][synset] = count**0.7 + _compute_sense_prior(wordnet, lemma, lemma_index)
            word_counts[word] += count
    return dict(sense_scores), word_counts


def _compute_sense_prior(wordnet: WordNetCorpusReader, lemma: Lemma, lemma_index: int) -> float:
    """Return a pseudo-count that favors nouns, a synset's first lemma, a word's first senses and lower case."""
    synset = lemma.synset()
    part_of_speech = "a" if synset.pos() == "s" else synset.pos()  # "s" is a satellite adjective
    senses = wordnet.synsets(lemma.name(), part_of_speech)
    sense_rank = senses.index(synset) if synset in senses else len(senses)
    pos_weight = 1.0 if part_of_speech == "n" else 0.6
    lemma_weight = 1.0 if lemma_index == 0 else 0.6
    case_weight = 0.4 if lemma.name().istitle() else 1.0
    prior = pos_weight * lemma_weight / (1 + sense_rank) ** 1.3
    return 2 * prior * case_weight


def _read_sense_counts(wordnet: WordNetCorpusReader) -> dict[str, int]:
    """Read the tagged count of every sense key in one pass. NLTK's `Lemma.count` searches the file on each call."""
    with wordnet.open("cntlist.rev") as file:
        lines = file.read().splitlines()
    return {sense_key: int(count) for sense_key, _, count in map(str.split, lines)}
