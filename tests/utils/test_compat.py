"""Tests that fail when a library moves a private API, and tests of the fallbacks that hide such a move from users."""

import ast
import inspect
import json
import pkgutil

import pytest
import torch
from huggingface_hub import hf_hub_url
from transformers import pipeline

from hf_lrc import InputError
from hf_lrc.utils import compat

# Each name has the format of `pkgutil.resolve_name`.
PRIVATE_API_NAMES = [
    "torch:cpu._is_avx512_bf16_supported",
    "torch:cpu._is_amx_tile_supported",
    "torch:Tensor._version",
    "datasets.load:dataset_module_factory",
    "datasets.load:DatasetModule",
    "evaluate.loading:evaluation_module_factory",
    "evaluate.loading:ImportableModule",
    "huggingface_hub.utils._validators:validate_repo_id",
    "transformers:PreTrainedModel._init_weights",
]
ONEDNN_API_NAMES = [
    "torch:ops.mkldnn._is_mkldnn_bf16_supported",
    "torch:ops.mkldnn._reorder_linear_weight",
    "torch:ops.mkldnn._linear_pointwise.default",
]
PAIRS = [["dog", "animal"], ["ice cream", "same"], ["minor", "cat"]]
requires_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.mark.parametrize(
    "name", [*PRIVATE_API_NAMES, *(pytest.param(name, marks=requires_onednn) for name in ONEDNN_API_NAMES)]
)
def test_private_api_exists(name):
    assert pkgutil.resolve_name(name) is not None


def test_private_api_names_list_every_private_attribute_in_compat():
    listed_attributes = set()
    for name in PRIVATE_API_NAMES + ONEDNN_API_NAMES:
        listed_attributes.update(name.replace(":", ".").split("."))
    nodes = ast.walk(ast.parse(inspect.getsource(compat)))
    used_attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")}
    assert used_attributes
    assert used_attributes <= listed_attributes


@pytest.mark.parametrize(
    ("caller_name", "patched_name"),
    [
        ("datasets:load_dataset_builder", "dataset_module_factory"),
        ("datasets:get_dataset_config_names", "dataset_module_factory"),
        ("evaluate:load", "evaluation_module_factory"),
        ("evaluate:inspect_evaluation_module", "evaluation_module_factory"),
    ],
)
def test_install_import_hooks_patches_the_function_that_the_library_calls(caller_name, patched_name):
    caller = inspect.unwrap(pkgutil.resolve_name(caller_name))
    assert patched_name in caller.__code__.co_names
    assert caller.__globals__[patched_name].__code__.co_filename == compat.__file__


def test_pipeline_passes_the_private_keyword_that_the_processor_checks():
    assert "_from_pipeline" in inspect.getsource(pipeline)


def test_has_native_cpu_bf16_does_not_use_its_fallback(monkeypatch):
    monkeypatch.setattr(compat, "MISSING_API_ERRORS", ())
    assert isinstance(compat.has_native_cpu_bf16(), bool)


def test_has_native_cpu_bf16_returns_false_without_the_private_api(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert compat.has_native_cpu_bf16() is False


@requires_onednn
@pytest.mark.parametrize("gelu", [False, True])
def test_build_prepacked_linear_matches_linear(gelu):
    torch.manual_seed(0)
    linear = torch.nn.Linear(8, 4).requires_grad_(False)
    inputs = torch.randn(3, 8)
    expected = torch.nn.functional.gelu(linear(inputs)) if gelu else linear(inputs)
    run_prepacked = compat.build_prepacked_linear(linear.weight, linear.bias, gelu)
    assert run_prepacked is not None
    torch.testing.assert_close(run_prepacked(inputs), expected)


def test_get_tensor_version_sum_increases_after_an_in_place_update():
    tensor = torch.zeros(1)
    initial_sum = compat.get_tensor_version_sum([tensor])
    tensor.add_(1)
    assert compat.get_tensor_version_sum([tensor]) > initial_sum


def test_register_repo_id_validator_accepts_other_namespaces():
    assert "someone/model" in hf_hub_url("someone/model", "config.json")


def test_register_repo_id_validator_rejects_the_reserved_namespace():
    with pytest.raises(InputError, match="does not belong"):
        hf_hub_url("hf_lrc/model", "config.json")


MISSING_API_SCRIPT = """
import json, pickle, sys
import datasets.load, torch
from huggingface_hub.utils import _validators
from transformers import AutoModel, AutoProcessor, pipeline
del datasets.load.dataset_module_factory, torch.cpu._is_avx512_bf16_supported
import hf_lrc
from hf_lrc.model import packed_forward
del packed_forward.wrap_trainable_layer
for function in (AutoModel.from_pretrained, AutoProcessor.from_pretrained, _validators.validate_repo_id):
    assert pickle.loads(pickle.dumps(function)) == function
classifier = pipeline("lexical-relation", model=sys.argv[1])
assert not classifier.model.capabilities.supports_packed_forward
print(json.dumps(classifier(json.loads(sys.argv[2]))))
"""


def test_pipeline_predictions_are_unchanged_without_the_private_apis(model_dir, python):
    process = python("-c", MISSING_API_SCRIPT, model_dir, json.dumps(PAIRS))
    expected_predictions = pipeline("lexical-relation", model=model_dir, dtype="float32")(PAIRS)
    assert json.loads(process.stdout) == [pytest.approx(prediction, abs=1e-4) for prediction in expected_predictions]
    assert "could not register with this release of datasets" in process.stderr


PREDICT_SCRIPT = """
import sys
import hf_lrc
from transformers import pipeline
for dtype in ("auto", "bfloat16"):
    print(pipeline("lexical-relation", sys.argv[1], dtype=dtype)("dog", "same")["label"])
"""


def test_pipeline_predicts_on_a_cpu_without_avx512(model_dir, python):
    process = python("-c", PREDICT_SCRIPT, model_dir, ONEDNN_MAX_CPU_ISA="AVX2")
    assert process.stdout.split() == ["synonym", "synonym"]
