"""Prevents a command from replacing a file that holds the user's work.

A table cannot show whether someone edited it, so each command records a checksum of the files that it writes. An
existing file is replaced only if the same command wrote it and it is unchanged. The records contain only hashes.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hf_lrc.errors import InputError


class OverwriteGuard:
    """Checks `paths` on construction, before any slow work, and again when they are written.

    Args:
        command: The name of the command that writes the files.
        paths: The output files. None and `-` are ignored.
        overwrite: Whether any existing file may be replaced.

    Raises:
        InputError: If a path holds content that `command` did not write.
    """

    def __init__(self, command: str, paths: Iterable[str | os.PathLike[str] | None], overwrite: bool) -> None:
        self._command, self._overwrite = command, overwrite
        self._paths = [Path(path) for path in paths if path and str(path) != "-"]
        self._check_paths()

    @contextmanager
    def record_writes(self) -> Iterator[None]:
        """Wrap the code that writes the files."""
        self._check_paths()
        yield
        for path in self._paths:
            # Without a record, the next run asks for --overwrite, so a read-only cache is not an error.
            with suppress(OSError):
                if path.is_file():
                    record_path = self._get_record_path(path)
                    record_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    record_path.write_bytes(_compute_checksum(path))

    def _check_paths(self) -> None:
        for path in () if self._overwrite else self._paths:
            if not path.is_file() or path.stat().st_size == 0:
                continue
            try:
                if self._get_record_path(path).read_bytes() == _compute_checksum(path):
                    continue
                reason = f"has changed since `{self._command}` wrote it"
            except OSError:
                reason = f"is not a recorded output of `{self._command}`"
            raise InputError(
                f"The output {path} exists and {reason}, so it may hold your work. "
                "Choose another --output, or add --overwrite to replace it."
            )

    def _get_record_path(self, path: Path) -> Path:
        from huggingface_hub import constants

        name = hashlib.sha256(os.fsencode(f"{self._command}\0{path.resolve()}")).hexdigest()
        return Path(constants.HF_ASSETS_CACHE) / "hf_lrc" / "outputs" / name


def _compute_checksum(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
