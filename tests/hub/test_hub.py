"""Pushes and downloads with the real Hub client, against a mock Hub on the loopback interface."""

import json
import re
from pathlib import Path

import pytest
from loopback import INVALID_LICENSE_LINE, Hub, run_http_server, run_python_with_hub

PREDICT_SCRIPT = """
import json, sys, hf_lrc
from transformers import pipeline
pipelines = [pipeline("lexical-relation", model="me/model", revision=revision) for revision in (sys.argv[1], None)]
print(json.dumps([relate("dog", "animal") for relate in pipelines]))
"""


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("hub")


@pytest.fixture(scope="module")
def hub():
    with run_http_server(Hub) as server:
        yield server


@pytest.fixture(scope="module", autouse=True)
def results(hub, working_directory, model_dir, encoders, splits):
    """Run all scenarios in one subprocess, because each subprocess takes seconds to start."""
    hub.commits_to_drop = 1
    script_path = Path(__file__).with_name("push_scenarios.py")
    arguments = model_dir, encoders["roberta"], splits, INVALID_LICENSE_LINE
    return json.loads(run_python_with_hub(hub, working_directory, script_path, *arguments).stdout)


@pytest.fixture(scope="module")
def downloaded_predictions(hub, working_directory, results):
    return predict_with_first_and_latest_revision(hub, working_directory)


def predict_with_first_and_latest_revision(hub, working_directory, **environment):
    first_commit_hash = next(iter(hub.repos["me/model"]["commits"]))
    process = run_python_with_hub(hub, working_directory, "-c", PREDICT_SCRIPT, first_commit_hash, **environment)
    return json.loads(process.stdout)


def get_first_commit_files(hub, repo_id):
    return next(iter(hub.repos[repo_id]["commits"].values()))


def test_push_reports_a_dropped_connection(results):
    assert re.match("TransferError: .*did not finish.*retry", results["dropped_connection"])


def test_push_succeeds_on_retry(results, hub):
    assert results["retry"] == f"{hub.url}/me/model"


def test_push_reports_a_read_only_token(results):
    assert re.match("TransferError: .*rejected the upload.*403.*write access", results["read_only_token"])


def test_push_requires_a_token(results):
    assert re.match("TransferError: .*hf auth login", results["push_without_token"])


def test_push_reports_the_storage_limit(results):
    assert re.match("TransferError: .*storage limit reached", results["storage_limit"])


def test_push_reports_the_rate_limit_delay(results):
    assert re.match("TransferError: .*rate limit.*1800 seconds", results["rate_limit"])


def test_push_reports_invalid_card_metadata(results):
    assert re.match('TransferError: .*"license" must be one of', results["invalid_metadata"])


def test_push_rejects_the_reserved_namespace(results, hub):
    assert re.match("InputError: .*does not belong", results["reserved_namespace_push"])
    assert not any("hf_lrc" in path for path in hub.requests)


def test_push_creates_private_repositories_by_default(hub):
    assert {repo_id: repo["private"] for repo_id, repo in hub.repos.items()} == {
        "me/model": True,
        "me/public": False,
        "me/data": True,
        "me/full": True,
        "me/rate-limited": True,
    }


def test_push_uploads_only_the_model_files(hub):
    assert set(get_first_commit_files(hub, "me/model")) == {
        "README.md",
        "config.json",
        "model.safetensors",
        "processor_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
    }


def test_push_writes_the_repo_id_into_the_card(hub):
    assert b'model="me/model"' in get_first_commit_files(hub, "me/model")["README.md"]


def test_push_uploads_no_local_path(hub, working_directory):
    local_path = str(working_directory.parent).encode()
    for repo in hub.repos.values():
        for files in repo["commits"].values():
            assert not any(local_path in content for content in files.values())


def test_push_dataset_uploads_each_split_and_a_card(results, hub):
    assert results["dataset_push"] == f"{hub.url}/datasets/me/data"
    expected_filenames = {"README.md", "train.parquet", "validation.parquet", "test.parquet"}
    assert set(get_first_commit_files(hub, "me/data")) == expected_filenames


def test_pipeline_push_to_hub_returns_the_url(results, hub):
    assert results["pipeline_push"] == f"{hub.url}/me/public"


def test_trainer_push_to_hub_adds_a_commit_to_an_existing_repository(results, hub):
    assert results["trainer_push"] == f"{hub.url}/me/model"
    assert len(hub.repos["me/model"]["commits"]) == 2


def test_pipeline_reports_an_unknown_revision(results):
    assert re.match(r"\w+Error: .*v9", results["unknown_revision"], re.DOTALL)


def test_pipeline_rejects_the_reserved_namespace(results):
    assert "does not belong" in results["reserved_namespace_download"]


def test_pipeline_downloads_only_to_cache_dir(results, working_directory):
    assert results["custom_cache"] == "hypernym"
    assert any(working_directory.glob("custom_cache/*public/snapshots/*/model.safetensors"))
    assert not any(working_directory.glob("home/hub/*public/snapshots/*/*"))


def test_from_pretrained_requires_a_token_for_a_private_repository(results):
    assert re.match("ModelError: .*401", results["download_without_token"])


def test_pipeline_downloads_the_requested_revision(downloaded_predictions, relate):
    first_prediction, latest_prediction = downloaded_predictions
    assert first_prediction == relate("dog", "animal")
    assert latest_prediction != first_prediction


def test_pipeline_loads_from_the_cache_offline(downloaded_predictions, hub, working_directory):
    request_count = len(hub.requests)
    assert predict_with_first_and_latest_revision(hub, working_directory, HF_HUB_OFFLINE="1") == downloaded_predictions
    assert len(hub.requests) == request_count
