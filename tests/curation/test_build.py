"""Tests of `build` with tiny models, whose predictions are arbitrary, and of its steps on constructed inputs."""

import csv
import io
import sys

import numpy as np
import pandas
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_lrc
from hf_lrc.curation.build.api import COLUMNS
from hf_lrc.curation.build.candidates import Candidates
from hf_lrc.curation.build.decoding import select_parents
from hf_lrc.curation.build.lexical_features import TokenCoverage
from hf_lrc.curation.build.parent_model import ParentProbabilities
from hf_lrc.curation.build.synonyms import Merge, SynonymPair, list_candidate_pairs, merge_synonyms
from hf_lrc.curation.build.term_input import MAX_TERM_COUNT
from hf_lrc.curation.build.tree_text import format_tree
from hf_lrc.errors import InputError
from hf_lrc.vocabulary.hierarchy import Hierarchy
from hf_lrc.vocabulary.term_rows import TermRow, arrange_rows

TERMS = ["object", "chair", "glass chair", "stone chair", "table", "glass table", "=lemon spoon", "Chair"]
MISSING_MODELS = {"model": "./missing", "encoder": "./missing"}


@pytest.fixture(scope="module")
def tiny_models(encoders, relate):
    return {"encoder": encoders["bert"], "model": relate, "language": "en"}


@pytest.fixture
def run_build(cli, tmp_path, encoders, model_dir):
    (tmp_path / "terms.txt").write_text("\n".join(TERMS))
    model_arguments = "--encoder", encoders["bert"], "--model", model_dir, "--language", "en"
    return lambda *arguments: cli("build", tmp_path / "terms.txt", *model_arguments, *arguments)


def list_paths(vocabulary):
    return sorted(map(vocabulary.path, vocabulary.names))


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(tiny.WORDS) | st.text("ab -_>é語1", min_size=1, max_size=6), min_size=1, max_size=50),
    st.sampled_from([None, "thing"]),
)
def test_build_hierarchy_returns_each_term_once_in_a_tree(tiny_models, terms, root):
    terms = ["dog", *terms]
    rows = hf_lrc.build_hierarchy(terms, root=root, **tiny_models)
    expected_terms = {" ".join(term.split()) for term in terms} - {""} | ({root} if root else set())
    assert sorted(row["term"] for row in rows) == sorted(expected_terms)
    paths = {"": ""}
    for row in rows:
        assert tuple(row) == COLUMNS and (row["score"] is None or 0 <= row["score"] <= 1)
        if row["synonym_of"]:
            assert row["path"] == paths[row["synonym_of"]]
        else:
            paths[row["term"]] = paths[row["parent"]] + " > " + row["term"] if row["parent"] else row["term"]
            assert row["path"] == paths[row["term"]]
    assert root is None or [row["term"] for row in rows if not row["parent"] and not row["synonym_of"]] == [root]


@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".jsonl", ".parquet", ".ttl"])
def test_build_hierarchy_output_reads_back_as_the_same_vocabulary(tiny_models, tmp_path, extension):
    output = tmp_path / f"tree{extension}"
    rows = hf_lrc.build_hierarchy(TERMS, output, root="object", **tiny_models)
    vocabulary = hf_lrc.read_vocabulary(output)
    assert list_paths(vocabulary) == sorted(row["path"] for row in rows if not row["synonym_of"])
    assert sorted(vocabulary.list_terms()) == sorted(TERMS)
    assert "Chair" not in vocabulary.names.values()


def test_build_hierarchy_accepts_a_data_frame_and_joins_the_definitions_of_a_repeated_term(tiny_models, caplog):
    frame = pandas.DataFrame({"term": ["chair", "table", "chair"], "definition": ["a seat", None, "a leader"]})
    rows = hf_lrc.build_hierarchy(frame, **tiny_models)
    assert {row["term"]: row["definition"] for row in rows} == {"chair": "a seat / a leader", "table": ""}
    assert "2 definitions" in caplog.text


def test_build_hierarchy_loads_no_model_for_one_term():
    (row,) = hf_lrc.build_hierarchy(iter(["dog"]), **MISSING_MODELS)
    assert (row["term"], row["parent"], row["path"]) == ("dog", "", "dog")


def test_build_hierarchy_keeps_an_invalid_term_with_its_error():
    rows = hf_lrc.build_hierarchy(["Dog", "x" * 300], root="dog", **MISSING_MODELS)
    assert [(row["parent"], row["score"]) for row in rows] == [("", 1.0), ("Dog", None)]
    assert "limit is 256" in rows[1]["note"]


