"""Compares `build` with a substring baseline, on term lists whose hierarchy is known.

    python -m benchmarks.build validation    the subtrees of NASA, UAT and IAB that the design was chosen on
    python -m benchmarks.build subtrees      other subtrees of NASA and UAT, and subtrees of EDAM
    python -m benchmarks.build published     the four test sets of Chain-of-Layer (Zeng et al., 2024)
    python -m benchmarks.build speed         the time of the command with start-up and without the cache

The lists have names only. The baseline puts a term under the longest term that it contains, or else under the root.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from benchmarks.hierarchies import HIERARCHY_FILES
from benchmarks.term_list_sampling import LabeledTermList, iter_term_lists
from benchmarks.unseen import load_broad_pair_keys, load_cached_vocabulary
from hf_lrc.curation.build.api import build_hierarchy
from hf_lrc.curation.build.synonyms import merge_synonyms, score_synonym_pairs
from hf_lrc.data.download import RemoteFile
from hf_lrc.data.generation.broad_pairs import make_lemmatized_pair_key
from hf_lrc.inference.predictor import Predictor
from hf_lrc.metrics.scores import compute_calibration_error
from hf_lrc.relations import Pair
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.tables.term_table import Term
from hf_lrc.vocabulary.hierarchy import Hierarchy

VALIDATION_SIZES = {
    "NASA": (100, 60, 100, 30, 60, 100),
    "UAT": (100, 60, 100, 30),
    "IAB products": (60, 30, 30),
    "IAB content": (60, 30, 30, 30, 30),
}
TEST_LIST_COUNTS = {"NASA": 3, "UAT": 3, "EDAM": 3}
TEST_LIST_SIZE = 60
PUBLISHED_DIRECTORY = "QingkaiZeng/Chain-of-Layer/d4ddce923ef72f3fd613de33f1f69458dfd44cfa/dataset/processed"
PUBLISHED_CHECKSUMS = {
    "semeval_sci": "e320906899878febb88bd81f2c1df0e928ffba1efeb284d365cd2e5d87faad26",
    "dblp": "a1e4289476be4bf88240aa106d848024aa70e32a48ae9480677eae3a84a6f81d",
    "wiki": "136a82421e63606a55e766c48156e6ab89f812d647dba1ffc5de9d8764e96fd7",
    "wordnet": "f8ccbfd505005b7ae7abbfeab1d4a5d62a1c1a9b8f46a3ce8d3df3fdcecb7625",
}
SCORE_BINS = ((0.8, 1.1), (0.5, 0.8), (0.2, 0.5), (0, 0.2))

Rows = list[dict[str, Any]]


@cache
def load_validation_lists() -> list[LabeledTermList]:
    """Return the lists that may be used to choose features and settings."""
    term_lists = []
    for name, sizes in VALIDATION_SIZES.items():
        term_lists += iter_term_lists(name, load_cached_vocabulary(HIERARCHY_FILES[name].fetch()), sizes, seed=0)
    return term_lists


def load_test_lists() -> list[LabeledTermList]:
    """Return lists that share at most a tenth of their terms with the validation lists and with each other."""
    used_texts = {text for term_list in load_validation_lists() for text in term_list.texts}
    term_lists: list[LabeledTermList] = []
    for name, list_count in TEST_LIST_COUNTS.items():
        vocabulary = load_cached_vocabulary(HIERARCHY_FILES[name].fetch())
        end_count = len(term_lists) + list_count
        for term_list in iter_term_lists(name, vocabulary, [TEST_LIST_SIZE] * 10 * list_count, seed=1):
            if len(used_texts.intersection(term_list.texts)) <= len(term_list.terms) / 10:
                used_texts.update(term_list.texts)
                term_lists.append(term_list)
            if len(term_lists) == end_count:
                break
    return term_lists


def load_published_lists() -> list[LabeledTermList]:
    """Return the samples of each test set. Terms are sorted, so that their order cannot reveal the hierarchy."""
    term_lists = []
    for name, checksum in PUBLISHED_CHECKSUMS.items():
        for line in RemoteFile(f"{PUBLISHED_DIRECTORY}/{name}/test.json", checksum).read().splitlines():
            sample = json.loads(line)
            parents: dict[str, set[str]] = {text: set() for text in sorted({*sample["entity_list"], sample["root"]})}
            for parent, child in sample["relation_list"]:
                parents.setdefault(parent, set())
                parents.setdefault(child, set()).add(parent)
            term_lists.append(LabeledTermList(name, "en", list(map(Term, parents)), parents, sample["root"], {}))
    return term_lists


def predict_by_substring(term_list: LabeledTermList) -> Rows:
    """Return the rows of the baseline."""
    rows = []
    for text in term_list.texts:
        contained_texts = [
            other for other in term_list.texts if len(other) < len(text) and other.lower() in text.lower()
        ]
        parent = max(contained_texts, key=len, default=term_list.root or "")
        rows.append({"term": text, "parent": "" if text == term_list.root else parent})
    return rows


def compute_f1(predicted_pairs: set[Pair], gold_pairs: set[Pair]) -> float:
    return 2 * len(predicted_pairs & gold_pairs) / max(1, len(predicted_pairs) + len(gold_pairs))


def is_correct_parent(term_list: LabeledTermList, row: dict[str, Any]) -> bool:
    return row["parent"] in (term_list.parents[row["term"]] or {""})


def score_rows(term_list: LabeledTermList, rows: Rows) -> dict[str, float]:
    """Return the fraction of correct parents, and the F1 over the (child, parent) and the (child, ancestor) pairs."""
    predicted_parents = {row["term"]: [row["parent"]] if row["parent"] else [] for row in rows}
    edges, ancestor_pairs = [], []
    for hierarchy in (Hierarchy(predicted_parents), Hierarchy(term_list.parents)):
        edges.append({(child, parent) for child, parents in hierarchy.parents.items() for parent in parents})
        ancestor_pairs.append(
            {(child, other) for child in hierarchy.parents for other in hierarchy.get_ancestors(child)}
        )
    return {
        "correct parent": statistics.mean(
            is_correct_parent(term_list, row) for row in rows if row["term"] != term_list.root
        ),
        "edge F1": compute_f1(*edges),
        "ancestor F1": compute_f1(*ancestor_pairs),
    }


def print_scores(name: str, results: Sequence[tuple[LabeledTermList, Rows]]) -> None:
    """Print one row with the mean scores of `build` and of the baseline over the lists."""
    cells = [name, f"{len(results)} lists", f"{sum(len(rows) for _, rows in results):,} terms"]
    baseline_results = [(term_list, predict_by_substring(term_list)) for term_list, _ in results]
    for method, method_results in (("build", results), ("substring", baseline_results)):
        scores = [score_rows(*result) for result in method_results]
        means = [f"{metric} {statistics.mean(score[metric] for score in scores):.3f}" for metric in scores[0]]
        cells.append(f"{method}: {', '.join(means)}")
    print(*cells, sep=" | ", flush=True)


def print_calibration(results: Sequence[tuple[LabeledTermList, Rows]]) -> None:
    """Print how often the links in each range of `score` are correct, and how many concepts were merged by mistake."""
    outcomes = []
    for term_list, rows in results:
        link_rows = [row for row in rows if row["term"] != term_list.root and not row["synonym_of"]]
        outcomes += [(row["score"], is_correct_parent(term_list, row)) for row in link_rows]
    cells = [f"calibration error {compute_calibration_error(*zip(*outcomes, strict=True)):.3f}"]
    for low, high in SCORE_BINS:
        if bin_outcomes := [is_correct for score, is_correct in outcomes if low <= score < high]:
            cells.append(f"from {low}: {len(bin_outcomes)} rows, {statistics.mean(bin_outcomes):.0%} correct")
    merge_count = sum(bool(row["synonym_of"]) for _, rows in results for row in rows)
    print(*cells, f"{merge_count} distinct concepts merged", sep=" | ", flush=True)


def print_unseen_link_recall(results: Sequence[tuple[LabeledTermList, Rows]]) -> None:
    """Print the recall of the gold links that are, and that are not, training pairs of the relation model."""
    outcomes = defaultdict(list)
    for term_list, rows in results:
        for row in rows:
            for parent in term_list.parents[row["term"]]:
                is_seen = make_lemmatized_pair_key(row["term"], parent) in load_broad_pair_keys()
                outcomes["in the training pairs" if is_seen else "unseen"].append(row["parent"] == parent)
    print(
        *(f"{len(found)} links {group}: {statistics.mean(found):.3f}" for group, found in outcomes.items()), sep=" | "
    )


def evaluate_lists(term_lists: Sequence[LabeledTermList], predictor: Predictor) -> dict[str, list[Any]]:
    """Run `build` on each list, print the scores of each source, and return its (list, rows) pairs by its name."""
    results_by_name = defaultdict(list)
    for term_list in term_lists:
        rows = build_hierarchy(term_list.texts, root=term_list.root, model=predictor, language=term_list.language)
        results_by_name[term_list.name].append((term_list, rows))
    for name, results in results_by_name.items():
        print_scores(name, results)
    return results_by_name


def evaluate_synonyms(term_lists: Sequence[LabeledTermList], predictor: Predictor) -> None:
    """Add an alternative label for up to a tenth of the terms, and print the precision and the recall of the merges."""
    merged_count = correct_count = added_count = 0
    for term_list in term_lists:
        concept_by_text = {text: text for text in term_list.texts}
        for text in [text for text in term_list.texts if text in term_list.synonyms][: len(term_list.terms) // 10]:
            concept_by_text.setdefault(term_list.synonyms[text][0], text)
        texts, concepts = list(concept_by_text), list(concept_by_text.values())
        merges = merge_synonyms(score_synonym_pairs(texts, predictor, load_sentence_encoder(None, "en"), "en"))
        added_count += len(texts) - len(term_list.terms)
        merged_count += len(merges)
        correct_count += sum(concepts[index] == concepts[merge.preferred_index] for index, merge in merges.items())
    print(f"Synonyms: {added_count} added, {merged_count} merged, {correct_count} of them correctly")


def evaluate_subtrees(term_lists: Sequence[LabeledTermList], predictor: Predictor) -> None:
    """Evaluate `term_lists` with their roots, and then as forests from which the roots are removed."""
    forests = [term_list.remove_terms([term_list.root]) for term_list in term_lists]
    for title, lists in (("With --root", term_lists), ("Without the root", forests)):
        print(title)
        results = [result for results in evaluate_lists(lists, predictor).values() for result in results]
        print_scores("all", results)
        print_calibration(results)
    evaluate_synonyms(term_lists, predictor)


def print_durations(term_counts: Sequence[int], model_name: str) -> None:
    """Print the duration of `hf-lrc build` on the first terms of UAT by path, for each of `term_counts`."""
    vocabulary = load_cached_vocabulary(HIERARCHY_FILES["UAT"].fetch())
    texts = [vocabulary.names[id] for id in sorted(vocabulary.names, key=vocabulary.path)]
    command = [sys.executable, "-m", "hf_lrc", "build", "-", "--no-cache", "--model", model_name]
    for term_count in term_counts:
        start = os.times()
        input_text = "\n".join(texts[:term_count])
        process = subprocess.run(command, input=input_text, stdout=subprocess.PIPE, encoding="utf-8", check=True)
        end = os.times()
        cpu_seconds = end.children_user + end.children_system - start.children_user - start.children_system
        row_count = len(process.stdout.splitlines()) - 1
        print(f"{row_count:,} terms | {end.elapsed - start.elapsed:.1f} s | {cpu_seconds:.1f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["validation", "subtrees", "published", "speed"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 2000], help="the term counts for `speed`")
    parser.add_argument("--model", default="base", help="the relation model (default: base)")
    arguments = parser.parse_args()
    logging.getLogger("hf_lrc").setLevel(logging.ERROR)
    if arguments.task == "speed":
        print_durations(arguments.sizes, arguments.model)
        return
    predictor = Predictor.load(arguments.model)
    if arguments.task == "published":
        for name, results in evaluate_lists(load_published_lists(), predictor).items():
            print(name)
            print_calibration(results)
            print_unseen_link_recall(results)
    else:
        evaluate_subtrees(load_validation_lists() if arguments.task == "validation" else load_test_lists(), predictor)


if __name__ == "__main__":
    main()
