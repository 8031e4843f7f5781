"""Tests of a reviewed table from `build`: reading it, converting it, and editing it with `apply`."""

import csv

import pytest
import rdflib
from rdflib.namespace import SKOS

import hf_lrc
from hf_lrc.errors import InputError
from hf_lrc.vocabulary.term_rows import TermRow, arrange_rows

ROWS = [
    TermRow("furniture", score=0.9),
    TermRow("seat", "furniture", 0.8, definition="for sitting"),
    TermRow("chair", "seat", 0.7),
    TermRow("sofa", "seat", 0.6),
    TermRow("couch", score=0.95, synonym_of="sofa"),
    TermRow("table", "furniture", 0.5),
]
PATHS = {
    "furniture": "furniture",
    "seat": "furniture > seat",
    "chair": "furniture > seat > chair",
    "sofa": "furniture > seat > sofa",
    "table": "furniture > table",
}


@pytest.fixture
def write_review(tmp_path):
    """A function that writes `ROWS` with changed cells, which are given as a dict for each term."""

    def write_table(**changes):
        path = tmp_path / "reviewed.csv"
        rows = [row._replace(**changes.get(row.term, {})) for row in arrange_rows(ROWS)]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([TermRow._fields, *rows])
        return path

    return write_table


def read_paths(source):
    vocabulary = hf_lrc.read_vocabulary(source)
    return {name: vocabulary.path(id) for id, name in vocabulary.names.items()}


def test_read_vocabulary_keeps_unreviewed_rows_with_synonyms_and_definitions(write_review):
    vocabulary = hf_lrc.read_vocabulary(write_review())
    assert read_paths(vocabulary) == PATHS
    assert vocabulary.other_labels("sofa") == ["couch"]
    assert vocabulary.concepts["seat"].get_definition("") == "for sitting"


@pytest.mark.parametrize(
    ("changes", "changed_paths"),
    [
        ({"seat": {"accept": "Yes"}}, {}),
        ({"seat": {"accept": "no"}}, {"seat": "seat", "chair": "seat > chair", "sofa": "seat > sofa"}),
        ({"sofa": {"parent": "furniture"}}, {"sofa": "furniture > sofa"}),
        ({"sofa": {"parent": "furniture", "accept": "no"}}, {"sofa": "furniture > sofa"}),
        ({"sofa": {"parent": "Furniture"}}, {"sofa": "furniture > sofa"}),
        ({"table": {"term": "desk", "accept": "no"}}, {"table": None, "desk": "desk"}),
        ({"table": {"parent": ""}}, {"table": "table"}),
        ({"table": {"parent": "surface"}}, {"table": "surface > table", "surface": "surface"}),
        ({"table": {"parent": "couch"}}, {"table": "furniture > seat > sofa > table"}),
        ({"couch": {"accept": "no"}}, {"couch": "furniture > seat > couch"}),
        ({"couch": {"parent": "furniture", "synonym_of": ""}}, {"couch": "furniture > couch"}),
        ({"chair": {"synonym_of": "couch"}}, {"chair": None}),
    ],
)
def test_read_vocabulary_applies_the_review(write_review, changes, changed_paths):
    assert read_paths(write_review(**changes)) == {name: path for name, path in (PATHS | changed_paths).items() if path}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"furniture": {"parent": "chair"}}, "cycle: .*'chair' is under 'seat'"),
        ({"table": {"parent": "table"}}, "cycle: 'table' is under 'table'"),
        ({"sofa": {"synonym_of": "couch"}}, "synonym of itself"),
        ({"couch": {"parent": "table"}}, "Row 6 .* changes the parent of 'couch'"),
        ({"table": {"accept": "maybe"}}, "Row 7 .* 'maybe'"),
        ({"table": {"term": "chair"}}, "rows 4 and 7"),
        ({"table": {"term": ""}}, "row 7"),
    ],
)
def test_read_vocabulary_rejects_a_contradictory_review(write_review, changes, message):
    with pytest.raises(InputError, match=message):
        hf_lrc.read_vocabulary(write_review(**changes))


def test_build_converts_a_review_to_skos_without_a_model(write_review, tmp_path, cli):
    output = tmp_path / "tree.ttl"
    arguments = "--output", output, "--language", "en", "--base-iri", "http://shop.test/", "--model", "./missing"
    assert cli("build", write_review(table={"accept": "no"}), *arguments)[0] == 0
    graph, shop = rdflib.Graph().parse(output), rdflib.Namespace("http://shop.test/")
    assert set(graph.objects(None, SKOS.hasTopConcept)) == {shop.furniture, shop.table}
    assert graph.value(shop.sofa, SKOS.broader) == shop.seat
    assert graph.value(shop.sofa, SKOS.altLabel) == rdflib.Literal("couch", lang="en")


def test_build_hierarchy_gives_distinct_iris_to_terms_with_special_characters(tmp_path):
    terms = ["a b", "a_b", "a%20b", 'say "hi" <now>', "茶.", "C#"]
    hf_lrc.build_hierarchy([TermRow(term)._asdict() for term in terms], tmp_path / "tree.ttl")
    assert len(set(rdflib.Graph().parse(tmp_path / "tree.ttl").subjects(SKOS.prefLabel))) == len(terms)
    assert sorted(read_paths(tmp_path / "tree.ttl")) == sorted(terms)


def test_build_hierarchy_writes_a_synonym_as_a_sibling_in_paths(write_review, tmp_path):
    hf_lrc.build_hierarchy(write_review(), tmp_path / "tree.txt")
    assert read_paths(tmp_path / "tree.txt") == PATHS | {"couch": "furniture > seat > couch"}


def test_build_hierarchy_keeps_the_scores_of_unchanged_rows_and_is_idempotent(write_review):
    rows = hf_lrc.build_hierarchy(write_review(chair={"parent": "table"}, couch={"accept": "no"}))
    scores = {row["term"]: row["score"] for row in rows}
    assert scores == {"furniture": 0.9, "seat": 0.8, "chair": None, "sofa": 0.6, "couch": None, "table": 0.5}
    assert hf_lrc.build_hierarchy(rows) == rows


def test_build_hierarchy_rejects_a_root_for_a_review(write_review):
    with pytest.raises(InputError, match="--columns term"):
        hf_lrc.build_hierarchy(write_review(), root="furniture")


def test_apply_adds_a_term_and_a_synonym_to_a_reviewed_table(write_review, tmp_path):
    output = tmp_path / "new.csv"
    review = [{"term": "desk", "parent": "table", "accept": "yes"}]
    hf_lrc.apply(write_review(table={"accept": "no"}), review, output)
    assert read_paths(output) == PATHS | {"table": "table", "desk": "table > desk"}
    review = [{"source": "sofa", "target": "settee", "label": "synonym", "accept": "yes"}]
    hf_lrc.apply(output, review, tmp_path / "newer.csv")
    assert hf_lrc.read_vocabulary(tmp_path / "newer.csv").other_labels("sofa") == ["couch", "settee"]


def test_apply_moves_a_subtree_and_keeps_the_decisions_in_it(write_review, tmp_path):
    review = [{"source": "seat", "target": "furniture", "stated": "broader", "suggestion": "table", "accept": "yes"}]
    reviewed_path = write_review(couch={"accept": "no"}, chair={"parent": "sofa", "accept": "no"})
    hf_lrc.apply(reviewed_path, review, tmp_path / "new.csv")
    paths = read_paths(tmp_path / "new.csv")
    assert paths["chair"] == "furniture > table > seat > sofa > chair"
    assert paths["couch"] == "furniture > table > seat > couch"
