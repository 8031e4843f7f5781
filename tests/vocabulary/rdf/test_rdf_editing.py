"""Which statements an edit changes. The layout of the result is tested in test_rdf_patching.py."""

import pytest
import rdflib
from rdf_helpers import (
    EX,
    get_edit_diff,
    make_move,
    make_new_concept,
    open_format,
    read_vocabulary,
    run_edit,
    write_turtle,
)

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.edits import Edits, Move

SCHEME = """:scheme a skos:ConceptScheme ; skos:hasTopConcept :oak .
:oak a skos:Concept ; skos:prefLabel "oak"@en ; skos:topConceptOf :scheme .
:tree a skos:Concept ; skos:prefLabel "tree"@en ; skos:inScheme :scheme ; skos:broader :oak .
"""
LABELS = "".join(f':{name} skos:prefLabel "{name}"@en ; a skos:Concept .\n' for name in "abcd")


def list_transitive_pairs(path):
    """Return the last letters of the subject and the object of each transitive statement."""
    graph = rdflib.Graph().parse(path)
    return {subject[-1] + value[-1] for subject, predicate, value in graph if predicate.endswith("Transitive")}


def test_edit_transfers_top_status_when_a_link_is_reversed(tmp_path):
    path = run_edit(write_turtle(tmp_path, SCHEME), Edits(reversed_links=[(EX + "tree", EX + "oak")]))
    assert path.read_text().endswith(
        """:scheme a skos:ConceptScheme ; skos:hasTopConcept :tree .
:oak a skos:Concept ; skos:prefLabel "oak"@en ; skos:broader :tree ; skos:inScheme :scheme .
:tree a skos:Concept ; skos:prefLabel "tree"@en ; skos:inScheme :scheme ; skos:topConceptOf :scheme .
"""
    )


def test_edit_puts_a_new_concept_in_the_scheme_of_a_top_parent(tmp_path):
    assert get_edit_diff(write_turtle(tmp_path, SCHEME), make_new_concept("elm", "oak")) == [
        '+:elm a skos:Concept ; skos:prefLabel "elm"@en ; skos:inScheme :scheme ; skos:broader :oak .'
    ]


def test_edit_makes_a_new_root_the_top_concept(tmp_path):
    edits = Edits(new_concepts={EX + "plant": "plant"}, moves=[make_move("oak", None, "plant")])
    concepts = read_vocabulary(run_edit(write_turtle(tmp_path, SCHEME), edits)).concepts
    assert [id for id, concept in concepts.items() if concept.is_top] == [EX + "plant"]
    assert {concept.schemes for concept in concepts.values()} == {(EX + "scheme",)}


@pytest.mark.parametrize("direct_links", ["", ":b skos:broader :a . :c skos:broader :b . :d skos:broader :a .\n"])
def test_edit_updates_a_materialized_closure(tmp_path, direct_links):
    closure = ":b skos:broaderTransitive :a .\n:c skos:broaderTransitive :b, :a .\n:d skos:broaderTransitive :a .\n"
    path = run_edit(write_turtle(tmp_path, LABELS + direct_links + closure), Edits(moves=[make_move("b", "a", "d")]))
    assert list_transitive_pairs(path) == {"ba", "bd", "cb", "ca", "cd", "da"}


def test_edit_removes_transitive_links_that_no_longer_follow(tmp_path):
    links = ":b skos:broader :a .\n:c skos:broader :b .\n:a skos:narrowerTransitive :b, :c .\n"
    path = write_turtle(tmp_path, LABELS + links + ":b skos:narrowerTransitive :c .\n")
    assert list_transitive_pairs(run_edit(path, Edits(moves=[make_move("b", "a", "d")]))) == {"db", "dc", "bc"}


def test_edit_rejects_a_link_in_a_logical_definition(tmp_path):
    body = (
        ":A a owl:Class . :C a owl:Class . :B rdfs:subClassOf :A ; owl:equivalentClass [ owl:intersectionOf ( :A ) ] ."
    )
    with pytest.raises(InputError, match="logical definition"):
        run_edit(write_turtle(tmp_path, body), Edits(moves=[make_move("B", "A", "C")]))


def test_edit_copies_a_restriction_that_another_class_shares(tmp_path):
    body = """:A a owl:Class . :D a owl:Class .
:B a owl:Class ; rdfs:subClassOf _:shared .
:C a owl:Class ; rdfs:subClassOf _:shared .
_:shared owl:onProperty :partOf ; owl:someValuesFrom :A .
"""
    assert get_edit_diff(write_turtle(tmp_path, body), Edits(moves=[make_move("B", "A", "D")]))[1:] == [
        "+:B a owl:Class ; rdfs:subClassOf [ owl:onProperty :partOf ; owl:someValuesFrom :D ] ."
    ]


def test_edit_updates_and_removes_axiom_annotations(tmp_path):
    axiom = "[ owl:annotatedSource :B ; owl:annotatedProperty rdfs:subClassOf ; owl:annotatedTarget :A ; :by :me ] ."
    path = write_turtle(
        tmp_path, f":A a owl:Class . :C a owl:Class .\n:B a owl:Class ; rdfs:subClassOf :A .\n{axiom}\n"
    )
    assert "+" + axiom.replace(":A", ":C") in get_edit_diff(path, Edits(moves=[make_move("B", "A", "C")]))
    assert run_edit(path, Edits(moves=[make_move("B", "A", None)])).read_text().endswith("\n:B a owl:Class .\n")


