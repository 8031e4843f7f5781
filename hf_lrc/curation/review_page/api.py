"""Writes the review page: the template, with the stylesheet, the script and the data inline."""

import base64
import hashlib
import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from hf_lrc.curation.review_page.command_views import ROW_DESCRIBERS
from hf_lrc.curation.review_page.concept_tree import ConceptTree
from hf_lrc.curation.review_page.next_command import format_next_command
from hf_lrc.curation.review_page.reviewed_input import ReviewedInput
from hf_lrc.curation.review_page.row_view import Layout, RowView
from hf_lrc.errors import InputError
from hf_lrc.tables.cells import format_cell
from hf_lrc.utils.atomic_write import PathLike, write_text

PAGE_EXTENSION = ".html"
# A list of this many items stays below the maximum height of an element in Firefox, which is 17 million pixels.
MAX_PAGE_ITEMS = 300_000
SCORE_COLUMNS = ("doubt", "score", "confidence")


def check_page_size(count: int, noun: str) -> None:
    """Raise `InputError` if `count` rows or concepts are more than `MAX_PAGE_ITEMS`."""
    if count > MAX_PAGE_ITEMS:
        raise InputError(
            f"A review page is limited to {MAX_PAGE_ITEMS:,} {noun}, but there are {count:,}. Write CSV instead."
        )


def write_review_page(
    output: PathLike,
    command: str,
    columns: Sequence[str],
    rows: Sequence[Mapping[str, object]],
    inputs: Sequence[ReviewedInput],
) -> None:
    """Write the page for the `rows` of `command` atomically. See `ReviewOutput.write_rows` for the arguments."""
    check_page_size(len(rows), "rows")
    for reviewed_input in inputs:
        check_page_size(len(reviewed_input.vocabulary.names), "concepts")
    trees = [ConceptTree(reviewed_input) for reviewed_input in inputs]
    cell_rows = [{name: format_cell(row[name]) for name in columns} for row in rows]
    csv_name = f"{Path(output).stem}-decisions.csv"
    score_column = next(name for name in columns if name in SCORE_COLUMNS)
    data = {
        "csvName": csv_name,
        "columns": columns,
        "scoreColumn": score_column,
        "cells": [list(cells.values()) for cells in cell_rows],
        **_serialize_views(ROW_DESCRIBERS[command](cells, trees) for cells in cell_rows),
        "vocabularies": [tree.serialize() for tree in trees],
    }
    # Without `<`, no label can close the script element or open a comment in it.
    data_json = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    script, stylesheet = _read_resource("page.js"), _read_resource("page.css")
    page = jinja2.Template(_read_resource("page.html.jinja"), autoescape=True).render(
        command=command,
        vocabulary_names=" → ".join(filter(None, (tree.name for tree in trees))),
        score_column=score_column,
        next_command=format_next_command(command, inputs, csv_name),
        data_json=data_json,
        review_id=_compute_hash(data_json),
        script=script,
        script_hash=_compute_hash(script),
        stylesheet=stylesheet,
        stylesheet_hash=_compute_hash(stylesheet),
    )
    write_text(output, page)


def _serialize_views(views: Iterable[RowView]) -> dict[str, object]:
    """Return `rows` without their empty fields, and the distinct `layouts`. Layouts and keys become indices."""
    layout_indices: dict[Layout, int] = {}
    key_indices: dict[Hashable, int] = {}
    rows = []
    for view in views:
        row = {name: value for name, value in view._asdict().items() if value not in (None, "", ())}
        row["layout"] = layout_indices.setdefault(view.layout, len(layout_indices))
        if view.action:
            row["action"] = view.layout.actions.index(view.action)
        for name in ("group", "pair"):
            if name in row:
                row[name] = key_indices.setdefault(row[name], len(key_indices))
        rows.append(row)
    layouts = [
        layout._asdict() | {"actions": [action._asdict() for action in layout.actions]} for layout in layout_indices
    ]
    return {"rows": rows, "layouts": layouts}


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _compute_hash(text: str) -> str:
    """Return the SHA-256 of `text` in base64, as a Content Security Policy requires."""
    return base64.b64encode(hashlib.sha256(text.encode(errors="backslashreplace")).digest()).decode()
