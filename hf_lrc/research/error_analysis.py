"""The `analyze` function: compares the pairs that all runs classify correctly with those that all runs misclassify."""

import json
import logging
import os
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import jinja2

from hf_lrc.data import catalog
from hf_lrc.data.builder import DatasetSpec
from hf_lrc.data.loading import LabeledDataset, list_data_files, load_data
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.errors import HfLrcError, InputError
from hf_lrc.inference.evaluation import score_split
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.relations import get_canonical_relation
from hf_lrc.research import plots
from hf_lrc.research.features import DatasetMetadata, compute_polysemy
from hf_lrc.research.records import Prediction, list_record_files, read_predictions, read_records
from hf_lrc.research.significance import compute_chi_squared_p_value, compute_welch_p_value
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.utils.atomic_write import check_output_paths, write_json, write_text
from hf_lrc.utils.overwrite import OverwriteGuard
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)

SIGNIFICANCE_LEVEL = 0.05
_HARDEST_PAIR_COUNT = 30
_MAX_RESULTS_FILE_BYTES = 10**7


class _Feature(NamedTuple):
    """A property of a pair. `alternative` is the hypothesis of Welch's t-test, or None for a categorical feature."""

    title: str
    get_values: Callable[[Prediction], Sequence[Any]]
    alternative: str | None = None


