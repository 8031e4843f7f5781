"""`apply` changes only what was accepted, and keeps dependent cells and ids consistent."""

import csv
import shutil
import uuid

import pytest
import rdflib
from curation.test_apply import make_audit_row, make_place_row, make_suggest_row, run_apply
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from vocabulary import sample_files
from vocabulary.sample_files import read_tree, write_text_file, write_turtle

import hf_lrc
from hf_lrc import InputError, read_vocabulary


def apply_to_text(tmp_path, name, text, *rows, **options):
    return run_apply(write_text_file(tmp_path / name, text), *rows, **options).read_text(encoding="utf-8")


def accept_findings(path, **options):
    return [row | {"accept": "yes"} for row in hf_lrc.audit(path, certain_only=True, **options)]


def list_other_content(path):
    """Return the content that the test formats hold besides the hierarchy: notes, cross-references and owners."""
    vocabulary = read_vocabulary(path)
    return {category: +counts for category, counts in vocabulary.unused.items()}, vocabulary.skipped["comment lines"]


@pytest.mark.parametrize("file_name", sample_files.SAMPLE_WRITERS)
@settings(max_examples=10)
@given(tree=sample_files.draw_trees(), data=st.data())
def test_apply_preserves_everything_else(file_name, tree, data, tmp_path_factory):
    path = sample_files.write_sample(file_name, tree, tmp_path_factory.mktemp("tree"))
    moved, detached, renamed = data.draw(st.permutations(list(tree)[1:]))[:3]
    expected, rows = dict(tree), []
    for action in data.draw(st.sets(st.sampled_from(["move", "detach", "add", "rename"]), min_size=1)):
        if action == "move":
            candidates = [
                name for name in tree if moved not in sample_files.get_tree_path(tree, name) and name != tree[moved]
            ]
            assume(candidates)
            expected[moved] = data.draw(st.sampled_from(candidates))
            rows.append(make_audit_row(moved, tree[moved], expected[moved]))
        elif action == "detach":
            expected[detached] = None
            rows.append(make_audit_row(detached, tree[detached], "remove"))
        elif action == "add":
            expected["oolong"] = data.draw(st.sampled_from(list(tree)))
            rows.append(make_place_row("oolong", expected["oolong"]))
        else:
            rows.append(make_audit_row(renamed, "", "corrected", "", finding="misspelt"))
    other_content = list_other_content(path)
    for review in ([row for row in rows if "term" in row], [row for row in rows if "term" not in row]):
        path = run_apply(path, *review) if review else path
    if any(row.get("finding") for row in rows):
        new_names = {name: "corrected" if name == renamed else name for name in [*expected, None]}
        expected = {new_names[name]: new_names[parent] for name, parent in expected.items()}
    actual = read_tree(path)
    if file_name.startswith("pairs"):  # a concept may exist only as one end of a link, and a link is a row
        assert {item for item in actual.items() if item[1]} == {item for item in expected.items() if item[1]}
    else:
        assert actual == expected and list_other_content(path) == other_content


def test_apply_merges_cells_of_removed_duplicate(tmp_path):
    text = (
        "id,parent id,name,definition,synonyms,sku\n1,,Home,,,\n"
        "2,1,Pots,,pans,\n3,1|5,Pots,For soup,kettles,P-1\n4,3,Woks,,,\n5,,Sale,,,\n"
    )
    row = make_audit_row("Pots", "Pots", "remove", "", finding="duplicate", source_id="3", target_id="2")
    expected = (
        "id,parent id,name,definition,synonyms,sku\n1,,Home,,,\n"
        "2,1|5,Pots,For soup,pans|kettles,P-1\n4,2,Woks,,,\n5,,Sale,,,\n"
    )
    assert apply_to_text(tmp_path, "a.csv", text, row) == expected
    with pytest.raises(InputError, match="'sku' is 'P-1' in one and 'P-2' in the other"):
        apply_to_text(tmp_path, "a.csv", text.replace("pans,", "pans,P-2"), row)


