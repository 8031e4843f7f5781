"""All uses of other libraries' private APIs. If one of these APIs is removed, the package falls back or warns."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

# Maps a dataset or metric path to (module name, hash), or to None to let the library resolve the path.
ModuleResolver = Callable[[str], tuple[str, str] | None]

# The errors from an API that was moved or changed, or from an operation that the CPU does not support.
MISSING_API_ERRORS = (AttributeError, ImportError, RuntimeError, TypeError)
_PREPACK_BATCH_SIZE_HINT = 512


def has_native_cpu_bf16() -> bool:
    """Return whether the CPU has bfloat16 instructions. oneDNN's check alone also accepts slow emulation."""
    import torch

    try:
        has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        return has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    except MISSING_API_ERRORS:
        return False


def build_prepacked_linear(weight: "Tensor", bias: "Tensor", gelu: bool = False) -> "Callable[[Tensor], Tensor] | None":
    """Build a CPU linear function whose weight oneDNN reorders once. `functional.linear` reorders it in every call.

    Args:
        weight: The weight, of shape (out_features, in_features).
        bias: The bias, of shape (out_features,).
        gelu: Whether to fuse a GELU activation into the function.

    Returns:
        The function, or None if this PyTorch build or this CPU does not support it.
    """
    import torch

    activation_args: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
    try:
        prepacked_weight = torch.ops.mkldnn._reorder_linear_weight(weight, _PREPACK_BATCH_SIZE_HINT)
        linear = torch.ops.mkldnn._linear_pointwise.default
        linear(weight[:1], prepacked_weight, bias, *activation_args)  # Raises if the operation is unsupported.
    except MISSING_API_ERRORS:
        return None
    return lambda inputs: linear(inputs, prepacked_weight, bias, *activation_args)


def get_tensor_version_sum(tensors: "Iterable[Tensor]") -> int | None:
    """Return the sum of the tensors' version counters, or None if PyTorch does not expose them.

    An in-place update increases the sum, unless it goes through `Tensor.data`. The weights are not read.
    """
    try:
        return sum(tensor._version for tensor in tensors if not tensor.is_inference())
    except MISSING_API_ERRORS:
        return None


def register_dataset_resolver(resolve_module: ModuleResolver) -> None:
    """Make `datasets` try `resolve_module` first. It has no registry of builders, and it rejects loading scripts."""
    import datasets.inspect
    import datasets.load

    original_factory = datasets.load.dataset_module_factory

    @functools.wraps(original_factory)
    def create_module(path: str, *args: object, **kwargs: object) -> object:
        if module_and_hash := resolve_module(path):
            return datasets.load.DatasetModule(*module_and_hash, builder_kwargs={})
        return original_factory(path, *args, **kwargs)

    datasets.load.dataset_module_factory = create_module
    datasets.inspect.dataset_module_factory = create_module


def register_metric_resolver(resolve_module: ModuleResolver) -> None:
    """Make `evaluate` try `resolve_module` first. Otherwise it would download and run code of that name."""
    import evaluate.inspect
    import evaluate.loading

    original_factory = evaluate.loading.evaluation_module_factory

    @functools.wraps(original_factory)
    def create_module(path: str, *args: object, **kwargs: object) -> object:
        if module_and_hash := resolve_module(path):
            return evaluate.loading.ImportableModule(*module_and_hash)
        return original_factory(path, *args, **kwargs)

    evaluate.loading.evaluation_module_factory = create_module
    evaluate.inspect.evaluation_module_factory = create_module


def register_repo_id_validator(validate: Callable[[object], None]) -> None:
    """Make `huggingface_hub` call `validate` on every repository id before it uses the id."""
    from huggingface_hub.utils import _validators

    original_validate = _validators.validate_repo_id

    @functools.wraps(original_validate)
    def validate_repo_id(repo_id: str | None) -> None:
        validate(repo_id)
        original_validate(repo_id)

    _validators.validate_repo_id = validate_repo_id
