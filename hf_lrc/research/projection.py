"""The `project` function: plots hidden states by layer and epoch, to show whether pairs cluster by word or relation."""

import functools
import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

import numpy as np
from safetensors.torch import load_file
from torch import Tensor

from hf_lrc.data.loading import get_pairs, list_data_files, load_data
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.errors import HfLrcError, InputError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.research import plots
from hf_lrc.research.features import WordFeatures, compute_word_features
from hf_lrc.tables.cells import escape_formula
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.text.normalization import normalize_term
from hf_lrc.training.hidden_states import PAIRS_FILE, ProjectionRows, compute_hidden_states, sample_projection_rows
from hf_lrc.training.output_directory import HIDDEN_STATES_DIRECTORY
from hf_lrc.utils.atomic_write import atomic_write, check_output_paths, write_text
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)

_IMAGE_FILE = "projection.png"
_VECTORS_FILE = "vectors.tsv"
_METADATA_FILE = "metadata.tsv"
_METADATA_COLUMNS = ("pair", "source", "target", "label")
_MAX_PLOTTED_EPOCHS = 11
_MIN_PAIR_COUNT = 3

_Model: TypeAlias = "str | os.PathLike[str] | LexicalRelationPipeline"
# The name and the hidden states of each stage of training. They are produced lazily, since they are large.
_Stages = Iterator[tuple[str, Tensor]]


@apply_runtime_options
def project(
    model: _Model,
    data: object = None,
    *,
    output_dir: str | os.PathLike[str],
    word: str | None = None,
    layers: Sequence[int] | None = None,
    split: str | None = None,
    language: str | None = None,
    device: "DeviceName | None" = None,
    **read_options: Unpack[ReadKeywords],
) -> Path:
    """Plot a two-dimensional PCA projection of the pairs' hidden states, with one panel for each layer and epoch.

    Writes `projection.png`, and the last panel's `vectors.tsv` and `metadata.tsv` for TensorFlow's Embedding Projector.

    Args:
        model: A model's name, path or pipeline. Without `data`, a directory from `train(..., keep_vectors=True)`.
        data: The pairs to project with the trained model, in any form that `evaluate` takes. By default, the hidden
            states saved during training are plotted, with a row of panels for each epoch.
        output_dir: The directory for the three files.
        word: Highlight the pairs that have this term.
        layers: The layers to plot, where 0 is the embedding layer. By default four, evenly spaced.
        split: The split of `data`. By default `test`.
        language: The language of the labels to use from a multilingual vocabulary.
        device: The device to run on, such as `cpu` or `cuda`. By default a GPU if there is one.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        The path of `projection.png`.

    Raises:
        InputError: If there are no hidden states or fewer than 3 pairs, `word` or a layer does not exist, an output
            would replace another file, or matplotlib is not installed.

    Example:
        >>> project("base", "cogalexv", word="car", output_dir="plots").name
        'projection.png'
    """
    plots.check_matplotlib_installed()
    output_directory = Path(output_dir)
    _check_output_directory(output_directory, [*list_data_files(data), *list_local_model_files(model)])
    options = ReadOptions(**read_options)
    if data is None:
        rows, stages = _load_saved_stages(model)
    else:
        dataset = load_data(data, options, language)
        rows = sample_projection_rows(dataset.get_split(split), dataset)
        stages = _iter_trained_stage(model, rows)
    is_highlighted = _match_word(rows, word)
    if len(rows["source"]) < _MIN_PAIR_COUNT:
        raise InputError(f"A projection needs at least {_MIN_PAIR_COUNT} pairs, but got {len(rows['source'])}.")

    points = {}
    for stage, hidden_states in stages:
        plotted_layers = _select_layers(layers, last_layer=len(hidden_states) - 1)
        points[stage] = {layer: _project_to_2d(hidden_states[layer]) for layer in plotted_layers}
    last_panel_vectors = hidden_states[plotted_layers[-1]].float().numpy()

    with atomic_write(output_directory / _IMAGE_FILE) as path:
        path.write_bytes(plots.plot_projections(points, rows["label"], is_highlighted, word))
    with atomic_write(output_directory / _VECTORS_FILE) as path:
        np.savetxt(path, last_panel_vectors, fmt="%.4g", delimiter="\t")
    write_text(output_directory / _METADATA_FILE, "".join(map(_format_tsv_line, _iter_metadata_rows(rows))))
    return output_directory / _IMAGE_FILE


