"""Train on custom pairs, with a custom template and verbalizer."""

from datasets import Dataset
from transformers import pipeline

import hf_lrc

PAIRS_BY_LABEL = {
    "tool": "baker oven, painter brush, farmer plough, tailor needle, surgeon scalpel, writer pen, barber razor",
    "place": "baker bakery, painter studio, farmer field, tailor shop, surgeon hospital, teacher school, judge court",
}
rows = []
for label, pairs in PAIRS_BY_LABEL.items():
    for pair in pairs.split(", "):
        source, target = pair.split()
        rows.append({"source": source, "target": target, "label": label})

hf_lrc.train(
    Dataset.from_list(rows),
    template="The <W2> is the <MASK> of the <W1>.",
    verbalizer={"tool": "tool", "place": "workplace"},
    output_dir="runs/own",
)
relate = pipeline("lexical-relation", model="runs/own")
print(relate([("carpenter", "saw"), ("priest", "church")]))
