"""Loads a user's sentence encoder through sentence-transformers, without remote code or pickles."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from huggingface_hub import snapshot_download

from hf_lrc.errors import ModelError
from hf_lrc.model import loading
from hf_lrc.model.saving import compute_checksum
from hf_lrc.pretrained import is_hub_id

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer
    from transformers import PreTrainedModel

# Configs, weights and every kind of tokenizer file, in the directories of all modules.
_DOWNLOAD_PATTERNS = ["*.json", "*.safetensors", "*.txt", "*.model", "*.codes", "*.jinja"]
_IGNORE_PATTERNS = ["onnx/*", "openvino/*"]
_SAFETENSORS_BY_PICKLE = {"pytorch_model.bin": "model.safetensors", "adapter_model.bin": "adapter_model.safetensors"}


def load_sentence_transformer(
    name: str, device: torch.device, dtype: torch.dtype, max_tokens: int
) -> "SentenceTransformer":
    """Load the encoder in the directory or Hub repository `name`, with the modules that its modules.json lists.

    Raises:
        ModelError: If the encoder is missing, lacks weights, has no usable tokenizer, or needs remote code or a pickle.
    """
    with loading.wrap_load_errors(name):
        directory = _resolve_directory(name)
        _reject_pickles(directory, name)
        from sentence_transformers import SentenceTransformer  # takes seconds

        with loading.suppress_load_logs():
            encoder = SentenceTransformer(
                str(directory),
                device=str(device),
                trust_remote_code=False,
                local_files_only=True,
                # A config's own attn_implementation can name a kernel to download.
                model_kwargs={
                    "dtype": dtype,
                    "use_safetensors": True,
                    "use_kernels": False,
                    "attn_implementation": None,
                },
            )
            prompt = encoder.prompts.get(encoder.default_prompt_name or "") or ""
            module_paths = _read_module_paths(directory)
            for module_name, module in encoder.named_children():
                if (backbone := getattr(module, "auto_model", None)) is not None:
                    _check_weights(backbone, directory / module_paths.get(module_name, ""), name)
                    loading.check_tokenizer(module.tokenizer, backbone, name)
                    token_limit = max_tokens + len(module.tokenizer.tokenize(prompt))
                    module.max_seq_length = min(module.max_seq_length or token_limit, token_limit)
        encoder.encode(["term"], show_progress_bar=False)  # fails if the modules produce no sentence embedding
    return encoder


def compute_encoder_checksums(name: str) -> list[tuple[str, str]]:
    """Return the relative path and the checksum of each file that can affect the embeddings of the encoder `name`.

    Raises:
        ModelError: If the encoder is missing.
    """
    with loading.wrap_load_errors(name):
        directory = _resolve_directory(name)
        paths = [path for path in _list_module_files(directory) if any(map(path.match, _DOWNLOAD_PATTERNS))]
        return sorted((path.relative_to(directory).as_posix(), compute_checksum(path)) for path in paths)


def _resolve_directory(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    if not is_hub_id(name) or "/" not in name:
        raise ModelError(f"Expected the encoder to be a directory or a Hub id such as user/name, but got {name}.")
    return Path(snapshot_download(name, allow_patterns=_DOWNLOAD_PATTERNS, ignore_patterns=_IGNORE_PATTERNS))


def _read_module_paths(directory: Path) -> dict[str, str]:
    """Return the relative path of each module in modules.json by module name, or {} if the file is missing."""
    path = directory / "modules.json"
    modules = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else []
    return {module["name"]: module["path"] for module in modules}


def _reject_pickles(directory: Path, name: str) -> None:
    """Reject pickled weights, which sentence-transformers loads for modules such as Dense in any case."""
    for path in _list_module_files(directory):
        if path.name in _SAFETENSORS_BY_PICKLE and not path.with_name(_SAFETENSORS_BY_PICKLE[path.name]).is_file():
            raise ModelError(
                f"The encoder {name} stores {path.relative_to(directory)} only as a pickle, which hf_lrc does not "
                "load. If you trust it, convert it to safetensors: SentenceTransformer(NAME).save(NEW_DIRECTORY)."
            )


def _list_module_files(directory: Path) -> list[Path]:
    """List the files that loading may read. A Router keeps its own modules in subdirectories of any name."""
    paths = [*directory.glob("*"), *directory.glob("*/**/*")]
    # Trainer checkpoints in the same directory are not loaded.
    return [path for path in paths if not path.relative_to(directory).parts[0].startswith("checkpoint")]


def _check_weights(backbone: "PreTrainedModel", directory: Path, name: str) -> None:
    """Reject missing weights. sentence-transformers discards its report, so reload on the meta device."""
    _, report = type(backbone).from_pretrained(
        directory,
        config=backbone.config,
        device_map="meta",
        use_safetensors=True,
        output_loading_info=True,
        **loading.NO_REMOTE_CODE,
    )
    # Pooling reads the token embeddings, so BERT's own pooler is unused.
    if missing_keys := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ModelError(
            f"The encoder {name} lacks {len(missing_keys)} of its weights, such as {missing_keys[0]}. "
            "Copy or download the encoder again."
        )
