"""The text that an edit produces in each syntax."""

import gzip
import json
import time

import pytest
from rdf_helpers import (
    EX,
    PREFIXES,
    XML_NAMESPACES,
    get_edit_diff,
    make_move,
    make_new_concept,
    open_format,
    run_edit,
    write_file,
    write_turtle,
    write_xml,
)

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.edits import Edits, Move

SKOS = "http://www.w3.org/2004/02/skos/core#"
MOVE = Edits(moves=[make_move("c", "a", "b")])


def format_xml_concept(name, content=""):
    label = f'<skos:prefLabel xml:lang="en">{name}</skos:prefLabel>'
    return f'  <skos:Concept rdf:about="{name}">\n    {label}{content}\n  </skos:Concept>\n'


def test_edit_keeps_comments_relative_iris_and_literals(tmp_path):
    body = """# License: CC0
<#a> skos:prefLabel "a"@en; rdfs:seeAlso <../a.html>, </a.png>; :size 1.50, 007, 1e3, true .
<#b> skos:prefLabel '''b'''@EN; skos:broader <#a> .
<#c> skos:prefLabel "c"@en; skos:broader <#a>.# why
"""
    path = write_turtle(tmp_path, body)
    expected = PREFIXES + body.replace("<#a>.#", "<#b>.#")
    assert run_edit(path, Edits(moves=[Move("#c", "#a", "#b")])).read_text() == expected
    edits = Edits(moves=[Move("#d", None, "#c")], new_concepts={"#d": "d"})
    assert get_edit_diff(path, edits) == ['+<#d> a skos:Concept; skos:prefLabel "d"@en; skos:broader <#c> .']


def test_edit_keeps_comments_in_turtle_object_lists(tmp_path):
    body = """:a skos:prefLabel "a"@en ;
    skos:narrower :b, # first
        :c .
:b skos:prefLabel "b"@en . # second
:c skos:prefLabel "c"@en .
"""
    assert run_edit(write_turtle(tmp_path, body), MOVE).read_text().removeprefix(PREFIXES) == (
        """:a skos:prefLabel "a"@en ;
    skos:narrower :b # first
         .
:b skos:narrower :c ;
    skos:prefLabel "b"@en . # second
:c skos:prefLabel "c"@en .
"""
    )


def test_edit_respects_redefined_prefixes(tmp_path):
    body = f"""@prefix p: <{EX}> . p:a skos:prefLabel "a"@en . p:b skos:prefLabel "b"@en .
@prefix p: <http://example.net/> .
:c skos:prefLabel "c"@en ; skos:broader :a .
"""
    assert get_edit_diff(write_turtle(tmp_path, body), MOVE)[1] == '+:c skos:prefLabel "c"@en ; skos:broader :b .'


def test_edit_writes_whole_lines_in_n_triples(tmp_path):
    lines = [
        f"<{EX}a> <{SKOS}narrower> <{EX}c> .\n",
        *(f'<{EX}{name}> <{SKOS}prefLabel> "{name}" .\n' for name in "abc"),
    ]
    path = run_edit(write_file(tmp_path / "a.nt", "".join(lines)), MOVE)
    assert path.read_text() == "".join([*lines[1:3], lines[0].replace(f"{EX}a", f"{EX}b"), lines[3]])


def test_edit_writes_inside_a_trig_graph(tmp_path):
    path = write_turtle(tmp_path, 'GRAPH :g { :a a skos:Concept ; skos:prefLabel "a"@en }\n', "a.trig")
    assert run_edit(path, make_new_concept("b", "a")).read_text().endswith('"a"@en }\n')


@pytest.mark.parametrize(
    ("encoding", "prolog", "option"),
    [
        ("utf-8", "\ufeff", None),
        ("utf-16-le", "\ufeff", None),
        ("utf-16-be", "\ufeff", "utf-16"),
        ("cp1252", "", "cp1252"),
    ],
)
@pytest.mark.parametrize("name", ["a.ttl", "a.rdf", "a.jsonld"])
def test_edit_keeps_the_encoding_and_line_endings(tmp_path, name, encoding, prolog, option):
    text = {
        "a.ttl": f'{PREFIXES}:a skos:prefLabel "\u00e9 typo" .\n',
        "a.rdf": f'<rdf:RDF {XML_NAMESPACES}>\n<!-- \u00e9 -->\n<skos:Concept rdf:about="{EX}a">\n'
        "<skos:prefLabel>\u00e9 typo</skos:prefLabel></skos:Concept></rdf:RDF>",
        "a.jsonld": f'{{"@id": "{EX}a",\n"{SKOS}prefLabel": "\u00e9 typo"}}',
    }[name]
    text = prolog + text.replace("\n", "\r\n")
    path = write_file(tmp_path / name, text, encoding)
    edits = Edits(corrected_labels={(EX + "a", "\u00e9 typo"): "\u00e9 fixed"})
    assert run_edit(path, edits, encoding=option).read_bytes() == text.replace("typo", "fixed").encode(encoding)
    run_edit(path, Edits(new_labels=[(EX + "a", "\u6728 \U0001f333")]), encoding=option)


