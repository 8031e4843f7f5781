"""Fits the networks of `match`, and writes hf_lrc/curation/match/weights.safetensors.

The examples are pairs of vocabularies derived from the training vocabularies, and a part of three published
crosswalks. `python -m benchmarks.match validation` scores their other part.
"""

import argparse
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn import functional

from benchmarks import crosswalks
from benchmarks.crosswalks import Crosswalk
from benchmarks.vocabulary_sampling import sample_subtrees, subset_vocabulary
from hf_lrc.curation.match.arrays import Features
from hf_lrc.curation.match.inputs import include_all_languages, resolve_languages
from hf_lrc.curation.match.network import (
    CLASS_NAMES,
    UNMAPPED,
    WEIGHTS_PATH,
    Weights,
    predict_probabilities,
    stack_features,
)
from hf_lrc.curation.match.scoring import (
    HIERARCHY_STAGES,
    LABEL_STAGE,
    RELATION_STAGE,
    CandidateScorer,
    retrieve_candidates,
)
from hf_lrc.data.generation.broad_pairs import load_training_vocabulary
from hf_lrc.inference.model_selection import get_default_model_name
from hf_lrc.inference.predictor import Predictor
from hf_lrc.vocabulary.types import Vocabulary
from scripts.derived_crosswalks import Scenario, derive_crosswalk, remove_synonyms, reverse_crosswalk, sample_branch
from scripts.wordnet_crosswalks import build_homonym_crosswalk, load_everyday_vocabulary, sample_homonyms

_ENGLISH = (("en",), ("en",))
# For each training vocabulary: the number of concepts to use, and the languages of the two sides of each derivation.
_DERIVATIONS = {
    "diseases": (crosswalks.DISEASE_SAMPLE_SIZE, [_ENGLISH]),
    "plants": (700, [_ENGLISH]),
    "envo": (700, [_ENGLISH]),
    "symptoms": (400, [_ENGLISH]),
    "physh": (400, [_ENGLISH]),
    "d3fend": (400, [_ENGLISH]),
    "shopify": (500, [_ENGLISH, (("de",), ("en",)), (("en",), ("fr",))]),
    "gemet": (600, [_ENGLISH, (("de",), ("en",)), (("fr", "en"), ("de", "en")), (("en",), ("fr",))]),
}
# The number of concepts in each branch that a crosswalk is derived from. It also seeds that derivation.
BranchSizes = Mapping[Scenario, Sequence[int]]
_ENGLISH_BRANCH_SIZES = {
    Scenario.INDEPENDENT: (600, 500, 400, 300, 250, 200, 120, 60, 25, 12),
    Scenario.VERSIONS: (100,),
    Scenario.RENAMED: (350, 30),
    Scenario.COARSE_TARGET: (150,),
}
_MULTILINGUAL_BRANCH_SIZES = {Scenario.INDEPENDENT: (500, 300, 200, 60, 12)}
_EVERYDAY_BRANCH_SIZES = _ENGLISH_BRANCH_SIZES | {
    Scenario.RENAMED: (550, 350, 150, 80, 40, *range(13, 23)),
    Scenario.COARSE_TARGET: (450, 160, 90, *range(31, 39)),
}
_UNRELATED_VOCABULARIES = (
    ("shopify", "symptoms"),
    ("shopify", "physh"),
    ("d3fend", "shopify"),
    ("symptoms", "d3fend"),
    ("physh", "plants"),
    ("diseases", "shopify"),
    ("gemet", "d3fend"),
    ("plants", "d3fend"),
)
_UNRELATED_BRANCH_INDICES = (2, 5, 7, 13)
_HOMONYM_COUNT = 150
_HOMONYM_SAMPLE_SIZES = (150, 100, 50, 20, 10, 10, 5, 5)
_EVERYDAY_WEIGHT = 1.5
_HOMONYM_WEIGHT = 1.0
_PUBLISHED_WEIGHT = 2.0
# Pairs that are certainly unmapped are the great majority. A sample of them, with higher weights, fits as well.
_EASY_PAIR_SAMPLE_RATE = 0.15
_RELATION_CROSSWALK_INTERVAL = 12


class TrainingSettings(NamedTuple):
    """The hyperparameters of one network."""

    hidden_size: int = 64
    step_count: int = 1500
    batch_size: int = 512
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    input_noise: float = 0.15


_RELATION_SETTINGS = TrainingSettings(hidden_size=16, step_count=600, input_noise=0.05)


class Case(NamedTuple):
    """A crosswalk with its candidates, the language that selects its models, and its weight in the loss."""

    crosswalk: Crosswalk
    scorer: CandidateScorer
    language: str
    weight: float
    fits_relation_stage: bool


class Examples(NamedTuple):
    """Training pairs. `allowed` has shape (pair, class), and is true for the classes that the reference allows."""

    inputs: np.ndarray
    allowed: np.ndarray
    weights: np.ndarray


