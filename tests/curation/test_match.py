"""Tests of `match` with tiny models, whose embeddings capture little more than spelling."""

import csv
import logging

import numpy as np
import pandas
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

import hf_lrc
from hf_lrc.curation.match import inputs
from hf_lrc.curation.match.arrays import compute_max_excluding_self
from hf_lrc.curation.match.candidates import CandidatePairs
from hf_lrc.curation.match.label_words import is_generic_label, list_label_words
from hf_lrc.curation.match.rows import COLUMNS
from hf_lrc.curation.match.selection import select_pairs
from hf_lrc.errors import InputError

EQUIVALENCES = ("skos:exactMatch", "skos:closeMatch")
PATHS = ["chair > glass chair", "chair > stone chair", "knife > house knife", "knife > train knife"]
SKOS = """@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/{0}/> .
:chair a s:Concept ; s:prefLabel "chair"@en, "Stuhl"@de .
:knife a s:Concept ; s:prefLabel "knife"@en, "Messer"@de .
:glass a s:Concept ; s:prefLabel {1} ; s:broader :chair .
"""


@pytest.fixture
def match(encoders, relate):
    return lambda *arguments, **options: hf_lrc.match_vocabularies(
        *arguments, encoder=encoders["bert"], model=relate, **options
    )


@pytest.fixture
def skos_paths(tmp_path):
    """Two thesauri. The concept `glass` has an English label only in the second."""
    paths = tmp_path / "source.ttl", tmp_path / "target.ttl"
    paths[0].write_text(SKOS.format("source", '"Glasstuhl"@de'))
    paths[1].write_text(SKOS.format("target", '"Glasstuhl"@de, "glass chair"@en'))
    return paths


def get_equivalences(rows, column="label"):
    return {row[f"subject_{column}"]: row[f"object_{column}"] for row in rows if row["predicate_id"] in EQUIVALENCES}


def test_match_maps_a_vocabulary_to_itself(match):
    rows = match(PATHS, PATHS[::-1])
    assert len(rows) == 6 and all(tuple(row) == COLUMNS for row in rows)
    for row in rows:
        assert row["subject_id"] == row["object_id"] == row["subject_path"] == row["object_path"]
        assert row["predicate_id"] in EQUIVALENCES and row["mapping_justification"] == "semapv:LexicalMatching"
        assert (row["rank"], row["note"], row["accept"]) == (1, "", "")


def test_match_lists_ranked_candidates_of_every_concept_at_threshold_zero(match):
    rows = match(["lemon", "piano", "chair"], PATHS, threshold=0, top_k=3)
    assert [(row["subject_id"], row["rank"]) for row in rows] == [
        (term, rank) for term in ("lemon", "piano", "chair") for rank in (1, 2, 3)
    ]
    assert all(0 <= row["confidence"] <= 1 for row in rows)


def test_match_includes_concepts_without_a_label_in_the_language(match, skos_paths):
    assert get_equivalences(match(*skos_paths)) == {"chair": "chair", "knife": "knife", "Glasstuhl": "glass chair"}
    assert get_equivalences(match(*skos_paths, language="de"))["Messer"] == "Messer"
    assert get_equivalences(match(*skos_paths, language="de", target_language="en"))["Messer"] == "knife"


def test_match_names_the_option_for_a_missing_language(match, skos_paths):
    with pytest.raises(InputError, match=r"source.ttl has no labels in 'fr'. Choose a --language from \['de', 'en'\]"):
        match(*skos_paths, language="fr")
    with pytest.raises(InputError, match="target.ttl has no labels in 'fr'. Choose a --target-language"):
        match(*skos_paths, target_language="fr")


def test_match_reads_flat_lists_and_keeps_their_ids(match, tmp_path):
    (tmp_path / "terms.txt").write_text("glass chair\nhouse knife\n")
    frame = pandas.DataFrame({"id": ["007", "008"], "label": ["house knife", "glass chair"]})
    assert get_equivalences(match(tmp_path / "terms.txt", frame), "id") == {"glass chair": "008", "house knife": "007"}
    assert get_equivalences(match([("glass chair", "chair")], pandas.DataFrame({"term": ["chair"]}))) == {
        "chair": "chair"
    }


@pytest.mark.parametrize("label", ["chair", "?", "椅子"])
def test_match_accepts_a_single_concept(match, label):
    assert [row["object_id"] for row in match([label], [label], threshold=0)] == [label]
    assert len(match([label], ["knife"], threshold=0)) == 1


def test_match_accepts_a_label_that_is_too_long_for_the_relation_model(match):
    assert len(match(["chair > " + "stone " * 500], PATHS, threshold=0)) == 2


def test_match_accepts_a_cycle(match):
    pairs = [("chair", "knife"), ("knife", "chair"), ("stone", "stone")]
    assert len(match(pairs, pairs, threshold=0)) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 50}, "--threshold to be a probability"),
        ({"threshold": float("nan")}, "--threshold to be a probability"),
        ({"top_k": 0}, "--top-k"),
        ({"target_namespace": "shop"}, "--target-namespace to be an IRI"),
        ({"output": "mappings.owl"}, "Expected an output file ending in"),
    ],
)
def test_match_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        hf_lrc.match_vocabularies(PATHS, PATHS, **options)