def test_edit_keeps_the_declared_xml_encoding_of_a_compressed_file(tmp_path):
    concept = format_xml_concept("a", "<skos:note>\u00e9</skos:note>")
    text = f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<rdf:RDF {XML_NAMESPACES}>\n{concept}</rdf:RDF>'
    (path := tmp_path / "a.rdf.gz").write_bytes(gzip.compress(text.encode("latin-1")))
    rdf_format, vocabulary = open_format(path)
    contents = rdf_format.edit(vocabulary, Edits(corrected_labels={("a", "a"): "\u6728"}))
    assert contents == [text.replace(">a<", ">&#26408;<").encode("latin-1")]


def test_edit_rejects_characters_that_xml_cannot_hold(tmp_path):
    with pytest.raises(InputError, match="U\\+0001"):
        run_edit(write_xml(tmp_path, format_xml_concept("a")), Edits(new_labels=[(EX + "a", "x\x01")]))


def test_edit_moves_a_nested_node_element_to_the_top_level(tmp_path):
    nested = "".join("\n    " + line for line in format_xml_concept("c").splitlines())
    body = format_xml_concept("a", f"\n    <skos:narrower>{nested}\n    </skos:narrower>") + format_xml_concept("b")
    assert run_edit(write_xml(tmp_path, body), MOVE).read_text().partition("\n")[2] == (
        format_xml_concept("a")
        + format_xml_concept("c")
        + format_xml_concept("b", '\n    <skos:narrower rdf:resource="c"/>')
        + "</rdf:RDF>\n"
    )


def test_edit_keeps_the_scope_of_a_moved_node_element(tmp_path):
    body = f"""<skos:Concept rdf:about="a" xml:lang="en" xmlns:s="{SKOS}" skos:prefLabel="a">
    <s:narrower><s:Concept rdf:about="c"><s:prefLabel>c</s:prefLabel></s:Concept></s:narrower></skos:Concept>
    <skos:Concept rdf:about="b" skos:prefLabel="b" />"""
    edits = Edits(moves=MOVE.moves, corrected_labels={(EX + "a", "a"): "'\"<", (EX + "c", "c"): "&"})
    run_edit(write_xml(tmp_path, body), edits)


def test_edit_keeps_property_attributes_of_a_redirected_link(tmp_path):
    link = '<skos:broader rdf:resource="a" skos:prefLabel="a"/>'
    run_edit(write_xml(tmp_path, format_xml_concept("b") + format_xml_concept("c", link)), MOVE)


def test_edit_moves_a_reification_with_its_link(tmp_path):
    body = format_xml_concept("a", '<skos:narrower rdf:resource="c" rdf:ID="link"/>') + format_xml_concept("b")
    body += format_xml_concept("c") + '  <rdf:Description rdf:about="#link" rdf:value="100"/>\n'
    path = write_xml(tmp_path, body)
    assert '+    <skos:narrower rdf:ID="link" rdf:resource="c"/>' in get_edit_diff(path, MOVE)
    assert "link" not in run_edit(path, Edits(moves=[make_move("c", "a", None)])).read_text()


def test_edit_uses_the_entities_and_comment_banners_of_the_file(tmp_path):
    element = (
        '\n  <!-- {0}{1} -->\n  <owl:Class rdf:about="&ex;{1}">\n    <rdfs:label>{1}</rdfs:label>{2}\n  </owl:Class>\n'
    )
    start = f'<!DOCTYPE rdf:RDF [<!ENTITY ex "{EX}">]>\n<rdf:RDF {XML_NAMESPACES}>\n' + element.format(EX, "a", "")
    path = run_edit(write_file(tmp_path / "a.owl", start + "</rdf:RDF>"), make_new_concept("b", "a"))
    link = '\n    <rdfs:subClassOf rdf:resource="&ex;a"/>'
    assert path.read_text() == start + element.format(EX, "b", link) + "</rdf:RDF>"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.rdf", f'<skos:Concept {XML_NAMESPACES} rdf:about="{EX}a" skos:prefLabel="a"/>'),
        ("a.n3", f'{PREFIXES}:a skos:prefLabel "a" ; = :z .'),
    ],
)
def test_edit_offers_sparql_update_where_no_patch_is_possible(tmp_path, name, text):
    rdf_format, vocabulary = open_format(write_file(tmp_path / name, text))
    with pytest.raises(InputError, match="Cannot patch .*--output changes.ru"):
        rdf_format.edit(vocabulary, make_new_concept("b", "a"))
    assert "INSERT DATA" in rdf_format.export_sparql_update(vocabulary, make_new_concept("b", "a"))


