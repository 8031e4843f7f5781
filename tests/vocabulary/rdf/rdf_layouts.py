"""Random thesauri and ontologies, and writers for them in several syntaxes and layouts."""

import json
from xml.sax.saxutils import escape, quoteattr

import rdflib
from rdf_helpers import EX, PREFIXES, SPECIAL_TEXTS, XML_NAMESPACES
from rdflib import OWL, RDF, RDFS, SKOS, BNode, Literal, Namespace, URIRef

SKOS_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
GRAPH_KINDS = ("broader", "narrower", "both", "closure", "skos_xl", "owl")
COMMENT = "keep me"
CONTEXT = {
    "@language": "en",
    "ex": EX,
    "skos": str(SKOS),
    "id": "@id",
    "type": "@type",
    "label": {"@id": "skos:prefLabel", "@container": "@language"},
    "synonyms": {"@id": "skos:altLabel", "@container": "@set"},
    "broader": {"@id": "skos:broader", "@type": "@id"},
    "narrower": {"@id": "skos:narrower", "@type": "@id", "@container": "@set"},
}


def generate_triples(kind, generator):
    """Return the triples of a random tree of 3 to 9 concepts."""
    nodes = [URIRef(f"{EX}c{index}") for index in range(generator.randint(3, 9))]
    scheme = URIRef(EX + "scheme")
    triples = [] if kind == "owl" else [(scheme, RDF.type, SKOS.ConceptScheme), (scheme, SKOS.hasTopConcept, nodes[0])]
    ancestors = {nodes[0]: []}
    for index, node in enumerate(nodes):
        triples.append((node, RDF.type, OWL.Class if kind == "owl" else SKOS.Concept))
        triples += _generate_labels(kind, node, index, generator)
        if index:
            parent = generator.choice(nodes[:index])
            ancestors[node] = [parent, *ancestors[parent]]
            triples += _generate_link(kind, node, parent, generator)
        if kind == "closure":
            triples += [(node, SKOS.broaderTransitive, ancestor) for ancestor in ancestors[node]]
        if kind != "owl":
            triples.append((node, SKOS.inScheme if index else SKOS.topConceptOf, scheme))
    return triples


def _generate_labels(kind, node, index, generator):
    triples = []
    for number in range(generator.randint(1, 3)):
        text = f"{generator.choice(SPECIAL_TEXTS)} {index}.{number}{generator.choice(['', '', ' '])}"
        literal, name = Literal(text, lang="en"), "altLabel" if number else "prefLabel"
        if kind == "skos_xl":
            label = BNode(f"label{index}x{number}") if index % 2 else URIRef(f"{node}_label{number}")
            triples += [(node, SKOS_XL[name], label), (label, RDF.type, SKOS_XL.Label)]
            triples.append((label, SKOS_XL.literalForm, literal))
        else:
            triples.append((node, RDFS.label if kind == "owl" and not number else SKOS[name], literal))
            if kind == "owl" and number == 1:
                triples += _annotate(BNode(f"labelAxiom{index}"), node, SKOS[name], literal)
    return triples


def _generate_link(kind, child, parent, generator):
    if kind != "owl":
        triples = [] if kind == "narrower" else [(child, SKOS.broader, parent)]
        return triples + ([(parent, SKOS.narrower, child)] if kind in ("narrower", "both") else [])
    name = child.removeprefix(EX)
    is_part, is_annotated = generator.random() < 0.5, generator.random() < 0.5
    value = BNode(f"restriction{name}") if is_part else parent
    target = generator.choice([value, BNode(f"copy{name}")]) if is_part and is_annotated else value
    triples = [(child, RDFS.subClassOf, value)]
    for node in dict.fromkeys((value, target)) if is_part else ():
        triples += [(node, RDF.type, OWL.Restriction), (node, OWL.onProperty, URIRef(EX + "partOf"))]
        triples.append((node, OWL.someValuesFrom, parent))
    return triples + (_annotate(BNode(f"axiom{name}"), child, RDFS.subClassOf, target) if is_annotated else [])


def _annotate(axiom, subject, predicate, value):
    return [
        (axiom, RDF.type, OWL.Axiom),
        (axiom, OWL.annotatedSource, subject),
        (axiom, OWL.annotatedProperty, predicate),
        (axiom, OWL.annotatedTarget, value),
        (axiom, URIRef(EX + "weight"), Literal(3)),
    ]


def _make_rdflib_writer(syntax, **options):
    def write_with_rdflib(triples, generator):
        graph = rdflib.Graph(store="SimpleMemory", identifier=URIRef(EX + "graph"))
        if syntax in ("nquads", "trig"):
            dataset = rdflib.Dataset()
            dataset.addN((*triple, graph.identifier) for triple in triples)
            return dataset.serialize(format=syntax)
        for triple in triples:
            graph.add(triple)
        return graph.serialize(format=syntax, **options)

    return write_with_rdflib


