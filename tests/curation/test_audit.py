import csv
import sys

import openpyxl
import pandas
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from vocabulary import sample_files
from vocabulary.sample_files import read_tree, write_text_file, write_turtle

import hf_lrc
from hf_lrc import InputError, ModelError
from hf_lrc.curation.audit.findings import FINDINGS
from hf_lrc.curation.audit.link_features import list_senses
from hf_lrc.curation.audit.misspelling import find_misspellings
from hf_lrc.retrieval import sentence_encoder

CSV_WITH_ERRORS = """id,parent id,name,tier 1,tier 2
1,,Food,Food,
2,1,Bread,Food,Bread
3,3,Rice,Food,Rice
4,,Toys,Toys,
5,1,Kites,Toys,Kites
6,99,Dolls,Toys,Dolls
7,1,Bread,Food,Bread
"""
PAIRS_WITH_WRONG_PARENT = [("dog", "animal"), ("cat", "animal"), ("cat", "justice")]
PATHS_NAMED_LIKE_PARENT = [f"shelf {number} > shelf {number}" for number in range(8)]
ROW_WITH_UNKNOWN_RELATION = ("a", "b", "odd")


def run_structural_audit(source, **options):
    rows = hf_lrc.audit(source, certain_only=True, **options)
    return [(row["source"], row["finding"], row["suggestion"]) for row in rows]


@pytest.fixture
def model_options(relate, encoders):
    return {"model": relate, "encoder": encoders["bert"]}


@pytest.fixture
def csv_path(tmp_path):
    return write_text_file(tmp_path / "a.csv", CSV_WITH_ERRORS)


@pytest.fixture
def review_path(csv_path, model_options):
    path = csv_path.with_name("review.xlsx")
    hf_lrc.audit(csv_path, path, **model_options)
    return path


def test_audit_sorts_errors_by_severity_and_suggests_fixes(csv_path):
    assert run_structural_audit(csv_path) == [
        ("Rice", "levels-disagree, own-parent", "Food"),
        ("Dolls", "levels-disagree, missing-parent", "Toys"),
        ("Kites", "levels-disagree", "Toys"),
        ("Bread", "duplicate", "remove"),
    ]


def test_audit_command_with_output_prints_summary_to_stderr(csv_path, cli, model_dir, encoders):
    output_path = csv_path.with_name("review.xlsx")
    exit_code, stdout, stderr = cli(
        "audit", csv_path, "--model", model_dir, "--encoder", encoders["bert"], "--output", output_path
    )
    assert (exit_code, stdout) == (0, "")
    assert "Kites under Food (row 6)" in stderr
    assert output_path.exists()
    assert csv_path.read_text() == CSV_WITH_ERRORS


def test_audit_formats_workbook_for_review(review_path):
    sheet = openpyxl.load_workbook(review_path).active
    column_names = [cell.value for cell in sheet[1]]
    assert sheet.freeze_panes == "A2"
    assert sheet.auto_filter.ref
    assert sheet.data_validations.dataValidation[0].formula1 == '"yes,no"'
    assert sheet[4][column_names.index("path")].value == "Food > Kites"


def test_audit_workbook_fixes_all_errors_when_applied(csv_path, review_path, cli):
    workbook = openpyxl.load_workbook(review_path)
    accept_index = [cell.value for cell in workbook.active[1]].index("accept")
    for row in workbook.active[2:5]:
        row[accept_index].value = "yes"
    workbook.save(review_path)
    output_path = csv_path.with_name("b.csv")
    exit_code, _, _ = cli("apply", csv_path, review_path, "--output", output_path)
    assert exit_code == 0
    assert run_structural_audit(output_path) == []
    expected_parents = {"Food": None, "Bread": "Food", "Rice": "Food", "Toys": None, "Kites": "Toys", "Dolls": "Toys"}
    assert read_tree(output_path) == expected_parents


