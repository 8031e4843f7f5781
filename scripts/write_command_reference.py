"""Generates docs/commands.md from the argument parser.

    python -m scripts.write_command_reference

The usage lines are formatted here, because argparse's own depend on the terminal width and the Python version.
"""

import argparse
import re
from pathlib import Path

from hf_lrc.cli.parser import build_parser
from hf_lrc.utils.atomic_write import write_text

REFERENCE_PATH = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
_INTRODUCTION = """\
<!-- Generated from hf_lrc/cli/ by `python -m scripts.write_command_reference`. Do not edit. -->

# Commands

`hf-lrc COMMAND --help` prints the same information, and `hf-lrc --version` prints the version.
"""
# A code span, which is left as it is, or an option name, which becomes one.
_CODE_SPAN_OR_OPTION = re.compile(r"(`[^`]*`)|--[a-z][a-z-]*")


def list_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """Return the arguments of `parser` in definition order, without `--help`."""
    actions = parser._actions  # noqa: SLF001 (argparse has no public accessor)
    return [action for action in actions if action.dest != "help"]


def get_command_parsers() -> dict[str, argparse.ArgumentParser]:
    """Return the parser of each command by name."""
    (command_parsers,) = [
        action.choices for action in list_arguments(build_parser()) if action.nargs == argparse.PARSER
    ]
    assert isinstance(command_parsers, dict)
    return command_parsers


def render_command_reference() -> str:
    """Return the Markdown for docs/commands.md: an index, then one section per command."""
    command_parsers = get_command_parsers()
    lines = [_INTRODUCTION, "| Command | Description |", "|---|---|"]
    for name, parser in command_parsers.items():
        lines.append(f"| [`{name}`](#{name}) | {parser.description} |")
    for name, parser in command_parsers.items():
        lines += ["", f"## {name}", "", parser.description or "", "", "```text", _format_usage(parser), "```"]
        lines += ["", "| Argument | Description |", "|---|---|"]
        lines += [_format_argument_row(action) for action in list_arguments(parser)]
    return "\n".join(lines) + "\n"


def _format_usage(parser: argparse.ArgumentParser) -> str:
    """List the positional arguments and the required options, and abbreviate the other options."""
    actions = list_arguments(parser)
    positionals = [action for action in actions if not action.option_strings]
    options = [action for action in actions if action.option_strings]
    parts = [parser.prog, *map(_format_values, positionals)]
    parts += [f"{action.option_strings[0]} {_format_values(action)}" for action in options if action.required]
    if not all(action.required for action in options):
        parts.append("[OPTIONS]")
    return " ".join(parts)


def _format_values(action: argparse.Action) -> str:
    """Return the placeholder for the values of an argument, such as `N [N ...]`. A flag has none."""
    if action.nargs == 0:
        return ""
    placeholder = str(action.metavar or action.dest.upper())
    if action.choices:
        placeholder = "{" + ",".join(action.choices) + "}"
    if action.nargs == argparse.OPTIONAL:
        return f"[{placeholder}]"
    if action.nargs == argparse.ZERO_OR_MORE:
        return f"[{placeholder} ...]"
    if action.nargs == argparse.ONE_OR_MORE:
        return f"{placeholder} [{placeholder} ...]"
    return placeholder


def _format_argument_row(action: argparse.Action) -> str:
    syntax = f"{', '.join(action.option_strings)} {_format_values(action)}".strip()
    description = _CODE_SPAN_OR_OPTION.sub(lambda match: match[1] or f"`{match[0]}`", action.help or "")
    if action.option_strings and action.required:
        description += " (required)"
    cells = [cell.replace("|", r"\|") for cell in (f"`{syntax}`", description)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    write_text(REFERENCE_PATH, render_command_reference())


if __name__ == "__main__":
    main()
