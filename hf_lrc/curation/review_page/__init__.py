"""The review page: one self-contained HTML file in which a user accepts or rejects the rows of a command."""
