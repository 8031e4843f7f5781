"""Checks and writes the `output` of `audit`, `place`, `suggest`, `match` and `build`: a table or the review page."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

from hf_lrc.curation.review_page.api import PAGE_EXTENSION, check_page_size, write_review_page
from hf_lrc.curation.review_page.reviewed_input import ReviewedInput
from hf_lrc.tables.text_file import get_extension
from hf_lrc.tables.writers import check_table_output, write_table
from hf_lrc.utils.atomic_write import PathLike
from hf_lrc.utils.overwrite import OverwriteGuard

__all__ = ["ReviewOutput", "ReviewedInput"]

_PARQUET_TYPES = {
    **dict.fromkeys(("rank", "query_count"), "int64"),
    **dict.fromkeys(("doubt", "score", "confidence"), "float64"),
}


class ReviewOutput:
    """The output of a curation command. It is checked on construction, before any slow work.

    Args:
        command: The name of the command.
        output: A table, an `.html` file for the review page, `-` for stdout, or None for no output.
        overwrite: Replace `output` even if it is not an unchanged output of `command`.
        reads: The input files, which must not be overwritten.
        other_extensions: The extensions of formats that the command writes itself, inside `record_writes`.

    Attributes:
        extension: The extension of `output` in lower case, or "" if it is not a file.

    Raises:
        InputError: If the extension is unsupported, or `output` is an input or may hold the user's work.
        WriteError: If `output` is read-only.
    """

    def __init__(
        self,
        command: str,
        output: PathLike | None,
        overwrite: bool,
        reads: Iterable[object] = (),
        other_extensions: Sequence[str] = (),
    ) -> None:
        self._command = command
        self._output = output
        self._other_extensions = (PAGE_EXTENSION, *other_extensions)
        self.extension = "" if output is None else get_extension(output)
        check_table_output(output, reads, other_extensions=self._other_extensions)
        self._overwrite_guard = OverwriteGuard(command, [output], overwrite)

    def check_row_count(self, row_count: int) -> None:
        """Raise `InputError` if the output format cannot hold `row_count` rows."""
        check_table_output(self._output, rows=row_count, other_extensions=self._other_extensions)
        if self.extension == PAGE_EXTENSION:
            check_page_size(row_count, "rows")

    def record_writes(self) -> AbstractContextManager[None]:
        """Wrap the code that writes one of `other_extensions`, so that the next run may replace the file."""
        return self._overwrite_guard.record_writes()

    def write_rows(
        self, columns: Sequence[str], rows: Sequence[Mapping[str, object]], inputs: Sequence[ReviewedInput]
    ) -> None:
        """Write the table or the page. Do nothing if there is no output.

        Args:
            columns: The column names, in order.
            rows: One mapping for each row, with `columns` as keys.
            inputs: The vocabularies that the page shows: the source and the target for `match`, those that were
                given (0 to 2) for `suggest`, and one for the other commands.
        """
        if self._output is None:
            return
        self.check_row_count(len(rows))
        with self.record_writes():
            if self.extension == PAGE_EXTENSION:
                write_review_page(self._output, self._command, columns, rows, inputs)
            else:
                write_table(self._output, columns, ([row[name] for name in columns] for row in rows), _PARQUET_TYPES)
