"""The general English word list, for a term that comes with nothing to search among."""

import logging
from pathlib import Path

from hf_lrc.retrieval.cache import load_cached_embeddings, save_cached_embeddings
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder

log = logging.getLogger(__name__)

WORDS = Path(__file__).with_name("words.txt")


def load_word_list(encoder: SentenceEncoder) -> list[str]:
    """The words, which the encoder then knows. `scripts/list_words.py` chooses them."""
    words = WORDS.read_text(encoding="utf-8").splitlines()
    load_cached_embeddings(encoder, "words")
    if any(word not in encoder.known for word in words):
        log.info("Encoding the general word list. This takes a minute or two, the first time only.")
        save_cached_embeddings(encoder, "words", words)
    return words
