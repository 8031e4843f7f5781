"""Prediction for each row of a table file."""

import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Unpack

from tqdm.auto import tqdm

from hf_lrc.inference.model_selection import load_predictor_for_terms
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.tables.pair_table import PairRow, PairTable
from hf_lrc.tables.raw_table import ReadOptions, TableReadKeywords
from hf_lrc.tables.writers import check_table_output, make_unique_name, write_table
from hf_lrc.utils.overwrite import OverwriteGuard
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)

_ROWS_PER_CHUNK = 16_384
_LANGUAGE_SAMPLE_SIZE = 250
_PREDICTION_COLUMN_TYPES = {
    "label": "string",
    "score": "float64",
    "entailment": "float64",
    "runner_up": "string",
    "runner_up_score": "float64",
    "problem": "string",
}


@apply_runtime_options
def predict_file(
    input: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    model: "str | os.PathLike[str] | LexicalRelationPipeline | None" = None,
    language: str | None = None,
    device: "DeviceName | None" = None,
    **read_options: Unpack[TableReadKeywords],
) -> dict[str, int]:
    """Write a copy of a table of pairs with prediction columns appended.

    The columns are `label`, `score`, `entailment` (for a graded model), `runner_up`, `runner_up_score` and `problem`.
    A row that cannot be scored is kept, with the error message in `problem`.

    Args:
        input: The table to read, or `-` for standard input.
        output: The file to write. Its extension selects the format. Defaults to standard output.
        overwrite: Replace `output` even if it is not an unchanged output of `predict`.
        model: A model directory, a Hub id, the name of a pretrained model, or a pipeline. Defaults to the pretrained
            model for `language`.
        language: The language of the terms. By default, it is detected.
        device: The device to load the model on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        **read_options: How to read the file. See `ReadOptions`.

    Returns:
        The total number of `rows`, and the number of `unscored` rows.

    Raises:
        InputError: If `input` cannot be read, `output` must not be replaced, or the language cannot be detected.
        ModelError: If the model cannot be loaded.
        WriteError: If `output` cannot be written.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("pairs.csv").write_text("source,target\\ndog,animal\\nhot,cold\\n")
        >>> predict_file("pairs.csv", "predictions.csv", model="base")
        {'rows': 2, 'unscored': 0}
    """
    output = output or "-"
    check_table_output(output, [input, *list_local_model_files(model)])
    overwrite_guard = OverwriteGuard("predict", [output], overwrite)
    table = PairTable(input, ReadOptions(**read_options), preserves_rows=True)
    check_table_output(output, rows=table.row_count)
    predictor = load_predictor_for_terms(model, _sample_terms(table), language)

    raw_table = table.headered_table.raw_table
    column_names = list(table.names)
    column_types = {field.name: field.type for field in raw_table.schema or ()}
    for name, column_type in _PREDICTION_COLUMN_TYPES.items():
        if name == "entailment" and predictor.model.grade is None:
            continue
        output_name = _make_output_column_name(name, column_names)
        column_names.append(output_name)
        column_types[output_name] = column_type
    unscored_count = 0

    def iter_output_rows() -> Iterator[list[object]]:
        nonlocal unscored_count
        rows = iter(table)
        with tqdm(total=table.row_count, unit="row", delay=2, leave=False, disable=None) as progress_bar:
            while chunk := list(itertools.islice(rows, _ROWS_PER_CHUNK)):
                for output_row in _predict_rows(predictor, chunk):
                    if output_row[-1] is not None:  # the `problem` column
                        unscored_count += 1
                    yield output_row
                progress_bar.update(len(chunk))

    with overwrite_guard.record_writes():
        write_table(output, column_names, iter_output_rows(), column_types, raw_table.delimiter)
    if unscored_count:
        log.warning(
            "%d of %d rows could not be scored. See the column %s for the reasons.",
            unscored_count,
            table.row_count,
            column_names[-1],
        )
    return {"rows": table.row_count, "unscored": unscored_count}


def _sample_terms(table: PairTable) -> list[str]:
    """Return the terms of evenly spaced rows of the first chunk, for language detection."""
    step = 1 + min(table.row_count, _ROWS_PER_CHUNK) // _LANGUAGE_SAMPLE_SIZE
    terms = []
    for row in itertools.islice(table, 0, _ROWS_PER_CHUNK, step):
        terms += [row.fields["source"], row.fields["target"]]
    return terms


def _make_output_column_name(name: str, existing_names: Sequence[str]) -> str:
    """Return `name`, with the prefix `predicted_` if the table already has such a column."""
    if make_unique_name(name, existing_names) == name:
        return name
    return make_unique_name(f"predicted_{name}", existing_names)


def _predict_rows(predictor: Predictor, rows: Sequence[PairRow]) -> Iterator[list[object]]:
    """Yield the cells of each row, followed by its prediction cells."""
    batch = predictor.score_pairs([(row.fields["source"], row.fields["target"]) for row in rows], progress=True)
    entailment_scores = None if batch.grades is None else batch.grades.tolist()
    top_labels = predictor.get_top_labels(batch, 2)
    for row_index, row in enumerate(rows):
        (label, score), (runner_up, runner_up_score) = top_labels[row_index]
        cells: list[object] = [label, round(score, 4)]
        if entailment_scores is not None:
            cells.append(round(entailment_scores[row_index], 3))
        cells += [runner_up, round(runner_up_score, 4)]
        if error_message := row.error_message or batch.errors.get(row_index):
            empty_cells = [None] * len(cells)
            yield [*row.cells, *empty_cells, error_message]
        else:
            yield [*row.cells, *cells, None]
