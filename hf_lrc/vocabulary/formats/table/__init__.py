"""Vocabularies in tables: parent ids, codes, level columns, a column of paths, or pairs of terms."""
