"""Registration of this package's classes, datasets and metrics with the Hugging Face libraries.

Each registration runs in a post-import hook of its library, so `import hf_lrc` is fast and import order is irrelevant.
"""

import functools
import hashlib
import importlib
import logging
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from wrapt import register_post_import_hook

from hf_lrc.errors import InputError
from hf_lrc.pretrained import ready_model
from hf_lrc.utils import compat

log = logging.getLogger(__name__)

METRIC_NAMES = ("weighted_f1", "spearman")


def install_import_hooks() -> None:
    """Install one post-import hook for each library. The hook runs at once if its library is already imported."""
    hooks: dict[str, Callable[[], object]] = {
        # These modules register their classes on import. The model is too slow to import here, so the config does that.
        "transformers.models.auto.configuration_auto": lambda: importlib.import_module("hf_lrc.model.configuration"),
        "transformers.models.auto.processing_auto": lambda: importlib.import_module("hf_lrc.model.processing"),
        "transformers.pipelines": _register_pipeline,
        "huggingface_hub.utils": lambda: compat.register_repo_id_validator(_reject_reserved_repo_id),
        "datasets": lambda: compat.register_dataset_resolver(_resolve_dataset_module),
        "evaluate": lambda: compat.register_metric_resolver(_resolve_metric_module),
    }
    for module_name, hook in hooks.items():
        register_post_import_hook(functools.partial(_run_hook, hook), module_name)


def _run_hook(hook: Callable[[], object], module: ModuleType) -> None:
    """Run `hook`, and only warn about an incompatible library, because the import of `module` must not fail."""
    try:
        hook()
    except compat.MISSING_API_ERRORS as error:
        log.warning("hf_lrc could not register with this release of %s (%s). Upgrade hf_lrc.", module.__name__, error)


def _parse_reserved_name(path: object) -> str | None:
    """Return the part of `path` after a case-insensitive `hf_lrc/` prefix, or None if there is no such prefix."""
    namespace, separator, name = str(path).partition("/")
    return name if separator and namespace.lower() == "hf_lrc" else None


def _reject_reserved_repo_id(repo_id: object) -> None:
    """Block requests to the Hub namespace `hf_lrc`, which this project does not own."""
    if _parse_reserved_name(repo_id) is not None:
        raise InputError(
            f"The Hub repository {repo_id} does not belong to this package. For a model, use hf_lrc.ready_model()."
        )


def _resolve_dataset_module(path: object) -> tuple[str, str] | None:
    name = _parse_reserved_name(path)
    if name is None:
        return None
    from hf_lrc.data import catalog

    return catalog.import_loading_script(name).__name__, catalog.compute_dataset_fingerprint(name)


def _resolve_metric_module(path: object) -> tuple[str, str] | None:
    name = _parse_reserved_name(path)
    if name is None:
        return None
    if name not in METRIC_NAMES:
        raise InputError(f"There is no metric hf_lrc/{name}. Expected one of: {', '.join(METRIC_NAMES)}.")
    source_path = Path(__file__).parent / "metrics" / f"{name}.py"
    return f"hf_lrc.metrics.{name}", hashlib.sha256(source_path.read_bytes()).hexdigest()


def _register_pipeline() -> None:
    importlib.import_module("hf_lrc.inference.pipeline")
    # transformers warns that a default model is not pinned, but the package version pins the bundled model.
    logging.getLogger("transformers.pipelines").addFilter(lambda record: ready_model() not in record.getMessage())
