"""Output path validation, and atomic file writes."""

import io
import json
import math
import os
import re
import stat
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from hf_lrc.errors import HfLrcError, InputError, WriteError, format_error_summary
from hf_lrc.utils.compression import open_bytes

PathLike = str | os.PathLike[str]
# safetensors, torch, pyarrow and XlsxWriter report a failed write with exception types other than OSError.
_WRITE_FAILURE_PATTERN = re.compile(
    r"os error \d+|errno \d+|No space left|file write failed|unexpected pos|iostream", re.IGNORECASE
)


def check_output_paths(*, reads: Iterable[object] = (), writes: Iterable[PathLike | None] = ()) -> None:
    """Check, before the work starts, that each output is writable and is not also an input.

    Args:
        reads: The inputs. `-` is standard input. A value that is not a path, such as a data frame, is skipped.
        writes: The output paths. `-` is standard output, and None is skipped.

    Raises:
        InputError: If an output is one of the inputs, is a directory, or has a file as a parent.
        WriteError: If an output or its directory is read-only.
    """
    input_files = []
    for input_path in reads:
        if input_stat := _stat_regular_file(input_path, sys.stdin):
            input_files.append((input_path, input_stat))

    for output_path in filter(None, writes):
        is_stdout = str(output_path) == "-"
        output_stat = _stat_regular_file(output_path, sys.stdout)
        for input_path, input_stat in input_files:
            if output_stat and os.path.samestat(input_stat, output_stat):
                output_name = "Standard output" if is_stdout else f"The output {output_path}"
                raise InputError(
                    f"{output_name} is the input {input_path}, which would be overwritten. Choose another output."
                )
        if not is_stdout:
            _check_writable(Path(output_path))


def check_empty_directory(path: PathLike) -> None:
    """Check that `path` is a writable directory that is empty or does not exist yet.

    Raises:
        InputError: If `path` is a file or a non-empty directory.
        WriteError: If `path` is read-only.
    """
    directory = Path(path)
    if directory.is_file() or (directory.is_dir() and any(directory.iterdir())):
        raise InputError(f"Expected a new or an empty directory, but {directory} is neither. Choose another output.")
    check_output_paths(writes=[directory / "README.md"])


def _stat_regular_file(path: object, standard_stream: TextIO) -> os.stat_result | None:
    """Return the status of `path`, or of `standard_stream` for `-`. Return None unless it is a regular file."""
    if not isinstance(path, str | os.PathLike):
        return None
    with suppress(OSError, ValueError, AttributeError, io.UnsupportedOperation):
        # Resolve the path as `atomic_write` does, so that `missing/../file` is recognized as `file`.
        file_stat = os.fstat(standard_stream.fileno()) if str(path) == "-" else Path(path).resolve().stat()
        return file_stat if stat.S_ISREG(file_stat.st_mode) else None
    return None


def _check_writable(path: Path) -> None:
    if _is_special_file(path):
        return
    target_path = path.resolve()
    if target_path.is_dir():
        raise InputError(f"Expected a file name to write to, but {path} is a directory. Choose another output.")
    existing_parent = next(parent for parent in target_path.parents if parent.exists())
    if not existing_parent.is_dir():
        raise InputError(
            f"Cannot write {path}, because {existing_parent} is a file and not a directory. Choose another output."
        )
    for checked_path in (target_path, existing_parent):
        if checked_path.exists() and _is_read_only(checked_path):
            raise WriteError(f"Cannot write {path}, because {checked_path} is read-only. Choose another output.")


def _is_read_only(path: Path) -> bool:
    # Check the mode bits too, because `os.access` allows root to write anywhere.
    return not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222)


def _is_special_file(path: Path) -> bool:
    """Return whether `path` is a pipe, a socket or a device."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def wrap_write_errors(path: PathLike) -> Iterator[None]:
    """Convert any library's failure to write `path` to a `WriteError`. Other exceptions propagate unchanged."""
    try:
        yield
    except (HfLrcError, BrokenPipeError):
        raise
    except Exception as error:
        if not isinstance(error, OSError) and not _WRITE_FAILURE_PATTERN.search(str(error)):
            raise
        cause = format_error_summary(getattr(error, "strerror", None) or error, 200)
        raise WriteError(f"Could not write {path} ({cause}). Free some space, or choose another output.") from error


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the `with` block raises no exception.

    A pipe or a device must not be replaced, so for those `path` itself is yielded.

    Raises:
        InputError: If `path` is a directory, or has a file as a parent.
        WriteError: If `path` is read-only, or the write fails.
    """
    _check_writable(Path(path))
    with wrap_write_errors(path):
        if _is_special_file(Path(path)):
            yield Path(path)
            return
        target_path = Path(path).resolve()
        target_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = target_path.with_name(f".{uuid.uuid4().hex}{target_path.suffix}")
        try:
            if target_path.exists():
                temporary_path.touch(mode=target_path.stat().st_mode & 0o777)  # A private file stays private.
            yield temporary_path
            temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` atomically as UTF-8, compressed if `path` ends in .gz, .bz2 or .xz."""
    with atomic_write(path) as temporary_path, open_bytes(temporary_path, "wb") as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_json(path: PathLike, value: object) -> None:
    """Write `value` atomically as indented JSON."""
    write_text(path, serialize_json(value, indent=2) + "\n")


def serialize_json(value: object, indent: int | None = None) -> str:
    """Serialize `value` as strict JSON. NaN and infinity become null, and unsupported types become strings."""
    return json.dumps(_replace_non_finite(value), indent=indent, ensure_ascii=False, default=str)


def _replace_non_finite(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    return value
