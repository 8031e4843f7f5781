"""One class per vocabulary file format. Each detects, reads and edits its files."""
