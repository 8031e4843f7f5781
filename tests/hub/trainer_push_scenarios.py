"""Runs the scenarios of test_trainer_upload.py against its mock Hub, and writes the return values to results.json."""

import json
import sys
from functools import partial
from pathlib import Path

from transformers import AutoModel, AutoProcessor, TrainingArguments, pipeline

import hf_lrc

ROWS = [{"source": "dog", "target": "confidential", "label": label} for label in ("hypernym", "synonym")]


def create_trainer_with_user_files(model_directory, output_directory, **options):
    """Return a trainer whose output directory already contains files that must not be uploaded."""
    Path(output_directory).mkdir()
    Path(output_directory, "pairs.csv").write_text("dog,confidential")
    Path(output_directory, "README.md").write_text("confidential")
    arguments = TrainingArguments(
        output_directory, max_steps=2, save_steps=1, save_total_limit=1, report_to="none", **options
    )
    return hf_lrc.LexicalRelationTrainer(
        AutoModel.from_pretrained(model_directory),
        arguments,
        train_dataset=ROWS,
        processing_class=AutoProcessor.from_pretrained(model_directory),
    )


def main(model_directory, backbone_directory, splits_directory, settings_json):
    create_trainer = partial(create_trainer_with_user_files, model_directory)
    results = {}

    trainer = create_trainer("default", push_to_hub=True, hub_always_push=True)
    trainer.train()
    trainer.save_model()
    trainer.model.add_model_tags("from-model")
    commit = trainer.push_to_hub("End of training", tags="custom", license="mit", dataset_tags="me/pairs")
    results["commit_hash"] = commit.oid
    trainer.push_to_hub("done", blocking=False).result()
    trainer.push_to_hub(commit_message="fix/typo")
    results["url"] = trainer.push_to_hub("me/named")
    results["label"] = pipeline("lexical-relation", model="me/default")("dog", "animal")["label"]

    for strategy in ("checkpoint", "all_checkpoints", "end"):
        create_trainer(strategy, push_to_hub=True, hub_strategy=strategy, hub_model_id=f"me/{strategy}").train()
    create_trainer("public", push_to_hub=True, hub_private_repo=False).save_model()
    create_trainer("created").init_hf_repo()
    create_trainer("manual").push_to_hub("End of training")
    create_trainer("full", push_to_hub=True).train()

    settings = json.loads(settings_json)
    trainer = hf_lrc.train(splits_directory, model=backbone_directory, output_dir="trained", **settings).trainer
    trainer.push_to_hub("End of training", tags=["custom"])
    trainer.push_to_hub("me/trained-public", private=False, commit_message="Release")
    Path("results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
