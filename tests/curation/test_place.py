"""Tests of `place`, with a tiny encoder whose embeddings capture little more than spelling."""

import csv

import pytest

import hf_lrc
from hf_lrc.curation.place.api import COLUMNS, POOR_FIT_NOTE, RARE_TERM_NOTE, describe_poor_fit
from hf_lrc.curation.place.parent_ranker import Ranking
from hf_lrc.curation.place.query import PlacementQuery
from hf_lrc.errors import InputError
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder

CATEGORIES = ("chair", "table", "knife", "spoon")
MODIFIERS = ("glass", "stone", "house", "train")
PATHS = [f"object > {category} > {modifier} {category}" for category in CATEGORIES for modifier in MODIFIERS]
SKOS = """@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
:thing a s:Concept ; s:prefLabel "thing"@en, "Ding"@de .
:chair a s:Concept ; s:prefLabel "chair"@en, "Stuhl"@de ; s:altLabel "seat"@en ; s:broader :thing .
:glass a s:Concept ; s:prefLabel "glass chair"@en, "Glasstuhl"@de ; s:broader :chair .
"""
OVERLONG_TERM = "x" * 300


@pytest.fixture
def tiny_models(encoders, relate):
    return {"encoder": encoders["bert"], "model": relate}


@pytest.fixture
def vocabulary_path(tmp_path):
    path = tmp_path / "tree.txt"
    path.write_text("\n".join(PATHS))
    return path


@pytest.fixture
def terms_path(tmp_path):
    path = tmp_path / "terms.txt"
    path.write_text("piano chair\n=lemon spoon\n")
    return path


@pytest.fixture
def run_place(cli, vocabulary_path, terms_path, encoders, model_dir):
    model_arguments = "--encoder", encoders["bert"], "--model", model_dir, "--language", "en"
    return lambda *arguments: cli("place", vocabulary_path, "--input", terms_path, *model_arguments, *arguments)


def read_csv_rows(path):
    return list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_place_ranks_the_category_first_and_preserves_the_spelling_of_terms(tiny_models):
    rows = hf_lrc.place(PATHS, ["Piano Chair", ("lemon spoon", "a spoon for lemon")], top_k=2, **tiny_models)
    expected_ranks = [("Piano Chair", 1), ("Piano Chair", 2), ("lemon spoon", 1), ("lemon spoon", 2)]
    assert [(row["term"], row["rank"]) for row in rows] == expected_ranks
    assert [row["path"] for row in rows[::2]] == ["object > chair", "object > spoon"]
    assert rows[0]["score"] > rows[1]["score"]
    assert rows[0]["score"] + rows[1]["score"] <= 1


@pytest.mark.parametrize(
    ("term", "language", "expected_note"),
    [
        ("Chairs", "en", "already there as thing > chair"),
        ("seat", "en", 'already there as "seat", a label of thing > chair'),
        ("Stühle", "de", "already there as Ding > Stuhl"),
    ],
)
def test_place_reports_an_existing_term_and_excludes_its_subtree(tmp_path, tiny_models, term, language, expected_note):
    path = tmp_path / "thesaurus.ttl"
    path.write_text(SKOS, encoding="utf-8")
    (row,) = hf_lrc.place(path, [term], language=language, **tiny_models)
    assert (row["note"], row["parent_id"]) == (expected_note, "http://example.org/thing")


def test_place_scores_do_not_depend_on_top_k(tiny_models):
    (first_row,) = hf_lrc.place(PATHS, ["piano chair"], top_k=1, **tiny_models)
    rows = hf_lrc.place(PATHS, ["piano chair"], top_k=12, **tiny_models)
    scores = [row["score"] for row in rows]
    assert (rows[0]["parent"], scores[0]) == (first_row["parent"], pytest.approx(first_row["score"], abs=0.02))
    assert scores == sorted(scores, reverse=True)
    assert len(scores) == 12 and sum(scores) <= 1.001


def test_place_omits_a_parent_that_excludes_the_term(tiny_models):
    paths = [*PATHS, "object > chair (except piano chairs) > cloud chair"]
    parents = [row["parent"] for row in hf_lrc.place(paths, ["piano chair"], top_k=100, language="en", **tiny_models)]
    assert "cloud chair" in parents
    assert "chair (except piano chairs)" not in parents


