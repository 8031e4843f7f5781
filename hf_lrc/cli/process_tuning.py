"""Process-wide settings that shorten startup. Only a process that runs nothing but one command may apply them."""

import atexit
import gc
import os

# Importing PyTorch and transformers creates about a million objects, which the default of 700 scans repeatedly.
_GC_ALLOCATION_THRESHOLD = 200_000


def tune_process() -> None:
    """Make garbage collection rare, and make PyTorch, which must not be imported yet, request huge pages on Linux."""
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)  # excludes all objects from the collections at interpreter shutdown
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
