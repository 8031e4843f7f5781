"""SKOS and OWL in Turtle, TriG, N3, N-Triples, N-Quads, RDF/XML and JSON-LD."""

from hf_lrc.vocabulary.formats.rdf.format import RdfFormat

__all__ = ["RdfFormat"]
