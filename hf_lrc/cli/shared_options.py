"""The arguments and help texts that several commands share."""

import argparse
import json
from collections.abc import Callable
from typing import TypeAlias

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"  # noqa: SLF001
# Receives the parsed arguments as keywords, and returns the exit code or None for success.
CommandHandler = Callable[..., int | None]

DATA_HELP = (
    "labeled pairs: a built-in dataset (cogalexv, hyperlex:lexical, ...), a Hub dataset id, a file, or a directory "
    "with one file per split"
)
MODEL_HELP = "the relation model: a pretrained one (base, large or multilingual), a model directory or a Hub id"
DEFAULT_MODEL_HELP = f"{MODEL_HELP} (default: base for English, otherwise multilingual)"
TEMPLATE_HELP = (
    "a built-in template (T1 to T4, TM1 to TM3, short), your own text with `<W1>`, `<W2>` and optionally `<MASK>` or "
    "`<SEP>`, or K20 for an LSTM-CNN head with no prompt"
)


def add_command(subparsers: Subparsers, name: str, handler: CommandHandler, summary: str) -> argparse.ArgumentParser:
    """Add a command and return its parser.

    An option that the user omits is not passed to `handler`, so each default is defined once, in the Python API.

    Args:
        subparsers: The top-level parser's commands.
        name: The command's name.
        handler: The function that runs the command.
        summary: The description shown by `hf-lrc --help` and by the command's own `--help`.

    Returns:
        The parser to add the command's arguments to.
    """
    parser = subparsers.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
    parser.set_defaults(handler=handler)
    return parser


def add_output_file_options(
    parser: argparse.ArgumentParser, help_text: str, metavar: str = "FILE", required: bool = False
) -> None:
    """Add `--output` for a file, and `--overwrite`."""
    parser.add_argument("--output", metavar=metavar, required=required, help=help_text)
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace an existing output file even if it was edited or was not written by this command",
    )


def add_output_directory_option(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add the required `--output` for a directory, which is passed as `output_dir`."""
    parser.add_argument("--output", dest="output_dir", metavar="DIR", required=True, help=help_text)


def add_split_option(parser: argparse.ArgumentParser) -> None:
    """Add `--split`."""
    parser.add_argument("--split", help="the dataset split to use (default: test, or all rows of a single file)")


def add_device_option(parser: argparse.ArgumentParser) -> None:
    """Add `--device`."""
    parser.add_argument(
        "--device",
        metavar="NAME",
        help="the device to run models on, such as cpu, cuda, cuda:1 or mps (default: a GPU if available, else cpu)",
    )


def add_json_option(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add `--json`, which is passed as `as_json`."""
    parser.add_argument("--json", dest="as_json", action="store_true", help=help_text)


def add_read_options(
    parser: argparse.ArgumentParser,
    input_name: str,
    *,
    accepts_vocabulary: bool = True,
    accepts_term_list: bool = False,
) -> None:
    """Add the fields of `ReadOptions`, and `--language`.

    Args:
        parser: The command's parser.
        input_name: The argument that the options apply to, such as `DATA`.
        accepts_vocabulary: Whether that input can be a vocabulary, which adds `--form` and `--path-separator`.
        accepts_term_list: Whether that input can be a term list, which changes the help for `--columns`.
    """
    group = parser.add_argument_group(f"options for reading {input_name}")
    columns_help = "the columns to read, as comma-separated names or 1-based numbers: "
    if accepts_term_list:
        columns_help += "TERM[,DEFINITION] for a term list"
    else:
        columns_help += "SOURCE,TARGET[,LABEL[,GRADE]] for pairs"
    if accepts_vocabulary:
        columns_help += ", or those that --form requires, such as ID,PARENT,NAME for `--form ids`"
    group.add_argument("--columns", help=f"{columns_help} (default: detected)")
    group.add_argument(
        "--encoding", help="the text encoding, such as cp1252 (default: from the byte-order mark, otherwise UTF-8)"
    )
    group.add_argument("--delimiter", help="the column delimiter: one character, or `tab` (default: detected)")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether the table has a header row (default: detected)"
    )
    group.add_argument("--sheet", help="the name of the sheet to read, if a workbook has several tables")
    if accepts_vocabulary:
        group.add_argument(
            "--form",
            help="the vocabulary format: rdf, obo, solr, elasticsearch, paths, outline, levels, ids, codes, pairs "
            "or build (default: detected)",
        )
        group.add_argument(
            "--path-separator",
            metavar="TEXT",
            help="the separator between the levels of a category path such as `Tools > Saws` (default: `>`)",
        )
    group.add_argument(
        "--language",
        help="the language code of the terms, such as de (default: from the file's language tags, otherwise detected)",
    )


def add_training_options(parser: argparse.ArgumentParser) -> None:
    """Add the hyperparameters of `train` and `experiment`. `--set` is passed as `settings`, a list of pairs."""
    group = parser.add_argument_group("training options")
    group.add_argument(
        "--recipe",
        choices=["tuned", "paper"],
        help="the hyperparameter preset: this package's own, or the published one (default: tuned)",
    )
    group.add_argument("--epochs", type=float, help="the number of training epochs (default: set by the recipe)")
    group.add_argument("--learning-rate", type=float, help="the peak learning rate (default: set by the recipe)")
    group.add_argument("--batch-size", type=int, help="the number of pairs per batch (default: set by the recipe)")
    group.add_argument(
        "--precision",
        choices=["auto", "bf16", "fp32"],
        help="the floating-point precision; auto is bf16 if the hardware and the encoder support it (default: auto)",
    )
    group.add_argument(
        "--grade-split",
        choices=["train", "validation"],
        help="the split on which the graded entailment score is fitted, for datasets that have one, such as hyperlex "
        "(default: set by the recipe)",
    )
    group.add_argument(
        "--set",
        dest="settings",
        type=_parse_setting,
        action="append",
        metavar="NAME=VALUE",
        help="override any other hyperparameter of the recipe, as in lora_rank=16; can be repeated",
    )
    group.add_argument(
        "--score-on",
        choices=["test", "validation"],
        help="the split to evaluate the trained model on; use validation while tuning hyperparameters (default: test)",
    )


def _parse_setting(text: str) -> tuple[str, object]:
    """Parse NAME=VALUE. VALUE is read as JSON if possible, otherwise as a string."""
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as lora_rank=16, but got {text!r}")
    name = name.replace("-", "_")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value
