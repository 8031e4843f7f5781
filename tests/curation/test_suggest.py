"""Tests of `suggest`, with a tiny encoder whose embeddings capture little more than spelling."""

import itertools
import json
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import pipeline

import hf_lrc
from hf_lrc.curation.suggest import scoring
from hf_lrc.curation.suggest.rows import COLUMNS
from hf_lrc.errors import InputError
from hf_lrc.model.heads import compute_head_fingerprint
from hf_lrc.retrieval.sentence_encoder import ENGLISH_ENCODER
from hf_lrc.vocabulary.formats.solr_syntax import find_clique_cover, format_rule, parse_rules
from hf_lrc.vocabulary.types import Location

TERMS = ["knife", "knives", "Ice-Cream", "ice cream", "river", "dog"]
OVERLONG_TERM = "x" * 300


@pytest.fixture(scope="module")
def tiny_models(encoders, relate):
    return {"encoder": encoders["bert"], "model": relate, "language": "en"}


@pytest.fixture
def model_arguments(encoders, model_dir):
    return "--encoder", encoders["bert"], "--model", model_dir, "--language", "en"


def get_notes_by_pair(rows):
    return {(row["source"], row["target"]): row["note"] for row in rows}


def read_stored_weights():
    return json.loads(scoring.WEIGHTS_PATH.read_text())


def test_suggest_names_the_variant_kind_in_the_note(tiny_models):
    terms = [*TERMS, "DoD", "Department of Defense"]
    notes = get_notes_by_pair(hf_lrc.suggest(terms, threshold=0, top_k=len(terms), **tiny_models))
    assert notes["knife", "knives"] == "an inflection"
    assert notes["Ice-Cream", "ice cream"] == "another spelling"
    assert notes["DoD", "Department of Defense"] == "an acronym"
    assert notes["dog", "river"] == ""


@pytest.mark.parametrize(
    ("terms", "language"),
    [(["Stuhl", "Stühle"], "de"), (["Kopfhörer", "Kopfhoerer"], "de"), (["bar stool", "barstool"], "en")],
)
def test_suggest_lists_variants_at_any_threshold(tiny_models, terms, language):
    rows = hf_lrc.suggest([*terms, "river", "dog"], threshold=1, **tiny_models | {"language": language})
    assert get_notes_by_pair(rows).keys() == set(itertools.permutations(terms))


@pytest.mark.parametrize(
    ("terms", "language"),
    [
        (["gray dresser", "dark gray dresser"], "en"),
        (["leather chairs", "leather dining chair"], "en"),
        (["barstool", "wooden bar stool"], "en"),
        (["Sofa", "Ledersofa"], "de"),
    ],
)
def test_suggest_excludes_a_phrase_with_an_added_modifier_from_synonyms_only(tiny_models, terms, language):
    options = tiny_models | {"language": language, "threshold": 0}
    assert hf_lrc.suggest(terms, **options) == []
    assert len(hf_lrc.suggest(terms, relation="hypernym", **options)) == 2


def test_suggest_lists_an_identical_term_of_among_first(tiny_models, tmp_path):
    vocabulary_path = tmp_path / "categories.txt"
    vocabulary_path.write_text("tools > knives\ntools > knife\n")
    for among in (["knives", "knife", "tools"], vocabulary_path):
        rows = hf_lrc.suggest(["knife", "river"], tmp_path / "rules.txt", among=among, threshold=1, **tiny_models)
        assert [(row["target"], row["note"]) for row in rows] == [
            ("knife", "the same term"),
            ("knives", "an inflection"),
        ]
        assert (tmp_path / "rules.txt").read_text() == "knife, knives\n"


def test_compute_scores_raises_a_confident_pair_to_the_default_threshold():
    weights = scoring.ScoringWeights(combined={"intercept": -5.0}, threshold=0.7)
    features = {"relation_log_odds": torch.tensor([0.93, 0.6, torch.nan]).logit()}
    weights["combined"]["relation_log_odds"] = 0.0
    assert scoring.compute_scores(weights, features).tolist() == pytest.approx(
        [0.7, 0.0067, scoring.UNSCORED], abs=1e-4
    )


def test_suggest_excludes_inflections_from_other_relations(tiny_models):
    pairs = get_notes_by_pair(hf_lrc.suggest(TERMS, relation="broader", threshold=0, **tiny_models))
    assert ("knife", "river") in pairs
    assert ("knife", "knives") not in pairs


@pytest.mark.parametrize("terms", [["size 12", "size 13"], ["vitamin C", "vitamin D"], ["type I", "type II"]])
def test_suggest_excludes_synonyms_with_different_numbers(tiny_models, terms):
    assert hf_lrc.suggest(terms, threshold=0, **tiny_models) == []


