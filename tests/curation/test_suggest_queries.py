"""Tests of `suggest --queries`. Typos and variants need no model, so the tiny models find them too."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hf_lrc
from hf_lrc.curation.suggest import query_log
from hf_lrc.curation.suggest.phrase_index import PhraseIndex, tokenize_query
from hf_lrc.curation.suggest.query_log import read_query_log
from hf_lrc.curation.suggest.rows import QUERY_COLUMNS
from hf_lrc.curation.suggest.typo_edits import count_edits
from hf_lrc.curation.suggest.typos import TYPO_THRESHOLD, find_corrections
from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions

QUERY_COUNTS = {
    "ceiling light": 50,
    "Ceiling ligth": 3,
    "desk ligth": 1,
    "bar stool": 20,
    "oak barstools": 7,
    "desk lamp": 9,
    "desk lamps": 4,
}
# The jar files of Debian's liblucene8-java.
LUCENE_JARS = [
    *Path("/usr/share/java").glob("lucene-core-8*.jar"),
    *Path("/usr/share/java").glob("lucene-analyzers-common-8*.jar"),
]
requires_lucene = pytest.mark.skipif(
    not (LUCENE_JARS and shutil.which("javac")), reason="needs liblucene8-java and a JDK"
)


@pytest.fixture(scope="module")
def tiny_options(encoders, relate):
    return {"queries": True, "encoder": encoders["bert"], "model": relate, "language": "en"}


def expand_with_lucene(rules_path, queries):
    """Return the set of expansions of each query, from Lucene's parser and synonym filter."""
    source_path = Path(__file__).with_name("ExpandQueries.java")
    command = ["java", "-cp", ":".join(map(str, LUCENE_JARS)), source_path, rules_path, *queries]
    process = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr
    return [set(line.split("\t")) for line in process.stdout.splitlines()]


def find_typos(queries, language="en"):
    index = PhraseIndex(Counter(queries), language)
    corrections = find_corrections(index, index)
    return {word: correction.word for word, correction in corrections.items() if correction.score >= TYPO_THRESHOLD}


@pytest.mark.parametrize(
    ("file_name", "text", "options"),
    [
        ("log.txt", "red rug\nlamp\n\nred  rug\n", {}),
        ("log.txt", "Search term\nred rug\nlamp\nred rug\n", {}),
        ("log.txt", "red rug\t2\nlamp\t1\n", {}),
        ("log.txt", "Search term,Searches\nred rug,2\nlamp,1\n", {}),
        ("log.csv", "count,query\n1,red rug\n1,lamp\n1.0,red rug\n0,vase\n5,\n", {}),
        ("log.csv", "Site search\n\nSearch term;Searches;Exits\nred rug;2;9\nlamp;1;9\n", {}),
        ("log.tsv", "query_id\tquery\n7\tred rug\n8\tlamp\n9\tred rug\n", {}),
        ("log.csv", "n,text\n2,red rug\n1,lamp\n", {"columns": "text,n"}),
        ("log.jsonl", '{"query": "red rug", "count": 2}\n{"query": "lamp", "count": 1}\n', {}),
    ],
)
def test_read_query_log_sums_the_counts_of_a_file(tmp_path, file_name, text, options):
    (tmp_path / file_name).write_text(text)
    assert read_query_log(tmp_path / file_name, ReadOptions(**options)) == {"red rug": 2, "lamp": 1}


@pytest.mark.parametrize(
    "source",
    [
        ["red rug", "lamp", "red rug", "x" * 300],
        [("red rug", 2), ("lamp", 1)],
        {"red rug": 2, "lamp": 1},
        {"query": ["red rug", "lamp"], "count": [2, 1]},
        pd.DataFrame({"query": ["red rug", "lamp"], "count": [2, 1]}),
        pd.Series(["red rug", "lamp", None, "red rug"]),
        pd.Series(["red rug", "lamp", "red rug"]).value_counts(),
    ],
)
def test_read_query_log_sums_the_counts_of_python_data(source):
    assert read_query_log(source, ReadOptions()) == {"red rug": 2, "lamp": 1}


