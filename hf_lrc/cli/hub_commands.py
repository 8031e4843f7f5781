"""The commands that upload or export models and datasets: `push`, `export`, `export-onnx` and `push-data`."""

import argparse
from typing import Any

import hf_lrc
from hf_lrc.cli.shared_options import (
    DATA_HELP,
    MODEL_HELP,
    Subparsers,
    add_command,
    add_output_directory_option,
    add_read_options,
)

_EMPTY_DIRECTORY_HELP = "the output directory, which must be new or empty"


def add_hub_commands(subparsers: Subparsers) -> None:
    """Add `push`, `export`, `export-onnx` and `push-data`."""
    _add_push_command(subparsers)
    _add_export_command(subparsers)
    _add_export_onnx_command(subparsers)
    _add_push_data_command(subparsers)


def _add_push_command(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "push", _run_push, "Upload a saved model to the Hugging Face Hub.")
    parser.add_argument("model_dir", metavar="DIR", help="the model directory, such as the output of `hf-lrc train`")
    _add_repository_arguments(parser)


def _run_push(**options: Any) -> None:
    print(hf_lrc.push(**options))


def _add_export_command(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "export", _run_export, "Export a dataset as Parquet files with a dataset card.")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_output_directory_option(parser, _EMPTY_DIRECTORY_HELP)
    add_read_options(parser, "DATA")


def _run_export(**options: Any) -> None:
    print(hf_lrc.export_dataset(**options))


def _add_export_onnx_command(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "export-onnx", _run_export_onnx, "Export a model to ONNX, with its tokenizer.")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_output_directory_option(parser, _EMPTY_DIRECTORY_HELP)


def _run_export_onnx(**options: Any) -> None:
    print(hf_lrc.export_onnx(**options))


def _add_push_data_command(subparsers: Subparsers) -> None:
    summary = "Upload a dataset to the Hugging Face Hub as Parquet files with a dataset card."
    parser = add_command(subparsers, "push-data", _run_push_data, summary)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    _add_repository_arguments(parser)
    add_read_options(parser, "DATA")


def _run_push_data(**options: Any) -> None:
    print(hf_lrc.push_dataset(**options))


def _add_repository_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo_id", metavar="REPO_ID", help="the Hub repository to upload to, as user/name")
    parser.add_argument(
        "--public",
        dest="private",
        action="store_false",
        help="create the repository as public; an existing repository keeps its visibility (default: private)",
    )