@pytest.mark.parametrize(
    ("invalid_triples", "expected"),
    [
        (':c s:prefLabel "elm" ; s:broader :a, :b .', ("elm", "redundant-link", "remove")),
        (':c s:prefLabel "elm" ; s:broader :gone .', ("elm", "missing-parent", "")),
        (':c s:prefLabel "elm" ; s:broader <http://elsewhere.example/x> .', ("elm", "outside-parent", "")),
        (':c s:prefLabel "Tree" ; s:broader :a .', ("Tree", "duplicate", "")),
        (':c s:prefLabel "tree" ; s:broader :b .', ("tree", "named-like-parent", "")),
        (':c s:prefLabel "plant" ; s:broader :b .', ("plant", "shared-label", "")),
        (':c s:prefLabel "elm" .', ("elm", "orphan", "")),
        (':c s:prefLabel "cafÃ©" ; s:broader :a .', ("cafÃ©", "garbled-label", "")),
        (':c s:prefLabel "elm " ; s:broader :a .', ("elm", "padded-label", "elm")),
        (':c a s:Concept ; s:altLabel "elm" ; s:broader :a .', ("elm", "missing-label", "")),
        (':b s:prefLabel "wood" .', ("tree", "two-preferred-labels", "")),
        (':b s:altLabel "tree" .', ("tree", "repeated-label", "remove")),
        (':b s:altLabel "plant" .', ("tree", "shared-synonym", "")),
        (":b s:related :a .", ("tree", "related-in-line", "")),
        (":b s:topConceptOf :scheme .", ("tree", "top-concept-with-parent", "")),
        (":a owl:deprecated true .", ("tree", "retired-parent", "")),
    ],
)
def test_audit_reports_one_finding_per_error(invalid_triples, expected, tmp_path):
    valid_triples = ':a s:prefLabel "plant" . :b s:prefLabel "tree" ; s:broader :a . '
    assert run_structural_audit(write_turtle(tmp_path / "a.ttl", valid_triples + invalid_triples)) == [expected]


@pytest.mark.parametrize("file_name", ["skos.ttl", "terms.obo", "paths.txt", "tiers.tsv", "pairs.csv"])
@settings(max_examples=6)
@given(tree=sample_files.draw_trees())
def test_audit_reports_no_structural_finding_for_valid_tree(file_name, tree, tmp_path_factory):
    assert run_structural_audit(sample_files.write_sample(file_name, tree, tmp_path_factory.mktemp("tree"))) == []


@given(parent_indices=st.lists(st.integers(0, 7), min_size=8, max_size=8))
def test_audit_detects_cycles_by_id_when_all_labels_are_equal(parent_indices):
    first_id = 10
    parent_ids = [first_id + index for index in parent_indices] + [0]  # the last row is a root
    frame = pandas.DataFrame({"id": range(first_id, first_id + 9), "name": "other", "parent id": parent_ids})
    reported_indices = set()
    for row in hf_lrc.audit(frame, certain_only=True):
        if {"cycle", "own-parent"}.intersection(row["finding"].split(", ")):
            reported_indices.add(int(row["source_id"]) - first_id)
    # After as many steps as there are nodes, only the nodes on a cycle are still reached.
    cycle_indices = set(range(8))
    for _ in parent_indices:
        cycle_indices = {parent_indices[index] for index in cycle_indices}
    assert reported_indices == cycle_indices


def test_audit_collapses_repeated_warning_into_one_row():
    (row,) = hf_lrc.audit(PATHS_NAMED_LIKE_PARENT, certain_only=True)
    assert row["finding"] == "named-like-parent"
    assert row["note"].startswith("8 cases")


def test_audit_lists_each_repeated_warning_with_list_all():
    assert len(run_structural_audit(PATHS_NAMED_LIKE_PARENT, list_all=True)) == 8


def test_audit_lists_each_case_of_infrequent_warning():
    assert len(run_structural_audit(PATHS_NAMED_LIKE_PARENT[:2])) == 2


def test_audit_reports_each_single_term_rule_and_merges_repeated_pair(tmp_path, model_options):
    path = write_text_file(tmp_path / "a.txt", "cup;mug\ndog, dogs\ndogs, dog\npot;pan\n")
    rows = hf_lrc.audit(path, **model_options)
    assert [row["where"] for row in rows] == ["line 1", "line 4", "line 2, line 3"]
    assert rows[0]["finding"] == "joins-nothing"
    assert rows[2]["doubt"] > 0


def test_audit_gives_one_way_rule_lower_error_probability(tmp_path, model_options):
    (one_way_row,) = hf_lrc.audit(write_text_file(tmp_path / "a.txt", "dog => justice\n"), **model_options)
    (two_way_row,) = hf_lrc.audit(write_text_file(tmp_path / "b.txt", "dog, justice\n"), **model_options)
    assert one_way_row["doubt"] < two_way_row["doubt"]


