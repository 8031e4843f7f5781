"""Lookup of model files on disk and on the Hub, and error handling for loading them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from huggingface_hub import hf_hub_download, snapshot_download
from transformers.utils import logging

from hf_lrc.errors import HfLrcError, ModelError, format_error_summary
from hf_lrc.model.saving import compute_checksum
from hf_lrc.pretrained import PRETRAINED_MODEL_NAMES, is_hub_id, resolve_model_path

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

WEIGHTS_FILE = "model.safetensors"
ADAPTER_FILE = "adapter.safetensors"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
# All files of a saved model. No other file is uploaded or downloaded.
MODEL_FILES = ("config.json", "processor_config.json", *TOKENIZER_FILES, WEIGHTS_FILE, ADAPTER_FILE)
# Without `use_kernels=False`, transformers could download GPU kernels from the Hub and run them.
NO_REMOTE_CODE = {"trust_remote_code": False, "use_kernels": False}
_BASE_MODEL_FILES = ("config.json", *TOKENIZER_FILES, WEIGHTS_FILE)


def _select_download_kwargs(hub_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    names = ("token", "cache_dir", "local_files_only", "force_download")
    return {name: hub_kwargs[name] for name in names if hub_kwargs.get(name) is not None}


def resolve_model_directory(name: str | os.PathLike[str], **hub_kwargs: Any) -> Path:
    """Return the local directory of a model, and download the model first if `name` is a Hub id.

    Args:
        name: A directory or a Hub id.
        **hub_kwargs: Any of `options.HUB_KWARG_NAMES`.

    Raises:
        ModelError: If `name` is neither an existing directory nor a Hub id with a namespace.
    """
    subfolder = PurePosixPath(hub_kwargs.get("subfolder") or "")
    if Path(name).is_dir():
        return Path(name) / subfolder
    if not is_hub_id(name) or "/" not in str(name):
        raise ModelError(
            f"Expected a model directory, a Hub id such as user/name, or one of {', '.join(PRETRAINED_MODEL_NAMES)}, "
            f"but got {name}."
        )
    snapshot_directory = snapshot_download(
        str(name),
        revision=hub_kwargs.get("revision"),
        allow_patterns=[str(subfolder / filename) for filename in MODEL_FILES],
        **_select_download_kwargs(hub_kwargs),
    )
    return Path(snapshot_directory) / subfolder


def list_local_model_files(model: object) -> list[Path]:
    """Return the local paths that loading `model` could read, or an empty list if `model` is not a name or a path."""
    if not isinstance(model, str | os.PathLike):
        return []
    model_directory = Path(resolve_model_path(model))
    return [model_directory / filename for filename in MODEL_FILES]


def compute_weights_identity(name: str) -> str:
    """Return a string that changes with a model's weights: its Hub commit hash, or its weight files' checksums."""
    with wrap_load_errors(name):
        if is_hub_id(name):
            snapshot_directory = Path(hf_hub_download(name, "config.json")).parent
            return snapshot_directory.name
        checksums = []
        for path in sorted(Path(name).iterdir()):
            if path.match("*.safetensors") or path.match("*model*.bin"):
                checksums.append(compute_checksum(path))
        return "".join(checksums)


def download_base_model(adapter: Mapping[str, str], **hub_kwargs: Any) -> Path:
    """Download the pinned base model of an adapter, and return its directory. A cached model needs no connection.

    Args:
        adapter: A mapping with the Hub id in `base_model` and the commit hash in `revision`.
        **hub_kwargs: Any of `options.HUB_KWARG_NAMES`. `revision` and `subfolder` are ignored.

    Raises:
        ModelError: If the base model is not cached and cannot be downloaded.
    """
    repo_id, revision = adapter["base_model"], adapter["revision"]
    download_kwargs = _select_download_kwargs(hub_kwargs)
    try:
        paths = [hf_hub_download(repo_id, name, revision=revision, **download_kwargs) for name in _BASE_MODEL_FILES]
    except Exception as error:
        raise ModelError(
            f"This model needs {repo_id}, which is not in the cache and could not be downloaded "
            f"({type(error).__name__}). With a connection, run: hf download {repo_id} {' '.join(_BASE_MODEL_FILES)} "
            f"--revision {revision}"
        ) from error
    return Path(paths[0]).parent


def check_tokenizer(tokenizer: "PreTrainedTokenizerBase", backbone: "PreTrainedModel", name: str) -> None:
    """Raise `ModelError` if `tokenizer` has no vocabulary, or has token ids for which `backbone` has no embedding."""
    token_ids = set(tokenizer.get_vocab().values()) - set(tokenizer.added_tokens_decoder)
    # Without tokenizer files, transformers builds a tokenizer of special tokens and at most a word boundary marker.
    if len(token_ids) <= 1:
        raise ModelError(
            f"The tokenizer of {name} has no vocabulary, so every word would be unknown. "
            "Add its files, such as tokenizer.json or vocab.txt."
        )
    embedding_count = backbone.get_input_embeddings().weight.shape[0]
    if max(token_ids) >= embedding_count:
        raise ModelError(
            f"The tokenizer of {name} has token ids up to {max(token_ids)}, but the model has only {embedding_count} "
            "embeddings. Use the tokenizer that the model was trained with."
        )


@contextmanager
def wrap_load_errors(name: str | os.PathLike[str]) -> Iterator[None]:
    """Convert any library's exception for a missing or corrupt file of the model `name` to a `ModelError`."""
    try:
        yield
    except HfLrcError:
        raise
    except Exception as error:
        cause = format_error_summary(error, 400)
        raise ModelError(
            f"Could not load the model {name}: {cause} Check the name, or copy or download the model again."
        ) from error


@contextmanager
def suppress_load_logs() -> Iterator[None]:
    """Hide transformers' load reports and progress bars, but not download bars. Callers must check for missing keys."""
    previous_verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    previous_hook = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(previous_hook)
        logging.set_verbosity(previous_verbosity)
