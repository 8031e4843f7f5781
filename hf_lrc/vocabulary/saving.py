"""Writes an edited vocabulary in its own format, after verifying the result by reading it back."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor import list_edited_rows
from hf_lrc.tables.text_file import TextFile, get_extension
from hf_lrc.tables.writers import check_table_output, write_table
from hf_lrc.utils.atomic_write import PathLike, atomic_write, check_output_paths, write_text
from hf_lrc.utils.compression import open_bytes
from hf_lrc.vocabulary.edits import Edits, apply_edits
from hf_lrc.vocabulary.formats.base import SPARQL_UPDATE_EXTENSION, VocabularyFormat
from hf_lrc.vocabulary.formats.table.base import TableFormat
from hf_lrc.vocabulary.source import VocabularyInput, VocabularySource, is_directory, list_input_files
from hf_lrc.vocabulary.types import Vocabulary


def list_output_files(source: VocabularyInput, output: PathLike) -> list[Path]:
    """Return the files that saving `source` to `output` writes: one per file of a directory."""
    input_files = list_input_files(source)
    if is_directory(source) and get_extension(output) != SPARQL_UPDATE_EXTENSION:
        return [Path(output) / path.relative_to(str(source)) for path in input_files]
    return [Path(output)]


def check_output_path(source: VocabularyInput, output: PathLike, other_inputs: list[object]) -> None:
    """Raise `InputError` if `output` is an input or has the extension of another format, or cannot be written."""
    if str(output) == "-" or (isinstance(source, str) and source == "-"):
        raise InputError("Expected the vocabulary and its --output to be files, but got -. Name a file.")
    input_files = list_input_files(source)
    if not input_files:
        check_table_output(output, other_inputs)
        return
    if is_directory(source) and Path(output).resolve().is_relative_to(Path(str(source)).resolve()):
        raise InputError(f"The output {output} is inside the vocabulary's directory. Choose another directory.")
    check_output_paths(reads=[*input_files, *other_inputs], writes=list_output_files(source, output))
    if not is_directory(source) and get_extension(output) not in (
        get_extension(input_files[0]),
        SPARQL_UPDATE_EXTENSION,
    ):
        raise InputError(
            f"The new vocabulary has the format of {source}, so expected an output ending in "
            f"{get_extension(input_files[0])!r}, but got {output}."
        )


def save_vocabulary(
    vocabulary_format: VocabularyFormat, vocabulary: Vocabulary, edits: Edits, output: PathLike
) -> None:
    """Write `vocabulary`, as read by `vocabulary_format`, to `output` with `edits` applied.

    Raises:
        InputError: If the file cannot represent the edits. Nothing is written in that case.
    """
    source = vocabulary_format.source
    if get_extension(output) == SPARQL_UPDATE_EXTENSION:
        write_text(output, vocabulary_format.export_sparql_update(vocabulary, edits))
    elif not source.files and isinstance(vocabulary_format, TableFormat):
        rows = list_edited_rows(source.table, vocabulary_format.plan_cell_edits(vocabulary, edits))
        write_table(output, source.table.column_names or vocabulary_format.get_default_header(vocabulary), rows)
    elif edits == Edits():
        _write_files(source.files, [None] * len(source.files), list_output_files(source.name, output))
    else:
        contents = vocabulary_format.edit(vocabulary, edits)
        with tempfile.TemporaryDirectory() as directory:
            draft_path = Path(directory) / f"draft{source.extension}"
            _write_files(source.files, contents, list_output_files(source.name, draft_path))
            _verify_draft(draft_path, vocabulary_format, apply_edits(vocabulary, edits))
        _write_files(source.files, contents, list_output_files(source.name, output))


def _write_files(files: list[TextFile], contents: list[bytes | None], output_paths: list[Path]) -> None:
    """Write all files or none. A content of None copies the input file."""
    with ExitStack() as stack:
        for file, content, output_path in zip(files, contents, output_paths, strict=True):
            temporary_path = stack.enter_context(atomic_write(output_path))
            if content is None and output_path.suffix == file.path.suffix:
                shutil.copyfile(file.path, temporary_path)
                continue
            if content is None:  # only the compression differs
                with open_bytes(file.path) as stream:
                    content = stream.read()
            with open_bytes(temporary_path, "wb") as stream:
                stream.write(content)


def _verify_draft(draft_path: Path, original_format: VocabularyFormat, expected: Vocabulary) -> None:
    expected_statements = Counter(_iter_statements(expected))
    try:
        source = VocabularySource(draft_path, original_format.get_reread_options(), original_format.source.relation)
        actual = type(original_format)(source).read().with_language(expected.language)
    except InputError as error:
        if expected_statements:
            raise InputError(f"With these changes the file could not be read: {error}") from None
        return
    actual_statements = Counter(_iter_statements(actual))
    differences = [f"lose {statement}" for statement in expected_statements - actual_statements]
    differences += [f"gain {statement}" for statement in actual_statements - expected_statements]
    if differences:
        raise InputError(
            f"The file's format cannot represent these changes: it would {differences[0]}. "
            "Clear `accept` in that row, and make the change by hand."
        )


def _iter_statements(vocabulary: Vocabulary) -> Iterator[str]:
    """Describe all that `vocabulary` asserts. Where a move changes ids, concepts are identified by their paths."""
    if vocabulary.pairs or vocabulary.rules:
        for link in vocabulary.links:
            if vocabulary.pairs or link.one_way:
                yield f"the link from {link.source!r} to {link.target!r}"
            else:
                yield f"the synonyms {sorted((link.source, link.target))}"
        return
    keys = {id: vocabulary.path(id) for id in vocabulary.names} if vocabulary.traits.has_single_parent else {}
    for id, concept in vocabulary.concepts.items():
        if not concept.labels:
            continue
        name = repr(keys.get(id) or f"{vocabulary.names.get(id, concept.labels[0].text)} ({id})")
        yield f"the {'retired ' if concept.deprecated else ''}concept {name}"
        selected_labels = concept.get_labels(vocabulary.language)
        for text in {label.text for label in selected_labels}:
            yield f"the label {text!r} of {name}"
        for label in set(concept.labels).difference(selected_labels):
            yield f"the {label.language} label {label.text!r} of {name}"
        for definition in concept.definitions.values():
            yield f"the definition {definition[:200]!r} of {name}"
        for parent in concept.parents:
            yield f"the link from {name} to {keys.get(parent) or vocabulary.names.get(parent, parent)!r}"
