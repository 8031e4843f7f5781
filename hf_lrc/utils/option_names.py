"""The command-line names of the reading options, for error messages."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_READ_OPTIONS = ("columns", "encoding", "delimiter", "header", "sheet", "form", "path-separator")
_prefixed_options: ContextVar[dict[str, str] | None] = ContextVar("prefixed_options", default=None)


@contextmanager
def use_option_prefix(prefix: str, names: Collection[str] = _READ_OPTIONS) -> Iterator[None]:
    """Make `format_option` name the options of a command's second file, such as `--input-sheet`."""
    options = {f"--{negation}{name}": f"--{negation}{prefix}-{name}" for name in names for negation in ("", "no-")}
    token = _prefixed_options.set(options)
    try:
        yield
    finally:
        _prefixed_options.reset(token)


def format_option(option: str) -> str:
    """Return the name that `option`, such as `--sheet`, has for the file that is being read."""
    return (_prefixed_options.get() or {}).get(option, option)
