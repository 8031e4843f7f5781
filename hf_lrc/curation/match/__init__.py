"""`match`: typed mappings between two vocabularies."""
