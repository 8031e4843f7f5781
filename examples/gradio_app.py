"""A Gradio app: enter two terms, and get a bar chart of their relations.

Run `pip install gradio`, then `python examples/gradio_app.py`. For a Space, upload this file as app.py, with a
requirements.txt that installs hf-lrc. The environment variable HF_LRC_MODEL replaces the pretrained `base` model with a
model directory or a Hub id.
"""

import html
import os

import gradio as gr
from transformers import pipeline

import hf_lrc

relate = pipeline("lexical-relation", model=os.environ.get("HF_LRC_MODEL") or hf_lrc.ready_model("base"))


def predict_relations(source: str, target: str) -> dict[str, float]:
    """Return the probability of each relation that `target` may have to `source`."""
    try:
        predictions = relate(source, target, top_k=None)
    except hf_lrc.InputError as error:
        raise gr.Error(html.escape(str(error)), print_exception=False) from None  # Gradio renders it as HTML.
    return {prediction["label"]: prediction["score"] for prediction in predictions}


demo = gr.Interface(
    predict_relations,
    inputs=[gr.Textbox(label="Source term", max_length=200), gr.Textbox(label="Target term", max_length=200)],
    outputs=gr.Label(label="The target is the source's"),
    examples=[["dog", "animal"], ["wheel", "car"], ["hot", "cold"], ["big", "large"], ["oak", "maple"]],
    title="Lexical relations",
    description="A hypernym is a broader term, and a hyponym a narrower one. A holonym is a whole, and a meronym a "
    "part. Co-hyponyms are kinds of the same thing.",
    flagging_mode="never",
    analytics_enabled=False,
)

if __name__ == "__main__":
    demo.launch()
