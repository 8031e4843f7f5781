"""`from_pretrained` and `save_pretrained` for `LexicalRelationModel`."""

import os
from pathlib import Path
from typing import Any, NoReturn, Self

import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoModel, PreTrainedModel

from hf_lrc.errors import ModelError
from hf_lrc.model import loading, lora, options, saving
from hf_lrc.model.configuration import LexicalRelationConfig, read_config
from hf_lrc.model.relabeling import replace_labels

_LOAD_KWARG_NAMES = ("dtype", "device_map", "id2label", "label2id", "num_labels", "ignore_mismatched_sizes")


class LexicalRelationPreTrainedModel(PreTrainedModel):
    """The base class of `LexicalRelationModel`, which implements loading and saving."""

    config_class = LexicalRelationConfig
    # The `dtype` passed to `from_pretrained`. If it is set, the pipeline does not switch to a faster dtype.
    requested_dtype: torch.dtype | None = None

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        config: LexicalRelationConfig | None = None,
        dtype: str | torch.dtype | None = None,
        device_map: options.DeviceMap = None,
        ignore_mismatched_sizes: bool = False,
        **kwargs: Any,
    ) -> Self:
        """Load a full model, or load an adapter and merge it into its base model.

        Args:
            pretrained_model_name_or_path: A model directory or a Hub id.
            config: A config to use instead of the saved one.
            dtype: The dtype of the weights. The default is the dtype that they were saved in.
            device_map: One device, or "auto". The default is the CPU.
            ignore_mismatched_sizes: Ignored, because different labels always get a new output layer.
            **kwargs: Config settings to override, such as `id2label` or `num_labels`, and the Hub options `revision`,
                `token`, `cache_dir`, `subfolder`, `local_files_only` and `force_download`.

        Returns:
            The model, in evaluation mode.

        Raises:
            ModelError: If a file or a weight is missing or corrupt, or an option is unsupported.

        Example:
            >>> import hf_lrc
            >>> model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model(), dtype="float32")
            >>> model.dtype
            torch.float32
        """
        name = pretrained_model_name_or_path
        legacy_dtype = kwargs.pop("torch_dtype", None)
        requested_dtype = options.resolve_dtype(dtype or legacy_dtype)
        device = options.resolve_device(device_map)
        hub_kwargs = options.pop_hub_kwargs(kwargs)
        with loading.wrap_load_errors(name), loading.suppress_load_logs():
            model_directory = loading.resolve_model_directory(name, **hub_kwargs)
            saved_config = read_config(model_directory)
            config, unused_kwargs = LexicalRelationConfig.from_dict(
                (config or saved_config).to_dict(), return_unused_kwargs=True, **kwargs
            )
            options.validate_kwargs(unused_kwargs, (*_LOAD_KWARG_NAMES, *options.HUB_KWARG_NAMES), "The model")
            _validate_config(config)
            requested_labels = list(map(str, config.labels))
            # The saved head must be loaded with the saved labels. They are replaced afterwards.
            config.set_labels(saved_config.labels, saved_config.label_relations)
            if saved_config.adapter:
                model = cls._load_adapter_model(model_directory, config, hub_kwargs)
            else:
                model = cls._load_full_model(model_directory, config, name)
            model.config.name_or_path = name
            if requested_labels != saved_config.labels:
                replace_labels(model, requested_labels)
            model.eval().detect_capabilities()
        model.requested_dtype = requested_dtype
        model.config.dtype = requested_dtype or options.resolve_dtype(saved_config.dtype) or torch.float32
        return model.to(device, model.config.dtype)

    @classmethod
    def _load_full_model(
        cls, model_directory: Path, config: LexicalRelationConfig, name: str | os.PathLike[str]
    ) -> Self:
        _verify_checksum(model_directory / loading.WEIGHTS_FILE, config.checksum)
        model, loading_info = super().from_pretrained(
            model_directory,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **loading.NO_REMOTE_CODE,
        )
        if mismatched_keys := sorted(loading_info["missing_keys"] | loading_info["unexpected_keys"]):
            raise ModelError(
                f"The weights of {name} do not match its config: {mismatched_keys[0]} is missing or unexpected. "
                "Copy or download the model again."
            )
        return model

    @classmethod
    def _load_adapter_model(
        cls, model_directory: Path, config: LexicalRelationConfig, hub_kwargs: dict[str, Any]
    ) -> Self:
        adapter_path = model_directory / loading.ADAPTER_FILE
        _verify_checksum(adapter_path, config.checksum)
        base_directory = loading.download_base_model(config.adapter or {}, **hub_kwargs)
        config.adapter = None  # The merged model is saved as a full model.
        backbone = AutoModel.from_pretrained(base_directory, dtype=torch.float32, **loading.NO_REMOTE_CODE)
        model = cls(config, backbone)
        weights = load_file(adapter_path)
        for module_name, module in model.named_children():
            prefix = f"{module_name}."
            module_weights = {key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)}
            if module is model.encoder:
                lora.merge_adapters(module, module_weights)
            else:
                module.load_state_dict(module_weights)
        return model

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        *,
        state_dict: dict[str, Tensor] | None = None,
        is_main_process: bool = True,
        safe_serialization: bool = True,
        **kwargs: Any,
    ) -> None:
        """Save the config and the weights. The processor must be saved to the same directory separately.

        Args:
            save_directory: The output directory, which is created if necessary.
            state_dict: The weights to save instead of the model's current ones.
            is_main_process: Whether this process writes. Pass False in the other processes of a distributed run.
            safe_serialization: Must be true, because the weights are always saved as safetensors.
            **kwargs: Any other option of transformers must be false or None.

        Raises:
            InputError: If `save_directory` is a file.
            ModelError: If an option is unsupported.
            WriteError: If a file cannot be written.

        Example:
            >>> import tempfile
            >>> import hf_lrc
            >>> model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model())
            >>> with tempfile.TemporaryDirectory() as directory:
            ...     model.save_pretrained(directory)
        """
        options.validate_kwargs(kwargs, ("state_dict", "is_main_process"), "save_pretrained")
        if not safe_serialization:
            raise ModelError("This model is saved only as safetensors. Remove safe_serialization=False.")
        if not is_main_process:
            return
        with saving.atomic_directory(save_directory) as temporary_directory, loading.suppress_load_logs():
            super().save_pretrained(temporary_directory, state_dict=state_dict)
            weights_path = temporary_directory / loading.WEIGHTS_FILE
            if weights_path.exists():  # Under torchrun, only one rank writes the weights.
                self.config.checksum = saving.compute_checksum(weights_path)
                self.config.save_pretrained(temporary_directory)

    def push_to_hub(self, *args: object, **kwargs: object) -> NoReturn:
        """Raise an error, because the inherited method would upload the weights without their processor.

        Args:
            *args: Ignored.
            **kwargs: Ignored.

        Raises:
            ModelError: Always. Use the pipeline's `push_to_hub` or `hf_lrc.push` instead.

        Example:
            >>> import hf_lrc
            >>> hf_lrc.push("runs/my-model", "user/my-model")  # doctest: +SKIP
        """
        raise ModelError(
            "A model cannot be pushed without its processor. Use the pipeline's push_to_hub, or "
            "hf_lrc.push(DIR, REPO_ID)."
        )


