"""Predict lexical relations with the pretrained model."""

from transformers import pipeline

import hf_lrc  # noqa: F401 (the import registers the pipeline)

relate = pipeline("lexical-relation")
pairs = [("dog", "animal"), ("hot", "cold"), ("wheel", "car")]
for pair, prediction in zip(pairs, relate(pairs), strict=True):
    print(pair, prediction)
print(relate("big", "large", top_k=3))
