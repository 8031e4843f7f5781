import itertools
import json
import random
import signal
import subprocess
import sys
import time

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import TrainerState, pipeline

import hf_lrc
from hf_lrc import CollapseError, InputError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.builder import build_model
from hf_lrc.model.heads import EntailmentHead
from hf_lrc.training.collapse import check_not_collapsed
from hf_lrc.training.entailment_fitting import initialize_entailment_head
from hf_lrc.training.examples import encode_examples
from hf_lrc.training.head_initialization import initialize_head_bias
from hf_lrc.training.recipe_trainer import RecipeTrainer, build_training_arguments
from hf_lrc.training.recipes import Recipe
from hf_lrc.training.undersampling import UndersampledDataset

GRADES = {"hypernym": 5.5, "synonym": 3.0, "unrelated": 0.5}
LORA_FLAGS = ["--learning-rate", "2e-3", "--batch-size", "32", "--epochs", "20"]


def load_weights(model_directory):
    return load_file(model_directory / "model.safetensors")


@pytest.fixture
def imbalanced_file(tmp_path):
    """A file in which `unrelated` is the largest class."""
    unrelated_rows = [(*pair, "unrelated") for pair in itertools.permutations(tiny.SOURCES[:10], 2)]
    return tiny.write_rows(tmp_path / "pairs.tsv", [*tiny.ROWS, *unrelated_rows])


@pytest.mark.parametrize(
    ("architecture", "template", "settings"),
    [
        ("roberta", "T1", {}),
        ("roberta", "short", {"lora_rank": 8, "share_frame": True, "learning_rate": 1e-2}),
        ("bert", "TM1", {"recipe": "paper"}),
        ("xlm-roberta", "T2", {"recipe": "paper"}),
        ("modernbert", "TM3", {}),
        ("modernbert", "TM2", {"recipe": "paper"}),
        ("bert", "K20", {"batch_size": 16}),
    ],
)
def test_train_fits_data_and_saves_loadable_model(architecture, template, settings, encoders, splits, tmp_path):
    settings = tiny.FAST_SETTINGS | settings
    result = hf_lrc.train(splits, model=encoders[architecture], template=template, output_dir=tmp_path, **settings)
    assert result.scores["f1"] > 0.85
    assert hf_lrc.evaluate(tmp_path, splits) == result.scores
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors", ".md"}


def test_train_with_t4_fits_leaked_label_and_fails_at_inference(encoders, tmp_path):
    """The labels are random, so only the label in the training template can reduce the loss."""
    generator = random.Random(0)
    rows = [(source, target, generator.choice(["hypernym", "synonym"])) for source, target, _ in tiny.ROWS]
    data_path = tiny.write_rows(tmp_path / "pairs.tsv", rows)
    result = hf_lrc.train(
        data_path,
        model=encoders["roberta"],
        template="T4",
        output_dir=tmp_path / "model",
        calibrate=False,
        **tiny.FAST_SETTINGS,
    )
    assert result.trainer.evaluate(list(result.trainer.train_dataset))["eval_loss"] < 0.05
    predictions = pipeline("lexical-relation", model=tmp_path / "model")([row[:2] for row in rows])
    correct_count = sum(prediction["label"] == row[2] for prediction, row in zip(predictions, rows, strict=True))
    assert correct_count < 0.7 * len(rows)


def test_train_weights_depend_on_seed_and_not_on_test_split(encoders, splits, trained, tmp_path):
    for file_name in ("train.tsv", "val.tsv"):
        (tmp_path / file_name).write_bytes((splits / file_name).read_bytes())
    tiny.write_rows(tmp_path / "test.tsv", [("hot", "cold", "synonym")])
    weights_by_seed = {}
    for seed in (0, 1):
        directory = tmp_path / str(seed)
        hf_lrc.train(
            tmp_path, model=encoders["roberta"], template="TM1", output_dir=directory, seed=seed, **tiny.FAST_SETTINGS
        )
        weights_by_seed[seed] = load_weights(directory)
    torch.testing.assert_close(weights_by_seed[0], load_weights(trained.output_dir), atol=0, rtol=0)
    assert not torch.equal(weights_by_seed[0]["head.out.weight"], weights_by_seed[1]["head.out.weight"])


def test_train_command_resumes_after_sigkill_to_same_weights(encoders, imbalanced_file, cli, tmp_path):
    command = ["train", imbalanced_file, "--model", encoders["roberta"], *LORA_FLAGS, "--output"]
    directory = tmp_path / "interrupted"
    process = subprocess.Popen(
        [sys.executable, "-m", "hf_lrc", *map(str, command), directory], stderr=subprocess.DEVNULL
    )
    while process.poll() is None and not any(directory.glob("unfinished/*/trainer_state.json")):
        time.sleep(0.01)
    time.sleep(0.05)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    (directory / "unfinished/checkpoint-9999").mkdir()  # simulates an interruption during a save

    exit_code, _, stderr = cli(*command, directory, "--seed", "1")
    assert exit_code == 2
    assert "other settings (seed)" in stderr
    exit_code, _, stderr = cli(*command, directory)
    assert exit_code == 0
    assert "Resuming" in stderr
    cli(*command, tmp_path / "uninterrupted")
    torch.testing.assert_close(load_weights(directory), load_weights(tmp_path / "uninterrupted"))


