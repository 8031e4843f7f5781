"""The `train` function: loads data, trains a model, scores it and saves it."""

import logging
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from transformers import set_seed

from hf_lrc.data.loading import LabeledDataset, get_pairs, load_data
from hf_lrc.errors import CollapseError, InputError
from hf_lrc.hub.model_card import save_with_card
from hf_lrc.inference.evaluation import find_unseen_row_indices, score_split
from hf_lrc.inference.model_selection import warn_if_language_unsupported
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.builder import K20, ModelParts, build_model, get_saved_template, has_all_labels
from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.model.loading import compute_weights_identity
from hf_lrc.pretrained import get_public_model_name, resolve_model_path
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.writers import write_table
from hf_lrc.text.language_detection import detect_language
from hf_lrc.text.language_tags import get_primary_language
from hf_lrc.training.calibration import calibrate_temperature
from hf_lrc.training.checkpoints import find_last_checkpoint, record_settings
from hf_lrc.training.collapse import check_not_collapsed
from hf_lrc.training.entailment_fitting import fit_entailment_head, initialize_entailment_head
from hf_lrc.training.examples import Example, encode_examples
from hf_lrc.training.head_initialization import initialize_head_bias
from hf_lrc.training.hidden_states import SaveHiddenStatesCallback, sample_projection_rows
from hf_lrc.training.output_directory import (
    HIDDEN_STATES_DIRECTORY,
    SPLITS_DIRECTORY,
    lock_output_directory,
    publish_model,
)
from hf_lrc.training.recipe_trainer import RecipeTrainer, build_training_arguments
from hf_lrc.training.recipes import Recipe, choose_recipe, override_settings
from hf_lrc.training.weight_averaging import interpolate_with_initial_weights
from hf_lrc.utils.atomic_write import wrap_write_errors
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.version import __version__

log = logging.getLogger(__name__)

DEFAULT_MODEL = "FacebookAI/roberta-base"
_MAX_SEED = 2**32 - 1


@dataclass
class TrainingResult:
    """The result of `train`.

    Attributes:
        output_dir: The directory of the saved model.
        scores: The metrics on the `score_on` split, as `evaluate` returns them. Empty if that split has no unseen
            pairs, and on all ranks but 0.
        predictions: The scored pairs and their predictions, by column. Empty if `scores` is.
        seconds: The duration of the training loop in this call.
        resumed: Whether training resumed from a checkpoint.
        trainer: The trainer, for example for `push_to_hub`.
    """

    output_dir: Path
    scores: dict[str, Any]
    predictions: dict[str, list[Any]]
    seconds: float
    resumed: bool
    trainer: RecipeTrainer


class TrainingPlan(NamedTuple):
    """A training run with all defaults resolved.

    Attributes:
        dataset: The data, which has a train split.
        initial_model: The path or Hub id of the model to fine-tune.
        recipe: The hyperparameters.
        score_on: The name of the split to score the trained model on.
        provenance: Everything that determines the result. It is saved with the model, so it contains no local path.
    """

    dataset: LabeledDataset
    initial_model: str
    recipe: Recipe
    score_on: str
    provenance: dict[str, Any]


