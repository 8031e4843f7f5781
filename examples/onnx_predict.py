"""Predict without PyTorch, after `hf-lrc export-onnx base --output DIR`. Usage: onnx_predict.py DIR < PAIRS.tsv"""

import json
import re
import sys
import unicodedata
from pathlib import Path

import onnxruntime
from tokenizers import Tokenizer

model_directory = Path(sys.argv[1])
settings = json.loads((model_directory / "settings.json").read_text(encoding="utf-8"))
tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
session = onnxruntime.InferenceSession(model_directory / "model.onnx")
special_token_pattern = re.compile("|".join(map(re.escape, settings["special_tokens"])), re.IGNORECASE)


def lowercase_unless_acronym(word: str) -> str:
    letter_count = sum(map(str.isalpha, word))
    uppercase_count = sum(map(str.isupper, word))
    is_acronym = uppercase_count >= 2 and letter_count <= 6 and 2 * uppercase_count > letter_count
    return word if is_acronym else word.lower()


def normalize_term(term: str) -> str:
    words = unicodedata.normalize("NFC", term).replace("_", " ").split()
    term = " ".join(words)
    is_uppercase_phrase = term.isupper() and len(words) > 1 and max(map(len, words)) > 4
    if is_uppercase_phrase:
        return term.lower()
    normalized = re.sub(r"[^ -]+", lambda match: lowercase_unless_acronym(match[0]), term)
    if settings["keep_capital"] and len(words) == 1 and not term.isupper():
        return term[0] + normalized[1:]
    return normalized


def escape_special_tokens(term: str) -> str:
    """Insert a space after the first character of each special token, so that it is tokenized as text."""
    return special_token_pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", term)


def predict_relation(source: str, target: str) -> tuple[str, float]:
    """Return the most probable label and its probability."""
    if settings["normalise_terms"]:
        source, target = normalize_term(source), normalize_term(target)
    if source == target and settings["label_of_equal_terms"]:
        return settings["label_of_equal_terms"], 1.0
    inputs = {}
    if settings["symmetric"]:
        inputs["swapped"] = [source > target]
        source, target = sorted([source, target])
    term_by_slot = {"<W1>": escape_special_tokens(source), "<W2>": escape_special_tokens(target)}
    text = re.sub("<W[12]>", lambda match: term_by_slot[match[0]], settings["template"])
    encoding = tokenizer.encode(text)
    inputs["input_ids"] = [encoding.ids]
    inputs["attention_mask"] = [encoding.attention_mask]
    [[probabilities]] = session.run(["probabilities"], inputs)
    return settings["labels"][probabilities.argmax()], probabilities.max()


for line in sys.stdin:
    source, target = line.rstrip("\r\n").split("\t")
    label, probability = predict_relation(source, target)
    print(label, probability, sep="\t", flush=True)