@pytest.mark.parametrize(
    ("rule", "expected_note"),
    [
        ("city, cities", "a plural or another spelling"),
        ("United States, U.S.", "an acronym"),
        ("recieve, receive", "a typo or another spelling"),
        ("building, bldg", "a clipped form"),
    ],
)
def test_audit_notes_variant_kind_of_unflagged_synonyms(rule, expected_note, tmp_path, model_options, monkeypatch):
    monkeypatch.setattr("hf_lrc.curation.audit.findings.MIN_REPORTED_PROBABILITY", 1.0)
    (row,) = hf_lrc.audit(write_text_file(tmp_path / "a.txt", f"{rule}\n"), language="en", **model_options)
    assert row["note"] == expected_note


def test_audit_detects_cycle_across_relation_names_in_pair_table(model_options, tmp_path, caplog):
    pairs = [
        ("dog", "animal", "broader"),
        ("thing", "animal", "narrower"),
        ("thing", "Dog", "IsA"),
        ("cat", "animal", "broader"),
    ]
    rows = hf_lrc.audit(tiny.write_rows(tmp_path / "a.tsv", pairs), **model_options)
    assert sorted(row["where"] for row in rows if "cycle" in row["note"]) == ["row 2", "row 3", "row 4"]
    (narrower_row,) = (row for row in rows if row["where"] == "row 3")
    assert (narrower_row["source"], narrower_row["stated"]) == ("animal", "broader")
    assert "has a cycle" in caplog.text


def test_audit_does_not_score_row_with_unknown_relation(model_options, tmp_path):
    path = tiny.write_rows(tmp_path / "a.tsv", [("dog", "animal", "broader"), ROW_WITH_UNKNOWN_RELATION])
    last_row = hf_lrc.audit(path, language="en", **model_options)[-1]
    assert (last_row["where"], last_row["doubt"]) == ("row 3", None)
    assert last_row["note"] == "the model has no label that means 'odd'"


def test_audit_raises_if_no_relation_matches_model(model_options, tmp_path):
    path = tiny.write_rows(tmp_path / "a.tsv", [ROW_WITH_UNKNOWN_RELATION])
    with pytest.raises(InputError, match=r"one of the model's labels, .* but the file has \['odd'\]"):
        hf_lrc.audit(path, **model_options)


@pytest.mark.parametrize("file_name", ["skos.ttl", "paths.txt", "ids.csv", "pairs.csv"])
@settings(max_examples=6)
@given(tree=sample_files.draw_trees())
def test_audit_scores_every_link_and_makes_applicable_suggestions(file_name, tree, relate, encoders, tmp_path_factory):
    path = sample_files.write_sample(file_name, tree, tmp_path_factory.mktemp("tree"))
    rows = hf_lrc.audit(path, model=relate, encoder=encoders["bert"])
    link_rows = [row for row in rows if row["stated"] == "broader"]
    expected_links = [(child, parent) for child, parent in tree.items() if parent]
    assert sorted((row["source"], row["target"]) for row in link_rows) == sorted(expected_links)
    error_probabilities = [row["doubt"] for row in rows]
    assert error_probabilities == sorted(error_probabilities, reverse=True)
    assert all(0 < probability <= 1 for probability in error_probabilities)
    output_path = path.with_name(f"new_{file_name}")
    rows_with_suggestion = [row for row in link_rows if row["suggestion"]]
    for row in rows_with_suggestion[:2]:
        hf_lrc.apply(path, [row | {"accept": "yes"}], output_path)
        assert read_tree(output_path)[row["source"]] != row["target"]


def test_audit_continues_if_default_encoder_is_missing(relate, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sentence_encoder, "ENGLISH_ENCODER", str(tmp_path / "missing_encoder"))
    rows = hf_lrc.audit(PAIRS_WITH_WRONG_PARENT, model=relate, language="en")
    assert rows[0]["target"] == "justice"
    assert "without its sentence encoder" in caplog.text


def test_audit_raises_if_custom_encoder_is_missing(relate, tmp_path):
    with pytest.raises(ModelError, match="missing_encoder"):
        hf_lrc.audit(PAIRS_WITH_WRONG_PARENT, model=relate, encoder=tmp_path / "missing_encoder")


def test_audit_command_writes_table_to_pipe(csv_path, cli):
    _, stdout, stderr = cli("audit", csv_path, "--certain-only")
    header, *rows = csv.reader(stdout.splitlines(), delimiter="\t")
    assert header[:7] == ["source", "target", "stated", "label", "doubt", "where", "note"]
    assert len(rows) == 4
    assert "Findings: own-parent 1, missing-parent 1, levels-disagree 3, duplicate 1." in stderr


