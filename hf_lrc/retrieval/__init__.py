"""Sentence embeddings, and nearest neighbor search over terms."""
