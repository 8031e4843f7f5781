"""The commands that run and analyze experiments: `experiment`, `report`, `analyze` and `project`."""

import sys
from collections.abc import Sequence
from typing import Any

import hf_lrc
from hf_lrc.cli.shared_options import (
    DATA_HELP,
    MODEL_HELP,
    TEMPLATE_HELP,
    Subparsers,
    add_command,
    add_device_option,
    add_output_directory_option,
    add_output_file_options,
    add_read_options,
    add_split_option,
    add_training_options,
)


def add_research_commands(subparsers: Subparsers) -> None:
    """Add `experiment`, `report`, `analyze` and `project`."""
    _add_experiment_command(subparsers)
    _add_report_command(subparsers)
    _add_analyze_command(subparsers)
    _add_project_command(subparsers)


def _add_experiment_command(subparsers: Subparsers) -> None:
    summary = "Train and evaluate every combination of datasets, models, templates and seeds."
    parser = add_command(subparsers, "experiment", _run_experiment, summary)
    parser.add_argument("data", metavar="DATA", nargs="+", help=DATA_HELP)
    add_output_directory_option(parser, "the directory for the results; runs that already finished there are skipped")
    parser.add_argument(
        "--models",
        "--model",
        nargs="+",
        action="extend",
        metavar="MODEL",
        help="the encoders or relation models to fine-tune (default: FacebookAI/roberta-base)",
    )
    parser.add_argument(
        "--templates",
        "--template",
        nargs="+",
        action="extend",
        metavar="TEMPLATE",
        help=f"the prompts to compare, each {TEMPLATE_HELP}",
    )
    parser.add_argument(
        "--seeds",
        "--seed",
        nargs="+",
        action="extend",
        type=int,
        metavar="N",
        help="the random seeds, as in `--seeds 0 1 2` (default: 0)",
    )
    parser.add_argument("--keep-models", action="store_true", help="save each run's model as well as its results")
    add_device_option(parser)
    add_training_options(parser)
    add_read_options(parser, "DATA")


def _run_experiment(settings: Sequence[tuple[str, object]] = (), **options: Any) -> None:
    options.update(settings)
    for record in hf_lrc.experiment(**options):
        score = record["scores"].get("spearman", record["scores"].get("f1"))
        outcome = record["status"] if score is None else f"{score:.4f}"
        # A single write keeps the lines of concurrent torchrun processes from interleaving.
        sys.stdout.write(f"{record['data']}\t{record['model']}\t{record['template']}\t{record['seed']}\t{outcome}\n")


def _add_report_command(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "report", _run_report, "Format the results of an experiment as tables.")
    parser.add_argument("runs_dir", metavar="DIR", help="the output directory of `hf-lrc experiment`")
    parser.add_argument("--format", choices=["markdown", "latex"], help="the table format (default: markdown)")
    parser.add_argument(
        "--summary",
        action="store_true",
        help="produce one table that compares the test scores with the best published ones, for the runs that "
        "started from a plain encoder and not from a relation model (the closed track)",
    )
    add_output_file_options(parser, "the file to write the tables to (default: stdout)")


def _run_report(**options: Any) -> None:
    report = hf_lrc.report(**options)
    if "output" not in options:
        print(report, end="")


def _add_analyze_command(subparsers: Subparsers) -> None:
    summary = "Write an error analysis of a model or an experiment as an HTML page."
    parser = add_command(subparsers, "analyze", _run_analyze, summary)
    parser.add_argument(
        "source", metavar="RUNS_OR_MODEL", help="the output directory of `hf-lrc experiment`, or a relation model"
    )
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?",
        help="for a model, the labeled pairs to run it on; for an experiment with several datasets, the one to analyze",
    )
    add_output_file_options(
        parser, "the HTML file to write; the metrics go to a JSON file next to it", metavar="PAGE.html", required=True
    )
    add_split_option(parser)
    add_device_option(parser)
    add_read_options(parser, "DATA")


def _run_analyze(**options: Any) -> None:
    hf_lrc.analyze(**options)
    print(options["output"])


def _add_project_command(subparsers: Subparsers) -> None:
    summary = "Plot PCA projections of a model's hidden states by layer and epoch."
    parser = add_command(subparsers, "project", _run_project, summary)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?",
        help="the labeled pairs to project (default: the hidden states saved by `hf-lrc train --keep-vectors`)",
    )
    add_output_directory_option(
        parser, "the directory for projection.png, and for the TensorFlow Embedding Projector's TSV files"
    )
    parser.add_argument("--word", help="highlight the pairs that contain this word")
    parser.add_argument(
        "--layers",
        nargs="+",
        type=int,
        metavar="N",
        help="the layers to plot, where 0 is the embedding layer (default: four evenly spaced layers)",
    )
    add_split_option(parser)
    add_device_option(parser)
    add_read_options(parser, "DATA")


def _run_project(**options: Any) -> None:
    print(hf_lrc.project(**options))
