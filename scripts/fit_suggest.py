"""Fits the logistic regressions that compute `suggest`'s score from retrieval features and a model's predictions.

    python -m scripts.fit_suggest base [large multilingual]

The data are the labels of five training vocabularies, model-labelled search queries, and validation splits. Vocabulary
pairs that the pretrained models were trained on are excluded, since the models are overconfident on them.
Run `scripts.fit_typos` first if it changed, since typos are removed from the query logs.
"""

import argparse
import json
import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.query_tasks import QueryTask, load_query_task
from benchmarks.retrieval_tasks import (
    QUERY_TASK_NAME,
    RetrievalTask,
    build_dataset_tasks,
    build_label_task,
    build_query_task,
    read_query_lines,
)
from benchmarks.vocabulary_sampling import sample_subtrees, subset_vocabulary
from hf_lrc.curation.suggest.candidates import find_variants, retrieve_candidates
from hf_lrc.curation.suggest.phrase_index import PhraseIndex
from hf_lrc.curation.suggest.query_rules import ABBREVIATION_WEIGHTS_KEY, SYNONYM_WEIGHTS_KEY, QueryRuleFinder
from hf_lrc.curation.suggest.scoring import WEIGHTS_PATH, CandidateScorer, ScoringWeights, predict_probabilities
from hf_lrc.data.generation.broad_pairs import load_training_vocabulary, make_lemmatized_pair_key
from hf_lrc.data.generation.wordnet_links import get_ancestors, get_linked_synsets
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.heads import compute_head_fingerprint
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder, load_sentence_encoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.utils.atomic_write import write_json
from hf_lrc.utils.regression import BinaryWeights
from scripts.pretraining.distillation import load_seen_pair_keys
from scripts.regression_fitting import fit_binary_regression

# The number of pairs to run the relation model on, by relation.
SAMPLE_SIZES = {"synonym": 4000, "antonym": 1200, "hypernym": 1200, "holonym": 400}
TARGET_PRECISION = 0.8
# Synonyms go into rules files, which may be deployed without a review.
SYNONYM_TARGET_PRECISION = 0.9
# The everyday lists are small beside the thesauri, so their pairs count this many times.
EVERYDAY_WEIGHT = 4.0
INVERSE_PENALTY = 0.1
# The published datasets leave most synonyms of a word unlabelled. This feature absorbs their lower rate of positives,
# so that they teach the order of synonyms without lowering every score. It is 0 at prediction time.
INCOMPLETE_LABELS_FEATURE = "has_incomplete_labels"


class Examples(NamedTuple):
    """Labelled pairs. Each feature has one value per pair."""

    pairs: list[tuple[str, str]]
    features: dict[str, Tensor]
    labels: Tensor
    sample_weights: Tensor

    def select_rows(self, row_indices: Tensor) -> "Examples":
        """Return the examples at `row_indices`."""
        features = {name: column[row_indices] for name, column in self.features.items()}
        pairs = [self.pairs[row_index] for row_index in row_indices.tolist()]
        return Examples(pairs, features, self.labels[row_indices], self.sample_weights[row_indices])


def concatenate_examples(parts: Sequence[Examples]) -> Examples:
    """Return the rows of all `parts`, which have the same features."""
    return Examples(
        [pair for part in parts for pair in part.pairs],
        {name: torch.cat([part.features[name] for part in parts]) for name in parts[0].features},
        torch.cat([part.labels for part in parts]),
        torch.cat([part.sample_weights for part in parts]),
    )


def iter_everyday_tasks(split: str, language: str) -> Iterator[RetrievalTask]:
    """Yield a list of queries, and slices of it. In a small pool, a term's nearest neighbor is rarely its synonym."""
    yield build_query_task(split)._replace(language=language)
    for size in (12, 45):
        for start in range(0, len(read_query_lines(split)) - size, size):
            yield build_query_task(split, start, start + size)._replace(language=language)


