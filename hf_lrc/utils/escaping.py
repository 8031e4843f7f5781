"""Escaping of user text for Markdown and LaTeX."""

import re

_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]|#~!$]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore starts or ends emphasis, except inside a word.
    r"|:(?=//)"  # A URL would become a link.
)
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
}


def escape_markdown(text: object) -> str:
    """Return `text` as one line with Markdown and HTML syntax escaped, for a table cell or a paragraph."""
    line = " ".join(str(text).split())
    line = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_latex(text: str) -> str:
    """Return `text` as one line with LaTeX's special characters escaped."""
    line = " ".join(text.split())
    return "".join(_LATEX_ESCAPES.get(character, character) for character in line)