def test_edit_rejects_a_change_of_a_statement_with_an_rdf_12_annotation(tmp_path):
    path = write_turtle(tmp_path, LABELS + ":b skos:broader :a {| :by :me |} .\n:c skos:broader :a .")
    run_edit(path, Edits(moves=[make_move("c", "a", "d")]), checks_sparql=False)
    with pytest.raises(InputError, match="RDF 1.2 annotation"):
        run_edit(path, Edits(moves=[make_move("b", "a", "d")]))


def test_edit_rejects_a_concept_that_is_a_blank_node(tmp_path):
    rdf_format, vocabulary = open_format(write_turtle(tmp_path, '[] a skos:Concept ; skos:prefLabel "oak"@en .'))
    with pytest.raises(InputError, match="'oak' is a blank node"):
        rdf_format.edit(vocabulary, Edits(new_labels=[(next(iter(vocabulary.names)), "quercus")]))


@pytest.mark.parametrize("parent_text", ["a", EX + "a"])
def test_edit_replaces_a_literal_parent(tmp_path, parent_text):
    path = write_turtle(tmp_path, f'{LABELS}:b skos:broader "{parent_text}" .\n')
    assert not read_vocabulary(run_edit(path, Edits(moves=[Move(EX + "b", parent_text, EX + "a")]))).parse_issues


def test_edit_changes_only_the_selected_labels(tmp_path):
    body = ':a skos:prefLabel "oak"@en, " Eiche"@de ; skos:altLabel "oak"@en, "oak"@de, " "@fr, \'qercus\'@en-GB .\n'
    edits = Edits(
        removed_labels={(EX + "a", "oak")},
        corrected_labels={(EX + "a", "qercus"): "quercus"},
        trimmed_concepts={EX + "a"},
    )
    assert get_edit_diff(write_turtle(tmp_path, body), edits)[1:] == [
        '+:a skos:prefLabel "oak"@en, "Eiche"@de ; skos:altLabel "oak"@de, \'quercus\'@en-GB .'
    ]


def test_edit_labels_a_class_that_is_named_by_its_iri(tmp_path):
    edits = Edits(corrected_labels={(EX + "Oka", "Oka"): "Oak"}, new_labels=[(EX + "Elm", "ulmus")])
    path = write_turtle(tmp_path, ":Oka a owl:Class .\n:Elm a owl:Class .\n")
    assert get_edit_diff(path, edits, language="") == ['+:Oka rdfs:label "Oak" .', '+:Elm skos:altLabel "ulmus" .']


def test_edit_writes_synonyms_as_skos_xl_resources(tmp_path):
    body = ':a a skos:Concept ; skosxl:prefLabel :label .\n:label a skosxl:Label ; skosxl:literalForm "oak"@en .\n'
    lines = get_edit_diff(write_turtle(tmp_path, body), Edits(new_labels=[(EX + "a", "quercus")]))
    label = lines[1].split()[-2]
    assert lines[1:] == [
        f"+:a a skos:Concept ; skosxl:prefLabel :label ; skosxl:altLabel {label} .",
        f'+{label} a skosxl:Label ; skosxl:literalForm "quercus"@en .',
    ]


def test_edit_changes_only_the_affected_files_of_a_directory(tmp_path):
    (directory := tmp_path / "vocabulary").mkdir()
    links = {"a": "skos:narrower :b", "b": "skos:broader :a", "c": "a skos:Concept", "d": "a skos:Concept"}
    for name, link in links.items():
        write_turtle(directory, f':{name} skos:prefLabel "{name}"@en ; {link} .\n', f"{name}.ttl")
    edits = Edits(moves=[make_move("b", "a", "c")])
    assert (run_edit(directory, edits) / "c.ttl").read_text().endswith("a skos:Concept ; skos:narrower :b .\n")
    rdf_format, vocabulary = open_format(directory)
    assert [content is None for content in rdf_format.edit(vocabulary, edits)] == [False, False, False, True]


def test_export_sparql_update_does_not_match_its_own_results(tmp_path):
    restrictions = ", ".join(f"[ owl:onProperty :partOf ; owl:someValuesFrom :{name} ]" for name in "AB")
    body = f":A a owl:Class . :B a owl:Class . :C a owl:Class . :D rdfs:subClassOf {restrictions} ."
    run_edit(write_turtle(tmp_path, body), Edits(moves=[make_move("D", "A", "B"), make_move("D", "B", "C")]))


def test_export_sparql_update_lists_the_changed_triples(tmp_path):
    rdf_format, vocabulary = open_format(write_turtle(tmp_path, LABELS + ":b skos:broader :a ."))
    triple = f"  <{EX}b> <http://www.w3.org/2004/02/skos/core#broader> <{EX}%s> .\n"
    request = rdf_format.export_sparql_update(vocabulary, Edits(moves=[make_move("b", "a", "c")]))
    assert request == f"DELETE DATA {{\n{triple % 'a'}}} ;\nINSERT DATA {{\n{triple % 'c'}}}\n"
