"""Measures `audit` on whole vocabularies that it was not fitted on: unmodified, and with 1% of the links corrupted.

    python -m benchmarks.audit [--names UAT EDAM ...] [--more FILE...] [--trials 2]

Each FILE is a hierarchy or a file of synonym rules. Model outputs are cached, so only the first run computes them.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

from sklearn.metrics import average_precision_score

from benchmarks.error_injection import ErrorType, build_rule_vocabulary, inject_duplicates, inject_errors
from benchmarks.hierarchies import add_hierarchy_arguments, iter_hierarchies
from hf_lrc.curation.audit.api import build_audit_rows
from hf_lrc.curation.audit.findings import PREDICTED_FINDINGS
from hf_lrc.curation.audit.summary import AuditRow
from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
from hf_lrc.curation.concept_lookup import REVERSE, ConceptLookup
from hf_lrc.inference.model_selection import get_default_model_name
from hf_lrc.inference.predictor import Predictor
from hf_lrc.text.spelling import get_stems
from hf_lrc.vocabulary.types import Vocabulary

# Returns the rows of an audit that have an error probability.
Auditor = Callable[[Vocabulary], list[AuditRow]]

ERROR_RATE = 0.01
DUPLICATE_COUNT = 100
ERROR_TYPE_NAMES = {
    ErrorType.RANDOM_PARENT: "random parent",
    ErrorType.SIBLING_OF_PARENT: "sibling of the parent",
    ErrorType.REVERSED: "reversed",
}
WRONG_SYNONYM_PAIRS = [
    ("buy", "sell"),
    ("cheap", "expensive"),
    ("indoor", "outdoor"),
    ("import", "export"),
    ("lessor", "lessee"),
    ("urban", "rural"),
    ("wired", "wireless"),
    ("upload", "download"),
    ("maximum", "minimum"),
    ("public", "private"),
    ("river", "pencil"),
    ("laptop", "banana"),
    ("forest", "invoice"),
    ("sofa", "galaxy"),
    ("bridge", "yoghurt"),
    ("camera", "sheep"),
    ("harbour", "violin"),
    ("tax", "pillow"),
    ("glacier", "shoe"),
    ("map", "butter"),
]


class TrialResult(NamedTuple):
    """The result of auditing a hierarchy with k injected errors.

    Attributes:
        average_precision: That of the error probability, over all hierarchical links.
        precision_at_k: The fraction of the first k rows, of any kind, that are injected errors.
        recall: The fraction of the injected errors that have a predicted finding.
        correction_rate: The fraction that also have the correct suggestion.
    """

    average_precision: float
    precision_at_k: float
    recall: float
    correction_rate: float


_load_predictor = cache(Predictor.load)


def build_scorer(vocabulary: Vocabulary) -> VocabularyScorer:
    """Return a scorer with the default models, which are loaded once."""
    return VocabularyScorer(vocabulary, _load_predictor(get_default_model_name(vocabulary.language or "en")))


def run_default_audit(vocabulary: Vocabulary) -> list[AuditRow]:
    """Return the rows of `audit` that have an error probability."""
    return [row for row in build_audit_rows(vocabulary, build_scorer(vocabulary)) if row["doubt"] is not None]


def is_flagged(row: AuditRow) -> bool:
    """Return whether `row` has a predicted finding."""
    return any(kind in PREDICTED_FINDINGS for kind in row["finding"].split(", "))


def run_trial(vocabulary: Vocabulary, error_type: ErrorType, seed: int, run_audit: Auditor) -> TrialResult:
    """Corrupt `ERROR_RATE` of the hierarchical links with errors of one type, and audit the result."""
    error_count = max(1, round(ERROR_RATE * sum(map(len, vocabulary.hierarchy.parents.values()))))
    corrupted_vocabulary, errors = inject_errors(vocabulary, [error_type] * error_count, random.Random(seed))
    lookup = ConceptLookup(corrupted_vocabulary)
    top_count = flagged_count = corrected_count = 0
    is_error, error_probabilities = [], []
    for rank, row in enumerate(run_audit(corrupted_vocabulary)):
        if row["stated"] != "broader":
            continue
        error = errors.get((row["source_id"], row["target_id"]))
        is_error.append(error is not None)
        # The structural findings have probability 1, and are not false positives of the model.
        error_probabilities.append(row["doubt"] if is_flagged(row) or not row["finding"] else 0.0)
        if error is not None:
            is_reversed = error_type is ErrorType.REVERSED
            expected_suggestion = REVERSE if is_reversed else lookup.format_reference(error.original_parent)
            top_count += rank < len(errors)
            flagged_count += is_flagged(row)
            corrected_count += row["suggestion"] == expected_suggestion
    rates = (count / len(errors) for count in (top_count, flagged_count, corrected_count))
    return TrialResult(average_precision_score(is_error, error_probabilities), *rates)


def report_unmodified(name: str, rows: Sequence[AuditRow]) -> None:
    """Print how many links of an unmodified vocabulary are flagged."""
    cells = []
    for description, relations in (("hierarchical", {"broader"}), ("all", {"broader", "synonym"})):
        flags = [is_flagged(row) for row in rows if row["stated"] in relations]
        cells.append(f"{sum(flags) / max(len(flags), 1):.1%} of {len(flags):,} {description} links")
    confident_count = sum(is_flagged(row) and row["doubt"] >= 0.8 for row in rows)
    duplicate_count = sum("likely-duplicate" in row["finding"] for row in rows)
    print(
        f"{name}, unmodified: flagged {', '.join(cells)}; {confident_count} rows at 0.8; {duplicate_count} duplicates"
    )


def report_injected_errors(name: str, vocabulary: Vocabulary, trial_count: int, run_audit: Auditor) -> None:
    """Print the mean result of the trials for each error type."""
    for error_type, error_name in ERROR_TYPE_NAMES.items():
        results = [run_trial(vocabulary, error_type, seed, run_audit) for seed in range(trial_count)]
        mean = TrialResult(*map(fmean, zip(*results, strict=True)))
        print(
            f"{name}, {error_name}: average precision {mean.average_precision:.2f}, precision at k "
            f"{mean.precision_at_k:.2f}, flagged {mean.recall:.2f}, corrected {mean.correction_rate:.2f}",
            flush=True,
        )


def report_duplicates(name: str, vocabulary: Vocabulary, run_audit: Auditor) -> None:
    """Turn alternative labels into sibling concepts, and print how many are reported as duplicates."""
    corrupted_vocabulary, id_pairs = inject_duplicates(vocabulary, DUPLICATE_COUNT, random.Random(0))
    if len(id_pairs) < DUPLICATE_COUNT:
        return
    rows = [row for row in run_audit(corrupted_vocabulary) if "likely-duplicate" in row["finding"]]
    reported_pairs = {frozenset((row["source_id"], row["target_id"])) for row in rows}
    results: dict[str, list[bool]] = {"with": [], "without": []}
    for id_pair in id_pairs:
        first_stems, second_stems = (get_stems(corrupted_vocabulary.names[id], vocabulary.language) for id in id_pair)
        results["with" if first_stems & second_stems else "without"].append(frozenset(id_pair) in reported_pairs)
    cells = [f"{sum(flags)} of {len(flags)} {group} a shared word" for group, flags in results.items()]
    print(f"{name}, duplicates: reported {', '.join(cells)}", flush=True)


def report_synonyms(name: str, rows: Sequence[AuditRow], run_audit: Auditor) -> None:
    """Print how many of `WRONG_SYNONYM_PAIRS`, added one at a time, would rank in the top 10% of the synonyms."""
    real_probabilities = [row["doubt"] for row in rows if row["stated"] == "synonym"]
    wrong_rows = run_audit(build_rule_vocabulary(WRONG_SYNONYM_PAIRS, "en"))
    top_decile_count = 0
    for row in wrong_rows:
        rank = sum(probability >= row["doubt"] for probability in real_probabilities)
        if rank < (len(real_probabilities) + 1) / 10:
            top_decile_count += 1
    print(
        f"{name}, {len(real_probabilities)} synonyms: {top_decile_count} of {len(wrong_rows)} wrong pairs, "
        "added one at a time, rank in the top 10%"
    )


def report_vocabulary(name: str, vocabulary: Vocabulary, trial_count: int, run_audit: Auditor) -> None:
    """Print every result that applies to `vocabulary`."""
    rows = run_audit(vocabulary)
    report_unmodified(name, rows)
    if vocabulary.names:
        report_injected_errors(name, vocabulary, trial_count, run_audit)
        report_duplicates(name, vocabulary, run_audit)
    elif vocabulary.language in ("", "en"):
        report_synonyms(name, rows, run_audit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_hierarchy_arguments(parser)
    parser.add_argument("--trials", type=int, default=2, help="the number of trials for each error type (default: 2)")
    arguments = parser.parse_args()
    for name, vocabulary in iter_hierarchies(arguments):
        report_vocabulary(name, vocabulary, arguments.trials, run_default_audit)


if __name__ == "__main__":
    main()
