"""The `apply` command."""

import sys
from typing import Any

import hf_lrc
from hf_lrc.cli.curation.match import add_target_options
from hf_lrc.cli.curation.options import add_stated_option
from hf_lrc.cli.shared_options import Subparsers, add_command, add_output_file_options, add_read_options


def add_apply_command(subparsers: Subparsers) -> None:
    """Add `apply`."""
    summary = "Write a copy of a vocabulary with the accepted rows of a review applied."
    parser = add_command(subparsers, "apply", _run_apply, summary)
    parser.add_argument(
        "vocabulary", metavar="VOCABULARY", help="the vocabulary that was reviewed; it is never modified"
    )
    parser.add_argument(
        "reviewed",
        metavar="REVIEWED",
        help="the output of audit, place, suggest or match, with `yes` in the `accept` column of each row to apply",
    )
    add_output_file_options(
        parser,
        "the file to write, in the format of VOCABULARY, a .ru file for the edits to RDF as SPARQL Update, or "
        "NAME.sssom.tsv for the mappings of match",
        metavar="NEW_VOCABULARY",
        required=True,
    )
    add_stated_option(parser)
    add_read_options(parser, "VOCABULARY")
    group = parser.add_argument_group("options for reading REVIEWED")
    group.add_argument("--review-encoding", metavar="NAME", help="the same as --encoding, for REVIEWED")
    group.add_argument("--review-sheet", metavar="NAME", help="the same as --sheet, for REVIEWED")
    parser.add_argument(
        "--target",
        metavar="TARGET_VOCABULARY",
        help="the target vocabulary of match, in which each object is checked, or looked up by its label",
    )
    add_target_options(parser)


def _run_apply(**options: Any) -> None:
    changes = hf_lrc.apply(**options)
    for change in changes:
        print(change)
    noun = "change" if len(changes) == 1 else "changes"
    print(f"Wrote {options['output']}, with {len(changes):,} {noun}.", file=sys.stderr)