def iter_training_tasks(model_name: str) -> Iterator[RetrievalTask]:
    """Yield the tasks to fit the weights of `model_name` on."""
    language = "de" if model_name == "multilingual" else "en"
    yield from build_dataset_tasks("evalution", ("synonym", "antonym", "hypernym", "holonym"), "validation", 150)
    yield from build_dataset_tasks("cogalexvi", ("synonym", "antonym"), "validation", 150, language)
    yield from iter_everyday_tasks("fitting", "en")
    if language == "de":
        yield from iter_everyday_tasks("fitting_de", "de")
    physh, iptc = map(load_training_vocabulary, ("physh", "iptc"))
    yield build_label_task("PhySH", sample_subtrees(physh, 800), 700)
    yield build_label_task("IPTC", sample_subtrees(iptc, 400), 300)
    if language == "en":
        yield build_label_task("ENVO", sample_subtrees(load_training_vocabulary("envo"), 800), 700)
    # These have many narrower phrases and similar siblings, and few synonyms.
    for name in ("shopify", "gemet"):
        vocabulary = sample_subtrees(load_training_vocabulary(name), 800).with_language(language)
        yield build_label_task(name, vocabulary, 700)._replace(language=language)
    for seed, size in enumerate((10, 20, 40, 80)):
        for vocabulary in (physh, iptc):
            concept_ids = random.Random(seed).sample(list(vocabulary.names), size)
            yield build_label_task("a short list", subset_vocabulary(vocabulary, set(concept_ids)), size)


@cache
def get_wordnet_targets(word: str, relation: str) -> set[str]:
    """Return WordNet's targets of the first two senses of `word` in each part of speech."""
    target_synsets = set()
    for part_of_speech in "nva":
        for synset in load_wordnet().synsets(word.replace(" ", "_"), part_of_speech)[:2]:
            if relation == "synonym":
                target_synsets.add(synset)
            elif relation == "antonym":
                for lemma in synset.lemmas():
                    target_synsets.update(antonym.synset() for antonym in lemma.antonyms())
            elif relation == "hypernym":
                target_synsets.update(get_ancestors(synset))
            else:
                target_synsets.update(get_linked_synsets(synset, "part_holonyms"))
    targets = set()
    for synset in target_synsets:
        targets.update(name.replace("_", " ") for name in synset.lemma_names())
    return targets


def label_pair(task: RetrievalTask, source: str, target: str) -> bool | None:
    """Return whether the pair has the relation of `task`, or None if it must be excluded from fitting."""
    is_positive = target in task.gold_targets[source]
    is_published_dataset = bool(task.other_split_targets)
    if not is_published_dataset:
        if task.name != QUERY_TASK_NAME and make_lemmatized_pair_key(source, target) in load_seen_pair_keys():
            return None
        return is_positive
    # The datasets list only some of a word's targets, so WordNet's also count.
    if task.language == "en" and target in get_wordnet_targets(source, task.relation):
        is_positive = True
    # A target from another split may be a test pair.
    return None if not is_positive and target in task.other_split_targets[source] else is_positive


def build_task_examples(task: RetrievalTask, encoder: SentenceEncoder) -> Examples:
    """Return the candidates of `task` with their retrieval features."""
    sources = list(task.gold_targets)
    variants = find_variants(sources, task.pool, task.language)
    candidates = retrieve_candidates(sources, TermIndex(task.pool, encoder), task.language, task.relation, variants)
    pairs = candidates.list_term_pairs(sources, task.pool)
    labels = [label_pair(task, *pair) for pair in pairs]
    has_incomplete_labels = task.relation == "synonym" and bool(task.other_split_targets)
    features = candidates.get_feature_columns()
    features[INCOMPLETE_LABELS_FEATURE] = torch.full((len(pairs),), float(has_incomplete_labels))
    is_whole_list = task.name == QUERY_TASK_NAME and len(task.pool) > 200
    sample_weights = torch.full((len(pairs),), EVERYDAY_WEIGHT if is_whole_list else 1.0)
    examples = Examples(pairs, features, torch.tensor(list(map(bool, labels))), sample_weights)
    return examples.select_rows(torch.tensor([label is not None for label in labels]).nonzero()[:, 0])


