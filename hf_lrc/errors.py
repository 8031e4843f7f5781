"""User-facing exceptions. The command line prints their messages without a traceback."""


class HfLrcError(Exception):
    """The base class of every exception that this package raises deliberately.

    Example:
        >>> import hf_lrc
        >>> try:
        ...     hf_lrc.ready_model("huge")
        ... except hf_lrc.HfLrcError as error:
        ...     print(type(error).__name__)
        InputError
    """


class InputError(HfLrcError, ValueError):
    """An argument, a term or an input file is invalid.

    Example:
        >>> import hf_lrc
        >>> try:
        ...     hf_lrc.ready_model("huge")
        ... except hf_lrc.InputError as error:
        ...     print(error)
        Expected one of the pretrained models base, large, multilingual, but got 'huge'.
    """


class TermError(InputError):
    """A pair cannot be scored, because one of its terms is invalid.

    Args:
        reason: The error message, without the row number.
        row: The pair's row number, starting at 1, if it is known.
    """

    def __init__(self, reason: str, row: int | None = None) -> None:
        super().__init__(reason if row is None else f"Row {row}: {reason}")
        self.reason = reason
        self.row = row


class ModelError(HfLrcError):
    """A model is missing, corrupt or unsupported.

    This is not an `OSError` or a `ValueError`, because `pipeline()` retries on those and nests their tracebacks.

    Example:
        >>> import hf_lrc
        >>> try:
        ...     hf_lrc.LexicalRelationModel.from_pretrained("./no/such/directory")
        ... except hf_lrc.ModelError:
        ...     print("The model could not be loaded.")
        The model could not be loaded.
    """


class TransferError(HfLrcError):
    """A download or an upload failed.

    Example:
        >>> import hf_lrc
        >>> try:  # doctest: +SKIP
        ...     hf_lrc.push("runs/my-model", "user/my-model")
        ... except hf_lrc.TransferError as error:
        ...     print(error)
    """


class WriteError(HfLrcError, OSError):
    """A file could not be written, for example because the disk is full or the directory is read-only.

    Example:
        >>> import hf_lrc
        >>> try:  # doctest: +SKIP
        ...     hf_lrc.predict_file("pairs.tsv", output="/read-only/predictions.tsv")
        ... except hf_lrc.WriteError as error:
        ...     print(error)
    """


class CollapseError(HfLrcError):
    """Training produced a model that predicts the same label for every pair.

    Example:
        >>> import hf_lrc
        >>> try:  # doctest: +SKIP
        ...     hf_lrc.train("pairs.tsv", output_dir="runs/my-model", learning_rate=1.0)
        ... except hf_lrc.CollapseError as error:
        ...     print(error)
    """


def format_error_summary(cause: object, max_length: int) -> str:
    """Return the message of `cause` as one line of at most `max_length` characters, to quote in another message."""
    return " ".join(str(cause).split())[:max_length]