def test_audit_command_prints_summary_to_terminal(csv_path, cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, stdout, _ = cli("audit", csv_path, "--certain-only")
    assert stdout.startswith("Findings: ")


@pytest.mark.parametrize(("fail_on", "expected_exit_code"), [("cycle", 0), ("cycle,duplicate", 1), ("fault", 1)])
def test_audit_command_fails_only_on_named_findings(fail_on, expected_exit_code, csv_path, cli):
    exit_code, _, _ = cli("audit", csv_path, "--certain-only", "--fail-on", fail_on)
    assert exit_code == expected_exit_code


@pytest.mark.parametrize(
    ("fail_on", "expected_message"),
    [("cycles", "but got 'cycles'"), ("misplaced", "--fail-on misplaced requires a model")],
)
def test_audit_command_rejects_invalid_fail_on(fail_on, expected_message, csv_path, cli):
    exit_code, _, stderr = cli("audit", csv_path, "--certain-only", "--fail-on", fail_on)
    assert exit_code == 2
    assert expected_message in stderr


def test_audit_rejects_input_path_as_output(csv_path):
    with pytest.raises(InputError, match="is the input"):
        hf_lrc.audit(csv_path, csv_path, certain_only=True)


def test_audit_docs_name_every_finding(checkout):
    page = (checkout / "docs" / "audit.md").read_text(encoding="utf-8")
    assert [kind for kind in FINDINGS if f"`{kind}`" not in page] == []


@pytest.mark.parametrize("variant", ["ANIMAL", "animal.", "ａｎｉｍａｌ"])
def test_audit_reports_variants_of_path_level_as_duplicate(variant):
    (row,) = hf_lrc.audit([f"{variant} > bird", "animal > fish"], certain_only=True)
    assert row["finding"] == "duplicate"
    assert {row["source"], row["target"]} == {variant, "animal"}


@pytest.mark.parametrize("symbols", [("CO", "Co"), ("MW", "mW"), ("COCl2", "CoCl2")])
def test_audit_accepts_symbols_that_differ_only_in_case(symbols):
    assert run_structural_audit([f"Symbols > {symbol}" for symbol in symbols]) == []


def test_audit_writes_review_page(csv_path):
    page_path = csv_path.with_name("review.html")
    hf_lrc.audit(csv_path, page_path, certain_only=True, device="cpu", cache=False)
    assert "Kites" in page_path.read_text(encoding="utf-8")


def test_audit_names_the_other_duplicate_by_its_path(tmp_path):
    triples = ':a s:prefLabel "plant" . :b s:prefLabel "tree" ; s:broader :a . :c s:prefLabel "tree" ; s:broader :a .'
    (row,) = hf_lrc.audit(write_turtle(tmp_path / "a.ttl", triples), certain_only=True)
    assert "plant > tree" in row["note"]


def test_audit_names_the_concept_in_each_predicted_note(model_options, monkeypatch):
    monkeypatch.setattr("hf_lrc.curation.audit.findings.MIN_REPORTED_PROBABILITY", 0.0)
    rows = hf_lrc.audit(PAIRS_WITH_WRONG_PARENT, language="en", **model_options)
    assert len(rows) >= len(PAIRS_WITH_WRONG_PARENT)
    assert all(repr(row["source"]) in row["note"] for row in rows)


def test_list_senses_adds_synonyms_and_qualified_name(tmp_path):
    triples = ':a s:prefLabel "land" . :b s:prefLabel "bank (river)" ; s:altLabel "shore" ; s:broader :a .'
    vocabulary = hf_lrc.read_vocabulary(write_turtle(tmp_path / "a.ttl", triples))
    senses = [list_senses(concept_id, vocabulary) for concept_id in vocabulary.names]
    assert sorted(senses) == [["bank (river)", "shore", "river bank"], ["land"]]


def test_find_misspellings_reports_rare_word_one_edit_from_known_word():
    candidates = find_misspellings(["kitchen furnitrue", "garden furniture", "chrysotile"], "en")
    assert [(candidate.word, candidate.correction) for candidate in candidates] == [("furnitrue", "furniture")]


def test_find_misspellings_skips_word_that_several_labels_use():
    assert list(find_misspellings(["kitchen furnitrue", "garden furnitrue"], "en")) == []


def test_find_misspellings_yields_nothing_without_word_list():
    assert list(find_misspellings(["kitchen furnitrue", "garden furniture"], "xx")) == []
