import json
from http.server import SimpleHTTPRequestHandler

import pytest
from loopback import run_http_server
from rdf_helpers import EX, PREFIXES, XML_NAMESPACES, list_links, open_format, read_vocabulary, write_file, write_turtle

from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.vocabulary.formats.rdf import RdfFormat, triple_index
from hf_lrc.vocabulary.source import VocabularySource

PREF_LABEL = "http://www.w3.org/2004/02/skos/core#prefLabel"
TREES = ':tree a skos:Concept ; skos:prefLabel "tree"@en . :oak a skos:Concept ; skos:prefLabel "oak"@en .\n'
XML_TEMPLATE = (
    f'<rdf:RDF {XML_NAMESPACES}><skos:Concept rdf:about="{EX}a"><skos:prefLabel>{{}}</skos:prefLabel>'
    "</skos:Concept></rdf:RDF>"
)


def read_turtle(directory, body):
    return read_vocabulary(write_turtle(directory, body))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", f'# comment\n{PREFIXES}:a skos:prefLabel "oak" .'),
        ("a.export", f'PREFIX : <{EX}>\n:a <{PREF_LABEL}> "oak" .'),
        ("a.txt", f'<{EX}a> <{PREF_LABEL}> "oak"@en .\r\n'),
        ("a.txt", f'<{EX}a> <{PREF_LABEL}> "oak" <{EX}graph> .\n'),
        ("a.txt", XML_TEMPLATE.format("oak")),
        ("a.json", json.dumps({"@id": EX + "a", PREF_LABEL: "oak"})),
        ("a.owl", json.dumps([{"@id": EX + "a", PREF_LABEL: "oak"}])),
        ("a.owl", f'<a> <{PREF_LABEL}> "oak" .'),
    ],
)
def test_detect_accepts_rdf_evidence_under_any_extension(tmp_path, name, text):
    path = write_file(tmp_path / name, text)
    assert RdfFormat.detect(VocabularySource(path, ReadOptions()))
    assert list(read_vocabulary(path).names.values()) == ["oak"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "prefix, suffix\nbase > acid\n"), ("a.json", '[{"name": "@id"}]'), ("a.tsv", "<a>\t<b>\t<c>\t.\n")],
)
def test_detect_rejects_other_text(tmp_path, name, text):
    assert not RdfFormat.detect(VocabularySource(write_file(tmp_path / name, text), ReadOptions()))


@pytest.mark.parametrize(
    "text",
    [
        '<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url/></urlset>',
        "<Zthes>\n<term><termName>oak</termName></term></Zthes>",
        '<collection xmlns="http://www.loc.gov/MARC21/slim"><record><leader>0</leader></record></collection>',
    ],
)
def test_read_rejects_xml_that_is_not_rdf(tmp_path, text):
    with pytest.raises(InputError, match="Expected RDF/XML.*root element.*export the vocabulary as SKOS"):
        read_vocabulary(write_file(tmp_path / "a.xml", text))


def test_read_rejects_invalid_turtle(tmp_path):
    with pytest.raises(InputError, match="Expected Turtle.*does not parse"):
        read_turtle(tmp_path, ":a :b")


def test_read_finds_parents_in_class_expressions(tmp_path):
    vocabulary = read_turtle(
        tmp_path,
        """:Boat a owl:Class . :Sail a owl:Class . :Ship a owl:Class ; owl:equivalentClass :Boat .
        :Yacht owl:equivalentClass [ owl:intersectionOf ( :Boat [ owl:onProperty :has ; owl:someValuesFrom :Sail ] ) ] .
        :Ketch rdfs:subClassOf [ owl:intersectionOf ( [ owl:intersectionOf ( :Yacht owl:Thing ) ] ) ] .
        :Sloop owl:intersectionOf ( :Yacht :Boat ) ; rdfs:subClassOf :Yacht, [ owl:unionOf ( :Ship :Sail ) ] .
        :MainMast rdfs:subClassOf [ owl:onProperty :part_of ; owl:someValuesFrom :Boat ] .""",
    )
    assert list_links(vocabulary) == [
        "Ketch broader Yacht",
        "Main Mast broader Boat",
        "Sloop broader Boat",
        "Sloop broader Yacht",
        "Yacht broader Boat",
    ]
    assert vocabulary.concepts[EX + "Sloop"].defining_parents == (EX + "Boat",)
    assert vocabulary.concepts[EX + "MainMast"].parents == {EX + "Boat": "part"}
    assert vocabulary.skipped == {
        "unions of classes": 1,
        "equivalences that give no parent": 1,
        "restrictions other than 'part of some' named class": 1,
    }


