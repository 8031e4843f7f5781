"""The text summary of an audit, and the `--fail-on` option."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from hf_lrc.curation.audit.findings import ERROR_FINDINGS, FINDINGS, LABEL_FINDINGS, PREDICTED_FINDINGS
from hf_lrc.curation.concept_lookup import REMOVE, REVERSE
from hf_lrc.errors import InputError

# A row that `audit` returns. The type of a value depends on its column.
AuditRow = Mapping[str, Any]

# The value of `--fail-on` that stands for all `ERROR_FINDINGS`.
_ALL_ERRORS = "fault"
_MAX_LISTED_ROWS = 10
_LINE_WIDTH = 120


def parse_fail_on(values: Sequence[str], certain_only: bool) -> set[str]:
    """Parse the values of `--fail-on`.

    Args:
        values: Comma-separated names of findings. `fault` stands for all `ERROR_FINDINGS`.
        certain_only: Whether the audit runs without a model.

    Returns:
        The names of the findings that make the command fail.

    Raises:
        InputError: If a name is unknown, or needs a model although `certain_only` is set. It could never occur.
    """
    names: set[str] = set()
    for value in values:
        names.update(name.strip() for name in value.split(","))
    for name in sorted(names):
        if name != _ALL_ERRORS and name not in FINDINGS:
            raise InputError(
                f"Expected --fail-on to be {_ALL_ERRORS} or one of {', '.join(FINDINGS)}, but got {name!r:.60}."
            )
        if certain_only and name in PREDICTED_FINDINGS:
            raise InputError(
                f"--fail-on {name} requires a model, but --certain-only loads none. Remove --certain-only."
            )
    if _ALL_ERRORS in names:
        names.update(ERROR_FINDINGS)
    return names


def count_findings(rows: Sequence[AuditRow]) -> dict[str, int]:
    """Return the number of rows with each finding that occurs, by descending severity."""
    counts: Counter[str] = Counter()
    for row in rows:
        counts.update(_list_finding_kinds(row))
    return {kind: counts[kind] for kind in FINDINGS if counts[kind]}


def format_audit_summary(rows: Sequence[AuditRow]) -> str:
    """Return the count of each finding, the first ten rows with a finding, and the warnings reported only once."""
    flagged_rows = [row for row in rows if row["finding"]]
    scored_rows = [row for row in flagged_rows if row["doubt"] is not None]
    counts = ", ".join(f"{kind} {count:,}" for kind, count in count_findings(scored_rows).items())
    lines = [textwrap.fill(f"Findings: {counts or 'none'}.", _LINE_WIDTH, break_on_hyphens=False)]
    for row in scored_rows[:_MAX_LISTED_ROWS]:
        lines += _format_row(row)
    if len(scored_rows) > _MAX_LISTED_ROWS:
        lines.append(f"... and {len(scored_rows) - _MAX_LISTED_ROWS:,} more.")
    lines += [f"{row['finding']}: {row['note']}" for row in flagged_rows if row["doubt"] is None]
    return _replace_control_characters("\n".join(lines))


def _list_finding_kinds(row: AuditRow) -> list[str]:
    return row["finding"].split(", ")


def _format_row(row: AuditRow) -> list[str]:
    separator = " under " if row["stated"] == "broader" else " / "
    terms = separator.join(term for term in (row["source"], row["target"]) if term)
    lines = [f"{row['doubt']:.2f}  {row['finding']}: {terms} ({row['where']})"]
    details = ". ".join(text for text in (row["note"], _format_suggestion(row)) if text)
    if details:
        lines.append(f"      {details}")
    return lines


def _format_suggestion(row: AuditRow) -> str:
    suggestion = row["suggestion"]
    if not suggestion:
        return ""
    if suggestion in (REMOVE, REVERSE):
        return f"Suggestion: {suggestion}"
    if row["stated"] != "broader" and LABEL_FINDINGS.intersection(_list_finding_kinds(row)):
        return f"Suggestion: change the label to {suggestion!r}"
    return f"Suggestion: move it under {suggestion}"


def _replace_control_characters(text: str) -> str:
    """Keep a label's control characters from reaching the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)