@apply_runtime_options
def train(
    data: object,
    *,
    output_dir: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    template: str | None = None,
    verbalizer: Mapping[str, str] | None = None,
    recipe: str = "tuned",
    seed: int = 0,
    score_on: str = "test",
    keep_vectors: bool = False,
    epochs: float | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    precision: str | None = None,
    language: str | None = None,
    device: "DeviceName | None" = None,
    **settings: object,
) -> TrainingResult:
    """Train a relation classifier and save it in `output_dir`. Repeating an interrupted call resumes it.

    Args:
        data: A built-in dataset's name, a Hub id, a file, a directory of split files, a `Dataset`, a `DatasetDict`, a
            `DataFrame` or a `Vocabulary`.
        output_dir: The directory for the model. It must not already contain one.
        model: The initial model: an encoder such as BERT, a model trained by this package, or the name of one of its
            pretrained models. By default roberta-base, or `multilingual` for custom data that is not in English.
        template: A built-in template's name, a text with `<W1>` and `<W2>`, or `K20`. By default the initial model's
            template, or `TM1` if it has none.
        verbalizer: The word to predict at the mask token, for some or all of the labels.
        recipe: The default hyperparameters: `tuned` or `paper`.
        seed: The random seed.
        score_on: The split to score the trained model on: `test`, or `validation` while tuning hyperparameters.
        keep_vectors: Save the hidden states that `project` plots after each epoch.
        epochs: The number of epochs. By default the recipe's.
        learning_rate: The peak learning rate. By default the recipe's.
        batch_size: The batch size over all devices. By default the recipe's.
        precision: `bf16` or `fp32`. By default bf16 if both the device and the encoder support it.
        language: The language of the terms. It selects the labels of a multilingual vocabulary.
        device: The device to run on, such as `cpu` or `cuda`. By default a GPU if there is one.
        **settings: Any other field of `Recipe`, such as `lora_rank`, or of `ReadOptions`, such as `encoding`.

    Returns:
        The model's directory, its scores and predictions, and the trainer.

    Raises:
        InputError: If the data or a setting is invalid, or training would overwrite a file in `output_dir`.
        ModelError: If the initial model cannot be loaded or is unsupported.
        CollapseError: If the trained model predicts one label for all training pairs. It is not saved.
        WriteError: If `output_dir` cannot be written.

    Example:
        >>> result = train("evalution", model="base", output_dir="runs/evalution", epochs=2)
        >>> f1 = result.scores["f1"]
    """
    settings |= {"epochs": epochs, "learning_rate": learning_rate, "batch_size": batch_size, "precision": precision}
    with lock_output_directory(Path(output_dir)) as work_directory:
        dataset = load_data(data, ReadOptions.pop_from(settings), language)
        initial_model = model or get_default_initial_model(dataset, language)
        plan = plan_training(dataset, initial_model, template, recipe, seed, score_on, settings)
        return run_training(plan, work_directory, verbalizer, keep_vectors)


def get_default_initial_model(dataset: LabeledDataset, language: str | None) -> str:
    """Return roberta-base for a built-in or English dataset, and `multilingual` for any other."""
    if dataset.spec:
        return DEFAULT_MODEL
    terms = [term for split in dataset.splits.values() for term in split["source"] + split["target"]]
    detected_language = detect_language(terms, language or dataset.language)
    if detected_language == "en":
        return DEFAULT_MODEL
    log.info(
        "The data's language is %s, so the pretrained model 'multilingual' will be fine-tuned. "
        "Pass --language or --model to override this.",
        detected_language,
    )
    warn_if_language_unsupported(detected_language)
    return "multilingual"


def plan_training(
    dataset: LabeledDataset,
    model: str | os.PathLike[str],
    template: str | None,
    recipe_name: str,
    seed: int,
    score_on: str,
    settings: Mapping[str, object],
) -> TrainingPlan:
    """Validate the arguments of `train`, hold out any missing splits and resolve all defaults.

    Raises:
        InputError: If an argument is invalid, or `dataset` cannot be trained on.
    """
    if score_on not in ("test", "validation"):
        raise InputError(f"Expected score_on to be test or validation, but got {score_on!r}.")
    if type(seed) is not int or not 0 <= seed <= _MAX_SEED:
        raise InputError(f"Expected seed to be an integer from 0 to {_MAX_SEED}, but got {seed!r}.")
    model_path = resolve_model_path(model)
    prepared_dataset = dataset.prepare_for_training(validation=score_on == "validation")
    pair_count = len(prepared_dataset.splits["train"]["label"])
    saved_template = get_saved_template(model_path)
    is_relation_model = saved_template is not None
    keeps_template = is_relation_model and template in (None, saved_template)
    recipe = choose_recipe(
        recipe_name,
        pair_count,
        is_lstm_cnn=(template or saved_template or "").upper() == K20,
        is_relation_model=is_relation_model,
        is_same_task=keeps_template
        and has_all_labels(model_path, prepared_dataset.labels, prepared_dataset.label_relations),
        is_graded=prepared_dataset.graded,
    )
    recipe = override_settings(recipe, settings)
    provenance = {
        "base_model": get_public_model_name(model),
        "base_weights": compute_weights_identity(model_path),
        "data": prepared_dataset.name,
        "data_fingerprint": dataset.compute_fingerprint(),
        "pairs": pair_count,
        "template": template or saved_template or recipe.template,
        "recipe": recipe_name,
        "settings": vars(recipe),
        "seed": seed,
    }
    return TrainingPlan(prepared_dataset, model_path, recipe, score_on, provenance)


