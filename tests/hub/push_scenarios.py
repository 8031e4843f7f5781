"""Runs the scenarios of test_hub.py against its mock Hub, and prints each return value or error as JSON."""

import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from transformers import pipeline

import hf_lrc


def main(model_directory, backbone_directory, splits_directory, invalid_license_line):
    results = {}

    def run_scenario(name, function, *args, **kwargs):
        try:
            results[name] = function(*args, **kwargs)
        except Exception as error:
            results[name] = f"{type(error).__name__}: {error}"

    def predict_label(model, **options):
        return pipeline("lexical-relation", model=model, **options)("dog", "animal")["label"]

    push_model = partial(hf_lrc.push, model_directory)
    run_scenario("dropped_connection", push_model, "me/model")
    run_scenario("retry", push_model, "me/model")
    run_scenario("read_only_token", push_model, "me/other", token="read-only")
    run_scenario("storage_limit", push_model, "me/full")
    run_scenario("rate_limit", push_model, "me/rate-limited")

    relate = pipeline("lexical-relation", model=model_directory)
    run_scenario("pipeline_push", relate.push_to_hub, "me/public", private=False)

    settings = {"template": "T1", "epochs": 8, "learning_rate": 5e-3, "lora_rank": 0}
    trainer = hf_lrc.train(splits_directory, model=backbone_directory, output_dir="second", **settings).trainer
    run_scenario("trainer_push", trainer.push_to_hub, "me/model")

    card_path = Path(shutil.copytree(model_directory, "edited"), "README.md")
    card_path.write_text(card_path.read_text().replace("library_name", f"{invalid_license_line}\nlibrary_name"))
    run_scenario("invalid_metadata", hf_lrc.push, "edited", "me/public")

    run_scenario("unknown_revision", predict_label, "me/model", revision="v9")
    run_scenario("custom_cache", predict_label, "me/public", model_kwargs={"cache_dir": "custom_cache"})
    run_scenario("dataset_push", hf_lrc.push_dataset, splits_directory, "me/data")
    run_scenario("reserved_namespace_push", push_model, "hf_lrc/model")
    run_scenario("reserved_namespace_download", predict_label, "hf_lrc/base")

    del os.environ["HF_TOKEN"]
    run_scenario("push_without_token", push_model, "me/other")
    run_scenario("download_without_token", hf_lrc.LexicalRelationModel.from_pretrained, "me/model")
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
