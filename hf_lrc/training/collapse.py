"""Detects a collapsed training run: one whose model predicts a single label."""

from hf_lrc.errors import CollapseError
from hf_lrc.inference.predictor import Predictor
from hf_lrc.training.examples import Example, sample_stratified
from hf_lrc.training.logits import compute_pair_logits


def check_not_collapsed(predictor: Predictor, examples: list[Example]) -> None:
    """Raise `CollapseError` if a sample of the training `examples` gets one label, or any non-finite logit."""
    logits = compute_pair_logits(predictor, sample_stratified(examples))
    predicted_ids = set(logits.argmax(-1).tolist())
    if not logits.isfinite().all():
        symptom = "outputs NaN or infinite logits"
    elif len(predicted_ids) == 1:
        symptom = f"predicts {predictor.labels[predicted_ids.pop()]!r} for every training pair"
    else:
        return
    raise CollapseError(
        f"Training collapsed: the model {symptom}, so it was not saved. "
        "Try another --seed, more --epochs, a lower --learning-rate or --model base."
    )