def _group_triples(triples):
    groups = {}
    for subject, predicate, value in triples:
        groups.setdefault(subject, {}).setdefault(predicate, []).append(value)
    return groups


def write_commented_turtle(triples, generator):
    """Write Turtle with irregular whitespace, repeated semicolons, and comments between any two tokens."""

    def sample_gap():
        return generator.choice([" ", " ", "\n\t", f" # {COMMENT}; ,.\n  ", f"\n# {COMMENT}\n"])

    def format_term(term):
        return generator.choice([term.n3(), ":" + term[len(EX) :], f"<{term[len(EX) :]}>"]) if EX in term else term.n3()

    text = f"BASE <{EX}>\n{PREFIXES}"
    for subject, predicates in _group_triples(triples).items():
        entries = []
        for predicate, values in predicates.items():
            objects = f"{sample_gap()},{sample_gap()}".join(map(format_term, values))
            entries.append(format_term(predicate) + sample_gap() + objects + sample_gap())
        separator = generator.choice([";", ";;"]) + sample_gap()
        text += f"{format_term(subject)} {separator.join(entries)}{generator.choice(['.', '; .'])}{sample_gap()}"
    return text


def _nest_descriptions(triples):
    """Return the top-level trees. Each resource is nested in the first statement that refers to it."""
    groups = _group_triples(triples)

    def build_tree(subject):
        properties = []
        for predicate, values in groups.pop(subject).items():
            for value in values:
                properties.append((predicate, build_tree(value) if value in groups else value))
        return subject, properties

    return [build_tree(subject) for subject in list(groups) if subject in groups]


def write_nested_xml(triples, generator):
    names = rdflib.Graph().namespace_manager
    names.bind("ex", EX)
    names.bind("xl", SKOS_XL)

    def format_reference(node, attribute):
        return f'rdf:nodeID="{node}"' if isinstance(node, BNode) else f"rdf:{attribute}={quoteattr(node)}"

    def format_tree(tree, indentation):
        text = f"{indentation}<rdf:Description {format_reference(tree[0], 'about')}>"
        for predicate, value in tree[1]:
            name = names.qname(predicate)
            text += f"{indentation}  <{name}"
            if isinstance(value, tuple):
                content = format_tree(value, indentation + "    ")
                text += f"><!-- {COMMENT} -->{content}{indentation}  </{name}>"
            elif isinstance(value, Literal):
                text += f' rdf:datatype="{value.datatype}"' if value.datatype else ""
                text += f">{escape(value)}</{name}>"
            else:
                text += f" {format_reference(value, 'resource')} />" + generator.choice(["", f" <!-- {COMMENT} -->"])
        return f"{text}{indentation}</rdf:Description>"

    body = "".join(format_tree(tree, "\n  ") for tree in _nest_descriptions(triples))
    return f'<rdf:RDF {XML_NAMESPACES} xmlns:ex="{EX}" xmlns:xl="{SKOS_XL}" xml:lang="en">{body}\n</rdf:RDF>'


def write_nested_json_ld(triples, generator):
    keys = {SKOS.altLabel: "synonyms", SKOS.broader: "broader", SKOS.narrower: "narrower"}

    def format_value(value):
        if isinstance(value, Literal):
            return value.toPython()
        if not isinstance(value, tuple):
            return {"id": value.n3() if isinstance(value, BNode) else value.replace(EX, "ex:")}
        members = format_value(value[0])
        for predicate, item in value[1]:
            if predicate == SKOS.prefLabel:
                members |= {"label": {"en": str(item)}, "editorNote": COMMENT}
            elif predicate == RDF.type:
                members["type"] = str(item)
            else:
                members.setdefault(keys.get(predicate, str(predicate)), []).append(format_value(item))
        return {key: item[0] if isinstance(item, list) and len(item) == 1 else item for key, item in members.items()}

    nodes = [format_value(tree) for tree in _nest_descriptions(triples)]
    document = {"@context": CONTEXT, **(nodes[0] if len(nodes) == 1 else {"@graph": nodes})}
    return json.dumps(document, indent=generator.choice([None, 2, "\t"]))


WRITERS = {
    "rdflib.ttl": _make_rdflib_writer("turtle"),
    "rdflib.nt": _make_rdflib_writer("nt"),
    "rdflib.nq": _make_rdflib_writer("nquads"),
    "rdflib.trig": _make_rdflib_writer("trig"),
    "rdflib.n3": _make_rdflib_writer("n3"),
    "rdflib.rdf": _make_rdflib_writer("xml"),
    "pretty.rdf": _make_rdflib_writer("pretty-xml"),
    "expanded.jsonld": _make_rdflib_writer("json-ld"),
    "compact.jsonld": _make_rdflib_writer("json-ld", context=CONTEXT),
    "commented.ttl": write_commented_turtle,
    "nested.rdf": write_nested_xml,
    "nested.jsonld": write_nested_json_ld,
}
