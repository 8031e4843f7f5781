import csv
import json

import openpyxl
import pandas
import pytest
import rdflib
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from vocabulary import sample_files
from vocabulary.sample_files import read_tree, write_text_file, write_turtle

import hf_lrc
from hf_lrc import InputError
from hf_lrc.vocabulary.loading import read_vocabulary

TREE = {"goods": None, "tools": "goods", "drinks": "goods", "saw": "tools", "tea": "tools", "green tea": "tea"}
GRAPH_EXTENSIONS = (".ttl", ".rdf", ".nt", ".n3", ".jsonld", ".gz", ".owl", ".obo")
# After two edits, these have the same content but may differ in their bytes.
RESERIALIZED_EXTENSIONS = (*GRAPH_EXTENSIONS[:-1], ".xlsx", ".parquet")


def make_audit_row(source, target, suggestion, stated="broader", accept="yes", **other_cells):
    return {
        "source": source,
        "target": target,
        "stated": stated,
        "suggestion": suggestion,
        "accept": accept,
        **other_cells,
    }


def make_place_row(term, parent):
    return {"term": term, "parent": parent, "accept": "yes"}


def make_suggest_row(source, target, label="synonym"):
    return {"source": source, "target": target, "label": label, "accept": "yes"}


def run_apply(path, *rows, **options):
    before, output = path.read_bytes(), path.with_name("new_" + path.name)
    hf_lrc.apply(path, list(rows), output, **options)
    assert path.read_bytes() == before
    return output


@pytest.mark.parametrize("file_name", sample_files.SAMPLE_WRITERS)
@settings(max_examples=12)
@given(tree=sample_files.draw_trees(), data=st.data())
def test_apply_moves_concept_and_restores_it(file_name, tree, data, tmp_path_factory):
    path = sample_files.write_sample(file_name, tree, tmp_path_factory.mktemp("tree"))
    child = data.draw(st.sampled_from(list(tree)[1:]))
    candidate_parents = [
        name for name in tree if child not in sample_files.get_tree_path(tree, name) and name != tree[child]
    ]
    assume(candidate_parents)
    old, new = tree[child], data.draw(st.sampled_from(candidate_parents))
    unchanged_path = run_apply(path, make_audit_row(child, old, new, accept="no"))
    assert unchanged_path.read_bytes() == path.read_bytes()
    moved_path = run_apply(path, make_audit_row(child, old, new))
    assert read_tree(moved_path) == tree | {child: new}
    restored_path = run_apply(moved_path, make_audit_row(child, new, old))
    assert read_tree(restored_path) == tree
    if path.suffix not in RESERIALIZED_EXTENSIONS and not file_name.startswith("outline"):
        assert restored_path.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("file_name", sample_files.SAMPLE_WRITERS)
@settings(max_examples=8)
@given(tree=sample_files.draw_trees(), term=st.sampled_from(sample_files.NAMES), data=st.data())
def test_apply_adds_new_concepts(file_name, tree, term, data, tmp_path_factory):
    assume(term not in tree)
    parent = data.draw(st.sampled_from(list(tree)))
    path = sample_files.write_sample(file_name, tree, tmp_path_factory.mktemp("tree"))
    output = run_apply(path, make_place_row(term, parent), make_place_row("oolong", term))
    assert read_tree(output) == tree | {term: parent, "oolong": term}
    with pytest.raises(InputError, match="applied already"):
        run_apply(output, make_place_row(term, parent))


@pytest.mark.parametrize("file_name", sample_files.SAMPLE_WRITERS)
def test_apply_reverses_and_removes_links(file_name, tmp_path):
    path = sample_files.write_sample(file_name, TREE, tmp_path)
    reversed_parents = {"green tea": "tools", "tea": "green tea"}
    if path.suffix in GRAPH_EXTENSIONS or file_name.startswith("pairs"):
        reversed_parents = {"green tea": None, "tea": "green tea + tools"}
    assert read_tree(run_apply(path, make_audit_row("green tea", "tea", "Reverse"))) == TREE | reversed_parents
    assert read_tree(run_apply(path, make_audit_row("tea", "tools", "remove"))) == TREE | {"tea": None}


