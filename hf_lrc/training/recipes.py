"""Training recipes (sets of hyperparameters): those of the papers, and this package's default."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hf_lrc.errors import InputError

RECIPE_NAMES = ("tuned", "paper")
_SETTING_CHOICES = {
    "schedule": (
        "linear",
        "cosine",
        "cosine_with_restarts",
        "polynomial",
        "inverse_sqrt",
        "constant",
        "constant_with_warmup",
    ),
    "precision": ("auto", "bf16", "fp32"),
    "grade_split": ("train", "validation"),
    "grade_features": ("logits", "both"),
}
_POSITIVE_SETTINGS = ("epochs", "learning_rate", "batch_size", "lora_boost")
_EXCLUSIVE_UPPER_BOUNDS = {"adam_beta2": 1, "least_start_share": 1, "lora_rank": 4097}
# In so few epochs, dropout slows the convergence of a plain encoder, and the model under-predicts `unrelated`.
_MAX_EPOCHS_WITHOUT_DROPOUT = 3


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of a training run. Each is a keyword of `train`, and its name is stored in run records.

    Attributes:
        epochs: The number of epochs.
        learning_rate: The peak learning rate.
        template: The prompt template, if neither the caller nor the initial model has one.
        batch_size: The global batch size, over all devices.
        warmup: The warmup length: a fraction of all steps if below 1, else a number of steps.
        schedule: The learning rate schedule, as in `TrainingArguments.lr_scheduler_type`.
        weight_decay: AdamW's weight decay.
        adam_beta2: AdamW's beta2.
        lora_rank: The rank of the LoRA adapters, or 0 for full fine-tuning.
        lora_boost: The LoRA+ ratio: the learning rate of each adapter's second matrix over that of its first.
        freeze_embeddings: Freeze the embedding layer in full fine-tuning.
        dropout: Train with the backbone's and the head's dropout.
        precision: The dtype of matrix products. `auto` is bf16 if both the device and the backbone support it.
        level_head: Initialize the head's bias to the class priors.
        thin_unrelated: Undersample the unrelated pairs in each epoch.
        vocabulary_loss: With a mask template, compute the loss over all tokens, not only the verbalizer's.
        grade_loss: The weight of the entailment grade's squared error in the loss.
        keep_best: Keep the epoch with the best validation score instead of the last.
        average_with_start: Interpolate the final weights with the initial ones, as far as training accuracy allows.
        least_start_share: The minimum coefficient of the initial weights in that interpolation.
        calibrate: Apply temperature scaling on the validation split after training.
        normalise_terms: Normalize terms before tokenizing, so that `Ice_Cream` equals `ice cream`.
        share_frame: Let the pairs in a packed sequence share one BOS and one EOS token.
        grade_split: The split on which the entailment head is fitted.
        grade_features: The entailment head's inputs: `logits`, or `both` logits and probabilities.
    """

    epochs: float
    learning_rate: float
    template: str = "TM1"
    batch_size: int = 32
    warmup: float = 0.1
    schedule: str = "linear"
    weight_decay: float = 0.01
    adam_beta2: float = 0.999
    lora_rank: int = 0
    lora_boost: float = 1.0
    freeze_embeddings: bool = False
    dropout: bool = True
    precision: str = "auto"
    level_head: bool = False
    thin_unrelated: bool = False
    vocabulary_loss: bool = False
    grade_loss: float = 0.0
    keep_best: bool = False
    average_with_start: bool = False
    least_start_share: float = 0.0
    calibrate: bool = False
    normalise_terms: bool = False
    share_frame: bool = False
    grade_split: str = "train"
    grade_features: str = "logits"

    def replace_settings(self, **settings: Any) -> "Recipe":
        """Return a copy with `settings` replaced. A value of None leaves its setting unchanged.

        Raises:
            InputError: If a name is unknown, or a value has the wrong type or is out of range.
        """
        type_by_name: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(self)}
        if unknown_names := sorted(settings.keys() - type_by_name.keys()):
            raise InputError(f"There is no setting {unknown_names[0]!r}. Expected one of: {', '.join(type_by_name)}.")
        overrides = {name: value for name, value in settings.items() if value is not None}
        for name, expected_type in type_by_name.items():
            if name in overrides:
                _validate_setting(name, overrides[name], expected_type)
        return dataclasses.replace(self, **overrides)


