"""The `apply` command: writes the accepted rows of a review into a copy of the vocabulary."""
