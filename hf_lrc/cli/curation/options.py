"""The arguments and help texts that the curation commands share."""

import argparse

from hf_lrc.cli.shared_options import DEFAULT_MODEL_HELP, add_device_option

TERM_LIST_HELP = "a text file with one term per line, or a table with a `term` column"


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that select the relation model, the sentence encoder and their device, and `--no-cache`."""
    parser.add_argument("--model", help=DEFAULT_MODEL_HELP)
    parser.add_argument(
        "--encoder",
        help="the sentence encoder that finds similar terms, as a directory or a Hub id (default: chosen by language)",
    )
    add_device_option(parser)
    parser.add_argument(
        "--no-cache",
        dest="cache",
        action="store_false",
        help="neither read nor write the disk cache of embeddings and predictions",
    )


def add_stated_option(parser: argparse.ArgumentParser) -> None:
    """Add `--stated`."""
    parser.add_argument(
        "--stated",
        metavar="RELATION",
        help="the relation of every row, if VOCABULARY is a table of pairs with no label column: broader, narrower "
        "or synonym",
    )


def add_prefixed_read_options(parser: argparse.ArgumentParser, prefix: str, accepts_vocabulary: bool) -> None:
    """Add the reading options of the command's second file, such as `--input-sheet` for the prefix `input`."""
    group = parser.add_argument_group(f"options for reading --{prefix}")
    group.add_argument(
        f"--{prefix}-columns",
        metavar="COLUMNS",
        help=f"the same as --columns, for --{prefix}; a term list takes TERM[,DEFINITION]",
    )
    for name in ("encoding", "delimiter", "sheet"):
        group.add_argument(f"--{prefix}-{name}", metavar=name.upper(), help=f"the same as --{name}, for --{prefix}")
    group.add_argument(
        f"--{prefix}-header", action=argparse.BooleanOptionalAction, help=f"the same as --header, for --{prefix}"
    )
    if accepts_vocabulary:
        group.add_argument(f"--{prefix}-form", metavar="FORM", help=f"the same as --form, for --{prefix}")
        group.add_argument(
            f"--{prefix}-path-separator", metavar="TEXT", help=f"the same as --path-separator, for --{prefix}"
        )