def test_apply_keeps_label_of_merged_concept_or_rejects(tmp_path):
    row = make_audit_row("Spanners", "Wrenches", "remove", "", finding="likely-duplicate")
    text = "path,synonyms\nTools > Wrenches,\nTools > Spanners,\n"
    assert apply_to_text(tmp_path, "a.csv", text, row) == "path,synonyms\nTools > Wrenches,Spanners\n"
    with pytest.raises(InputError, match="no field for the synonym 'Spanners'"):
        apply_to_text(tmp_path, "a.txt", "Tools > Wrenches\nTools > Spanners\n", row)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Home > Pots\nHome > Pots\n", "Home > Pots\n"),
        ("a.txt", "Home\n  Pots\n  Pots\n    Woks\n", "Home\n  Pots\n    Woks\n"),
        ("a.txt", "Home > Pots\nHOME > Beds\n", "Home > Pots\nHome > Beds\n"),
        ("a.csv", "id,parent id,name\n1,,Home\n2,1,Pots\n2,1,Pots\n", "id,parent id,name\n1,,Home\n2,1,Pots\n"),
        ("a.csv", "child,parent,sku\nPots,Home,1\nPots,Home,1\n", "child,parent,sku\nPots,Home,1\n"),
    ],
)
def test_apply_removes_reported_duplicates(name, text, expected, tmp_path):
    assert apply_to_text(tmp_path, name, text, *accept_findings(write_text_file(tmp_path / name, text))) == expected


@pytest.mark.parametrize(
    ("rows", "expected_id"),
    [
        ("1,,Home\n3,1,Pots\n4,9,Beds", "10"),
        ("C007,,Home\nC002,C007,Pots", "C008"),
        ("2,,Home\n2.1,2,Pots\n2.9,2,Beds\n3,,Garden", "2.10"),
        ("20,,Home\n2001,20,Pots\n30,,Garden\n3001,30,Hoses", "2002"),
        ("home,,Home\nbaby_beds,home,Baby beds", "oil_lamps"),
        ("ex:Home,,Home\nex:BabyBeds,ex:Home,Baby beds", "ex:OilLamps"),
    ],
)
def test_apply_generates_id_in_scheme_of_file(rows, expected_id, tmp_path):
    path = write_text_file(tmp_path / "a.csv", f"id,parent id,name\n{rows}\n")
    (change,) = hf_lrc.apply(path, [make_place_row("Oil lamps", "Home")], tmp_path / "b.csv")
    assert read_vocabulary(tmp_path / "b.csv").path(expected_id) == "Home > Oil lamps"
    assert change.endswith(f"with the id {expected_id}")


def test_apply_generates_random_uuid(tmp_path):
    first_id, second_id = (uuid.UUID(int=number, version=4) for number in (1, 2))
    text = f"id,parent id,name\n{first_id},,Home\n{second_id},{first_id},Pots\n"
    new_id = apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home")).splitlines()[-1].split(",")[0]
    assert uuid.UUID(new_id).version == 4 and new_id[:30] != str(first_id)[:30]


def test_apply_skips_ids_used_elsewhere_in_obo(tmp_path):
    text = (
        "[Term]\nid: K:001\n"
        "name: home\n\n[Term]\nid: K:002\nname: pot\nalt_id: K:007\n\n[Term]\nid: UP:40\nname: object\n"
    )
    output = run_apply(
        write_text_file(tmp_path / "a.obo", text), make_place_row("bed", "home"), make_place_row("rock", "object")
    )
    assert {id: name for id, name in read_vocabulary(output).names.items() if id > "K:002"} == {
        "K:008": "bed",
        "K:009": "rock",
        "UP:40": "object",
    }


@pytest.mark.parametrize("ids", [("10.1000/a1", "10.1000/a2"), ("xqzfj", "pwmtk")])
def test_apply_takes_id_from_review_if_none_can_be_generated(ids, tmp_path):
    text = "id,parent id,name\n{0},,Home\n{1},{0},Pots\n".format(*ids)
    with pytest.raises(InputError, match="column named `id`"):
        apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home"))
    with pytest.raises(InputError, match="already used"):
        apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home") | {"id": ids[1]})
    assert (
        apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home") | {"id": "b9"})
        == f"{text}b9,{ids[0]},Beds\n"
    )


