"""Draws the rows of a hierarchy as a tree, for a terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

MAX_TREE_LINES = 300


def format_tree(rows: Sequence[Mapping[str, Any]], max_line_count: int = MAX_TREE_LINES) -> str:
    """Return a line for each concept in `rows`, the result of `build_hierarchy`, with its synonyms and its score."""
    synonyms = defaultdict(list)
    for row in rows:
        synonyms[row["synonym_of"]].append(row["term"])
    concept_rows = [row for row in rows if not row["synonym_of"]]
    last_children = {row["parent"]: row["term"] for row in concept_rows}
    child_prefixes: dict[str, str] = {}
    lines = []
    for row in concept_rows[:max_line_count]:
        term, parent = row["term"], row["parent"]
        branch, indentation = ("└── ", "    ") if last_children[parent] == term else ("├── ", "│   ")
        child_prefixes[term] = child_prefixes[parent] + indentation if parent else ""
        line = _escape_controls(" = ".join([term, *synonyms[term]]))
        if parent:
            line = child_prefixes[parent] + branch + line
        lines.append(line if row["score"] is None else f"{line}  {row['score']:.2f}")
    if len(concept_rows) > max_line_count:
        omitted_count = len(concept_rows) - max_line_count
        lines.append(f"... and {omitted_count:,} more concepts. `--output NAME.html` shows all.")
    return "\n".join(lines)


def _escape_controls(text: str) -> str:
    """Escape the characters that a terminal would execute or hide."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