def test_read_excludes_resources_that_are_not_concepts(tmp_path):
    vocabulary = read_turtle(
        tmp_path,
        """:Boat a owl:Class ; skos:prefLabel "boat" . :sails a owl:ObjectProperty ; skos:prefLabel "sails" .
        :array a isothes:ThesaurusArray ; skos:prefLabel "by size" . :group skos:member :Boat ; skos:prefLabel "g" .
        :scheme a skos:ConceptScheme ; skos:prefLabel "scheme" .""",
    )
    assert list(vocabulary.concepts) == [EX + "Boat"]
    assert vocabulary.traits.description == "OWL"
    assert not vocabulary.traits.has_skos_constraints


def test_read_takes_instances_of_a_concept_subclass_and_transitive_links(tmp_path):
    body = """:Topic a owl:Class ; rdfs:subClassOf skos:Concept . :plant a :Topic ; rdfs:label "plant" .
    :tree skos:broaderTransitive :plant . :oak skos:broaderTransitive :tree, :plant ."""
    vocabulary = read_turtle(tmp_path, TREES + body)
    assert len(vocabulary.concepts) == 3
    assert list_links(vocabulary) == ["oak broader tree", "tree broader plant"]
    assert vocabulary.skipped == {"transitive links that other links imply": 1}


def test_read_excludes_mapping_stubs_of_other_vocabularies(tmp_path):
    body = """:tree skos:exactMatch <http://example.net/7>, :oak .
    <http://example.net/7> a skos:Concept ; skos:prefLabel "tree"@en ."""
    vocabulary = read_turtle(tmp_path, TREES + body)
    assert list(vocabulary.names.values()) == ["tree", "oak"]
    assert vocabulary.unused["properties"] == {"skos:exactMatch": 2}


def test_read_records_schemes(tmp_path):
    body = ":first skos:hasTopConcept :tree . :tree skos:topConceptOf :second . :oak skos:inScheme :second ."
    tree, oak = read_turtle(tmp_path, TREES + body).concepts.values()
    assert (set(tree.schemes), tree.is_top) == ({EX + "first", EX + "second"}, True)
    assert (oak.schemes, oak.is_top) == ((EX + "second",), False)


def test_read_reports_literal_parents_and_padded_labels(tmp_path):
    body = f':oak skos:broader "tree"@en, "{EX}tree" ; skos:altLabel "quercus ", "" . :tree skos:narrower "oak" .'
    issues = read_turtle(tmp_path, TREES + body).parse_issues
    assert [issue.finding for issue in issues] == ["missing-parent"] * 3 + ["padded-label"] * 2


def test_read_follows_resources_to_their_text(tmp_path):
    body = """:oak skos:definition :note ; oboInOwl:hasRelatedSynonym :synonym ;
    skosxl:altLabel [ skosxl:literalForm "quercus"@en ] . :note rdf:value "Bears acorns."@en .
    :synonym rdfs:label "acorn tree" ."""
    oak = read_turtle(tmp_path, TREES + body).concepts[EX + "oak"]
    assert oak.get_definition("en") == "Bears acorns."
    assert [(label.text, label.kind) for label in oak.labels[1:]] == [
        ("quercus", "alternative"),
        ("acorn tree", "related"),
    ]


