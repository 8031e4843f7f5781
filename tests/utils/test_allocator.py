import threading
from types import SimpleNamespace
from unittest.mock import Mock, call

import pytest

from hf_lrc.utils import allocator, hardware

# The arguments are M_TRIM_THRESHOLD (-1), M_MMAP_THRESHOLD (-3) and M_MMAP_MAX (-4).
TUNE_CALLS = [call.mallopt(-1, -1), call.mallopt(-4, 0)]
RESTORE_CALLS = [call.mallopt(-1, 2**26), call.mallopt(-3, 2**25), call.mallopt(-4, 2**16), call.malloc_trim(0)]


@pytest.fixture
def libc(monkeypatch):
    """A mock glibc, with tuning disabled even if an earlier test ran the command line in this process."""
    mock_libc = Mock()
    monkeypatch.setattr(hardware, "ctypes", SimpleNamespace(CDLL=lambda name: mock_libc))
    monkeypatch.setattr(hardware.platform, "libc_ver", lambda: ("glibc", "2.39"))
    monkeypatch.setattr(hardware, "_arena_lock", threading.Lock())
    monkeypatch.setattr(allocator, "_is_tuning_enabled", False)
    return mock_libc


def test_retain_malloc_arena_does_nothing_unless_tuning_is_enabled(libc):
    with hardware.retain_malloc_arena():
        pass
    assert libc.mock_calls == []


def test_retain_malloc_arena_tunes_and_restores_the_allocator(libc):
    allocator.enable_malloc_tuning()
    assert libc.mock_calls == []
    with hardware.retain_malloc_arena():
        assert libc.mock_calls == TUNE_CALLS
    assert libc.mock_calls == TUNE_CALLS + RESTORE_CALLS


def test_retain_malloc_arena_restores_the_allocator_only_after_the_outermost_block(libc):
    allocator.enable_malloc_tuning()
    with hardware.retain_malloc_arena():
        with hardware.retain_malloc_arena():
            pass
        assert libc.mock_calls == TUNE_CALLS
    assert libc.mock_calls == TUNE_CALLS + RESTORE_CALLS


def test_retain_malloc_arena_restores_the_allocator_after_an_exception(libc):
    allocator.enable_malloc_tuning()
    with pytest.raises(KeyboardInterrupt), hardware.retain_malloc_arena():
        raise KeyboardInterrupt
    assert libc.mock_calls == TUNE_CALLS + RESTORE_CALLS


def test_retain_malloc_arena_does_nothing_without_glibc(libc, monkeypatch):
    monkeypatch.setattr(hardware.platform, "libc_ver", lambda: ("", ""))
    allocator.enable_malloc_tuning()
    with hardware.retain_malloc_arena():
        pass
    assert libc.mock_calls == []


ENABLE_SCRIPT = """
import sys
from hf_lrc.utils import allocator
print(allocator.is_malloc_tuning_enabled())
allocator.enable_malloc_tuning()
print(allocator.is_malloc_tuning_enabled(), "torch" in sys.modules)
"""


def test_enable_malloc_tuning_is_opt_in_and_does_not_import_torch(python):
    assert python("-c", ENABLE_SCRIPT).stdout.splitlines() == ["False", "True False"]
