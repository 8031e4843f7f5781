"""The input of the parent ranker."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import torch
from torch import Tensor

from hf_lrc.curation.place.tensor_hierarchy import PADDING_INDEX


class QueryType(Enum):
    """What is known about a query. The ranking model is fine-tuned separately for each type."""

    NAME = auto()  # a new term
    DEFINITION = auto()  # a new term with a definition, which is compared with the encoded definition of every concept
    CONCEPT = auto()  # an existing concept, with its alternative labels, its children and its definition


class PlacementQuery(NamedTuple):
    """A term whose parents are to be ranked.

    Attributes:
        concept_index: Set if the term is a concept of the hierarchy. Its subtree is then left out of all features.
        excluded_subtrees: The indices of concepts that cannot be the parent, nor can their descendants. They still
            contribute to the features.
        uses_context: Whether the alternative labels and the children of `concept_index` describe the term.
        encodes_definition: Whether to encode `definition`, which is slow. Its words are used in either case.
    """

    name: str
    definition: str = ""
    concept_index: int | None = None
    excluded_subtrees: tuple[int, ...] = ()
    uses_context: bool = False
    encodes_definition: bool = True

    @property
    def query_type(self) -> QueryType:
        if self.uses_context:
            return QueryType.CONCEPT
        return QueryType.DEFINITION if self.definition else QueryType.NAME

    @property
    def has_encoded_definition(self) -> bool:
        return bool(self.definition) and self.encodes_definition


def get_concept_indices(queries: Sequence[PlacementQuery]) -> Tensor:
    """Return the `concept_index` of each query, or `PADDING_INDEX` for a new term."""
    return torch.tensor([PADDING_INDEX if query.concept_index is None else query.concept_index for query in queries])
