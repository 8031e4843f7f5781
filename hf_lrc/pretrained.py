"""Resolution of model names: bundled pretrained models, local directories and Hub ids."""

import os
import re
from pathlib import Path

from hf_lrc.errors import InputError

PRETRAINED_MODEL_NAMES = ("base", "large", "multilingual")
LOCAL_MODEL_NAME = "a local model"  # Saved models store this value in their provenance.
_HUB_ID_PATTERN = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def ready_model(size: str = "base") -> str:
    """Return the directory of a pretrained model that is bundled with this package.

    Args:
        size: `base`, `large` or `multilingual`.

    Returns:
        A path for `pipeline("lexical-relation", model=...)` or for `from_pretrained`.

    Raises:
        InputError: If `size` is not the name of a pretrained model.

    Example:
        >>> import hf_lrc
        >>> from transformers import pipeline
        >>> classifier = pipeline("lexical-relation", model=hf_lrc.ready_model("base"))
        >>> classifier("dog", "animal")["label"]
        'hypernym'
    """
    if size not in PRETRAINED_MODEL_NAMES:
        raise InputError(
            f"Expected one of the pretrained models {', '.join(PRETRAINED_MODEL_NAMES)}, but got {size!r}."
        )
    return str(Path(__file__).parent / "ready_models" / size)


def resolve_model_path(model: str | os.PathLike[str]) -> str:
    """Return the directory for a pretrained model's name, or else `model` as a string.

    To refer to a local directory that has a pretrained model's name, pass a `Path` or a string such as `./base`.
    """
    if isinstance(model, str) and model in PRETRAINED_MODEL_NAMES:
        return ready_model(model)
    return os.fspath(model)


def is_hub_id(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` has the syntax of a Hub id and is not an existing local path."""
    return isinstance(name, str) and bool(_HUB_ID_PATTERN.fullmatch(name)) and not Path(name).exists()


def get_public_model_name(model: str | os.PathLike[str]) -> str:
    """Return a name for model cards and run records that does not reveal a local path.

    Returns:
        The name of a pretrained model, a Hub id, or `LOCAL_MODEL_NAME`.
    """
    model_path = Path(resolve_model_path(model)).resolve()
    for name in PRETRAINED_MODEL_NAMES:
        if model_path == Path(ready_model(name)).resolve():
            return name
    return os.fspath(model) if is_hub_id(model) else LOCAL_MODEL_NAME
