import json
from http.server import SimpleHTTPRequestHandler

import pandas
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import run_http_server
from vocabulary import sample_files
from vocabulary.sample_files import write_text_file, write_turtle

from hf_lrc import InputError
from hf_lrc.data.generation import sources
from hf_lrc.data.loading import load_data
from hf_lrc.vocabulary import types
from hf_lrc.vocabulary.formats.solr_syntax import format_rule
from hf_lrc.vocabulary.loading import read_vocabulary

THESAURUS = """
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
:animal s:prefLabel "animal"@en, "Tier"@de ; s:narrower :dog, :cat .
:dog s:prefLabel "dog"@en-GB, "Hund"@de ; s:broader :animal ; s:altLabel "dogs", "Köter"@de .
:cat xl:prefLabel [ xl:literalForm "cat (pet)"@en ] ; s:broader :justice .
:justice s:prefLabel "justice" .
:dog s:note "2020-13"^^<http://www.w3.org/2001/XMLSchema#date> .
"""
XML = '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://www.w3.org/2004/02/skos/core#">{}</r:RDF>'


def list_links(source, **options):
    return sorted(f"{link.source} {link.relation} {link.target}" for link in read_vocabulary(source, **options).links)


@pytest.mark.parametrize("file_name", sample_files.SAMPLE_WRITERS)
@settings(max_examples=15)
@given(tree=sample_files.draw_trees())
def test_read_vocabulary_round_trips_every_format(file_name, tree, tmp_path_factory):
    assert sample_files.read_tree(sample_files.write_sample(file_name, tree, tmp_path_factory.mktemp("tree"))) == tree


@given(tree=sample_files.draw_trees())
def test_read_vocabulary_accepts_data_in_memory(tree):
    assert sample_files.read_tree(pandas.DataFrame(sample_files.make_records(tree))) == tree
    assert sample_files.read_tree([pair for pair in tree.items() if pair[1]]) == tree
    assert sample_files.read_tree([" > ".join(sample_files.get_tree_path(tree, name)) for name in tree]) == tree


@given(
    groups=st.lists(st.lists(st.sampled_from([*sample_files.NAMES, "a=>b", "#1"]), min_size=2, unique=True), min_size=1)
)
def test_read_vocabulary_round_trips_rules(groups, tmp_path_factory):
    lines = [format_rule(group) for group in groups]
    directory = tmp_path_factory.mktemp("rules")
    solr = read_vocabulary(write_text_file(directory / "a.txt", "\n".join(lines)), form="solr")
    index = read_vocabulary(write_text_file(directory / "a.json", json.dumps({"filter": {"x": {"synonyms": lines}}})))
    assert [list(rule.terms) for rule in solr.rules] == [list(rule.terms) for rule in index.rules] == groups


def test_read_vocabulary_selects_language_and_deduplicates_links(tmp_path, caplog):
    path = write_turtle(tmp_path / "a.ttl", THESAURUS)
    assert list_links(path) == [
        "cat (pet) broader animal",
        "cat (pet) broader justice",
        "dog broader animal",
        "dog synonym dogs",
    ]
    assert "Hund broader Tier" in list_links(path, language="de")
    assert not [record for record in caplog.records if record.levelname != "INFO"]


def test_read_vocabulary_rejects_missing_language(tmp_path):
    with pytest.raises(InputError, match=r"no labels in 'fr'.*\['en'\]"):
        list_links(write_turtle(tmp_path / "a.ttl", ':a s:prefLabel "a"@en .'), language="fr")


def test_read_vocabulary_keeps_iso_link_types(tmp_path):
    body = """:bike s:prefLabel "bike" . :vehicle s:prefLabel "vehicle" ; iso:narrowerGeneric :bike .
    :pedal s:prefLabel "pedal" ; iso:broaderPartitive :bike . :tandem s:prefLabel "tandem" ; :under :bike .
    :under rdfs:subPropertyOf s:broader ."""
    vocabulary = read_vocabulary(write_turtle(tmp_path / "a.ttl", body))
    kinds = {name: list(vocabulary.concepts[id].parents.values()) for id, name in vocabulary.names.items()}
    assert kinds == {"bike": ["kind"], "vehicle": [], "pedal": ["part"], "tandem": ["broader"]}


def test_read_vocabulary_reads_extra_preferred_labels_as_synonyms(tmp_path):
    body = ':a s:prefLabel "lorry"@en-GB, "truck"@en . :b s:prefLabel "car"@en, "auto"@en .'
    assert list_links(write_turtle(tmp_path / "a.ttl", body)) == ["car synonym auto", "truck synonym lorry"]


def test_read_vocabulary_skips_and_counts_deprecated_concepts(tmp_path):
    body = """:a s:prefLabel "tree" . :b s:prefLabel "oak" ; s:broader :a .
    :c s:prefLabel "ent" ; s:broader :a ; owl:deprecated true ."""
    path = write_turtle(tmp_path / "a.ttl", body)
    assert list_links(path) == ["oak broader tree"] and "retired concepts (1)" in read_vocabulary(path).format_summary()


