"""The disk cache of embeddings and logits: one SQLite database in Hugging Face's cache directory."""

import hashlib
import logging
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import xxhash
from huggingface_hub import constants

from hf_lrc.version import __version__

log = logging.getLogger(__name__)

MAX_CACHE_BYTES = 2 * 2**30
# Below this much free disk space nothing is written, so that the cache does not cause a command's output to fail.
_MIN_FREE_BYTES = 2**29
_EVICTED_FRACTION = 0.1
_LOCK_TIMEOUT_SECONDS = 30
_KEYS_PER_QUERY = 900
_DIGEST_SIZE = 16
_CHECKSUM_SIZE = 8
# A page of this size holds five 768-dimensional float16 embeddings. The default size holds two and wastes a quarter.
_PAGE_SIZE = 8192


def get_cache_path() -> Path:
    """Return the path of the database."""
    return Path(constants.HF_ASSETS_CACHE) / "hf_lrc" / "cache.sqlite3"


class DiskCache:
    """The entries of one model. No method raises for a corrupt, locked, full or read-only database.

    Only a hash of each key is stored. Each value is stored with a checksum, because SQLite does not detect corruption
    inside a value. Each call opens its own connection, so an instance is safe to use in threads and after a fork.

    Args:
        *identity: Everything except the key that determines a value, such as a model's revision and dtype.
    """

    def __init__(self, *identity: object) -> None:
        self._hasher = hashlib.blake2b(repr((__version__, *identity)).encode(), digest_size=_DIGEST_SIZE)
        self._is_readable = True
        self._is_writable = True

    def read_values(self, keys: Sequence[bytes]) -> list[bytes | None]:
        """Return the value of each key, or None if it is missing or corrupt."""
        digests = list(map(self._hash_key, keys))
        records: dict[bytes, object] = {}
        path = get_cache_path()
        try:
            if self._is_readable and digests and path.exists():
                with _connect(path) as connection:
                    records = _select_records(connection, digests)
        except (OSError, sqlite3.Error) as error:
            self._is_readable = self._is_writable = False
            log.warning("Could not read the cache %s, so this run does not use it: %s", path, error)
        return [_unpack_record(digest, records.get(digest)) for digest in digests]

    def write_values(self, values: Mapping[bytes, bytes]) -> None:
        """Store `values` by key in one transaction, and evict the oldest entries above `MAX_CACHE_BYTES`."""
        if not (self._is_writable and values):
            return
        digests = map(self._hash_key, values)
        rows = [(digest, _pack_record(digest, value)) for digest, value in zip(digests, values.values(), strict=True)]
        path = get_cache_path()
        try:
            _prepare_file(path)
            with _connect(path) as connection:
                _insert_rows(connection, rows)
        except (OSError, sqlite3.Error) as error:
            self._is_writable = False
            log.warning("Could not write the cache %s, so the next run computes these results again: %s", path, error)

    def _hash_key(self, key: bytes) -> bytes:
        hasher = self._hasher.copy()
        hasher.update(key)
        return hasher.digest()


def _pack_record(digest: bytes, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(digest + value) + value


def _unpack_record(digest: bytes, record: object) -> bytes | None:
    if not isinstance(record, bytes):
        return None
    value = record[_CHECKSUM_SIZE:]
    return value if record == _pack_record(digest, value) else None


def _prepare_file(path: Path) -> None:
    """Create `path` with owner-only permissions, which SQLite copies to its journal, and check the free space."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if (free_bytes := shutil.disk_usage(path.parent).free) < _MIN_FREE_BYTES:
        raise OSError(f"only {free_bytes // 2**20} MB of disk space is free")
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to the existing file `path`. If the database is corrupt, end the block and delete the file."""
    # The default rollback journal is used, because write-ahead logging does not work on network file systems.
    uri = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(uri, _LOCK_TIMEOUT_SECONDS, isolation_level=None, uri=True)) as connection:
            yield connection
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        # The primary result code is the lowest byte. An error without a code is from decoding corrupt text.
        result_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if result_code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise
        log.warning("The cache %s is corrupt, so it is rebuilt: %s", path, error)
        path.unlink(missing_ok=True)


def _select_records(connection: sqlite3.Connection, digests: Sequence[bytes]) -> dict[bytes, object]:
    records: dict[bytes, object] = {}
    if not connection.execute("PRAGMA table_info(entries)").fetchall():  # another process is creating the database
        return records
    for start in range(0, len(digests), _KEYS_PER_QUERY):
        chunk = digests[start : start + _KEYS_PER_QUERY]
        placeholders = ",".join("?" * len(chunk))
        records.update(
            connection.execute(f"SELECT digest, record FROM entries WHERE digest IN ({placeholders})", chunk)
        )
    return records


def _insert_rows(connection: sqlite3.Connection, rows: Sequence[tuple[bytes, bytes]]) -> None:
    connection.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
    # The journal still protects against a killed process. After a power failure, the checksums detect lost writes.
    connection.execute("PRAGMA synchronous = OFF")
    connection.execute("BEGIN IMMEDIATE")
    connection.execute("CREATE TABLE IF NOT EXISTS entries (digest BLOB PRIMARY KEY, record BLOB)")
    connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)
    while _get_used_bytes(connection) > MAX_CACHE_BYTES:
        evicted = connection.execute(
            "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid "
            "LIMIT (SELECT CAST(count(*) * ? AS INTEGER) + 1 FROM entries))",
            [_EVICTED_FRACTION],
        )
        if not evicted.rowcount:
            break
    connection.execute("COMMIT")


def _get_used_bytes(connection: sqlite3.Connection) -> int:
    """Return the size of the database without its free pages, which later inserts reuse."""
    query = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return connection.execute(query).fetchone()[0]
