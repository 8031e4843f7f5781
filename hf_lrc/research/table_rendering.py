"""Renders the tables of `report` as Markdown or LaTeX."""

from typing import NamedTuple

from hf_lrc.utils.escaping import escape_latex, escape_markdown

_LEFT_ALIGNED_COLUMN_COUNT = 3


class Cell(NamedTuple):
    """A table cell. Its text is not escaped yet."""

    text: str
    is_bold: bool = False


def render_markdown_table(title: str, rows: list[list[Cell]]) -> str:
    """Return a heading and a table whose header is the first of `rows`."""
    header, *body = map(_render_markdown_row, rows)
    separator = "|" + "---|" * len(rows[0])
    return "\n".join([f"### {escape_markdown(title)}", "", header, separator, *body, ""])


def render_latex_table(title: str, rows: list[list[Cell]]) -> str:
    """Return a `table*` environment with a caption, whose header is the first of `rows`."""
    header, *body = map(_render_latex_row, rows)
    alignments = ("l" * _LEFT_ALIGNED_COLUMN_COUNT).ljust(len(rows[0]), "r")
    lines = [
        r"\begin{table*}",
        r"\centering\scriptsize",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\hline",
        header,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{escape_latex(title)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _render_markdown_row(row: list[Cell]) -> str:
    texts = [f"**{cell.text}**" if cell.is_bold else escape_markdown(cell.text) for cell in row]
    return "| " + " | ".join(texts) + " |"


def _render_latex_row(row: list[Cell]) -> str:
    texts = [rf"\textbf{{{escape_latex(cell.text)}}}" if cell.is_bold else escape_latex(cell.text) for cell in row]
    return " & ".join(texts) + r" \\"
