"""The `suggest` function: finds related terms for a term list or a vocabulary, and search rules for a query log."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput
from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.query_log import read_query_log
from hf_lrc.curation.suggest.query_rules import QueryRuleFinder
from hf_lrc.curation.suggest.rows import (
    COLUMNS,
    EXPANSION_LABEL,
    QUERY_COLUMNS,
    Row,
    build_query_rows,
    build_term_rows,
    format_query_rules,
    format_term_rules,
)
from hf_lrc.curation.suggest.scoring import CandidateScorer
from hf_lrc.curation.suggest.search import find_related_terms
from hf_lrc.curation.suggest.word_list import load_word_list
from hf_lrc.curation.term_lists import check_threshold, check_top_k, read_terms_or_vocabulary
from hf_lrc.errors import InputError
from hf_lrc.inference.model_selection import load_predictor_for_language
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.loading import list_local_model_files
from hf_lrc.relations import get_canonical_relation
from hf_lrc.retrieval.sentence_encoder import EncoderSource, load_sentence_encoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.tables.column_detection import Columns
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.tables.term_table import Term, collect_unique_terms, parse_term
from hf_lrc.tables.text_file import get_extension
from hf_lrc.text.language_detection import detect_language
from hf_lrc.text.language_tags import check_language_tag
from hf_lrc.text.normalization import check_term
from hf_lrc.text.variants import VariantIndex, VariantKind
from hf_lrc.utils.atomic_write import write_text
from hf_lrc.utils.option_names import use_option_prefix
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.vocabulary.source import KNOWN_EXTENSIONS, list_input_files
from hf_lrc.vocabulary.types import Vocabulary

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)

# A user who looks up one term reads every result, so recall matters more than precision.
_SINGLE_TERM_THRESHOLD = 0.05
_RULES_EXTENSION = ".txt"


class SuggestReadKeywords(ReadKeywords, total=False):
    """The reading options of `terms`, and with the prefix `among_` those of `among`."""

    among_columns: Columns
    among_encoding: str | None
    among_delimiter: str | None
    among_header: bool | None
    among_sheet: str | None
    among_form: str | None
    among_path_separator: str | None


@dataclass(frozen=True)
class _SearchSettings:
    """The options of `suggest` that apply to both terms and queries. `language` is the user's or a vocabulary's."""

    relation: str
    top_k: int
    threshold: float | None
    model: object
    language: str | None
    encoder: "EncoderSource | None"
    writes_rules: bool


@apply_runtime_options
def suggest(
    terms: str | os.PathLike[str] | Vocabulary | Iterable[object],
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    queries: bool = False,
    among: str | os.PathLike[str] | Vocabulary | Iterable[object] | None = None,
    relation: str = "synonym",
    top_k: int = 5,
    threshold: float | None = None,
    model: "str | os.PathLike[str] | LexicalRelationPipeline | Predictor | None" = None,
    language: str | None = None,
    encoder: "EncoderSource | None" = None,
    device: "DeviceName | None" = None,
    cache: bool = True,
    **read_options: Unpack[SuggestReadKeywords],
) -> list[dict[str, Any]]:
    """Find the synonyms, or other related terms, of each term. Links that a vocabulary already has are omitted.

    Args:
        terms: One term, a list, a data frame, a file of terms, or a vocabulary. With `queries`, a query log: a file, a
            data frame, a list of queries or of (query, count) pairs, or a mapping from query to count.
        output: The path of a table to write, `-` for stdout, an `.html` path for the review page, or a `.txt` path
            for Solr synonym rules.
        overwrite: Replace `output` even if it is not an unchanged output of `suggest`.
        queries: Find rules for the words and phrases inside the queries: synonyms, compounds, abbreviations and typos,
            or one-way expansions if `relation` is `hypernym`.
        among: The terms to search: a list, a data frame, a file of terms, or a vocabulary. By default `terms`, or
            15,000 common English words if there is only one term.
        relation: What the target is to the source: any of the model's labels.
        top_k: The maximum number of results for each term.
        threshold: The minimum score, from 0 to 1. By default a high value that is fitted for each relation, or 0.05
            for a table of results from the common English words.
        model: The relation model: a name, a directory, a Hub id or a pipeline. By default the pretrained model for
            the language.
        language: The language tag. By default a vocabulary's language, or else detected from the terms.
        encoder: The directory or Hub id of a sentence encoder, instead of the default one.
        device: The device to load models on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        cache: Read and write the disk cache of embeddings and predictions.
        **read_options: `columns`, `encoding`, `delimiter`, `header`, `sheet`, `form` and `path_separator` apply to
            `terms`. The same keywords with the prefix `among_`, such as `among_columns`, apply to `among`. See
            `ReadOptions`.

    Returns:
        One dict for each term and result, with the keys `source`, `target`, `rank` (from 1), `label`, `score` (a
        probability), `note` and `accept` (empty, for the reviewer). An invalid term gets one row with no target, and
        its error in `note`. With `queries`, each pair has one row, which also has `example_query` and `query_count`.

    Raises:
        InputError: If an input or an option is invalid, or a single term that is not English has no `among`.
        ModelError: If the model or the encoder cannot be loaded.
        WriteError: If `output` cannot be written.

    Example:
        >>> rows = suggest(["rug", "carpet", "indoor", "outdoor", "red wine", "white wine", "fork", "spoon"])
        >>> [(row["source"], row["target"]) for row in rows]
        [('rug', 'carpet'), ('carpet', 'rug')]
        >>> rows = suggest({"kitchen faucet": 40, "kitchen fuacet": 2}, queries=True)
        >>> [(row["source"], row["target"], row["note"], row["query_count"]) for row in rows]
        [('fuacet', 'faucet', 'a typo', 2)]
    """
    keywords: dict[str, Any] = dict(read_options)
    among_options = ReadOptions.pop_from(keywords, "among_")
    term_options = ReadOptions(**keywords)
    check_top_k(top_k)
    check_language_tag(language)
    if threshold is not None:
        check_threshold(threshold)
    is_literal_term = not queries and _is_literal_term(terms)
    input_paths = [] if is_literal_term else list_input_files(terms)
    input_paths += [*list_input_files(among), *list_local_model_files(model)]
    review_output = ReviewOutput("suggest", output, overwrite, reads=input_paths)

    query_counts = read_query_log(terms, term_options) if queries else {}
    source_input: list[Term] | Vocabulary = []
    if is_literal_term:
        source_input = [parse_term(check_term(terms, "term"))]
    elif not queries:
        source_input = read_terms_or_vocabulary(terms, language, term_options)
    with use_option_prefix("among"):
        target_input = None if among is None else read_terms_or_vocabulary(among, language, among_options)
    reviewed_inputs = [
        ReviewedInput(content, argument, options, language)
        for content, argument, options in ((source_input, terms, term_options), (target_input, among, among_options))
        if isinstance(content, Vocabulary)
    ]
    vocabularies = [reviewed_input.vocabulary for reviewed_input in reviewed_inputs]
    language = language or next(filter(None, (vocabulary.language for vocabulary in vocabularies)), None)
    writes_rules = review_output.extension == _RULES_EXTENSION
    settings = _SearchSettings(relation, top_k, threshold, model, language, encoder, writes_rules)
    targets = None if target_input is None else _get_valid_texts(_list_terms(target_input), "--among")

    if queries:
        rows = _suggest_for_queries(query_counts, targets, settings)
    else:
        source_terms = _list_terms(source_input)
        if threshold == 0:  # otherwise the row count is not known yet
            review_output.check_row_count(top_k * len(source_terms))
        rows = _suggest_for_terms(source_terms, targets, _collect_linked_terms(vocabularies), settings)
    if output is not None and writes_rules:
        with review_output.record_writes():
            write_text(output, format_query_rules(rows) if queries else format_term_rules(rows))
    else:
        review_output.write_rows(QUERY_COLUMNS if queries else COLUMNS, rows, reviewed_inputs)
    return rows


def _suggest_for_terms(
    terms: list[Term], among: list[str] | None, excluded_targets: dict[str, set[str]], settings: _SearchSettings
) -> list[Row]:
    sources = _get_valid_texts(terms, "the terms")
    targets = among or sources
    all_texts = list(dict.fromkeys(sources + targets))
    language = detect_language(all_texts, settings.language, fallback="en")
    uses_word_list = among is None and len(sources) == 1
    if uses_word_list and language != "en":
        raise InputError(
            f"The general word list is English, but the language is {language}. Give terms with --among, "
            "or --language en."
        )

    model_language = language if uses_word_list else settings.language
    predictor = load_predictor_for_language(settings.model, all_texts, model_language, settings.encoder)
    scorer = CandidateScorer(predictor, settings.relation, language)
    if settings.writes_rules and scorer.canonical_relation != "synonym":
        raise InputError(f"A .txt output holds synonym rules, but the relation is {scorer.label}. Write .tsv or .csv.")
    threshold = settings.threshold
    if threshold is None:
        threshold = _SINGLE_TERM_THRESHOLD if uses_word_list and not settings.writes_rules else scorer.default_threshold

    if uses_word_list:
        targets = load_word_list()
        log.info("Searching %s common English words, from WordNet, for %r.", f"{len(targets):,}", sources[0])
        variants = VariantIndex(targets, language).find_variants(sources[0])
        excluded_targets[sources[0]] |= {
            targets[index] for index, kind in variants.items() if kind != VariantKind.ACRONYM
        }
    related_terms = find_related_terms(
        sources,
        TermIndex(targets, load_sentence_encoder(settings.encoder, language)),
        scorer,
        language,
        top_k=settings.top_k,
        threshold=threshold,
        excluded_targets=excluded_targets,
        lists_identical_terms=among is not None,
    )
    log.info(
        "%s of %s terms have a %s that scores %.2f or more. A lower --threshold lists more.",
        f"{sum(map(bool, related_terms.values())):,}",
        f"{len(sources):,}",
        scorer.label,
        threshold,
    )
    return build_term_rows(related_terms, scorer.label, terms)


def _suggest_for_queries(
    query_counts: Mapping[str, int], among: list[str] | None, settings: _SearchSettings
) -> list[Row]:
    relation = get_canonical_relation(str(settings.relation))
    if relation not in ("synonym", "hypernym", "hyponym"):
        raise InputError(
            f"Expected the relation of --queries to be synonym or hypernym, but got {settings.relation!r:.60}."
        )
    texts = list(query_counts)
    language = detect_language(texts, settings.language, fallback="en")
    predictor = load_predictor_for_language(settings.model, texts, settings.language, settings.encoder)
    scorer = CandidateScorer(predictor, "synonym" if relation == "synonym" else "hypernym", language)
    query_index = PhraseIndex(query_counts, language)
    target_index = query_index if among is None else PhraseIndex(dict.fromkeys(among, 1), language)
    rule_finder = QueryRuleFinder(query_index, target_index, load_sentence_encoder(settings.encoder, language))
    if relation == "synonym":
        rules, label = rule_finder.find_synonym_rules(scorer, settings.threshold), scorer.label
    else:
        rules, label = rule_finder.find_expansion_rules(scorer, settings.threshold), EXPANSION_LABEL
    rows = build_query_rows(rules, label, query_index, settings.top_k)
    log.info(
        "Found %s pairs in %s distinct queries. A lower --threshold, such as 0.2, lists more to review.",
        f"{len(rows):,}",
        f"{len(texts):,}",
    )
    return rows


def _is_literal_term(terms: object) -> bool:
    """Return whether `terms` is one term, and not the path of a file that may be missing."""
    if not isinstance(terms, str) or terms == "-":
        return False
    extension = get_extension(Path(terms))
    has_directory_and_extension = Path(terms).name != terms and extension[1:].isalpha()  # unlike AC/DC and node.js
    return not (os.path.lexists(terms) or extension in KNOWN_EXTENSIONS or has_directory_and_extension)


def _list_terms(content: list[Term] | Vocabulary) -> list[Term]:
    if isinstance(content, Vocabulary):
        return collect_unique_terms(map(parse_term, content.list_terms()), "the vocabulary")
    return content


def _get_valid_texts(terms: list[Term], input_name: str) -> list[str]:
    """Return the distinct texts of the valid terms, or raise `InputError` if there are none."""
    if texts := list(dict.fromkeys(term.text for term in terms if not term.error_message)):
        return texts
    raise InputError(f"Expected a valid term in {input_name}, but got none. The first error: {terms[0].error_message}")


def _collect_linked_terms(vocabularies: list[Vocabulary]) -> dict[str, set[str]]:
    """Return, for each term, the terms that a vocabulary links it to through any label of either concept."""
    linked_terms: dict[str, set[str]] = defaultdict(set)

    def link_terms(first_terms: list[str], second_terms: list[str]) -> None:
        for term in first_terms:
            linked_terms[term].update(second_terms)
        for term in second_terms:
            linked_terms[term].update(first_terms)

    for vocabulary in vocabularies:
        for link in vocabulary.links:
            link_terms([link.source], [link.target])
        labels_by_id = {id: [name, *vocabulary.other_labels(id)] for id, name in vocabulary.names.items()}
        for concept_id, parent_ids in vocabulary.hierarchy.parents.items():
            for linked_id in (concept_id, *parent_ids):
                link_terms(labels_by_id[concept_id], labels_by_id[linked_id])
    return linked_terms
