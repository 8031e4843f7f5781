"""The process-wide settings apply to the `hf-lrc` program, and not to a program that calls `main`."""

SCRIPT = """
import contextlib, gc, os, sys
from hf_lrc.cli import main
default_threshold = gc.get_threshold()
os.environ.pop("THP_MEM_ALLOC_ENABLE", None)
sys.argv = ["hf-lrc", "--version"]
for argv in (["--version"], None):
    with contextlib.suppress(SystemExit):
        main(argv)
    print(gc.get_threshold() > default_threshold, os.environ.get("THP_MEM_ALLOC_ENABLE"), "torch" in sys.modules)
"""


def test_main_tunes_the_process_only_without_explicit_arguments(python):
    assert python("-c", SCRIPT).stdout.splitlines()[1::2] == ["False None False", "True 1 False"]
