"""Vocabulary readers parse all input, or report it as skipped or unused."""

import json

import openpyxl
import pytest
from vocabulary.sample_files import write_text_file, write_turtle

import hf_lrc
from hf_lrc import InputError, read_vocabulary
from hf_lrc.vocabulary import types


def list_findings(source, **options):
    return [(row["source"], row["finding"]) for row in hf_lrc.audit(source, certain_only=True, **options)]


def list_links(vocabulary):
    names = vocabulary.names
    return {
        (names[id], names[parent], kind) for id in names for parent, kind in vocabulary.concepts[id].parents.items()
    }


def test_read_vocabulary_counts_comments_and_keeps_numbered_names(tmp_path):
    vocabulary = read_vocabulary(
        write_text_file(tmp_path / "a.txt", "# v2\n#1 Picks > Woks\n#old > Pans\nHome > Pots\n")
    )
    assert "#1 Picks" in vocabulary.names and "comment lines (2)" in vocabulary.format_summary()


def test_read_vocabulary_counts_unused_columns(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "id,parent id,name,owner,sku\n1,,Home,web,\n2,1,Pots,web,P-1\n")
    assert read_vocabulary(path).format_summary().endswith("Unused columns: 'owner' (2), 'sku' (1).")


@pytest.mark.parametrize(
    ("header", "active_value", "retired"),
    [("deprecated", "nein", "ja"), ("retired date", "NULL", "2019-05-01"), ("obsolete", "FALSE", "x")],
)
def test_read_vocabulary_parses_retired_column(header, active_value, retired, tmp_path):
    text = f"id,parent id,name,{header}\n1,,Home,{active_value}\n2,1,Pots,\n3,1,Fax,{retired}\n"
    assert list(read_vocabulary(write_text_file(tmp_path / "a.csv", text)).names.values()) == ["Home", "Pots"]
    with pytest.raises(InputError, match="Row 4: expected yes, no, a date.*'soon'"):
        read_vocabulary(write_text_file(tmp_path / "a.csv", text.replace(f"Fax,{retired}", "Fax,soon")))


def test_audit_names_cell_with_spreadsheet_error(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["id", "parent id", "name"], [1, None, "Home"], [2, 1, "Pots"], [3, "#N/A", "Woks"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    (row,) = hf_lrc.audit(tmp_path / "a.xlsx", certain_only=True)
    assert row["finding"] == "missing-parent" and "B4" in row["note"]
    with pytest.raises(InputError, match="Cell B3 .* #REF!"):
        read_vocabulary(write_text_file(tmp_path / "a.csv", "level 1,level 2\nHome,Pots\nHome,#REF!\n"))


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("id,parent id,name,sku\n1,,Home,", "2,1,Pots", "3,1,Pots"),
        ("level 1,level 2,sku", "Home,Pots", "Home,Pots"),
        ("id,path,sku", "1,Home > Pots", "2,Home > Pots"),
        ("child,parent,sku", "Pots,Home", "Pots,Home"),
    ],
)
def test_audit_reports_duplicate_only_for_equal_rows(header, first, second, tmp_path):
    equal_path = write_text_file(tmp_path / "equal.csv", f"{header}\n{first},P-1\n{second},P-1\n")
    different_path = write_text_file(tmp_path / "different.csv", f"{header}\n{first},P-1\n{second},P-2\n")
    assert list_findings(equal_path) == [("Pots", "duplicate")]
    assert ("Pots", "duplicate") not in list_findings(different_path)


def test_audit_accepts_untagged_labels_with_language(tmp_path):
    body = ':a s:prefLabel "home" . :b s:prefLabel "pots" ; s:broader :a . :c s:prefLabel "woks"@en ; s:broader :b .'
    path = write_turtle(tmp_path / "a.ttl", body)
    assert list_findings(path) == list_findings(path, language="en") == [] and len(read_vocabulary(path).names) == 3
    mostly_tagged_path = write_turtle(tmp_path / "b.ttl", body.replace('"pots"', '"pots"@en'))
    assert list_findings(mostly_tagged_path) == [("home", "untagged-label")]


