"""Utilities with no knowledge of terms, vocabularies or models."""
