"""RDF terms and statements as plain Python values, and their conversion to concept ids."""

import re
from collections.abc import Mapping
from typing import NamedTuple

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
ISO_THES = "http://purl.org/iso25964/skos-thes#"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
RDF_TYPE = RDF + "type"
STANDARD_PREFIXES = {
    "rdf": RDF,
    "rdfs": RDFS,
    "owl": OWL,
    "xsd": XSD,
    "skos": SKOS,
    "skosxl": SKOS_XL,
    "isothes": ISO_THES,
    "oboInOwl": OBO_IN_OWL,
}
# Relative IRIs are resolved against this IRI, and concept ids omit it.
DEFAULT_BASE = "file:///vocabulary/"
NEW_BLANK_NODE_PREFIX = "_:new:"
_STRING_ESCAPES = {"\\": "\\\\", '"': '\\"', "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_STRING_DATATYPES = (XSD + "string", RDF + "langString")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_NAMESPACE = re.compile(r"(?:.*[#/:])?(?:[A-Za-z]+_(?=\d+$))?", re.DOTALL)


class Literal(NamedTuple):
    """`language` is in lower case. `datatype` is empty for a string, with or without a language tag."""

    text: str
    language: str = ""
    datatype: str = ""


# A string is an IRI, or a blank node if it starts with "_:".
Term = str | Literal


class Statement(NamedTuple):
    """A triple in `graph` (empty for the default graph) of the source's file number `file_index`."""

    subject: str
    predicate: str
    object: Term
    graph: str = ""
    file_index: int = 0


def is_blank_node(term: Term) -> bool:
    return isinstance(term, str) and term.startswith("_:")


def is_absolute_iri(reference: str) -> bool:
    return _SCHEME.match(reference) is not None


def get_local_name(iri: str) -> str:
    return re.split("[#/:]", iri)[-1]


def get_namespace(iri: str) -> str:
    """Return `iri` without its local name. An OBO id space, as in `obo/SYMP_0000058`, belongs to the namespace."""
    match = _NAMESPACE.match(iri)
    return match[0] if match else ""


def convert_iri_to_id(iri: str) -> str:
    """Return the concept id of `iri`, which is relative if the file gives it no base."""
    id = iri.removeprefix(DEFAULT_BASE)
    return iri if id is not iri and is_absolute_iri(id) else id


def convert_id_to_iri(id: str) -> str:
    return id if is_absolute_iri(id) or is_blank_node(id) else DEFAULT_BASE + id


def abbreviate_iri(iri: str, prefixes: Mapping[str, str]) -> str:
    """Return a short name of `iri` for messages: a CURIE if `prefixes` has its namespace, otherwise its local name."""
    local_name = get_local_name(iri)
    for prefix, namespace in {**STANDARD_PREFIXES, **prefixes}.items():
        if namespace + local_name == iri:
            return f"{prefix}:{local_name}"
    return local_name or iri


def make_literal(text: str, language: str = "", datatype: str = "") -> Literal:
    """Return a `Literal` in normal form."""
    return Literal(text, language.lower(), "" if language or datatype in _STRING_DATATYPES else datatype)


def is_new_blank_node(term: Term) -> bool:
    """Return whether an edit created the blank node `term`. Such a node is the object of exactly one statement."""
    return isinstance(term, str) and term.startswith(NEW_BLANK_NODE_PREFIX)


def quote_string(text: str, quote: str = '"') -> str:
    """Return `text` as a Turtle or SPARQL string that is delimited by `quote`."""

    def escape_character(match: re.Match[str]) -> str:
        return _STRING_ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04X}"

    return quote + re.sub(rf"[\\{quote[0]}\x00-\x1f\x7f\x85\u2028\u2029]", escape_character, text) + quote
