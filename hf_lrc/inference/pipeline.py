"""The `transformers` pipeline for the task `lexical-relation`."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from hf_lrc.errors import InputError, ModelError
from hf_lrc.inference.inputs import InputKind, RawPair, parse_pair, parse_pipeline_inputs
from hf_lrc.inference.predictor import Prediction, PredictionBatch, Predictor
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.options import HUB_KWARG_NAMES, resolve_dtype
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.pretrained import ready_model

# The output for one pair: its best label, or with `top_k`, a ranked list of labels.
PairOutput = Prediction | list[Prediction]
CallOptions = dict[str, int | None]

_MAX_STREAM_CHUNK_SIZE = 4096
_CALL_OPTION_NAMES = ("top_k", "batch_size")
# `pipeline()` forwards these to the constructor, although they only affect loading.
_LOADING_OPTION_NAMES = {"local_files_only"}
# The combinations of keywords that can replace the positional terms.
_TERM_KEYWORDS = (("source", "target"), ("text", "text_pair"), ("text_pair",))


class LexicalRelationPipeline(Pipeline):
    """Pipeline that predicts the lexical relation of a target term to a source term.

    Create it with `pipeline("lexical-relation")`. See `__call__` for the input types.

    Args:
        model: A model that was trained with hf_lrc.
        dtype: The dtype of the matrix multiplications. Defaults to bfloat16 on hardware that supports it.
        **kwargs: The `processor`, which is required, default values of `top_k` and `batch_size`, and the arguments of
            `transformers.Pipeline`, such as `device`.

    Raises:
        ModelError: If the model or the processor is not one of hf_lrc, or `dtype` is not supported.
        InputError: If an option is unknown or invalid, or belongs in `model_kwargs`.

    Example:
        >>> import hf_lrc
        >>> from transformers import pipeline
        >>> relate = pipeline("lexical-relation")
        >>> relate("dog", "animal")["label"]
        'hypernym'
    """

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_feature_extractor = _load_video_processor = False

    def __init__(self, model: LexicalRelationModel, *, dtype: str | torch.dtype | None = None, **kwargs: Any) -> None:
        self._default_options = {name: kwargs.pop(name) for name in _CALL_OPTION_NAMES if name in kwargs}
        _validate_call_options(self._default_options)
        processor = kwargs.get("processor")
        if not isinstance(model, LexicalRelationModel) or not isinstance(processor, LexicalRelationProcessor):
            raise ModelError(
                f"Expected a model trained by hf_lrc and its processor, but got {type(model).__name__} and "
                f"{type(processor).__name__}. Pass the model directory, as in model='runs/mine'."
            )
        for name in sorted(kwargs):
            if name in HUB_KWARG_NAMES and name not in _LOADING_OPTION_NAMES:
                raise InputError(
                    f"pipeline() does not use {name}= to load the model. Pass model_kwargs={{{name!r}: ...}}."
                )
        super().__init__(model, **kwargs)
        self.predictor = Predictor(self.model, self.processor, resolve_dtype(dtype) or model.requested_dtype)

    def __call__(self, *inputs: object, **options: Any) -> Any:
        """Predict the relation of one or more pairs.

        Args:
            *inputs: Two terms, one pair, a list of pairs, a column of sources and a column of targets, a `Dataset`, a
                `DataFrame`, or an iterator of pairs.
            **options: `top_k` is the number of labels to return for each pair, or None for all. `batch_size` is the
                number of pairs per batch, and is automatic by default. The terms can also be passed as `source` and
                `target`, or as `text` and `text_pair`.

        Returns:
            For one pair, a dict with `label`, `score` and, if the model is graded, `entailment`. With `top_k`, a list
            of dicts with `label` and `score`, by descending score. For many pairs, a list of those in input order, or
            a lazy iterator if the input is an iterator.

        Raises:
            InputError: If the input has an unsupported shape, or a term or an option is invalid.

        Example:
            >>> from transformers import pipeline
            >>> relate = pipeline("lexical-relation")
            >>> [prediction["label"] for prediction in relate([("hot", "cold"), ("wheel", "car")])]
            ['antonym', 'holonym']
        """
        for keywords in _TERM_KEYWORDS:
            if len(inputs) + len(keywords) == 2 and set(keywords) <= options.keys():
                inputs += tuple(options.pop(keyword) for keyword in keywords)
        _validate_call_options(options)
        options = self._default_options | options
        input_kind, pairs = parse_pipeline_inputs(inputs)
        if input_kind is InputKind.STREAM:
            return self._iter_outputs(iter(pairs), options)
        batch = self.predictor.score_pairs(list(pairs), options.get("batch_size"), progress=True)
        batch.raise_for_errors(numbered=input_kind is InputKind.BATCH)
        outputs = self._format_outputs(batch, options)
        return outputs[0] if input_kind is InputKind.SINGLE_PAIR else outputs

    def _iter_outputs(self, pairs: Iterator[RawPair], options: CallOptions) -> Iterator[PairOutput]:
        """Predict in chunks of growing size, for a low latency at first and full throughput afterward."""
        row_offset = 0
        chunk_size = 1
        while chunk := list(itertools.islice(pairs, chunk_size)):
            batch = self.predictor.score_pairs(chunk, options.get("batch_size"))
            first_error_index = min(batch.errors, default=None)
            yield from self._format_outputs(batch, options)[:first_error_index]
            batch.raise_for_errors(row_offset)
            row_offset += len(chunk)
            chunk_size = min(chunk_size * 4, _MAX_STREAM_CHUNK_SIZE)

    def _format_outputs(
        self, batch: PredictionBatch, options: CallOptions
    ) -> list[Prediction] | list[list[Prediction]]:
        if "top_k" not in options:
            return self.predictor.format_predictions(batch)
        outputs = []
        for top_labels in self.predictor.get_top_labels(batch, options["top_k"]):
            outputs.append([{"label": label, "score": score} for label, score in top_labels])
        return outputs

    # The standard `Pipeline` hooks. `__call__` bypasses them, but `run_single` and similar callers use them.

    def _sanitize_parameters(self, **options: Any) -> tuple[CallOptions, CallOptions, CallOptions]:
        postprocess_options = {name: value for name, value in options.items() if name not in _LOADING_OPTION_NAMES}
        _validate_call_options(postprocess_options)
        return {}, {}, postprocess_options

    def preprocess(self, pair: object) -> dict[str, RawPair]:
        """Convert one pair to the input of `forward`.

        Args:
            pair: Two terms, or a dict with `source` and `target`.

        Returns:
            A dict with the two terms under `pair`.

        Raises:
            InputError: If `pair` is not a pair.

        Example:
            >>> from transformers import pipeline
            >>> pipeline("lexical-relation").preprocess({"source": "dog", "target": "animal"})
            {'pair': ('dog', 'animal')}
        """
        return {"pair": parse_pair(pair)}

    def _forward(self, inputs: dict[str, RawPair]) -> dict[str, Any]:
        batch = self.predictor.score_pairs([inputs["pair"]])
        return vars(batch.raise_for_errors(numbered=False))

    def postprocess(self, outputs: dict[str, Any], **options: int | None) -> PairOutput:
        """Convert the output of `forward` for one pair to a prediction.

        Args:
            outputs: The return value of `forward`.
            **options: `top_k`, as in `__call__`.

        Returns:
            What `__call__` returns for one pair.

        Example:
            >>> from transformers import pipeline
            >>> relate = pipeline("lexical-relation")
            >>> outputs = relate.forward(relate.preprocess(("dog", "animal")))
            >>> relate.postprocess(outputs)["label"]
            'hypernym'
        """
        return self._format_outputs(PredictionBatch(**outputs), self._default_options | options)[0]

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:
        """Save the model, its processor and its model card.

        `Pipeline.save_pretrained` is overridden because it would not save the template.

        Args:
            save_directory: The output directory. A model card that the user has edited there is kept.

        Raises:
            InputError: If `save_directory` is a file.
            WriteError: If a file cannot be written.

        Example:
            >>> from transformers import pipeline
            >>> pipeline("lexical-relation").save_pretrained("runs/copy")
        """
        from hf_lrc.hub.model_card import save_with_card

        save_with_card(self.model, self.processor, Path(save_directory))

    def push_to_hub(
        self, repo_id: str, *, private: bool = True, token: str | None = None, commit_message: str | None = None
    ) -> str:
        """Upload the model, its processor and a generated model card to the Hub in one commit.

        Args:
            repo_id: The repository, as `user/name`. It is created if it does not exist.
            private: Whether a new repository is private. An existing repository keeps its visibility.
            token: A token with write access. Defaults to the one from `hf auth login` or `HF_TOKEN`.
            commit_message: The commit message.

        Returns:
            The URL of the repository.

        Raises:
            InputError: If `repo_id` is invalid.
            TransferError: If there is no token, or the upload fails.

        Example:
            >>> from transformers import pipeline
            >>> pipeline("lexical-relation", model="runs/mine").push_to_hub("user/name")
            'https://huggingface.co/user/name'
        """
        from hf_lrc.hub.upload import push_loaded_model

        return push_loaded_model(self.model, self.processor, repo_id, private, token, commit_message)


def _validate_call_options(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _CALL_OPTION_NAMES:
            raise InputError(f"Expected the option top_k or batch_size, but got {name!r}.")
        if value is not None and (type(value) is not int or value < 1):
            raise InputError(f"Expected {name} to be None or a positive integer, but got {value!r}.")


PIPELINE_REGISTRY.register_pipeline(
    "lexical-relation",
    pipeline_class=LexicalRelationPipeline,
    pt_model=LexicalRelationModel,
    default={"model": (ready_model(), None)},
    type="text",
)
