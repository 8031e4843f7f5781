"""Tests of the `device` and `cache` options."""

import pytest
import torch

import hf_lrc
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.utils.hardware import get_default_device
from hf_lrc.utils.runtime_options import (
    RuntimeOptions,
    apply_runtime_options,
    get_runtime_options,
    use_runtime_options,
)

AVAILABLE_DEVICES = sorted({"cpu", get_default_device().type})


@apply_runtime_options
def get_applied_options(*, device=None, cache=True):
    return get_runtime_options()


def test_apply_runtime_options_applies_the_keywords_only_during_the_call():
    assert get_applied_options(device="cpu", cache=False) == (torch.device("cpu"), False)
    assert get_runtime_options() == get_applied_options() == RuntimeOptions()


def test_apply_runtime_options_inherits_the_enclosing_options():
    with use_runtime_options("cpu", cache=False):
        assert get_applied_options(device=None, cache=True) == (torch.device("cpu"), False)


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"device": "cuda:99"}, {"device": ""}, {"cache": "no"}])
def test_apply_runtime_options_rejects_an_invalid_value(options):
    with pytest.raises(hf_lrc.InputError, match="Expected"):
        get_applied_options(**options)


@pytest.mark.parametrize("device", AVAILABLE_DEVICES)
def test_use_runtime_options_selects_the_device_of_both_models(device, model_dir, encoders):
    with use_runtime_options(device):
        assert Predictor.load(model_dir).model.device.type == device
        assert load_sentence_encoder(encoders["bert"], "en").device.type == device


@pytest.mark.parametrize("device", AVAILABLE_DEVICES)
def test_predict_accepts_an_available_device(device, cli, model_dir):
    exit_code, stdout, _ = cli("predict", "knife", "tool", "--model", model_dir, "--device", device)
    assert (exit_code, "score" in stdout) == (0, True)


@pytest.mark.parametrize(
    "arguments", ["predict a b", "evaluate base data", "train data --output out", "audit file", "place file --input a"]
)
def test_main_rejects_an_unavailable_device_before_reading_input(arguments, cli):
    exit_code, _, stderr = cli(*arguments.split(), "--device", "cuda:99")
    assert (exit_code, "(cpu" in stderr) == (2, True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_iter_batches_does_not_synchronize_the_gpu(model_dir):
    predictor = Predictor.load(model_dir)
    encoded_pairs = dict(enumerate(predictor.processor.encode([("knife", "tool"), ("river", "ice cream")])))
    list(predictor.iter_batches(encoded_pairs))
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert len(list(predictor.iter_batches(encoded_pairs, batch_size=1))) == 2
    finally:
        torch.cuda.set_sync_debug_mode("default")
