"""The `report` function: builds results tables from run records."""

import dataclasses
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.research.published import get_published_score, list_published_datasets
from hf_lrc.research.records import Record, list_record_files, read_records
from hf_lrc.research.significance import compute_welch_p_value
from hf_lrc.research.table_rendering import Cell, render_latex_table, render_markdown_table
from hf_lrc.training.recipes import Recipe
from hf_lrc.utils.atomic_write import check_output_paths, write_text
from hf_lrc.utils.overwrite import OverwriteGuard

SIGNIFICANCE_LEVEL = 0.01
_LEGEND = (
    "Each cell is the mean ± the sample standard deviation of its runs. Bold marks the best score of a table, and "
    f"scores that do not differ significantly from it (Welch's two-sided t-test, alpha {SIGNIFICANCE_LEVEL}); p needs "
    "at least two runs in both rows. Collapsed runs are counted, but excluded from the means. Published is the papers' "
    "score for the same encoder and template. Closed-track runs start from a plain encoder, and open-track runs from a "
    "model that was already trained on relations."
)


class _TableKey(NamedTuple):
    dataset_name: str
    split: str
    track: str
    data_fingerprint: str


class _RowKey(NamedTuple):
    model: str
    template: str
    recipe: str


# The records of the runs that are averaged in each row.
_Table = dict[_RowKey, list[Record]]


def report(
    runs_dir: str | os.PathLike[str],
    *,
    format: str = "markdown",
    summary: bool = False,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> str:
    """Build a results table for each dataset, split and track of an experiment.

    The closed track has the runs from a plain encoder, and the open track those from a trained relation classifier.

    Args:
        runs_dir: The output directory of `experiment`. It is searched recursively.
        format: `markdown` or `latex`.
        summary: Build one table instead, which compares the closed track's test scores with the paper's best score for
            each encoder.
        output: A file to write the text to as well.
        overwrite: Replace `output` even if it is not an unchanged output of `report`.

    Returns:
        The text of the tables.

    Raises:
        InputError: If `format` is unknown, `runs_dir` has no readable records, `output` would replace another file, or
            `summary` is set and no run has a published score.

    Example:
        >>> latex = report("runs/grid", format="latex", output="results.tex")
    """
    if format not in ("markdown", "latex"):
        raise InputError(f"Expected the format markdown or latex, but got {format!r}.")
    check_output_paths(reads=list_record_files(runs_dir), writes=[output])
    overwrite_guard = OverwriteGuard("report", [output], overwrite)
    tables = _group_into_tables(read_records(runs_dir).values())
    render_table = render_markdown_table if format == "markdown" else render_latex_table
    if summary:
        text = render_table("Against the paper's best template", _build_summary_rows(tables))
    else:
        sections = [
            render_table(f"{key.dataset_name}, {key.split} split, {key.track} track", _build_rows(table))
            for key, table in tables.items()
        ]
        legend = _LEGEND if format == "markdown" else f"% {_LEGEND}"
        text = "\n".join([*sections, legend, ""])
    if output:
        with overwrite_guard.record_writes():
            write_text(output, text)
    return text


def _group_into_tables(records: Iterable[Record]) -> dict[_TableKey, _Table]:
    tables: dict[_TableKey, _Table] = defaultdict(lambda: defaultdict(list))
    for record in records:
        table_key = _TableKey(record["data"], record["split"], record["track"], record["data_fingerprint"])
        recipe = _format_recipe(record["recipe"], record["changes"])
        row_key = _RowKey(record["model"], record["template"] or "default", recipe)
        tables[table_key][row_key].append(record)
    return {key: _split_rows_by_settings(tables[key]) for key in sorted(tables)}


def _format_recipe(recipe: str, settings: Mapping[str, object]) -> str:
    return ", ".join([recipe, *(f"{name}={value}" for name, value in settings.items())])


def _split_rows_by_settings(table: _Table) -> _Table:
    """Give separate rows to runs whose settings or initial weights differ, although their names are equal."""
    split_table = defaultdict(list)
    for key, records in sorted(table.items()):
        run_settings = [_get_settings(record) for record in records]
        differing_names = []
        for name, first_value in run_settings[0].items():
            if any(settings[name] != first_value for settings in run_settings):
                differing_names.append(name)
        for record, settings in zip(records, run_settings, strict=True):
            recipe = _format_recipe(key.recipe, {name: settings[name] for name in differing_names})
            split_table[key._replace(recipe=recipe)].append(record)
    return split_table


def _get_settings(record: Record) -> dict[str, object]:
    """Return a run's settings and initial weights. A setting that is newer than the record had its default value."""
    recorded_settings = record.get("settings", {})
    settings = {field.name: recorded_settings.get(field.name, field.default) for field in dataclasses.fields(Recipe)}
    return settings | {"weights": record.get("base_weights", "unrecorded")[:8]}


def _get_metrics(scores: Mapping[str, Any]) -> dict[str, float | None]:
    """Return a run's metrics by column title, with the dataset's official metric first."""
    if "spearman" in scores:
        group_metrics = {f"rho {group}": value for group, value in scores.get("per_group", {}).items()}
        return {"Spearman": scores["spearman"], **group_metrics, "F1": scores["f1"]}
    metrics = {"F1": scores["f1"]}
    if "f1_all_rows" in scores:
        metrics["F1, all rows"] = scores["f1_all_rows"]
    metrics["Precision"] = scores["precision"]
    metrics["Recall"] = scores["recall"]
    for label, class_scores in scores["per_class"].items():
        metrics[f"F1 {label}"] = class_scores["f1"]
    return metrics


def _collect_metrics(records: list[Record]) -> dict[str, list[float]]:
    """Return each metric's values over the runs that have it."""
    values_by_metric = defaultdict(list)
    for record in records:
        if not record["scores"]:
            continue
        for name, value in _get_metrics(record["scores"]).items():
            if value is not None:
                values_by_metric[name].append(value)
    return values_by_metric


def _build_rows(table: _Table) -> list[list[Cell]]:
    metrics_by_row = {key: _collect_metrics(records) for key, records in table.items()}
    metric_names = dict.fromkeys(name for metrics in metrics_by_row.values() for name in metrics)
    main_metric, *other_metrics = list(metric_names) or ["Score"]
    scores_by_row = {key: metrics.get(main_metric, []) for key, metrics in metrics_by_row.items()}
    best_scores = max(filter(None, scores_by_row.values()), key=statistics.mean, default=[])

    header = ("Model", "Template", "Recipe", "Runs", main_metric, "p", "Published", *other_metrics, "Minutes")
    rows = [list(map(Cell, header))]
    for key, records in table.items():
        scores = scores_by_row[key]
        is_best = scores is best_scores
        p_value = None if is_best else compute_welch_p_value(scores, best_scores)
        is_tied_with_best = p_value is not None and p_value >= SIGNIFICANCE_LEVEL
        rows.append(
            [
                *map(Cell, key),
                Cell(_format_run_count(records)),
                Cell(_format_mean_std(scores), is_bold=is_best or is_tied_with_best),
                Cell(_format_number(p_value)),
                Cell(_format_published_score(records[0])),
                *(Cell(_format_mean_std(metrics_by_row[key].get(name, []))) for name in other_metrics),
                Cell(_format_mean_minutes(records)),
            ]
        )
    return rows


def _collect_summary_scores(tables: Mapping[_TableKey, _Table]) -> dict[str, dict[str, dict[str, list[float]]]]:
    """Return `scores[model][template and recipe][dataset name]`, for the runs that the paper has a score for."""
    scores: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(dict))
    comparable_tables = {key: table for key, table in tables.items() if (key.split, key.track) == ("test", "closed")}
    version_counts = Counter(key.dataset_name for key in comparable_tables)
    for (dataset_name, _, _, fingerprint), table in comparable_tables.items():
        version_suffix = f", data={fingerprint[:8]}" if version_counts[dataset_name] > 1 else ""
        for (model, template, recipe), records in table.items():
            if get_published_score(dataset_name, model):
                values = map(_get_official_score, records)
                row_name = f"{template}, {recipe}{version_suffix}"
                scores[model][row_name][dataset_name] = [value for value in values if value is not None]
    return scores


