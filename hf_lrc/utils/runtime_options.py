"""The `device` and `cache` keywords of the public functions. This module does not import PyTorch."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

from hf_lrc.errors import InputError

if TYPE_CHECKING:
    import torch

DeviceName: TypeAlias = "str | int | torch.device"
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class RuntimeOptions(NamedTuple):
    """The options in effect for the current thread or task.

    Attributes:
        device: The device to load models on, or None to select one automatically.
        cache: Whether the disk cache is read and written.
    """

    device: "torch.device | None" = None
    cache: bool = True


_DEFAULT_OPTIONS = RuntimeOptions()
_current_options = ContextVar("runtime_options", default=_DEFAULT_OPTIONS)


def get_runtime_options() -> RuntimeOptions:
    """Return the options of the innermost `use_runtime_options` block, or the defaults."""
    return _current_options.get()


@contextmanager
def use_runtime_options(device: "DeviceName | None" = None, cache: bool = True) -> Iterator[None]:
    """Set the options inside the `with` block. An argument with its default value keeps the enclosing block's option.

    Raises:
        InputError: If `device` is invalid or unavailable, or `cache` is not a boolean.
    """
    if not isinstance(cache, bool):
        raise InputError(f"Expected cache to be True or False, but got {cache!r:.60}.")
    options = get_runtime_options()
    if device is not None:
        from hf_lrc.utils.hardware import parse_device

        options = options._replace(device=parse_device(device))
    token = _current_options.set(options._replace(cache=cache and options.cache))
    try:
        yield
    finally:
        _current_options.reset(token)


def apply_runtime_options(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate `function` to run under `use_runtime_options` with its keyword-only `device` and `cache` arguments."""

    @functools.wraps(function)
    def call_with_options(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        options: dict[str, Any] = {name: kwargs[name] for name in RuntimeOptions._fields if name in kwargs}
        with use_runtime_options(**options):
            return function(*args, **kwargs)

    return call_with_options
