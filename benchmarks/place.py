"""Compares `place` with two baselines, by how often a held-out leaf's parent is ranked first, and in the top five.

    python -m benchmarks.place trees [--names UAT ...] [--more FILE...]    whole vocabularies, by names only
    python -m benchmarks.place semeval                                     the test splits of SemEval-2016 task 13

The baselines rank concepts by the cosine between their names and the term, of character n-grams and of embeddings.
"""

import argparse
import json
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

import torch

from benchmarks.audit import build_scorer
from benchmarks.hierarchies import add_hierarchy_arguments, iter_hierarchies
from benchmarks.vocabulary_sampling import subset_vocabulary
from hf_lrc.curation.place.api import POOR_FIT_NOTE, describe_poor_fit
from hf_lrc.curation.place.parent_ranker import ParentRanker, Ranking
from hf_lrc.curation.place.query import PlacementQuery
from hf_lrc.curation.place.rescoring import rank_new_terms
from hf_lrc.data.download import RemoteFile
from hf_lrc.data.generation.sources import PLACEMENT_TEST_FILES
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.metrics.scores import compute_calibration_error
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.vocabulary.loading import read_vocabulary
from hf_lrc.vocabulary.types import Vocabulary

SEMEVAL_DIRECTORY = "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data"
# The checksums of the training taxonomies, in the order of PLACEMENT_TEST_FILES.
SEMEVAL_CHECKSUMS = {
    "environment": "cd36dc2abb4d91ed29d5e98ce3ba42b5c463816d77ab85a07b9c82986ad48562",
    "science": "8d9036e7bb4260a84092b4a85a0c3da145d503d6f8c4d15ecef9bba5ea3559bd",
    "food": "5cf604ba0a11b2b02cb14934d63afb3f8e3f8e888e79159f56f9fa2b37c893ba",
}
FOOD_DEFINITIONS = RemoteFile(
    f"{SEMEVAL_DIRECTORY}/food/dic.json", "529ea6d4ea177d0444c74946bce7e108756579078b173e4d76e8a6e3ea7f4f35"
)
MAX_HELD_OUT_LEAVES = 400
TOP_K = 5
DISJOINT_DOMAINS = ("UAT", "IAB products")
SCORE_BINS = ((0.8, 1.1), (0.5, 0.8), (0.2, 0.5), (0, 0.2))


class PlacementCase(NamedTuple):
    """A query and the ids of its correct parents."""

    query: PlacementQuery
    gold_parent_ids: set[str]


class PlacementResult(NamedTuple):
    """The score of a query's first parent, whether that parent is correct, and the query's note."""

    score: float
    is_correct: bool
    note: str


