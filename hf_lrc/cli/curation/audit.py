"""The `audit` command."""

import sys
from collections.abc import Sequence
from typing import Any

import hf_lrc
from hf_lrc.cli.curation.options import add_model_options, add_stated_option
from hf_lrc.cli.shared_options import Subparsers, add_command, add_output_file_options, add_read_options


def add_audit_command(subparsers: Subparsers) -> None:
    """Add `audit`."""
    parser = add_command(subparsers, "audit", _run_audit, "Find errors in a vocabulary and suggest fixes.")
    parser.add_argument(
        "path",
        metavar="VOCABULARY",
        help="the file to check: a thesaurus, an ontology, a category list, synonym rules or labeled pairs",
    )
    add_output_file_options(
        parser,
        "the table to write all rows to, or NAME.html for the review page (default: TSV on stdout, or only a summary "
        "if stdout is a terminal)",
    )
    add_model_options(parser)
    add_stated_option(parser)
    parser.add_argument(
        "--certain-only",
        action="store_true",
        help="run only the checks that need no model, such as cycle detection",
    )
    parser.add_argument(
        "--list-all",
        action="store_true",
        help="list every occurrence of a finding, even if it occurs throughout the vocabulary",
    )
    parser.add_argument(
        "--fail-on",
        action="append",
        metavar="FINDING,...",
        help="exit with code 1 if there is a finding of one of these types, such as `cycle`; `fault` matches every "
        "finding of error severity",
    )
    add_read_options(parser, "VOCABULARY")


def _run_audit(fail_on: Sequence[str] = (), **options: Any) -> int:
    from hf_lrc.curation.audit.summary import count_findings, format_audit_summary, parse_fail_on

    fatal_finding_types = parse_fail_on(fail_on, options.get("certain_only", False))
    if not sys.stdout.isatty():
        options.setdefault("output", "-")
    rows = hf_lrc.audit(**options)
    if "output" in options:
        print(format_audit_summary(rows), file=sys.stderr)
    else:
        print(format_audit_summary(rows))
        print("To review every row, add --output review.xlsx.", file=sys.stderr)
    failures = [finding_type for finding_type in count_findings(rows) if finding_type in fatal_finding_types]
    if failures:
        print(f"hf-lrc: the audit fails on {', '.join(failures)}.", file=sys.stderr)
        return 1
    return 0