def run_training(
    plan: TrainingPlan, work_directory: Path, verbalizer: Mapping[str, str] | None = None, keep_vectors: bool = False
) -> TrainingResult:
    """Train, score and save a model.

    Args:
        plan: The result of `plan_training`.
        work_directory: The directory that `lock_output_directory` yields. The model is saved in its parent.
        verbalizer: As in `train`.
        keep_vectors: As in `train`.

    Raises:
        CollapseError: If the trained model predicts one label for all training pairs.
    """
    dataset = plan.dataset
    output_directory = work_directory.parent
    staging_directory = work_directory / "model"
    parts = _build_initial_model(plan, verbalizer)
    # All splits are encoded before training, so that an invalid test row raises its error early.
    examples = {
        name: encode_examples(parts.processor, parts.model.config, split, training=name == "train")
        for name, split in dataset.splits.items()
    }
    _add_language(parts.model.config, dataset.language)
    run_settings = plan.provenance | {"verbalizer": parts.processor.verbalizer, "score_on": plan.score_on}
    checkpoint = find_last_checkpoint(work_directory, run_settings)
    trainer = _build_trainer(plan, parts, examples, work_directory)
    if keep_vectors:
        rows = sample_projection_rows(dataset.splits.get(plan.score_on, dataset.splits["train"]), dataset)
        predictor = Predictor(parts.model, parts.processor, in_training=True)
        trainer.add_callback(SaveHiddenStatesCallback(predictor, rows, staging_directory / HIDDEN_STATES_DIRECTORY))
    trainer.accelerator.wait_for_everyone()  # all ranks check the output directory before any rank writes to it
    if trainer.is_world_process_zero():
        record_settings(work_directory, run_settings)
    if checkpoint:
        log.warning("Resuming from the checkpoint %s.", checkpoint)

    start_time = time.perf_counter()
    with wrap_write_errors(work_directory):
        trainer.train(checkpoint)
    trainer.finalize_model()
    trainer.args.output_dir = str(output_directory)  # the default for `save_model` and for the repository name
    result = TrainingResult(
        output_directory,
        scores={},
        predictions={},
        seconds=time.perf_counter() - start_time,
        resumed=checkpoint is not None,
        trainer=trainer,
    )
    trainer.accelerator.wait_for_everyone()
    if not trainer.is_world_process_zero():
        return result

    predictor = Predictor(parts.model, parts.processor)
    try:
        check_not_collapsed(predictor, examples["train"])
    except CollapseError:
        shutil.rmtree(work_directory)  # resuming from its checkpoint would collapse again
        raise
    _postprocess_model(predictor, plan, examples, verbalizer)
    result.scores, result.predictions = _score_model(predictor, plan)
    _save_model(parts, plan, result.scores, staging_directory)
    with wrap_write_errors(output_directory):
        publish_model(staging_directory, work_directory)
    return result


def _build_initial_model(plan: TrainingPlan, verbalizer: Mapping[str, str] | None) -> ModelParts:
    set_seed(plan.provenance["seed"])  # a new head is initialized randomly
    return build_model(
        plan.initial_model,
        plan.dataset.labels,
        plan.dataset.label_relations,
        plan.provenance["template"],
        verbalizer,
        graded=plan.dataset.graded,
        normalise_terms=plan.recipe.normalise_terms,
        share_frame=plan.recipe.share_frame,
    )


