"""The commands that run, train and evaluate a model: `predict`, `train` and `evaluate`."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import hf_lrc
from hf_lrc.cli.shared_options import (
    DATA_HELP,
    DEFAULT_MODEL_HELP,
    MODEL_HELP,
    TEMPLATE_HELP,
    Subparsers,
    add_command,
    add_device_option,
    add_json_option,
    add_output_directory_option,
    add_output_file_options,
    add_read_options,
    add_split_option,
    add_training_options,
)
from hf_lrc.errors import InputError
from hf_lrc.relations import format_relation
from hf_lrc.utils.atomic_write import serialize_json


def add_model_commands(subparsers: Subparsers) -> None:
    """Add `predict`, `train` and `evaluate`."""
    _add_predict_command(subparsers)
    _add_train_command(subparsers)
    _add_evaluate_command(subparsers)


def _add_predict_command(subparsers: Subparsers) -> None:
    summary = "Predict the relation between two terms, or for each pair in a table."
    parser = add_command(subparsers, "predict", _run_predict, summary)
    parser.add_argument(
        "terms",
        nargs="*",
        metavar="TERM",
        default=[],
        help="the source term and the target term, as in `dog animal`; put `--` before them if one starts with a "
        "hyphen",
    )
    parser.add_argument(
        "--input",
        metavar="FILE",
        help="a table of pairs to use instead of two terms: CSV, TSV, JSON, Parquet, a workbook, or `-` for stdin",
    )
    add_output_file_options(
        parser,
        "the file for the input rows with the predictions added: .csv, .tsv, .json, .jsonl, .parquet or .xlsx "
        "(default: TSV on stdout)",
    )
    parser.add_argument("--model", help=DEFAULT_MODEL_HELP)
    add_device_option(parser)
    add_json_option(parser, "print the prediction for two terms as JSON")
    add_read_options(parser, "--input", accepts_vocabulary=False)


def _run_predict(terms: Sequence[str], model: str | None = None, as_json: bool = False, **options: Any) -> None:
    if "input" in options and not terms and not as_json:
        hf_lrc.predict_file(model=model, **options)
        return
    language = options.pop("language", None)
    if len(terms) != 2 or options:
        raise InputError(
            "Expected two terms or a file: `hf-lrc predict dog animal [--json]`, or `hf-lrc predict --input FILE "
            '[--output FILE]`. Quote a term of several words: "ice cream".'
        )
    _predict_pair((terms[0], terms[1]), model, language, as_json)


def _predict_pair(pair: tuple[str, str], model: str | None, language: str | None, as_json: bool) -> None:
    from hf_lrc.inference.model_selection import load_predictor_for_terms

    if not model:
        # Two terms are too few for language detection, so assume English unless `language` is set.
        model = None if language else "base"
    predictor = load_predictor_for_terms(model, pair, language)
    predictor.optimize_layers = False
    batch = predictor.score_pairs([pair]).raise_for_errors(numbered=False)
    (prediction,) = predictor.format_predictions(batch)
    if as_json:
        print(serialize_json(prediction))
        return
    label = prediction["label"]
    canonical_relation = predictor.label_relations[predictor.labels.index(label)]
    details = f"score {prediction['score']:.2f}"
    if "entailment" in prediction:
        details += f", entailment {prediction['entailment']:.1f} of 6"
    print(f"{label}: {format_relation(pair, label, canonical_relation)} ({details})")


def _add_train_command(subparsers: Subparsers) -> None:
    summary = "Train a relation classifier. Repeat the command to resume an interrupted run."
    parser = add_command(subparsers, "train", _run_train, summary)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_output_directory_option(parser, "the directory to save the model in")
    parser.add_argument(
        "--model",
        help="the model to fine-tune: a Hugging Face encoder or a relation model, as a Hub id, a directory, base, "
        "large or multilingual (default: FacebookAI/roberta-base, or multilingual for your own non-English data)",
    )
    parser.add_argument("--template", help=f"the prompt that each pair is inserted into: {TEMPLATE_HELP}")
    parser.add_argument(
        "--verbalizer",
        type=_parse_verbalizer,
        metavar="LABEL=WORD,...",
        help="the word that represents a label at the template's mask token, for some or all labels",
    )
    parser.add_argument("--seed", type=int, help="the random seed (default: 0)")
    parser.add_argument(
        "--keep-vectors", action="store_true", help="save hidden states at each epoch, for `hf-lrc project`"
    )
    add_device_option(parser)
    add_json_option(parser, "print the metrics as JSON")
    add_training_options(parser)
    add_read_options(parser, "DATA")


def _parse_verbalizer(text: str) -> dict[str, str]:
    word_by_label = {}
    for entry in text.split(","):
        label, _, word = entry.rpartition("=")
        if not label or not word:
            raise argparse.ArgumentTypeError(f"expected LABEL=WORD,LABEL=WORD, but got {text!r}")
        word_by_label[label.strip()] = word.strip()
    return word_by_label


def _run_train(as_json: bool = False, settings: Sequence[tuple[str, object]] = (), **options: Any) -> None:
    options.update(settings)
    result = hf_lrc.train(**options)
    if result.trainer.is_world_process_zero():
        print(f"Saved the model in {result.output_dir}, after {result.seconds:.0f} s of training.", file=sys.stderr)
        _print_metrics(result.scores, as_json)


def _add_evaluate_command(subparsers: Subparsers) -> None:
    summary = "Evaluate a model on labeled pairs, using the dataset's official metric."
    parser = add_command(subparsers, "evaluate", _run_evaluate, summary)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_split_option(parser)
    parser.add_argument(
        "--limit-answers",
        action=argparse.BooleanOptionalAction,
        help="restrict the predictions to the labels that the dataset has (default: only for built-in benchmarks)",
    )
    parser.add_argument(
        "--prior",
        action=argparse.BooleanOptionalAction,
        help="on a benchmark that the model was not trained on, adjust the predictions to the label frequencies of "
        "its train split (default: on)",
    )
    add_device_option(parser)
    add_json_option(parser, "print the metrics as JSON")
    add_read_options(parser, "DATA")


def _run_evaluate(as_json: bool = False, **options: Any) -> None:
    _print_metrics(hf_lrc.evaluate(**options), as_json)


def _print_metrics(metrics: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(serialize_json(metrics))
        return
    for name, value in metrics.items():
        if name == "per_class":
            for label, class_metrics in value.items():
                print(
                    f"  {label}: f1 {class_metrics['f1']:.4f}, precision {class_metrics['precision']:.4f}, "
                    f"recall {class_metrics['recall']:.4f}, {class_metrics['support']} pairs"
                )
        elif name == "per_group":
            for group_name, group_value in value.items():
                print(f"  {group_name}: {_format_metric(group_value)}")
        elif name == "mapping":
            entries = [f"{model_label} -> {dataset_label or '(none)'}" for model_label, dataset_label in value.items()]
            print(f"mapping: {', '.join(entries)}")
        else:
            print(f"{name}: {_format_metric(value)}")


def _format_metric(value: object) -> str:
    return f"{value:.4f}" if isinstance(value, float) else str(value)
