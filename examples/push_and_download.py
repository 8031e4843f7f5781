"""Push a model to a private repository, and load it from there. Usage: push_and_download.py DIR USER/NAME"""

import sys

from transformers import pipeline

import hf_lrc

model_directory, repo_id = sys.argv[1:]
print(hf_lrc.push(model_directory, repo_id))
relate = pipeline("lexical-relation", model=repo_id)
print(relate("dog", "animal"))
