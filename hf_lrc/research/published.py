"""The published scores: tables 8 to 10 of Pitarch et al., and the English result of Karmakar and McCrae."""

import csv
from functools import cache
from pathlib import Path

_K20_ENGLISH_SCORE = 0.428


@cache
def _load_published_rows() -> list[dict[str, str]]:
    with (Path(__file__).parent / "published.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def list_published_datasets() -> list[str]:
    """Return the names of the datasets in the tables of Pitarch et al."""
    return [column for column in _load_published_rows()[0] if column not in ("model", "template")]


def get_published_score(dataset_name: str, model: str, template: str | None = None) -> float | None:
    """Return the published test score of `model` with `template` (by default its best), or None if there is none."""
    if (template, dataset_name) == ("K20", "cogalexvi:en"):
        return _K20_ENGLISH_SCORE
    model_name = model.rpartition("/")[2]
    scores = []
    for row in _load_published_rows():
        if row["model"] == model_name and template in (None, row["template"]) and row.get(dataset_name):
            scores.append(float(row[dataset_name]))
    return max(scores, default=None)
