"""The `transformers.Trainer` subclass for relation models."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from torch.utils.data import DataLoader
from transformers import EvalPrediction, TrainingArguments
from transformers.trainer_utils import TrainOutput

from hf_lrc.errors import InputError
from hf_lrc.hub.model_card import save_with_card
from hf_lrc.model.collator import LexicalRelationCollator
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.training.examples import Example, convert_to_examples
from hf_lrc.training.hub_trainer import HubTrainer
from hf_lrc.utils.hardware import retain_malloc_arena

if TYPE_CHECKING:
    from datasets import Dataset
    from pandas import DataFrame

PairDataset: TypeAlias = "Dataset | DataFrame | Sequence[Mapping[str, object]]"


class LexicalRelationTrainer(HubTrainer):
    """A `Trainer` that takes untokenized pairs, and saves and uploads only a model, its processor and its card.

    Args:
        model: The model to train.
        args: The training arguments.
        data_collator: By default a `LexicalRelationCollator`.
        train_dataset: A `Dataset`, a `DataFrame` or a list of dicts, with the columns `source`, `target` and `label`.
            Labels are names or ids. `evaluate` and `predict` take the same.
        eval_dataset: The same, or a dict of `Dataset`s.
        processing_class: The model's processor. It is required.
        model_init: A function that returns a new model for each run, instead of `model`.
        compute_metrics: A function of the logits and the label ids. Its metrics are reported along with `macro_f1`.
        **kwargs: The other arguments of `transformers.Trainer`, such as `callbacks`.

    Raises:
        InputError: If the model or the processor is not hf_lrc's, or a dataset lacks a column or has an unknown label.

    Example:
        >>> from transformers import AutoModelForSequenceClassification, AutoProcessor, TrainingArguments
        >>> path = hf_lrc.ready_model("base")
        >>> trainer = LexicalRelationTrainer(
        ...     model=AutoModelForSequenceClassification.from_pretrained(path),
        ...     args=TrainingArguments("runs/mine"),
        ...     train_dataset=[{"source": "dog", "target": "animal", "label": "hypernym"}],
        ...     processing_class=AutoProcessor.from_pretrained(path),
        ... )
    """

    def __init__(
        self,
        model: LexicalRelationModel | None = None,
        args: TrainingArguments | None = None,
        data_collator: Callable[[list[Example]], Mapping[str, object]] | None = None,
        train_dataset: "PairDataset | None" = None,
        eval_dataset: "PairDataset | Mapping[str, Dataset] | None" = None,
        processing_class: LexicalRelationProcessor | None = None,
        model_init: Callable[..., LexicalRelationModel] | None = None,
        *,
        compute_metrics: Callable[[EvalPrediction], dict[str, float]] | None = None,
        **kwargs: object,
    ) -> None:
        _check_type("processing_class", processing_class, LexicalRelationProcessor)
        assert processing_class is not None
        if model_init is None:
            _check_type("model", model, LexicalRelationModel)
        self._compute_user_metrics = compute_metrics
        self._training_pair_hashes: list[int] = []
        super().__init__(
            model,
            args,
            data_collator or LexicalRelationCollator(processing_class),
            train_dataset,
            eval_dataset,
            processing_class,
            model_init=model_init,
            compute_metrics=self._compute_all_metrics,
            **kwargs,
        )
        # Encoding needs the model's labels, and with model_init there is no model before this point.
        self.train_dataset = self._encode_dataset(train_dataset, training=True)
        self.eval_dataset = self._encode_dataset(eval_dataset, training=False)
        if isinstance(self.train_dataset, list):
            self._training_pair_hashes = [row["pair_hash"] for row in self.train_dataset if "pair_hash" in row]
            self.model.add_training_pair_hashes(self._training_pair_hashes)

    def call_model_init(self, trial: object = None) -> LexicalRelationModel:
        """Create a model with `model_init`. The `Trainer` calls this at the start of each run.

        Args:
            trial: The trial of a hyperparameter search, if any.

        Returns:
            The new model, with the hashes of the training pairs recorded in it.

        Raises:
            InputError: If `model_init` does not return a `LexicalRelationModel`.

        Example:
            >>> model = trainer.call_model_init()
        """
        model = super().call_model_init(trial)
        _check_type("the result of model_init", model, LexicalRelationModel)
        model.add_training_pair_hashes(self._training_pair_hashes)
        return model

    def get_eval_dataloader(self, eval_dataset: "PairDataset | str | None" = None) -> DataLoader[Example]:
        """Create the data loader for `evaluate`.

        Args:
            eval_dataset: Labeled pairs, or a key of the trainer's `eval_dataset`. By default the trainer's.

        Returns:
            A loader of encoded batches.

        Raises:
            InputError: If the dataset is empty, lacks a column or has an unknown label.

        Example:
            >>> loader = trainer.get_eval_dataloader([{"source": "cat", "target": "animal", "label": "hypernym"}])
        """
        if not isinstance(eval_dataset, str):
            eval_dataset = self._encode_dataset(eval_dataset, training=False)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: PairDataset) -> DataLoader[Example]:
        """Create the data loader for `predict`.

        Args:
            test_dataset: Pairs, with or without labels.

        Returns:
            A loader of encoded batches.

        Raises:
            InputError: If the dataset is empty, lacks a column or has an unknown label.

        Example:
            >>> loader = trainer.get_test_dataloader([{"source": "cat", "target": "animal"}])
        """
        return super().get_test_dataloader(self._encode_dataset(test_dataset, training=False))

    def train(self, *args: object, **kwargs: object) -> TrainOutput:
        """Train the model.

        Args:
            *args: The positional arguments of `transformers.Trainer.train`.
            **kwargs: Its keyword arguments, such as `resume_from_checkpoint`.

        Returns:
            The number of steps, the training loss and the training metrics.

        Example:
            >>> loss = trainer.train().training_loss
        """
        with retain_malloc_arena():
            return super().train(*args, **kwargs)

    def floating_point_ops(self, inputs: Mapping[str, object]) -> int:
        """Disable the FLOP count, for which `transformers.Trainer` iterates over all parameters at each step.

        Args:
            inputs: A batch, which is ignored.

        Returns:
            Always 0.

        Example:
            >>> trainer.floating_point_ops({})
            0
        """
        return 0

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model, its processor and its card for `pipeline`, and push them if `args.push_to_hub` is set.

        Args:
            output_dir: The directory to write. By default `args.output_dir`.
            _internal_call: Set by the `Trainer` when it saves a checkpoint, which gets no card.

        Raises:
            WriteError: If the directory cannot be written.
            TransferError: If the upload fails.

        Example:
            >>> trainer.save_model("models/mine")
        """
        if _internal_call:
            super().save_model(output_dir, _internal_call)
            return
        self.finalize_model()
        if self.args.should_save:
            directory = Path(output_dir or self.args.output_dir)
            save_with_card(self.model, self.processing_class, directory, self.card_metadata)
        if self.args.push_to_hub:
            self.push_to_hub(commit_message="Model save")

    def _encode_dataset(self, dataset: object, training: bool) -> Any:
        return convert_to_examples(dataset, self.processing_class, self.model.config, training)

    def _compute_all_metrics(self, output: EvalPrediction) -> dict[str, float]:
        from sklearn.metrics import f1_score

        predicted_ids = output.predictions
        if predicted_ids.ndim > 1:  # logits, unless `preprocess_logits_for_metrics` has reduced them to ids
            predicted_ids = predicted_ids.argmax(-1)
        metrics = {"macro_f1": float(f1_score(output.label_ids, predicted_ids, average="macro"))}
        if self._compute_user_metrics:
            metrics |= self._compute_user_metrics(output)
        return metrics


def _check_type(name: str, value: object, expected_type: type) -> None:
    if not isinstance(value, expected_type):
        raise InputError(
            f"Expected {name} to be a {expected_type.__name__}, but got {type(value).__name__}. Load an hf_lrc model: "
            "LexicalRelationTrainer(model=AutoModel.from_pretrained(path), "
            "processing_class=AutoProcessor.from_pretrained(path), ...). To start from a plain encoder such as BERT, "
            "use hf_lrc.train()."
        )
