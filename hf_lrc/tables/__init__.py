"""Reading and writing tables: delimited text, JSON, Parquet, workbooks and in-memory data."""
