"""Metric functions, and their modules for the `evaluate` library."""
