"""The `experiment` function: trains a grid of datasets, models, templates and seeds."""

import hashlib
import importlib.metadata
import itertools
import json
import logging
import os
import platform
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from hf_lrc.data.loading import CUSTOM_DATA_NAME, LabeledDataset, load_data
from hf_lrc.errors import CollapseError
from hf_lrc.model.builder import K20, get_saved_template
from hf_lrc.model.templates import Template
from hf_lrc.pretrained import LOCAL_MODEL_NAME, get_public_model_name, resolve_model_path
from hf_lrc.research.records import PREDICTIONS_FILE, RECORD_FILE, RECORD_FORMAT_VERSION, Record, read_record
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.writers import write_table
from hf_lrc.training.output_directory import lock_output_directory
from hf_lrc.training.train import DEFAULT_MODEL, TrainingPlan, plan_training, run_training
from hf_lrc.utils.atomic_write import check_output_paths, write_json
from hf_lrc.utils.hardware import describe_hardware, get_default_device
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.version import __version__

log = logging.getLogger(__name__)

_TORCHRUN_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")
# The keywords of `train` that are arguments of `run_training`, not fields of `Recipe`.
_RUN_OPTION_NAMES: tuple[str, ...] = ("verbalizer", "keep_vectors")
_MAX_NAME_PART_LENGTH = 30


@apply_runtime_options
def experiment(
    data: object,
    *,
    output_dir: str | os.PathLike[str],
    models: Sequence[str] | str = DEFAULT_MODEL,
    templates: Sequence[str | None] | str | None = None,
    seeds: Sequence[int] | int = 0,
    recipe: str = "tuned",
    score_on: str = "test",
    keep_models: bool = False,
    language: str | None = None,
    device: "DeviceName | None" = None,
    **settings: object,
) -> list[Record]:
    """Train and score a model for each combination of dataset, initial model, template and seed.

    Finished runs are skipped, and an interrupted run resumes. Under `torchrun`, the runs are divided among the ranks.

    Args:
        data: A dataset in any form that `train` takes, or a list of them.
        output_dir: The directory in which each run gets a subdirectory, with its record and its predictions.
        models: One or more initial models.
        templates: One or more templates. None is each model's default.
        seeds: One or more random seeds.
        recipe: The default hyperparameters: `tuned` or `paper`.
        score_on: The split to score each model on: `test` or `validation`.
        keep_models: Keep each trained model instead of deleting it after scoring.
        language: The language of the terms. It selects the labels of a multilingual vocabulary.
        device: The device to run on, such as `cpu` or `cuda`. By default a GPU if there is one.
        **settings: Any other keyword of `train`, such as `epochs`, for all runs.

    Returns:
        The content of `record.json` for each run of this rank. A collapsed run has the status `collapsed`.

    Raises:
        InputError: If a dataset, a template or a setting is invalid.
        ModelError: If an initial model cannot be loaded or is unsupported.

    Example:
        >>> records = experiment("cogalexv", templates=["T1", "TM1"], seeds=[0, 1, 2], output_dir="runs/grid")
        >>> len(records)
        6
    """
    read_options = ReadOptions.pop_from(settings)
    check_output_paths(writes=[Path(output_dir) / RECORD_FILE])
    run_options = {name: settings.pop(name) for name in _RUN_OPTION_NAMES if name in settings}
    settings = {name: value for name, value in sorted(settings.items()) if value is not None}
    changes = dict(settings)
    if "verbalizer" in run_options:
        changes["verbalizer"] = run_options["verbalizer"]

    # Every dataset, model and template is read before the first run, so that an invalid one raises its error early.
    datasets = [(source, load_data(source, read_options, language)) for source in _to_list(data)]
    track_by_model = {model: _get_track(model) for model in _to_list(models)}
    template_names = dict.fromkeys(map(_get_template_name, _to_list(templates)))
    grid = list(itertools.product(datasets, track_by_model, template_names, dict.fromkeys(_to_list(seeds))))

    records = []
    with _isolate_rank() as (rank, world_size):
        for (source, dataset), model, template, seed in grid[rank::world_size]:
            plan = plan_training(dataset, model, template, recipe, seed, score_on, settings)
            identity = {
                "data": _get_dataset_name(source, dataset),
                "data_fingerprint": dataset.compute_fingerprint(),
                "model": _get_model_name(model),
                **{name: plan.provenance[name] for name in ("base_weights", "template", "recipe", "settings")},
                "changes": changes,
                "split": score_on,
                "seed": seed,
            }
            run_directory = Path(output_dir) / _make_run_name(identity)
            record_path = run_directory / RECORD_FILE
            if record_path.exists():
                log.info("Skipping the finished run %s", run_directory.name)
            else:
                log.info("Starting the run %s", run_directory.name)
                record = {"format_version": RECORD_FORMAT_VERSION, **identity, "track": track_by_model[model]}
                record |= _execute_run(run_directory, plan, run_options)
                write_json(record_path, record)
                if not keep_models:
                    shutil.rmtree(run_directory / "model", ignore_errors=True)
            records.append(read_record(record_path))
    return records


