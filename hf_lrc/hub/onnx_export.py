"""Export of a model as one ONNX graph, for inference outside Python."""

import importlib.util
import logging
import os
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from hf_lrc.errors import InputError, ModelError
from hf_lrc.hub.cards import render_template
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.packed_forward import get_first_position_id
from hf_lrc.model.packing import SHARED_EOS_POSITION_ID
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.model.saving import CARD_FILE, atomic_directory
from hf_lrc.model.templates import Template, fill_template
from hf_lrc.pretrained import resolve_model_path
from hf_lrc.relations import get_inverse_label_ids
from hf_lrc.utils.atomic_write import check_empty_directory, write_json, write_text


class _ExportableModel(nn.Module):
    """Runs the unmodified backbone on one padded pair per row, then the classification and entailment heads."""

    def __init__(self, model: LexicalRelationModel, processor: LexicalRelationProcessor) -> None:
        super().__init__()
        self.model = model
        self.shares_special_tokens = processor.layout == "shared_frame"
        self.mask_token_id = processor.tokenizer.mask_token_id if model.config.head == "mask" else None
        self.inverse_label_ids = get_inverse_label_ids(model.config.label_relations) if model.config.symmetric else None
        self.first_position_id = get_first_position_id(model.encoder)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, swapped: Tensor | None = None) -> tuple[Tensor, ...]:
        if self.shares_special_tokens:
            backbone_inputs = self._build_shared_token_inputs(attention_mask)
        else:
            backbone_inputs = {"attention_mask": attention_mask}
        hidden_states = self.model.encoder(input_ids, **backbone_inputs).last_hidden_state
        if self.mask_token_id is None:
            pooled_states = hidden_states[:, 0]
        else:
            is_mask_token = input_ids == self.mask_token_id
            pooled_states = (hidden_states * is_mask_token[..., None]).sum(1)
        logits = self.model.head(pooled_states)
        if swapped is not None:
            logits = torch.where(swapped[:, None], logits[:, self.inverse_label_ids], logits)
        if self.model.grade is None:
            return (logits.softmax(-1),)
        return logits.softmax(-1), self.model.grade(logits)

    def _build_shared_token_inputs(self, attention_mask: Tensor) -> dict[str, Tensor]:
        """Reproduce the packed layout, in which BOS and EOS have fixed positions and attend only to each other."""
        positions = torch.arange(attention_mask.shape[1])
        is_eos = positions == attention_mask.sum(1, keepdim=True) - 1
        is_bos_or_eos = is_eos | (positions == 0)
        can_attend = torch.where(is_bos_or_eos[:, :, None], is_bos_or_eos[:, None].long(), attention_mask[:, None]) > 0
        return {
            "attention_mask": torch.where(can_attend, 0.0, torch.finfo(torch.float32).min)[:, None],
            "position_ids": torch.where(is_eos, SHARED_EOS_POSITION_ID, positions) + self.first_position_id,
        }


def export_onnx(model: str | os.PathLike[str], output_dir: str | os.PathLike[str]) -> Path:
    """Export a model as a float32 ONNX graph.

    The output contains `model.onnx`, its weights in `model.onnx.data`, `tokenizer.json`, `settings.json`, and a
    `README.md` that specifies the preprocessing and the graph's inputs and outputs.

    Args:
        model: A model directory, a Hub id, or the name of a pretrained model.
        output_dir: A new or empty directory.

    Returns:
        The output directory.

    Raises:
        InputError: If `output_dir` is not empty, or the `onnx` extra is not installed.
        ModelError: If the model cannot be loaded, has no template, or has a backbone that PyTorch cannot export.
        WriteError: If a file cannot be written.

    Example:
        >>> directory = export_onnx("base", "onnx/base")
        >>> (directory / "model.onnx").exists()
        True
    """
    if not importlib.util.find_spec("onnxscript"):
        raise InputError("ONNX export requires onnxscript. Install hf_lrc's `onnx` extra, or: pip install onnxscript")
    check_empty_directory(output_dir)
    model_path = resolve_model_path(model)
    loaded_model = LexicalRelationModel.from_pretrained(model_path, dtype=torch.float32)
    if loaded_model.config.head == "lstm_cnn":
        raise ModelError(
            "Expected a model with a template, but got a K20 model, which encodes each term separately. "
            "Export a model that was trained with another template."
        )
    processor = LexicalRelationProcessor.from_pretrained(model_path)
    settings = _build_settings(loaded_model, processor)
    with atomic_directory(output_dir) as staging_directory:
        _export_graph(_ExportableModel(loaded_model, processor).eval(), processor, staging_directory / "model.onnx")
        tokenizer = processor.tokenizer.backend_tokenizer
        tokenizer.no_truncation()
        tokenizer.enable_padding(pad_id=processor.tokenizer.pad_token_id or 0)
        tokenizer.save(str(staging_directory / "tokenizer.json"))
        write_json(staging_directory / "settings.json", settings)
        readme = render_template("onnx_readme.jinja", graded=loaded_model.grade is not None, **settings)
        write_text(staging_directory / CARD_FILE, readme)
    return Path(output_dir)


def _build_settings(model: LexicalRelationModel, processor: LexicalRelationProcessor) -> dict[str, object]:
    """Return the content of `settings.json`."""
    tokenizer = processor.tokenizer
    config = model.config
    slots = {"W1": "<W1>", "W2": "<W2>", "SEP": tokenizer.sep_token, "MASK": tokenizer.mask_token}
    label_by_relation = dict(zip(config.label_relations, config.labels, strict=True))
    return {
        "labels": config.labels,
        "template": fill_template(Template.parse(processor.template).text, slots),
        "special_tokens": tokenizer.all_special_tokens,
        "max_tokens": processor.max_tokens,
        "normalise_terms": processor.normalise_terms,
        "keep_capital": processor.keep_capital,
        "symmetric": config.symmetric,
        "label_of_equal_terms": label_by_relation.get("synonym") if config.symmetric else None,
    }


def _export_graph(module: _ExportableModel, processor: LexicalRelationProcessor, path: Path) -> None:
    mask_token = processor.tokenizer.mask_token or ""
    example_texts = [f"a {mask_token} b", f"a b c {mask_token} b"]
    example_batch = processor.tokenizer(example_texts, padding=True, return_tensors="pt")
    inputs = {name: example_batch[name] for name in ("input_ids", "attention_mask")}
    dynamic_shapes = {name: {0: "pairs", 1: "tokens"} for name in inputs}
    if module.inverse_label_ids:
        inputs["swapped"] = torch.tensor([False, True])
        dynamic_shapes["swapped"] = {0: "pairs"}
    output_names = ["probabilities"]
    if module.model.grade is not None:
        output_names.append("entailment")
    # The exporter's warnings concern its internals, and users cannot act on them.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module, kwargs=inputs, dynamic_shapes=dynamic_shapes, output_names=output_names, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        model_type = module.model.encoder.config.model_type
        raise ModelError(
            f"PyTorch cannot export a {model_type} backbone to ONNX. Train on BERT, RoBERTa or XLM-R."
        ) from error
    # External weights are memory-mapped instead of parsed, which makes a session start faster.
    program.save(path, external_data=True)  # type: ignore[union-attr]
