"""Find the synonyms among a shop's search queries."""

from pathlib import Path

import hf_lrc

queries_path = Path(__file__).with_name("queries.txt")
for row in hf_lrc.suggest(queries_path):
    print(f"{row['source']} = {row['target']} ({row['score']:.2f}) {row['note']}")
