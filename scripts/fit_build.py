"""Fits the weights of `build`: the models that rank parents, and the regression that detects synonyms.

    python -m scripts.fit_build

It runs `base`, `multilingual` and both default encoders. Their outputs are cached, so only the first run computes them.
"""

import argparse
import json
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.term_list_sampling import LabeledTermList
from hf_lrc.curation.build import parent_model, synonyms
from hf_lrc.curation.build.candidates import Candidates, retrieve_candidates
from hf_lrc.curation.build.parent_model import MASKED_LOGIT, RERANKER_COUNT, ParentModel, predict_probabilities
from hf_lrc.curation.build.parent_ranking import Shortlist
from hf_lrc.data.generation.broad_pairs import load_training_vocabulary
from hf_lrc.data.generation.sources import TRAINING_VOCABULARIES
from hf_lrc.inference.model_selection import get_default_model_name
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.text.normalization import normalize_term
from scripts.build_training_lists import (
    iter_subtree_lists,
    iter_synonym_lists,
    iter_tag_lists,
    iter_training_lists,
    select_scored_lists,
)
from scripts.pretraining.transfer_sources import load_mesh, load_wikc
from scripts.regression_fitting import fit_binary_regression

# The assumed fraction of a user's terms that are synonyms of an earlier term.
SYNONYM_RATE = 0.15
TAG_LIST_COUNT = 70
BATCH_SIZE = 128
LEARNING_RATE = 8e-3
WEIGHT_DECAY = 0.5


class TrainingSettings(NamedTuple):
    """The settings that differ between the retriever and the rerankers.

    Attributes:
        noise_scale: The standard deviation of the noise that is added to each standardized feature, equally for all
            candidates of a term. Without it, a model identifies each list by the level of its features, and overfits.
    """

    epoch_count: int
    noise_scale: float


RETRIEVER_SETTINGS = TrainingSettings(epoch_count=5, noise_scale=0.6)
RERANKER_SETTINGS = TrainingSettings(epoch_count=7, noise_scale=0.8)


class Examples(NamedTuple):
    """The inputs of `ParentModel` for each term, and which of its outputs are correct."""

    features: Tensor
    mask: Tensor
    may_be_top: Tensor
    is_correct: Tensor


def build_examples(term_list: LabeledTermList, candidates: Candidates, width: int) -> Examples:
    """Return an example for each term but the root, padded to `width` candidates."""
    texts = term_list.texts
    is_parent = torch.tensor(
        [
            [texts[index] in term_list.parents[text] for index in indices]
            for text, indices in zip(texts, candidates.indices.tolist(), strict=True)
        ]
    )
    padding = (0, width - is_parent.shape[1])
    is_parent = functional.pad(is_parent & candidates.mask, padding)
    is_top = torch.tensor([not term_list.parents[text] for text in texts])
    examples = Examples(
        functional.pad(candidates.features, (0, 0, *padding)),
        functional.pad(candidates.mask, padding),
        torch.full((len(texts),), candidates.is_forest),
        torch.column_stack([is_parent, is_top, ~is_top & ~is_parent.any(1)]),
    )
    return Examples(*(tensor[candidates.mask.any(1)] for tensor in examples))


def train_parent_model(
    term_lists: Sequence[LabeledTermList], candidates: Sequence[Candidates], settings: TrainingSettings, seed: int = 0
) -> ParentModel:
    """Train one model on the `candidates` of each of `term_lists`."""
    torch.manual_seed(seed)
    width = max(list_candidates.indices.shape[1] for list_candidates in candidates)
    list_examples = [build_examples(*pair, width) for pair in zip(term_lists, candidates, strict=True)]
    examples = Examples(*map(torch.cat, zip(*list_examples, strict=True)))
    model = ParentModel(examples.features.shape[-1])
    scale, mean = torch.std_mean(examples.features[::5][examples.mask[::5]], dim=0)
    model.mean.copy_(mean)
    model.scale.copy_(scale.clamp(min=0.02))
    batches = []
    for _ in range(settings.epoch_count):
        batches += torch.randperm(len(examples.mask)).split(BATCH_SIZE)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=len(batches))
    for row_indices in batches:
        features, mask, may_be_top, is_correct = (tensor[row_indices] for tensor in examples)
        features += settings.noise_scale * model.scale * torch.randn(len(features), 1, features.shape[-1])
        logits = model(features, mask, may_be_top)
        loss = logits.logsumexp(1) - logits.masked_fill(~is_correct, MASKED_LOGIT).logsumexp(1)
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
        scheduler.step()
    return model.requires_grad_(False)


