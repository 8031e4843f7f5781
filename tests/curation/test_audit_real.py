"""Tests of `audit` with the pretrained model and the default sentence encoder."""

import pytest
from vocabulary.sample_files import write_text_file, write_turtle

import hf_lrc
from hf_lrc.inference.predictor import Predictor

pytestmark = pytest.mark.real

LEAVES_BY_PARENT_PATH = {
    "Food > Fruit": ["Apples", "Pears", "Plums", "Cherries"],
    "Food > Vegetables": ["Carrots", "Leeks", "Onions", "Cabbages"],
    "Furniture > Seating": ["Sofas", "Armchairs", "Stools", "Benches"],
    "Tools > Hand Tools": ["Hammers", "Chisels", "Pliers", "Wrenches"],
}


@pytest.fixture(scope="module")
def predictor():
    return Predictor.load("base")


def audit_with_extra_path(extra_path, predictor):
    paths = []
    for parent_path, leaves in LEAVES_BY_PARENT_PATH.items():
        paths += [f"{parent_path} > {leaf}" for leaf in leaves]
    return hf_lrc.audit([*paths, extra_path], model=predictor)


def test_audit_ranks_misplaced_concept_first_and_suggests_parent(predictor):
    row = audit_with_extra_path("Food > Fruit > Screwdrivers", predictor)[0]
    assert (row["source"], row["finding"], row["suggestion"]) == ("Screwdrivers", "misplaced", "Tools > Hand Tools")


@pytest.mark.parametrize(
    ("extra_path", "expected_finding"),
    [
        ("Furniture > Seating > Sofa", "likely-duplicate"),
        ("Furniture > Seating > Armchairs > Arm Chair", "same-as-parent"),
        ("Food > Fruit > Strawberies", "misspelt"),
    ],
)
def test_audit_ranks_duplicate_or_misspelled_concept_first(extra_path, expected_finding, predictor):
    assert expected_finding in audit_with_extra_path(extra_path, predictor)[0]["finding"]


def test_audit_flags_nothing_in_correct_hierarchy(predictor):
    assert not any(row["finding"] for row in audit_with_extra_path("Food > Fruit > Peaches", predictor))


def test_audit_reports_duplicate_with_dissimilar_name(predictor):
    row = audit_with_extra_path("Furniture > Seating > Couches", predictor)[0]
    assert (row["finding"], {row["source"], row["target"]}) == ("likely-duplicate", {"Sofas", "Couches"})


def test_audit_reports_entry_terms_once(predictor, tmp_path):
    names = ["taxation", "forestry", "policing", "shipping", "housing", "mining", "banking", "tourism"] * 2
    entry_terms = (
        "tobacco possums helmets lighthouses tents opals wallets koalas petrol owls dogs fog bricks dust pens maps"
    )
    triples = ':top s:prefLabel "government" . '
    for name, entry_term in zip(names, entry_terms.split(), strict=True):
        triples += f':{name} s:prefLabel "{name}" ; s:altLabel "{entry_term}" ; s:broader :top . '
    path = write_turtle(tmp_path / "a.ttl", triples)
    (summary_row,) = (row for row in hf_lrc.audit(path, model=predictor) if row["finding"] == "not-synonyms")
    assert "entry terms" in summary_row["note"]
    listed_rows = [
        row for row in hf_lrc.audit(path, model=predictor, list_all=True) if row["finding"] == "not-synonyms"
    ]
    assert len(listed_rows) > 1
    assert not any(row["suggestion"] for row in listed_rows)


def test_audit_ranks_wrong_rules_above_variants_and_one_way_rules(predictor, tmp_path):
    variant_rules = ["colour, color", "tv, television", "assembly, assy"]
    one_way_rules = ["recieve => receive", "sneakers => shoes", "expired => renew"]
    wrong_rules = ["buy, sell", "UK, Ukraine", "CO2, banana", "sofa, fridge", "size 8, size 10"]
    path = write_text_file(tmp_path / "a.txt", "\n".join(variant_rules + one_way_rules + wrong_rules))
    top_rows = hf_lrc.audit(path, model=predictor, language="en")[: len(wrong_rules)]
    assert {f"{row['source']}, {row['target']}" for row in top_rows} == set(wrong_rules)


def test_audit_example_moves_misplaced_concept(python, checkout):
    stdout = python(checkout / "examples" / "audit_and_apply.py").stdout
    assert "Garden > Garden Machines > Lawn Mowers" in stdout
