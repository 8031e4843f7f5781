"""Translates format-independent edits into changes of RDF statements."""
