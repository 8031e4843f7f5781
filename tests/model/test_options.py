"""The keyword arguments of `from_pretrained`, `save_pretrained`, `pipeline` and the processor."""

import shutil

import pytest
import tiny
import torch
import transformers as tf

import hf_lrc
from hf_lrc import InputError, ModelError

PAIRS = [("dog", "animal"), ("cat", "same"), ("material", "dog")]
EXPECTED_LABELS = list(tiny.TARGETS)
parametrize_dtype = pytest.mark.parametrize(
    ("dtype", "expected_dtype"),
    [("bfloat16", torch.bfloat16), (torch.float16, torch.float16), ("float32", torch.float32)],
)


def predict_labels(classifier):
    return [prediction["label"] for prediction in classifier(PAIRS)]


def predict_scores(model_directory, dtype):
    classifier = tf.pipeline("lexical-relation", model=model_directory, dtype=dtype)
    return [prediction["score"] for prediction in classifier(PAIRS)]


@parametrize_dtype
def test_from_pretrained_casts_all_weights_to_dtype(dtype, expected_dtype, model_dir):
    model = tf.AutoModel.from_pretrained(model_dir, dtype=dtype)
    assert {weight.dtype for weight in model.parameters()} == {expected_dtype}


@parametrize_dtype
@pytest.mark.parametrize("use_model_kwargs", [False, True])
def test_pipeline_predicts_in_the_requested_dtype(dtype, expected_dtype, use_model_kwargs, model_dir):
    kwargs = {"model_kwargs": {"dtype": dtype}} if use_model_kwargs else {"dtype": dtype}
    classifier = tf.pipeline("lexical-relation", model=model_dir, **kwargs)
    assert classifier.model.dtype == classifier.predictor.dtype == expected_dtype
    assert predict_labels(classifier) == EXPECTED_LABELS


@parametrize_dtype
def test_save_pretrained_preserves_the_dtype(dtype, expected_dtype, model_dir, tmp_path):
    tf.pipeline("lexical-relation", model=model_dir, model_kwargs={"dtype": dtype}).save_pretrained(tmp_path)
    classifier = tf.pipeline("lexical-relation", model=tmp_path)
    assert classifier.model.dtype == expected_dtype
    assert predict_labels(classifier) == EXPECTED_LABELS


@pytest.mark.parametrize("head", ["first_token", "lstm_cnn"])
def test_pipeline_scores_in_bfloat16_are_close_to_float32(head, checkout):
    model_directory = checkout / "tests/fixtures/format_1" / head
    expected_scores = predict_scores(model_directory, "float32")
    assert predict_scores(model_directory, "bfloat16") == pytest.approx(expected_scores, abs=0.05)


def test_pipeline_loads_from_a_subfolder(model_dir, relate, tmp_path):
    shutil.copytree(model_dir, tmp_path / "inner")
    classifier = tf.pipeline("lexical-relation", model=tmp_path, device_map="auto", model_kwargs={"subfolder": "inner"})
    assert classifier(PAIRS) == relate(PAIRS)


def test_from_pretrained_applies_a_single_device_map(model_dir):
    assert tf.AutoModel.from_pretrained(model_dir, device_map={"": "meta"}).device.type == "meta"


@pytest.mark.parametrize("model_class", [tf.AutoModelForSequenceClassification, hf_lrc.LexicalRelationModel])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("dtype", "int8"),
        ("device_map", {"encoder": "cpu", "head": "meta"}),
        ("load_in_8bit", True),
        ("variant", "fp16"),
        ("attn_implementation", "flash_attention_2"),
        ("problem_type", "regression"),
        ("num_labels", 1),
        ("output_attentions", True),
        ("hidden_dropout_prob", 0.3),
    ],
)
def test_from_pretrained_names_an_unsupported_option(name, value, model_class, model_dir):
    with pytest.raises(ModelError, match=name):
        model_class.from_pretrained(model_dir, **{name: value})


def test_processor_from_pretrained_overrides_a_saved_setting(model_dir):
    assert tf.AutoProcessor.from_pretrained(model_dir, template="TM2").template == "TM2"


def test_processor_from_pretrained_names_an_unsupported_option(model_dir):
    with pytest.raises(ModelError, match="no option do_lower_case"):
        tf.AutoProcessor.from_pretrained(model_dir, do_lower_case=True)


def test_processor_call_names_an_unsupported_option(relate):
    with pytest.raises(InputError, match="no option truncation"):
        relate.processor(["dog"], ["animal"], truncation=True)


def test_pipeline_rejects_a_hub_option_outside_model_kwargs(model_dir, tmp_path):
    with pytest.raises(InputError, match="model_kwargs"):
        tf.pipeline("lexical-relation", model=model_dir, cache_dir=tmp_path)


def test_save_pretrained_names_an_unsupported_option(relate, tmp_path):
    with pytest.raises(ModelError, match="no option max_shard_size"):
        relate.model.save_pretrained(tmp_path, max_shard_size="1MB")
