"""Calibrates a trained adapter, fits its entailment head, evaluates it, and saves it and its model card.

    python -m scripts.pack_ready_models large base multilingual

Run `train_ready_models.py` first. This script overwrites files in hf_lrc/ready_models and model_cards.
"""

from collections import defaultdict
from pathlib import Path
from typing import TypeAlias

import torch
from datasets import load_dataset
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.metrics import f1_score
from torch import Tensor
from torch.nn import functional

import hf_lrc
from benchmarks import unseen
from hf_lrc.data import catalog
from hf_lrc.data.generation.translated_pairs import LANGUAGE_WEIGHTS
from hf_lrc.data.loading import Split, get_pairs
from hf_lrc.hub.model_card import render_model_card
from hf_lrc.inference.predictor import Predictor
from hf_lrc.metrics.scores import compute_calibration_error
from hf_lrc.model import loading
from hf_lrc.model.heads import EntailmentHead
from hf_lrc.model.saving import compute_checksum
from hf_lrc.relations import PRETRAINED_LABELS, Pair, get_inverse_label_ids
from hf_lrc.text.normalization import make_pair_key
from hf_lrc.training.entailment_fitting import fit_entailment_head
from hf_lrc.utils.atomic_write import write_text
from hf_lrc.utils.optimization import minimize_lbfgs
from scripts.pretraining.adapters import SEED, build_predictor, build_untrained_model
from scripts.pretraining.schedules import SCHEDULES
from scripts.train_ready_models import list_stage_paths, parse_arguments

# The keys `data` and `split`, and one key for each metric.
ScoreRecord: TypeAlias = dict[str, str | float]

MODEL_CARD_DIRECTORY = Path(__file__).parent.parent / "model_cards"
# Dataset name -> metric.
ENGLISH_BENCHMARKS = {"cogalexv": "f1", "hyperlex:lexical": "spearman", "hyperlex:random": "spearman"}
NON_ENGLISH_BENCHMARKS = {
    "cogalexvi:de": "f1",
    "cogalexvi:it": "f1",
    "cogalexvi:zh": "f1",
    "hyperlex:de": "spearman",
    "hyperlex:it": "spearman",
    "hyperlex:hr": "spearman",
}
MIN_PAIRS_PER_LANGUAGE = 100
# A label shares its offset with its inverse, so that a prediction does not depend on the order of the terms.
SHARED_LABEL_IDS = [min(label_ids) for label_ids in enumerate(get_inverse_label_ids(PRETRAINED_LABELS))]

# These notes are stored in each model's config.json, and are shown in its model card.
COMMON_NOTES = (
    "It was trained on the sources above, excluding every pair in the seven benchmarks' validation and test splits. "
    "Those benchmarks partly come from WordNet, and their words occur in its training data.",
    "Its temperature and label offsets were fitted on WordNet's validation split and on half of the pairs sampled from "
    "the NASA Thesaurus, the Unified Astronomy Thesaurus and IAB's two taxonomies. The other half gives their scores.",
    "The 17 coefficients of the entailment grade were fitted on {pairs:,} English HyperLex pairs (Vulić, Gerz, Kiela, "
    "Hill and Korhonen, 2017), none of which is in any benchmark's test split.",
)
MODEL_NOTES = {
    "large": (
        "The pairs of hf_lrc/wordnet hold some of the links that the Science and Food placement benchmarks test, since "
        "both are extracted from WordNet.",
    ),
    "base": (
        "The transfer set also has terms and links of WiKC, a cleaned Wikidata taxonomy by the authors of "
        '"Refining Wikidata Taxonomy using Large Language Models" (MIT, CC0), and of the Medical Subject Headings of '
        "the National Library of Medicine (CC0).",
    ),
    "multilingual": (
        "The German, Italian and Croatian HyperLex translate all of the English one, those fitted pairs included.",
        "It had no wordnet for German, French, Dutch or Portuguese, so there it saw specialist terms and a small "
        "lexicon. Its scores by language are on translated pairs, whose fields differ from one language to the next.",
    ),
}


def predict_split(predictor: Predictor, split: Split) -> tuple[Tensor, Tensor]:
    """Return the logits and the true label ids of the rows of `split`."""
    logits = predictor.score_pairs(get_pairs(split)).raise_for_errors().logits
    return logits, torch.tensor(split["label"])