def test_read_vocabulary_reads_directory(tmp_path):
    write_turtle(tmp_path / "parts" / "1.ttl", ':a a s:Concept ; rdfs:label "tree"@en .')
    write_turtle(tmp_path / "parts" / "2.ttl", ':b a s:Concept ; rdfs:label "oak"@en ; s:broader :a .')
    assert list_links(tmp_path / "parts") == ["oak broader tree"]


def test_read_vocabulary_reads_part_of_links(tmp_path):
    owl = """:Bike a owl:Class . :FrontWheel a owl:Class ; rdfs:subClassOf owl:Thing,
    [ owl:onProperty :partOf ; owl:someValuesFrom :Bike ], [ owl:onProperty :near ; owl:someValuesFrom :Bike ] ."""
    assert list_links(write_turtle(tmp_path / "a.ttl", owl)) == ["Front Wheel broader Bike"]
    obo = """[Term]\nid: X:1\nname: bike\nsynonym: "cycle! {x}" EXACT []\nsynonym: "vehicle" BROAD []
[Term]\nid: X:2\nname: wheel\nrelationship: part_of X:1 ! bike\n[Term]\nid: X:3\nname: old\nis_obsolete: true\n"""
    assert list_links(write_text_file(tmp_path / "a.obo", obo)) == ["bike synonym cycle! {x}", "wheel broader bike"]


def test_read_vocabulary_distinguishes_homonyms_in_paths(tmp_path):
    vocabulary = read_vocabulary(
        write_text_file(tmp_path / "a.txt", "Home > Pots, Pans > Other\nHome > Beds > Other\n")
    )
    assert sorted(map(vocabulary.path, vocabulary.names)) == [
        *("Home", "Home > Beds", "Home > Beds > Other", "Home > Pots, Pans", "Home > Pots, Pans > Other")
    ]


def test_read_vocabulary_normalizes_accents_in_paths():
    assert len(read_vocabulary(["Caf\u00e9 > Tables", "Cafe\u0301 > Chairs"]).names) == 3


def test_read_vocabulary_reads_unknown_extension_as_text(tmp_path):
    assert list_links(write_text_file(tmp_path / "a.taxo", "tree\telm\n"), stated="narrower") == ["elm broader tree"]


def test_read_vocabulary_reads_pair_table_in_text_file(tmp_path):
    path = write_text_file(tmp_path / "a.txt", "child,parent\nelm,tree\nbee,insect\n")
    assert list_links(path, stated="broader") == list_links(path) == ["bee broader insect", "elm broader tree"]


def test_read_vocabulary_parses_solr_rules(tmp_path):
    text = (
        "# a, comment\r\n\r\na\\=>a => b\\,b, c d|5e-1\r\nx, y,\tz,\r\nalone;apart\r\nsame, other => same\r\ny, x\r\n"
    )
    vocabulary = read_vocabulary(write_text_file(tmp_path / "synonyms.txt", text))
    assert [(link.source, link.target, link.location.text, link.one_way) for link in vocabulary.links] == [
        ("a=>a", "b,b", "line 3", True),
        ("a=>a", "c d", "line 3", True),
        ("x", "y", "line 4, line 7", False),
        ("x", "z", "line 4", False),
        ("y", "z", "line 4", False),
        ("other", "same", "line 6", True),
    ]
    assert [(issue.finding, issue.location.text) for issue in vocabulary.parse_issues] == [("joins-nothing", "line 5")]


def test_read_vocabulary_parses_wordnet_rules(tmp_path):
    text = "s(1,1,'o''clock',r,1,0).\ns(2,1,'car',n,1,0).\ns(1,2,'hour',r,1,0).\ns(2,2,'auto',n,1,0).\n"
    assert list_links(write_text_file(tmp_path / "a.txt", text)) == ["car synonym auto", "o'clock synonym hour"]


def test_read_vocabulary_limits_entity_expansion(tmp_path):
    concept = '<Concept r:about="&ns;a"><prefLabel>oak</prefLabel><altLabel>{}</altLabel></Concept>'
    plain = '<!DOCTYPE r [<!ENTITY ns "http://example.org/">]>' + XML.format(concept.format("quercus"))
    assert list_links(write_text_file(tmp_path / "a.rdf", plain)) == ["oak synonym quercus"]
    nested = "".join(f'<!ENTITY e{depth + 1} "{f"&e{depth};" * 10}">' for depth in range(9))
    with pytest.raises(InputError, match="expands to over"):
        list_links(
            write_text_file(tmp_path / "a.rdf", f'<!DOCTYPE r [<!ENTITY e0 "ha">{nested}]>' + XML.format("&e9;"))
        )


