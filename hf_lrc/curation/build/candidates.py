"""Retrieves the candidate parents of each term, and extracts their features that need no relation model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hf_lrc.curation.build.lexical_features import LexicalFeatureExtractor
from hf_lrc.retrieval.term_index import iter_chunks
from hf_lrc.tables.term_table import Term

CANDIDATE_COUNT = 40
_RIDGE_PENALTY = 0.3
_NEAREST_NEIGHBOR_COUNT = 5
_MIN_STANDARD_DEVIATION = 0.02
# List sizes above this value are not distinguished, because the training lists are no larger.
_MAX_LIST_SIZE_FEATURE = 400


class Candidates(NamedTuple):
    """The candidate parents of the terms in one list.

    Attributes:
        indices: The index of each candidate in the list. Shape: (term, candidate).
        mask: False where `indices` is padding. Shape: (term, candidate).
        cosines: The cosine similarity of the embeddings. Shape: (term, candidate).
        features: Shape: (term, candidate, feature).
        is_forest: Whether any term may be a top concept, which is the case if the list has no root.
    """

    indices: Tensor
    mask: Tensor
    cosines: Tensor
    features: Tensor
    is_forest: bool

    def append_features(self, columns: Sequence[Tensor]) -> "Candidates":
        """Return a copy with `columns`, each broadcastable to (term, candidate), as additional features."""
        return self._replace(features=torch.cat([self.features, _stack_columns(columns, self.indices.shape)], dim=-1))


def _stack_columns(columns: Sequence[Tensor], shape: torch.Size) -> Tensor:
    return torch.stack([column.float().expand(shape) for column in columns], dim=-1)


class _SimilarityStatistics:
    """The mean and the standard deviation of each term's cosine similarity to the other terms."""

    def __init__(self, embeddings: Tensor) -> None:
        other_count = len(embeddings) - 1
        self.means = (embeddings @ embeddings.sum(0) - 1) / other_count
        squares = ((embeddings @ (embeddings.T @ embeddings)) * embeddings).sum(-1)
        variances = (squares - 1) / other_count - self.means**2
        self.deviations = variances.clamp(min=_MIN_STANDARD_DEVIATION**2).sqrt()
        self.centralities = (self.means - self.means.mean()) / self.means.std().clamp(min=_MIN_STANDARD_DEVIATION)


def retrieve_candidates(terms: Sequence[Term], embeddings: Tensor, language: str, root_index: int | None) -> Candidates:
    """Select up to `CANDIDATE_COUNT` candidate parents for each term, and compute their features.

    Args:
        terms: At least two terms.
        embeddings: The unit-length embedding of each term.
        language: The language of the terms.
        root_index: The index of the root, which is the first candidate of every other term and has none itself.
    """
    lexical_extractor = LexicalFeatureExtractor(terms, language)
    statistics = _SimilarityStatistics(embeddings)
    is_root = torch.arange(len(terms)) == (-1 if root_index is None else root_index)
    centered_embeddings = functional.normalize(embeddings - embeddings.sum(0) / (len(terms) + 20), dim=-1)
    index_chunks, cosine_chunks, feature_chunks = [], [], []
    for chunk in iter_chunks(len(terms), len(terms), "Retrieving parents"):
        children = torch.arange(len(terms))[chunk, None]
        cosines = embeddings[chunk] @ embeddings.T
        # A parent is similar to its child, is central in the list, or is named in the child's label or definition.
        scores = cosines + 0.6 * statistics.means + 10 * is_root
        for token_coverage in (lexical_extractor.stem_coverage, lexical_extractor.definition_coverage):
            coverage = torch.from_numpy(token_coverage.compute_for_chunk(chunk))
            scores += 0.2 * coverage**2 + 0.5 * (coverage > 0.99)
        parents = scores.scatter_(1, children, -torch.inf).topk(min(CANDIDATE_COUNT, len(terms) - 1)).indices
        lexical_features = lexical_extractor.extract_pair_features(children.expand_as(parents).numpy(), parents.numpy())
        columns = list(map(torch.from_numpy, lexical_features))
        columns += _extract_regression_features(centered_embeddings[chunk], centered_embeddings[parents])
        index_chunks.append(parents)
        cosine_chunks.append(cosines.gather(1, parents))
        feature_chunks.append(_stack_columns(columns, parents.shape))

    indices = torch.cat(index_chunks)
    mask = ~is_root[:, None].expand_as(indices)
    candidates = Candidates(indices, mask, torch.cat(cosine_chunks), torch.cat(feature_chunks), root_index is None)
    columns = _extract_similarity_features(indices, candidates.cosines, statistics)
    for term_feature in torch.from_numpy(lexical_extractor.extract_term_features()).T:
        columns += [term_feature[:, None], term_feature[indices] - term_feature[:, None]]
    # The first feature is the n-gram coverage, so this counts the terms that contain the candidate.
    containing_counts = sum_by_candidate(indices, candidates.features[..., 0] ** 4).log1p()
    columns += [containing_counts[:, None], containing_counts[indices], is_root[indices]]
    list_features = [np.log(min(len(terms), _MAX_LIST_SIZE_FEATURE)), root_index is None, language == "en"]
    return candidates.append_features([*columns, statistics.means.mean(), *map(torch.tensor, list_features)])


