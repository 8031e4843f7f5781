"""Tests of `build` with the pretrained models."""

import pytest

import hf_lrc

pytestmark = pytest.mark.real


def test_build_hierarchy_arranges_a_forest_and_merges_synonyms():
    terms = ["poodle", "dog", "animal", "cat", "TV", "television", "furniture", "chair", "chairs", "inflation"]
    rows = {row["term"]: row for row in hf_lrc.build_hierarchy(terms, language="en")}
    assert rows["poodle"]["path"] == "animal > dog > poodle"
    assert rows["television"]["synonym_of"] == "TV" or "may be a synonym of TV" in rows["television"]["note"]
    assert (rows["chairs"]["synonym_of"], rows["chairs"]["parent"]) == ("chair", "furniture")
    assert rows["animal"]["parent"] == rows["furniture"]["parent"] == rows["inflation"]["parent"] == ""


def test_build_hierarchy_merges_an_acronym_with_one_expansion():
    terms = ["ATM", "automated teller machine", "asynchronous transfer mode", "bank"]
    assert sum(row["synonym_of"] == "ATM" for row in hf_lrc.build_hierarchy(terms, language="en")) == 1


def test_build_hierarchy_arranges_german_terms():
    terms = ["Hund", "Katze", "Tier", "Fahrzeug", "Fahrrad", "Lastwagen", "Rennfahrrad", "Pferd"]
    paths = [row["path"] for row in hf_lrc.build_hierarchy(terms, language="de")]
    assert {"Tier > Katze", "Tier > Hund", "Fahrzeug > Fahrrad > Rennfahrrad"} <= set(paths)
