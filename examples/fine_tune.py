"""Fine-tune the pretrained model on CogALex-V. Usage: fine_tune.py [EPOCHS]"""

import sys

from transformers import pipeline

import hf_lrc

epochs = float(sys.argv[1]) if len(sys.argv) > 1 else None
result = hf_lrc.train("cogalexv", model="base", output_dir="runs/cogalexv", epochs=epochs)
print(result.scores["f1"])
relate = pipeline("lexical-relation", model="runs/cogalexv")
print(relate("wheel", "car"))
