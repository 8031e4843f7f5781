"""The description of a row that the page's script reads. The script knows no command and no column of a command."""

from typing import Literal, NamedTuple


class Action(NamedTuple):
    """A change that the user can accept for a row.

    Attributes:
        label: The start of the change's description, such as "Move to".
        argument: What follows `label`: a `parent` or a `concept` that is chosen in the tree, a `text` that is typed,
            the row's `fixed` text, or nothing.
        cells: The (column, value) pairs that are written if the user changed the action or its argument. The values
            `$text`, `$label`, `$id`, `$path` and `$reference` stand for the argument.
    """

    label: str
    argument: Literal["parent", "concept", "text", "fixed", ""] = ""
    cells: tuple[tuple[str, str], ...] = ()


class Layout(NamedTuple):
    """The parts of the page that many rows share.

    Attributes:
        actions: The changes that the user can choose from.
        left_heading: The heading of the tree of the first vocabulary. "" hides the tree.
        right_heading: The heading of the tree of the last vocabulary, in which an argument is chosen. "" hides it.
        rejection_unlinks: Whether rejecting the row removes the link from `subject` to `parent`.
    """

    actions: tuple[Action, ...] = ()
    left_heading: str = ""
    right_heading: str = ""
    rejection_unlinks: bool = False


class RowView(NamedTuple):
    """One row of the page. Concepts are indices from `ConceptTree`.

    Attributes:
        context: The text after `title`, such as "under Tools".
        tags: The values of the finding filter that match the row.
        action: The proposed change, which is one of `layout.actions`, or None if there is none.
        text: The argument of a `text` or `fixed` action.
        subject: The concept that the row is about, in the first vocabulary.
        parent: The parent of `subject` in the link that the row is about.
        concept: The argument of a `parent` or `concept` action, or the other concept of the row, in the last
            vocabulary.
        group: Rows with the same key are alternatives, of which a user normally accepts one.
        pair: Rows with the same key state the same change, and share their decision.
        warning: A reason why `apply` may reject the row.
    """

    title: str
    layout: Layout
    context: str = ""
    tags: tuple[str, ...] = ()
    action: Action | None = None
    text: str = ""
    subject: int | None = None
    parent: int | None = None
    concept: int | None = None
    group: str = ""
    pair: tuple[str, ...] = ()
    warning: str = ""
