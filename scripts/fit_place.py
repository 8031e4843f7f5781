"""Trains the ranking model of `place` and `audit`, then the regression that rescores the parents of a new term.

    python -m scripts.fit_place [--rescoring-only]

Both learn from samples of the training vocabularies and of WordNet. Only the regression depends on the relation model.
Model outputs are cached, so only the first run computes them.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from benchmarks.audit import build_scorer
from benchmarks.error_injection import ErrorType, sample_wrong_parent
from benchmarks.vocabulary_sampling import sample_subtrees
from hf_lrc.curation.place import rescoring
from hf_lrc.curation.place.candidate_features import (
    CandidateFeatures,
    concatenate_batches,
    extract_candidate_features,
)
from hf_lrc.curation.place.candidate_selection import CANDIDATE_COUNT
from hf_lrc.curation.place.parent_ranker import ParentRanker
from hf_lrc.curation.place.query import PlacementQuery, QueryType
from hf_lrc.curation.place.ranking_model import WEIGHTS_PATH, RankingModel, compute_ranking_loss
from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX
from hf_lrc.utils.atomic_write import write_json
from hf_lrc.utils.regression import stack_feature_rows
from scripts.regression_fitting import fit_binary_regression
from scripts.training_hierarchies import TrainingHierarchy, is_unseen_pair, iter_training_hierarchies

MAX_EXAMPLES_PER_TYPE = 900
# Out-of-domain examples per example of a new term.
OUT_OF_DOMAIN_RATIO = 0.04
# The link head learns from each concept's parent, and from one wrong parent of each of these types.
WRONG_PARENT_TYPES = (
    ErrorType.RANDOM_PARENT,
    ErrorType.RANDOM_PARENT,
    ErrorType.SIZE_WEIGHTED_PARENT,
    ErrorType.SIBLING_OF_PARENT,
    ErrorType.ANY_CONCEPT,
)
# A right link has this weight in the loss of the link head, since a false alarm is the costly error.
RIGHT_LINK_WEIGHT = 10.0
LINK_LOSS_WEIGHT = 0.5
EPOCH_COUNT = 6
BATCH_SIZE = 64
RESCORING_QUERIES_PER_HIERARCHY = 80


def sample_checked_parents(ranker: ParentRanker, query: PlacementQuery, rng: random.Random) -> list[int]:
    """Return the index of one current parent, and of one wrong parent for each of `WRONG_PARENT_TYPES`."""
    tree = ranker.tree
    if query.concept_index is None:
        return [PADDING_INDEX] * (1 + len(WRONG_PARENT_TYPES))
    indices = [rng.choice(tree.parent_lists[query.concept_index])]
    for error_type in WRONG_PARENT_TYPES:
        parent_id = sample_wrong_parent(ranker.vocabulary.hierarchy, tree.ids[query.concept_index], error_type, rng)
        indices.append(PADDING_INDEX if parent_id is None else tree.index_by_id[parent_id])
    return indices


def extract_examples(ranker: ParentRanker, queries: Sequence[PlacementQuery], rng: random.Random) -> CandidateFeatures:
    """Return the features of `queries` in half precision, with the columns of `sample_checked_parents`."""
    checked_parents = torch.tensor([sample_checked_parents(ranker, query, rng) for query in queries])
    batch = extract_candidate_features(queries, ranker.tree, ranker.similarity_index, checked_parents=checked_parents)
    return batch._replace(features=batch.features.half())


def iter_examples(hierarchies: Sequence[TrainingHierarchy]) -> Iterator[CandidateFeatures]:
    """Yield examples of every query type. A new term may be from another vocabulary, and then has no parent."""
    rng = random.Random(0)
    rankers = []
    for spec, vocabulary in hierarchies:
        rankers.append((spec, ParentRanker(vocabulary), QueryType.NAME))
        if spec.description_count:
            sample = sample_subtrees(vocabulary, spec.description_count)
            rankers.append((spec, ParentRanker(sample), QueryType.DEFINITION))
    for spec, ranker, query_type in rankers:
        queries = ranker.sample_queries(query_type, MAX_EXAMPLES_PER_TYPE)
        foreign_queries = []
        for other_spec, other_ranker, other_type in rankers:
            if other_spec.source != spec.source and (other_spec.language, other_type) == (spec.language, query_type):
                foreign_queries += other_ranker.sample_queries(query_type, 100)
        for query in rng.sample(foreign_queries, min(len(foreign_queries), int(OUT_OF_DOMAIN_RATIO * len(queries)))):
            queries.append(PlacementQuery(query.name, query.definition))
        yield extract_examples(ranker, queries, rng)
        concept_queries = ranker.sample_queries(QueryType.CONCEPT, MAX_EXAMPLES_PER_TYPE)
        encodes_definition = query_type is QueryType.DEFINITION
        yield extract_examples(
            ranker, [query._replace(encodes_definition=encodes_definition) for query in concept_queries], rng
        )


def set_feature_statistics(model: RankingModel, datasets: Sequence[CandidateFeatures]) -> None:
    """Set the model's mean and scale. `datasets` share their first features, and are in order of feature count."""
    for dataset in reversed(datasets):
        scale, mean = torch.std_mean(dataset.features[::8][dataset.is_retrieved[::8]].float(), dim=0)
        model.mean[: len(mean)] = mean
        # A feature that is constant in one dataset is an indicator of the other.
        model.scale[: len(mean)] = torch.where(scale == 0, 1.0, scale.clamp(min=0.02))