def _validate_config(config: LexicalRelationConfig) -> None:
    """Raise `ModelError` if the caller's overrides request labels or outputs that the model does not support."""
    labels = list(config.id2label.values())
    has_consecutive_ids = sorted(config.id2label) == list(range(len(labels)))
    has_unique_labels = len(set(labels)) == len(labels)
    if not has_consecutive_ids or not has_unique_labels or len(labels) < 2:
        raise ModelError(
            "Expected num_labels or id2label to define two or more distinct labels with consecutive ids from 0, "
            f"but got {config.id2label}."
        )
    if config.problem_type not in (None, "single_label_classification"):
        raise ModelError(f"This model predicts one label per pair. Remove problem_type={config.problem_type!r}.")
    if config.output_attentions or not config.return_dict:
        raise ModelError("This model returns neither attentions nor tuples. Remove output_attentions and return_dict.")


def _verify_checksum(path: Path, expected_checksum: str | None) -> None:
    if not expected_checksum:
        return
    actual_checksum = saving.compute_checksum(path)
    if actual_checksum != expected_checksum:
        raise ModelError(
            f"Checksum mismatch for {path}: expected {expected_checksum}, got {actual_checksum}. Copy or download the "
            "model again. If you changed the weights yourself, remove `checksum` from config.json."
        )
