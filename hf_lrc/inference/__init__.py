"""Prediction and evaluation: the pipeline, the batched predictor and file prediction."""
