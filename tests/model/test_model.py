"""The forward pass, on each supported backbone and code path."""

import pytest
import tiny
import torch
import transformers as tf
from hypothesis import given
from hypothesis import strategies as st

import hf_lrc
from hf_lrc import InputError, ModelError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model import lora
from hf_lrc.model.builder import build_model
from hf_lrc.model.heads import soft_clamp
from hf_lrc.model.packed_forward import apply_dropout, run_masked, run_packed

LABELS = list(tiny.TARGETS)
terms = st.lists(st.sampled_from([*tiny.WORDS, "zq"]), min_size=1, max_size=4).map(" ".join)
pair_lists = st.lists(st.tuples(terms, terms), min_size=1, max_size=30)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.fixture(scope="module", params=tiny.MODEL_TYPES)
def model_parts_and_language_model(request, encoders):
    directory = encoders[request.param]
    return build_model(directory, LABELS, LABELS, "TM1"), tf.AutoModelForMaskedLM.from_pretrained(directory)


@given(pair_lists)
def test_build_model_reproduces_the_masked_lm_logits(model_parts_and_language_model, pairs):
    (model, processor, _), language_model = model_parts_and_language_model
    assert processor.layout == ("padded" if language_model.config.model_type == "modernbert" else "packed")
    tokenizer = processor.tokenizer
    token_ids = [tokenizer.encode(" " + word, add_special_tokens=False)[0] for word in processor.verbalizer.values()]
    texts = [f"' {source} ' {tokenizer.mask_token} ' {target} '" for source, target in pairs]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    mask_logits = language_model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
    expected_logits = mask_logits[:, token_ids]
    assert_close(model(**processor(pairs)).logits, expected_logits)
    assert_close(Predictor(model, processor, torch.float32).score_pairs(pairs).logits, expected_logits)


@pytest.fixture(scope="module", params=["short", "T1", "K20"])
def predictor(request, encoders):
    model, processor, _ = build_model(encoders["roberta"], LABELS, LABELS, request.param, share_frame=True)
    return Predictor(model, processor, torch.float32)


@given(pair_lists)
def test_score_is_independent_of_the_other_pairs_in_the_batch(predictor, pairs):
    unbatched_logits = torch.cat([predictor.score_pairs([pair]).logits for pair in pairs[:4]])
    assert_close(predictor.score_pairs(pairs).logits[:4], unbatched_logits)


def test_score_reflects_in_place_weight_updates(encoders):
    model, processor, _ = build_model(encoders["roberta"], LABELS, LABELS, "TM1")
    predictor = Predictor(model, processor, torch.float32)
    pairs = [("dog", "animal")]
    predictor.score_pairs(pairs)
    with torch.no_grad():
        model.encoder.encoder.layer[0].output.dense.weight.mul_(5)
    assert_close(predictor.score_pairs(pairs).logits, model(**processor(pairs)).logits)


def test_forward_encodes_each_distinct_term_once_for_k20(encoders):
    model, processor, _ = build_model(encoders["bert"], LABELS, LABELS, "K20")
    batch_sizes = []
    model.encoder.register_forward_hook(lambda module, inputs, output: batch_sizes.append(len(inputs[0])))
    for pairs in ([("dog", "cat"), ("cat", "ice cream")], [("ice cream", "dog"), ("dog", "car")]):
        assert model(**processor(pairs)).logits.shape == (2, 3)
    assert sum(batch_sizes) == 4


def test_forward_requires_an_attention_mask_for_k20(encoders):
    model, processor, _ = build_model(encoders["bert"], LABELS, LABELS, "K20")
    batch = processor([("dog", "cat")])
    with pytest.raises(InputError, match="needs an attention_mask"):
        model(batch["input_ids"], batch["read"])


@pytest.mark.parametrize(("model_type", "first_position_id"), [("roberta", 2), ("bert", 0)])
def test_run_masked_matches_run_packed(model_type, first_position_id, encoders):
    model, processor, _ = build_model(encoders[model_type], LABELS, LABELS, "short", share_frame=True)
    batch = processor([row[:2] for row in tiny.ROWS[::9]])
    packed_states = run_packed(model.encoder, None, **batch, output_hidden_states=True)
    masked_states = run_masked(model.encoder, first_position_id, **batch, output_hidden_states=True)
    assert_close(masked_states, packed_states)


def build_backbone_and_mixed_length_batch(directory, share_frame):
    model, processor, _ = build_model(directory, LABELS, LABELS, "short", share_frame=share_frame)
    pairs = [("dog " * (index % 4) + source, target) for index, (source, target, _) in enumerate(tiny.ROWS)]
    return model.encoder, processor(pairs)