@pytest.mark.parametrize("file_name", ["skos.ttl", "terms.obo", "paths.txt", "tiers.tsv", "pairs.csv"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([make_audit_row("tools", "goods", "green tea")], "cycle"),
        ([make_audit_row("tea", "tools", "tea")], "cycle"),
        ([make_audit_row("tools", "goods", "drinks"), make_audit_row("drinks", "goods", "saw")], "cycle"),
        (
            [make_audit_row("saw", "tools", "drinks"), make_audit_row("tea", "tools", "coffee")],
            "row 2.*no concept 'coffee'",
        ),
        ([make_audit_row("tea", "drinks", "goods")], "has changed since"),
        ([make_audit_row("tea", "tools", "drinks"), make_audit_row("tea", "tools", "remove")], "conflicts"),
        ([make_audit_row("tea", "tools", "")], "no suggestion"),
        ([make_audit_row("tea", "tools", "drinks", accept="maybe")], "expected yes, no or nothing"),
        ([make_suggest_row("tea", "saw", "antonym")], "not 'antonym'"),
        ([{"source": "tea", "target": "tools"}], "Expected the output of audit"),
    ],
)
def test_apply_writes_nothing_if_any_row_is_invalid(file_name, rows, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_apply(sample_files.write_sample(file_name, TREE, tmp_path), *rows)
    assert [path.name for path in tmp_path.iterdir()] == [file_name]


def test_apply_rejects_invalid_output_path(tmp_path):
    path = sample_files.write_sample("ids.csv", TREE, tmp_path)
    review = write_text_file(tmp_path / "review.csv", "term,parent,accept\nawl,tools,yes\n")
    for output, message in ((path, "is the input"), (review, "is the input"), (tmp_path / "a.ttl", "ending in '.csv'")):
        with pytest.raises(InputError, match=message):
            hf_lrc.apply(path, review, output)


def test_apply_rejects_ambiguous_label(tmp_path):
    path = write_text_file(tmp_path / "a.txt", "A > Other\nB > Other\nB > nails\n")
    with pytest.raises(InputError, match="could be any of"):
        run_apply(path, make_audit_row("nails", "B", "Other"))
    assert (
        run_apply(path, make_audit_row("nails", "B", "A > Other")).read_text()
        == "A > Other\nB > Other\nA > Other > nails\n"
    )


def test_apply_reads_review_saved_by_excel(tmp_path, cli):
    path = write_text_file(tmp_path / "a.csv", "id,name,parent_id\n007,Käse,\n1.10,true,007\n008,Milch,\n")
    header = "Accept;Source;Target;Stated;Source ID;Target ID;Suggestion;Comment\r\n"
    (review := tmp_path / "review.csv").write_bytes(
        f"{header} YES ;TRUE;Käse;broader;1,1;7;8;ok\r\n;;;;;;;\r\n".encode("cp1252")
    )
    code, _, error = cli("apply", path, review, "--output", tmp_path / "b.csv")
    assert code == 2 and "--review-encoding cp1252" in error
    code, out, _ = cli("apply", path, review, "--output", tmp_path / "b.csv", "--review-encoding", "cp1252")
    assert (code, out) == (0, "Moved 'true' from 'Käse' to 'Milch'\n")
    assert (tmp_path / "b.csv").read_text("utf-8") == "id,name,parent_id\n007,Käse,\n1.10,true,008\n008,Milch,\n"


def test_apply_preserves_other_triples(tmp_path):
    body = """:a s:prefLabel "drink"@en-GB ; s:notation 1.50, "007"^^<http://www.w3.org/2001/XMLSchema#integer> .
    :b s:prefLabel "tool"@en ; s:narrower :c ; s:note [ rdfs:comment "two\\nlines" ], ( :a :b ) .
    :c s:prefLabel "tea"@en, "Tee"@de ; s:broader :b ; s:altLabel "saw"@en, "saw"@de ."""
    rows = make_audit_row("tea", "tool", "drink"), make_audit_row("tea", "saw", "remove", "synonym")
    output = run_apply(write_turtle(tmp_path / "a.ttl", body), *rows)
    body = body.replace("s:narrower :c ;", "").replace("broader :b", "broader :a").replace('"saw"@en, ', "")
    expected = rdflib.Graph().parse(write_turtle(tmp_path / "b.ttl", body + ":a s:narrower :c ."))
    assert rdflib.Graph().parse(output).isomorphic(expected) and "@en-GB" in output.read_text()


def test_apply_writes_directory(tmp_path):
    unchanged_path = write_turtle(
        tmp_path / "old" / "1.ttl", '# kept\n:a s:prefLabel "drink" . :b s:prefLabel "tool" .'
    )
    write_turtle(tmp_path / "old" / "2.ttl", ':c s:prefLabel "tea" ; s:broader :b .')
    hf_lrc.apply(tmp_path / "old", [make_audit_row("tea", "tool", "drink")], tmp_path / "new")
    assert read_tree(tmp_path / "new") == {"drink": None, "tool": None, "tea": "drink"}
    assert (tmp_path / "new" / "1.ttl").read_bytes() == unchanged_path.read_bytes()


def test_apply_preserves_other_cells_and_sheets(tmp_path):
    workbook = openpyxl.load_workbook(path := sample_files.write_sample("ids.xlsx", TREE, tmp_path))
    workbook.active["B2"].font = openpyxl.styles.Font(bold=True)
    workbook.create_sheet("Notes")["A1"] = "=1+1"
    workbook.save(path)
    new = openpyxl.load_workbook(run_apply(path, make_audit_row("tea", "tools", "drinks")))
    assert [cell.value for cell in new.active[6]] == [104, "tea", 102, "Kim"]
    assert new.active["B2"].font.bold and new["Notes"]["A1"].value == "=1+1"


def test_apply_saves_data_frame_as_table(tmp_path):
    hf_lrc.apply(
        pandas.DataFrame(sample_files.make_records(TREE)),
        pandas.DataFrame([make_place_row("awl", "tools")]),
        tmp_path / "a.csv",
    )
    assert read_tree(tmp_path / "a.csv") == TREE | {"awl": "tools"}


@pytest.mark.parametrize("file_name", ["skos.ttl", "xl.ttl.gz", "classes.owl", "terms.obo"])
def test_apply_adds_and_removes_alternative_label(file_name, tmp_path):
    output = run_apply(sample_files.write_sample(file_name, TREE, tmp_path), make_suggest_row('"chai"', "tea"))
    assert ("tea", '"chai"', "synonym") in [link[:3] for link in read_vocabulary(output).links]
    output = run_apply(output, make_audit_row("tea", '"chai"', "remove", "synonym"))
    assert {link.relation for link in read_vocabulary(output).links} == {"broader"}


def test_apply_preserves_other_rules(tmp_path):
    path = write_text_file(
        tmp_path / "a.txt", "# ours\r\nbuy,sell,purchase|0.9\r\ntv  => television\r\na;b\r\nsell, buy\r\n"
    )
    rows = make_audit_row("buy", "sell", "remove", "synonym"), make_audit_row("a;b", "", "remove", "")
    assert (
        run_apply(path, *rows).read_bytes()
        == b"# ours\r\nbuy,purchase|0.9\r\nsell,purchase|0.9\r\ntv  => television\r\n"
    )
    assert (
        b"television => tv\r\n"
        in run_apply(path, make_audit_row("tv", "television", "reverse", "synonym")).read_bytes()
    )
    assert run_apply(path, make_suggest_row("1,5 l", "jug")).read_bytes() == path.read_bytes() + b"1\\,5 l, jug\r\n"


@given(groups=st.lists(st.lists(st.sampled_from("abcdef"), min_size=2, unique=True), min_size=2), data=st.data())
def test_apply_removes_only_the_accepted_pair(groups, data, tmp_path_factory):
    directory, lines = tmp_path_factory.mktemp("rules"), [", ".join(group) for group in groups]
    synsets = [f"s({id},1,'{term}',n,1,0)." for id, group in enumerate(groups) for term in group]
    files = {"a.txt": "\n".join(lines), "b.txt": "\n".join(synsets), "c.json": json.dumps({"x": {"synonyms": lines}})}
    pair = data.draw(st.permutations(groups[0]))[:2]
    for name, text in files.items():
        path = write_text_file(directory / name, text)
        before = {frozenset(link[:2]): link for link in read_vocabulary(path).links}
        removed_link = before.pop(frozenset(pair))
        assume(before)
        output = run_apply(path, make_audit_row(*removed_link[:2], "remove", "synonym"))
        assert {frozenset(link[:2]) for link in read_vocabulary(output).links} == before.keys()


def test_apply_rejects_move_below_last_level_column(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "level 1,level 2\ntools,saw\ntools,tea\n")
    with pytest.raises(InputError, match="needs 3 columns"):
        run_apply(path, make_audit_row("tea", "tools", "saw"))


def test_apply_escapes_formula_in_csv(tmp_path):
    output = run_apply(sample_files.write_sample("ids.csv", TREE, tmp_path), make_place_row("=SUM(A1)", "tools"))
    assert list(csv.reader(output.read_text().splitlines()))[-1][1] == "'=SUM(A1)"


def test_apply_writes_one_way_rules_for_the_typos_and_narrower_terms_of_queries(tmp_path):
    (tmp_path / "synonyms.txt").write_text("sofa, couch\ntv => television\n")
    rows = [("chiar", "chair", "synonym", "a typo"), ("seat", "stool", "hyponym", ""), ("rug", "mat", "synonym", "")]
    columns = ("source", "target", "label", "note")
    review = [dict(zip(columns, row, strict=True), query_count=3, accept="yes") for row in rows]
    hf_lrc.apply(tmp_path / "synonyms.txt", review, tmp_path / "new.txt")
    assert (tmp_path / "new.txt").read_text().splitlines()[2:] == ["chiar => chair", "seat => seat, stool", "rug, mat"]
    assert hf_lrc.apply(tmp_path / "new.txt", review, tmp_path / "unchanged.txt") == []


def test_apply_rejects_a_build_table_as_a_review(tmp_path):
    review = [{"term": "Saws", "parent": "Tools", "synonym_of": "", "accept": "yes"}]
    with pytest.raises(InputError, match="hf-lrc build FILE"):
        hf_lrc.apply(["Tools > Hammers"], review, tmp_path / "new.csv")


@pytest.mark.parametrize("content", ["", "# synonyms\n"])
def test_apply_starts_a_synonyms_file_from_an_empty_file(tmp_path, content):
    (tmp_path / "synonyms.txt").write_text(content)
    review = [{"source": "rug", "target": "mat", "label": "synonym", "accept": "yes"}]
    hf_lrc.apply(tmp_path / "synonyms.txt", review, tmp_path / "new.txt")
    assert (tmp_path / "new.txt").read_text().splitlines() == [*content.splitlines(), "rug, mat"]