_load_predictor = cache(Predictor.load)


def get_predictor(term_list: LabeledTermList) -> Predictor:
    return _load_predictor(get_default_model_name(term_list.language))


def encode_texts(texts: Sequence[str], language: str) -> Tensor:
    return load_sentence_encoder(None, language)(texts)


def retrieve_list_candidates(term_list: LabeledTermList) -> Candidates:
    embeddings = encode_texts(term_list.texts, term_list.language)
    return retrieve_candidates(term_list.terms, embeddings, term_list.language, term_list.root_index)


def train_parent_models(subtree_lists: Sequence[LabeledTermList]) -> list[ParentModel]:
    """Train the retriever on all lists, and the rerankers on those whose terms are mostly from scored subtrees."""
    term_lists = list(iter_training_lists(subtree_lists))
    all_candidates = list(map(retrieve_list_candidates, term_lists))
    retriever = train_parent_model(term_lists, all_candidates, RETRIEVER_SETTINGS)

    scored_subtrees = select_scored_lists(subtree_lists)
    scored_texts = {text for term_list in scored_subtrees for text in term_list.texts}
    tag_lists = list(iter_tag_lists(scored_subtrees, TAG_LIST_COUNT))
    all_candidates += map(retrieve_list_candidates, tag_lists)
    scored_lists, reranker_inputs = [], []
    for term_list, candidates in zip(term_lists + tag_lists, all_candidates, strict=True):
        if statistics.mean(text in scored_texts for text in term_list.texts) >= 0.8:
            probabilities = predict_probabilities([retriever], candidates)
            shortlist = Shortlist(term_list.texts, candidates, probabilities, get_predictor(term_list))
            shortlist.score_candidates(shortlist.initial_probabilities)
            scored_lists.append(term_list)
            reranker_inputs.append(shortlist.build_reranker_input())
    rerankers = [
        train_parent_model(scored_lists, reranker_inputs, RERANKER_SETTINGS, seed) for seed in range(RERANKER_COUNT)
    ]
    return [retriever, *rerankers]


def extract_synonym_examples(term_list: LabeledTermList) -> dict[str, Tensor]:
    """Add the synonyms to the terms, and return the features of the candidate pairs, and `is_synonym`."""
    concept_by_text = {text: text for text in term_list.texts}
    keys = set(map(normalize_term, concept_by_text))
    for text, labels in term_list.synonyms.items():
        concept_by_text |= {label: text for label in labels if normalize_term(label) not in keys}
    texts, concepts, language = list(concept_by_text), list(concept_by_text.values()), term_list.language
    embeddings = encode_texts(texts, language)
    pairs = synonyms.list_candidate_pairs(texts, embeddings, language)
    features = synonyms.extract_synonym_features(texts, pairs, embeddings, get_predictor(term_list), language)
    return features | {"is_synonym": torch.tensor([concepts[first] == concepts[second] for first, second in pairs])}


def fit_synonym_regression(term_lists: Sequence[LabeledTermList]) -> dict[str, float]:
    """Fit the regression, with the synonyms weighted so that they make up `SYNONYM_RATE` of the terms."""
    list_examples = list(map(extract_synonym_examples, term_lists))
    features = {name: torch.cat([examples[name] for examples in list_examples]) for name in list_examples[0]}
    is_synonym = features.pop("is_synonym")
    term_count = sum(len(term_list.terms) for term_list in term_lists)
    synonym_count = sum(len(term_list.synonyms) for term_list in term_lists)
    print(f"Synonyms: {int(is_synonym.sum()):,} of {len(is_synonym):,} candidate pairs, from {term_count:,} terms.")
    sample_weights = torch.where(is_synonym, SYNONYM_RATE * term_count / synonym_count, 1.0)
    return fit_binary_regression(features, is_synonym, sample_weights=sample_weights)


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    vocabularies = {name: load_training_vocabulary(name) for name in TRAINING_VOCABULARIES}
    subtree_lists = list(iter_subtree_lists(vocabularies | {"mesh": load_mesh(), "wikc": load_wikc()}))
    save_file(nn.ModuleList(train_parent_models(subtree_lists)).state_dict(), parent_model.WEIGHTS_PATH)
    weights = fit_synonym_regression(list(iter_synonym_lists(subtree_lists)))
    synonyms.WEIGHTS_PATH.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