def calibrate_head(predictor: Predictor) -> None:
    """Fit a logit scale and per-label offsets, and fold them into the head's output layer.

    The validation splits of `hf_lrc/wordnet` and of the unseen vocabularies have equal weight in the loss.
    """
    wordnet_split = load_dataset("hf_lrc/wordnet", split="validation").to_dict()
    wordnet_logits, wordnet_label_ids = predict_split(predictor, wordnet_split)
    vocabulary_examples = []
    for path in unseen.fetch_vocabularies().values():
        vocabulary_examples += unseen.sample_labeled_pairs(path, "validation")
    vocabulary_logits, vocabulary_label_ids = unseen.predict_logits(predictor, vocabulary_examples)
    scale = torch.ones((), requires_grad=True)
    offsets = torch.zeros(len(PRETRAINED_LABELS), requires_grad=True)

    def compute_loss() -> Tensor:
        wordnet_loss = functional.cross_entropy(wordnet_logits * scale + offsets[SHARED_LABEL_IDS], wordnet_label_ids)
        log_probabilities = unseen.merge_label_probabilities(vocabulary_logits * scale + offsets[SHARED_LABEL_IDS])
        return wordnet_loss + functional.nll_loss(log_probabilities, vocabulary_label_ids)

    minimize_lbfgs(compute_loss, [scale, offsets])
    with torch.no_grad():
        output_layer = predictor.model.head.out
        output_layer.weight *= scale
        output_layer.bias.copy_(output_layer.bias * scale + offsets[SHARED_LABEL_IDS])


def load_hyperlex_grades() -> dict[Pair, float]:
    """Return the entailment scores of the English HyperLex pairs that are in no benchmark's test split."""
    test_pairs = catalog.list_benchmark_pairs("test")
    grades = {}
    for config_name in ("random", "lexical"):
        for row in load_dataset("hf_lrc/hyperlex", config_name, split="train+validation"):
            if make_pair_key(row["source"], row["target"]) not in test_pairs:
                grades[row["source"], row["target"]] = row["grade"]
    return grades


def score_unseen_vocabularies(predictor: Predictor) -> list[ScoreRecord]:
    """Return the overall scores on the unseen vocabularies, followed by the macro F1 on each."""
    scores = unseen.score_vocabularies(predictor, unseen.fetch_vocabularies())
    overall_record: ScoreRecord = {
        "data": "unseen vocabularies",
        "split": "test",
        "macro_f1": scores["mean"],
        "calibration_error": scores["calibration error"],
        "wrong_parent_auc": scores["wrong-parent AUC"],
    }
    return [
        overall_record,
        *({"data": name, "split": "test", "macro_f1": scores[name]} for name in unseen.VOCABULARIES),
    ]


def score_wordnet(predictor: Predictor) -> ScoreRecord:
    """Return the macro F1 and the calibration error on the test split of `hf_lrc/wordnet`."""
    logits, label_ids = predict_split(predictor, load_dataset("hf_lrc/wordnet", split="test").to_dict())
    confidences, predicted_ids = logits.softmax(-1).max(-1)
    return {
        "data": "wordnet",
        "split": "test",
        "macro_f1": float(f1_score(label_ids, predicted_ids, average="macro")),
        "calibration_error": compute_calibration_error(confidences.tolist(), (predicted_ids == label_ids).tolist()),
    }


def score_benchmarks(predictor: Predictor, metric_by_dataset: dict[str, str]) -> list[ScoreRecord]:
    """Return one metric on the test split of each benchmark."""
    records: list[ScoreRecord] = []
    for dataset_name, metric in metric_by_dataset.items():
        # Class priors apply to predicted labels, and not to entailment scores.
        results = hf_lrc.evaluate(predictor, dataset_name, prior=metric == "f1")
        records.append({"data": dataset_name, "split": "test", metric: results[metric]})
    return records


def score_languages(predictor: Predictor) -> list[ScoreRecord]:
    """Return the validation accuracy in each language. Any label in a row's `possible` column counts as correct."""
    split = load_dataset("hf_lrc/broad", "multilingual", split="validation").to_dict()
    logits, _ = predict_split(predictor, split)
    predicted_labels = [PRETRAINED_LABELS[label_id] for label_id in logits.argmax(-1)]
    is_correct_by_language = defaultdict(list)
    for language, allowed_labels, label in zip(split["language"], split["possible"], predicted_labels, strict=True):
        group = "across languages" if "-" in language else language
        is_correct_by_language[group].append(label in allowed_labels)
    records: list[ScoreRecord] = []
    for language, is_correct in sorted(is_correct_by_language.items()):
        if len(is_correct) >= MIN_PAIRS_PER_LANGUAGE:
            accuracy = sum(is_correct) / len(is_correct)
            records.append({"data": "broad:multilingual", "split": f"validation, {language}", "accuracy": accuracy})
    return records


