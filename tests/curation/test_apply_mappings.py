"""Tests of `apply` on the review of `match`."""

import pytest
import rdflib
from rdflib import OWL, RDF, SKOS, URIRef

import hf_lrc
from hf_lrc.errors import InputError

THESAURUS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix : <http://example.org/tools/> .
# A comment that must be kept.
:tool a skos:Concept ; skos:prefLabel "tool"@en ; skos:broadMatch <http://other.example/thing> .
:saw a skos:Concept ; skos:prefLabel "saw"@en ; skos:broader :tool .
:axe a skos:Concept ; skos:prefLabel "Axt"@de ; skos:broader :tool .
"""
ONTOLOGY = """@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
<http://example.org/tools/tool> a owl:Class ; rdfs:label "tool" .
<http://example.org/tools/saw> a owl:Class ; rdfs:label "saw" ; rdfs:subClassOf <http://example.org/tools/tool> .
"""
TOOLS = rdflib.Namespace("http://example.org/tools/")
OTHER = rdflib.Namespace("http://other.example/")


def make_row(subject_id, predicate, object_id, **cells):
    row = {"subject_id": str(subject_id), "subject_label": "", "predicate_id": predicate, "object_id": str(object_id)}
    return row | {"object_label": "", "accept": "yes"} | cells


@pytest.fixture
def thesaurus_path(tmp_path):
    path = tmp_path / "tools.ttl"
    path.write_text(THESAURUS)
    return path


@pytest.mark.parametrize(("extension", "syntax"), [(".ttl", "turtle"), (".rdf", "xml"), (".jsonld", "json-ld")])
def test_apply_adds_mappings_to_rdf_once(tmp_path, extension, syntax):
    original = rdflib.Graph().parse(data=THESAURUS)
    paths = [tmp_path / f"{name}{extension}" for name in ("original", "first", "second")]
    paths[0].write_text(THESAURUS if syntax == "turtle" else original.serialize(format=syntax))
    review = [make_row(TOOLS.saw, "skos:exactMatch", OTHER.saw), make_row(TOOLS.axe, "skos:broadMatch", "ENVO:01")]
    hf_lrc.apply(paths[0], review, paths[1])
    assert set(rdflib.Graph().parse(paths[1], format=syntax)) == set(original) | {
        (TOOLS.saw, SKOS.exactMatch, OTHER.saw),
        (TOOLS.axe, SKOS.broadMatch, URIRef("http://purl.obolibrary.org/obo/ENVO_01")),
    }
    hf_lrc.apply(paths[1], review, paths[2])
    assert paths[2].read_bytes() == paths[1].read_bytes()


def test_apply_declares_the_mapping_property_in_an_ontology(tmp_path):
    (tmp_path / "tools.ttl").write_text(ONTOLOGY)
    hf_lrc.apply(tmp_path / "tools.ttl", [make_row(TOOLS.saw, "skos:closeMatch", OTHER.saw)], tmp_path / "new.ttl")
    assert set(rdflib.Graph().parse(tmp_path / "new.ttl")) - set(rdflib.Graph().parse(data=ONTOLOGY)) == {
        (TOOLS.saw, SKOS.closeMatch, OTHER.saw),
        (SKOS.closeMatch, RDF.type, OWL.AnnotationProperty),
    }


def test_apply_command_resolves_objects_in_the_target(cli, thesaurus_path, tmp_path):
    (tmp_path / "target.csv").write_text("id,parent,name\n007,,Tools\n008,007,Saws\n")
    (tmp_path / "review.csv").write_text(
        "subject_id,predicate_id,object_id,object_label,accept\n"
        f"{TOOLS.tool},skos:exactMatch,7,Tools,yes\n{TOOLS.saw},skos:exactMatch,,Saws,yes\n"
    )
    arguments = "apply", thesaurus_path, tmp_path / "review.csv", "--target", tmp_path / "target.csv", "--output"
    exit_code, _, stderr = cli(*arguments, tmp_path / "new.ttl")
    assert exit_code != 0 and "--target-namespace" in stderr
    assert cli(*arguments, tmp_path / "new.ttl", "--target-namespace", OTHER)[0] == 0
    graph = rdflib.Graph().parse(tmp_path / "new.ttl")
    assert dict(graph.subject_objects(SKOS.exactMatch)) == {TOOLS.tool: OTHER["007"], TOOLS.saw: OTHER["008"]}
    assert "# A comment that must be kept." in (tmp_path / "new.ttl").read_text()


@pytest.mark.parametrize(
    ("review", "message"),
    [
        ([make_row(TOOLS.drill, "skos:exactMatch", OTHER.a)], "is not in the vocabulary"),
        ([make_row(TOOLS.saw, "same", OTHER.a)], "expected predicate_id to be one of"),
        ([make_row(TOOLS.saw, "skos:exactMatch", "", object_label="a")], "give --target"),
        ([make_row(TOOLS.saw, predicate, OTHER.a) for predicate in ("exactMatch", "broadMatch")], "conflicts with"),
        ([make_row(TOOLS.tool, "skos:exactMatch", OTHER.thing)], "the file has skos:broadMatch"),
    ],
)
def test_apply_rejects_an_invalid_mapping_and_writes_nothing(thesaurus_path, tmp_path, review, message):
    with pytest.raises(InputError, match=f"Nothing was written.*{message}"):
        hf_lrc.apply(thesaurus_path, review, tmp_path / "new.ttl")
    assert not (tmp_path / "new.ttl").exists()


def test_apply_writes_only_the_mappings_of_a_source_that_is_not_rdf(tmp_path):
    (tmp_path / "terms.txt").write_text("saw\nhammer\n")
    review = [make_row("saw", "skos:exactMatch", OTHER.saw)]
    with pytest.raises(InputError, match="NAME.sssom.tsv or NAME.ttl"):
        hf_lrc.apply(tmp_path / "terms.txt", review, tmp_path / "new.txt")
    hf_lrc.apply(tmp_path / "terms.txt", review, tmp_path / "mappings.ttl", source_namespace=str(TOOLS))
    assert set(rdflib.Graph().parse(tmp_path / "mappings.ttl")) == {(TOOLS.saw, SKOS.exactMatch, OTHER.saw)}