@apply_runtime_options
def analyze(
    source: "str | os.PathLike[str] | LexicalRelationPipeline",
    data: object = None,
    *,
    output: str | os.PathLike[str],
    overwrite: bool = False,
    split: str | None = None,
    language: str | None = None,
    device: "DeviceName | None" = None,
    **read_options: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Write an error analysis as a self-contained HTML page, and its results as a JSON file with the same stem.

    Args:
        source: The output directory of `experiment`, or a model (a name, a path or a pipeline) to run on `data`.
        data: For a model, labeled pairs in any form that `evaluate` takes. For an experiment on several datasets, the
            name of the one to analyze.
        output: The path of the page, which ends in `.html`.
        overwrite: Replace the outputs even if they are not unchanged outputs of `analyze`.
        split: The split to analyze. For a model, `test` by default.
        language: The language of the labels to use from a multilingual vocabulary.
        device: The device to run on, such as `cpu` or `cuda`. By default a GPU if there is one.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        The content of the JSON file, including `confusion` (the confusion matrix), `tests` (a significance test for
        each feature of the pairs) and `hardest` (the most confident errors).

    Raises:
        InputError: If there are no matching runs, `data` has no labels, an output would replace another file, or
            matplotlib is not installed.

    Example:
        >>> results = analyze("base", "evalution", split="validation", output="analysis.html")
        >>> results["pairs"]
        372
    """
    page_path = Path(output)
    if page_path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Expected the output to end in .html, but got {output}.")
    plots.check_matplotlib_installed()
    results_path = page_path.with_suffix(".json")
    if results_path.exists() and not _is_analysis_file(results_path):
        # The user did not name this file, so even `overwrite` replaces only the results of a previous analysis.
        raise InputError(f"The JSON results for {page_path} would replace {results_path}. Choose another output name.")
    record_files = list_record_files(source)
    input_files = record_files or [*list_data_files(data), *list_local_model_files(source)]
    check_output_paths(reads=input_files, writes=[page_path, results_path])
    overwrite_guard = OverwriteGuard("analyze", [page_path, results_path], overwrite)

    if record_files:
        assert isinstance(source, str | os.PathLike)
        dataset_name, runs = _load_recorded_runs(Path(source), data, split)
    elif data is None:
        raise InputError(
            f"Found no runs in {source}. Pass the output directory of `hf-lrc experiment`, or a model and data: "
            "analyze MODEL DATA."
        )
    else:
        dataset = load_data(data, ReadOptions(**read_options), language)
        dataset_name = dataset.name
        runs = [_predict_split(Predictor.load(source), dataset, split)]

    results, images = _analyze_runs(dataset_name, runs)
    loader = jinja2.PackageLoader("hf_lrc.research", ".")
    template = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("analysis.jinja")
    with overwrite_guard.record_writes():
        write_text(page_path, template.render(**results, images=images))
        write_json(results_path, results)
    return results


def _is_analysis_file(path: Path) -> bool:
    try:
        if path.stat().st_size >= _MAX_RESULTS_FILE_BYTES:
            return False
        return {"always_right", "confusion"} <= json.loads(path.read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False


def _load_recorded_runs(
    runs_directory: Path, dataset_name: object, split: str | None
) -> tuple[str, list[list[Prediction]]]:
    """Return the dataset's name, and the predictions of each finished run on it."""
    records = read_records(runs_directory)
    selected_records = {}
    for run_directory, record in records.items():
        # Template T4 is a control that is expected to fail. With it, no pair would be correct in all runs.
        is_usable = record["scores"] and record["template"] != "T4"
        if is_usable and dataset_name in (None, record["data"]) and split in (None, record["split"]):
            selected_records[run_directory] = record
    if len({(record["data_fingerprint"], record["split"]) for record in selected_records.values()}) != 1:
        available = sorted({f"{record['data']} ({record['split']})" for record in records.values()})
        raise InputError(
            f"Expected finished runs on exactly one dataset and split, with a template other than T4, but "
            f"{runs_directory} has runs on {', '.join(available)}. Select one with DATA and --split."
        )
    first_record = next(iter(selected_records.values()))
    return first_record["data"], [read_predictions(run_directory) for run_directory in selected_records]


def _predict_split(predictor: Predictor, dataset: LabeledDataset, split: str | None) -> list[Prediction]:
    columns = score_split(predictor, dataset, dataset.get_split(split)).predictions
    if "gold" not in columns:
        raise InputError(f"An error analysis needs labels, but {dataset.name} has only grades. Use evaluate instead.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _analyze_runs(dataset_name: str, runs: list[list[Prediction]]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the JSON results, and the plots as data URIs by title."""
    base_name = dataset_name.partition(":")[0]
    spec = catalog.get_dataset_spec(base_name) if base_name in catalog.DATASET_NAMES else None
    pairs_by_outcome = _group_by_outcome(runs, spec.labels.get if spec else get_canonical_relation)
    labels, confusion_matrix = _compute_confusion_matrix(runs)
    images = {"confusion": plots.plot_confusion_matrix(labels, confusion_matrix)}
    features, skip_messages = _load_features(spec)
    tests = {}
    for feature in features:
        tests[feature.title], images[feature.title] = _compare_feature(feature, pairs_by_outcome)
    errors_by_confidence = sorted(pairs_by_outcome["wrong"], key=lambda pair: -pair["score"])
    results = {
        "data": dataset_name,
        "runs": len(runs),
        "pairs": len(runs[0]),
        "alpha": SIGNIFICANCE_LEVEL,
        "always_right": len(pairs_by_outcome["right"]),
        "always_wrong": len(pairs_by_outcome["wrong"]),
        "confusion": {"labels": labels, "counts": confusion_matrix},
        "tests": tests,
        "skipped": skip_messages,
        "hardest": errors_by_confidence[:_HARDEST_PAIR_COUNT],
    }
    return results, images


def _group_by_outcome(
    runs: list[list[Prediction]], get_relation: Callable[[str], str | None]
) -> dict[str, list[Prediction]]:
    """Return the related pairs that are `right` or `wrong` in all runs, with their majority label and mean score."""
    pairs_by_outcome: dict[str, list[Prediction]] = {"right": [], "wrong": []}
    for predictions in zip(*runs, strict=True):
        pair = {name: predictions[0][name] for name in ("source", "target", "gold")}
        label_counts = Counter(prediction["label"] for prediction in predictions)
        correct_count = label_counts[pair["gold"]]
        if 0 < correct_count < len(runs) or get_relation(pair["gold"]) == "unrelated":
            continue
        pair["label"] = label_counts.most_common(1)[0][0]
        pair["score"] = statistics.mean(prediction["score"] for prediction in predictions)
        pairs_by_outcome["right" if correct_count else "wrong"].append(pair)
    return pairs_by_outcome


def _compute_confusion_matrix(runs: list[list[Prediction]]) -> tuple[list[str], list[list[int]]]:
    """Return the labels, and the counts over all runs with a row for each gold label."""
    counts = Counter((prediction["gold"], prediction["label"]) for run in runs for prediction in run)
    labels = sorted({label for label_pair in counts for label in label_pair})
    return labels, [[counts[gold, predicted] for predicted in labels] for gold in labels]


def _load_features(spec: DatasetSpec | None) -> tuple[list[_Feature], list[str]]:
    """Return the available features, and messages that explain the unavailable ones."""
    features = [_Feature("Relation", lambda pair: [pair["gold"]])]
    skip_messages = []
    try:
        wordnet = load_wordnet()
    except HfLrcError as error:
        log.warning("Skipped the polysemy test. %s", error)
        skip_messages.append("Polysemy needs WordNet, which was not available.")
    else:
        features.append(_Feature("Polysemy", lambda pair: compute_polysemy(wordnet, pair), "two-sided"))
    if spec and spec.metadata:
        metadata = DatasetMetadata.download(spec.metadata)
        features += [
            _Feature("Part of speech", metadata.get_part_of_speech),
            _Feature("Domain", metadata.get_domains),
            _Feature("Prototypicality", metadata.get_prototypicality, "greater"),
        ]
    else:
        skip_messages.append(
            "Part of speech, domain and prototypicality need metadata that only CogALex-V and EVALution have."
        )
    return features, skip_messages


def _compare_feature(
    feature: _Feature, pairs_by_outcome: Mapping[str, list[Prediction]]
) -> tuple[dict[str, object], str]:
    """Test whether `feature` differs between the two outcomes. Return the test's result and its plot."""
    values_by_outcome = {}
    for outcome, pairs in pairs_by_outcome.items():
        values_by_outcome[outcome] = [value for pair in pairs for value in feature.get_values(pair)]
    if feature.alternative is None:
        return _compare_categories(values_by_outcome)
    means = {outcome: statistics.mean(values) if values else None for outcome, values in values_by_outcome.items()}
    p_value = compute_welch_p_value(values_by_outcome["right"], values_by_outcome["wrong"], feature.alternative)
    test_name = "Welch, two-sided" if feature.alternative == "two-sided" else "Welch, one-sided"
    image = plots.plot_distributions(values_by_outcome, feature.title.lower())
    return {"test": test_name, "means": means, "p": p_value}, image


def _compare_categories(values_by_outcome: Mapping[str, list[str]]) -> tuple[dict[str, object], str]:
    counts = {}
    for category in sorted({*values_by_outcome["right"], *values_by_outcome["wrong"]}):
        counts[category] = {outcome: values.count(category) for outcome, values in values_by_outcome.items()}
    p_value = compute_chi_squared_p_value([list(row.values()) for row in counts.values()])
    return {"test": "chi-squared", "counts": counts, "p": p_value}, plots.plot_category_counts(counts)
