"""Atomic writes of model directories, and checksums for weight files and generated model cards."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from hf_lrc.errors import InputError
from hf_lrc.utils.atomic_write import check_output_paths, wrap_write_errors

CARD_FILE = "README.md"
# Saved model cards contain this comment. If its text changed, every existing card would count as edited by the user.
_CARD_CHECKSUM_PATTERN = re.compile(
    r"\n<!-- Generated as (\w+)\. Once you edit this card, saving leaves it alone\. -->\n\Z"
)


def compute_checksum(path: Path) -> str:
    """Return a file's XXH3 hash. It detects corruption but not tampering; SHA-256 would add 0.5 s to every load."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]


def append_card_checksum(card_text: str) -> str:
    """Append a comment with the checksum of `card_text`, from which `is_generated_card` detects later edits."""
    digest = xxhash.xxh3_64_hexdigest(card_text.encode(errors="replace"))
    return f"{card_text}\n<!-- Generated as {digest}. Once you edit this card, saving leaves it alone. -->\n"


def is_generated_card(card_path: Path) -> bool:
    """Return whether `card_path` is a generated model card that has not been edited."""
    if not card_path.is_file():
        return False
    card_text = card_path.read_text(encoding="utf-8", errors="replace")
    return card_text == append_card_checksum(_CARD_CHECKSUM_PATTERN.sub("", card_text))


@contextmanager
def atomic_directory(model_directory: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary directory, and move its files into `model_directory` if the `with` block raises no exception.

    An unedited generated card in `model_directory` is deleted, because it describes the model that is replaced.

    Raises:
        InputError: If `model_directory` is a file.
        WriteError: If `model_directory` is read-only, or a write fails.
    """
    model_directory = Path(model_directory)
    if model_directory.is_file():
        raise InputError(f"Expected a directory for the model, but {model_directory} is a file. Choose another output.")
    config_path = model_directory / "config.json"
    card_path = model_directory / CARD_FILE
    check_output_paths(writes=[config_path])
    with wrap_write_errors(model_directory):
        model_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model_directory, prefix=".") as temporary_name:
            temporary_directory = Path(temporary_name)
            yield temporary_directory
            # config.json is moved last, because its presence marks a finished model.
            staged_paths = sorted(temporary_directory.iterdir(), key=lambda path: path.name == config_path.name)
            check_output_paths(writes=[model_directory / path.name for path in staged_paths])
            if is_generated_card(card_path):
                card_path.unlink()
            mode = _get_file_mode(config_path, temporary_directory)
            for path in staged_paths:
                with suppress(OSError):  # Some file systems, such as FAT and object store mounts, reject chmod.
                    path.chmod(mode)  # safetensors creates its files with mode 0o600, regardless of the umask.
                path.replace(model_directory / path.name)


def _get_file_mode(config_path: Path, temporary_directory: Path) -> int:
    """Return the mode of the existing `config_path`, so that a private model stays private, else that of a new file."""
    if config_path.exists():
        return stat.S_IMODE(config_path.stat().st_mode)
    probe_path = temporary_directory / ".mode"
    probe_path.touch()
    return stat.S_IMODE(probe_path.stat().st_mode)
