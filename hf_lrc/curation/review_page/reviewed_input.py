"""A vocabulary on the review page, with the arguments that read it again."""

import os
from dataclasses import asdict, dataclass

from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.vocabulary.types import Vocabulary


@dataclass(frozen=True)
class ReviewedInput:
    """A vocabulary that a command read or built. The other fields appear in the `apply` command on the page.

    Attributes:
        source: The user's argument: a path, or any in-memory data.
        options: The options that `source` was read with.
        language: The user's `language` option.
        stated: The user's `stated` option.
    """

    vocabulary: Vocabulary
    source: object = None
    options: ReadOptions = ReadOptions()
    language: str | None = None
    stated: str | None = None

    @property
    def path(self) -> str | None:
        """The file or directory that was read, or None for stdin and in-memory data."""
        if isinstance(self.source, str | os.PathLike) and str(self.source) != "-":
            return os.fspath(self.source)
        return None

    def list_read_arguments(self, prefix: str = "") -> list[str]:
        """Return the command-line options that read `source` in the same way, with `prefix` in their names."""
        arguments = []
        for name, value in (asdict(self.options) | {"language": self.language, "stated": self.stated}).items():
            option = prefix + name.replace("_", "-")
            if isinstance(value, bool):
                arguments.append(f"--{option}" if value else f"--no-{option}")
            elif isinstance(value, str):
                arguments.append(f"--{option}={value}")
            elif value is not None:
                arguments.append(f"--{option}={','.join(map(str, value))}")
        return arguments
