"""The `place` command."""

from typing import Any

import hf_lrc
from hf_lrc.cli.curation.options import TERM_LIST_HELP, add_model_options, add_prefixed_read_options, add_stated_option
from hf_lrc.cli.shared_options import Subparsers, add_command, add_output_file_options, add_read_options


def add_place_command(subparsers: Subparsers) -> None:
    """Add `place`."""
    parser = add_command(subparsers, "place", _run_place, "Rank candidate parents in a vocabulary for new terms.")
    parser.add_argument(
        "vocabulary", metavar="VOCABULARY", help="the existing hierarchy: a thesaurus, an ontology or a category list"
    )
    parser.add_argument(
        "--input",
        dest="terms",
        metavar="TERMS",
        required=True,
        help=f"the new terms: {TERM_LIST_HELP} and optionally a `definition` column; `-` reads stdin",
    )
    add_output_file_options(
        parser, "the table to write the candidates to, or NAME.html for the review page (default: TSV on stdout)"
    )
    parser.add_argument("--top-k", type=int, metavar="N", help="the number of candidate parents per term (default: 5)")
    add_stated_option(parser)
    add_model_options(parser)
    add_read_options(parser, "VOCABULARY")
    add_prefixed_read_options(parser, "input", accepts_vocabulary=False)


def _run_place(output: str = "-", **options: Any) -> None:
    hf_lrc.place(output=output, **options)