@pytest.mark.parametrize("statement", ["<https://schema.org/supersededBy> :tree", "owl:deprecated true"])
def test_read_marks_deprecated_concepts(tmp_path, statement):
    assert list(read_turtle(tmp_path, f"{TREES}:oak {statement} .").names.values()) == ["tree"]


def test_read_keeps_a_tagged_label_among_untagged_ones(tmp_path):
    path = write_turtle(tmp_path, ':A a rdfs:Class ; rdfs:label "tree" . :B rdfs:subClassOf :A ; rdfs:label "oak"@en .')
    assert list_links(read_vocabulary(path, "")) == ["oak broader tree"]


def test_read_applies_declared_subproperties(tmp_path):
    body = ":under rdfs:subPropertyOf :below . :below rdfs:subPropertyOf skos:broader . :oak :under :tree ; :age 3 ."
    vocabulary = read_turtle(tmp_path, TREES + body)
    assert list_links(vocabulary) == ["oak broader tree"]
    assert vocabulary.unused["properties"] == {":age": 1}


def test_read_enforces_the_statement_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(triple_index, "MAX_STATEMENTS", 1)
    with pytest.raises(InputError, match="over 1 labels"):
        read_turtle(tmp_path, TREES)


def test_read_limits_entity_expansion(tmp_path):
    entities = "".join(f'<!ENTITY e{depth + 1} "{f"&e{depth};" * 10}">' for depth in range(5))
    text = f'<!DOCTYPE r [<!ENTITY e0 "ha">{entities}]>' + XML_TEMPLATE.format("&e5;")
    with pytest.raises(InputError, match="expands to over"):
        read_vocabulary(write_file(tmp_path / "a.rdf", text))


def test_read_fetches_nothing(tmp_path):
    class RecordingHandler(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_error(404)

    with run_http_server(RecordingHandler) as server:
        entity = f'<!DOCTYPE r [<!ENTITY a SYSTEM "{server.url}">]>' + XML_TEMPLATE.format("&a;")
        for name, text in (("a.jsonld", json.dumps({"@context": server.url})), ("a.rdf", entity)):
            with pytest.raises(InputError, match="nothing is fetched"):
                read_vocabulary(write_file(tmp_path / name, text))
        assert server.requests == []


def test_list_used_ids_covers_every_iri(tmp_path):
    body = """:p a owl:ObjectProperty . :group a skos:Collection . :oak :replaces :old ; rdfs:seeAlso <#relative> ;
    oboInOwl:hasAlternativeId "X:0007" . :graph { :a :b "1"^^:type }"""
    rdf_format, vocabulary = open_format(write_turtle(tmp_path, TREES + body))
    expected = {EX + name for name in ("p", "group", "old", "replaces", "graph", "type")}
    assert rdf_format.list_used_ids(vocabulary) >= {*expected, "#relative", "http://purl.obolibrary.org/obo/X_0007"}


def test_list_native_ids_excludes_imported_classes(tmp_path):
    body = """@prefix obo: <http://purl.obolibrary.org/obo/> . obo:x.owl a owl:Ontology .
    obo:X_0001 a owl:Class . obo:XY_0002 a owl:Class . obo:XY_0003 a owl:Class ."""
    rdf_format, vocabulary = open_format(write_turtle(tmp_path, body))
    assert rdf_format.list_native_ids(vocabulary) == ["http://purl.obolibrary.org/obo/X_0001"]
    assert rdf_format.parse_id("X:0009") == "http://purl.obolibrary.org/obo/X_0009"


@pytest.mark.parametrize("text", [":elm", f"{EX}elm", f" <{EX}elm> "])
def test_parse_id_accepts_iris_and_curies(tmp_path, text):
    assert open_format(write_turtle(tmp_path, TREES))[0].parse_id(text) == EX + "elm"


@pytest.mark.parametrize("text", ["elm", "unknown:elm", ":an elm", "_:elm", ":", f"{EX}a> <b"])
def test_parse_id_rejects_other_text(tmp_path, text):
    with pytest.raises(InputError, match="Expected the id"):
        open_format(write_turtle(tmp_path, TREES))[0].parse_id(text)
