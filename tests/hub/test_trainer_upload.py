"""Pushes from `LexicalRelationTrainer` to a mock Hub on the loopback interface."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest
import tiny
from huggingface_hub import ModelCard
from loopback import Hub, run_http_server, run_python_with_hub

from hf_lrc.model.loading import ADAPTER_FILE, MODEL_FILES


class ScenarioOutput(NamedTuple):
    hub_url: str
    repos: dict[str, dict]
    results: dict[str, str]
    stderr: str


@pytest.fixture(scope="module")
def output(model_dir, encoders, splits, tmp_path_factory):
    """Run all scenarios in one subprocess, because each subprocess takes seconds to start."""
    working_directory = tmp_path_factory.mktemp("trainer_upload")
    script_path = Path(__file__).with_name("trainer_push_scenarios.py")
    arguments = model_dir, encoders["roberta"], splits, json.dumps(tiny.FAST_SETTINGS)
    with run_http_server(Hub) as hub:
        process = run_python_with_hub(hub, working_directory, script_path, *arguments)
    repos = {repo_id.removeprefix("me/"): repo for repo_id, repo in hub.repos.items()}
    results = json.loads((working_directory / "results.json").read_text())
    return ScenarioOutput(hub.url, repos, results, process.stderr)


def iter_commits(output):
    for repo in output.repos.values():
        yield from repo["commits"].values()


def test_trainer_creates_private_repositories_by_default(output):
    assert {name for name, repo in output.repos.items() if not repo["private"]} == {"public", "trained-public"}


def test_trainer_commits_only_when_it_saves_or_pushes(output):
    assert {name for name, repo in output.repos.items() if not repo["commits"]} == {"end", "created", "full"}


def test_trainer_uploads_only_the_model_files(output):
    for files in iter_commits(output):
        assert set(files) == {*MODEL_FILES, "README.md"} - {ADAPTER_FILE}


def test_trainer_uploads_no_training_data_or_local_path(output, tmp_path):
    local_path = str(tmp_path.parent).encode()
    for files in iter_commits(output):
        for content in files.values():
            assert b"confidential" not in content
            assert local_path not in content


def test_trainer_commits_each_checkpoint_save_and_push_in_order(output):
    assert output.repos["default"]["messages"] == [
        "Training in progress, step 1",
        "Training in progress, step 2",
        "Model save",
        "End of training",
        "done",
        "fix/typo",
    ]


def test_trainer_warns_about_a_failed_checkpoint_push(output):
    assert "A checkpoint was not pushed" in output.stderr


def test_trainer_warns_that_checkpoint_strategies_cannot_resume(output):
    assert "cannot resume from the Hub" in output.stderr


@pytest.mark.parametrize(
    ("repo_name", "expected_message"),
    [
        ("named", "End of training"),
        ("manual", "End of training"),
        ("trained", "End of training"),
        ("trained-public", "Release"),
    ],
)
def test_push_to_hub_creates_one_commit(repo_name, expected_message, output):
    assert output.repos[repo_name]["messages"] == [expected_message]


def test_push_to_hub_returns_the_url_of_a_named_repository(output):
    assert output.results["url"] == f"{output.hub_url}/me/named"


def test_push_to_hub_uploads_a_loadable_model(output):
    assert output.results["label"] == "hypernym"


def test_push_to_hub_adds_metadata_to_the_card(output):
    files = output.repos["default"]["commits"][output.results["commit_hash"]]
    metadata = ModelCard(files["README.md"].decode()).data
    assert metadata.tags == ["lexical-relation", "custom", "from-model"]
    assert metadata.license == "mit"
    assert metadata.datasets == ["me/pairs"]