def test_read_vocabulary_fetches_no_external_resource(tmp_path):
    class RequestRecorder(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_error(404)

    private_path = write_text_file(tmp_path / "private", "secret")
    with run_http_server(RequestRecorder) as server:
        for context in (server.url, [{"a": {"@id": "x:a", "@context": [server.url]}}], {"@import": server.url}):
            with pytest.raises(InputError, match="nothing is fetched"):
                list_links(write_text_file(tmp_path / "a.jsonld", json.dumps({"@context": context})))
        entities = f'<!ENTITY a SYSTEM "{server.url}"><!ENTITY b SYSTEM "{private_path.as_uri()}">'
        body = XML.format('<Concept r:about="x"><prefLabel>dog&a;</prefLabel><altLabel>hound&b;</altLabel></Concept>')
        with pytest.raises(InputError, match="nothing is fetched"):
            list_links(write_text_file(tmp_path / "a.rdf", f'<!DOCTYPE r SYSTEM "{server.url}" [{entities}]>{body}'))
        assert server.requests == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a => b => c", "Line 1: expected"),
        ("a.txt", ",".join(f"a{number}" for number in range(501)), "limit is 500"),
        ("a.txt", "a > " + "b" * 10_001, "limit is 10,000"),
        ("a.txt", " > ".join(map(str, range(101))), "over 100 levels"),
        ("a.txt", "s(1,1,'car',n,1,0).\ns(1,2,auto,n,1,0).", "Line 2: expected a WordNet line"),
        ("a.txt", "# nothing\n", "found none"),
        ("a.ttl", "<a> <b> .", "does not parse"),
        ("a.obo", "[Term]\nname: oak\n", "begin with its id"),
        ("a.json", '{"settings": {"synonyms_path": "x.txt"}}', "give that file"),
        ("a.csv", "level 1,level 2,level 3\na,,c\n", "skips a level"),
        ("a.csv", "id,name,parent\n1,a,\n2,a,\n3,b,a\n", "could be any of"),
        ("a.csv", "source,target\na,b\n", "--stated broader"),
    ],
    ids=lambda value: value[:20],
)
def test_read_vocabulary_rejects_invalid_file(name, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_vocabulary(write_text_file(tmp_path / name, text))


@pytest.mark.parametrize("file_name", sample_files.SAMPLE_WRITERS)
def test_read_vocabulary_enforces_concept_limit(file_name, tmp_path, monkeypatch):
    monkeypatch.setattr(types, "MAX_CONCEPTS", 3)
    with pytest.raises(InputError, match="more than 3 concepts"):
        read_vocabulary(sample_files.write_sample(file_name, {"a": None, "b": "a", "c": "a", "d": "b"}, tmp_path))


def test_load_data_samples_pairs_from_thesaurus(tmp_path):
    data = load_data(write_turtle(tmp_path / "a.ttl", THESAURUS))
    columns = data.splits["all"]
    rows = set(zip(columns["source"], columns["target"], [data.labels[pair] for pair in columns["label"]], strict=True))
    assert {("dog", "animal", "hypernym"), ("animal", "dog", "hyponym"), ("dog", "dogs", "synonym")} < rows
    assert {frozenset(row[:2]) for row in rows if row[2] == "co-hyponym"} == {frozenset(("dog", "cat (pet)"))}


@pytest.mark.real
def test_read_vocabulary_matches_rdflib_on_published_thesaurus():
    path = sources.TRAINING_VOCABULARIES["physh"]["en"].fetch()
    graph = rdflib.Graph().parse(path, format="turtle")
    child_parent_pairs = {
        *graph.subject_objects(rdflib.SKOS.broader),
        *(pair[::-1] for pair in graph.subject_objects(rdflib.SKOS.narrower)),
    }
    vocabulary = read_vocabulary(path)
    expected = {(str(child), str(parent)) for child, parent in child_parent_pairs}
    assert {(id, parent) for id, concept in vocabulary.concepts.items() for parent in concept.parents} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```\nA > B\n```\n", ["A", "B"]),
        ("```\nchild\tparent\nA\tB\n```\n", ["A", "B"]),
        ("```text\nsofa, couch\n```\n", ["couch", "sofa"]),
        ('"ice\xa0cream", "gelato"|0.5\n12", foot\n', ['12"', "foot", "gelato", "ice cream"]),
    ],
)
def test_read_vocabulary_strips_code_fences_and_quotes(tmp_path, text, expected):
    (file := tmp_path / "a.txt").write_text(text, encoding="utf-8")
    vocabulary = read_vocabulary(file)
    assert (sorted(vocabulary.list_terms()), vocabulary.parse_issues) == (expected, [])


def test_read_vocabulary_rejects_quoted_rule(tmp_path):
    (file := tmp_path / "a.txt").write_text('tv => television\n"sofa, couch"\n')
    with pytest.raises(InputError, match="Line 2: .* spreadsheet"):
        read_vocabulary(file)


@pytest.mark.parametrize("text", ["A > B\nA > C\nA > D\n", "id,parent id,name\n1,,A\n2,1,B\n3,1,C\n"])
def test_read_vocabulary_counts_rows_before_parsing(tmp_path, monkeypatch, text):
    monkeypatch.setattr("hf_lrc.vocabulary.types.MAX_CONCEPTS", 2)
    (file := tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match="rows for more than 2 concepts"):
        read_vocabulary(file)
