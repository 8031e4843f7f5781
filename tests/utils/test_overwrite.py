import gzip
import signal
import subprocess
import sys
import time

import openpyxl
import pytest
from vocabulary.sample_files import write_text_file

import hf_lrc
from hf_lrc import InputError

CATEGORIES = "Home > Pots\nHome > Pots\n"


@pytest.mark.parametrize("column_name", ["accept", "suggestion", "note"])
def test_audit_replaces_only_its_unchanged_output(column_name, tmp_path, cli):
    review_path = tmp_path / "review.xlsx"
    arguments = ("audit", write_text_file(tmp_path / "a.txt", CATEGORIES), "--certain-only", "--output", review_path)
    assert cli(*arguments)[0] == cli(*arguments)[0] == 0
    workbook = openpyxl.load_workbook(review_path)
    workbook.active.cell(2, [cell.value for cell in workbook.active[1]].index(column_name) + 1, "yes")
    workbook.save(review_path)
    edited_content = review_path.read_bytes()
    exit_code, _, error = cli(*arguments)
    assert exit_code == 2 and "--overwrite" in error and review_path.read_bytes() == edited_content
    assert cli(*arguments, "--overwrite")[0] == 0 and review_path.read_bytes() != edited_content


def test_commands_keep_existing_user_files(tmp_path, cli, model_dir, encoders):
    vocabulary_path, terms_path = (
        write_text_file(tmp_path / "a.txt", CATEGORIES),
        write_text_file(tmp_path / "terms.txt", "dog\ncat\n"),
    )
    review_path = write_text_file(tmp_path / "review.csv", "term,parent,accept\nWoks,Pots,yes\n")
    output_path = write_text_file(tmp_path / "synonyms.txt", "sofa, couch\n")
    model_arguments = ("--model", model_dir, "--encoder", encoders["bert"], "--language", "en")
    for arguments in (
        ("suggest", terms_path, *model_arguments),
        ("place", vocabulary_path, "--input", terms_path, *model_arguments),
        ("apply", vocabulary_path, review_path),
        ("predict", "--input", review_path, "--model", model_dir),
    ):
        exit_code, _, error = cli(*arguments, "--output", output_path)
        assert exit_code == 2 and "not a recorded output" in error
    assert output_path.read_text() == "sofa, couch\n"


def test_apply_keeps_output_of_another_command(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "path\n" + CATEGORIES)
    hf_lrc.audit(path, tmp_path / "b.csv", certain_only=True)
    with pytest.raises(InputError, match="--overwrite"):
        hf_lrc.apply(path, [{"term": "Woks", "parent": "Pots", "accept": "yes"}], tmp_path / "b.csv")


def test_suggest_compresses_rules(tmp_path, relate, encoders):
    options = {"model": relate, "encoder": encoders["bert"], "language": "en", "threshold": 0}
    hf_lrc.suggest(["dog", "dogs"], tmp_path / "rules.txt.gz", **options)
    assert sorted(gzip.decompress((tmp_path / "rules.txt.gz").read_bytes()).decode().strip().split(", ")) == [
        "dog",
        "dogs",
    ]


def test_sigterm_removes_temporary_files(tmp_path):
    path = write_text_file(tmp_path / "a.txt", "Home > Pots\n" * 60_000)
    output_directory = tmp_path / "output"
    output_directory.mkdir()
    command = [
        sys.executable,
        "-m",
        "hf_lrc",
        "audit",
        path,
        "--certain-only",
        "--output",
        output_directory / "review.xlsx",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(output_directory.iterdir()):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM and list(output_directory.iterdir()) == []