@pytest.mark.parametrize("share_frame", [True, False])
def test_run_packed_has_the_gradients_of_run_masked(share_frame, encoders):
    backbone, batch = build_backbone_and_mixed_length_batch(encoders["roberta"], share_frame)
    weights = [weight for name, weight in backbone.named_parameters() if "pooler" not in name]

    def compute_gradients(states):
        return torch.autograd.grad(states[-1].sin().mean(), weights)

    actual_gradients = compute_gradients(run_packed(backbone, None, **batch))
    expected_gradients = compute_gradients(run_masked(backbone, 2, **batch))
    torch.testing.assert_close(actual_gradients, expected_gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("share_frame", "shared_token_count"), [(True, 2), (False, 0)])
def test_run_packed_skips_padding_and_repeated_shared_tokens(share_frame, shared_token_count, encoders):
    backbone, batch = build_backbone_and_mixed_length_batch(encoders["roberta"], share_frame)
    token_counts = []
    backbone.encoder.layer[0].intermediate.register_forward_hook(
        lambda module, inputs, output: token_counts.append(output.shape[:-1].numel())
    )
    run_packed(backbone, None, **batch)
    run_masked(backbone, 2, **batch)
    packed_token_count, masked_token_count = token_counts
    assert packed_token_count == (batch["segment_ids"] > 0).sum() + shared_token_count
    assert packed_token_count < masked_token_count


@pytest.mark.parametrize("probability", [0.0, 0.1, 0.5])
def test_apply_dropout_zeroes_the_expected_fraction_and_preserves_the_mean(probability):
    torch.manual_seed(0)
    output = apply_dropout(torch.ones(50_001, 5), torch.nn.Dropout(probability))
    assert (output == 0).float().mean(0).tolist() == pytest.approx([probability] * 5, abs=0.01)
    assert output.mean() == pytest.approx(1, abs=0.01)


def test_apply_dropout_is_the_identity_in_evaluation_mode():
    values = torch.ones(100, 5)
    assert torch.equal(apply_dropout(values, torch.nn.Dropout(0.5).eval()), values)


def test_merge_adapters_preserves_the_adapted_output(encoders):
    model, processor, _ = build_model(encoders["roberta"], LABELS, LABELS, "TM1")
    inputs = processor([("dog", "animal")])
    original_logits = model(**inputs).logits
    lora.add_adapters(model.encoder, 2, torch.float32)
    for name, weight in model.named_parameters():
        if name.endswith(".up"):
            torch.nn.init.normal_(weight, std=0.1)
    adapted_logits = model(**inputs).logits
    lora.merge_adapters(model.encoder, lora.remove_adapters(model.encoder))
    assert_close(model(**inputs).logits, adapted_logits)
    assert not torch.allclose(original_logits, adapted_logits, atol=1e-2)


def test_soft_clamp_is_bounded_and_strictly_increasing():
    grades = soft_clamp(torch.linspace(-20, 20, 401))
    assert grades.min() > 0
    assert grades.max() < 6
    assert (grades.diff() > 0).all()


def test_soft_clamp_leaves_interior_values_unchanged():
    assert soft_clamp(torch.tensor(3.3)) == pytest.approx(3.3)


def save_backbone(model_type, tokenizer_directory, output_directory):
    tokenizer = tf.AutoTokenizer.from_pretrained(tokenizer_directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    config = tf.AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), initializer_range=0.1, pad_token_id=0, **sizes
    )
    tf.AutoModel.from_config(config).save_pretrained(output_directory)
    tokenizer.save_pretrained(output_directory)
    return output_directory


@pytest.mark.parametrize("model_type", ["albert", "deberta", "layoutlm"])
def test_train_supports_other_encoder_architectures(model_type, encoders, splits, tmp_path):
    backbone_directory = save_backbone(model_type, encoders["bert"], tmp_path / model_type)
    output_directory = tmp_path / "output"
    result = hf_lrc.train(
        splits, model=backbone_directory, template="T1", output_dir=output_directory, **tiny.FAST_SETTINGS
    )
    assert result.scores["f1"] > 0.85
    logits = (
        Predictor.load(output_directory).score_pairs([("dog", "animal"), ("cat", "same"), ("material", "dog")]).logits
    )
    assert logits.argmax(-1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("model_type", "message"),
    [("fnet", "depends on padding"), ("t5", "does not run as a text encoder"), ("gpt2", "uses causal attention")],
)
def test_train_rejects_an_unsupported_backbone(model_type, message, encoders, splits, tmp_path):
    backbone_directory = save_backbone(model_type, encoders["bert"], tmp_path / model_type)
    with pytest.raises(ModelError, match=message):
        hf_lrc.train(splits, model=backbone_directory, template="T1", output_dir=tmp_path / "output")