JSON_LD = """{"@context":{"skos":"SKOS","id":"@id","type":"@type",
"name":{"@id":"skos:prefLabel","@container":"@language"},"up":{"@id":"skos:broader","@type":"@id"}},
"@graph":[
 {"id":"EXa","type":"skos:Concept","name":{"en":"a"},"rank":1.000000000000000000001,"note":"not RDF"},
 {"id":"EXb","type":"skos:Concept","name":{"en":"b"},"up":"EXa"},
 {"id":"EXc","type":"skos:Concept","name":{"en":"c"},"up":"EXa"}
]}""".replace("SKOS", SKOS).replace("EX", EX)


def test_edit_keeps_the_json_ld_context_and_layout(tmp_path):
    path = write_file(tmp_path / "a.jsonld", JSON_LD)
    assert run_edit(path, MOVE, checks_sparql=False).read_text() == JSON_LD.replace('a"}\n]', 'b"}\n]')
    assert get_edit_diff(path, make_new_concept("d", "c"), checks_sparql=False)[-1] == (
        f'+ {{"id":"{EX}d","type":"skos:Concept","name":{{"en":"d"}},"up":"{EX}c"}}'
    )


def test_edit_moves_an_embedded_json_ld_node_to_its_new_parent(tmp_path):
    def format_tree(tree):
        def build_node(name):
            children = {"narrower": [build_node(child) for child in tree[name]]} if name in tree else {}
            return {"@id": name, "@type": "Concept", "prefLabel": name, **children}

        return json.dumps({"@context": {"@vocab": SKOS, "@base": EX}, **build_node("a")}, indent=2)

    path = write_file(tmp_path / "a.jsonld", format_tree({"a": "bc", "c": "d"}))
    assert run_edit(path, MOVE).read_text() == format_tree({"a": "b", "b": "c", "c": "d"})
    assert run_edit(path, make_new_concept("e", "c")).read_text() == format_tree({"a": "bc", "c": "de"})


@pytest.mark.parametrize(
    "link",
    [
        {"@reverse": {"narrower": {"@id": "a"}}},
        {"parent": "a"},
        {"broader": {"@set": [{"@id": "a"}]}},
        {"links": {"broader": {"@id": "a"}}},
        {"indexed": {"first": {"@id": "a"}}},
    ],
)
def test_edit_handles_json_ld_keywords(tmp_path, link):
    terms = {"parent": {"@reverse": "narrower", "@type": "@id"}, "indexed": {"@id": "broader", "@container": "@index"}}
    context = {"@vocab": SKOS, "@base": EX, "links": "@nest", **terms}
    nodes = [{"@context": context, "@id": name, "prefLabel": name, **(link if name == "c" else {})} for name in "abc"]
    path = write_file(tmp_path / "a.jsonld", json.dumps(nodes))
    for edits in (MOVE, make_new_concept("d", "c"), Edits(reversed_links=[(EX + "c", EX + "a")])):
        run_edit(path, edits)


@pytest.mark.parametrize("name", ["a.ttl", "a.rdf", "a.jsonld"])
def test_edit_takes_near_linear_time(tmp_path, name):
    def measure_seconds(concept_count):
        """Move a fifth of the children of one parent."""
        names = [f"c{index}" for index in range(concept_count)]
        links = dict.fromkeys(names, ("broader", names[:1])) | {"c0": ("narrower", names[1:])}
        rdf_format, vocabulary = open_format(write_links(tmp_path / name, links))
        edits = Edits(moves=[make_move(child, "c0", "c1") for child in names[2::5]])
        start_time = time.process_time()
        rdf_format.edit(vocabulary, edits)
        return time.process_time() - start_time

    assert measure_seconds(4000) < 30 * measure_seconds(500)


def write_links(path, links):
    """Write concepts in the syntax of `path`. `links` maps each name to a SKOS property and its objects."""
    if path.suffix == ".jsonld":
        nodes = [
            {"@id": name, "prefLabel": name, predicate: [{"@id": value} for value in values]}
            for name, (predicate, values) in links.items()
        ]
        return write_file(path, json.dumps({"@context": {"@vocab": SKOS, "@base": EX}, "@graph": nodes}, indent=1))
    pieces = []
    for name, (predicate, values) in links.items():
        if path.suffix == ".ttl":
            pieces.append(f':{name} skos:prefLabel "{name}" ; skos:{predicate} :{", :".join(values)} .\n')
        else:
            elements = (f'<skos:{predicate} rdf:resource="{value}"/>' for value in values)
            pieces.append(format_xml_concept(name, "".join(elements)))
    return (write_turtle if path.suffix == ".ttl" else write_xml)(path.parent, "".join(pieces))
