"""Model and dataset cards, Hub uploads, and export to Parquet and ONNX."""