def prepare_case(crosswalk: Crosswalk, weight: float, fits_relation_stage: bool) -> Case:
    """Retrieve the candidates of `crosswalk` as `match` does."""
    source, target = include_all_languages(crosswalk.source), include_all_languages(crosswalk.target)
    languages = resolve_languages(source, target)
    return Case(crosswalk, retrieve_candidates(source, target, languages), languages.model, weight, fits_relation_stage)


def load_permitted_concepts(name: str) -> Vocabulary:
    """Load a training vocabulary without the parts that the weights must not learn from."""
    vocabulary = load_training_vocabulary(name)
    # ENVO imports part of UBERON, which holds the answers of OAEI Anatomy.
    vocabulary = subset_vocabulary(vocabulary, {id for id in vocabulary.names if not id.startswith("UBERON:")})
    if name == "d3fend":  # its definitions quote Wikipedia
        vocabulary.concepts = {id: replace(concept, definitions={}) for id, concept in vocabulary.concepts.items()}
    return vocabulary


def iter_branch_crosswalks(
    name: str, vocabulary: Vocabulary, languages: Sequence[tuple[str, ...]], branch_sizes: BranchSizes
) -> Iterator[Crosswalk]:
    """Derive a crosswalk from a random branch of each size."""
    for scenario, sizes in branch_sizes.items():
        for size in sizes:
            rng = random.Random(f"{name} {languages} {size}")
            yield derive_crosswalk(name, sample_branch(vocabulary, size, rng), languages, rng, scenario)


def iter_derived_crosswalks() -> Iterator[Crosswalk]:
    """Yield the pairs of vocabularies that `_DERIVATIONS` describes."""
    for name, (concept_count, language_pairs) in _DERIVATIONS.items():
        sample = sample_subtrees(load_permitted_concepts(name), concept_count)
        for languages in language_pairs:
            branch_sizes = _ENGLISH_BRANCH_SIZES if languages == _ENGLISH else _MULTILINGUAL_BRANCH_SIZES
            yield from iter_branch_crosswalks(name, sample, languages, branch_sizes)


def iter_unrelated_crosswalks(derived: Sequence[Crosswalk]) -> Iterator[Crosswalk]:
    """Pair vocabularies of different fields. Without them, every concept would seem to have a broader target."""
    for source_name, target_name in _UNRELATED_VOCABULARIES:
        sources, targets = ([item for item in derived if item.name == name] for name in (source_name, target_name))
        for index in _UNRELATED_BRANCH_INDICES:
            yield Crosswalk("unrelated", sources[index].source, targets[index].target, links={})


def iter_wordnet_crosswalks() -> Iterator[Crosswalk]:
    """Yield pairs of vocabularies with everyday concepts, and with homonyms."""
    yield from iter_branch_crosswalks("everyday", load_everyday_vocabulary(), _ENGLISH, _EVERYDAY_BRANCH_SIZES)
    homonyms, rng = sample_homonyms(_HOMONYM_COUNT), random.Random(0)
    for size in _HOMONYM_SAMPLE_SIZES:
        yield build_homonym_crosswalk(rng.sample(homonyms, size), rng)


def prepare_cases(published: list[Crosswalk], derived: list[Crosswalk], wordnet: list[Crosswalk]) -> list[Case]:
    """Retrieve the candidates of all cases. The relation model is slow, so only some of them fit its stage."""
    _, products, diseases = published
    variants = [reverse_crosswalk(products), reverse_crosswalk(remove_synonyms(diseases)), remove_synonyms(diseases)]
    cases = [prepare_case(crosswalk, _PUBLISHED_WEIGHT, True) for crosswalk in published]
    cases += [prepare_case(crosswalk, _PUBLISHED_WEIGHT, False) for crosswalk in variants]
    for crosswalk in wordnet:
        is_everyday = crosswalk.name == "everyday"
        cases.append(prepare_case(crosswalk, _EVERYDAY_WEIGHT if is_everyday else _HOMONYM_WEIGHT, is_everyday))
    for index, crosswalk in enumerate(derived):
        cases.append(prepare_case(crosswalk, 1.0, index % _RELATION_CROSSWALK_INTERVAL == 0))
    for index, crosswalk in enumerate(iter_unrelated_crosswalks(derived)):
        cases.append(prepare_case(crosswalk, 1.0, index % _RELATION_CROSSWALK_INTERVAL == 0))
    return cases


def collect_examples(case: Case, features: Features, rows: np.ndarray, is_easy: np.ndarray) -> Examples:
    """Label the pairs at `rows` of a case. `features` and `is_easy` have one value for each of them."""
    scorer, crosswalk = case.scorer, case.crosswalk
    allowed = np.zeros((len(rows), len(CLASS_NAMES)), bool)
    for position, row in enumerate(rows):
        pair = scorer.source.ids[scorer.pairs.sources[row]], scorer.target.ids[scorer.pairs.targets[row]]
        if pair[0] not in crosswalk.validation_ids:
            allowed[position, list(crosswalk.get_classes(pair))] = True
    sample_rates = np.where(is_easy & allowed[:, UNMAPPED], _EASY_PAIR_SAMPLE_RATE, 1.0)
    selected = np.flatnonzero(allowed.any(1) & (np.random.default_rng(0).random(len(rows)) < sample_rates))
    weights = (case.weight / sample_rates[selected]).astype(np.float32)
    return Examples(stack_features(features, selected), allowed[selected], weights)


