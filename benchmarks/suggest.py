"""Compares `suggest` with two baselines, which rank by the cosine of character n-grams and of embeddings.

    python -m benchmarks.suggest ranks [--model NAME]       mean reciprocal rank, on test splits and everyday words
    python -m benchmarks.suggest precision [--more FILE...] synonyms at the default threshold, in unseen vocabularies
    python -m benchmarks.suggest precision --language de    the same, in a list of everyday German terms

The published datasets are scored twice. First, any target that the dataset lists is correct, although the model may
have been trained on it through WordNet. Then ("test only") just the test split's targets are correct, and the others
are removed from the ranking. A target after rank 30 counts as not found.
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

from benchmarks.retrieval_tasks import (
    RELATIONS_BY_DATASET,
    RetrievalTask,
    build_dataset_tasks,
    build_everyday_tasks,
    build_label_task,
    build_query_task,
    compute_baseline_similarities,
)
from benchmarks.unseen import fetch_vocabularies
from benchmarks.vocabulary_sampling import MAX_CONCEPTS, sample_subtrees
from hf_lrc.curation.suggest.scoring import CandidateScorer
from hf_lrc.curation.suggest.search import find_related_terms
from hf_lrc.inference.model_selection import get_default_model_name
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder, load_sentence_encoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.vocabulary.loading import read_vocabulary

MAX_RANK = 30
MAX_DATASET_SOURCES = 40
MAX_LABEL_SOURCES = 1000
PRECISION_TOP_K = 5

# (target, score) pairs by descending score.
RankedTargets = list[tuple[str, float]]


def run_methods(
    task: RetrievalTask, encoder: SentenceEncoder, scorer: CandidateScorer, top_k: int, threshold: float
) -> dict[str, dict[str, RankedTargets]]:
    """Return the `top_k` results by method and source. `threshold` applies to `suggest`, not to the baselines."""
    index = TermIndex(task.pool, encoder)
    sources = list(task.gold_targets)
    results: dict[str, dict[str, RankedTargets]] = defaultdict(dict)
    for method, similarities in compute_baseline_similarities(index, sources).items():
        for source, row in zip(sources, similarities, strict=True):
            scores, target_indices = row.topk(min(top_k + 1, len(row)))  # one extra, for the source itself
            targets = [task.pool[target_index] for target_index in target_indices]
            ranked_targets = zip(targets, scores.tolist(), strict=True)
            results[method][source] = [(target, score) for target, score in ranked_targets if target != source][:top_k]
    related_terms = find_related_terms(sources, index, scorer, task.language, top_k=top_k, threshold=threshold)
    for source, matches in related_terms.items():
        results["suggest"][source] = [(match.term, match.score) for match in matches]
    return results


def compute_reciprocal_rank(
    ranked_targets: RankedTargets, gold_targets: Container[str], ignored_targets: Container[str] = ()
) -> float:
    """Return 1 / rank of the first gold target after removing `ignored_targets`, or 0 if there is none."""
    targets = [target for target, _ in ranked_targets if target not in ignored_targets]
    return next((1 / rank for rank, target in enumerate(targets, start=1) if target in gold_targets), 0)


def collect_reciprocal_ranks(
    tasks: Sequence[RetrievalTask], predictor: Predictor, encoder: SentenceEncoder
) -> dict[str, dict[str, list[float]]]:
    """Return the reciprocal rank of every source, by method and relation."""
    reciprocal_ranks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        scorer = CandidateScorer(predictor, task.relation, task.language)
        for method, results in run_methods(task, encoder, scorer, MAX_RANK, threshold=0).items():
            for source, ranked_targets in results.items():
                gold_targets = task.gold_targets[source]
                other_targets = task.other_split_targets.get(source, set())
                any_split_score = compute_reciprocal_rank(ranked_targets, gold_targets | other_targets)
                reciprocal_ranks[method][task.relation].append(any_split_score)
                if task.other_split_targets:
                    test_split_score = compute_reciprocal_rank(ranked_targets, gold_targets, other_targets)
                    reciprocal_ranks[f"{method}, test only"][task.relation].append(test_split_score)
    return reciprocal_ranks


def benchmark_ranks(model_name: str, language: str) -> None:
    """Print the mean reciprocal ranks of each method, for each group of tasks."""
    predictor = Predictor.load(model_name)
    encoder = load_sentence_encoder(None, language)
    task_groups: dict[str, list[RetrievalTask]] = defaultdict(list)
    if language == "en":
        task_groups["everyday"] += build_everyday_tasks(encoder)
    for dataset_name in RELATIONS_BY_DATASET if language == "en" else ["cogalexvi"]:
        relations = RELATIONS_BY_DATASET[dataset_name]
        tasks = build_dataset_tasks(dataset_name, relations, "test", MAX_DATASET_SOURCES, language)
        task_groups["published datasets"] += tasks
    for group_name, group_tasks in task_groups.items():
        for method, scores_by_relation in collect_reciprocal_ranks(group_tasks, predictor, encoder).items():
            metrics = {relation: statistics.mean(scores) for relation, scores in scores_by_relation.items()}
            metrics["mean"] = statistics.mean(metrics.values())
            is_found = []
            for scores in scores_by_relation.values():
                is_found += [score > 0 for score in scores]
            metrics[f"in the first {MAX_RANK}"] = statistics.mean(is_found)
            cells = [f"{name} {value:.2f}" for name, value in metrics.items()]
            print(group_name, method, *cells, sep=" | ", flush=True)


def print_precision_and_recall(task: RetrievalTask, scorer: CandidateScorer) -> None:
    """Print one row. Each baseline returns as many pairs as `suggest`. Recall is over the sources with a synonym."""
    encoder = load_sentence_encoder(None, task.language)
    results_by_method = run_methods(task, encoder, scorer, PRECISION_TOP_K, scorer.default_threshold)
    pair_count = sum(map(len, results_by_method["suggest"].values()))
    positive_source_count = sum(map(bool, task.gold_targets.values()))
    cells = [
        f"{pair_count} pairs listed",
        f"{len(task.pool):,} labels",
        f"{len(task.gold_targets):,} searched for, {positive_source_count} with a synonym",
    ]
    for method, results in results_by_method.items():
        scored_pairs = []
        for source, ranked_targets in results.items():
            scored_pairs += [(score, source, target) for target, score in ranked_targets]
        best_pairs = sorted(scored_pairs, reverse=True)[:pair_count]
        hit_sources = [source for _, source, target in best_pairs if target in task.gold_targets[source]]
        precision = len(hit_sources) / max(pair_count, 1)
        recall = len(set(hit_sources)) / max(positive_source_count, 1)
        cells.append(f"{method} {precision:.2f} / {recall:.2f}")
    print(task.name, *cells, sep=" | ", flush=True)


def benchmark_precision(model_name: str, language: str, extra_paths: Sequence[str]) -> None:
    """Print the precision and recall of synonyms in the test queries and, in English, in each unseen vocabulary."""
    scorer = CandidateScorer(Predictor.load(model_name), "synonym", language)
    if language == "de":
        print_precision_and_recall(build_query_task("test_de")._replace(language=language), scorer)
        return
    published_paths = fetch_vocabularies()
    paths = {name: published_paths[name] for name in ("NASA", "UAT", "IAB content")}
    paths |= {Path(path).name: Path(path) for path in extra_paths}
    tasks = [build_query_task("test")]
    for name, path in paths.items():
        vocabulary = sample_subtrees(read_vocabulary(path), MAX_CONCEPTS)
        tasks.append(build_label_task(name, vocabulary, MAX_LABEL_SOURCES))
    for task in tasks:
        print_precision_and_recall(task, scorer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["ranks", "precision"])
    parser.add_argument("--model", help="the relation model (default: the pretrained model for the language)")
    parser.add_argument("--language", choices=["en", "de", "it", "zh"], default="en", help="precision: en or de")
    parser.add_argument("--more", nargs="+", default=[], metavar="FILE", help="more vocabularies, in English")
    arguments = parser.parse_args()
    model_name = arguments.model or get_default_model_name(arguments.language)
    if arguments.benchmark == "ranks":
        benchmark_ranks(model_name, arguments.language)
    elif arguments.language in ("en", "de"):
        benchmark_precision(model_name, arguments.language, arguments.more)
    else:
        parser.error(f"Expected --language en or de for precision, but got {arguments.language}.")


if __name__ == "__main__":
    main()
