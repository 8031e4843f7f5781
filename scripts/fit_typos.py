"""Fits the logistic regression with which `suggest --queries` separates typos from names and rare words.

    python -m scripts.fit_typos

It needs no model. The data are a model-written log, and logs that are generated from Shopify's product taxonomy.
"""

import argparse

from benchmarks.query_tasks import load_query_task
from benchmarks.synthetic_queries import generate_query_task
from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.query_variants import collect_respelled_words, find_query_variants
from hf_lrc.curation.suggest.typos import TYPO_WEIGHTS_PATH, iter_typo_candidates
from hf_lrc.utils.atomic_write import write_json
from hf_lrc.utils.regression import stack_feature_rows
from scripts.regression_fitting import fit_binary_regression

# The language and the number of queries of each generated log.
GENERATED_LOGS = (("en", 600), ("en", 600), ("en", 3000), ("en", 3000), ("en", 10_000), ("de", 2000))
# The model-written log has real brands and common misspellings, which the generated ones only imitate.
WRITTEN_LOG_WEIGHT = 5.0
INVERSE_PENALTY = 0.3


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    weighted_tasks = [(load_query_task("en", "fitting"), WRITTEN_LOG_WEIGHT)]
    for seed, (language, query_count) in enumerate(GENERATED_LOGS):
        weighted_tasks.append((generate_query_task(language, query_count, seed), 1.0))
    feature_rows, labels, sample_weights = [], [], []
    for task, task_weight in weighted_tasks:
        index = PhraseIndex(task.query_counts, task.language)
        for candidate in iter_typo_candidates(index, index, collect_respelled_words(find_query_variants(index, index))):
            feature_rows.append(candidate.features)
            labels.append(task.is_correction(candidate.word, candidate.correction))
            sample_weights.append(task_weight)
    weights = fit_binary_regression(
        stack_feature_rows(feature_rows), labels, sample_weights=sample_weights, inverse_penalty=INVERSE_PENALTY
    )
    write_json(TYPO_WEIGHTS_PATH, weights)
    print(f"Fitted on {len(labels):,} candidates, of which {sum(labels):,} are corrections.")


if __name__ == "__main__":
    main()