def fit_regression(examples: Examples) -> BinaryWeights:
    """Return the weights of all features except `INCOMPLETE_LABELS_FEATURE`."""
    weights = fit_binary_regression(
        examples.features, examples.labels, sample_weights=examples.sample_weights, inverse_penalty=INVERSE_PENALTY
    )
    weights.pop(INCOMPLETE_LABELS_FEATURE, None)
    return weights


def sample_examples(examples: Examples, sample_size: int) -> Examples:
    """Sample about `sample_size` rows, favoring positive and probable pairs, and give them importance weights."""
    probabilities = predict_probabilities(fit_regression(examples), examples.features)
    sampling_rates = (probabilities.sqrt() + 0.5 * examples.labels + 0.01) * examples.sample_weights.sqrt()
    for _ in range(20):
        sampling_rates = (sampling_rates * sample_size / sampling_rates.sum()).clamp(max=1)
    uniform_hashes = torch.tensor([zlib.crc32(repr(pair).encode()) / 2**32 for pair in examples.pairs])
    weighted_examples = examples._replace(sample_weights=examples.sample_weights / sampling_rates)
    return weighted_examples.select_rows((uniform_hashes < sampling_rates).nonzero()[:, 0])


def fit_scoring_weights(examples: Examples, target_precision: float) -> ScoringWeights:
    """Fit the regression, and select the lowest threshold from 0.5 to 0.8 that reaches `target_precision`."""
    weights = fit_regression(examples)
    scores = predict_probabilities(weights, examples.features)
    has_complete_labels = examples.features.get(INCOMPLETE_LABELS_FEATURE, 0) == 0
    for percent in range(50, 85, 5):
        threshold = percent / 100
        result_weights = examples.sample_weights * (scores >= threshold) * has_complete_labels
        if (result_weights * examples.labels).sum() >= target_precision * result_weights.sum():
            break
    return ScoringWeights(combined=weights, threshold=threshold)


def collect_term_examples(
    model_name: str, predictor: Predictor, encoder: SentenceEncoder
) -> dict[str, tuple[Examples, Examples]]:
    """Return, by relation, all candidates and a sample that also has the model's features."""
    parts_by_relation = defaultdict(list)
    languages_by_pair = {}
    for task in iter_training_tasks(model_name):
        parts_by_relation[task.relation].append(examples := build_task_examples(task, encoder))
        languages_by_pair |= dict.fromkeys(examples.pairs, task.language)
    examples_by_relation = {}
    for relation, parts in parts_by_relation.items():
        examples = concatenate_examples(parts)
        sample = sample_examples(examples, SAMPLE_SIZES[relation])
        row_indices_by_language = defaultdict(list)
        for row_index, pair in enumerate(sample.pairs):
            row_indices_by_language[languages_by_pair[pair]].append(row_index)
        scored_parts = []
        for language, row_indices in row_indices_by_language.items():
            part = sample.select_rows(torch.tensor(row_indices))
            model_features = CandidateScorer(predictor, relation, language).extract_model_features(part.pairs)
            scored_parts.append(part._replace(features=part.features | model_features))
        examples_by_relation[relation] = examples, concatenate_examples(scored_parts)
    return examples_by_relation


def fit_term_weights(examples_by_relation: dict[str, tuple[Examples, Examples]]) -> dict[str, ScoringWeights]:
    """Return the weights by relation. `other` is fitted on all relations except synonym."""
    examples_by_relation = dict(examples_by_relation)
    other_examples, other_samples = zip(
        *(parts for name, parts in examples_by_relation.items() if name != "synonym"), strict=True
    )
    examples_by_relation["other"] = concatenate_examples(other_examples), concatenate_examples(other_samples)
    del examples_by_relation["holonym"]  # too few pairs for separate weights
    weights_by_relation = {}
    for relation, (examples, sample) in examples_by_relation.items():
        target_precision = SYNONYM_TARGET_PRECISION if relation == "synonym" else TARGET_PRECISION
        weights_by_relation[relation] = fit_scoring_weights(sample, target_precision)
        weights_by_relation[relation]["retrieval"] = fit_regression(examples)
    return weights_by_relation