def test_suggest_does_not_treat_the_letters_of_a_dotted_acronym_as_numbers(tiny_models):
    assert len(hf_lrc.suggest(["U.S.A.", "U.S."], threshold=0, **tiny_models)) == 2


@pytest.mark.parametrize(("relation", "expected_target"), [("hypernym", "animal"), ("synonym", "equal")])
def test_suggest_ranks_similar_candidates_by_the_relation_model(tiny_models, relation, expected_target):
    targets = ["purple", "animal", "equal"]
    (row,) = hf_lrc.suggest("dog", among=targets, relation=relation, threshold=0, top_k=1, **tiny_models)
    assert (row["target"], row["label"]) == (expected_target, relation)


@given(
    st.lists(st.text("ab s-É", min_size=1, max_size=5).map("x{}".format), min_size=2, max_size=12, unique=True),
    st.integers(1, 4),
    st.sampled_from([0, 0.01, 0.5]),
)
def test_suggest_respects_top_k_and_threshold_for_any_list(tiny_models, terms, top_k, threshold):
    normalized_terms = [" ".join(term.split()) for term in terms]
    terms = list(dict.fromkeys([*normalized_terms, "dog"]))
    rows = hf_lrc.suggest(terms, top_k=top_k, threshold=threshold, **tiny_models)
    if threshold == 0:
        assert sum(row["source"] == "dog" for row in rows) == min(top_k, len(terms) - 1)
    for source, group in itertools.groupby(rows, key=lambda row: row["source"]):
        source_rows = list(group)
        targets = {row["target"] for row in source_rows}
        scores = [row["score"] for row in source_rows]
        assert targets <= set(terms) - {source}
        assert len(targets) <= top_k
        assert [row["rank"] for row in source_rows] == list(range(1, len(targets) + 1))
        assert scores == sorted(scores, reverse=True)
        assert threshold <= scores[-1] <= scores[0] <= 1


def test_suggest_omits_existing_links(tmp_path, tiny_models):
    path = tmp_path / "synonyms.txt"
    path.write_text("knife, knives\nice cream, river\n")
    pairs = get_notes_by_pair(hf_lrc.suggest(path, threshold=0, **tiny_models))
    assert len(pairs) == 8
    assert pairs.keys().isdisjoint({("knife", "knives"), ("river", "ice cream")})


def test_suggest_runs_the_model_only_on_probable_pairs(tiny_models, monkeypatch):
    predictor = tiny_models["model"].predictor
    original_score = predictor.score_pairs
    scored_pairs = []

    def record_and_score(pairs, **options):
        scored_pairs.extend(pairs)
        return original_score(pairs, **options)

    monkeypatch.setattr(predictor, "score_pairs", record_and_score)
    monkeypatch.setattr(scoring, "_MIN_SCORED_PAIRS", 2)
    monkeypatch.setattr(scoring, "_MIN_THRESHOLD_FRACTION", 0.99)  # the tiny encoder makes all terms similar
    hf_lrc.suggest(TERMS, threshold=1, **tiny_models)
    assert 2 <= len(scored_pairs) < len(TERMS) * (len(TERMS) - 2)


@given(st.lists(st.permutations(["a", "b, c", "#d", "e => f", "g\\"]).map(lambda terms: tuple(terms[:2])), min_size=1))
def test_find_clique_cover_gives_rules_that_parse_to_exactly_the_pairs(pairs):
    lines = [(Location(""), format_rule(clique)) for clique in find_clique_cover(pairs)]
    parsed_pairs = set()
    for rule in parse_rules(lines, "Solr rules").rules:
        parsed_pairs.update(map(frozenset, rule.iter_pairs()))
    assert parsed_pairs == set(map(frozenset, pairs))


