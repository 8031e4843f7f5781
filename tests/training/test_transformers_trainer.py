"""Fine-tuning with `transformers.Trainer` and `LexicalRelationTrainer`, and loading a model with new labels."""

import json

import pandas as pd
import pytest
import tiny
import torch
from datasets import Dataset
from huggingface_hub import ModelCard
from transformers import AutoModelForSequenceClassification, AutoProcessor, Trainer, TrainingArguments, pipeline

import hf_lrc
from hf_lrc import InputError
from hf_lrc.hub.model_card import save_with_card
from hf_lrc.model.builder import build_model
from hf_lrc.relations import INVERSE_RELATIONS, PRETRAINED_LABELS, get_canonical_relation
from hf_lrc.text.normalization import compute_pair_hash

NEW_LABELS = {"hypernym": "tool", "synonym": "place", "unrelated": "place"}
DATA_FRAME = pd.DataFrame([(*row[:2], NEW_LABELS[row[2]]) for row in tiny.ROWS], columns=["source", "target", "label"])
PAIRS = [("dog", "animal"), ("dog", "same")]


def load_model(directory, **options):
    return AutoModelForSequenceClassification.from_pretrained(directory, **options)


def load_relabeled_model(directory):
    return load_model(directory, id2label={0: "tool", 1: "place"})


def load_head_weight(directory, **options):
    return load_model(directory, **options).head.out.weight


def make_arguments(output_directory, **overrides):
    return TrainingArguments(
        output_directory, num_train_epochs=3, learning_rate=3e-3, report_to="none", disable_tqdm=True, **overrides
    )


def predict_labels(model_directory):
    return [prediction["label"] for prediction in pipeline("lexical-relation", model=model_directory)(PAIRS)]


@pytest.mark.parametrize("passes_processor", [True, False])
def test_transformers_trainer_learns_new_labels(passes_processor, model_dir, tmp_path):
    processor = AutoProcessor.from_pretrained(model_dir)
    model = load_relabeled_model(model_dir)
    dataset = Dataset.from_pandas(DATA_FRAME.assign(label=DATA_FRAME["label"].map({"tool": 0, "place": 1})))
    encoded_dataset = dataset.map(lambda batch: processor(batch["source"], batch["target"]), batched=True)
    trainer = Trainer(
        model,
        make_arguments(tmp_path),
        hf_lrc.LexicalRelationCollator(processor),
        encoded_dataset,
        processing_class=processor if passes_processor else None,
    )
    trainer.train()
    assert trainer.predict(encoded_dataset).predictions.argmax(-1).tolist() == dataset["label"][:]
    trainer.save_model(tmp_path / "model")
    assert predict_labels(tmp_path / "model") == ["tool", "place"]
    assert predict_labels(tmp_path / "checkpoint-90") == ["tool", "place"]
    assert model.config.label2id == {"tool": 0, "place": 1}


