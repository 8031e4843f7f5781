"""Looks up the built-in datasets by name."""

import hashlib
import importlib
import inspect
from pathlib import Path
from types import ModuleType

from hf_lrc.data import builder
from hf_lrc.errors import InputError
from hf_lrc.relations import Pair
from hf_lrc.text.normalization import make_pair_key

BENCHMARK_NAMES = ("cogalexv", "evalution", "root09", "bless", "khn", "hyperlex", "cogalexvi")
DATASET_NAMES = (*BENCHMARK_NAMES, "wordnet", "broad")
# The package files that the rows of a generated dataset depend on.
_GENERATOR_GLOBS = ("data/**/*.py", "data/**/*.txt", "vocabulary/**/*.py", "tables/*.py", "text/*.py", "relations.py")


def import_loading_script(name: str) -> ModuleType:
    """Import the loading script of the dataset `name`.

    Raises:
        InputError: If `name` is not in `DATASET_NAMES`.
    """
    if name not in DATASET_NAMES:
        raise InputError(f"Unknown dataset hf_lrc/{name}. Expected one of: {', '.join(DATASET_NAMES)}.")
    return importlib.import_module(f"hf_lrc.dataset_scripts.{name}")


def get_dataset_spec(name: str) -> builder.DatasetSpec:
    """Return the specification of the dataset `name`."""
    return import_loading_script(name).DATASET_SPEC


def compute_dataset_fingerprint(name: str) -> str:
    """Hash the source files that determine the rows of the dataset `name`, for use as its cache key."""
    paths = [inspect.getfile(builder)]
    if name in BENCHMARK_NAMES:
        paths.append(inspect.getfile(import_loading_script(name)))
    else:  # a generated dataset excludes the benchmarks' pairs, so it depends on their scripts too
        paths += [inspect.getfile(import_loading_script(dataset_name)) for dataset_name in DATASET_NAMES]
        package_directory = Path(__file__).parents[1]
        paths += sorted(str(path) for pattern in _GENERATOR_GLOBS for path in package_directory.glob(pattern))
    content = b"".join(Path(path).read_bytes() for path in paths)
    return hashlib.sha256(content).hexdigest()[:16]


def list_benchmark_pairs(*split_names: str, translated: bool = False) -> set[Pair]:
    """Return the `make_pair_key` keys of the benchmarks' pairs.

    Args:
        split_names: The splits to read from every config of every benchmark.
        translated: Whether to include the HyperLex translations.
    """
    keys: set[Pair] = set()
    for spec in map(get_dataset_spec, BENCHMARK_NAMES):
        for files in spec.files.values():
            for split_name, file in files.items():
                is_translation = file.member is not None
                if split_name in split_names and (translated or not is_translation):
                    rows = builder.read_published_rows(spec, file)
                    keys.update(make_pair_key(row["source"], row["target"]) for row in rows)
    return keys