def test_audit_allows_equal_labels_in_different_schemes(tmp_path):
    body = ':a s:prefLabel "misc" ; s:topConceptOf :first . :b s:prefLabel "misc" ; s:topConceptOf :second .'
    assert list_findings(write_turtle(tmp_path / "a.ttl", body)) == []
    assert list_findings(write_turtle(tmp_path / "a.ttl", body.replace("second", "first"))) == [("misc", "duplicate")]


def test_read_vocabulary_follows_obo_specification(tmp_path):
    text = (
        'synonymtypedef: US "American" EXACT\n\n[Term]\nid: K:1\nname: pot\nxref: W:9\n'
        '[Term]\nid: K:2\nname: frying \\\npan\nsynonym: "skillet" RELATED US []\nbroad_synonym: "pan" []\n'
        'is_a: K:1!pot\n[Term]\nid: K:3\nname: lid {source="W:1"}\nrelationship: OBO_REL:part_of K:1 ! pot\n'
        "[Term]\nid: K:4\nname: wok\nrelationship: is_a K:2\nrelationship: near K:3\n"
        "[Term]\nid: K:5\nname: lidded wok\nintersection_of: K:4\nintersection_of: has_part K:3\n"
        '[Term]\nid: K:1\ndef: "A vessel!" []\n[Typedef]\nid: near\n'
    )
    path = write_text_file(tmp_path / "a.obo", text)
    vocabulary = read_vocabulary(path)
    assert list_links(vocabulary) == {
        ("frying pan", "pot", "kind"),
        ("lid", "pot", "part"),
        ("wok", "frying pan", "kind"),
        ("lidded wok", "wok", "kind"),
    }
    assert (
        vocabulary.other_labels("K:2") == ["skillet"] and vocabulary.concepts["K:1"].get_definition("") == "A vessel!"
    )
    assert vocabulary.unused["clauses"] == {"xref": 1, "relationship near": 1, "intersection_of": 1}
    assert list_findings(path) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Home\n    Pots\n  Woks\n", "Line 3 .* matches no outer level"),
        ("1 Home\n1.1 Pots\n2.1 Hoses\n", "Line 3 .* does not follow 2"),
        ("1 - Home\n2 - Home > Pots\nHome > Pans\n4 - Home > Woks\n", "Line 3 .* has no id"),
    ],
)
def test_read_vocabulary_rejects_inconsistent_lines(text, expected, tmp_path):
    with pytest.raises(InputError, match=expected):
        read_vocabulary(write_text_file(tmp_path / "a.txt", text))


def test_read_vocabulary_splits_json_arrays(tmp_path):
    rows = [{"id": "a", "name": "pot", "parents": [], "synonyms": ["pan, deep", "kettle"]}]
    rows.append({"id": "b", "name": "wok", "parents": ["a"], "synonyms": []})
    vocabulary = read_vocabulary(write_text_file(tmp_path / "a.json", json.dumps(rows)))
    assert [link[:2] for link in vocabulary.links] == [("wok", "pot"), ("pot", "pan, deep"), ("pot", "kettle")]


def test_read_vocabulary_keeps_categories_named_like_missing_values(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "level 1,level 2\nAllergens,None\nAdditives,None\nRegion,NA\n")
    assert len(read_vocabulary(path).links) == 3


def test_read_vocabulary_resolves_alternative_obo_id(tmp_path):
    text = "[Term]\nid: K:1\nname: pot\nalt_id: K:9\n[Term]\nid: K:2\nname: wok\nis_a: K:9\n"
    assert read_vocabulary(write_text_file(tmp_path / "a.obo", text)).path("K:2") == "pot > wok"


def test_read_vocabulary_counts_implied_concepts_against_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(types, "MAX_CONCEPTS", 5)
    with pytest.raises(InputError, match="define more than 5 concepts"):
        read_vocabulary(write_text_file(tmp_path / "a.txt", "A > B > C\nD > E > F\n"))
