"""The `suggest` command: finds the synonyms or other related terms of each term."""