def test_apply_adds_homonym_as_new_concept(tmp_path):
    text = "id,parent id,name\n1,,Birds\n2,1,Crane\n3,,Machines\n"
    assert apply_to_text(tmp_path, "a.csv", text, make_place_row("crane", "Machines")) == text + "4,3,crane\n"
    for row in (make_place_row("Crane", "Machines") | {"id": "2"}, make_suggest_row("Crane", "Machines", "hypernym")):
        assert apply_to_text(tmp_path, "a.csv", text, row) == text.replace("2,1,", "2,1|3,")
    with pytest.raises(InputError, match="identifies concepts by name"):
        apply_to_text(
            tmp_path, "b.csv", "child,parent\nCrane,Birds\nDrill,Machines\n", make_place_row("Crane", "Machines")
        )


def test_apply_does_not_repeat_existing_parent(tmp_path):
    text = "id,parent id,name\n1,,Home\n2,,Sale\n3,1|2,Pots\n"
    assert apply_to_text(tmp_path, "a.csv", text, make_audit_row("Pots", "Home", "Sale")) == text.replace("1|2", "2")


@pytest.mark.parametrize("suggestion", ["2.1", "2,1", "7"])
def test_apply_rejects_cell_that_spreadsheet_made_ambiguous(suggestion, tmp_path):
    text = "id,parent id,name\n2,,Home\n2.1,2,Beds\n2.10,2,Pots\n007,,Sale\n8,007,7\n9,2,Woks\n"
    with pytest.raises(InputError, match="could be any of"):
        apply_to_text(tmp_path, "a.csv", text, make_audit_row("Woks", "Home", suggestion))


@pytest.mark.parametrize(("levels", "expected"), [("Home,1.10", "Home > 1.10"), ("2020", "> 2020")])
def test_audit_writes_suggestion_as_path(levels, expected, tmp_path):
    text = (
        f"id,parent id,name,tier 1,tier 2,tier 3\n1,,Home,Home\n"
        f"2,1,1.10,Home,1.10\n3,,2020,2020\n4,1,Woks,{levels},Woks\n"
    )
    path = write_text_file(tmp_path / "a.csv", text)
    (row,) = accept_findings(path)
    assert row["suggestion"] == expected and accept_findings(run_apply(path, row)) == []


def test_apply_updates_derived_columns(tmp_path):
    text = (
        "id,parent id,name,path,id path,depth,parent name,is leaf,stock\n"
        "1,,Home,Home,/1/,0,,no,1\n2,1,Pots,Home / Pots,/1/2/,1,Home,yes,2\n"
        "3,1,Woks,Home / Woks,/1/3/,1,Home,no,2\n4,3,Lids,Home / Woks / Lids,/1/3/4/,2,Woks,yes,3\n"
    )
    assert apply_to_text(tmp_path, "a.csv", text, make_audit_row("Woks", "Home", "Pots")).splitlines()[2:] == [
        "2,1,Pots,Home / Pots,/1/2/,1,Home,no,2",
        "3,2,Woks,Home / Pots / Woks,/1/2/3/,2,Pots,no,2",
        "4,3,Lids,Home / Pots / Woks / Lids,/1/2/3/4/,3,Woks,yes,3",
    ]
    assert (
        apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home"))
        == text + "5,1,Beds,Home / Beds,/1/5/,1,Home,yes,\n"
    )


def test_apply_moves_level_attributes_with_their_concepts(tmp_path):
    text = "Level 1 id,Level 1 name,Level 2 id,Level 2 name\n7,Home,31,Pots\n7,Home,32,Hoses\n8,Garden,33,Seeds\n"
    expected = text.replace("7,Home,32", "8,Garden,32")
    assert apply_to_text(tmp_path, "a.csv", text, make_audit_row("Hoses", "Home", "Garden")) == expected


