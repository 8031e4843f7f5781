"""The `audit` command: finds the errors in a vocabulary."""
