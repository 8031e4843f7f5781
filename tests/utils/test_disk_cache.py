"""Tests of the SQLite cache: isolation, permissions, eviction, concurrency and failures."""

import os
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from huggingface_hub import constants
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hf_lrc.utils import disk_cache
from hf_lrc.utils.disk_cache import DiskCache, get_cache_path

VALUES = {f"term {index}".encode(): bytes([index]) * 500 for index in range(100)}
WRITER_SCRIPT = """
import sys
from hf_lrc.utils.disk_cache import DiskCache
cache = DiskCache("model")
for batch_index in range(int(sys.argv[2])):
    values = {f"{sys.argv[1]} {batch_index} {index}".encode(): b"v" * 1500 for index in range(50)}
    cache.write_values(values)
    assert cache.read_values(list(values)) == list(values.values())
    print(flush=True)
"""


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))


def start_writer(name, batch_count):
    command = [sys.executable, "-c", WRITER_SCRIPT, name, str(batch_count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_read_values_returns_only_the_entries_of_the_same_identity():
    assert DiskCache("model").read_values([b"term 1"]) == [None]
    DiskCache("model").write_values(VALUES)
    assert DiskCache("model").read_values([*VALUES, b"missing"]) == [*VALUES.values(), None]
    assert DiskCache("model", "bfloat16").read_values([b"term 1"]) == [None]


def test_write_values_creates_a_private_file_without_the_keys():
    DiskCache("model").write_values(VALUES)
    assert stat.S_IMODE(get_cache_path().stat().st_mode) == 0o600
    assert b"term" not in get_cache_path().read_bytes()


def test_write_values_evicts_the_oldest_entries(monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_CACHE_BYTES", 200_000)
    cache = DiskCache("model")
    for index in range(100):
        cache.write_values({f"{index} {offset}".encode(): b"v" * 1500 for offset in range(5)})
    assert get_cache_path().stat().st_size < 240_000
    assert cache.read_values([b"0 0", b"90 0", b"99 4"]) == [None, b"v" * 1500, b"v" * 1500]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.one_of(st.integers(0, 120), st.integers(8000, 8300), st.integers(0, 80_000)),
    st.binary(min_size=1),
    st.booleans(),
)
def test_read_values_returns_no_wrong_value_from_a_corrupt_file(offset, garbage, truncate):
    path = get_cache_path()
    path.unlink(missing_ok=True)
    DiskCache("model").write_values(VALUES)
    content = path.read_bytes()
    path.write_bytes(content[:offset] + garbage + (b"" if truncate else content[offset + len(garbage) :]))
    cache = DiskCache("model")
    for value, expected in zip(cache.read_values(list(VALUES)), VALUES.values(), strict=True):
        assert value in (None, expected)
    cache.write_values(VALUES)


def test_write_values_rebuilds_a_corrupt_file(caplog):
    cache = DiskCache("model")
    cache.write_values(VALUES)
    get_cache_path().write_bytes(b"not a database" * 100)
    assert cache.read_values([b"term 1"]) == [None]
    cache.write_values(VALUES)
    assert cache.read_values(list(VALUES)) == list(VALUES.values())
    assert "corrupt" in caplog.text


def test_write_values_warns_once_if_the_directory_cannot_be_created(tmp_path, caplog):
    (tmp_path / "hf_lrc").write_text("a file")
    cache = DiskCache("model")
    cache.write_values(VALUES)
    cache.write_values(VALUES)
    assert cache.read_values([b"term 1"]) == [None]
    assert len(caplog.records) == 1


def test_write_values_keeps_the_cache_readable_on_a_full_disk(monkeypatch, caplog):
    cache = DiskCache("model")
    cache.write_values(VALUES)
    monkeypatch.setattr(disk_cache, "_MIN_FREE_BYTES", 2**62)
    cache.write_values({b"new": b"value"})
    assert cache.read_values([b"term 1", b"new"]) == [VALUES[b"term 1"], None]
    assert "disk space" in caplog.text


def test_read_values_misses_after_the_lock_timeout(monkeypatch, caplog):
    monkeypatch.setattr(disk_cache, "_LOCK_TIMEOUT_SECONDS", 0.01)
    DiskCache("model").write_values(VALUES)
    with closing(sqlite3.connect(get_cache_path(), isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert DiskCache("model").read_values([b"term 1"]) == [None]
    assert "locked" in caplog.text
    assert DiskCache("model").read_values([b"term 1"]) == [VALUES[b"term 1"]]


def test_write_values_survives_concurrent_and_killed_processes():
    killed_writer = start_writer("killed", 10_000)
    writers = [start_writer(name, 20) for name in "abc"]
    killed_writer.stdout.readline()
    os.kill(killed_writer.pid, signal.SIGKILL)
    killed_writer.communicate()
    for writer in writers:
        assert (writer.communicate()[1], writer.returncode) == (b"", 0)
    assert all(DiskCache("model").read_values([b"killed 0 0", b"a 0 0", b"b 10 7", b"c 19 49"]))