def hold_out_leaves(vocabulary: Vocabulary) -> tuple[Vocabulary, list[PlacementCase]]:
    """Return `vocabulary` without a fifth of its leaves (at most `MAX_HELD_OUT_LEAVES`), and a case for each."""
    hierarchy = vocabulary.hierarchy
    leaf_ids = [id for id in vocabulary.names if hierarchy.parents[id] and not hierarchy.children[id]]
    held_out_ids = random.Random(0).sample(leaf_ids, min(MAX_HELD_OUT_LEAVES, len(leaf_ids) // 5))
    cases = [PlacementCase(PlacementQuery(vocabulary.names[id]), set(hierarchy.parents[id])) for id in held_out_ids]
    return subset_vocabulary(vocabulary, vocabulary.names.keys() - set(held_out_ids)), cases


def compute_hit_rate(predictions: Sequence[list[str]], cases: Sequence[PlacementCase], top_k: int) -> float:
    """Return the fraction of `cases` that have a correct parent among their first `top_k` predicted ids."""
    hit_count = 0
    for predicted_ids, case in zip(predictions, cases, strict=True):
        if not case.gold_parent_ids.isdisjoint(predicted_ids[:top_k]):
            hit_count += 1
    return hit_count / len(cases)


def rank_queries(queries: Sequence[PlacementQuery], ranker: ParentRanker) -> list[Ranking]:
    """Return the rankings of `place` with the default models."""
    return rank_new_terms(queries, ranker, build_scorer(ranker.vocabulary), TOP_K)


def evaluate_ranker(name: str, ranker: ParentRanker, cases: Sequence[PlacementCase]) -> list[PlacementResult]:
    """Print one row with the hit rates of each method, and return the result of `place` for each case."""
    concept_ids = ranker.tree.ids
    rankings = rank_queries([case.query for case in cases], ranker)
    terms = [case.query.name for case in cases]
    name_index = TermIndex(ranker.similarity_index.names, ranker.similarity_index.encoder)
    predictions_by_method = {}
    for method, search in (("n-grams", name_index.search_ngrams), ("embeddings", name_index.search_embeddings)):
        top_indices = search(terms, TOP_K).indices.tolist()
        predictions_by_method[method] = [[concept_ids[index] for index in row if index >= 0] for row in top_indices]
    predictions_by_method["place"] = [[parent_id for parent_id, _ in ranking.parents] for ranking in rankings]

    cells = [f"{len(concept_ids):,} concepts", f"{len(cases)} terms"]
    for method, predictions in predictions_by_method.items():
        top_1_rate = compute_hit_rate(predictions, cases, 1)
        top_k_rate = compute_hit_rate(predictions, cases, TOP_K)
        cells.append(f"{method} {top_1_rate:.2f} / {top_k_rate:.2f}")
    print(name, *cells, sep=" | ", flush=True)
    results = []
    for ranking, case in zip(rankings, cases, strict=True):
        parent_id, score = ranking.parents[0]
        note = describe_poor_fit(case.query, ranking, ranker.language)
        results.append(PlacementResult(score, parent_id in case.gold_parent_ids, note))
    return results


def print_calibration(results: Sequence[PlacementResult]) -> None:
    """Print the calibration error of the first parent's score, and the accuracy in each of `SCORE_BINS`."""
    scores = torch.tensor([result.score for result in results])
    is_correct = torch.tensor([result.is_correct for result in results]).float()
    calibration_error = compute_calibration_error(scores.tolist(), is_correct.tolist())
    print(f"Calibration error of the first parent: {calibration_error:.3f}")
    for lower_bound, upper_bound in SCORE_BINS:
        is_in_bin = (scores >= lower_bound) & (scores < upper_bound)
        fraction, accuracy = is_in_bin.float().mean(), is_correct[is_in_bin].mean()
        print(f"Scores from {lower_bound}: {fraction:.2f} of the terms, with accuracy {accuracy:.2f}")


def benchmark_trees(hierarchies: Iterable[tuple[str, Vocabulary]]) -> None:
    """Print the hit rates, the calibration, and how often hits, misses and out-of-domain terms get a note."""
    results, rankers, queries = [], {}, {}
    for name, complete_vocabulary in hierarchies:
        vocabulary, cases = hold_out_leaves(complete_vocabulary)
        rankers[name] = ParentRanker(vocabulary)
        queries[name] = [case.query for case in cases]
        results += evaluate_ranker(name, rankers[name], cases)
    print_calibration(results)
    notes_by_group = {
        "hits": [result.note for result in results if result.is_correct],
        "misses": [result.note for result in results if not result.is_correct],
    }
    if rankers.keys() >= set(DISJOINT_DOMAINS):
        notes = notes_by_group["out-of-domain terms"] = []
        for name, other_name in permutations(DISJOINT_DOMAINS):
            for query, ranking in zip(
                queries[other_name], rank_queries(queries[other_name], rankers[name]), strict=True
            ):
                notes.append(describe_poor_fit(query, ranking, rankers[name].language))
    for group, notes in notes_by_group.items():
        poor_fit_count = sum(note.startswith(POOR_FIT_NOTE) for note in notes)
        print(f"Of {len(notes)} {group}, {poor_fit_count} fit nothing well, and {sum(map(bool, notes))} have a note")


def get_wordnet_definition(term: str) -> str:
    """Return the definition of the term's first sense as a field of study, or else of its first noun sense."""
    synsets = load_wordnet().synsets(term.replace(" ", "_"), "n")
    if not synsets:
        return ""
    return min(synsets, key=lambda synset: synset.lexname() != "noun.cognition").definition()


def evaluate_semeval_split(
    name: str, links: list[list[str]], test_links: list[tuple[str, str]], get_definition: Callable[[str], str]
) -> None:
    """Print the hit rates for one taxonomy. `links` and `test_links` hold (child, parent) pairs."""
    vocabulary = read_vocabulary(links, language="en")
    for concept_id, label in vocabulary.names.items():
        vocabulary.concepts[concept_id].definitions["en"] = get_definition(label)
    id_by_label = {label.lower(): concept_id for concept_id, label in vocabulary.names.items()}
    cases = []
    for term, parent in test_links:
        # A parent that the training taxonomy lacks counts as a miss.
        gold_parent_ids = {id_by_label[parent.lower()]} if parent.lower() in id_by_label else set()
        cases.append(PlacementCase(PlacementQuery(term, get_definition(term)), gold_parent_ids))
    evaluate_ranker(name, ParentRanker(vocabulary, "en"), cases)


def benchmark_semeval() -> None:
    """Print the hit rates without and with definitions. Only Food has published ones, so Science uses WordNet's."""
    food_definitions = json.loads(FOOD_DEFINITIONS.read())
    definition_getters = {"science": get_wordnet_definition, "food": lambda term: food_definitions.get(term, [""])[0]}
    for (name, checksum), test_files in zip(SEMEVAL_CHECKSUMS.items(), PLACEMENT_TEST_FILES, strict=True):
        lines = RemoteFile(f"{SEMEVAL_DIRECTORY}/{name}/{name}_train.taxo", checksum).read().splitlines()
        links = [line.split("\t")[::-1] for line in lines]
        terms, parents = (file.read().splitlines() for file in test_files)
        test_links = list(zip(terms, parents, strict=True))
        evaluate_semeval_split(name, links, test_links, lambda term: "")
        if name in definition_getters:
            evaluate_semeval_split(f"{name}, with definitions", links, test_links, definition_getters[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["trees", "semeval"])
    add_hierarchy_arguments(parser)
    arguments = parser.parse_args()
    if arguments.benchmark == "trees":
        benchmark_trees(iter_hierarchies(arguments))
    else:
        benchmark_semeval()


if __name__ == "__main__":
    main()
