"""Transparent compression, selected by a file's suffix."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def open_bytes(path: Path, mode: str = "rb") -> IO[bytes]:
    return COMPRESSIONS.get(path.suffix.lower(), open)(path, mode)