def shuffle_batches(datasets: Sequence[CandidateFeatures]) -> list[tuple[CandidateFeatures, Tensor]]:
    """Return one epoch of batches in random order, each as a dataset and row indices into it."""
    batches = []
    for dataset in datasets:
        batches += [(dataset, row_indices) for row_indices in torch.randperm(len(dataset.features)).split(BATCH_SIZE)]
    return [batches[index] for index in torch.randperm(len(batches))]


def compute_loss(model: RankingModel, batch: CandidateFeatures) -> Tensor:
    """Return the ranking loss plus the weighted binary cross-entropy of the link head."""
    output = model(batch)
    is_right = batch.is_current_parent[:, CANDIDATE_COUNT:]
    weights = (batch.candidates[:, CANDIDATE_COUNT:] != PADDING_INDEX) * torch.where(is_right, RIGHT_LINK_WEIGHT, 1.0)
    link_losses = functional.binary_cross_entropy_with_logits(
        output.link_error_logits[:, CANDIDATE_COUNT:], (~is_right).float(), weights, reduction="none"
    )
    ranking_losses = compute_ranking_loss(output.logits, output.none_logits, batch)
    return (ranking_losses + LINK_LOSS_WEIGHT * link_losses.sum(1)).mean()


def train_ranking_model(examples: Sequence[CandidateFeatures], seed: int = 0) -> RankingModel:
    """Train a model on the results of `iter_examples`."""
    torch.manual_seed(seed)
    examples_by_feature_count = defaultdict(list)
    for batch in examples:
        examples_by_feature_count[batch.features.shape[-1]].append(batch)
    datasets = [concatenate_batches(examples_by_feature_count[count]) for count in sorted(examples_by_feature_count)]
    model = RankingModel(datasets[-1].features.shape[-1])
    set_feature_statistics(model, datasets)

    batches = [batch for _ in range(EPOCH_COUNT) for batch in shuffle_batches(datasets)]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=len(batches))
    for dataset, row_indices in batches:
        optimizer.zero_grad()
        compute_loss(model, CandidateFeatures(*(tensor[row_indices] for tensor in dataset))).backward()
        optimizer.step()
        scheduler.step()
    print(f"Trained on {sum(len(dataset.features) for dataset in datasets):,} queries.")
    return model.eval().requires_grad_(False)


def iter_rescoring_examples(hierarchies: Sequence[TrainingHierarchy]) -> Iterator[tuple[dict[str, float], bool]]:
    """Yield the features of each rescored parent, and whether it is correct, for links that `base` has not seen."""
    for spec, vocabulary in hierarchies:
        if spec.language != "en":
            continue
        ranker = ParentRanker(vocabulary)
        names, parent_lists = ranker.similarity_index.names, ranker.tree.parent_lists
        queries = [
            query
            for query in ranker.sample_queries(QueryType.NAME, len(names))
            if all(is_unseen_pair(query.name, names[index]) for index in parent_lists[query.concept_index])
        ][-RESCORING_QUERIES_PER_HIERARCHY:]
        rankings = ranker.rank_parents(queries, rescoring.RESCORED_COUNT)
        feature_lists = rescoring.extract_rescoring_features(queries, rankings, ranker, build_scorer(vocabulary))
        for ranking, rows in zip(rankings, feature_lists, strict=True):
            for (parent_id, _), row in zip(ranking.parents, rows, strict=False):
                yield row, parent_id in ranking.links


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rescoring-only", action="store_true", help="keep the bundled ranking model")
    arguments = parser.parse_args()
    hierarchies = list(iter_training_hierarchies())
    if not arguments.rescoring_only:
        save_file(train_ranking_model(list(iter_examples(hierarchies))).state_dict(), WEIGHTS_PATH)
    rows, is_correct = zip(*iter_rescoring_examples(hierarchies), strict=True)
    write_json(rescoring.WEIGHTS_PATH, fit_binary_regression(stack_feature_rows(rows), is_correct))


if __name__ == "__main__":
    main()