def fit_network(stage: str, example_sets: Sequence[Examples], settings: TrainingSettings) -> Weights:
    """Maximize the probability of the allowed classes, and return the parameters that `predict_probabilities` reads."""
    inputs, allowed, weights = (torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*example_sets, strict=True))
    mean, scale = inputs.mean(0), inputs.std(0).clamp(min=0.1)
    inputs = (inputs - mean) / scale
    torch.manual_seed(0)
    feature_count, class_count = inputs.shape[1], len(CLASS_NAMES)
    parameters = {
        "hidden": torch.randn(feature_count, settings.hidden_size) / feature_count**0.5,
        "hidden_bias": torch.zeros(settings.hidden_size),
        "output": torch.zeros(settings.hidden_size, class_count),
        "skip": torch.zeros(feature_count, class_count),
        "bias": torch.zeros(class_count),
    }
    groups = [
        {"params": [parameter.requires_grad_()], "weight_decay": 0 if "bias" in name else settings.weight_decay}
        for name, parameter in parameters.items()
    ]
    optimizer = torch.optim.AdamW(groups, settings.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, settings.step_count)
    for rows in torch.randint(len(inputs), (settings.step_count, settings.batch_size)):
        batch = inputs[rows] + settings.input_noise * torch.randn(len(rows), feature_count)
        hidden = functional.relu(batch @ parameters["hidden"] + parameters["hidden_bias"])
        logits = hidden @ parameters["output"] + batch @ parameters["skip"] + parameters["bias"]
        losses = logits.logsumexp(1) - logits.masked_fill(~allowed[rows], -1e4).logsumexp(1)
        optimizer.zero_grad()
        ((losses * weights[rows]).mean() / weights.mean()).backward()
        optimizer.step()
        schedule.step()
    print(f"Fitted {stage} on {len(inputs):,} pairs with {feature_count} features.")
    tensors = parameters | {"mean": mean, "scale": scale}
    return {f"{stage}.{name}": tensor.detach().numpy() for name, tensor in tensors.items()}


def fit_pair_stage(
    stage: str, cases: Sequence[Case], extract_inputs: Callable[[CandidateScorer], Features]
) -> tuple[Weights, list[Features]]:
    """Fit a stage that scores all candidate pairs. Return its weights, and the inputs of each case."""
    inputs = [extract_inputs(case.scorer) for case in cases]
    example_sets = []
    for case, features in zip(cases, inputs, strict=True):
        if stage == LABEL_STAGE:
            is_easy = features["source_cosine_margin"] < -0.1
        else:
            is_easy = case.scorer.probabilities[:, UNMAPPED] > 0.97
        example_sets.append(collect_examples(case, features, np.arange(len(is_easy)), is_easy))
    return fit_network(stage, example_sets, TrainingSettings()), inputs


def fit_stages_without_relations(cases: Sequence[Case]) -> Weights:
    """Fit each stage on the output of the previous one."""
    weights, _ = fit_pair_stage(LABEL_STAGE, cases, CandidateScorer.extract_label_inputs)
    for case in cases:
        case.scorer.run_label_stage(weights)
    for stage in HIERARCHY_STAGES:
        stage_weights, inputs = fit_pair_stage(stage, cases, CandidateScorer.extract_hierarchy_inputs)
        weights |= stage_weights
        for case, features in zip(cases, inputs, strict=True):
            case.scorer.probabilities = predict_probabilities(weights, stage, features)
    return weights


def fit_relation_stage(cases: Sequence[Case]) -> Weights:
    """Fit the last stage on the published cases and a sample of the derived ones, since the relation model is slow."""
    predictors = {name: Predictor.load(name) for name in {get_default_model_name(case.language) for case in cases}}
    example_sets = []
    for case in cases:
        if case.fits_relation_stage:
            rows, features = case.scorer.extract_relation_inputs(predictors[get_default_model_name(case.language)])
            example_sets.append(collect_examples(case, features, rows, np.zeros(len(rows), bool)))
    return fit_network(RELATION_STAGE, example_sets, _RELATION_SETTINGS)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    cases = prepare_cases(
        crosswalks.load_fitting_crosswalks(), list(iter_derived_crosswalks()), list(iter_wordnet_crosswalks())
    )
    weights = fit_stages_without_relations(cases)
    save_file(weights | fit_relation_stage(cases), WEIGHTS_PATH)


if __name__ == "__main__":
    main()