def score_saved_model(model_name: str) -> list[ScoreRecord]:
    """Load the saved model as a user would, and return all scores for its model card."""
    predictor = Predictor.load(model_name)
    records = score_unseen_vocabularies(predictor)
    records.append(score_wordnet(predictor))
    records += score_benchmarks(predictor, ENGLISH_BENCHMARKS)
    if model_name == "multilingual":
        records += score_benchmarks(predictor, NON_ENGLISH_BENCHMARKS)
        records += score_languages(predictor)
    return records


def build_provenance(
    model_name: str, stage_paths: list[Path], graded_pair_count: int, scores: list[ScoreRecord]
) -> dict[str, object]:
    """Return the `provenance` entry of the model's config."""
    schedule = SCHEDULES[model_name]
    stage_notes = []
    total_pair_count = 0
    for number, (stage, path) in enumerate(zip(schedule.stages, stage_paths, strict=True), start=1):
        with safe_open(path, "pt") as stage_file:
            pair_count = int(stage_file.metadata()["pairs"])
        total_pair_count += pair_count
        stage_notes.append(
            f"Stage {number} was one epoch on {pair_count:,} pairs, repeats included, at a learning rate of "
            f"{stage.learning_rate}: {stage.description}."
        )
    notes = [*stage_notes, *COMMON_NOTES, *MODEL_NOTES[model_name]]
    return {
        "base_model": schedule.backbone["base_model"],
        "data": "broad:multilingual" if schedule.is_multilingual else "broad:en",
        "pairs": total_pair_count,
        "template": "short",
        "recipe": f"{len(schedule.stages)} stages, of which the last has",
        "settings": vars(schedule.build_recipe(schedule.stages[-1])),
        "seed": SEED,
        "licence": "apache-2.0",
        "scores": scores,
        "notes": [note.format(pairs=graded_pair_count) for note in notes],
        "hf_lrc": hf_lrc.__version__,
    }


def pack_model(model_name: str, working_directory: Path) -> None:
    """Turn the trained adapter of `model_name` into the bundled model and its model card."""
    schedule = SCHEDULES[model_name]
    stage_paths = list_stage_paths(model_name, schedule, working_directory)
    weights = load_file(stage_paths[-1])
    parts = build_untrained_model(loading.download_base_model(schedule.backbone), schedule.is_multilingual)
    predictor = build_predictor(parts, weights)
    model = predictor.model
    calibrate_head(predictor)
    grades = load_hyperlex_grades()
    config = model.config
    config.graded = True
    config.adapter = schedule.backbone
    model.grade = EntailmentHead(len(PRETRAINED_LABELS))
    fit_entailment_head(model.grade, predictor.score_pairs(list(grades)).logits, list(grades.values()), "both")

    weights |= model.head.out.state_dict(prefix="head.out.")
    weights |= model.grade.state_dict(prefix="grade.")
    model_directory = Path(hf_lrc.ready_model(model_name))
    model_directory.mkdir(exist_ok=True)
    save_file(weights, model_directory / loading.ADAPTER_FILE)
    config.checksum = compute_checksum(model_directory / loading.ADAPTER_FILE)
    config.languages = ["en", *sorted(LANGUAGE_WEIGHTS)] if model_name == "multilingual" else ["en"]
    config.save_pretrained(model_directory)
    predictor.processor.to_json_file(model_directory / "processor_config.json")

    # Scoring loads the saved model, so the config is saved a second time with the scores.
    config.provenance = build_provenance(model_name, stage_paths, len(grades), score_saved_model(model_name))
    config.save_pretrained(model_directory)
    model_card = render_model_card(config, predictor.processor, ready=model_name)
    write_text(MODEL_CARD_DIRECTORY / f"{model_name}.md", model_card)


def main() -> None:
    arguments = parse_arguments(__doc__)
    for model_name in arguments.models:
        pack_model(model_name, arguments.working_directory)


if __name__ == "__main__":
    main()
