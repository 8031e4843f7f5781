"""Thesauri, ontologies, category lists and synonym files."""