def _validate_setting(name: str, value: object, expected_type: type) -> None:
    accepted_types = (int, float) if expected_type is float else (expected_type,)
    is_unexpected_bool = isinstance(value, bool) and expected_type is not bool  # bool is a subclass of int
    if not isinstance(value, accepted_types) or is_unexpected_bool:
        raise InputError(f"Expected {name} to be {expected_type.__name__}, but got {value!r}.")
    if name in _SETTING_CHOICES and value not in _SETTING_CHOICES[name]:
        raise InputError(f"Expected {name} to be one of {', '.join(_SETTING_CHOICES[name])}, but got {value!r}.")
    if isinstance(value, int | float) and expected_type is not bool:
        _validate_range(name, value)


def _validate_range(name: str, value: float) -> None:
    must_be_positive = name in _POSITIVE_SETTINGS
    upper_bound = _EXCLUSIVE_UPPER_BOUNDS.get(name, math.inf)
    if not 0 <= value < upper_bound or (must_be_positive and value == 0):
        lower_limit = "above 0" if must_be_positive else "at least 0"
        upper_limit = "finite" if upper_bound == math.inf else f"below {upper_bound}"
        raise InputError(f"Expected {name} to be {lower_limit} and {upper_limit}, but got {value}.")


def choose_recipe(
    name: str,
    pair_count: int,
    *,
    is_lstm_cnn: bool = False,
    is_relation_model: bool = False,
    is_same_task: bool = False,
    is_graded: bool = False,
) -> Recipe:
    """Return the default hyperparameters for a dataset and an initial model.

    Args:
        name: `tuned` or `paper`.
        pair_count: The number of training pairs.
        is_lstm_cnn: Whether the template is K20, which has one recipe under either name.
        is_relation_model: Whether the initial model is already a relation classifier, not a plain encoder.
        is_same_task: Whether it also has all of the dataset's labels, and keeps its template.
        is_graded: Whether the dataset has entailment grades.

    Raises:
        InputError: If `name` is unknown.
    """
    if name not in RECIPE_NAMES:
        raise InputError(f"Expected recipe to be {' or '.join(RECIPE_NAMES)}, but got {name!r}.")
    if is_lstm_cnn:
        return Recipe(
            epochs=30,
            learning_rate=0.005,
            batch_size=256,
            warmup=0.0,
            schedule="constant",
            weight_decay=0.0,
            keep_best=True,
        )
    if name == "paper":
        return Recipe(epochs=10, learning_rate=2e-5, vocabulary_loss=True, keep_best=True, grade_split="validation")
    # A smaller dataset needs more epochs to get enough steps: 7 epochs for 3,000 pairs, and 2 for 21,000 or more.
    epoch_scale = 200 if is_same_task else 360
    epochs = min(max(round(epoch_scale / math.sqrt(pair_count)), 2), 20)
    recipe = Recipe(
        epochs,
        learning_rate=1e-4,
        batch_size=32 if pair_count >= 500 else 8,
        adam_beta2=0.98,
        lora_rank=64,
        lora_boost=4.0,
        freeze_embeddings=True,
        dropout=is_relation_model or epochs > _MAX_EPOCHS_WITHOUT_DROPOUT,
        level_head=not is_relation_model,
        thin_unrelated=True,
        average_with_start=is_relation_model,
        calibrate=not is_graded,  # the entailment head takes the probabilities, so scaling would change its ranking
        normalise_terms=True,
    )
    if not is_graded:
        return recipe
    # The entailment head is fitted to the logits of the training pairs, and generalizes better with less overfitting.
    min_initial_fraction = 0.5 if is_same_task else 0.0
    return recipe.replace_settings(grade_loss=0.5, grade_features="both", least_start_share=min_initial_fraction)


def override_settings(recipe: Recipe, settings: Mapping[str, object]) -> Recipe:
    """Apply a user's `settings`. Over 3 epochs enable dropout against overfitting, unless the user sets `dropout`."""
    recipe = recipe.replace_settings(**settings)
    if recipe.epochs > _MAX_EPOCHS_WITHOUT_DROPOUT and settings.get("dropout") is None:
        return recipe.replace_settings(dropout=True)
    return recipe