def sum_by_candidate(indices: Tensor, values: Tensor) -> Tensor:
    """Return, for each term, the sum of `values` over the positions at which `indices` has it as a candidate."""
    return torch.zeros(len(indices)).index_add_(0, indices.flatten(), values.float().flatten())


def _extract_regression_features(child_embeddings: Tensor, parent_embeddings: Tensor) -> list[Tensor]:
    """Return each candidate's cosine, and its weight in a ridge regression of the child on all its candidates.

    The weight is small for a candidate that is similar to the child only through a third term, such as a sibling.
    """
    cosines = (parent_embeddings @ child_embeddings[:, :, None])[..., 0]
    gram_matrices = parent_embeddings @ parent_embeddings.mT
    inverses = torch.linalg.inv(gram_matrices + _RIDGE_PENALTY * torch.eye(cosines.shape[1]))
    weights = (inverses @ cosines[:, :, None])[..., 0]
    # The similarity of each candidate to the other near neighbors of the child, which are often its siblings.
    neighbor_weights = (8 * cosines).softmax(-1)[:, None, :] * (1 - torch.eye(cosines.shape[1]))
    neighborhood_cosines = (gram_matrices * neighbor_weights).sum(-1) / neighbor_weights.sum(-1).clamp(min=1e-6)
    redundancies = inverses.diagonal(dim1=1, dim2=2).log()
    return [cosines, weights, weights - weights.amax(1, keepdim=True), neighborhood_cosines, redundancies]


def _extract_similarity_features(indices: Tensor, cosines: Tensor, statistics: _SimilarityStatistics) -> list[Tensor]:
    """Return the cosine relative to the child's and the candidate's other cosines, and how central both terms are."""
    ranks = cosines.argsort(dim=1, descending=True, stable=True).argsort(1)
    max_cosines = cosines.amax(1)
    neighbor_mean_cosines = cosines.topk(min(_NEAREST_NEIGHBOR_COUNT, cosines.shape[1])).values.mean(1)
    columns = [
        cosines,
        ranks.log1p(),
        (cosines - statistics.means[:, None]) / statistics.deviations[:, None],
        (cosines - statistics.means[indices]) / statistics.deviations[indices],
    ]
    for reference_cosines in (max_cosines, neighbor_mean_cosines):
        columns += [cosines - reference_cosines[:, None], cosines - reference_cosines[indices]]
    nearest_counts = sum_by_candidate(indices, ranks == 0).log1p()
    neighbor_counts = sum_by_candidate(indices, ranks < _NEAREST_NEIGHBOR_COUNT).log1p()
    for term_feature in (statistics.centralities, statistics.deviations, nearest_counts, neighbor_counts):
        columns += [term_feature[:, None], term_feature[indices]]
    return columns
