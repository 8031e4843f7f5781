"""Builds the architecture of the pretrained models, and trains its LoRA adapter for one epoch."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import NamedTuple

from torch import Tensor
from transformers import set_seed

from hf_lrc.inference.predictor import Predictor
from hf_lrc.model import lora
from hf_lrc.model.builder import ModelParts, build_model
from hf_lrc.model.heads import MaskHead
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.model.verbalizers import choose_verbalizer
from hf_lrc.relations import PRETRAINED_LABELS, Pair
from hf_lrc.training import checkpoints
from hf_lrc.training.examples import encode_examples
from hf_lrc.training.recipe_trainer import RecipeTrainer, build_training_arguments
from hf_lrc.training.recipes import Recipe
from scripts.pretraining.quantization import quantize_adapted_layers

SEED = 0


class TrainingData(NamedTuple):
    """Pairs, and a row of `targets` for each, with one column for each of `PRETRAINED_LABELS`.

    Attributes:
        is_partial: Whether a row weights alternative labels, any of which is correct. Otherwise it is a soft label.
    """

    pairs: list[Pair]
    targets: Tensor
    is_partial: bool


class PartialLabelTrainer(RecipeTrainer):
    """Maximizes the total probability of a pair's allowed labels, weighted by `inputs["labels"]`."""

    def compute_loss(
        self, model: LexicalRelationModel, inputs: dict[str, Tensor], return_outputs: bool = False, **_: object
    ) -> Tensor:
        log_weights = inputs.pop("labels").log()
        log_probabilities = model(**inputs).logits.log_softmax(-1)
        return -(log_probabilities + log_weights).logsumexp(-1).mean()


def build_untrained_model(backbone_directory: Path, is_multilingual: bool = False) -> ModelParts:
    """Build a model with `PRETRAINED_LABELS` on a backbone, without an adapter."""
    set_seed(SEED)
    backbone = str(backbone_directory)
    if not is_multilingual:
        return build_model(
            backbone, PRETRAINED_LABELS, PRETRAINED_LABELS, "short", normalise_terms=True, share_frame=True
        )
    # A sentence encoder has no language modeling head to initialize the mask head from, so a new one is created.
    model, default_processor, _ = build_model(backbone, PRETRAINED_LABELS, PRETRAINED_LABELS, "T1")
    model.head = MaskHead(model.encoder.config, len(PRETRAINED_LABELS))
    model.config.head = "mask"
    tokenizer = default_processor.tokenizer
    verbalizer = choose_verbalizer(tokenizer, PRETRAINED_LABELS, PRETRAINED_LABELS)
    processor = LexicalRelationProcessor(
        tokenizer, "short", verbalizer, normalise_terms=True, layout="shared_frame", keep_capital=True
    )
    return ModelParts(model, processor, None)


def build_predictor(parts: ModelParts, weights: dict[str, Tensor]) -> Predictor:
    """Merge the adapter and the head in `weights` into an untrained model, and return it as a symmetric predictor."""
    model = parts.model
    lora.merge_adapters(model, {key: tensor for key, tensor in weights.items() if key.startswith("encoder.")})
    model.load_state_dict({key: tensor for key, tensor in weights.items() if key.startswith("head.")}, strict=False)
    model.config.symmetric = True
    return Predictor(model, parts.processor)


def compute_digest(*contents: bytes) -> str:
    """Return a short hash of `contents`, for a cache key."""
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


def train_adapter(
    parts: ModelParts,
    recipe: Recipe,
    data: TrainingData,
    initial_weights: dict[str, Tensor],
    checkpoint_directory: Path,
) -> dict[str, Tensor]:
    """Train an adapter and the head, resuming from the last checkpoint in `checkpoint_directory` if there is one.

    Args:
        parts: The result of `build_untrained_model`.
        recipe: The hyperparameters.
        data: The training data.
        initial_weights: The result of the previous stage, or an empty dict.
        checkpoint_directory: It is deleted when training ends.

    Returns:
        The weights of the adapter and of the head.
    """
    sources, targets = zip(*data.pairs, strict=True)
    split = {"source": sources, "target": targets, "label": data.targets.argmax(-1).tolist()}
    examples = encode_examples(parts.processor, parts.model.config, split, training=True)
    for example, target in zip(examples, data.targets.tolist(), strict=True):
        example["labels"] = target

    settings = vars(recipe) | {"pairs": compute_digest(json.dumps(data.pairs).encode())}
    last_checkpoint = checkpoints.find_last_checkpoint(checkpoint_directory, settings)
    checkpoints.record_settings(checkpoint_directory, settings)
    arguments = build_training_arguments(recipe, parts, str(checkpoint_directory), SEED, has_validation_split=False)
    trainer_class = PartialLabelTrainer if data.is_partial else RecipeTrainer
    trainer = trainer_class(parts, recipe, arguments, train_dataset=examples)
    for key, tensor in initial_weights.items():
        parts.model.get_parameter(key).data.copy_(tensor)
    quantize_adapted_layers(parts.model, arguments.device)
    trainer.train(last_checkpoint)
    trainer.finalize_model()
    shutil.rmtree(checkpoint_directory)

    weights = {f"encoder.{key}": tensor for key, tensor in trainer.adapter_weights.items()}
    weights |= parts.model.head.state_dict(prefix="head.")
    return {key: tensor.half().contiguous() for key, tensor in weights.items()}
