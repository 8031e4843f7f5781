"""Validation of `from_pretrained` and `save_pretrained` keyword arguments. An unsupported one raises an error."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from hf_lrc.errors import ModelError
from hf_lrc.utils.hardware import get_default_device

Device = str | int | torch.device
DeviceMap = Device | Mapping[str, Device] | None

HUB_KWARG_NAMES = ("token", "cache_dir", "local_files_only", "force_download", "revision", "subfolder")
# These are accepted and ignored. Whatever their values, no code is downloaded and only safetensors files are read.
_IGNORED_KWARG_NAMES = (
    "trust_remote_code",
    "code_revision",
    "use_safetensors",
    "weights_only",
    "low_cpu_mem_usage",
    "use_fast",
    "name_or_path",
)
_SUPPORTED_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def pop_hub_kwargs(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Remove the entries named in `HUB_KWARG_NAMES` from `kwargs`, and return them."""
    return {name: kwargs.pop(name) for name in HUB_KWARG_NAMES if name in kwargs}


def validate_kwargs(kwargs: Mapping[str, Any], supported_names: Sequence[str], caller_name: str) -> None:
    """Check that each of `kwargs` is supported. Unset and private ones are allowed, because transformers passes those.

    Args:
        kwargs: The keyword arguments to check.
        supported_names: The names that the caller implements.
        caller_name: The subject of the error message, such as "The model".

    Raises:
        ModelError: If a keyword argument is unsupported.
    """
    for name, value in kwargs.items():
        if name in supported_names or name in _IGNORED_KWARG_NAMES or name.startswith("_"):
            continue
        if value is None or value is False:
            continue
        if name == "adapter_kwargs" and set(value) <= set(HUB_KWARG_NAMES):
            continue
        raise ModelError(
            f"{caller_name} has no option {name}. Remove it. The supported options are: {', '.join(supported_names)}."
        )


def resolve_dtype(dtype: str | torch.dtype | None) -> torch.dtype | None:
    """Convert `dtype` to a `torch.dtype`. For None and "auto", return None, which means the saved weights' dtype.

    Raises:
        ModelError: If `dtype` is not a supported floating-point type.
    """
    if dtype in (None, "auto"):
        return None
    torch_dtype = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if torch_dtype not in _SUPPORTED_DTYPES:
        raise ModelError(f"Expected the dtype float32, bfloat16, float16 or auto, but got {dtype!r}.")
    return torch_dtype


def resolve_device(device_map: DeviceMap) -> torch.device:
    """Return the one device that `device_map` selects, or the CPU for None. These models are too small to shard.

    Raises:
        ModelError: If `device_map` names an invalid device, or more than one.
    """
    if device_map in ("auto", "balanced", "balanced_low_0", "sequential"):
        return get_default_device()
    devices = set(device_map.values()) if isinstance(device_map, Mapping) else {device_map}
    try:
        (device,) = devices
        return torch.device("cpu" if device is None else device)
    except (ValueError, TypeError, RuntimeError):
        raise ModelError(
            f"Expected a device_map of one device, such as 'auto', 'cpu' or 'cuda:0', but got {device_map!r}."
        ) from None
