"""Converts the results of `suggest` to table rows, and rows to Solr synonym rules."""

from collections import Counter, defaultdict
from typing import Any

from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.query_rules import QueryRule
from hf_lrc.curation.suggest.search import RelatedTerm
from hf_lrc.tables.term_table import Term
from hf_lrc.text.variants import VariantKind
from hf_lrc.vocabulary.formats.solr_syntax import find_clique_cover, format_rule

COLUMNS = ("source", "target", "rank", "label", "score", "note", "accept")
QUERY_COLUMNS = (*COLUMNS[:-1], "example_query", "query_count", "accept")
# The label of an expansion, whose target is narrower than its source.
EXPANSION_LABEL = "hyponym"
VARIANT_NOTES = {
    VariantKind.NONE: "",
    VariantKind.SPELLING: "another spelling",
    VariantKind.INFLECTION: "an inflection",
    VariantKind.ACRONYM: "an acronym",
    VariantKind.TYPO: "a typo",
    VariantKind.ABBREVIATION: "an abbreviation",
}
_IDENTICAL_NOTE = "the same term"

Row = dict[str, Any]


def build_term_rows(related_terms: dict[str, list[RelatedTerm]], label: str, terms: list[Term]) -> list[Row]:
    """Return a row for each result, followed by a row for each of `terms` that is invalid."""
    rows: list[tuple[object, ...]] = []
    for source, results in related_terms.items():
        for rank, (target, score, variant_kind) in enumerate(results, start=1):
            note = _IDENTICAL_NOTE if target == source else VARIANT_NOTES[variant_kind]
            rows.append((source, target, rank, label, round(score, 4), note, ""))
    rows += [(term.text, None, None, None, None, term.error_message, "") for term in terms if term.error_message]
    return [dict(zip(COLUMNS, row, strict=True)) for row in rows]


def build_query_rows(rules: list[QueryRule], label: str, query_index: PhraseIndex, top_k: int) -> list[Row]:
    """Return the rows of `rules`, which are sorted by score, by descending `query_count` and with inflections last."""
    rows = []
    ranks: Counter[str] = Counter()
    for source, target, score, variant_kind in rules:
        ranks[source] += 1
        if ranks[source] > top_k:
            continue
        is_one_way = variant_kind == VariantKind.TYPO or label == EXPANSION_LABEL
        query_count = query_index.count_queries([source] if is_one_way else [source, target])
        cells = (source, target, ranks[source], label, round(score, 4), VARIANT_NOTES[variant_kind])
        rows.append(dict(zip(QUERY_COLUMNS, (*cells, query_index.get_example(source), query_count, ""), strict=True)))
    return sorted(rows, key=lambda row: (row["note"] == VARIANT_NOTES[VariantKind.INFLECTION], -row["query_count"]))


def format_term_rules(rows: list[Row]) -> str:
    """Return two-way rules that contain exactly the pairs of different terms in `rows`, by descending score."""
    result_rows = [row for row in rows if row["target"] not in (None, row["source"])]
    return _format_two_way_rules(sorted(result_rows, key=lambda row: -row["score"]))


def format_query_rules(rows: list[Row]) -> str:
    """Return the two-way rules of `rows`, and then the one-way rules. The engine's stemmer handles inflections."""
    two_way_rows = []
    replacements: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        source, target = row["source"], row["target"]
        if row["label"] == EXPANSION_LABEL:
            # Lucene drops the matched phrase unless the right side repeats it.
            replacements[source] += [target] if replacements[source] else [source, target]
        elif row["note"] == VARIANT_NOTES[VariantKind.TYPO]:
            replacements[source].append(target)
        elif row["note"] != VARIANT_NOTES[VariantKind.INFLECTION]:
            two_way_rows.append(row)
    one_way_rules = [f"{format_rule([source])} => {format_rule(targets)}\n" for source, targets in replacements.items()]
    return _format_two_way_rules(two_way_rows) + "".join(one_way_rules)


def _format_two_way_rules(rows: list[Row]) -> str:
    cliques = find_clique_cover([(row["source"], row["target"]) for row in rows])
    return "".join(format_rule(clique) + "\n" for clique in cliques)
