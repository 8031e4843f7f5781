"""Assembles the argument parser from the modules that define the commands.

The command line uses argparse because options such as `--seeds 0 1 2` take several values, which click cannot parse.
"""

import argparse

from hf_lrc.cli.curation.apply import add_apply_command
from hf_lrc.cli.curation.audit import add_audit_command
from hf_lrc.cli.curation.build import add_build_command
from hf_lrc.cli.curation.match import add_match_command
from hf_lrc.cli.curation.place import add_place_command
from hf_lrc.cli.curation.suggest import add_suggest_command
from hf_lrc.cli.hub_commands import add_hub_commands
from hf_lrc.cli.model_commands import add_model_commands
from hf_lrc.cli.research_commands import add_research_commands
from hf_lrc.version import __version__


def build_parser() -> argparse.ArgumentParser:
    """Build the parser. Its result has `handler`, the command's function, and that function's keyword arguments."""
    parser = argparse.ArgumentParser(
        prog="hf-lrc",
        description="Classify the relation between two terms (synonym, hypernym, antonym and others), train such "
        "classifiers, and use them to maintain thesauri, taxonomies and synonym files.",
        epilog="Run `hf-lrc COMMAND --help` for the arguments of a command.",
    )
    parser.add_argument("--version", action="version", version=__version__, help="print the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", help="the command to run")
    add_model_commands(subparsers)
    add_research_commands(subparsers)
    add_place_command(subparsers)
    add_suggest_command(subparsers)
    add_audit_command(subparsers)
    add_match_command(subparsers)
    add_build_command(subparsers)
    add_apply_command(subparsers)
    add_hub_commands(subparsers)
    return parser
