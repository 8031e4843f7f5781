"""The interface of a syntax-specific patcher."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hf_lrc.vocabulary.formats.rdf.terms import Statement, Term


class PatchError(Exception):
    """The text cannot be patched. The message gives the cause, as a clause."""


@dataclass
class DocumentChanges:
    """Changes in terms of a document's own statements and blank nodes.

    Attributes:
        replaced: The new object of a statement.
        added: The new statements of each `(subject, graph)`, except those about new blank nodes.
        new_blank_nodes: The statements about each new blank node, which is written where it is the object.
        last_concepts: The concept after which new subjects are written, for each graph.
    """

    removed: set[Statement] = field(default_factory=set)
    replaced: dict[Statement, Term] = field(default_factory=dict)
    added: dict[tuple[str, str], list[Statement]] = field(default_factory=dict)
    new_blank_nodes: dict[Term, list[Statement]] = field(default_factory=dict)
    last_concepts: dict[str, str] = field(default_factory=dict)


class DocumentPatcher(ABC):
    """Parses a text with positions on construction, and patches it once.

    Attributes:
        statements: The statements of the text. A blank node is `_:label:NAME` if the text labels it.
    """

    statements: list[Statement]

    def __init__(self, text: str, encoding: str) -> None:
        self.text, self.encoding = text, encoding
        match = re.search(r"\r\n|\r|\n", text)
        self.newline = match[0] if match else "\n"

    @abstractmethod
    def apply_changes(self, changes: DocumentChanges) -> str:
        """Return the patched text."""

    def can_encode(self, text: str) -> bool:
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return True


LABELED_NODE_PREFIX = "_:label:"
ANONYMOUS_NODE_PREFIX = "_:anonymous:"


def get_blank_node_label(node: str) -> str:
    if not node.startswith(LABELED_NODE_PREFIX):
        raise PatchError("a new statement would have to refer to a blank node that has no label")
    return node.removeprefix(LABELED_NODE_PREFIX)


def group_by_predicate(statements: Iterable[Statement], order: Iterable[str] = ()) -> dict[str, list[Statement]]:
    """Group `statements`. The predicates in `order` come first, in that order."""
    groups: dict[str, list[Statement]] = {predicate: [] for predicate in order}
    for statement in statements:
        groups.setdefault(statement.predicate, []).append(statement)
    return {predicate: group for predicate, group in groups.items() if group}


def iter_anonymous_nodes() -> Iterator[str]:
    """Return distinct identifiers for the blank nodes of one document that have no label."""
    return (f"{ANONYMOUS_NODE_PREFIX}{number}" for number in itertools.count())
