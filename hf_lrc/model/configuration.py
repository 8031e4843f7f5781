"""The model config, which is stored in config.json."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from hf_lrc.errors import ModelError
from hf_lrc.pretrained import get_public_model_name

FORMAT_VERSION = 2
# A config key that contains one of these strings can make transformers download and run code.
_REMOTE_CODE_KEY_PARTS = (
    "implementation",
    "auto_map",
    "custom_pipelines",
    "quantization",
    "transformers_weights",
    "kernel",
)
_ALWAYS_SAVED_KEYS = ("head", "graded", "symmetric", "format_version", "id2label", "label2id")


def _strip_remote_code_keys(settings: dict[str, Any]) -> dict[str, Any]:
    safe_settings = {}
    for key, value in settings.items():
        if not any(part in key for part in _REMOTE_CODE_KEY_PARTS):
            safe_settings[key] = value
    return safe_settings


class LexicalRelationConfig(PreTrainedConfig):
    """The config of a `LexicalRelationModel`.

    Args:
        encoder: The backbone's config, as a dict.
        head: The head type: `first_token`, `mask` or `lstm_cnn`.
        meanings: The canonical relation of each label, or None where it is unknown.
        graded: Whether the model outputs an entailment grade.
        symmetric: Whether each pair is run in one canonical order, so that swapping its terms gives exactly the inverse
            prediction.
        languages: The languages that the model was trained on, if they are known.
        adapter: For a model stored as a LoRA adapter, the `base_model` and the `revision` to merge it into.
        provenance: The training settings and evaluation scores, from which the model card is generated.
        trained_pairs: The number of training pair hashes that are stored with the weights.
        checksum: The checksum of the weights file when it was saved.
        format_version: The version of the saved model format.

    Example:
        >>> import hf_lrc
        >>> config = hf_lrc.LexicalRelationConfig.from_pretrained(hf_lrc.ready_model())
        >>> config.head, config.labels[:2]
        ('mask', ['hypernym', 'hyponym'])
    """

    model_type = "hf_lrc"
    # With these outputs ignored, a Trainer passes only the logits to `compute_metrics`.
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["grade", "hidden_states"]

    encoder: dict[str, Any] | None = None
    head: str = "mask"
    meanings: list[str | None] | None = None
    graded: bool = False
    symmetric: bool = False
    languages: list[str] | None = None
    adapter: dict[str, str] | None = None
    provenance: dict[str, Any] | None = None
    trained_pairs: int = 0
    checksum: str | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        # A Trainer warns if the tokenizer has special token ids that the config lacks.
        for name in ("bos_token_id", "eos_token_id", "pad_token_id"):
            setattr(self, name, (self.encoder or {}).get(name))
        # These modules register their classes on import. That is early enough, as every Auto class loads the config
        # before it looks up a class.
        importlib.import_module("hf_lrc.model.modeling")
        importlib.import_module("hf_lrc.model.processing")

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """Build a config from the contents of config.json, without the keys that could load remote code.

        Args:
            config_dict: The saved settings.
            **kwargs: Settings to override, such as `id2label`, `label2id` or `num_labels`.

        Returns:
            The config, or a tuple of the config and the unused `kwargs` if `return_unused_kwargs=True` is passed.

        Raises:
            ModelError: If the format version or `attn_implementation` is unsupported, or if `num_labels` conflicts with
                `id2label`.

        Example:
            >>> from hf_lrc import LexicalRelationConfig
            >>> LexicalRelationConfig.from_dict({"format_version": 2}, id2label={0: "IsA", 1: "random"}).labels
            ['IsA', 'random']
        """
        version = config_dict.get("format_version")
        if not isinstance(version, int) or version > FORMAT_VERSION:
            raise ModelError(
                f"Expected a model format_version of at most {FORMAT_VERSION}, but got {version}. Upgrade hf_lrc."
            )
        attn_implementation = kwargs.pop("attn_implementation", None)
        if attn_implementation not in (None, "eager", "sdpa"):
            raise ModelError(
                f"This model selects its own attention kernel. Remove attn_implementation={attn_implementation!r}."
            )
        # Format 2 only added settings, and their defaults are correct for format 1.
        settings = _strip_remote_code_keys(config_dict)
        settings["format_version"] = FORMAT_VERSION

        num_labels = kwargs.get("num_labels")
        if "id2label" in kwargs:
            id2label = settings["id2label"] = kwargs.pop("id2label")
            if num_labels not in (None, len(id2label)):
                raise ModelError(
                    f"num_labels is {num_labels}, but id2label has {len(id2label)} labels. Pass only one of them."
                )
        elif kwargs.get("label2id"):
            settings["id2label"] = {label_id: label for label, label_id in kwargs["label2id"].items()}
        elif num_labels not in (None, len(settings.get("id2label") or ())):
            settings["id2label"] = None
        return super().from_dict(settings, **kwargs)

    def to_diff_dict(self) -> dict[str, Any]:
        """Return the settings to save in config.json.

        Returns:
            The non-default settings, and all settings that determine predictions. Those are saved even at their
            defaults, so that a later change to a default cannot change a saved model.

        Example:
            >>> from hf_lrc import LexicalRelationConfig
            >>> LexicalRelationConfig().to_diff_dict()["head"]
            'mask'
        """
        return super().to_diff_dict() | {key: getattr(self, key) for key in _ALWAYS_SAVED_KEYS}

    @property
    def labels(self) -> list[str]:
        """The label names, in the order of their ids."""
        return [self.id2label[label_id] for label_id in range(len(self.id2label))]

    @property
    def label_relations(self) -> list[str | None]:
        """The canonical relation of each label, or None where it is unknown."""
        return self.meanings or [None] * len(self.id2label)

    def set_labels(self, labels: Sequence[str], relations: Sequence[str | None]) -> None:
        """Set `id2label`, `label2id` and `meanings` together. This does not resize a model's head.

        Args:
            labels: The label names, in the order of their ids.
            relations: The canonical relation of each label, or None where it is unknown.

        Example:
            >>> from hf_lrc import LexicalRelationConfig
            >>> config = LexicalRelationConfig()
            >>> config.set_labels(["IsA", "other"], ["hypernym", None])
            >>> config.label2id
            {'IsA': 0, 'other': 1}
        """
        self.id2label = dict(enumerate(labels))
        self.label2id = {label: label_id for label_id, label in enumerate(labels)}
        self.meanings = list(relations)

    def reset_provenance(self) -> None:
        """Discard the training settings and scores before the weights change, and record the base model's name.

        Example:
            >>> import hf_lrc
            >>> config = hf_lrc.LexicalRelationConfig(name_or_path="user/model", provenance={"seed": 1})
            >>> config.reset_provenance()
            >>> config.provenance
            {'base_model': 'user/model'}
        """
        self.provenance = {"base_model": get_public_model_name(self.name_or_path)} if self.name_or_path else None

    def build_encoder_config(self) -> PreTrainedConfig:
        """Build the backbone's config from `encoder`.

        Returns:
            A config of the backbone's model type, without the keys that could load remote code.

        Example:
            >>> from hf_lrc import LexicalRelationConfig
            >>> LexicalRelationConfig(encoder={"model_type": "bert"}).build_encoder_config().hidden_size
            768
        """
        return AutoConfig.for_model(**_strip_remote_code_keys(self.encoder or {}))


def read_config(model_directory: Path) -> LexicalRelationConfig:
    """Read the config.json in `model_directory`.

    Raises:
        ModelError: If the file is missing, or the model was not trained by hf_lrc.
    """
    if not (model_directory / "config.json").is_file():
        raise ModelError(
            f"Expected a finished model in {model_directory}, but it has no config.json. Finish training it."
        )
    settings, _ = LexicalRelationConfig.get_config_dict(model_directory)
    model_type = settings.get("model_type")
    if model_type != LexicalRelationConfig.model_type:
        raise ModelError(
            f"Expected a model trained by hf_lrc, but got model_type {model_type!r}. "
            "Train it first: hf-lrc train DATA --model MODEL --output DIR"
        )
    return LexicalRelationConfig.from_dict(settings)


AutoConfig.register(LexicalRelationConfig.model_type, LexicalRelationConfig)
