"""Tests of `match` with the pretrained models."""

import pytest

import hf_lrc

pytestmark = pytest.mark.real


def get_mappings(source, target, **options):
    """Return the predicate, without its prefix, and the object of each subject. A close match counts as exact."""
    rows = hf_lrc.match_vocabularies(source, target, **options)
    predicates = (row["predicate_id"].removeprefix("skos:").replace("close", "exact") for row in rows)
    return {row["subject_id"]: (name, row["object_id"]) for row, name in zip(rows, predicates, strict=True)}


def test_match_selects_equivalent_and_broader_targets():
    source = ["Diseases > Kidney disease", "Animals > Dogs > Poodles", "Office chairs", "Juice", "Quantum gravity"]
    target = ["Diseases > Renal disease", "Animals > Dogs", "Animals > Cats", "Furniture > Chairs", "Orange juice"]
    mappings = get_mappings(source, target, language="en")
    assert mappings["Diseases > Kidney disease"] == ("exactMatch", "Diseases > Renal disease")
    assert mappings["Animals > Dogs > Poodles"] == ("broadMatch", "Animals > Dogs")
    assert mappings["Office chairs"] == ("broadMatch", "Furniture > Chairs")
    assert "Quantum gravity" not in mappings


def test_match_selects_the_equivalent_of_a_child_as_a_narrower_target():
    source = ["Fruit juices > Orange juice", "Fruit juices > Apple juice"]
    mappings = get_mappings(source, ["Orange juice", "Bread", "Cheese"], language="en")
    assert mappings["Fruit juices"] == ("narrowMatch", "Orange juice")


def test_match_requires_related_parents_for_equal_labels():
    source = ["Cameras > Accessories", "Bicycles > Accessories", "Garden > Other", "Sports > Bats"]
    target = ["Clothing > Accessories", "Bicycles > Bicycle Accessories", "Music > Other", "Animals > Bats"]
    mappings = get_mappings(source, target, language="en")
    assert {id: other for id, (predicate, other) in mappings.items() if predicate == "exactMatch"} == {
        "Bicycles": "Bicycles",
        "Bicycles > Accessories": "Bicycles > Bicycle Accessories",
    }


def test_match_reports_renamed_and_moved_concepts():
    old = ["Tools > Saws", "Tools > Hammers", "Tools > Spades", "Garden > Hoses", "Garden > Lawn Mowers"]
    new = ["Tools > Saws", "Tools > Hammers", "Garden > Spades", "Garden > Hoses", "Garden > Lawnmowers"]
    rows = hf_lrc.match_vocabularies(old, new, language="en")
    assert {row["subject_label"]: row["note"] for row in rows if row["note"]} == {
        "Spades": "moved",
        "Lawn Mowers": "renamed",
    }


def test_match_maps_german_to_english():
    source = ["Tiere > Hunde", "Tiere > Katzen", "Tiere > Pferde", "Getränke > Kaffee", "Getränke > Bier"]
    target = ["Animals > Horses", "Animals > Dogs", "Animals > Cats", "Beverages > Beer", "Beverages > Coffee"]
    mappings = get_mappings(source, target, language="de", target_language="en")
    assert mappings["Tiere > Hunde"] == ("exactMatch", "Animals > Dogs")
    assert mappings["Getränke > Kaffee"] == ("exactMatch", "Beverages > Coffee")


def test_match_example_writes_reviewed_sssom(python, checkout):
    stdout = python(checkout / "examples" / "match_taxonomies.py").stdout
    assert "#curie_map:" in stdout and "\tTelecom Services\tskos:exactMatch\tproducts2:" in stdout