@pytest.mark.parametrize("count", ["1,200", "1.200", "1 200", "1200.0"])
def test_read_query_log_parses_formatted_counts(count):
    assert read_query_log([("rug", count)], ReadOptions()) == {"rug": 1200}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has none"),
        ("query,count\n", "has none"),
        ("query,count\nrug,many\n", "Row 2: expected the count"),
        ("query,count\nrug,-1\n", "Row 2: expected the count"),
        ("query,count\nrug, red,1\n", "more cells than the header"),
        ("1,rug\n2,lamp\n", "--columns"),
        ("query\nrug\nlamp\nvase\n", "up to 2 distinct queries"),
    ],
)
def test_read_query_log_rejects_invalid_input(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(query_log, "MAX_QUERIES", 2)
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_query_log(tmp_path / "log.csv", ReadOptions())


def test_tokenize_query_keeps_accents_apostrophes_and_model_numbers():
    assert tokenize_query('Men’s "T-Shirt", KX-TGA20 café') == ("men's", "t", "shirt", "kxtga20", "café")


@pytest.mark.parametrize(
    ("typo", "correction", "expected_kinds"),
    [
        ("ligth", "light", ["transpositions"]),
        ("matress", "mattress", ["doubling_edits"]),
        ("kabenet", "cabinet", ["homophone_substitutions", "vowel_substitutions"]),
        ("lsmp", "lamp", ["adjacent_key_substitutions"]),
        ("conrete", "concrete", ["consonant_omissions"]),
    ],
)
def test_count_edits_classifies_each_edit(typo, correction, expected_kinds):
    assert count_edits(typo, correction) == Counter(expected_kinds)


def test_find_corrections_skips_brands_model_numbers_and_real_words():
    queries = ["kids bicycle", "biycicle helmet", "nike shoes", "bike shoes", "bosch drill", "bosh-x200 drill"]
    queries += ["rtx3080", "rtx3060", "rtx3060 fan", "sconce", "scone", "kohler sink", "cooler"]
    assert find_typos(queries) == {"biycicle": "bicycle"}


def test_find_corrections_supports_german():
    assert find_typos(["schrank weiß", "schrnak weiß", "küchen", "kuchen"], "de") == {"schrnak": "schrank"}


def test_suggest_queries_returns_an_example_and_a_count_for_each_pair(tiny_options):
    rows = hf_lrc.suggest(QUERY_COUNTS, threshold=0.5, **tiny_options)
    assert all(tuple(row) == QUERY_COLUMNS for row in rows)
    cells = [(row["source"], row["target"], row["note"], row["example_query"], row["query_count"]) for row in rows]
    assert ("barstools", "bar stool", "another spelling", "oak barstools", 27) in cells
    assert ("ligth", "light", "a typo", "Ceiling ligth", 4) in cells
    assert cells[-1] == ("lamps", "lamp", "an inflection", "desk lamps", 13)


def test_suggest_queries_takes_targets_from_among(tiny_options):
    catalog = ["Wall Light", "Barstool", "Valence Lamp"]
    queries = ["wall ligth", "bar stool", "valence", "valance", "rugg", "rug"]
    rows = hf_lrc.suggest(queries, among=catalog, threshold=0, **tiny_options)
    notes = {(row["source"], row["target"]): row["note"] for row in rows}
    assert notes["ligth", "light"] == "a typo"
    assert notes["bar stool", "barstool"] == "another spelling"
    assert all(target in " ".join(catalog).lower() and source != target for source, target in notes)
    assert not any(source == "valence" and note == "a typo" for (source, _), note in notes.items())


@given(st.lists(st.text("abs é-1'#,", min_size=1, max_size=9).map("x{}".format), min_size=1, max_size=6))
def test_suggest_queries_lists_each_pair_once_with_a_matching_example(tiny_options, queries):
    rows = hf_lrc.suggest(queries, threshold=0, top_k=2, **tiny_options)
    assert len({frozenset((row["source"], row["target"])) for row in rows}) == len(rows)
    for row in rows:
        assert f" {row['source']} " in f" {' '.join(tokenize_query(row['example_query']))} "
        assert 1 <= row["query_count"] <= len(queries)
        assert row["rank"] <= 2


@pytest.mark.parametrize("relation", ["synonym", "hypernym"])
@pytest.mark.parametrize("queries", [["rug"], ["12", "4x4"]])
def test_suggest_queries_returns_no_rows_for_a_log_without_pairs(tiny_options, queries, relation):
    assert hf_lrc.suggest(queries, relation=relation, threshold=0, **tiny_options) == []


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("red rug", {}, "no file red rug"),
        (["rug"], {"relation": "antonym"}, "synonym or hypernym"),
        (["rug"], {"form": "paths"}, "not a vocabulary"),
        ([3], {}, "a string or a"),
    ],
)
def test_suggest_queries_rejects_invalid_input(tiny_options, source, options, message):
    with pytest.raises(InputError, match=message):
        hf_lrc.suggest(source, **tiny_options | options)


@requires_lucene
def test_suggest_command_writes_query_rules_that_lucene_applies(cli, encoders, model_dir, tmp_path):
    log_path, rules_path = tmp_path / "log.tsv", tmp_path / "rules.txt"
    log_path.write_text("".join(f"{query}\t{count}\n" for query, count in QUERY_COUNTS.items()))
    model_arguments = "--encoder", encoders["bert"], "--model", model_dir, "--language", "en"
    assert cli("suggest", log_path, "--queries", "--top-k", 1, "--output", rules_path, *model_arguments)[0] == 0
    typo, correct_word, compound, plural = expand_with_lucene(rules_path, ["Ligth", "light", "red bar stool", "lamps"])
    assert typo == {"light"}
    assert "ligth" not in correct_word
    assert {"red bar stool", "red barstools"} <= compound
    assert plural == {"lamps"}


@requires_lucene
def test_suggest_queries_writes_expansions_that_keep_the_original(tiny_options, tmp_path):
    options = tiny_options | {"among": ["dog", "small animal"], "relation": "hypernym", "threshold": 0}
    rows = hf_lrc.suggest(["animal"], tmp_path / "rules.txt", **options)
    assert [(row["source"], row["target"], row["label"]) for row in rows] == [("animal", "dog", "hyponym")]
    assert expand_with_lucene(tmp_path / "rules.txt", ["animal bed", "dog"]) == [{"animal bed", "dog bed"}, {"dog"}]


@pytest.mark.real
@requires_lucene
def test_suggest_queries_turns_the_example_log_into_rules(checkout, tmp_path):
    hf_lrc.suggest(checkout / "examples" / "query_log.csv", tmp_path / "rules.txt", queries=True)
    queries = ["gray couch", "ceiling ligth", "leather dining chairs", "outdoor lights", "mini fridge"]
    assert expand_with_lucene(tmp_path / "rules.txt", queries) == [
        {"gray couch", "grey couch", "gray sofa", "grey sofa"},
        {"ceiling light"},
        {"leather dining chairs"},
        {"outdoor lights"},
        {"mini fridge", "mini refrigerator"},
    ]
