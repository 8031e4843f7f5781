"""Place new products in a shop's categories, and mark the low-confidence placements for review."""

from pathlib import Path

import hf_lrc

CONFIDENCE_THRESHOLD = 0.8

examples_directory = Path(__file__).parent
for row in hf_lrc.place(examples_directory / "shop.txt", examples_directory / "new_products.txt", top_k=1):
    status = row["note"] or ("sure" if row["score"] >= CONFIDENCE_THRESHOLD else "review")
    print(f"{row['term']}: {row['path']} ({row['score']:.2f}, {status})")