def test_find_clique_cover_groups_only_fully_connected_terms():
    assert find_clique_cover([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")]) == [["a", "b", "c"], ["c", "d"]]


def test_suggest_command_prints_a_table_with_an_error_row(cli, model_arguments):
    exit_code, stdout, _ = cli("suggest", "knife", "knives", OVERLONG_TERM, "--threshold", 0, *model_arguments)
    header, first_row, _, error_row = (line.split("\t") for line in stdout.splitlines())
    assert exit_code == 0
    assert tuple(header) == COLUMNS
    assert first_row[:4] == ["knife", "knives", "1", "synonym"]
    assert "limit is 256" in error_row[COLUMNS.index("note")]


def test_suggest_command_writes_solr_rules_without_invalid_terms(cli, model_arguments, tmp_path):
    output_path = tmp_path / "rules.txt"
    terms = "knife", "knives", OVERLONG_TERM
    assert cli("suggest", *terms, "--threshold", 0, "--output", output_path, *model_arguments)[0] == 0
    assert set(output_path.read_text().strip().split(", ")) == {"knife", "knives"}


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ([], {}, "has none"),
        ("", {}, "is empty"),
        (OVERLONG_TERM, {}, "limit is 256"),
        ([OVERLONG_TERM], {}, "a valid term in the terms"),
        ("missing.csv", {}, "no file missing.csv"),
        (TERMS, {"among": "missing"}, "no file missing"),
        (TERMS, {"threshold": 80}, "from 0 to 1"),
        (TERMS, {"relation": "antonym"}, "one of hypernym, synonym"),
        (TERMS, {"relation": "hypernym", "output": "rules.txt"}, "holds synonym rules"),
        ("Sofa", {"language": "de"}, "--among"),
    ],
)
def test_suggest_rejects_invalid_input(tiny_models, terms, options, message):
    with pytest.raises(InputError, match=message):
        hf_lrc.suggest(terms, **tiny_models | options)


@pytest.mark.real
def test_suggest_returns_synonyms_but_not_antonyms_or_siblings():
    rows = hf_lrc.suggest(["rug", "carpet", "indoor", "outdoor", "red wine", "white wine", "fork", "spoon"])
    assert get_notes_by_pair(rows).keys() == {("rug", "carpet"), ("carpet", "rug")}


@pytest.mark.real
def test_suggest_finds_the_synonyms_of_the_example_list_at_the_default_threshold(checkout):
    pairs = set(map(frozenset, get_notes_by_pair(hf_lrc.suggest(checkout / "examples" / "queries.txt"))))
    assert {frozenset(pair) for pair in [("sofa", "couch"), ("rug", "carpet"), ("fridge", "refrigerator")]} <= pairs
    assert frozenset(("fridge", "freezer")) not in pairs


@pytest.mark.slow
def test_suggest_finds_a_synonym_in_the_general_word_list():
    assert hf_lrc.suggest("sofa")[0]["target"] == "couch"


@pytest.mark.slow
def test_suggest_finds_a_hypernym_in_the_general_word_list():
    assert "tool" in [row["target"] for row in hf_lrc.suggest("hammer", relation="hypernym")]


@pytest.mark.parametrize("model_name", ["base", "multilingual"])
def test_compute_head_fingerprint_of_pretrained_models_matches_the_stored_weights(model_name):
    tensors = load_file(Path(hf_lrc.ready_model(model_name)) / "adapter.safetensors")
    head_weights = {key.removeprefix("head."): tensor for key, tensor in tensors.items() if key.startswith("head.")}
    assert read_stored_weights()["fingerprints"][model_name] == compute_head_fingerprint(head_weights)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_compute_head_fingerprint_is_independent_of_the_dtype(relate, model_dir, dtype):
    model = hf_lrc.LexicalRelationModel.from_pretrained(model_dir, dtype=dtype)
    assert compute_head_fingerprint(model.head.state_dict()) == compute_head_fingerprint(relate.model.head.state_dict())


def test_suggest_rejects_a_missing_path_with_an_unknown_extension(tiny_models):
    with pytest.raises(hf_lrc.InputError, match="terms.cvs"):
        hf_lrc.suggest("data/terms.cvs", **tiny_models)


def test_suggest_selects_weights_by_model_identity(tiny_models, relate, model_dir, tmp_path, monkeypatch):
    def get_scores(model):
        return [row["score"] for row in hf_lrc.suggest(TERMS, threshold=0, **tiny_models | {"model": model})]

    default_scores = get_scores(model_dir)
    stored_weights = read_stored_weights()
    stored_weights["fingerprints"]["multilingual"] = compute_head_fingerprint(relate.model.head.state_dict())
    (tmp_path / "weights.json").write_text(json.dumps(stored_weights))
    monkeypatch.setattr(scoring, "WEIGHTS_PATH", tmp_path / "weights.json")
    relate.save_pretrained(tmp_path / "copy")
    assert get_scores(model_dir) == get_scores(tmp_path / "copy") == get_scores(relate) != default_scores


@pytest.mark.real
def test_suggest_scores_equally_by_name_path_and_copy(tmp_path):
    terms = ["rug", "carpet", "sofa", "couch", "fork"]
    options = {"threshold": 0.1, "language": "de", "encoder": ENGLISH_ENCODER}  # de would default to other weights
    classifier = pipeline("lexical-relation")
    classifier.save_pretrained(tmp_path)
    expected_rows = hf_lrc.suggest(terms, model="base", **options)
    for model in (hf_lrc.ready_model("base"), tmp_path, classifier):
        assert hf_lrc.suggest(terms, model=model, **options) == expected_rows
