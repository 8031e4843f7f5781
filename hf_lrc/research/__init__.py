"""Experiments, reports, error analysis and projections."""
