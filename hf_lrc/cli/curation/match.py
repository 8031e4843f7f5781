"""The `match` command."""

import argparse
from typing import Any

import hf_lrc
from hf_lrc.cli.curation.options import add_model_options, add_prefixed_read_options, add_stated_option
from hf_lrc.cli.shared_options import Subparsers, add_command, add_output_file_options, add_read_options


def add_match_command(subparsers: Subparsers) -> None:
    """Add `match`."""
    parser = add_command(subparsers, "match", _run_match, "Map the concepts of one vocabulary to those of another.")
    parser.add_argument(
        "source",
        metavar="SOURCE_VOCABULARY",
        help="the concepts to map: a thesaurus, an ontology, a category list or a flat list",
    )
    parser.add_argument("target", metavar="TARGET_VOCABULARY", help="the concepts to map them to")
    add_output_file_options(
        parser,
        "a review table, NAME.html for the review page, NAME.sssom.tsv for SSSOM, or NAME.ttl for SKOS mapping "
        "triples (default: TSV on stdout)",
    )
    parser.add_argument(
        "--top-k", type=int, metavar="N", help="the maximum number of rows per source concept (default: 1)"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="the minimum confidence of a row; 0 lists the best candidates of every source concept (default: 0.5)",
    )
    add_stated_option(parser)
    add_model_options(parser)
    add_read_options(parser, "SOURCE_VOCABULARY")
    add_target_options(parser)


def add_target_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that read the target vocabulary and that turn ids into IRIs. `apply` has them too."""
    add_prefixed_read_options(parser, "target", accepts_vocabulary=True)
    parser.add_argument(
        "--target-language",
        metavar="TAG",
        help="the same as --language, for the target (default: the source's language if the target has it)",
    )
    parser.add_argument("--target-stated", metavar="RELATION", help="the same as --stated, for the target")
    for side in ("source", "target"):
        parser.add_argument(
            f"--{side}-namespace",
            metavar="IRI",
            help=f"the IRI that precedes the {side}'s ids in SSSOM and RDF, if they are not IRIs themselves",
        )


def _run_match(output: str = "-", **options: Any) -> None:
    hf_lrc.match_vocabularies(output=output, **options)
