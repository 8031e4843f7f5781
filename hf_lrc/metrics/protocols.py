"""The scoring protocols of datasets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScoringProtocol:
    """A variant of the weighted F1 score.

    Attributes:
        name: The key of the score in evaluation results.
        ignore_labels: Classes to exclude from the average. Their rows still count as false positives of other classes.
        drop_labels: Gold labels whose rows are removed before scoring.
    """

    name: str = "f1"
    ignore_labels: tuple[str, ...] = ()
    drop_labels: tuple[str, ...] = ()