def list_query_tasks(model_name: str) -> list[QueryTask]:
    """Return the logs to fit the weights of `model_name` on. Each term of the German list is one query."""
    tasks = [load_query_task("en", "fitting")]
    if model_name == "multilingual":
        groups = [[term.lower() for term in group] for group in read_query_lines("fitting_de")]
        tasks.append(QueryTask("de", Counter(term for group in groups for term in group), {}, groups))
    return tasks


def label_phrase_pairs(task: QueryTask, pairs: list[tuple[str, str]], features: dict[str, Tensor]) -> Examples:
    """Return the examples for candidates from the log of `task`."""
    labels = torch.tensor([task.are_equivalent(*pair) for pair in pairs])
    return Examples(pairs, features, labels, torch.ones(len(pairs)))


def collect_query_examples(
    model_name: str, predictor: Predictor, encoder: SentenceEncoder
) -> tuple[BinaryWeights, Examples, Examples]:
    """Return the weights that select synonym candidates, the selected candidates, and the abbreviation candidates."""
    searches = []
    for task in list_query_tasks(model_name):
        index = PhraseIndex(task.query_counts, task.language)
        rule_finder = QueryRuleFinder(index, index, encoder)
        pair_finder = rule_finder.create_pair_finder()
        searches.append((task, rule_finder, pair_finder, pair_finder.retrieve_synonym_candidates()))
    all_examples = [label_phrase_pairs(task, *candidates) for task, *_, candidates in searches]
    retrieval_weights = fit_regression(concatenate_examples(all_examples))
    synonym_parts, abbreviation_parts = [], []
    for task, rule_finder, pair_finder, candidates in searches:
        scorer = CandidateScorer(predictor, "synonym", task.language)
        selected = rule_finder.select_synonym_candidates(candidates, retrieval_weights)
        synonym_parts.append(label_phrase_pairs(task, *pair_finder.add_synonym_model_features(selected, scorer)))
        abbreviation_parts.append(label_phrase_pairs(task, *pair_finder.retrieve_abbreviation_candidates(scorer)))
    return retrieval_weights, concatenate_examples(synonym_parts), concatenate_examples(abbreviation_parts)


def fit_model_weights(model_name: str, predictor: Predictor) -> dict[str, ScoringWeights]:
    """Return the weights by relation or kind of rule."""
    encoder = load_sentence_encoder(None, "de" if model_name == "multilingual" else "en")
    weights = fit_term_weights(collect_term_examples(model_name, predictor, encoder))
    retrieval_weights, synonym_examples, abbreviation_examples = collect_query_examples(model_name, predictor, encoder)
    weights[SYNONYM_WEIGHTS_KEY] = fit_scoring_weights(synonym_examples, SYNONYM_TARGET_PRECISION)
    weights[SYNONYM_WEIGHTS_KEY]["retrieval"] = retrieval_weights
    weights[ABBREVIATION_WEIGHTS_KEY] = fit_scoring_weights(abbreviation_examples, SYNONYM_TARGET_PRECISION)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=["base"], metavar="MODEL", help="model names (default: base)")
    for model_name in parser.parse_args().models:
        predictor = Predictor.load(model_name)
        weights_by_relation = fit_model_weights(model_name, predictor)
        stored_weights = json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
        stored_weights[model_name] = weights_by_relation
        stored_weights["fingerprints"][model_name] = compute_head_fingerprint(predictor.model.head.state_dict())
        write_json(WEIGHTS_PATH, stored_weights)
        thresholds = [f"{relation} {weights['threshold']}" for relation, weights in weights_by_relation.items()]
        print(model_name, "thresholds:", *thresholds)


if __name__ == "__main__":
    main()
