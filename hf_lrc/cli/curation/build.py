"""The `build` command."""

import sys
from typing import Any

import hf_lrc
from hf_lrc.cli.curation.options import TERM_LIST_HELP, add_model_options
from hf_lrc.cli.shared_options import Subparsers, add_command, add_output_file_options, add_read_options
from hf_lrc.curation.build.tree_text import format_tree


def add_build_command(subparsers: Subparsers) -> None:
    """Add `build`."""
    parser = add_command(subparsers, "build", _run_build, "Arrange a flat list of terms in a hierarchy.")
    parser.add_argument(
        "terms",
        metavar="TERMS",
        help=f"{TERM_LIST_HELP} and optionally a `definition` column; `-` reads stdin. A reviewed table from `build` "
        "is converted to --output, and no model runs",
    )
    parser.add_argument(
        "--root",
        metavar="TERM",
        help="the term that all others are under; it is added if TERMS lacks it (default: none, so that a term "
        "without a good parent is a top concept)",
    )
    add_output_file_options(
        parser,
        "a table, NAME.ttl for SKOS, NAME.txt for paths, or NAME.html for the review page (default: TSV on stdout)",
    )
    parser.add_argument(
        "--base-iri",
        metavar="IRI",
        help="the prefix of the concept IRIs in SKOS (default: https://example.org/vocabulary#)",
    )
    add_model_options(parser)
    add_read_options(parser, "TERMS", accepts_vocabulary=False, accepts_term_list=True)


def _run_build(output: str = "-", **options: Any) -> None:
    rows = hf_lrc.build_hierarchy(output=output, **options)
    if sys.stdout.isatty():
        print(f"\n{format_tree(rows)}")
