"""Train on HyperLex, and predict graded lexical entailment from 0 to 6. Usage: graded_entailment.py [EPOCHS]"""

import sys

from transformers import pipeline

import hf_lrc

epochs = float(sys.argv[1]) if len(sys.argv) > 1 else None
result = hf_lrc.train("hyperlex:lexical", model="base", output_dir="runs/hyperlex", epochs=epochs)
print(result.scores["spearman"], result.scores["per_group"])
relate = pipeline("lexical-relation", model="runs/hyperlex")
for target in ("bird", "animal", "pet", "feather"):
    prediction = relate("penguin", target)
    print("penguin", target, round(prediction["entailment"], 1))
