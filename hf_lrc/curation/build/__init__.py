"""The `build` command: a hierarchy from a flat list of terms."""
