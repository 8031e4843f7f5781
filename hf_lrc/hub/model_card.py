"""Model cards, generated from a model's config and processor."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from hf_lrc.data import catalog
from hf_lrc.data.loading import CUSTOM_DATA_NAME
from hf_lrc.hub.cards import describe_labels, render_template
from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.model.saving import CARD_FILE, append_card_checksum, atomic_directory, is_generated_card
from hf_lrc.pretrained import LOCAL_MODEL_NAME, PRETRAINED_MODEL_NAMES
from hf_lrc.utils.atomic_write import write_text

log = logging.getLogger(__name__)

# The `model` argument in the usage example of a saved card. An upload replaces it with the repository id.
LOCAL_MODEL_ARGUMENT = 'model="."'
_METRIC_DISPLAY_NAMES = {
    "f1": "Weighted F1",
    "f1_all_rows": "Weighted F1 over all rows",
    "macro_f1": "Macro F1",
    "accuracy": "Accuracy",
    "spearman": "Spearman's rho",
    "calibration_error": "Expected calibration error",
    "wrong_parent_auc": "Wrong-parent AUC",
}


@dataclass(frozen=True)
class CardMetadata:
    """User-defined metadata for a model card. `tags` are appended, and the other fields replace generated values."""

    tags: Sequence[str] = ()
    model_name: str | None = None
    language: str | list[str] | None = None
    license: str | None = None
    base_model: str | None = None
    datasets: list[str] | None = None


def render_model_card(
    config: LexicalRelationConfig,
    processor: LexicalRelationProcessor,
    ready: str | None = None,
    overrides: CardMetadata | None = None,
) -> str:
    """Render a model card.

    Args:
        config: The model's config. Its `provenance` provides the training details and the scores.
        processor: The model's processor.
        ready: The name of a pretrained model, whose usage example then calls `hf_lrc.ready_model`.
        overrides: User-defined metadata.

    Returns:
        Markdown with YAML front matter, without the checksum comment.
    """
    provenance = config.provenance or {}
    overrides = overrides or CardMetadata()
    evaluations = provenance.get("scores", ())
    eval_results = _build_eval_results(evaluations)
    base_model = provenance.get("base_model")
    if base_model in (LOCAL_MODEL_NAME, *PRETRAINED_MODEL_NAMES):  # the metadata field requires a Hub id
        base_model = None
    model_name = overrides.model_name or (f"hf_lrc {ready}" if ready else "Lexical relation classifier")
    metadata = ModelCardData(
        library_name="hf_lrc",
        tags=["lexical-relation", *overrides.tags],
        model_name=model_name,
        eval_results=eval_results or None,
        base_model=overrides.base_model or base_model,
        datasets=overrides.datasets,
        language=overrides.language or config.languages,
        license=overrides.license or provenance.get("licence"),
    )
    dataset_name = provenance.get("data", "").partition(":")[0]
    has_complete_verbalizer = set(processor.verbalizer or ()) == set(config.labels)
    return render_template(
        "model_card.jinja",
        metadata=metadata.to_yaml(),
        model_name=model_name,
        config=config,
        processor=processor,
        verbalizer=processor.verbalizer if has_complete_verbalizer else None,
        provenance=provenance,
        eval_results=eval_results,
        pair_counts={(evaluation["data"], evaluation["split"]): evaluation.get("pairs") for evaluation in evaluations},
        label_descriptions=describe_labels(config.labels, config.label_relations),
        dataset_spec=catalog.get_dataset_spec(dataset_name) if dataset_name in catalog.DATASET_NAMES else None,
        is_pretrained=bool(ready),
        model_argument=f'model=hf_lrc.ready_model("{ready}")' if ready else LOCAL_MODEL_ARGUMENT,
    )


def save_with_card(
    model: LexicalRelationModel,
    processor: LexicalRelationProcessor,
    directory: Path,
    overrides: CardMetadata | None = None,
) -> None:
    """Save a model, its processor and a generated card to `directory`. A card that the user wrote or edited is kept."""
    with atomic_directory(directory) as staging_directory:
        model.save_pretrained(staging_directory)
        processor.save_pretrained(staging_directory)
        if check_card_replaceable(directory):
            card = render_model_card(model.config, processor, overrides=overrides)
            write_text(staging_directory / CARD_FILE, append_card_checksum(card))


def check_card_replaceable(directory: Path) -> bool:
    """Return whether `directory` has no card or an unedited one. Otherwise, warn that the user's card is kept."""
    path = directory / CARD_FILE
    if path.exists() and not is_generated_card(path):
        log.warning("%s was kept, because you wrote or edited it. Check that it still describes the model.", path)
        return False
    return True


def _build_eval_results(evaluations: Sequence[Mapping[str, Any]]) -> list[EvalResult]:
    """Convert the `scores` entries of a model's provenance to one result per metric."""
    eval_results = []
    for evaluation in evaluations:
        dataset_name = evaluation["data"]
        # The type has no `hf_lrc/` prefix, which the Hub would link to a namespace that this project does not own.
        dataset_type, _, dataset_config = dataset_name.partition(":")
        for metric_type, metric_name in _METRIC_DISPLAY_NAMES.items():
            if metric_type not in evaluation:
                continue
            eval_results.append(
                EvalResult(
                    task_type="text-classification",
                    task_name="Lexical relation classification",
                    dataset_type="custom" if dataset_name == CUSTOM_DATA_NAME else dataset_type,
                    dataset_name=dataset_name,
                    dataset_config=dataset_config or None,
                    dataset_split=evaluation["split"],
                    metric_type=metric_type,
                    metric_name=metric_name,
                    metric_value=round(evaluation[metric_type], 4),
                )
            )
    return eval_results
