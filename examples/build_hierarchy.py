"""Arrange a shop's tags in a hierarchy, and mark the uncertain rows for review."""

from pathlib import Path

import hf_lrc

CONFIDENCE_THRESHOLD = 0.5

for row in hf_lrc.build_hierarchy(Path(__file__).parent / "tags.txt"):
    description = f"{row['term']} = {row['synonym_of']}" if row["synonym_of"] else row["path"]
    status = "review" if row["score"] < CONFIDENCE_THRESHOLD else "likely"
    print(f"{description} ({row['score']:.2f}, {status})")
