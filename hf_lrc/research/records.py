"""Reads the record and the predictions that `experiment` writes for each run."""

import json
import os
from pathlib import Path
from typing import Any

from hf_lrc.errors import InputError

RECORD_FORMAT_VERSION = 1
RECORD_FILE = "record.json"
PREDICTIONS_FILE = "predictions.jsonl"

# The content of `record.json`: a run's settings, scores and environment.
Record = dict[str, Any]
# One line of `predictions.jsonl`: `source`, `target`, `gold`, the predicted `label` and its `score`.
Prediction = dict[str, Any]


def read_record(path: Path) -> Record:
    """Read a `record.json` file.

    Raises:
        InputError: If the file is corrupt, or has a newer format version.
    """
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        version = int(record["format_version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"The run record {path} is corrupt. Delete it and run the experiment again.") from None
    if version > RECORD_FORMAT_VERSION:
        raise InputError(
            f"Expected a record format version up to {RECORD_FORMAT_VERSION}, but {path} has version {version}. "
            "Upgrade hf_lrc."
        )
    return record


def list_record_files(directory: object) -> list[Path]:
    """Return the paths of all records under `directory` and of their predictions, or [] if it is not a path."""
    if not isinstance(directory, str | os.PathLike):
        return []
    record_paths = _find_record_paths(directory)
    return [*record_paths, *(path.with_name(PREDICTIONS_FILE) for path in record_paths)]


def read_records(directory: str | os.PathLike[str]) -> dict[Path, Record]:
    """Read all records under `directory`, keyed by the directory of each run.

    Raises:
        InputError: If there is no record, or one cannot be read.
    """
    records = {path.parent: read_record(path) for path in _find_record_paths(directory)}
    if not records:
        raise InputError(
            f"Expected finished runs in {directory}, but found no {RECORD_FILE}. "
            "Pass the output directory of `hf-lrc experiment`."
        )
    return records


def read_predictions(run_directory: Path) -> list[Prediction]:
    """Read a run's `predictions.jsonl`.

    Raises:
        InputError: If the file is missing or corrupt.
    """
    path = run_directory / PREDICTIONS_FILE
    try:
        with path.open(encoding="utf-8") as file:
            return [json.loads(line) for line in file]
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path} is missing or corrupt. Delete its directory and run the experiment again.") from None


def _find_record_paths(directory: str | os.PathLike[str]) -> list[Path]:
    return sorted(Path(directory).rglob(RECORD_FILE))
