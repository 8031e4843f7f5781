"""The retrieval tasks that `suggest` is fitted and evaluated on. Benchmarks and fitting scripts import this module."""

import csv
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from hf_lrc.curation.suggest.word_list import load_word_list
from hf_lrc.data import catalog
from hf_lrc.data.builder import read_published_rows
from hf_lrc.relations import INVERSE_RELATIONS
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.vocabulary.types import Vocabulary

# CogALex-VI's hypernym pairs are omitted, since they point in either direction.
RELATIONS_BY_DATASET = {"evalution": ("synonym", "antonym", "hypernym"), "cogalexvi": ("synonym", "antonym")}
QUERY_TASK_NAME = "queries"

TargetsBySource = dict[str, set[str]]


class RetrievalTask(NamedTuple):
    """Sources to search for, with their correct results.

    Attributes:
        pool: The terms to search.
        gold_targets: The correct results of each source.
        other_split_targets: Each source's further correct results, from other splits or inverse pairs. Empty unless
            the task comes from a published dataset.
    """

    name: str
    relation: str
    pool: list[str]
    gold_targets: TargetsBySource
    other_split_targets: TargetsBySource
    language: str = "en"


def compute_baseline_similarities(index: TermIndex, queries: Sequence[str]) -> dict[str, Tensor]:
    """Return each baseline's similarity matrix, with shape (query, term), by the baseline's name."""
    return {"n-grams": index.compute_ngram_similarity(queries), "vectors": index.compute_embedding_similarity(queries)}


def _sample_sources(targets_by_source: TargetsBySource, max_sources: int) -> TargetsBySource:
    sources = random.Random(0).sample(sorted(targets_by_source), min(max_sources, len(targets_by_source)))
    return {source: targets_by_source[source] for source in sources}


def build_dataset_tasks(
    dataset_name: str, relations: Sequence[str], split: str, max_sources: int, language: str = "en"
) -> Iterator[RetrievalTask]:
    """Yield one task per relation, with up to `max_sources` sources of `split`, and all of the dataset's terms."""
    spec = catalog.get_dataset_spec(dataset_name)
    pool: dict[str, None] = {}
    split_targets: dict[str, TargetsBySource] = defaultdict(lambda: defaultdict(set))
    other_targets: dict[str, TargetsBySource] = defaultdict(lambda: defaultdict(set))
    for file_split, file in (spec.files.get(language) or spec.files["default"]).items():
        targets_by_relation = split_targets if file_split == split else other_targets
        for row in read_published_rows(spec, file):
            source, target = (row[column].replace("_", " ").strip() for column in ("source", "target"))
            relation = spec.labels[row["label"]]
            pool |= {source: None, target: None}
            targets_by_relation[relation][source].add(target)
            if relation in INVERSE_RELATIONS:
                other_targets[INVERSE_RELATIONS[relation]][target].add(source)
    for relation in relations:
        gold_targets = _sample_sources(split_targets[relation], max_sources)
        other_split_targets = {source: other_targets[relation][source] - gold for source, gold in gold_targets.items()}
        name = f"{dataset_name} {relation}s"
        yield RetrievalTask(name, relation, list(pool), gold_targets, other_split_targets, language)


def read_everyday_rows() -> list[tuple[str, str, list[str]]]:
    """Return the model-labelled rows of everyday.tsv, as (source, relation, targets)."""
    with Path(__file__).with_name("everyday.tsv").open(encoding="utf-8") as file:
        _header, *rows = csv.reader(file, "excel-tab")
    return [(source, relation, targets.split(", ")) for source, relation, targets in rows]


def build_everyday_tasks(encoder: SentenceEncoder) -> Iterator[RetrievalTask]:
    """Yield one task per relation of everyday.tsv, with the general word list as the pool."""
    pool = load_word_list()
    rows = read_everyday_rows()
    for relation in RELATIONS_BY_DATASET["evalution"]:
        gold_targets = {source: set(targets) for source, row_relation, targets in rows if row_relation == relation}
        yield RetrievalTask(f"everyday {relation}s", relation, pool, gold_targets, {})


def read_query_lines(split: str) -> list[list[str]]:
    """Return the groups of synonymous search queries of `split`, which is `fitting` or `test`."""
    lines = Path(__file__).with_name(f"queries_{split}.txt").read_text(encoding="utf-8").splitlines()
    return [line.split(", ") for line in lines[1:]]


def build_query_task(split: str, start: int = 0, stop: int | None = None) -> RetrievalTask:
    """Return the synonym task of the query groups from `start` to `stop`.

    These are the only lists of everyday terms here in which all synonyms are labelled.
    """
    gold_targets = {}
    for synonyms in read_query_lines(split)[start:stop]:
        for term in synonyms:
            gold_targets[term] = set(synonyms) - {term}
    return RetrievalTask(QUERY_TASK_NAME, "synonym", sorted(gold_targets), gold_targets, {})


def build_label_task(name: str, vocabulary: Vocabulary, max_sources: int) -> RetrievalTask:
    """Return the synonym task over all labels of `vocabulary`. Two labels of one concept are synonyms."""
    synonyms: TargetsBySource = defaultdict(set)
    for concept_id, preferred_label in vocabulary.names.items():
        labels = {preferred_label, *vocabulary.other_labels(concept_id)}
        for label in labels:
            synonyms[label] |= labels - {label}
    return RetrievalTask(name, "synonym", sorted(synonyms), _sample_sources(synonyms, max_sources), {})