@pytest.mark.parametrize(
    ("query", "score", "expected_note"),
    [
        (PlacementQuery("chair"), 0.9, ""),
        (PlacementQuery("chair"), 0.1, f"{POOR_FIT_NOTE}: add a definition"),
        (PlacementQuery("chair", "a seat"), 0.1, POOR_FIT_NOTE),
        (PlacementQuery("caquetoire"), 0.9, RARE_TERM_NOTE),
        (PlacementQuery("caquetoire", "an armchair"), 0.9, ""),
    ],
)
def test_describe_poor_fit_asks_for_a_missing_definition(query, score, expected_note):
    assert describe_poor_fit(query, Ranking([("seat", score)], 0.05, {}), "en") == expected_note


def test_place_returns_an_error_row_for_an_overlong_term(tiny_models):
    invalid_row, valid_row = hf_lrc.place(PATHS, [OVERLONG_TERM, "piano chair"], top_k=1, **tiny_models)
    assert (invalid_row["parent"], valid_row["parent"]) == (None, "chair")
    assert "limit is 256" in invalid_row["note"]


def test_place_accepts_a_list_with_no_valid_term(tiny_models):
    (row,) = hf_lrc.place(PATHS, [OVERLONG_TERM], **tiny_models)
    assert row["parent"] is None


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ([], {}, "has none"),
        (["stool"], {"top_k": 0}, "from 1 to 100"),
        ("missing.txt", {}, "no file missing.txt"),
        (["stool"], {"stated": "broadr"}, "Did you mean broader"),
    ],
)
def test_place_rejects_invalid_input(tiny_models, terms, options, message):
    with pytest.raises(InputError, match=message):
        hf_lrc.place(PATHS, terms, **tiny_models, **options)


@pytest.mark.parametrize(
    ("text", "message"), [("chair\ntable\n", "flat list of terms"), ("sofa, couch\n", "no concept has a parent")]
)
def test_place_rejects_a_vocabulary_without_a_hierarchy(tmp_path, tiny_models, text, message):
    path = tmp_path / "flat.txt"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        hf_lrc.place(path, ["stool"], **tiny_models)


def test_place_encodes_only_new_terms_in_a_second_call(tiny_models, monkeypatch):
    hf_lrc.place(PATHS, ["piano chair"], **tiny_models)
    encoded_texts = []
    original_encode = SentenceEncoder._encode_custom

    def record_and_encode(encoder, texts):
        encoded_texts.extend(texts)
        return original_encode(encoder, texts)

    monkeypatch.setattr(SentenceEncoder, "_encode_custom", record_and_encode)
    hf_lrc.place(PATHS, ["piano chair", "tiger cloud table"], **tiny_models)
    assert encoded_texts == ["tiger cloud table"]


def test_place_command_writes_a_csv_with_escaped_formulas(run_place, tmp_path):
    review_path = tmp_path / "review.csv"
    assert run_place("--top-k", 1, "--output", review_path)[0] == 0
    header, _, formula_row = read_csv_rows(review_path)
    assert tuple(header) == COLUMNS
    assert formula_row[0].endswith("=lemon spoon")
    assert not formula_row[0].startswith("=")


def test_place_command_writes_rows_that_apply_accepts(cli, run_place, vocabulary_path, tmp_path):
    review_path, output_path = tmp_path / "review.csv", tmp_path / "new.txt"
    assert run_place("--top-k", 1, "--output", review_path)[0] == 0
    rows = read_csv_rows(review_path)
    rows[1][COLUMNS.index("accept")] = "yes"
    with review_path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert cli("apply", vocabulary_path, review_path, "--output", output_path)[0] == 0
    assert set(output_path.read_text().splitlines()) - set(PATHS) == {"object > chair > piano chair"}


def test_place_command_prints_five_parents_for_each_term(run_place):
    exit_code, stdout, _ = run_place()
    _header, *lines = stdout.splitlines()
    assert (exit_code, len(lines)) == (0, 10)


def test_place_command_rejects_its_input_as_the_output(run_place, terms_path):
    exit_code, _, stderr = run_place("--output", terms_path)
    assert exit_code == 2
    assert "is the input" in stderr


@pytest.mark.real
def test_place_ranks_expected_parent_first(checkout):
    terms = ["espresso machines", "couches", "quantum gravity"]
    new_row, synonym_row, out_of_domain_row = hf_lrc.place(checkout / "examples/shop.txt", terms, top_k=1)
    assert new_row["parent"] == "Kitchen appliances"
    assert synonym_row["note"].endswith("Sofas")
    assert out_of_domain_row["note"] == f"{POOR_FIT_NOTE}: add a definition"
