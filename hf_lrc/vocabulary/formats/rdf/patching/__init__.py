"""Applies changes of statements to the text of RDF files, and keeps every other byte."""
