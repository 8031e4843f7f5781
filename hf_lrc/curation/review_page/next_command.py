"""The shell command that takes the CSV file of a review page."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from hf_lrc.curation.review_page.reviewed_input import ReviewedInput


def format_next_command(command: str, inputs: Sequence[ReviewedInput], csv_name: str) -> str:
    """Return the command line for a review of `command`. A name in capitals stands for a file that is not known."""
    csv_argument = _format_path(csv_name)
    if command == "build":
        arguments = ["build", csv_argument, "--output", "vocabulary.ttl"]
    elif command == "match":
        source, target = inputs
        arguments = ["apply", _format_path(source.path or "SOURCE"), csv_argument, *source.list_read_arguments()]
        if target.path:
            arguments += ["--target", _format_path(target.path), *target.list_read_arguments("target-")]
        arguments += ["--output", "mappings.sssom.tsv"]
    elif inputs and (path := inputs[-1].path):
        arguments = ["apply", _format_path(path), csv_argument, *inputs[-1].list_read_arguments()]
        arguments += ["--output", f"new-{Path(path).absolute().name}"]
    else:
        arguments = ["apply", "VOCABULARY", csv_argument, "--output", "NEW_VOCABULARY"]
    return shlex.join(["hf-lrc", *arguments])


def _format_path(path: str) -> str:
    """Keep `path` from being parsed as an option."""
    return f"./{path}" if path.startswith("-") else path
