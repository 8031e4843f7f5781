"""The `match_vocabularies` function."""

import logging
import os
from collections import Counter
from typing import TYPE_CHECKING, Any, Unpack

from hf_lrc.curation.match.export import TURTLE_EXTENSION, export_mappings, is_export_path
from hf_lrc.curation.match.inputs import MatchReadKeywords, read_match_input, read_target, resolve_languages
from hf_lrc.curation.match.mappings import Mapping, Namespaces
from hf_lrc.curation.match.network import load_weights
from hf_lrc.curation.match.relation_features import REQUIRED_RELATIONS
from hf_lrc.curation.match.rows import COLUMNS, build_rows
from hf_lrc.curation.match.scoring import retrieve_candidates
from hf_lrc.curation.match.selection import DEFAULT_THRESHOLD, select_pairs
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput
from hf_lrc.curation.term_lists import check_threshold, check_top_k
from hf_lrc.inference.model_selection import get_default_model_name, load_predictor_for_language
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.retrieval.sentence_encoder import EncoderSource
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.vocabulary.loading import check_relation_name
from hf_lrc.vocabulary.source import VocabularyInput, list_input_files
from hf_lrc.vocabulary.types import Vocabulary

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)


@apply_runtime_options
def match_vocabularies(
    source: "VocabularyInput | Vocabulary",
    target: "VocabularyInput | Vocabulary",
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    top_k: int = 1,
    threshold: float = DEFAULT_THRESHOLD,
    model: "str | os.PathLike[str] | LexicalRelationPipeline | Predictor | None" = None,
    encoder: "EncoderSource | None" = None,
    language: str | None = None,
    target_language: str | None = None,
    stated: str | None = None,
    target_stated: str | None = None,
    source_namespace: str | None = None,
    target_namespace: str | None = None,
    device: "DeviceName | None" = None,
    cache: bool = True,
    **read_options: Unpack[MatchReadKeywords],
) -> list[dict[str, Any]]:
    """Map each concept of one vocabulary to an equivalent, broader or narrower concept of another.

    Args:
        source: The vocabulary to map from: a `Vocabulary`, any source that `read_vocabulary` accepts, or a flat list.
        target: The vocabulary to map to, in any of the same forms.
        output: A table, `NAME.html` for the review page, `NAME.sssom.tsv` for SSSOM, `NAME.ttl` for SKOS triples, or
            `-` for stdout.
        overwrite: Replace `output` even if it is not an unchanged output of `match`.
        top_k: The maximum number of rows for one source concept.
        threshold: The minimum confidence of a row. With 0, every source concept has a row.
        model: The relation model: a name, a directory, a Hub id or a pipeline. By default `base` if both vocabularies
            are in English, otherwise `multilingual`.
        encoder: The directory or Hub id of a sentence encoder, instead of the default one.
        language: The language of the source's names. Labels in other languages are matched too.
        target_language: The language of the target's names. By default the source's if the target has it.
        stated: The relation of every row, such as `broader`, if `source` is a table of pairs.
        target_stated: The same as `stated`, for `target`.
        source_namespace: The IRI that precedes the source's ids in SSSOM and Turtle, if they are not IRIs.
        target_namespace: The same as `source_namespace`, for `target`.
        device: The device to load models on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        cache: Read and write the disk cache of embeddings and predictions.
        **read_options: The fields of `ReadOptions` apply to `source`, and with the prefix `target_` to `target`.

    Returns:
        One dict for each source concept and selected target, with the keys `subject_id`, `subject_label`,
        `predicate_id`, `object_id`, `object_label`, `mapping_justification`, `confidence` (a probability), `rank`
        (from 1), `subject_path`, `object_path`, `note` and `accept` (empty, for the reviewer). With
        `skos:broadMatch`, the object is the broader concept.

    Raises:
        InputError: If an input or an option is invalid, or a vocabulary has no concepts.
        ModelError: If the model or the encoder cannot be loaded.
        WriteError: If `output` cannot be written.

    Example:
        >>> rows = match_vocabularies(["Furniture > Couches"], ["Furniture > Sofas", "Furniture > Tables"])
        >>> [(row["subject_label"], row["object_label"]) for row in rows]
        [('Furniture', 'Furniture'), ('Couches', 'Sofas')]
    """
    keywords: dict[str, Any] = dict(read_options)
    target_options = ReadOptions.pop_from(keywords, "target_")
    source_options = ReadOptions(**keywords)
    namespaces = Namespaces(source_namespace, target_namespace)
    namespaces.check_values()
    check_top_k(top_k)
    check_threshold(threshold)
    check_relation_name(stated)
    check_relation_name(target_stated)
    input_paths = [*list_input_files(source), *list_input_files(target), *list_local_model_files(model)]
    review_output = ReviewOutput("match", output, overwrite, input_paths, other_extensions=[TURTLE_EXTENSION])

    source_vocabulary = read_match_input(source, "source", source_options, language, stated).vocabulary
    target_vocabulary = read_target(target, target_options, target_language, target_stated, source_vocabulary)
    if threshold == 0:  # otherwise the row count is not known yet
        review_output.check_row_count(top_k * len(source_vocabulary.names))
    languages = resolve_languages(source_vocabulary, target_vocabulary)
    if model is None:
        model_name = get_default_model_name(languages.model)
        log.info("Matching %s to %s with the model %s.", languages.source, languages.target, model_name)
    predictor = load_predictor_for_language(model or get_default_model_name(languages.model), [], languages.model)

    scorer = retrieve_candidates(source_vocabulary, target_vocabulary, languages, encoder)
    scorer.run_stages(load_weights(), predictor if _has_required_relations(predictor) else None)
    rows = build_rows(scorer, select_pairs(scorer.pairs, scorer.probabilities, top_k, threshold))
    if output is not None and is_export_path(output):
        with review_output.record_writes():
            export_mappings(output, [Mapping(*(row[name] for name in Mapping._fields)) for row in rows], namespaces)
    else:
        inputs = [
            ReviewedInput(source_vocabulary, source, source_options, language, stated),
            ReviewedInput(target_vocabulary, target, target_options, target_language, target_stated),
        ]
        review_output.write_rows(COLUMNS, rows, inputs)
    _log_summary(rows, len(source_vocabulary.names))
    return rows


def _has_required_relations(predictor: Predictor) -> bool:
    missing_relations = [relation for relation in REQUIRED_RELATIONS if relation not in predictor.label_relations]
    if missing_relations:
        log.warning("The model has no label for %s, so match does not use it.", " or ".join(missing_relations))
    return not missing_relations


def _log_summary(rows: list[dict[str, Any]], source_count: int) -> None:
    counts = Counter(row["predicate_id"] for row in rows if row["rank"] == 1)
    details = ", ".join(f"{count:,} {predicate}" for predicate, count in counts.most_common())
    summary = f"Mapped {counts.total():,} of {source_count:,} source concepts" + (f": {details}." if details else ".")
    hint = " --threshold 0 lists the best candidate of the others." if counts.total() < source_count else ""
    log.info("%s%s", summary, hint)
