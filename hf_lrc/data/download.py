"""Downloads published files, verifies their checksums and caches them for offline use."""

import logging
import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pooch
from datasets import config

from hf_lrc.errors import TransferError

_DEFAULT_BASE_URL = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_MIRROR_HINT = "Check the connection, or set HF_LRC_MIRROR to a directory or URL that contains the published files."


@dataclass(frozen=True)
class RemoteFile:
    """A file on GitHub, or on the mirror that the environment variable `HF_LRC_MIRROR` names.

    Attributes:
        path: The file's location, as `OWNER/REPO/COMMIT/PATH`.
        sha256: The file's expected checksum.
        member: If the file is a zip archive, the member that `read` returns.
    """

    path: str
    sha256: str
    member: str | None = None

    def read(self) -> str:
        """Fetch the file, and return its text or that of its `member`."""
        file = zipfile.Path(self.fetch(), self.member) if self.member else self.fetch()
        return file.read_text(encoding="utf-8")

    def fetch(self) -> Path:
        """Return the path of the cached file, downloading it first if necessary.

        Raises:
            TransferError: If the download fails or the checksum does not match.
        """
        base_location = (os.environ.get("HF_LRC_MIRROR") or _DEFAULT_BASE_URL).rstrip("/")
        is_url = base_location.startswith(("http://", "https://"))
        location = f"{base_location}/{quote(self.path) if is_url else self.path}"

        def download_file(url: str, output_path: str, _: object) -> None:
            if not is_url:
                shutil.copyfile(Path(url).expanduser(), output_path)
            elif config.HF_HUB_OFFLINE and base_location == _DEFAULT_BASE_URL:
                raise TransferError(f"{location} is not in the cache, and offline mode is on. {_MIRROR_HINT}")
            else:
                pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, output_path, None)

        pooch.get_logger().setLevel(logging.WARNING)
        cache_directory = Path(config.HF_DATASETS_CACHE) / "hf_lrc_downloads"
        file_name = f"{self.sha256[:16]}-{Path(self.path).name}"
        try:
            return Path(pooch.retrieve(location, self.sha256, file_name, cache_directory, downloader=download_file))
        except OSError as error:
            raise TransferError(f"Could not download {location} ({error}). {_MIRROR_HINT}") from error
        except ValueError as error:
            raise TransferError(
                f"Checksum mismatch for {location}: expected SHA-256 {self.sha256}. {_MIRROR_HINT}"
            ) from error
