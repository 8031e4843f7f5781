import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Set before any Hugging Face import, so that tests never write to the user's dataset cache.
_cache_directory = tempfile.TemporaryDirectory()
os.environ["HF_DATASETS_CACHE"] = _cache_directory.name
os.environ["HF_METRICS_CACHE"] = _cache_directory.name
os.environ["HF_ASSETS_CACHE"] = _cache_directory.name
# 600 s is enough for a slow mirror. An environment may set a timeout of years, which overflows in huggingface_hub.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"

import pytest  # noqa: E402
import tiny  # noqa: E402
from hypothesis import settings  # noqa: E402
from transformers import pipeline  # noqa: E402

import hf_lrc  # noqa: E402
from hf_lrc.cli import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """The directory of a tiny masked language model for each model type."""
    return {
        model_type: tiny.save_encoder(model_type, tmp_path_factory.mktemp(model_type))
        for model_type in tiny.MODEL_TYPES
    }


@pytest.fixture(scope="session")
def splits(tmp_path_factory):
    """A dataset directory with train.tsv, val.tsv and test.tsv."""
    directory = tmp_path_factory.mktemp("splits")
    tiny.write_rows(directory / "train.tsv", tiny.make_labeled_rows(tiny.SOURCES[:14]))
    tiny.write_rows(directory / "val.tsv", tiny.make_labeled_rows(tiny.SOURCES[14:17]))
    tiny.write_rows(directory / "test.tsv", tiny.make_labeled_rows(tiny.SOURCES[17:]))
    return directory


@pytest.fixture(scope="session")
def trained(encoders, splits, tmp_path_factory):
    """The result of training the tiny RoBERTa on `splits`."""
    directory = tmp_path_factory.mktemp("trained")
    return hf_lrc.train(
        splits, model=encoders["roberta"], template="TM1", output_dir=directory, keep_vectors=True, **tiny.FAST_SETTINGS
    )


@pytest.fixture(scope="session")
def model_dir(trained):
    """The directory of the `trained` model."""
    return str(trained.output_dir)


@pytest.fixture(scope="session")
def relate(model_dir):
    """A pipeline for the `trained` model."""
    return pipeline("lexical-relation", model=model_dir)


@pytest.fixture
def cli(capsys):
    """A function that runs the command line in this process, and returns (exit code, stdout, stderr)."""

    def run_cli(*arguments):
        capsys.readouterr()
        exit_code = main([str(argument) for argument in arguments])
        return exit_code, *capsys.readouterr()

    return run_cli


@pytest.fixture
def python(tmp_path):
    """A function that runs Python in a subprocess in `tmp_path`. Extra keyword arguments are environment variables."""

    def run_python(*arguments, check=True, input=None, **environment):
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            input=input,
            timeout=900,
        )
        if check:
            assert process.returncode == 0, process.stderr
        return process

    return run_python


@pytest.fixture(scope="session")
def checkout():
    """The repository's root directory."""
    return Path(__file__).parent.parent
