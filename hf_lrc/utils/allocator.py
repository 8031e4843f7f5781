"""The opt-in for tuning the process's memory allocator. This module does not import torch."""

_is_tuning_enabled = False


def enable_malloc_tuning() -> None:
    """Allow `hardware.retain_malloc_arena` to call `mallopt`.

    `mallopt` affects the whole process, and the previous settings cannot be read back. So only code that owns the
    process, such as the command line, should call this function.
    """
    global _is_tuning_enabled
    _is_tuning_enabled = True


def is_malloc_tuning_enabled() -> bool:
    """Return whether `enable_malloc_tuning` has been called in this process."""
    return _is_tuning_enabled