def _get_official_score(record: Record) -> float | None:
    return next(iter(_get_metrics(record["scores"]).values())) if record["scores"] else None


def _build_summary_rows(tables: Mapping[_TableKey, _Table]) -> list[list[Cell]]:
    scores_by_model = _collect_summary_scores(tables)
    if not scores_by_model:
        raise InputError(
            "--summary compares runs with the paper, but no run uses one of its encoders on one of its test splits. "
            "Omit --summary."
        )
    dataset_names = list_published_datasets()
    rows = [list(map(Cell, ("Encoder", "Runs", *dataset_names)))]
    for model, scores_by_recipe in sorted(scores_by_model.items()):
        published_scores = [get_published_score(name, model) or 0.0 for name in dataset_names]
        rows.append(list(map(Cell, (model, "the paper's best", *map(_format_number, published_scores)))))
        for recipe, scores_by_dataset in scores_by_recipe.items():
            row = [Cell(model), Cell(recipe)]
            for name, published_score in zip(dataset_names, published_scores, strict=True):
                scores = scores_by_dataset.get(name, [])
                # The paper reports 3 decimal places, so the comparison uses the same precision.
                is_better = bool(scores) and round(statistics.mean(scores), 3) > published_score
                row.append(Cell(_format_mean_std(scores), is_bold=is_better))
            rows.append(row)
    return rows


def _format_number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _format_mean_std(values: list[float]) -> str:
    if not values:
        return ""
    if len(values) == 1:
        return _format_number(values[0])
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"


def _format_run_count(records: list[Record]) -> str:
    collapsed_count = sum(record["status"] == "collapsed" for record in records)
    return f"{len(records)} ({collapsed_count} collapsed)" if collapsed_count else str(len(records))


def _format_published_score(record: Record) -> str:
    if record["split"] != "test":
        return ""
    return _format_number(get_published_score(record["data"], record["model"], record["template"] or ""))


def _format_mean_minutes(records: list[Record]) -> str:
    """Format the mean training time. Resumed runs are excluded, since their records have only part of it."""
    minutes = [record["training_seconds"] / 60 for record in records if record["scores"] and not record["resumed"]]
    return f"{statistics.mean(minutes):.1f}" if minutes else ""
