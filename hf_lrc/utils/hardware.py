"""Device and dtype selection, and memory allocator tuning."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from hf_lrc.errors import InputError
from hf_lrc.utils import compat
from hf_lrc.utils.allocator import is_malloc_tuning_enabled
from hf_lrc.utils.runtime_options import DeviceName, get_runtime_options

# The `mallopt` parameter numbers, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
# Enough tokens to saturate the matrix units, and on a CPU few enough to fit in its cache.
_CPU_TOKENS_PER_BATCH = 2048
_ACCELERATOR_TOKENS_PER_BATCH = 16_384

_arena_lock = threading.Lock()


def get_default_device() -> torch.device:
    """Return the device of `use_runtime_options`, or else the available accelerator, or else the CPU."""
    return (
        get_runtime_options().device
        or torch.accelerator.current_accelerator(check_available=True)
        or torch.device("cpu")
    )


def parse_device(name: DeviceName) -> torch.device:
    """Return the device `name`, such as `cpu`, `cuda`, `cuda:1` or `mps`. An integer is an accelerator's index.

    Raises:
        InputError: If this machine has no such device.
    """
    devices = {"cpu": torch.device("cpu")}
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        devices[accelerator.type] = torch.device(accelerator.type)
        for index in range(torch.accelerator.device_count()):
            devices[f"{accelerator.type}:{index}"] = devices[str(index)] = torch.device(accelerator.type, index)
    if str(name) not in devices:
        names = ", ".join(key for key in devices if not key.isdigit())
        raise InputError(
            f"Expected a device that PyTorch can use on this machine ({names}), but got {name!r:.60}. "
            "Pass one of those, or omit the device."
        )
    return devices[str(name)]


def get_default_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, else float32. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        has_native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_native_bf16 = device.type == "cpu" and compat.has_native_cpu_bf16()
    return torch.bfloat16 if has_native_bf16 else torch.float32


def get_tokens_per_batch(device: torch.device) -> int:
    """Return the token count of an inference batch on `device`."""
    return _CPU_TOKENS_PER_BATCH if device.type == "cpu" else _ACCELERATOR_TOKENS_PER_BATCH


def copy_to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return `tensor` on `device`. A copy from the CPU to a CUDA device does not wait for that device's queued work."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def retain_malloc_arena() -> Iterator[None]:
    """Make glibc reuse freed memory inside the `with` block, instead of returning it to the operating system.

    By default, glibc unmaps the large tensors of each training step or search chunk, and the resulting page faults
    take a quarter of the run time. This does nothing without `allocator.enable_malloc_tuning`, without glibc, or
    inside another such block.
    """
    if not is_malloc_tuning_enabled() or platform.libc_ver()[0] != "glibc" or not _arena_lock.acquire(blocking=False):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    libc.mallopt(_M_MMAP_MAX, 0)
    try:
        yield
    finally:
        # These are the values that glibc's dynamic thresholds reach after large allocations.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_MMAP_MAX, 2**16)
        libc.malloc_trim(0)
        _arena_lock.release()


def describe_hardware(device: torch.device) -> str:
    """Return the device name, the CPU thread count and the default dtype as one line, for run records."""
    dtype_name = str(get_default_dtype(device)).removeprefix("torch.")
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, {dtype_name}"
    return f"{_get_cpu_name()}, {torch.get_num_threads()} threads, {dtype_name}"


def _get_cpu_name() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    if cpuinfo_path.exists():
        for line in cpuinfo_path.read_text().splitlines():
            if "model name" in line:
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
