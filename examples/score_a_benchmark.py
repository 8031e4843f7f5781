"""Load a benchmark, predict, and score with `evaluate`. Usage: score_a_benchmark.py [ROWS]"""

import sys

import evaluate
from datasets import load_dataset
from transformers import pipeline

import hf_lrc  # noqa: F401 (the import registers the datasets, the pipeline and the metrics)

ROOT09_LABELS = {"hypernym": "HYPER", "co-hyponym": "COORD", "unrelated": "RANDOM"}

split = f"test[:{sys.argv[1]}]" if len(sys.argv) > 1 else "test"
dataset = load_dataset("hf_lrc/root09", split=split)
relate = pipeline("lexical-relation")

# ROOT09 has only three labels, so predict the most probable of those for each pair.
predictions = []
for ranking in relate(dataset, top_k=None):
    best_label = next(entry["label"] for entry in ranking if entry["label"] in ROOT09_LABELS)
    predictions.append(ROOT09_LABELS[best_label])

references = dataset.features["label"].int2str(dataset["label"])
metric = evaluate.load("hf_lrc/weighted_f1")
print(metric.compute(predictions=predictions, references=references)["f1"])