def _check_output_directory(directory: Path, input_files: list[Path]) -> None:
    """Allow only a previous projection's files to be replaced, because the user does not choose the file names."""
    output_files = [directory / name for name in (_IMAGE_FILE, _VECTORS_FILE, _METADATA_FILE)]
    check_output_paths(reads=input_files, writes=output_files)
    existing_files = [path for path in output_files if path.exists()]
    if existing_files and not _is_projection_metadata(directory / _METADATA_FILE):
        raise InputError(f"The projection would replace {existing_files[0]}. Choose another output directory.")


def _is_projection_metadata(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.readline(100).startswith("\t".join(_METADATA_COLUMNS))
    except OSError:
        return False


def _load_saved_stages(model: _Model) -> tuple[ProjectionRows, _Stages]:
    """Return the pairs that were saved during training, and their hidden states in evenly spaced epochs."""
    if not isinstance(model, str | os.PathLike):
        raise InputError("Expected `data` with a pipeline. To project the training epochs, pass the model's directory.")
    directory = Path(model) / HIDDEN_STATES_DIRECTORY
    paths = sorted(directory.glob("[0-9]*.safetensors"), key=lambda path: int(path.stem))
    if not paths:
        raise InputError(
            f"{model} has no hidden states saved from its training epochs. "
            "Pass DATA to project the trained model, or train with --keep-vectors."
        )
    indices = np.linspace(0, len(paths) - 1, _MAX_PLOTTED_EPOCHS).round().astype(int)
    plotted_paths = [paths[index] for index in np.unique(indices)]
    rows = json.loads((directory / PAIRS_FILE).read_text(encoding="utf-8"))
    return rows, ((f"epoch {path.stem}", load_file(path)["vectors"]) for path in plotted_paths)


def _iter_trained_stage(model: _Model, rows: ProjectionRows) -> _Stages:
    yield "trained", compute_hidden_states(Predictor.load(model), get_pairs(rows))


def _match_word(rows: ProjectionRows, word: str | None) -> list[bool]:
    """Return whether each pair has `word` as a term, ignoring case."""
    if word is None:
        return [False] * len(rows["source"])
    normalized_word = normalize_term(word.lower())
    matches = [any(normalize_term(term.lower()) == normalized_word for term in pair) for pair in get_pairs(rows)]
    if not any(matches):
        raise InputError(f"No pair contains the word {word!r}. Choose one that occurs, such as {rows['source'][0]!r}.")
    return matches


def _select_layers(requested_layers: Sequence[int] | None, last_layer: int) -> list[int]:
    default_layers = sorted({max(1, round(last_layer * quarter / 4)) for quarter in (1, 2, 3, 4)})
    layers = list(requested_layers or default_layers)
    if not all(0 <= layer <= last_layer for layer in layers):
        raise InputError(f"Expected layers from 0 (the embeddings) to {last_layer}, but got {layers}.")
    return layers


def _project_to_2d(vectors: Tensor) -> np.ndarray:
    from sklearn.decomposition import PCA

    with np.errstate(invalid="ignore"):  # in layer 0, all pairs can have the same vector
        return PCA(2, svd_solver="randomized", random_state=0).fit_transform(vectors.float().numpy())


def _iter_metadata_rows(rows: ProjectionRows) -> Iterator[list[object]]:
    """Yield the header of `metadata.tsv`, then one row for each vector."""
    header: list[object] = list(_METADATA_COLUMNS)
    try:
        get_word_features = functools.cache(functools.partial(compute_word_features, load_wordnet()))
    except HfLrcError as error:
        log.warning("Omitted the polysemy, frequency and register columns from %s. %s", _METADATA_FILE, error)
        get_word_features = None
    else:
        header += [f"{side}_{name}" for side in ("source", "target") for name in WordFeatures._fields]
    yield header
    for (source, target), label in zip(get_pairs(rows), rows["label"], strict=True):
        row: list[object] = [f"{source} / {target}", source, target, label]
        if get_word_features:
            row += [*get_word_features(source), *get_word_features(target)]
        yield row


def _format_tsv_line(row: Iterable[object]) -> str:
    """Collapse whitespace in each cell, because the Embedding Projector cannot parse a quoted tab or line break."""
    cells = [" ".join(str(cell).split()) for cell in row]
    return "\t".join(map(escape_formula, cells)) + "\n"