def test_transformers_trainer_drops_scores_of_initial_model(relate, tmp_path):
    relate.save_pretrained(tmp_path)
    model = load_model(tmp_path)
    assert model.config.provenance["scores"]
    assert "Weighted F1" in (tmp_path / "README.md").read_text()
    examples = [{**relate.processor(*pair), "label": label_id} for label_id, pair in enumerate(PAIRS)]
    collator = hf_lrc.LexicalRelationCollator(relate.processor)
    trainer = Trainer(model, make_arguments(tmp_path / "checkpoints"), collator, examples)
    trainer.train()
    trainer.save_model(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["provenance"] == {"base_model": "a local model"}
    assert not (tmp_path / "README.md").exists()


@pytest.mark.parametrize("name", ["bos_token_id", "eos_token_id", "pad_token_id"])
def test_from_pretrained_config_has_special_token_id(name, model_dir):
    expected = getattr(AutoProcessor.from_pretrained(model_dir).tokenizer, name)
    assert expected is not None
    assert getattr(load_model(model_dir).config, name) == expected


def test_from_pretrained_keeps_head_rows_of_equivalent_labels(model_dir, caplog):
    actual = load_head_weight(model_dir, id2label={0: "SYN", 1: "IsA"})
    torch.testing.assert_close(actual, load_head_weight(model_dir)[[1, 0]])
    assert "newly initialized" not in caplog.text


def test_from_pretrained_initializes_new_labels_near_mean_row(model_dir, caplog):
    trained_rows = load_head_weight(model_dir)
    new_rows = load_head_weight(model_dir, id2label=dict(enumerate("abc")))
    mean_row = trained_rows.mean(0)
    assert (new_rows - mean_row).abs().max() < 0.02 < (trained_rows - mean_row).abs().max()
    assert "newly initialized for the labels ['a', 'b', 'c']" in caplog.text


def test_from_pretrained_keeps_head_when_naming_default_labels(model_dir, tmp_path):
    model = load_model(model_dir, num_labels=2)
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(load_head_weight(tmp_path, id2label={0: "a", 1: "b"}), model.head.out.weight)


def test_from_pretrained_keeps_labels_if_num_labels_is_unchanged(model_dir):
    assert load_model(model_dir, num_labels=3).config.labels == list(tiny.TARGETS)


def test_from_pretrained_resizes_head_to_num_labels(model_dir):
    assert len(load_head_weight(model_dir, num_labels=5, ignore_mismatched_sizes=True)) == 5


@pytest.mark.parametrize(
    "dataset",
    [
        DATA_FRAME,
        DATA_FRAME.to_dict("records"),
        Dataset.from_pandas(DATA_FRAME).class_encode_column("label"),  # its ids are the reverse of the model's
        Dataset.from_pandas(DATA_FRAME.assign(label=(DATA_FRAME.label == "place").astype(int))),
    ],
    ids=["data_frame", "dicts", "class_label", "integer_ids"],
)
def test_lexical_relation_trainer_takes_raw_pairs_and_custom_metrics(dataset, model_dir, tmp_path):
    trainer = hf_lrc.LexicalRelationTrainer(
        model=load_relabeled_model(model_dir),
        args=make_arguments(tmp_path / "checkpoints", save_strategy="no"),
        train_dataset=dataset,
        eval_dataset=dataset,
        processing_class=AutoProcessor.from_pretrained(model_dir),
        compute_metrics=lambda output: {"shape": output.predictions.shape},
    )
    trainer.train()
    metrics = trainer.evaluate()
    assert metrics["eval_macro_f1"] > 0.95
    assert metrics["eval_shape"] == (len(DATA_FRAME), 2)
    unlabeled_rows = [{"source": source, "target": target} for source, target in PAIRS]
    assert trainer.predict(unlabeled_rows).predictions.argmax(-1).tolist() == [0, 1]
    trainer.save_model(tmp_path / "model")
    assert predict_labels(tmp_path / "model") == ["tool", "place"]
    assert "Scores" not in (tmp_path / "model/README.md").read_text()
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".safetensors", ".md"}


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (DATA_FRAME, "but got 'tool'.*id2label"),
        (DATA_FRAME.assign(label=3), "but got 3.*id2label"),
        (DATA_FRAME[["source", "target"]], "Expected the columns source, target and label"),
        ([], "Expected a non-empty Dataset"),
    ],
)
def test_lexical_relation_trainer_rejects_invalid_dataset(dataset, message, relate, tmp_path):
    with pytest.raises(InputError, match=message):
        hf_lrc.LexicalRelationTrainer(
            relate.model, make_arguments(tmp_path), train_dataset=dataset, processing_class=relate.processor
        )


def test_lexical_relation_trainer_requires_processor(relate, tmp_path):
    with pytest.raises(InputError, match="Expected processing_class to be a LexicalRelationProcessor"):
        hf_lrc.LexicalRelationTrainer(relate.model, make_arguments(tmp_path))


