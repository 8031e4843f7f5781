"""The help texts, and the command reference that is generated from them."""

import pytest

from hf_lrc.cli import main
from scripts.write_command_reference import (
    REFERENCE_PATH,
    get_command_parsers,
    list_arguments,
    render_command_reference,
)

COMMAND_PARSERS = get_command_parsers()


@pytest.mark.parametrize("terminal_width", ["40", "200"])
def test_render_command_reference_matches_committed_file(terminal_width, monkeypatch):
    monkeypatch.setenv("COLUMNS", terminal_width)
    assert REFERENCE_PATH.read_text(encoding="utf-8") == render_command_reference(), (
        "docs/commands.md is out of date. Run `python -m scripts.write_command_reference`."
    )


@pytest.mark.parametrize(
    "expected_text",
    [
        "\nhf-lrc experiment DATA [DATA ...] --output DIR [OPTIONS]\n",
        "\nhf-lrc export-onnx MODEL --output DIR\n",
        "| `--seeds, --seed N [N ...]` |",
        "| `--format {markdown,latex}` |",
        "| `--header, --no-header` |",
    ],
)
def test_render_command_reference_formats_argument_syntax(expected_text):
    assert expected_text in render_command_reference()


@pytest.mark.parametrize("command", COMMAND_PARSERS)
def test_build_parser_gives_every_argument_a_help_text(command):
    assert [action.dest for action in list_arguments(COMMAND_PARSERS[command]) if not action.help] == []


@pytest.mark.parametrize("command", COMMAND_PARSERS)
def test_main_prints_command_help(command, capsys):
    with pytest.raises(SystemExit) as error:
        main([command, "--help"])
    assert error.value.code == 0
    assert capsys.readouterr().out.startswith(f"usage: hf-lrc {command}")