def test_train_command_does_not_warn_about_special_tokens(encoders, splits, python):
    process = python("-m", "hf_lrc", "train", splits, "--model", encoders["roberta"], *LORA_FLAGS, "--output", "model")
    assert "Saved the model" in process.stderr
    assert "token" not in process.stderr


def test_train_command_trains_one_model_on_two_ranks(encoders, imbalanced_file, python, tmp_path):
    command = ["train", imbalanced_file, "--model", encoders["roberta"], *LORA_FLAGS, "--output", "model", "--json"]
    process = python(*tiny.TORCHRUN_ARGUMENTS, *command, CUDA_VISIBLE_DEVICES="")
    f1 = json.loads(process.stdout)["f1"]
    assert f1 > 0.85
    assert "140/140" in process.stderr  # 20 epochs of about 210 pairs, with a global batch size of 32
    assert hf_lrc.evaluate(tmp_path / "model", tmp_path / "model/splits/test.tsv")["f1"] == f1


def test_train_raises_on_collapse_and_saves_nothing(encoders, splits, tmp_path):
    settings = tiny.FAST_SETTINGS | {"learning_rate": 50.0, "epochs": 2}
    with pytest.raises(CollapseError, match="Training collapsed"):
        hf_lrc.train(splits, model=encoders["roberta"], output_dir=tmp_path, **settings)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("bias", "message"), [(1e4, "predicts 'synonym' for every"), (float("nan"), "outputs NaN")])
def test_check_not_collapsed_names_symptom(bias, message, encoders):
    model, processor, _ = build_model(encoders["roberta"], list(tiny.TARGETS), list(tiny.TARGETS), "TM1")
    model.head.out.bias.data[1] = bias
    columns = {"source": ["dog", "cat"], "target": ["animal", "same"], "label": [0, 1]}
    examples = encode_examples(processor, model.config, columns, training=True)
    with pytest.raises(CollapseError, match=message):
        check_not_collapsed(Predictor(model, processor), examples)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 0}, "epochs to be above 0"),
        ({"epoch": 1}, "no setting 'epoch'"),
        ({"recipe": "best"}, "recipe to be tuned or paper"),
        ({"seed": -1}, "seed to be an integer from 0"),
        ({"score_on": "train"}, "score_on to be test or validation"),
        ({"adam_beta2": 1}, "adam_beta2 to be at least 0 and below 1"),
        ({"batch_size": "8"}, "batch_size to be int"),
        ({"dropout": 1}, "dropout to be bool"),
        ({"grade_split": "test"}, "grade_split to be one of"),
        ({"schedule": "cosin"}, "schedule to be one of"),
        ({"lora_rank": -1}, "lora_rank to be at least 0"),
        ({"lora_rank": True}, "lora_rank to be int"),
        ({"warmup": float("nan")}, "warmup to be at least 0 and finite"),
        ({"precision": "int8"}, "precision to be one of"),
    ],
)
def test_train_rejects_invalid_setting(settings, message, encoders, splits, tmp_path):
    with pytest.raises(InputError, match=message):
        hf_lrc.train(splits, model=encoders["roberta"], output_dir=tmp_path, **settings)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_train_with_grade_column_predicts_entailment(recipe, encoders, tmp_path):
    rows = [(*row, GRADES[row[2]], "V" if len(row[0]) % 2 else "N") for row in tiny.ROWS]
    data_path = tiny.write_rows(tmp_path / "graded.tsv", rows, ("source", "target", "label", "grade", "pos"))
    directory = tmp_path / "model"
    result = hf_lrc.train(
        data_path, model=encoders["roberta"], recipe=recipe, output_dir=directory, **tiny.FAST_SETTINGS
    )
    assert result.scores["spearman"] > 0.8
    assert set(result.scores["per_group"]) <= {"N", "V"}
    predictions = pipeline("lexical-relation", model=directory)([("dog", "animal"), ("dog", "justice")])
    assert [prediction["entailment"] for prediction in predictions] == pytest.approx([5.5, 0.5], abs=0.7)
    assert hf_lrc.evaluate(directory, directory / "splits/test.tsv") == result.scores


def test_train_uses_two_learning_rates_for_lora_by_default(encoders, splits, tmp_path):
    result = hf_lrc.train(splits, model=encoders["modernbert"], output_dir=tmp_path, learning_rate=1e-3, epochs=6)
    assert result.scores["f1"] > 0.85
    assert {group["initial_lr"] for group in result.trainer.optimizer.param_groups} == {1e-3, 4e-3}


