"""Writes the word list that `suggest` searches for a single term: WordNet's most frequent words and phrases.

Usage: python -m scripts.list_words
"""

import argparse

from hf_lrc.curation.suggest.word_list import WORD_LIST_PATH
from hf_lrc.data.wordnet import SenseWeights, load_wordnet
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.utils.atomic_write import write_text

WORD_COUNT = 15_000
SINGLE_TOKEN_BONUS = 0.3
# WordNet does not mark these as offensive in every sense.
SLURS = "bastard bitch cripple gypsy homo negro pussy retard retarded spastic whore"


def select_words() -> list[str]:
    """Return the `WORD_COUNT` most frequent lowercase lemmas, in alphabetical order."""
    sense_weights = SenseWeights(load_wordnet())
    # The encoder has a single token for each word that is frequent on the web, which WordNet's counts cover poorly.
    encoder_tokens = load_sentence_encoder(None, "en").pinned_tokenizer.get_vocab()
    lemma_names = set()
    for synset in sense_weights.synsets:
        lemma_names.update(lemma.name() for lemma in synset.lemmas())
    lemma_names -= set(SLURS.split())

    scores = {}
    for word, frequency in sense_weights.word_frequencies.items():
        if len(word) <= 2 or not word.islower() or word.replace(" ", "_") not in lemma_names:
            continue
        # Other phrases that are frequent in WordNet's definitions are rarely terms: "a few", "in place".
        if " " in word and sense_weights.get_dominant_sense(word).pos() != "n":
            continue
        scores[word] = frequency + SINGLE_TOKEN_BONUS if word in encoder_tokens else frequency
    ranked_words = sorted(scores, key=lambda word: (-scores[word], word))
    return sorted(ranked_words[:WORD_COUNT])


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    write_text(WORD_LIST_PATH, "".join(f"{word}\n" for word in select_words()))


if __name__ == "__main__":
    main()
