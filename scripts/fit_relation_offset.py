"""Fits the per-relation offsets of `suggest`'s query embeddings, on WordNet's links within the general word list.

    python -m scripts.fit_relation_offset

It needs no relation model. The pairs of the benchmarks' validation and test splits, and of everyday.tsv, are excluded.
"""

import argparse
import itertools
import random
from collections import defaultdict
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from benchmarks.retrieval_tasks import read_everyday_rows
from hf_lrc.curation.suggest.relation_offset import REFERENCE_TEXT, RELATIONS, WEIGHTS_PATH, compute_relation_offset
from hf_lrc.curation.suggest.word_list import load_word_list
from hf_lrc.data.generation.broad_pairs import get_excluded_pairs, make_lemmatized_pair_key
from hf_lrc.data.generation.wordnet_links import iter_synset_links
from hf_lrc.data.wordnet import SenseWeights, load_wordnet
from hf_lrc.relations import INVERSE_RELATIONS
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder

PROJECTION_RANK = 128
STEP_COUNT = 900
BATCH_SIZE = 256
NEGATIVE_SAMPLE_COUNT = 2048
LOGIT_SCALE = 20.0
MIN_PAIR_WEIGHT = 0.05
# Human labels agree with WordNet only in part. Scaling the fitted offsets by this did best on the validation splits.
OFFSET_SCALE = 0.7
# The relative number of training steps for each relation.
RELATION_SAMPLING_WEIGHTS = {"synonym": 3, "antonym": 2, "hypernym": 4, "hyponym": 2, "holonym": 1, "meronym": 1}


class WeightedPairs(NamedTuple):
    """The (source, target) word indices of each pair, and its sampling weight."""

    word_indices: Tensor
    weights: Tensor


def collect_weighted_pairs(words: list[str]) -> dict[str, WeightedPairs]:
    """Return the linked pairs of `words` by relation. A weight is the link's weight times both sense weights."""
    sense_weights = SenseWeights(load_wordnet())
    rng = random.Random(0)
    index_by_word = {word: index for index, word in enumerate(words)}
    words_by_synset = {}
    for synset, weighted_words in sense_weights.weighted_words.items():
        words_by_synset[synset] = [(word, weight) for word, weight in weighted_words if word in index_by_word]
    excluded_keys = set(get_excluded_pairs())
    for source, _, targets in read_everyday_rows():
        excluded_keys.update(make_lemmatized_pair_key(source, target) for target in targets)

    pair_weights: dict[str, dict[tuple[int, int], float]] = defaultdict(dict)

    def add_pair(relation: str, source: str, target: str, weight: float) -> None:
        pair = index_by_word[source], index_by_word[target]
        pair_weights[relation][pair] = max(weight, pair_weights[relation].get(pair, 0))

    for synset in filter(words_by_synset.get, sense_weights.synsets):
        for relation, _, target_synset, link_weight in iter_synset_links(synset, rng):
            if relation not in RELATIONS:
                continue
            word_pairs = itertools.product(words_by_synset[synset], words_by_synset.get(target_synset, ()))
            for (source, source_weight), (target, target_weight) in word_pairs:
                weight = link_weight * source_weight * target_weight
                if weight <= MIN_PAIR_WEIGHT or source == target:
                    continue
                if make_lemmatized_pair_key(source, target) not in excluded_keys:
                    add_pair(relation, source, target, weight)
                    add_pair(INVERSE_RELATIONS[relation], target, source, weight)
    return {
        relation: WeightedPairs(torch.tensor(list(weights)), torch.tensor(list(weights.values())))
        for relation, weights in pair_weights.items()
    }


def fit_offsets(embeddings: Tensor, pairs_by_relation: dict[str, WeightedPairs]) -> dict[str, Tensor]:
    """Train with a contrastive loss: each target must have a higher dot product with the query than random words."""
    torch.manual_seed(0)
    eigenvectors = torch.linalg.eigh(embeddings.T @ embeddings).eigenvectors
    parameters = {"basis": eigenvectors[:, -PROJECTION_RANK:].contiguous()}
    for relation in RELATIONS:
        parameters[f"{relation}.map"] = torch.zeros(PROJECTION_RANK, PROJECTION_RANK)
        parameters[f"{relation}.shift"] = torch.zeros(embeddings.shape[1])
    optimizer = torch.optim.AdamW([tensor.requires_grad_() for tensor in parameters.values()], weight_decay=0.05)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEP_COUNT)
    step_relations = random.Random(0).choices(
        list(RELATION_SAMPLING_WEIGHTS), list(RELATION_SAMPLING_WEIGHTS.values()), k=STEP_COUNT
    )
    for relation in step_relations:
        pairs = pairs_by_relation[relation]
        source_indices, target_indices = pairs.word_indices[pairs.weights.multinomial(BATCH_SIZE, replacement=True)].T
        negative_indices = torch.randint(len(embeddings), (NEGATIVE_SAMPLE_COUNT,))
        source_embeddings = embeddings[source_indices]
        queries = source_embeddings + compute_relation_offset(parameters, relation, source_embeddings)
        negative_scores = queries @ embeddings[negative_indices].T
        negative_scores = negative_scores.masked_fill(negative_indices == source_indices[:, None], -1)
        positive_scores = (queries * embeddings[target_indices]).sum(1, keepdim=True)
        logits = LOGIT_SCALE * torch.cat([positive_scores, negative_scores], dim=1)
        optimizer.zero_grad()
        functional.cross_entropy(logits, torch.zeros(BATCH_SIZE, dtype=torch.long)).backward()
        optimizer.step()
        scheduler.step()

    weights = {}
    for name, tensor in parameters.items():
        scale = 1 if name == "basis" else OFFSET_SCALE
        weights[name] = (tensor.detach() * scale).half()
    return weights


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    encoder = load_sentence_encoder(None, "en")
    words = load_word_list()
    pairs_by_relation = collect_weighted_pairs(words)
    print("Pairs:", *(f"{relation} {len(pairs.weights):,}" for relation, pairs in pairs_by_relation.items()))
    weights = fit_offsets(encoder(words), pairs_by_relation)
    weights["reference_embedding"] = encoder([REFERENCE_TEXT])[0].half()
    save_file(weights, WEIGHTS_PATH)


if __name__ == "__main__":
    main()