def test_train_with_undersampling_learns_true_class_priors(encoders, tmp_path):
    """One pair has several labels, so its optimal probabilities are their frequencies."""
    rows = [("dog", "cat", "unrelated")] * 170
    rows += [("dog", "cat", label) for label in tiny.TARGETS] * 10
    rows += [("ice", "same", "synonym")] * 10
    for file_name in ("train.tsv", "test.tsv"):
        tiny.write_rows(tmp_path / file_name, rows)
    result = hf_lrc.train(tmp_path, model=encoders["roberta"], output_dir=tmp_path / "model", **tiny.FAST_SETTINGS)
    assert len(result.trainer.train_dataset) == 100
    assert result.scores == {}  # the test split has no unseen pairs
    prediction = pipeline("lexical-relation", model=tmp_path / "model")("dog", "cat")
    assert prediction["score"] == pytest.approx(0.9, abs=0.04)


@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 8))
def test_undersampled_dataset_covers_all_examples_and_reports_sampling_rates(unrelated_count, related_count, epochs):
    total_count = related_count + unrelated_count
    examples = [{"labels": int(index >= related_count), "id": index} for index in range(total_count)]
    dataset = UndersampledDataset(examples, ["synonym", "unrelated"], epochs, seed=0)
    seen_ids = set()
    for epoch in range(epochs):
        dataset.on_epoch_begin(None, TrainerState(epoch=epoch), None)
        epoch_ids = {dataset[index]["id"] for index in range(len(dataset))}
        assert len(epoch_ids) == len(dataset)
        assert epoch_ids >= set(range(related_count))
        seen_ids |= epoch_ids
    assert len(seen_ids) == total_count
    unrelated_per_epoch = len(dataset) - related_count
    assert unrelated_per_epoch <= max(total_count / 2, unrelated_count / epochs + 1)
    assert dataset.log_sampling_rates.exp().tolist() == pytest.approx([1, unrelated_per_epoch / unrelated_count])


def test_build_model_keeps_head_rows_of_equivalent_labels(relate, model_dir):
    model, processor, _ = build_model(model_dir, ["new", "SYN", "IsA"], [None, "synonym", "hypernym"], "TM1")
    pairs = [("dog", "animal")]
    actual = model(**processor(pairs)).logits[:, [2, 1]]
    expected = relate.model(**processor(pairs).to(relate.device)).logits[:, :2].cpu()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_build_model_perturbs_labels_that_share_one_head_row(relate, model_dir):
    model = build_model(model_dir, ["IsA", "hyper"], ["hypernym", "hypernym"], "TM1").model
    head_rows = model.head.out.weight
    torch.testing.assert_close(head_rows.mean(0), relate.model.head.out.weight[0].cpu())
    assert (head_rows[0] - head_rows[1]).norm() > 0.1 * head_rows[0].norm()


@pytest.mark.parametrize("template", ["TM1", "T1"])
def test_initialize_head_bias_matches_class_priors(template, encoders):
    model, processor, _ = build_model(encoders["roberta"], list(tiny.TARGETS), list(tiny.TARGETS), template)
    model.head.out.bias.data = torch.tensor([-15.0, 20.0, 0.0])
    columns = {"source": tiny.SOURCES * 5, "target": ["thing"] * 100, "label": [0] * 70 + [1] * 10 + [2] * 20}
    predictor = Predictor(model, processor)
    initialize_head_bias(predictor, encode_examples(processor, model.config, columns, training=True))
    probabilities = predictor.score_pairs([(source, "thing") for source in tiny.SOURCES]).logits.softmax(-1)
    assert probabilities.mean(0).tolist() == pytest.approx([0.7, 0.1, 0.2], abs=0.02)


def test_initialize_entailment_head_predicts_mean_grade_of_each_label():
    head = EntailmentHead(3)
    initialize_entailment_head(head, label_ids=[0, 0, 1], grades=[6.0, 4.0, 2.0])
    assert head(30 * torch.eye(3)).tolist() == pytest.approx([5, 2, 4])


@pytest.mark.parametrize("dropout", [False, True])
def test_recipe_trainer_applies_dropout_setting(dropout, encoders, tmp_path):
    parts = build_model(encoders["roberta"], ["hypernym", "unrelated"], ["hypernym", "unrelated"], "TM1")
    columns = {"source": ["dog"], "target": ["cat"], "label": [1]}
    examples = encode_examples(parts.processor, parts.model.config, columns, training=True)
    recipe = Recipe(epochs=1, learning_rate=1e-4, lora_rank=4, dropout=dropout, precision="fp32")
    arguments = build_training_arguments(recipe, parts, str(tmp_path), seed=0, has_validation_split=False)
    trainer = RecipeTrainer(parts, recipe, arguments, examples)
    batch = next(iter(trainer.get_train_dataloader()))
    train_logits = parts.model.train(True)(**batch).logits
    eval_logits = parts.model.train(False)(**batch).logits
    assert torch.allclose(train_logits, eval_logits, atol=1e-6) != dropout
