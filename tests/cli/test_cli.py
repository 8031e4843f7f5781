"""The command line: startup, argument parsing, output and exit codes."""

import json

import pytest

from hf_lrc.cli.parser import build_parser

HEAVY_MODULES = {"torch", "transformers", "datasets", "evaluate", "numpy", "pandas", "pyarrow", "sklearn"}
PRINT_MODULES_AFTER_HELP = """
import contextlib, io, sys
from hf_lrc.cli import main
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main(sys.argv[1:])
print(*sys.modules)
"""
USE_REGISTERED_COMPONENTS = """
import sys
from transformers import AutoConfig
assert AutoConfig.from_pretrained(sys.argv[1]).head == "mask"
from transformers import pipeline
import datasets, evaluate
assert pipeline("lexical-relation", model=sys.argv[1])("dog", "animal")["label"] == "hypernym"
assert datasets.get_dataset_config_names("hf_lrc/hyperlex") == ["random", "lexical", "de", "it", "hr"]
print(evaluate.load("hf_lrc/weighted_f1").compute(predictions=[1], references=[1])["f1"])
"""


@pytest.mark.parametrize("arguments", ["--help", "audit --help"])
def test_main_help_imports_no_heavy_modules(arguments, python):
    imported_modules = set(python("-c", PRINT_MODULES_AFTER_HELP, *arguments.split()).stdout.split())
    assert "hf_lrc.cli" in imported_modules
    assert imported_modules & HEAVY_MODULES == set()


@pytest.mark.parametrize(
    "import_statements",
    [
        "import hf_lrc",
        "import evaluate, datasets; from transformers import pipeline; import hf_lrc",
        "from hf_lrc import LexicalRelationPipeline",
    ],
)
def test_import_registers_components_in_any_order(import_statements, model_dir, python):
    process = python("-c", import_statements + USE_REGISTERED_COMPONENTS, model_dir, HF_HUB_OFFLINE="1")
    assert process.stdout == "1.0\n"


def test_predict_prints_label_and_sentence(cli, model_dir):
    _, stdout, _ = cli("predict", "dog", "animal", "--model", model_dir)
    assert stdout.startswith("hypernym: dog is a kind of animal (score ")


def test_predict_prints_json(cli, model_dir):
    _, stdout, _ = cli("predict", "dog", "same", "--model", model_dir, "--json")
    assert json.loads(stdout)["label"] == "synonym"


def test_predict_offline_with_empty_cache_prints_download_command(python, tmp_path):
    process = python(
        "-m", "hf_lrc", "predict", "dog", "animal", check=False, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)
    )
    assert process.returncode == 2
    assert process.stderr.count("\n") == 1
    assert "hf download FacebookAI/roberta-base" in process.stderr


def test_evaluate_prints_metrics(cli, model_dir, splits, trained):
    _, stdout, _ = cli("evaluate", model_dir, splits)
    assert stdout.startswith(f"f1: {trained.scores['f1']:.4f}\n")


def test_evaluate_prints_json(cli, model_dir, splits, trained):
    _, stdout, _ = cli("evaluate", model_dir, splits, "--json")
    assert json.loads(stdout) == trained.scores


@pytest.mark.parametrize(
    ("arguments", "expected_phrases"),
    [
        ("predict dog", ["two terms", "--input"]),
        ("predict ice cream food", ["two terms", '"ice cream"']),
        ("predict a b --model ./missing", ["./missing", "multilingual"]),
        ("predict --input missing.csv", ["no file missing.csv"]),
        ("train cogalex --output out", ["cogalexv", "evalution"]),
        ("train hyperlex:all --output out", ["'all'", "lexical"]),
        ("evaluate base missing.csv", ["missing.csv", "cogalexv"]),
        ("report .", ["record.json"]),
        ("audit missing.ttl", ["no file missing.ttl"]),
        ("audit missing.txt", ["no file missing.txt"]),
        ("push absent_model me/model", ["absent_model"]),
        ("analyze . --output page.html", ["hf-lrc experiment"]),
        ("project . --output out", ["--keep-vectors"]),
    ],
)
def test_main_reports_bad_input_in_one_line_and_writes_nothing(arguments, expected_phrases, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exit_code, stdout, stderr = cli(*arguments.split())
    assert (exit_code, stdout) == (2, "")
    assert stderr.count("\n") == 1
    for phrase in expected_phrases:
        assert phrase in stderr
    assert not any(tmp_path.iterdir())


def test_build_parser_omits_options_that_are_not_given():
    options = vars(build_parser().parse_args(["train", "pairs.csv", "--output", "out"]))
    assert options.keys() == {"handler", "data", "output_dir"}


def test_build_parser_accepts_several_values_for_one_option():
    arguments = "experiment bless --output out --seeds 0 1 2 --seed 3"
    options = build_parser().parse_args(arguments.split())
    assert options.seeds == [0, 1, 2, 3]


def test_build_parser_converts_setting_values():
    arguments = "train bless --output out --set lora-rank=16 --set dropout=False --set schedule=cosine"
    options = build_parser().parse_args(arguments.split())
    assert options.settings == [("lora_rank", 16), ("dropout", False), ("schedule", "cosine")]


@pytest.mark.parametrize(("option", "expected_syntax"), [("--set", "NAME=VALUE"), ("--verbalizer", "LABEL=WORD")])
def test_build_parser_rejects_value_without_equals_sign(option, expected_syntax, capsys):
    with pytest.raises(SystemExit) as error:
        build_parser().parse_args(["train", "bless", "--output", "out", option, "word"])
    assert error.value.code == 2
    assert f"argument {option}: expected {expected_syntax}" in capsys.readouterr().err
