"""Measures `suggest --queries` on logs that it was not fitted on.

    python -m benchmarks.query_rules accuracy [--language de]  typos and other rules in a model-written log
    python -m benchmarks.query_rules wayfair                   the rules for Wayfair's 480 real queries
    python -m benchmarks.query_rules speed [--size N]          time and memory for a generated log, without the cache

All labels are model-labelled. Inflections are not counted, since a rules file omits them.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

import hf_lrc
from benchmarks.process_usage import measure_command
from benchmarks.query_tasks import QueryTask, load_query_task, read_data_lines
from benchmarks.synthetic_queries import generate_query_task
from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.rows import VARIANT_NOTES, Row
from hf_lrc.data.download import RemoteFile
from hf_lrc.text.spelling import get_zipf_frequency
from hf_lrc.text.variants import VariantKind

# From "WANDS: Dataset for Product Search Relevance Assessment" (Chen et al., 2022), under the MIT licence.
WAYFAIR_QUERIES = RemoteFile(
    "wayfair/WANDS/3b74dcf4ba29ab8ff3e6a50b5b09fc627cb882b5/dataset/query.csv",
    "63b61660560fecc33ec490804c7e2b81402ee3e7c31a9cbb5e03736639f68e95",
)
TARGET_PRECISION = 0.8
TYPO_NOTE = VARIANT_NOTES[VariantKind.TYPO]

# A score, a word and its correction.
ScoredTypo = tuple[float, str, str]


def find_baseline_typos(index: PhraseIndex) -> list[ScoredTypo]:
    """Correct each word to a more frequent word of the log within two edits, scored by frequency and distance."""
    typos = []
    for word in index.words:
        word_zipf = get_zipf_frequency(word, index.language)
        matches = process.extract(word, index.words, scorer=OSA.distance, score_cutoff=2, limit=None)
        candidates = [
            (get_zipf_frequency(match, index.language) - 2 * word_zipf - 15 * distance / len(word), word, match)
            for match, distance, _ in matches
            if get_zipf_frequency(match, index.language) > word_zipf
        ]
        typos += sorted(candidates)[-1:]
    return typos


def compute_recall_at_precision(task: QueryTask, typos: Sequence[ScoredTypo]) -> float:
    """Return the highest recall of any threshold that reaches `TARGET_PRECISION`."""
    hits = (task.is_correction(word, correction) for _, word, correction in sorted(typos, reverse=True))
    hit_counts = enumerate(itertools.accumulate(hits), start=1)
    best_count = max((count for rank, count in hit_counts if count >= TARGET_PRECISION * rank), default=0)
    return best_count / len(task.corrections)


def drop_inflections(rows: list[Row]) -> list[Row]:
    """Return the rows that a rules file contains."""
    return [row for row in rows if row["note"] != VARIANT_NOTES[VariantKind.INFLECTION]]


def print_precision_by_kind(rows: Sequence[Row], labels: Sequence[bool]) -> None:
    """Print the number of correct rows for each note, and the incorrect rows."""
    notes = [row["note"] or "a synonym" for row in rows]
    correct_counts = Counter(itertools.compress(notes, labels))
    for note, count in Counter(notes).most_common():
        print(f"{note}: {correct_counts[note]} of {count} correct")
    print(f"all: {sum(labels)} of {len(labels)} correct, precision {sum(labels) / max(len(labels), 1):.2f}")
    for row, is_correct in zip(rows, labels, strict=True):
        if not is_correct:
            print("incorrect:", row["source"], row["target"], row["score"], row["note"], sep=" | ")


def benchmark_accuracy(model: str | None, language: str) -> None:
    """Print the precision and recall at the default thresholds, and the recall of typos at `TARGET_PRECISION`."""
    task = load_query_task(language, "test")
    options = {"queries": True, "model": model, "language": language}
    rows = drop_inflections(hf_lrc.suggest(task.query_counts, **options))
    print(f"{len(task.query_counts)} queries, {len(task.corrections)} typos, {len(task.synonym_groups)} synonym groups")
    checks = [task.is_correction if row["note"] == TYPO_NOTE else task.are_equivalent for row in rows]
    print_precision_by_kind(
        rows, [check(row["source"], row["target"]) for check, row in zip(checks, rows, strict=True)]
    )

    all_rows = hf_lrc.suggest(task.query_counts, threshold=0, top_k=100, **options)
    typos = [(row["score"], row["source"], row["target"]) for row in all_rows if row["note"] == TYPO_NOTE]
    baseline_typos = find_baseline_typos(PhraseIndex(task.query_counts, language))
    for method, method_typos in (("baseline", baseline_typos), ("suggest", typos)):
        print(f"{method}: typo recall {compute_recall_at_precision(task, method_typos):.2f} at {TARGET_PRECISION}")


def benchmark_wayfair(model: str | None) -> None:
    """Print the precision of the rules at the default thresholds. A rule with no label counts as incorrect."""
    rows = drop_inflections(hf_lrc.suggest(WAYFAIR_QUERIES.fetch(), queries=True, model=model, delimiter="tab"))
    usable_pairs = {frozenset(line.split(", ")) for line in read_data_lines("wayfair_rules.txt")}
    print_precision_by_kind(rows, [frozenset((row["source"], row["target"])) in usable_pairs for row in rows])


def benchmark_speed(query_count: int) -> None:
    """Print the time and the peak memory of the command, including its start-up."""
    with tempfile.TemporaryDirectory() as directory:
        log_path = Path(directory) / "log.txt"
        log_path.write_text("\n".join(generate_query_task("en", query_count).query_counts), encoding="utf-8")
        arguments = ["suggest", log_path, "--queries", "--no-cache", "--output", Path(directory) / "rules.txt"]
        print(f"{query_count:,} queries: {measure_command(*arguments)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["accuracy", "wayfair", "speed"])
    parser.add_argument("--model", help="the relation model (default: the pretrained model for the language)")
    parser.add_argument("--language", choices=["en", "de"], default="en", help="for accuracy")
    parser.add_argument("--size", type=int, default=100_000, help="for speed: the number of distinct queries")
    arguments = parser.parse_args()
    if arguments.benchmark == "accuracy":
        benchmark_accuracy(arguments.model, arguments.language)
    elif arguments.benchmark == "wayfair":
        benchmark_wayfair(arguments.model)
    else:
        benchmark_speed(arguments.size)


if __name__ == "__main__":
    main()
