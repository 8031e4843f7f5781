"""Construction of the initial model and processor for training."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForMaskedLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from hf_lrc.errors import InputError, ModelError
from hf_lrc.model import loading
from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.model.heads import FirstTokenHead, MaskHead
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.probing import check_backbone_is_supported
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.model.relabeling import copy_head_rows, find_source_rows
from hf_lrc.model.templates import Template
from hf_lrc.model.verbalizers import choose_verbalizer, get_verbalizer_token_ids
from hf_lrc.pretrained import is_hub_id
from hf_lrc.relations import get_inverse_label_ids

# The value of `template` that selects the LSTM-CNN head of Karmakar and McCrae (2020), which uses no template.
K20 = "K20"
_MAX_TOKENS = 512
_INITIALIZER_STD = 0.02


class ModelParts(NamedTuple):
    """A model and its processor.

    Attributes:
        lm_output_layer: The full output layer of the masked language model that the head was copied from, if any.
    """

    model: LexicalRelationModel
    processor: LexicalRelationProcessor
    lm_output_layer: nn.Linear | None


def get_saved_template(name: str) -> str | None:
    """Return the template of a model trained by hf_lrc, or None for a plain backbone. No weights are loaded.

    Raises:
        ModelError: If `name` is neither a directory nor a Hub id, or its config cannot be read.
    """
    with loading.wrap_load_errors(name):
        if not Path(name).is_dir() and not is_hub_id(name):
            raise ModelError(
                f"Expected a model directory, a Hub id or a pretrained model's name, but there is no directory {name}."
            )
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not isinstance(config, LexicalRelationConfig):
            return None
        processor_settings, _ = LexicalRelationProcessor.get_processor_dict(name)
        return K20 if config.head == "lstm_cnn" else processor_settings["template"]


def has_all_labels(name: str, labels: Sequence[str], relations: Sequence[str | None]) -> bool:
    """Return whether the trained model `name` has a distinct equivalent label for each of `labels`."""
    with loading.wrap_load_errors(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        source_rows = find_source_rows(config, labels, relations)
    return len(set(source_rows) - {None}) == len(labels)


def build_model(
    name: str,
    labels: Sequence[str],
    relations: Sequence[str | None],
    template: str,
    verbalizer: Mapping[str, str] | None = None,
    *,
    graded: bool = False,
    normalise_terms: bool = False,
    share_frame: bool = False,
) -> ModelParts:
    """Build a model with a head for `labels`, from a plain backbone or from a model trained by hf_lrc.

    Args:
        name: The directory or Hub id of the initial model.
        labels: The label names, in the order of their ids.
        relations: The canonical relation of each label, or None where it is unknown.
        template: A template's name or text, or `K20`. It determines the head type.
        verbalizer: The words for some or all labels. The remaining words are chosen automatically.
        graded: Whether to add an entailment head.
        normalise_terms: Whether the processor normalizes terms. It always does if the initial model's processor does.
        share_frame: Whether the pairs in a packed row share their BOS and EOS tokens. A trained initial model
            overrides this with its own layout.

    Returns:
        The model in evaluation mode, its processor, and the language model's output layer.

    Raises:
        InputError: If the template or the verbalizer is invalid.
        ModelError: If the initial model cannot be loaded, or does not support the template.
    """
    if template.upper() == K20:
        parsed_template, head_type = Template.parse("T1"), "lstm_cnn"
    else:
        parsed_template = Template.parse(template)
        head_type = "mask" if parsed_template.has_mask else "first_token"
    needs_verbalizer = head_type == "mask" or parsed_template.has_label
    if verbalizer and not needs_verbalizer:
        raise InputError(f"A verbalizer needs a template with <MASK>, but got {template!r}. Use template='TM1'.")

    source_model = language_model = pooler = None
    keep_capital = False
    with loading.wrap_load_errors(name), loading.suppress_load_logs():
        if get_saved_template(name):
            source_model = LexicalRelationModel.from_pretrained(name, dtype=torch.float32)
            source_processor = LexicalRelationProcessor.from_pretrained(name)
            backbone, tokenizer = source_model.encoder, source_processor.tokenizer
            has_same_template = source_processor.template == parsed_template.name
            share_frame = source_processor.layout == "shared_frame" and has_same_template
            normalise_terms = normalise_terms or source_processor.normalise_terms
            keep_capital = source_processor.keep_capital
        else:
            language_model, tokenizer, pooler = _load_language_model(name, head_type)
            backbone = language_model.base_model

    # Private keys are dropped, because `_name_or_path` would reveal the backbone's local directory.
    backbone_settings = {key: value for key, value in backbone.config.to_dict().items() if not key.startswith("_")}
    config = LexicalRelationConfig(encoder=backbone_settings, head=head_type, graded=graded)
    config.set_labels(labels, relations)
    if source_model:
        config.languages = source_model.config.languages
        supports_symmetry = get_inverse_label_ids(relations) is not None and not parsed_template.has_label
        config.symmetric = source_model.config.symmetric and supports_symmetry
    model = LexicalRelationModel(config, backbone).eval()
    if source_model:
        model.add_training_pair_hashes(source_model.pair_hashes)

    label_words = choose_verbalizer(tokenizer, labels, relations, verbalizer) if needs_verbalizer else None
    layout = _choose_layout(model, share_frame, is_trained=source_model is not None)
    # RoBERTa reserves two position ids for padding.
    position_count = getattr(backbone.config, "max_position_embeddings", _MAX_TOKENS) - 2
    max_tokens = min(position_count, _MAX_TOKENS)
    processor = LexicalRelationProcessor(
        tokenizer, parsed_template.name, label_words, normalise_terms, layout, max_tokens, keep_capital
    )

    lm_output_layer = None
    with torch.no_grad():
        if head_type == "mask" and label_words:
            token_ids = list(get_verbalizer_token_ids(tokenizer, label_words).values())
            if language_model:
                lm_output_layer = _copy_lm_head(language_model, model.head, token_ids, name)
            elif source_model and source_model.config.head == "mask":
                _copy_weights(model.head.out, backbone.get_input_embeddings().weight[token_ids], None)
        elif head_type == "first_token":
            _initialize_first_token_head(model.head, pooler)
        if source_model and source_model.config.head == head_type:
            _copy_trained_head(source_model, model)
    return ModelParts(model, processor, lm_output_layer)


def _load_language_model(
    name: str, head_type: str
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase, nn.Module | None]:
    """Load and validate a plain language model. Return it, its tokenizer, and its pooler if that has saved weights."""
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    auto_class = AutoModelForMaskedLM if head_type == "mask" else AutoModel
    language_model, loading_info = auto_class.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, **loading.NO_REMOTE_CODE
    )
    missing_keys = loading_info["missing_keys"]
    if missing_required_keys := sorted(key for key in missing_keys if "pooler" not in key):
        raise ModelError(
            f"{name} lacks weights that this template needs, such as {missing_required_keys[0]}. "
            "Use a masked language model, or template='T1' for a plain encoder."
        )
    backbone = language_model.base_model
    loading.check_tokenizer(tokenizer, backbone, name)
    if head_type != "lstm_cnn":
        check_backbone_is_supported(backbone, name)
    pooler = None if missing_keys else getattr(backbone, "pooler", None)
    return language_model, tokenizer, pooler


def _choose_layout(model: LexicalRelationModel, share_frame: bool, is_trained: bool) -> str:
    if model.config.head == "lstm_cnn":
        return "separate_terms"
    # A model that was trained with shared BOS and EOS tokens keeps them, even if it then needs the slower code path.
    if model.capabilities.supports_packed_forward or (
        share_frame and is_trained and model.capabilities.supports_packing
    ):
        return "shared_frame" if share_frame and model.config.head == "mask" else "packed"
    return "padded"


def _copy_weights(module: nn.Linear | nn.LayerNorm, weight: Tensor, bias: Tensor | None) -> None:
    module.weight.copy_(weight)
    module.bias.copy_(torch.zeros_like(module.bias) if bias is None else bias)


def _initialize_first_token_head(head: FirstTokenHead, pooler: nn.Module | None) -> None:
    for linear in (head.dense, head.out):
        _copy_weights(linear, torch.randn_like(linear.weight) * _INITIALIZER_STD, None)
    pooler_dense = getattr(pooler, "dense", None)
    if isinstance(pooler_dense, nn.Linear):
        _copy_weights(head.dense, pooler_dense.weight, pooler_dense.bias)


def _copy_lm_head(language_model: PreTrainedModel, head: MaskHead, token_ids: list[int], name: str) -> nn.Linear:
    """Copy the language model's head into `head`, verify the logits, and return the full output layer."""
    lm_output_layer = language_model.get_output_embeddings()
    # Module names differ between architectures, so the hidden layers are matched by type and shape.
    excluded_modules = {*language_model.base_model.modules(), lm_output_layer}
    lm_head_modules = [module for module in language_model.modules() if module not in excluded_modules]
    for target in (head.dense, head.norm):
        for module in lm_head_modules:
            if isinstance(module, type(target)) and module.weight.shape == target.weight.shape:
                _copy_weights(target, module.weight, module.bias)
    output_bias = None if lm_output_layer.bias is None else lm_output_layer.bias[token_ids]
    _copy_weights(head.out, lm_output_layer.weight[token_ids], output_bias)

    input_ids = torch.tensor([token_ids])
    actual_logits = head(language_model.base_model(input_ids).last_hidden_state)
    expected_logits = language_model(input_ids).logits[..., token_ids]
    if not torch.allclose(actual_logits, expected_logits, atol=0.02):
        raise ModelError(
            f"The language model head of {name} has an unsupported architecture, so templates with <MASK> cannot be "
            "used. Use template='T1'."
        )
    return lm_output_layer


def _copy_trained_head(source_model: PreTrainedModel, model: PreTrainedModel) -> None:
    """Copy the hidden layers of the source model's head, and the output row of each equivalent label."""
    hidden_weights = {key: value for key, value in source_model.head.state_dict().items() if not key.startswith("out.")}
    model.head.load_state_dict(hidden_weights, strict=False)
    source_rows = find_source_rows(source_model.config, model.config.labels, model.config.label_relations)
    copy_head_rows(source_model.head.out, model.head.out, source_rows)