@pytest.mark.parametrize(
    ("text", "suggestion", "expected"),
    [
        (
            "Level 1 code,Level 1,Level 2 code,Level 2\n7,Home,71,Pots\n7,Home,72,Hoses\n8,Garden,81,Seeds\n",
            "Garden",
            "'72'",
        ),
        ("id,parent id,name,lft,rgt\n1,,Home,1,4\n2,1,Hoses,2,3\n3,,Garden,5,6\n", "Garden", "'lft'"),
        ("id,parent id,name,url\n1,,Home,/h\n2,1,Hoses,/h/hose\n3,,Garden,/g\n", "Garden", "'url'"),
        ("term,BT,NT\nHome,,Hoses\nHoses,Home,\nGarden,,\n", "Garden", "'NT'"),
        ("id,parent id,name,section\n1,,Home,I\n2,1,Hoses,I\n3,,Garden,II\n", "Garden", "'section'"),
        ("child,parent,definition\nHoses,Home,for water\nBeds,Home,for sleep\n", "reverse", "'definition'"),
    ],
)
def test_apply_rejects_edit_that_contradicts_other_cells(text, suggestion, expected, tmp_path):
    with pytest.raises(InputError, match=expected):
        apply_to_text(tmp_path, "a.csv", text, make_audit_row("Hoses", "Home", suggestion))


def test_apply_keeps_definition_when_removing_pair(tmp_path):
    text = "child,parent,definition\nHoses,Home,for water\nBeds,Home,for sleep\n"
    assert apply_to_text(tmp_path, "a.csv", text, make_audit_row("Hoses", "Home", "remove")) == text.replace(
        "Hoses,Home", "Hoses,"
    )


def test_apply_renumbers_moved_codes(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "code,title\n1,Home\n1.1,Hoses\n1.1.1,Reels\n2,Garden\n2.1,Seeds\n")
    output = run_apply(
        run_apply(path, make_audit_row("Hoses", "Home", "Garden"), form="codes"),
        make_place_row("Beds", "Home"),
        form="codes",
    )
    assert output.read_text() == "code,title\n1,Home\n2.2,Hoses\n2.2.1,Reels\n2,Garden\n2.1,Seeds\n1.1,Beds\n"


def test_apply_keeps_comments_and_markers_of_outline(tmp_path):
    text = "# Shop\n\n- Home\n  - Hoses\n    - Reels\n\n- Garden\n\nPrices may change.\n"
    expected = "# Shop\n\n- Home\n\n- Garden\n  - Hoses\n    - Reels\n\nPrices may change.\n"
    assert apply_to_text(tmp_path, "a.md", text, make_audit_row("Hoses", "Home", "Garden")) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Home\n- Hoses\n- Garden\n", "Home\n- Garden\n  - Hoses\n"),
        ("a.txt", "Home\n-Hoses\n--Reels\n-Garden\n", "Home\n-Garden\n--Hoses\n---Reels\n"),
        ("a.txt", "1. Home\na. Hoses\n2. Garden\na. Seeds\n", "1. Home\n2. Garden\na. Seeds\nb. Hoses\n"),
        (
            "a.md",
            "- Home\n  - **Hoses**\n    For water.\n- Garden\n",
            "- Home\n- Garden\n  - **Hoses**\n    For water.\n",
        ),
        ("a.txt", "Home >> Garden\nHome >> Hoses\n", "Home >> Garden\nHome >> Garden >> Hoses\n"),
    ],
)
def test_apply_follows_layout_of_text_file(name, text, expected, tmp_path):
    assert apply_to_text(tmp_path, name, text, make_audit_row("Hoses", "Home", "Garden")) == expected


def test_apply_writes_id_into_levels_that_hold_ids(tmp_path):
    text = "level 1,level 2,name\nt:10,,Home\n,t:11,Pots\n"
    with pytest.raises(InputError, match="column named `id`"):
        apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home"))
    assert (
        apply_to_text(tmp_path, "a.csv", text, make_place_row("Beds", "Home") | {"id": "t:12"})
        == text + "t:10,t:12,Beds\n"
    )


def test_apply_keeps_path_separator(tmp_path):
    output = apply_to_text(
        tmp_path, "a.txt", "Home/Hoses\nGarden/Seeds\n", make_audit_row("Hoses", "Home", "Garden"), path_separator="/"
    )
    assert sorted(output.split()) == ["Garden/Hoses", "Garden/Seeds", "Home"]


def test_apply_reversed_rule_keeps_original_term(tmp_path):
    row = make_audit_row("wok", "pan", "reverse", "synonym")
    assert apply_to_text(tmp_path, "a.txt", "wok => wok, pan\n", row) == "pan => pan, wok\n"


