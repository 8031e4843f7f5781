"""Runs a command, and converts its result or its error to an exit code."""

import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hf_lrc.cli.parser import build_parser
from hf_lrc.cli.process_tuning import tune_process
from hf_lrc.errors import CollapseError, HfLrcError
from hf_lrc.utils.allocator import enable_malloc_tuning
from hf_lrc.utils.runtime_options import use_runtime_options

# Shells report a process that a signal ended as 128 plus the signal's number.
_SIGNAL_EXIT_CODE_BASE = 128


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `hf-lrc` command. An `HfLrcError` or `OSError` is printed to stderr without a traceback.

    Args:
        argv: The arguments after the program name. By default, `sys.argv[1:]`, and `tune_process` is applied.

    Returns:
        The exit code: 0 for success, 1 for a failed audit or collapsed training, 2 for any other reported error, and
        130 for Ctrl-C.

    Raises:
        SystemExit: For `--help`, `--version`, a usage error or SIGTERM.
    """
    if argv is None:
        tune_process()
    options = vars(build_parser().parse_args(argv))
    handler = options.pop("handler")
    device, cache = options.pop("device", None), options.pop("cache", True)
    if isinstance(sys.stdout, io.TextIOWrapper):  # stdout is UTF-8 like the output files, regardless of the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    enable_malloc_tuning()
    exit_code = None
    try:
        with _log_to_stderr(), _exit_on_sigterm(), use_runtime_options(device, cache):
            exit_code = handler(**options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The consumer, such as `head`, closed the pipe. Redirect stdout so that the flush at exit does not fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (HfLrcError, OSError) as error:
        print(f"hf-lrc: {error}", file=sys.stderr)
        return 1 if isinstance(error, CollapseError) else 2
    except KeyboardInterrupt:
        return _SIGNAL_EXIT_CODE_BASE + signal.SIGINT
    return exit_code or 0


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("hf_lrc")
    log_handler = logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(log_handler)
    try:
        yield
    finally:
        logger.removeHandler(log_handler)


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into `SystemExit`, so that temporary files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(
        signal.SIGTERM, lambda signal_number, _: sys.exit(_SIGNAL_EXIT_CODE_BASE + signal_number)
    )
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
