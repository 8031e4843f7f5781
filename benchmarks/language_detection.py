"""Measures language detection on random samples of term lists.

    python -m benchmarks.language_detection en-products.txt de-gemet.txt ...

Each file has one term per line, and its name starts with its language code and a hyphen.
"""

import argparse
import functools
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum
from pathlib import Path

import wordfreq

from hf_lrc.text.language_detection import estimate_language

SAMPLE_SIZES = (2, 4, 8, 20, 100)


class Outcome(Enum):
    """The outcome of detection on one sample. The value is its column header."""

    CORRECT = "correct"
    NOT_CONFIDENT = "not confident"
    INCORRECT = "incorrect"


def classify_outcome(terms: Sequence[str], expected_language: str) -> Outcome:
    """Compare the detected language of `terms` with `expected_language`."""
    estimate = estimate_language(terms)
    if not estimate.is_confident:
        return Outcome.NOT_CONFIDENT
    return Outcome.CORRECT if estimate.language == expected_language else Outcome.INCORRECT


def count_outcomes(paths: Sequence[Path], sample_count: int) -> dict[tuple[str, int], Counter[Outcome]]:
    """Return the outcome counts by language group and sample size, for `sample_count` samples per file and size."""
    counts: dict[tuple[str, int], Counter[Outcome]] = defaultdict(Counter)
    rng = random.Random(0)
    for path in paths:
        language = path.name.partition("-")[0]
        terms = path.read_text(encoding="utf-8").splitlines()
        group = "English" if language == "en" else "Other languages"
        for sample_size in SAMPLE_SIZES:
            for _ in range(sample_count):
                outcome = classify_outcome(rng.sample(terms, sample_size), language)
                counts[group, sample_size][outcome] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="term lists")
    parser.add_argument("--samples", type=int, default=20, help="the number of samples per file and sample size")
    options = parser.parse_args()
    wordfreq.read_cBpack = functools.cache(wordfreq.read_cBpack)  # the detector reads the word lists on each call
    print("| Lists | Terms | Samples |", " | ".join(outcome.value for outcome in Outcome), "|")
    for (group, sample_size), counts in sorted(count_outcomes(options.paths, options.samples).items()):
        percentages = [f"{counts[outcome] / counts.total():.1%}" for outcome in Outcome]
        print(f"| {group} | {sample_size} | {counts.total()} |", " | ".join(percentages), "|")


if __name__ == "__main__":
    main()
