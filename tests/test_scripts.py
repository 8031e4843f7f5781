"""Every module in scripts/ and benchmarks/ imports, and each program parses its arguments."""

import importlib
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PATHS = sorted([*ROOT.glob("scripts/*.py"), *ROOT.glob("benchmarks/*.py")])


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}.{path.stem}")
def test_module_imports_and_prints_help(path, monkeypatch, capsys):
    module_name = f"{path.parent.name}.{path.stem}"
    module = importlib.import_module(module_name)
    assert module.__doc__
    if '__name__ == "__main__"' not in path.read_text(encoding="utf-8"):
        return
    monkeypatch.setattr(sys, "argv", [path.name, "--help"])
    with pytest.raises(SystemExit) as exit_info:
        runpy.run_path(str(path), run_name="__main__")
    assert exit_info.value.code == 0 and "usage:" in capsys.readouterr().out