def test_apply_replaces_literal_parent(tmp_path):
    path = write_turtle(tmp_path / "a.ttl", ':a s:prefLabel "home" . :b s:prefLabel "pots" ; s:broader "home" .')
    (row,) = accept_findings(path)
    assert run_apply(path, row | {"suggestion": "home"}).read_text() == path.read_text().replace(
        'broader "home"', "broader :a"
    )


@pytest.mark.parametrize(
    "other_statement", [":c3 a s:Collection .", ":c3 a owl:ObjectProperty .", ":c1 rdfs:seeAlso :c3 ."]
)
def test_apply_skips_iris_used_elsewhere_in_rdf(other_statement, tmp_path):
    body = ':c1 a s:Concept ; s:prefLabel "home" . :c2 a s:Concept ; s:prefLabel "pots" ; s:broader :c1 . '
    output = run_apply(write_turtle(tmp_path / "a.ttl", body + other_statement), make_place_row("beds", "home"))
    assert read_vocabulary(output).path(sample_files.BASE + "c4") == "home > beds"


def test_apply_writes_sparql_update_only_for_rdf(tmp_path):
    path = write_turtle(tmp_path / "a.ttl", ':a s:prefLabel "home" . :b s:prefLabel "pots" ; s:broader :a .')
    hf_lrc.apply(path, [make_audit_row("pots", "home", "reverse")], tmp_path / "changes.ru")
    graph = rdflib.Graph().parse(path)
    graph.update((tmp_path / "changes.ru").read_text())
    assert [tuple(map(str, link)) for link in graph.subject_objects(rdflib.SKOS.broader)] == [
        (sample_files.BASE + "a", sample_files.BASE + "b")
    ]
    with pytest.raises(InputError, match="applies only to RDF"):
        hf_lrc.apply(
            write_text_file(tmp_path / "a.txt", "home > pots"), [make_place_row("beds", "home")], tmp_path / "other.ru"
        )


def test_apply_trims_padded_labels(tmp_path):
    path = write_turtle(
        tmp_path / "a.ttl", ':a s:prefLabel "home" . :b s:prefLabel "pots " ; s:altLabel " pans" ; s:broader :a .'
    )
    assert run_apply(path, *accept_findings(path)).read_text() == path.read_text().replace('"pots "', '"pots"').replace(
        '" pans"', '"pans"'
    )


def test_apply_corrects_misspelled_label(tmp_path, relate, encoders):
    path = write_text_file(tmp_path / "a.txt", "Kitchen Furnitrue > Stools\nGarden furniture > Benches\n")
    (row,) = (
        row
        for row in hf_lrc.audit(path, model=relate, encoder=encoders["bert"], language="en")
        if "misspelt" in row["finding"]
    )
    assert run_apply(path, row | {"accept": "yes"}).read_text() == path.read_text().replace("Furnitrue", "Furniture")


def test_apply_accepts_review_of_format_2(checkout, tmp_path):
    directory = checkout / "tests" / "fixtures" / "format_2" / "reviews"
    with (directory / "audit.csv").open(encoding="utf-8-sig") as file:
        rows = [row | {"accept": "yes"} for row in csv.DictReader(file) if row["suggestion"]]
    output = run_apply(shutil.copy(directory / "categories.csv", tmp_path / "a.csv"), *rows)
    vocabulary = read_vocabulary(output)
    assert [vocabulary.path(id).replace(" > ", "/") for id in vocabulary.names] == [
        *("Food", "Food/Other", "Toys", "Toys/Other", "Toys/Other/Kites", "Food/Rice")
    ]


def test_apply_keeps_the_convention_that_a_root_is_its_own_parent(tmp_path):
    text = "id,parent id,name\n1,1,Tools\n2,1,Garden\n3,3,Saws\n4,2,Hoses\n"
    path = write_text_file(tmp_path / "tree.csv", text)
    assert read_tree(path) == {"Tools": None, "Garden": "Tools", "Saws": None, "Hoses": "Garden"}
    assert accept_findings(path) == []
    assert run_apply(path, make_audit_row("Garden", "Tools", "remove")).read_text() == text.replace("2,1,", "2,2,")
