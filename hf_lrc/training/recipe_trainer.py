"""The trainer that `train` uses, which implements the settings of a `Recipe`."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, PrinterCallback, ProgressCallback, TrainingArguments

from hf_lrc.errors import InputError
from hf_lrc.model import lora
from hf_lrc.model.builder import ModelParts
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.verbalizers import get_verbalizer_token_ids
from hf_lrc.training.checkpoints import TimedCheckpointCallback
from hf_lrc.training.examples import Example
from hf_lrc.training.progress import StderrProgressCallback
from hf_lrc.training.recipes import Recipe
from hf_lrc.training.trainer import LexicalRelationTrainer
from hf_lrc.training.undersampling import UndersampledDataset
from hf_lrc.utils.hardware import get_default_device, get_default_dtype


class _SingleDeviceTrainingArguments(TrainingArguments):
    """Uses one GPU per process, since DataParallel would separate packed rows from their labels. Use `torchrun`."""

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


def build_training_arguments(
    recipe: Recipe, parts: ModelParts, output_dir: str, seed: int, has_validation_split: bool
) -> TrainingArguments:
    """Translate `recipe` to `TrainingArguments` for the default device.

    Args:
        recipe: The hyperparameters.
        parts: The model to train.
        output_dir: The directory for checkpoints.
        seed: The trainer's random seed.
        has_validation_split: Whether there is a validation split, without which `recipe.keep_best` has no effect.

    Raises:
        InputError: If `recipe` requires bf16 and the backbone overflows in it, or the device is not the first GPU.
    """
    device = get_default_device()
    if device.index:
        raise InputError(
            f"Training uses the first visible GPU, but the device is {device}. "
            f"Set CUDA_VISIBLE_DEVICES={device.index} instead."
        )
    world_size = int(os.environ.get("WORLD_SIZE", "1"))
    selects_best_epoch = has_validation_split and recipe.keep_best
    selection_metric = "loss" if parts.model.config.head == "mask" else "macro_f1"
    if recipe.precision == "bf16" and not parts.model.capabilities.supports_bf16:
        raise InputError("This encoder overflows in bf16. Set precision to fp32, or omit it.")
    prefers_bf16 = get_default_dtype(device) == torch.bfloat16 and parts.model.capabilities.supports_bf16
    return _SingleDeviceTrainingArguments(
        output_dir,
        seed=seed,
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        lr_scheduler_type=recipe.schedule,
        warmup_steps=recipe.warmup,
        weight_decay=recipe.weight_decay,
        adam_beta2=recipe.adam_beta2,
        # `recipe.batch_size` is the global batch size, so that it does not depend on the number of devices.
        per_device_train_batch_size=max(1, recipe.batch_size // world_size),
        per_device_eval_batch_size=128,
        optim="adamw_torch_fused",
        use_cpu=device.type == "cpu",
        bf16=recipe.precision == "bf16" or (recipe.precision == "auto" and prefers_bf16),
        ddp_backend="gloo" if world_size > 1 and device.type == "cpu" else None,
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,  # LoRA layers store the frozen weights in buffers, which never change
        eval_strategy="epoch" if selects_best_epoch else "no",
        save_strategy="epoch" if selects_best_epoch else "no",
        save_total_limit=1,
        load_best_model_at_end=selects_best_epoch,
        metric_for_best_model=selection_metric if selects_best_epoch else None,
        logging_steps=100,
        label_names=["labels"],
        remove_unused_columns=False,
        dataloader_pin_memory=device.type == "cuda",
        report_to="none",
    )


class RecipeTrainer(LexicalRelationTrainer):
    """Modifies a model for training as a `Recipe` specifies, for example by adding LoRA adapters.

    `finalize_model` reverts the modifications. Saving or pushing the model calls it, and so ends training.

    Attributes:
        adapter_weights: The trained LoRA weights, after `finalize_model`.
    """

    def __init__(
        self,
        parts: ModelParts,
        recipe: Recipe,
        args: TrainingArguments,
        train_dataset: list[Example],
        eval_dataset: list[Example] | None = None,
    ) -> None:
        model, processor = parts.model, parts.processor
        self.recipe = recipe
        self.adapter_weights: dict[str, Tensor] = {}
        self._verbalizer_token_ids: list[int] | None = None  # set if the loss covers the full token vocabulary
        self._is_finished = False
        # The entailment head is fitted after training, so it is detached until then unless it has a loss term.
        self._entailment_head = model.grade
        if not recipe.grade_loss:
            model.grade = None
        _select_trainable_parameters(model, recipe, torch.bfloat16 if args.bf16 else torch.float32)
        if not recipe.dropout:
            _disable_dropout(model)
        if recipe.vocabulary_loss and parts.lm_output_layer is not None:
            token_ids = get_verbalizer_token_ids(processor.tokenizer, processor.verbalizer or {})
            self._verbalizer_token_ids = list(token_ids.values())
            self._label_output_layer = model.head.out
            model.head.out = _LanguageModelOutputLayer(parts.lm_output_layer, model.encoder)
            model.grade = None

        super().__init__(
            model, args, train_dataset=train_dataset, eval_dataset=eval_dataset, processing_class=processor
        )
        self.remove_callback(ProgressCallback)
        self.remove_callback(PrinterCallback)
        self.add_callback(StderrProgressCallback)
        self.add_callback(TimedCheckpointCallback)
        self._log_sampling_rates = torch.zeros(len(model.config.labels), device=args.device)
        if recipe.thin_unrelated:
            self.train_dataset = UndersampledDataset(train_dataset, model.config.meanings, recipe.epochs, args.seed)
            self._log_sampling_rates.copy_(self.train_dataset.log_sampling_rates)
            self.add_callback(self.train_dataset)

    def create_optimizer(self, *args: object, **kwargs: object) -> torch.optim.Optimizer:
        """Create the optimizer, with a higher learning rate for the zero-initialized LoRA matrices (LoRA+)."""
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        up_matrices = [module.up for module in self.model.modules() if isinstance(module, lora.LowRankLinear)]
        if is_new and up_matrices:
            up_matrix_ids = set(map(id, up_matrices))
            for group in optimizer.param_groups:
                group["params"] = [parameter for parameter in group["params"] if id(parameter) not in up_matrix_ids]
            learning_rate = self.args.learning_rate * self.recipe.lora_boost
            optimizer.add_param_group(
                {"params": up_matrices, "lr": learning_rate, "weight_decay": self.args.weight_decay}
            )
        return optimizer

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: object
    ) -> Tensor | tuple[Tensor, dict[str, Tensor]]:
        """Return the cross-entropy plus the weighted squared error of the entailment grade.

        `inputs["labels"]` holds label ids, or a probability for each label.
        """
        labels = inputs.pop("labels")
        grades = inputs.pop("grades", None)
        output = model(**inputs)
        logits = output.logits
        # Evaluation data is not undersampled, so it needs no correction.
        logit_offsets = self._log_sampling_rates if model.training else torch.zeros_like(self._log_sampling_rates)
        if self._verbalizer_token_ids:
            token_ids = torch.tensor(self._verbalizer_token_ids, device=labels.device)
            logit_offsets = logits.new_zeros(logits.shape[1]).index_copy(0, token_ids, logit_offsets)
            loss = functional.cross_entropy(logits + logit_offsets, token_ids[labels])
            logits = logits[:, token_ids]
        else:
            loss = functional.cross_entropy(logits + logit_offsets, labels)
        if output.grade is not None and grades is not None:
            loss = loss + self.recipe.grade_loss * functional.mse_loss(output.grade, grades)
        return (loss, {"logits": logits}) if return_outputs else loss

    def finalize_model(self) -> None:
        """Merge the adapters, restore the heads and unfreeze all weights. Later calls have no effect."""
        if self._is_finished:
            return
        self._is_finished = True
        model = self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        self.adapter_weights = lora.remove_adapters(model.encoder)
        lora.merge_adapters(model.encoder, self.adapter_weights)
        if token_ids := self._verbalizer_token_ids:
            lm_output_layer = model.head.out
            model.head.out = self._label_output_layer.to(model.device)
            model.head.out.load_state_dict(
                {"weight": lm_output_layer.weight[token_ids], "bias": lm_output_layer.bias[token_ids]}
            )
        model.grade = None if self._entailment_head is None else self._entailment_head.to(model.device)
        model.requires_grad_(True).eval()


def _select_trainable_parameters(model: LexicalRelationModel, recipe: Recipe, compute_dtype: torch.dtype) -> None:
    backbone = model.encoder
    if model.config.head == "lstm_cnn":
        backbone.requires_grad_(False)
    elif recipe.lora_rank:
        lora.add_adapters(backbone, recipe.lora_rank, compute_dtype)
    elif recipe.freeze_embeddings:
        embeddings = getattr(backbone, "embeddings", backbone.get_input_embeddings())
        embeddings.requires_grad_(False)


def _disable_dropout(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0


class _LanguageModelOutputLayer(nn.Module):
    """A language model's output layer. A weight that is tied to the input embeddings stays tied, and is saved once."""

    def __init__(self, layer: nn.Linear, backbone: PreTrainedModel) -> None:
        super().__init__()
        self._get_input_embeddings = backbone.get_input_embeddings
        is_tied = layer.weight is backbone.get_input_embeddings().weight
        # The untied weight. The attribute's name is a tensor name in checkpoints.
        self.own = None if is_tied else layer.weight
        self.bias = nn.Parameter(torch.zeros(layer.out_features)) if layer.bias is None else layer.bias

    @property
    def weight(self) -> Tensor:
        return self._get_input_embeddings().weight if self.own is None else self.own

    def forward(self, hidden_states: Tensor) -> Tensor:
        return functional.linear(hidden_states, self.weight, self.bias)
