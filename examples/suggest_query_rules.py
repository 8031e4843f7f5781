"""Find synonyms, compounds, abbreviations and typos inside a shop's search queries."""

from pathlib import Path

import hf_lrc

log_path = Path(__file__).with_name("query_log.csv")
for row in hf_lrc.suggest(log_path, queries=True):
    print(f"{row['source']} / {row['target']}: {row['query_count']} queries, such as {row['example_query']!r}")
