"""The `place` command: ranks the candidate parents of new terms in a vocabulary."""
