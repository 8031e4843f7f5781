"""The `place` function: ranks the parents of new terms, and reports the terms that already exist."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from hf_lrc.curation.place.existing_terms import ExistingTerm, find_existing_terms
from hf_lrc.curation.place.parent_ranker import ParentRanker, Ranking
from hf_lrc.curation.place.query import PlacementQuery
from hf_lrc.curation.place.rescoring import compute_rarity, rank_new_terms
from hf_lrc.curation.relation_scorer import RelationScorer
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput
from hf_lrc.curation.term_lists import check_top_k
from hf_lrc.errors import InputError
from hf_lrc.inference.model_selection import load_predictor_for_language
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.retrieval.sentence_encoder import EncoderSource
from hf_lrc.tables.column_detection import Columns
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.tables.term_table import Term, read_terms
from hf_lrc.text.language_tags import check_language_tag
from hf_lrc.text.spelling import strip_qualifier
from hf_lrc.text.words import list_lemmas
from hf_lrc.utils.option_names import use_option_prefix
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.vocabulary.loading import check_relation_name, load_vocabulary
from hf_lrc.vocabulary.source import list_input_files
from hf_lrc.vocabulary.types import Vocabulary

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

COLUMNS = ("term", "rank", "parent", "parent_id", "path", "score", "note", "accept")
POOR_FIT_NOTE = "nothing fits well"
RARE_TERM_NOTE = "a rare term, which the models may not know: add a definition"
_MIN_GOOD_FIT_PROBABILITY = 0.25
# The rarity of a word that occurs once in ten million words.
_MIN_NOTED_RARITY = 1 / 3


class PlaceReadKeywords(ReadKeywords, total=False):
    """The reading options of `vocabulary`, and with the prefix `input_` those of `terms`."""

    input_columns: Columns
    input_encoding: str | None
    input_delimiter: str | None
    input_header: bool | None
    input_sheet: str | None


@apply_runtime_options
def place(
    vocabulary: str | os.PathLike[str] | Vocabulary | Iterable[object],
    terms: str | os.PathLike[str] | Iterable[object],
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    top_k: int = 5,
    model: "str | os.PathLike[str] | LexicalRelationPipeline | Predictor | None" = None,
    language: str | None = None,
    encoder: "EncoderSource | None" = None,
    stated: str | None = None,
    device: "DeviceName | None" = None,
    cache: bool = True,
    **read_options: Unpack[PlaceReadKeywords],
) -> list[dict[str, Any]]:
    """Rank the most probable parents of new terms in a vocabulary.

    Args:
        vocabulary: A `Vocabulary`, or any source that `read_vocabulary` accepts. It must have a hierarchy.
        terms: A file of terms, a data frame, or a list of terms or of (term, definition) pairs.
        output: A table to write, an `.html` file for the review page, or `-` for stdout.
        overwrite: Replace `output` even if it is not an unchanged output of `place`.
        top_k: The number of parents to return for each term.
        model: The relation model that rescores the parents and detects synonyms: a name, a directory, a Hub id or
            a pipeline. By default the pretrained model for the language.
        language: The language tag. By default the vocabulary's language, or else detected from its labels.
        encoder: The directory or Hub id of a sentence encoder, instead of the default one.
        stated: The relation of every row, such as `broader`, if `vocabulary` is a table of pairs.
        device: The device to load models on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        cache: Read and write the disk cache of embeddings and predictions.
        **read_options: `columns`, `encoding`, `delimiter`, `header`, `sheet`, `form` and `path_separator` apply to
            `vocabulary`. `input_columns`, `input_encoding`, `input_delimiter`, `input_header` and `input_sheet`
            apply to `terms`. See `ReadOptions`.

    Returns:
        One dict for each term and parent, with the keys `term`, `rank` (from 1), `parent`, `parent_id`, `path`,
        `score` (a probability), `note` and `accept` (empty, for the reviewer). An invalid term gets one row with no
        parent, and its error in `note`.

    Raises:
        InputError: If an input or an option is invalid, or the vocabulary has no hierarchy.
        ModelError: If the model or the encoder cannot be loaded.
        WriteError: If `output` cannot be written.

    Example:
        >>> rows = place("examples/shop.txt", ["espresso machines"], top_k=1)
        >>> rows[0]["parent"]
        'Kitchen appliances'
    """
    keywords: dict[str, Any] = dict(read_options)
    term_options = ReadOptions.pop_from(keywords, "input_")
    vocabulary_options = ReadOptions(**keywords)
    check_top_k(top_k)
    check_language_tag(language)
    input_paths = [*list_input_files(vocabulary), *list_input_files(terms), *list_local_model_files(model)]
    review_output = ReviewOutput("place", output, overwrite, reads=[*input_paths, *list_local_model_files(encoder)])

    with use_option_prefix("input"):
        new_terms = read_terms(terms, term_options)
    review_output.check_row_count(top_k * len(new_terms))
    check_relation_name(stated)
    source = vocabulary
    vocabulary = load_vocabulary(source, vocabulary_options, language, stated)
    if not any(vocabulary.hierarchy.parents.values()):
        raise InputError(
            f"Expected a hierarchy to place terms in, but no concept has a parent. {vocabulary.format_summary()} "
            "To find parents in a flat list, use `hf-lrc suggest TERMS --among LIST --relation hypernym`."
        )

    predictor = load_predictor_for_language(model, list(vocabulary.names.values()), vocabulary.language, encoder)
    cell_rows = _place_terms(new_terms, ParentRanker(vocabulary, encoder=encoder), predictor, top_k)
    rows = [dict(zip(COLUMNS, cells, strict=True)) for cells in cell_rows]
    review_output.write_rows(COLUMNS, rows, [ReviewedInput(vocabulary, source, vocabulary_options, language, stated)])
    return rows


def describe_poor_fit(query: PlacementQuery, ranking: Ranking, language: str) -> str:
    """Return the note for a term whose best parent is doubtful, or ""."""
    best_probability = ranking.parents[0][1] if ranking.parents else 0.0
    if best_probability < max(_MIN_GOOD_FIT_PROBABILITY, ranking.none_probability):
        return POOR_FIT_NOTE if query.definition else f"{POOR_FIT_NOTE}: add a definition"
    # The word lists of other languages lack most compounds, which are familiar to the models.
    if query.definition or language != "en":
        return ""
    lemmatized_name = " ".join(list_lemmas(strip_qualifier(query.name), language))
    rarity = min(compute_rarity(name, language) for name in (query.name, lemmatized_name))
    return RARE_TERM_NOTE if rarity >= _MIN_NOTED_RARITY else ""


def _place_terms(terms: list[Term], ranker: ParentRanker, predictor: Predictor, top_k: int) -> list[tuple[object, ...]]:
    """Return the output rows, with their cells in the order of `COLUMNS`."""
    vocabulary = ranker.vocabulary
    valid_terms = [term for term in terms if not term.error_message]
    existing_terms = find_existing_terms(list(dict.fromkeys(term.text for term in valid_terms)), ranker, predictor)
    queries = {}
    for term in valid_terms:
        concept_indices = existing_terms.get(term.text, ExistingTerm()).concept_indices
        queries[term] = PlacementQuery(term.text, term.definition, excluded_subtrees=concept_indices)
    scorer = RelationScorer(predictor, ranker.similarity_index.names)
    rankings = dict(zip(queries, rank_new_terms(list(queries.values()), ranker, scorer, top_k), strict=True))

    rows: list[tuple[object, ...]] = []
    for term in terms:
        parents = rankings[term].parents if term in rankings else []
        note = (
            term.error_message
            or existing_terms.get(term.text, ExistingTerm()).note
            or describe_poor_fit(queries[term], rankings[term], ranker.language)
        )
        for rank, (parent_id, probability) in enumerate(parents, start=1):
            parent_name, parent_path = vocabulary.names[parent_id], vocabulary.path(parent_id)
            rows.append((term.text, rank, parent_name, parent_id, parent_path, round(probability, 4), note, ""))
        if not parents:
            rows.append((term.text, None, None, None, None, None, note, ""))
    return rows
