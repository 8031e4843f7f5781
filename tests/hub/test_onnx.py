import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
import tiny
from tokenizers import Tokenizer
from transformers import pipeline

import hf_lrc
from hf_lrc.cli import main
from hf_lrc.hub.model_card import save_with_card
from hf_lrc.model.builder import build_model
from hf_lrc.model.heads import EntailmentHead
from hf_lrc.relations import PRETRAINED_LABELS

TERMS = ["dog", "Ice_Cream", "WHO", "ICE CREAM", "Hot-DNA  car", "<mask>", "[MASK] <W2>", "Essen", "essen", "mRNA"]
PAIRS = [(source, target) for source in TERMS for target in TERMS]
MODEL_OPTIONS = {
    "roberta": {"template": "short", "symmetric": True},
    "xlm-roberta": {"template": "short", "symmetric": True, "keep_capital": True},
    "bert": {"template": "T1"},
    "modernbert": {"template": "TM1"},
}


class Export(NamedTuple):
    directory: Path
    reference_pipeline: hf_lrc.LexicalRelationPipeline


def save_graded_model(backbone_directory, output_directory, template, symmetric=False, keep_capital=False):
    labels = PRETRAINED_LABELS
    model, processor, _ = build_model(
        backbone_directory, labels, labels, template, normalise_terms=symmetric, share_frame=symmetric
    )
    model.config.symmetric = symmetric
    model.config.graded = True
    model.grade = EntailmentHead(len(labels))
    processor.keep_capital = keep_capital
    save_with_card(model, processor, output_directory)


@pytest.fixture(scope="module", params=MODEL_OPTIONS)
def export(request, encoders, tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("model")
    onnx_directory = tmp_path_factory.mktemp("onnx")
    save_graded_model(encoders[request.param], model_directory, **MODEL_OPTIONS[request.param])
    assert main(["export-onnx", str(model_directory), "--output", str(onnx_directory)]) == 0
    return Export(onnx_directory, pipeline("lexical-relation", model=model_directory, dtype="float32"))


def test_export_onnx_example_matches_the_pipeline(export, checkout, python):
    input_lines = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
    process = python(checkout / "examples/onnx_predict.py", export.directory, input=input_lines)
    for line, expected in zip(process.stdout.splitlines(), export.reference_pipeline(PAIRS), strict=True):
        label, score = line.split("\t")
        assert label == expected["label"]
        assert float(score) == pytest.approx(expected["score"], abs=1e-4)


def test_export_onnx_entailment_matches_the_pipeline_on_a_padded_batch(export):
    pairs = [("apple", "ice cream bread"), ("cat", "dog")]
    settings = json.loads((export.directory / "settings.json").read_text())
    texts = [settings["template"].replace("<W1>", source).replace("<W2>", target) for source, target in pairs]
    encodings = Tokenizer.from_file(str(export.directory / "tokenizer.json")).encode_batch(texts)
    inputs = {
        "input_ids": [encoding.ids for encoding in encodings],
        "attention_mask": [encoding.attention_mask for encoding in encodings],
    }
    if export.reference_pipeline.model.config.symmetric:
        inputs["swapped"] = [False, False]
    session = onnxruntime.InferenceSession(export.directory / "model.onnx")
    (entailment_scores,) = session.run(["entailment"], inputs)
    expected_scores = [prediction["entailment"] for prediction in export.reference_pipeline(pairs)]
    np.testing.assert_allclose(entailment_scores, expected_scores, atol=1e-4)


def test_export_onnx_rejects_the_lstm_head(checkout, tmp_path):
    with pytest.raises(hf_lrc.ModelError, match="K20"):
        hf_lrc.export_onnx(checkout / "tests/fixtures/format_1/lstm_cnn", tmp_path)


def test_export_onnx_rejects_a_non_empty_directory(model_dir, tmp_path):
    tiny.write_rows(tmp_path / "existing.tsv")
    with pytest.raises(hf_lrc.InputError, match="empty directory"):
        hf_lrc.export_onnx(model_dir, tmp_path)
