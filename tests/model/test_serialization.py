"""Loading of saved models, including corrupt ones and those from earlier releases."""

import json
import shutil
from pathlib import Path

import pytest
import transformers as tf
from safetensors.torch import load_file, save_file

from hf_lrc import ModelError
from hf_lrc.inference.predictor import Predictor

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def model_copy(model_dir, tmp_path):
    return Path(shutil.copytree(model_dir, tmp_path / "model"))


def update_config(config_path, **changes):
    settings = json.loads(config_path.read_text())
    config_path.write_text(json.dumps(settings | changes))


def delete_output_layer(weights_path):
    weights = load_file(weights_path)
    remaining_weights = {key: value.clone() for key, value in weights.items() if not key.startswith("head.out")}
    save_file(remaining_weights, weights_path, {"format": "pt"})
    update_config(weights_path.with_name("config.json"), checksum=None)


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def truncate_file(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])


def add_label(config_path):
    update_config(config_path, id2label=dict(enumerate("abcd")))


def increase_format_version(config_path):
    update_config(config_path, format_version=3)


parametrize_corruption = pytest.mark.parametrize(
    ("filename", "corrupt_file", "message"),
    [
        ("model.safetensors", Path.unlink, r"Could not load the model .*model\.safetensors"),
        ("model.safetensors", truncate_file, "Checksum mismatch"),
        ("model.safetensors", zero_second_half, "Checksum mismatch"),
        ("model.safetensors", delete_output_layer, "head.out.bias is missing"),
        ("processor_config.json", Path.unlink, r"Could not load the model .*processor_config\.json"),
        ("processor_config.json", truncate_file, "Could not load the model"),
        ("tokenizer.json", Path.unlink, "lacks tokenizer.json"),
        ("tokenizer.json", truncate_file, "Could not load the model"),
        ("tokenizer_config.json", Path.unlink, "lacks tokenizer_config.json"),
        ("tokenizer_config.json", truncate_file, "Could not load the model"),
        ("config.json", Path.unlink, "has no config.json"),
        ("config.json", truncate_file, "Could not load the model .*JSON"),
        ("config.json", add_label, "Could not load the model"),
        ("config.json", increase_format_version, "at most 2, but got 3. Upgrade"),
    ],
)


@parametrize_corruption
def test_predictor_load_rejects_a_corrupt_model(filename, corrupt_file, message, model_copy):
    corrupt_file(model_copy / filename)
    with pytest.raises(ModelError, match=message):
        Predictor.load(model_copy)


@parametrize_corruption
def test_pipeline_rejects_a_corrupt_model(filename, corrupt_file, message, model_copy):
    corrupt_file(model_copy / filename)
    if filename in ("config.json", "processor_config.json") and corrupt_file in (Path.unlink, truncate_file):
        # transformers parses these two files first, and may raise its own errors for them.
        expectation = pytest.raises((ModelError, OSError, ValueError))
    else:
        expectation = pytest.raises(ModelError, match=message)
    with expectation:
        tf.pipeline("lexical-relation", model=model_copy)


def test_pipeline_rejects_a_backbone_without_a_trained_head(encoders):
    with pytest.raises(ModelError, match="Train it first"):
        tf.pipeline("lexical-relation", model=encoders["roberta"])


def test_pipeline_ignores_custom_code_in_the_config(model_copy, relate, tmp_path):
    marker_path = tmp_path / "executed"
    (model_copy / "custom.py").write_text(f"open({str(marker_path)!r}, 'w')")
    config_path = model_copy / "config.json"
    encoder_settings = json.loads(config_path.read_text())["encoder"]
    encoder_settings |= {"auto_map": {"AutoModel": "custom.Model"}, "attn_implementation": "no_such_kernel"}
    update_config(
        config_path,
        encoder=encoder_settings,
        auto_map={"AutoConfig": "custom.Config"},
        custom_pipelines={"lexical-relation": {"impl": "custom.Pipeline"}},
    )
    assert tf.pipeline("lexical-relation", model=model_copy)("dog", "animal") == relate("dog", "animal")
    assert not marker_path.exists()


@pytest.mark.parametrize("name", ["format_1/mask", "format_1/first_token", "format_1/lstm_cnn", "format_2/mask"])
def test_pipeline_reproduces_the_predictions_of_earlier_releases(name):
    model_directory = FIXTURES_DIRECTORY / name
    expected = json.loads((model_directory / "answers.json").read_text())
    predictions = tf.pipeline("lexical-relation", model=model_directory, dtype="float32")(expected["pairs"])
    assert predictions == [pytest.approx(prediction, abs=1e-3) for prediction in expected["answers"]]
