"""Tests of the disk cache behind `SentenceEncoder` and `score_pairs_cached`."""

import shutil

import pytest
import tiny
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.pair_scorer import score_pairs_cached
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder, load_sentence_encoder
from hf_lrc.utils.disk_cache import get_cache_path
from hf_lrc.utils.runtime_options import use_runtime_options

TERMS = ["knife", "ice cream", "river"]
PAIRS = [(source, "thing") for source in tiny.SOURCES[:5]] + [("", "thing")]


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


def record_batch_sizes(predictor):
    batch_sizes = []
    predictor.model.register_forward_hook(lambda module, args, output: batch_sizes.append(len(output.logits)))
    return batch_sizes


def test_sentence_encoder_reads_cached_embeddings_without_loading_the_model(encoders):
    expected = SentenceEncoder(encoders["bert"])(TERMS)
    encoder = SentenceEncoder(encoders["bert"])
    assert encoder(["river", "ice_cream", "knife"]).equal(expected.flip(0))
    assert "_custom_model" not in vars(encoder)
    assert not any(term.encode() in get_cache_path().read_bytes() for term in TERMS)


def test_sentence_encoder_ignores_entries_of_replaced_weights(encoders, tmp_path):
    directory = shutil.copytree(encoders["bert"], tmp_path / "encoder")
    previous_embeddings = load_sentence_encoder(directory, "en")(TERMS)
    weights = {name: weight.flip(0) for name, weight in load_file(directory / "model.safetensors").items()}
    save_file(weights, directory / "model.safetensors", metadata={"format": "pt"})
    embeddings = load_sentence_encoder(directory, "en")(TERMS)
    with use_runtime_options(cache=False):
        assert embeddings.equal(SentenceEncoder(str(directory))(TERMS))
    assert not embeddings.equal(previous_embeddings)


def test_score_pairs_cached_runs_the_model_only_on_new_pairs(model_dir):
    score_pairs_cached(Predictor.load(model_dir), PAIRS[1:])
    predictor = Predictor.load(model_dir)
    expected = predictor.score_pairs(PAIRS)
    batch_sizes = record_batch_sizes(predictor)
    batch = score_pairs_cached(predictor, PAIRS)
    assert batch_sizes == [1]
    assert_close(batch.logits, expected.logits, atol=0.05 if predictor.dtype == torch.bfloat16 else 1e-5, rtol=0)
    assert batch.errors == expected.errors != {}


def test_score_pairs_cached_ignores_entries_of_other_weights_and_dtypes(model_dir):
    loaded = Predictor.load(model_dir)
    predictor = Predictor(loaded.model, loaded.processor, torch.float32)
    previous_logits = score_pairs_cached(predictor, PAIRS[:5]).logits
    predictor.model.head.out.bias.data += 1
    assert_close(score_pairs_cached(predictor, PAIRS[:5]).logits, previous_logits + 1)
    batch_sizes = record_batch_sizes(predictor)
    score_pairs_cached(Predictor(loaded.model, loaded.processor, torch.bfloat16), PAIRS[:5])
    assert batch_sizes == [5]


def test_use_runtime_options_disables_reading_and_writing(encoders, model_dir):
    predictor = Predictor.load(model_dir)
    with use_runtime_options(cache=False):
        SentenceEncoder(encoders["bert"])(TERMS)
        score_pairs_cached(predictor, PAIRS)
    predictor.score_pairs(PAIRS)
    assert not get_cache_path().exists()
    score_pairs_cached(predictor, PAIRS)
    batch_sizes = record_batch_sizes(predictor)
    with use_runtime_options(cache=False):
        score_pairs_cached(predictor, PAIRS)
    assert batch_sizes == [5]
