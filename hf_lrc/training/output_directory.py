"""Manages a run's output directory: one run uses it at a time, and no run overwrites a file that it did not write."""

import filecmp
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hf_lrc.errors import InputError
from hf_lrc.model.loading import MODEL_FILES
from hf_lrc.model.saving import CARD_FILE
from hf_lrc.utils.atomic_write import check_output_paths, wrap_write_errors

log = logging.getLogger(__name__)

# Subdirectories of the output directory.
HIDDEN_STATES_DIRECTORY = "epochs"
SPLITS_DIRECTORY = "splits"
_WORK_DIRECTORY = "unfinished"
# Files in the work directory. The marker exists once `publish_model` has started to move files.
SETTINGS_FILE = "run.json"
_PUBLISHING_MARKER = "publishing"


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[Path]:
    """Lock `output_directory` for one run.

    Yields:
        The work directory: a subdirectory for checkpoints and other temporary files.

    Raises:
        InputError: If the path is a file, another run has the lock, or training would overwrite a file.
        WriteError: If the directory is not writable.
    """
    if output_directory.is_file():
        raise InputError(f"Expected an output directory, but {output_directory} is a file. Choose another path.")
    check_output_paths(writes=[output_directory / "config.json"])
    with ExitStack() as stack:
        if os.environ.get("RANK", "0") == "0":  # under torchrun, rank 0 holds the lock for all ranks
            stack.enter_context(_hold_lock(output_directory))
        _check_no_conflicting_files(output_directory)
        yield output_directory / _WORK_DIRECTORY


@contextmanager
def _hold_lock(output_directory: Path) -> Iterator[None]:
    is_new_directory = not output_directory.exists()
    lock_path = output_directory / ".training.lock"
    with wrap_write_errors(output_directory), suppress(Timeout):
        lock = FileLock(lock_path)
        lock.acquire(blocking=False)
    if not lock.is_locked:
        raise InputError(
            f"Another run is writing to {output_directory}. Wait for it to finish, or choose another output directory."
        )
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            lock_path.unlink(missing_ok=True)
            if is_new_directory:
                output_directory.rmdir()  # succeeds only if it is empty


def _check_no_conflicting_files(output_directory: Path) -> None:
    if (output_directory / "config.json").exists():
        raise InputError(
            f"{output_directory} already contains a finished model. Choose another output directory, or delete it."
        )
    work_directory = output_directory / _WORK_DIRECTORY
    reserved_names: list[str] = []
    if not (work_directory / _PUBLISHING_MARKER).exists():
        reserved_names += MODEL_FILES
    if not (work_directory / SETTINGS_FILE).exists():  # a new run, not a resumed one
        reserved_names += [CARD_FILE, HIDDEN_STATES_DIRECTORY, SPLITS_DIRECTORY, _WORK_DIRECTORY]
    for name in reserved_names:
        path = output_directory / name
        if path.is_file() or (path.is_dir() and any(path.glob("[!.]*"))):
            raise InputError(f"Training would overwrite {path}. Choose a new or empty output directory.")


def publish_model(staging_directory: Path, work_directory: Path) -> None:
    """Move a saved model from `staging_directory` to the output directory, and delete `work_directory`.

    `config.json` is moved last, because it marks a finished model. If a file of the user's has the same name as a new
    file, the new file gets a numeric suffix.
    """
    marker = work_directory / _PUBLISHING_MARKER
    # If a previous call was interrupted, the model files in the output directory are this run's own.
    replaceable_names = MODEL_FILES if marker.exists() else ()
    marker.touch()
    staged_files = filter(Path.is_file, staging_directory.rglob("*"))
    for staged_file in sorted(staged_files, key=lambda path: path.name == "config.json"):
        destination = work_directory.parent / staged_file.relative_to(staging_directory)
        if staged_file.name not in replaceable_names:
            destination = _resolve_name_conflict(staged_file, destination)
        destination.parent.mkdir(exist_ok=True)
        staged_file.replace(destination)
    shutil.rmtree(work_directory)


def _resolve_name_conflict(staged_file: Path, destination: Path) -> Path:
    """Return `destination`, or NAME-2, NAME-3 and so on if a file with different content exists there."""
    candidate = destination
    suffix_number = 1
    while candidate.exists() and not filecmp.cmp(staged_file, candidate, shallow=False):
        suffix_number += 1
        candidate = destination.with_stem(f"{destination.stem}-{suffix_number}")
    if candidate != destination:
        log.warning("%s already exists, so this run's file was saved as %s.", destination, candidate.name)
    return candidate
