import numpy as np
import pytest
import tiny
import torch

import hf_lrc
from hf_lrc import InputError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.builder import build_model
from hf_lrc.training.hidden_states import compute_hidden_states


@pytest.mark.parametrize("architecture", ["roberta", "modernbert"])
def test_compute_hidden_states_matches_backbone_at_first_separator(architecture, encoders):
    model, processor, _ = build_model(encoders[architecture], ["a", "b"], [None, None], "T1")
    predictor = Predictor(model, processor, torch.float32)
    actual = compute_hidden_states(predictor, [("dog", "cat"), ("ice cream", "bread")])[:, 1]
    token_ids = processor.tokenizer("' ice cream ' </s> ' bread '").input_ids
    hidden_states = model.encoder(torch.tensor([token_ids]), output_hidden_states=True).hidden_states
    expected = torch.stack(hidden_states)[:, 0, token_ids.index(processor.tokenizer.sep_token_id)]
    torch.testing.assert_close(actual.float(), expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize("uses_saved_epochs", [True, False])
def test_project_aligns_metadata_rows_with_vectors(uses_saved_epochs, model_dir, relate, splits, tmp_path):
    image_path = hf_lrc.project(model_dir, None if uses_saved_epochs else splits, output_dir=tmp_path, word="tiger")
    assert image_path.read_bytes().startswith(b"\x89PNG")
    header, *rows = (line.split("\t") for line in (tmp_path / "metadata.tsv").read_text().splitlines())
    assert header[1:4] == ["source", "target", "label"]
    expected = compute_hidden_states(relate.predictor, [(row[1], row[2]) for row in rows])[-1]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "vectors.tsv"), expected.float(), atol=0.1)


@pytest.mark.parametrize(
    ("options", "message"), [({"word": "zebra"}, "No pair contains"), ({"layers": [3]}, "layers from 0 .* to 2")]
)
def test_project_rejects_missing_word_or_layer(options, message, model_dir, tmp_path):
    with pytest.raises(InputError, match=message):
        hf_lrc.project(model_dir, output_dir=tmp_path, **options)


def test_project_requires_data_with_a_pipeline(relate, model_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(model_dir)
    with pytest.raises(InputError, match="Expected `data` with a pipeline"):
        hf_lrc.project(relate, output_dir=tmp_path)


def test_project_does_not_overwrite_input(relate, tmp_path):
    data_path = tiny.write_rows(tmp_path / "metadata.tsv", tiny.make_labeled_rows(tiny.SOURCES[14:]))
    original_content = data_path.read_bytes()
    with pytest.raises(InputError, match=r"metadata\.tsv"):
        hf_lrc.project(relate, data_path, output_dir=tmp_path)
    assert list(tmp_path.iterdir()) == [data_path]
    assert data_path.read_bytes() == original_content