def test_match_does_not_read_an_undetected_hierarchy_as_a_flat_list(tmp_path):
    (tmp_path / "tree.csv").write_text("id,name,above\n1,Tools,\n2,Saws,1\n3,Hammers,1\n4,Jigsaws,2\n")
    with pytest.raises(InputError, match="--target-form ids"):
        hf_lrc.match_vocabularies(PATHS, tmp_path / "tree.csv")


def test_match_rejects_empty_and_oversized_vocabularies(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="target vocabulary, but got an empty list"):
        hf_lrc.match_vocabularies(PATHS, [])
    for name, text in {"empty.txt": "", "empty.ttl": "", "empty.csv": "id,name\n", "rules.txt": "a => b\n"}.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(InputError, match=f"Expected .* in .*{name}"):
            hf_lrc.match_vocabularies(tmp_path / name, PATHS)
    monkeypatch.setattr(inputs, "MAX_MATCHED_CONCEPTS", 5)
    with pytest.raises(InputError, match="from 1 to 5 concepts in the source vocabulary, but it has 6"):
        hf_lrc.match_vocabularies(PATHS, PATHS)


def test_match_command_prints_a_table_and_protects_files(cli, skos_paths, encoders, model_dir, tmp_path):
    arguments = "match", *skos_paths, "--encoder", encoders["bert"], "--model", model_dir
    exit_code, stdout, _ = cli(*arguments)
    rows = list(csv.DictReader(stdout.splitlines(), delimiter="\t"))
    assert exit_code == 0 and tuple(rows[0]) == COLUMNS and rows[0]["object_id"] == "http://example.org/target/chair"
    edited_path = tmp_path / "edited.sssom.tsv"
    edited_path.write_text("edited")
    for path in (*skos_paths, edited_path):
        content = path.read_text()
        assert cli(*arguments, "--output", path)[0] != 0 and path.read_text() == content


def test_match_writes_turtle_sssom_and_the_review_page(match, skos_paths, tmp_path):
    rows = match(*skos_paths, tmp_path / "mappings.ttl")
    triples = {tuple(map(str, triple)) for triple in rdflib.Graph().parse(tmp_path / "mappings.ttl")}
    assert len(triples) == 3 and triples == {
        (row["subject_id"], row["predicate_id"].replace("skos:", str(rdflib.SKOS)), row["object_id"]) for row in rows
    }
    match(*skos_paths, tmp_path / "mappings.sssom.tsv")
    assert "\nsource:glass\tGlasstuhl\tskos:" in (tmp_path / "mappings.sssom.tsv").read_text()
    match(*skos_paths, tmp_path / "review.html")
    assert "Glasstuhl" in (tmp_path / "review.html").read_text()


def test_match_warns_of_a_placeholder_namespace(match, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        match(PATHS, PATHS, tmp_path / "mappings.ttl", source_namespace="https://shop.example/")
    assert "Set --target-namespace" in caplog.text and "--source-namespace" not in caplog.text
    assert "<https://shop.example/chair%20%3E%20glass%20chair>" in (tmp_path / "mappings.ttl").read_text()


def test_list_label_words_normalizes_inflections_and_numerals():
    assert list_label_words("Second Diseases of the Lung", "en") == list_label_words("2nd disease lung", "en")
    assert list_label_words("type IV", "en") == list_label_words("Type4", "en") != list_label_words("type V", "en")


def test_is_generic_label_requires_every_word_to_be_generic():
    assert all(map(is_generic_label, ["Other", "Parts & Supplies", "Sonstiges"]))
    assert not any(map(is_generic_label, ["Camera Accessories", "Y", "?"]))


def test_select_pairs_prefers_equivalent_then_broader_then_narrower():
    pairs = CandidatePairs(np.array([0, 0, 1, 1, 1, 2]), np.array([0, 1, 0, 1, 2, 2]))
    probabilities = np.array(
        [
            [0.8, 0.1, 0, 0.1],
            [0, 0.9, 0, 0.1],
            [0.7, 0.1, 0, 0.2],  # the target is taken
            [0, 0.6, 0, 0.4],
            [0, 0, 0.9, 0.1],
            [0.3, 0, 0, 0.7],
        ]
    )
    assert select_pairs(pairs, probabilities, 1, 0.5) == [
        (0, "skos:exactMatch", 0.8, 1),
        (3, "skos:broadMatch", 0.6, 1),
    ]
    assert select_pairs(pairs, probabilities, 1, 0)[-1] == (5, "skos:closeMatch", 0.3, 1)


@given(st.integers(0, 10_000), st.integers(1, 5), st.integers(1, 5), st.sampled_from([0, 0.3, 0.6]))
def test_select_pairs_returns_one_to_one_equivalences(seed, source_count, target_count, threshold):
    pairs = CandidatePairs(*np.divmod(np.arange(source_count * target_count), target_count))
    probabilities = np.random.default_rng(seed).dirichlet([1, 0.3, 0.3, 1], len(pairs.sources))
    selected = select_pairs(pairs, probabilities, 1, threshold)
    targets = [pairs.targets[pair.pair_index] for pair in selected if pair.predicate in EQUIVALENCES]
    assert len(set(targets)) == len(targets) and all(pair.confidence >= threshold for pair in selected)
    assert threshold or [pairs.sources[pair.pair_index] for pair in selected] == list(range(source_count))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1, max_size=12))
def test_compute_best_other_equals_a_direct_search(items):
    expected = [
        max((value for other, (key, value) in enumerate(items) if key == group and other != index), default=0)
        for index, (group, _) in enumerate(items)
    ]
    assert compute_max_excluding_self(*np.array(items).T).tolist() == expected