def test_build_hierarchy_adds_a_missing_root_with_a_warning(tiny_models, caplog):
    assert hf_lrc.build_hierarchy(["dog", "cat"], root="justice", **tiny_models)[0]["path"] == "justice"
    assert "'justice' is not in the list" in caplog.text


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ([], {}, "has none"),
        ([(" ", "a definition")], {}, "from 1 to"),
        ([f"term {index}" for index in range(MAX_TERM_COUNT + 1)], {}, "20,000 terms, but got 20,001"),
        (["dog", "x" * 20_000], {}, "one term per line"),
        (["dog", "cat"], {"root": " "}, "--root to be a term"),
        (["dog", "cat"], {"root": 5}, "--root to be a term"),
        (["dog", "cat"], {"base_iri": "my terms/"}, "--base-iri"),
        (["dog", "a > b"], {"output": "tree.txt"}, "cannot hold the term 'a > b'"),
        (["dog", "cat"], {"output": "tree.pdf"}, r"\.ttl"),
        ("thesaurus.ttl", {}, "is a vocabulary"),
    ],
)
def test_build_hierarchy_rejects_bad_input_before_loading_models(terms, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        hf_lrc.build_hierarchy(terms, **options, **MISSING_MODELS)
    assert list(tmp_path.iterdir()) == []


def test_build_prints_only_the_table_to_a_pipe(run_build):
    exit_code, stdout, _ = run_build("--root", "object")
    rows = list(csv.reader(io.StringIO(stdout), delimiter="\t"))
    assert (exit_code, tuple(rows[0]), rows[1][0], len(rows)) == (0, COLUMNS, "object", len(TERMS) + 1)


def test_build_prints_the_tree_on_a_terminal(run_build, tmp_path, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
    exit_code, stdout, _ = run_build("--root", "object", "--output", tmp_path / "tree.csv")
    assert exit_code == 0 and stdout.startswith("\nobject") and "= Chair" in stdout


@pytest.mark.parametrize("name", ["tree.csv", "tree.ttl", "tree.txt", "tree.html"])
def test_build_replaces_only_an_unchanged_output(run_build, tmp_path, name):
    output = tmp_path / name
    assert run_build("--output", output)[0] == run_build("--output", output)[0] == 0
    output.write_text("edited")
    exit_code, _, stderr = run_build("--output", output)
    assert exit_code != 0 and "--overwrite" in stderr and output.read_text() == "edited"


@given(st.integers(2, 12), st.booleans(), st.integers(0, 1000))
def test_select_parents_returns_no_cycle_and_one_top_concept_under_a_root(term_count, is_forest, seed):
    generator = torch.Generator().manual_seed(seed)
    indices = torch.tensor([[other for other in range(term_count) if other != index] for index in range(term_count)])
    mask = torch.ones_like(indices, dtype=torch.bool)
    mask[0] = is_forest
    scores = torch.rand(term_count, term_count, generator=generator)
    candidates = Candidates(indices, mask, scores[:, 1:], scores[:, 1:, None], is_forest)
    choices = select_parents(candidates, ParentProbabilities(scores[:, 1:], scores[:, 0]))
    parents = {index: {choice.parent_index} - {None} for index, choice in enumerate(choices)}
    assert Hierarchy(parents).cycles == []
    assert is_forest or [index for index in parents if not parents[index]] == [0]


def test_select_parents_drops_the_weaker_link_of_a_cycle():
    indices = torch.tensor([[1], [0]])
    candidates = Candidates(indices, indices >= 0, torch.zeros(2, 1), torch.zeros(2, 1, 1), is_forest=True)
    choices = select_parents(
        candidates, ParentProbabilities(torch.tensor([[0.625], [0.75]]), torch.tensor([0.25, 0.125]))
    )
    assert [choice[:2] for choice in choices] == [(None, 0.25), (0, 0.75)]


def test_list_candidate_pairs_keeps_terms_with_different_qualifiers_apart():
    texts = ["Mercury (planet)", "Mercury (element)", "Mercury", "mercury (Planet)"]
    assert list_candidate_pairs(texts, torch.ones(4, 4) / 2, "en") == [(0, 3)]


def test_merge_synonyms_prefers_the_first_term_and_reports_the_weakest_pair():
    pairs = [SynonymPair(2, 3, 0.99), SynonymPair(0, 1, 0.97), SynonymPair(1, 2, 0.95), SynonymPair(3, 4, 0.3)]
    assert merge_synonyms(pairs) == {1: Merge(0, 0.97), 2: Merge(0, 0.95), 3: Merge(0, 0.95)}


def test_merge_synonyms_merges_an_uncertain_pair_only_if_it_is_a_variant():
    pairs = [SynonymPair(0, 1, 0.8), SynonymPair(2, 3, 0.7, is_variant=True)]
    assert merge_synonyms(pairs) == {3: Merge(2, 0.7)}


def test_token_coverage_weights_rare_tokens_higher_and_allows_empty_lists():
    tokens = [["iron", "ore"], ["ore"], ["iron", "oxide"], []]
    coverage = TokenCoverage(tokens, tokens)
    matrix = coverage.compute_for_chunk(slice(0, 4))
    assert matrix[0, 1] == pytest.approx(1) and 0 < matrix[0, 2] < 0.5 and not matrix[3].any()
    assert coverage.compute_for_pairs(*np.indices((4, 4))) == pytest.approx(matrix)


def test_format_tree_draws_branches_and_synonyms_and_escapes_control_characters():
    rows = [
        TermRow("seat", score=1.0),
        TermRow("chair", "seat", 0.9),
        TermRow("arm\x1bchair", "chair"),
        TermRow("sofa", "seat", 0.456),
        TermRow("couch", synonym_of="sofa"),
    ]
    rows = [row._asdict() for row in arrange_rows(rows)]
    expected_lines = ["seat  1.00", "├── chair  0.90", "│   └── arm\\x1bchair", "└── sofa = couch  0.46"]
    assert format_tree(rows).splitlines() == expected_lines
    assert "2 more concepts" in format_tree(rows, max_line_count=2)
