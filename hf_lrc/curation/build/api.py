"""The `build_hierarchy` function: arranges a flat list of terms in a tree, or converts a reviewed result."""

import logging
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from hf_lrc.curation.build.rows import ROOT_NOTE, predict_rows
from hf_lrc.curation.build.term_input import read_terms_or_rows
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput
from hf_lrc.inference.model_selection import load_predictor_for_language
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.retrieval.sentence_encoder import EncoderSource, load_sentence_encoder
from hf_lrc.tables.raw_table import ReadOptions, TableReadKeywords
from hf_lrc.tables.term_table import Term
from hf_lrc.text.language_detection import detect_language, estimate_language
from hf_lrc.text.language_tags import check_language_tag, normalize_language_tag
from hf_lrc.utils.atomic_write import write_text
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.vocabulary.export import DEFAULT_BASE_IRI, check_base_iri, check_path_terms, serialize_paths, serialize_skos
from hf_lrc.vocabulary.source import list_input_files
from hf_lrc.vocabulary.term_rows import TermRow, arrange_rows, build_vocabulary

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)

COLUMNS = TermRow._fields
SKOS_EXTENSION = ".ttl"
PATHS_EXTENSION = ".txt"
UNCERTAIN_SCORE = 0.5


@apply_runtime_options
def build_hierarchy(
    terms: str | os.PathLike[str] | Iterable[object],
    output: str | os.PathLike[str] | None = None,
    *,
    root: str | None = None,
    overwrite: bool = False,
    base_iri: str = DEFAULT_BASE_IRI,
    model: "str | os.PathLike[str] | LexicalRelationPipeline | Predictor | None" = None,
    language: str | None = None,
    encoder: "EncoderSource | None" = None,
    device: "DeviceName | None" = None,
    cache: bool = True,
    **read_options: Unpack[TableReadKeywords],
) -> list[dict[str, Any]]:
    """Arrange a flat list of terms in a hierarchy, and merge its synonyms.

    Args:
        terms: A file of terms, a data frame, or a list of terms or of (term, definition) pairs. A result of this
            function, as a table or as rows, is converted to `output` with its reviewer's changes, and no model runs.
        output: The path of a table, of SKOS (`.ttl`), of a list of paths (`.txt`) or of a review page (`.html`), or
            `-` for a table on stdout.
        root: The term that all others are under. It is added if it is not in `terms`. By default the result is a
            forest, in which a term without a good parent is a top concept.
        overwrite: Replace `output` even if it is not an unchanged output of `build`.
        base_iri: The prefix of the concept IRIs in SKOS. It ends in `/` or `#`.
        model: The relation model: a name, a directory, a Hub id or a pipeline. By default the pretrained model for
            the language.
        language: The language tag. By default detected from the terms.
        encoder: The directory or Hub id of a sentence encoder, instead of the default one.
        device: The device to load models on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        cache: Read and write the disk cache of embeddings and predictions.
        **read_options: `columns`, `encoding`, `delimiter`, `header` and `sheet`. See `ReadOptions`.

    Returns:
        One dict for each term, in depth-first order, with the keys `term`, `parent` (empty for a top concept), `score`
        (the probability that the row is correct), `path`, `synonym_of` (the preferred term, if `term` is an
        alternative label), `definition`, `note` and `accept` (empty, for the reviewer).

    Raises:
        InputError: If an input or an option is invalid, or there are no terms or more than 20,000.
        ModelError: If the model or the encoder cannot be loaded.
        WriteError: If `output` cannot be written.

    Example:
        >>> rows = build_hierarchy(["green tea", "drink", "tea", "coffee"], language="en")
        >>> [row["path"] for row in rows]
        ['drink', 'drink > coffee', 'drink > tea', 'drink > tea > green tea']
    """
    check_language_tag(language)
    check_base_iri(base_iri)
    input_paths = [*list_input_files(terms), *list_local_model_files(model)]
    review_output = ReviewOutput("build", output, overwrite, input_paths, [SKOS_EXTENSION])
    input_terms, rows = read_terms_or_rows(terms, ReadOptions(**read_options), root)
    texts = [term.text for term in input_terms] + [row.term for row in rows]
    review_output.check_row_count(len(texts))
    if review_output.extension == PATHS_EXTENSION:
        check_path_terms(texts)

    if input_terms:
        rows = arrange_rows(_build_rows(input_terms, root is not None, model, language, encoder))
    _log_summary(rows)
    if review_output.extension == SKOS_EXTENSION:
        vocabulary = build_vocabulary(rows, _get_label_language(texts, language))
        with review_output.record_writes():
            write_text(str(output), serialize_skos(vocabulary, base_iri))
    elif review_output.extension == PATHS_EXTENSION:
        if any(row.synonym_of for row in rows):
            log.warning(
                "A list of paths has no alternative labels, so each synonym is a sibling of its preferred term."
            )
        with review_output.record_writes():
            write_text(str(output), serialize_paths(rows))
    else:
        review_output.write_rows(COLUMNS, [row._asdict() for row in rows], [ReviewedInput(build_vocabulary(rows))])
    return [row._asdict() for row in rows]


def _build_rows(
    terms: Sequence[Term], has_root: bool, model: object, language: str | None, encoder: "EncoderSource | None"
) -> list[TermRow]:
    """Return a row for each of `terms`, whose first is the root if `has_root` is true."""
    valid_terms = [term for term in terms if not term.error_message]
    if len(valid_terms) > 1:
        texts = [term.text for term in valid_terms]
        predictor = load_predictor_for_language(model, texts, language, encoder)
        language = detect_language(texts, language, fallback="en")
        rows = predict_rows(valid_terms, has_root, predictor, load_sentence_encoder(encoder, language), language)
    else:
        note = ROOT_NOTE if has_root else "the only term"
        rows = [TermRow(term.text, score=1.0, definition=term.definition, note=note) for term in valid_terms]
    root = terms[0].text if has_root else ""
    for text, definition, error_message in terms:
        if error_message:
            rows.append(TermRow(text, root, definition=definition, note=error_message))
    return rows


def _get_label_language(texts: Sequence[str], language: str | None) -> str:
    """Return the language tag for labels in SKOS, or "" if it is neither given nor detected with confidence."""
    if language:
        return normalize_language_tag(language)
    estimate = estimate_language(texts)
    return estimate.language if estimate.is_confident else ""


def _log_summary(rows: Sequence[TermRow]) -> None:
    synonym_count = sum(bool(row.synonym_of) for row in rows)
    top_count = sum(not row.parent and not row.synonym_of for row in rows)
    uncertain_count = sum(row.score is not None and row.score < UNCERTAIN_SCORE and not row.accept for row in rows)
    log.info(
        "Concepts: %d, of which %d at the top. Synonyms: %d. Rows to review, with a score below %s: %d.",
        len(rows) - synonym_count,
        top_count,
        synonym_count,
        UNCERTAIN_SCORE,
        uncertain_count,
    )