def _add_language(config: LexicalRelationConfig, language: str | None) -> None:
    """Add `language` to the languages of a model that lists any."""
    if config.languages and language and get_primary_language(language) not in config.languages:
        config.languages = [*config.languages, get_primary_language(language)]


def _build_trainer(
    plan: TrainingPlan, parts: ModelParts, examples: Mapping[str, list[Example]], work_directory: Path
) -> RecipeTrainer:
    """Initialize the heads from the train split, and create the trainer."""
    if plan.recipe.level_head:
        initialize_head_bias(Predictor(parts.model, parts.processor), examples["train"])
    if parts.model.grade is not None:
        train_split = plan.dataset.splits["train"]
        initialize_entailment_head(parts.model.grade, train_split["label"], train_split["grade"])
    seed = plan.provenance["seed"]
    arguments = build_training_arguments(plan.recipe, parts, str(work_directory), seed, "validation" in examples)
    return RecipeTrainer(parts, plan.recipe, arguments, examples["train"], examples.get("validation"))


def _postprocess_model(
    predictor: Predictor,
    plan: TrainingPlan,
    examples: Mapping[str, list[Example]],
    verbalizer: Mapping[str, str] | None,
) -> None:
    """Average the weights, calibrate the probabilities and fit the entailment head, as the recipe specifies."""
    recipe, splits = plan.recipe, plan.dataset.splits
    if recipe.average_with_start:
        # The initial model is built again, so that no copy of it takes memory before or after this call.
        interpolate_with_initial_weights(
            predictor, _build_initial_model(plan, verbalizer).model, examples["train"], recipe.least_start_share
        )
    if recipe.calibrate:
        calibrate_temperature(predictor, examples.get("validation", []))
    if predictor.model.grade is not None:
        if recipe.grade_split not in splits:
            log.warning("There is no %s split, so the entailment head is fitted on train.", recipe.grade_split)
        split = splits.get(recipe.grade_split, splits["train"])
        logits = predictor.score_pairs(get_pairs(split)).logits
        fit_entailment_head(predictor.model.grade, logits, split["grade"], recipe.grade_features)


def _score_model(predictor: Predictor, plan: TrainingPlan) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Return the scores and predictions on the `score_on` split. Both are empty if it has no unseen pairs."""
    split = plan.dataset.splits.get(plan.score_on)
    if split is None:
        return {}, {}
    if not find_unseen_row_indices(predictor, plan.dataset, split):
        log.warning("Skipped evaluation, because the model was trained on every pair of the %s split.", plan.score_on)
        return {}, {}
    scores, predictions = score_split(predictor, plan.dataset, split, prior=False)
    return scores, predictions


def _save_model(parts: ModelParts, plan: TrainingPlan, scores: Mapping[str, Any], directory: Path) -> None:
    """Save the model with its provenance and card, and any splits that were held out of a single file."""
    dataset = plan.dataset
    score_entries = []
    if metrics := {name: value for name, value in scores.items() if isinstance(value, float)}:
        score_entries.append({"data": dataset.name, "split": plan.score_on, "pairs": scores["pairs"], **metrics})
    parts.model.config.provenance = plan.provenance | {"scores": score_entries, "hf_lrc": __version__}
    save_with_card(parts.model, parts.processor, directory)
    if dataset.was_split_automatically:
        _save_held_out_splits(dataset, directory / SPLITS_DIRECTORY)


def _save_held_out_splits(dataset: LabeledDataset, directory: Path) -> None:
    for name, split in dataset.splits.items():
        if name != "train":
            columns = split | {"label": [dataset.labels[label_id] for label_id in split["label"]]}
            write_table(directory / f"{name}.tsv", list(columns), zip(*columns.values(), strict=True))
