"""The commands that maintain a vocabulary, one module each."""
