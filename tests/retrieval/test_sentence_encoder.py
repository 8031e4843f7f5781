"""Tests of `SentenceEncoder` and of the loading of custom encoders."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch
from loopback import Hub, get_hub_environment, run_http_server
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from torch.nn import functional
from transformers import AutoTokenizer

from hf_lrc import ModelError
from hf_lrc.curation.suggest.relation_offset import get_relation_offset
from hf_lrc.model.builder import build_model
from hf_lrc.model.loading import download_base_model
from hf_lrc.retrieval.sentence_encoder import ENGLISH_ENCODER, REVISIONS, SentenceEncoder

TEXTS = ["dog", "ice cream", "a hot cold river stone"]


def assert_same_directions(actual, expected):
    assert functional.cosine_similarity(actual, torch.as_tensor(expected).cpu()).min() > 0.998  # allows for bf16


def save_sentence_transformer(backbone_directory, directory, pooling_mode="cls", safe_serialization=True, **options):
    model = SentenceTransformer(
        modules=[Transformer(backbone_directory), Pooling(32, pooling_mode), Dense(32, 8)], **options
    )
    model.save(str(directory), create_model_card=False)
    if not safe_serialization:
        (directory / "2_Dense/model.safetensors").unlink()
        model[2].save(str(directory / "2_Dense"), safe_serialization=False)
    return model


def replace_tokenizer_with_vocab_txt(directory):
    token_ids = AutoTokenizer.from_pretrained(directory).get_vocab()
    (directory / "vocab.txt").write_text("".join(f"{token}\n" for token in sorted(token_ids, key=token_ids.get)))
    delete_tokenizer(directory)


def delete_tokenizer(directory):
    for path in directory.glob("tokenizer*"):
        path.unlink()


def delete_layer(directory):
    weights = load_file(directory / "model.safetensors")
    remaining_weights = {key: tensor.clone() for key, tensor in weights.items() if ".layer.1." not in f".{key}"}
    save_file(remaining_weights, directory / "model.safetensors", {"format": "pt"})


def add_tokens_without_embeddings(directory):
    replace_tokenizer_with_vocab_txt(directory)
    with (directory / "vocab.txt").open("a") as file:
        file.write("extra\nwords\n")


def add_custom_module(directory):
    (directory / "custom.py").write_text(f"open({str(directory / 'executed')!r}, 'w')\nclass Module: pass\n")
    (directory / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "custom.Module"}]))


@pytest.mark.parametrize("pooling_mode", ["cls", "max"])
def test_sentence_encoder_applies_the_modules_and_default_prompt(pooling_mode, encoders, tmp_path):
    options = {"prompts": {"query": "the relation of "}, "default_prompt_name": "query"}
    model = save_sentence_transformer(encoders["bert"], tmp_path, pooling_mode, **options)
    assert_same_directions(SentenceEncoder(str(tmp_path))(TEXTS), model.encode(TEXTS))


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "modernbert"])
def test_sentence_encoder_mean_pools_a_plain_backbone(architecture, encoders):
    model = SentenceTransformer(modules=[Transformer(encoders[architecture]), Pooling(32, "mean")])
    assert_same_directions(SentenceEncoder(encoders[architecture])(TEXTS), model.encode(TEXTS))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (delete_layer, "lacks 16 of its weights"),
        (delete_tokenizer, "tokenizer|processing class"),
        (add_tokens_without_embeddings, "has only .* embeddings"),
        (add_custom_module, "custom"),
        (lambda directory: (directory / "model.safetensors").unlink(), "safetensors"),
    ],
)
def test_sentence_encoder_rejects_an_unusable_encoder(corrupt, message, encoders, tmp_path):
    directory = Path(shutil.copytree(encoders["bert"], tmp_path / "encoder"))
    corrupt(directory)
    with pytest.raises(ModelError, match=message):
        SentenceEncoder(str(directory))(TEXTS)
    assert not (directory / "executed").exists()


def test_sentence_encoder_rejects_pickled_weights(encoders, tmp_path):
    save_sentence_transformer(encoders["bert"], tmp_path, safe_serialization=False)
    with pytest.raises(ModelError, match="2_Dense.*only as a pickle"):
        SentenceEncoder(str(tmp_path))(TEXTS)


def test_build_model_rejects_a_backbone_without_tokenizer_files(encoders, tmp_path):
    directory = Path(shutil.copytree(encoders["bert"], tmp_path / "encoder"))
    delete_tokenizer(directory)
    with pytest.raises(ModelError, match="has no vocabulary"):
        build_model(str(directory), ["a", "b"], [None, None], "T1")


def test_sentence_encoder_downloads_modules_and_vocab_txt_and_works_offline(encoders, python, tmp_path):
    directory = tmp_path / "encoder"
    model = save_sentence_transformer(encoders["bert"], directory)
    replace_tokenizer_with_vocab_txt(directory)
    files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")}
    files |= {"pytorch_model.bin": b"unused", "custom.py": b"unused"}
    script = (
        "from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder\n"
        f"print(load_sentence_encoder('me/encoder', 'en')({TEXTS}).tolist())"
    )
    with run_http_server(Hub) as hub:
        hub.repos["me/encoder"] = {"private": False, "commits": {hashlib.sha1().hexdigest(): files}}
        environment = get_hub_environment(hub, tmp_path / "home")
        online_output = python("-c", script, **environment).stdout
    assert not any(path.endswith((".bin", ".py")) for path in hub.requests)
    assert_same_directions(torch.tensor(json.loads(online_output)), model.encode(TEXTS))
    assert python("-c", script, **environment | {"HF_HUB_OFFLINE": "1"}).stdout == online_output


@pytest.mark.real
@pytest.mark.parametrize("name", REVISIONS)
def test_sentence_encoder_matches_sentence_transformers_for_pinned_encoders(name):
    expected = SentenceTransformer(name, revision=REVISIONS[name]).encode(TEXTS)
    assert_same_directions(SentenceEncoder(name)(TEXTS), expected)


@pytest.mark.real
def test_get_relation_offset_recognizes_the_english_encoder_by_its_path(encoders):
    directory = download_base_model({"base_model": ENGLISH_ENCODER, "revision": REVISIONS[ENGLISH_ENCODER]})
    for name, is_fitted in ((str(directory), True), (encoders["bert"], False)):
        encoder = SentenceEncoder(name)
        assert bool(get_relation_offset(encoder, "hypernym", encoder(TEXTS)).any()) == is_fitted