def _to_list(values: object) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | range) else [values]


def _get_track(model: str) -> str:
    """Return `open` for an initial model that is already a relation classifier, and `closed` for a plain encoder."""
    return "closed" if get_saved_template(resolve_model_path(model)) is None else "open"


def _get_template_name(template: str | None) -> str | None:
    if not template:
        return template
    return K20 if template.upper() == K20 else Template.parse(template).name


def _get_dataset_name(source: object, dataset: LabeledDataset) -> str:
    if dataset.name == CUSTOM_DATA_NAME and isinstance(source, str | Path):
        return Path(source).name
    return dataset.name


def _get_model_name(model: str) -> str:
    public_name = get_public_model_name(model)
    return Path(model).resolve().name if public_name == LOCAL_MODEL_NAME else public_name


def _make_run_name(identity: Mapping[str, Any]) -> str:
    """Return a readable directory name that ends in a hash of the data, the initial weights and all settings."""
    model_name = identity["model"].rpartition("/")[2]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    parts = (identity["data"], model_name, identity["template"], identity["recipe"], f"seed{identity['seed']}", digest)
    slugs = [re.sub(r"[^A-Za-z0-9]+", "-", part).strip("-") for part in parts if part]
    return "_".join(slug[:_MAX_NAME_PART_LENGTH] for slug in slugs)


def _execute_run(run_directory: Path, plan: TrainingPlan, run_options: Mapping[str, Any]) -> Record:
    """Train a model, write its predictions, and return the fields of the record that describe the outcome."""
    model_directory = run_directory / "model"
    if (model_directory / "config.json").exists():  # interrupted after saving the model, before writing the record
        shutil.rmtree(model_directory)
    start_time = time.perf_counter()
    try:
        with lock_output_directory(model_directory) as work_directory:
            result = run_training(plan, work_directory, **run_options)
    except CollapseError as error:
        log.warning("%s", error)
        outcome: Record = {"status": "collapsed", "scores": {}}
    else:
        rows = zip(*result.predictions.values(), strict=True)
        write_table(run_directory / PREDICTIONS_FILE, list(result.predictions), rows)
        outcome = {
            "status": "finished",
            "scores": result.scores,
            "training_seconds": round(result.seconds, 1),
            "resumed": result.resumed,
        }
    library_versions = {name: importlib.metadata.version(name) for name in ("torch", "transformers", "datasets")}
    return outcome | {
        "seconds": round(time.perf_counter() - start_time, 1),
        "hardware": describe_hardware(get_default_device()),
        "versions": {"hf_lrc": __version__, "python": platform.python_version(), **library_versions},
    }


@contextmanager
def _isolate_rank() -> Iterator[tuple[int, int]]:
    """Yield (rank, world size) and unset the `torchrun` variables, so that each rank trains alone on its own device."""
    variables = {name: os.environ.pop(name) for name in _TORCHRUN_VARIABLES if name in os.environ}
    if "LOCAL_RANK" in variables and not torch.cuda.is_initialized() and (gpu_count := torch.cuda.device_count()):
        all_devices = ",".join(map(str, range(gpu_count)))
        visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES", all_devices).split(",")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible_devices[int(variables["LOCAL_RANK"]) % gpu_count]
    try:
        yield int(variables.get("RANK", 0)), int(variables.get("WORLD_SIZE", 1))
    finally:
        os.environ.update(variables)