def test_lexical_relation_trainer_takes_model_init(model_dir, tmp_path):
    trainer = hf_lrc.LexicalRelationTrainer(
        model_init=lambda: load_relabeled_model(model_dir),
        args=make_arguments(tmp_path, save_strategy="no", eval_strategy="epoch"),
        train_dataset=DATA_FRAME,
        eval_dataset=DATA_FRAME,
        processing_class=AutoProcessor.from_pretrained(model_dir),
    )
    initial_model = trainer.model
    trainer.train()
    assert trainer.model is not initial_model
    assert trainer.evaluate()["eval_macro_f1"] > 0.95
    assert trainer.model.pair_hashes == {compute_pair_hash(*row[:2]) for row in tiny.ROWS}


def test_save_model_after_train_writes_equivalent_model(encoders, splits, tmp_path):
    result = hf_lrc.train(splits, model=encoders["roberta"], output_dir=tmp_path / "model", learning_rate=2e-3)
    result.trainer.save_model(tmp_path / "copy")
    assert hf_lrc.evaluate(tmp_path / "copy", splits) == result.scores


def test_save_model_keeps_metadata_from_create_model_card(relate, tmp_path):
    trainer = hf_lrc.LexicalRelationTrainer(relate.model, make_arguments(tmp_path), processing_class=relate.processor)
    trainer.create_model_card(tags="first")
    trainer.save_model()
    assert ModelCard.load(tmp_path / "README.md").data.tags == ["lexical-relation", "first"]


def test_create_model_card_keeps_edited_card(relate, tmp_path):
    trainer = hf_lrc.LexicalRelationTrainer(relate.model, make_arguments(tmp_path), processing_class=relate.processor)
    trainer.save_model()
    (tmp_path / "README.md").write_text("user content")
    trainer.create_model_card(tags="second")
    assert (tmp_path / "README.md").read_text() == "user content"


@pytest.mark.parametrize("has_inverse_labels", [True, False])
def test_train_keeps_exact_inverses_only_with_inverse_labels(has_inverse_labels, encoders, tmp_path):
    model, processor, _ = build_model(
        encoders["roberta"], PRETRAINED_LABELS, PRETRAINED_LABELS, "short", share_frame=True
    )
    model.config.symmetric = True
    save_with_card(model, processor, tmp_path / "initial")
    rows = [row for row in tiny.ROWS if row[2] != "synonym"]
    if has_inverse_labels:
        rows += [("object", noun, "hyponym") for noun in tiny.SOURCES]
    tiny.write_rows(tmp_path / "train.tsv", rows)
    tiny.write_rows(tmp_path / "test.tsv", [("hot", "cold", "unrelated")])
    hf_lrc.train(
        tmp_path, model=tmp_path / "initial", output_dir=tmp_path / "model", **tiny.FAST_SETTINGS | {"epochs": 25}
    )

    classifier = pipeline("lexical-relation", model=tmp_path / "model")
    predictions = classifier([(source, target) for source, target, _ in rows])
    swapped_predictions = classifier([(target, source) for source, target, _ in rows])
    correct_count = sum(prediction["label"] == row[2] for prediction, row in zip(predictions, rows, strict=True))
    assert correct_count > 0.95 * len(rows)
    inverted_predictions = [
        prediction | {"label": INVERSE_RELATIONS[prediction["label"]]} for prediction in predictions
    ]
    assert (swapped_predictions == inverted_predictions) == has_inverse_labels


@pytest.mark.parametrize("label", ["made_of", "HasA"])
def test_build_model_initializes_non_equivalent_label_to_mean_row(label, encoders, tmp_path):
    model, processor, _ = build_model(encoders["roberta"], PRETRAINED_LABELS, PRETRAINED_LABELS, "short")
    model.head.out.bias.data = 10.0 * torch.arange(len(PRETRAINED_LABELS))
    save_with_card(model, processor, tmp_path)
    labels = [label, "IsA", "part of", "works_at"]
    new_model = build_model(str(tmp_path), labels, list(map(get_canonical_relation, labels)), "short").model
    assert new_model.head.out.bias.tolist() == [35.0, 0.0, 20.0, 35.0]  # 35 is the mean of all rows
