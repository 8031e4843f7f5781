"""Samples the transfer set of the distillation: the kinds of pairs that the curation commands ask a model about."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from benchmarks.wrong_parents import CategorySampler
from hf_lrc.data.builder import Row
from hf_lrc.data.generation.broad_pairs import is_usable_term, make_lemmatized_pair_key
from hf_lrc.data.generation.vocabulary_pairs import ALLOWED_LABELS
from hf_lrc.relations import INVERSE_RELATIONS, PRETRAINED_LABELS, Pair
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.text.normalization import normalize_term
from hf_lrc.text.spelling import is_head_extension
from hf_lrc.text.words import list_lemmas
from scripts.pretraining.adapters import SEED
from scripts.pretraining.transfer_sources import TransferSource

_NEIGHBOR_COUNT = 6
# Limits the pairs of each kind per target term, so that a model cannot predict the label from that term alone.
_MAX_PAIRS_PER_TARGET = 80
_SAME_HEAD_PROBABILITY = 0.8
_FOREIGN_CATEGORY_PROBABILITY = 0.3
_UNLINKED_LABELS = ("unrelated", "co-hyponym", "antonym", "synonym", "holonym", "meronym")


class _AnchorSampler:
    """Samples the anchor concepts of one source, and the concepts to pair each one with."""

    def __init__(self, source: TransferSource, is_allowed_term: Callable[[str], bool], rng: random.Random) -> None:
        self._source = source
        self._rng = rng
        self._hierarchy = source.vocabulary.hierarchy
        self.names = {id: name for id, name in source.vocabulary.names.items() if is_allowed_term(name)}
        self.category_sampler = CategorySampler(source.vocabulary, rng)
        child_ids = [concept_id for concept_id in self.names if self._hierarchy.parents[concept_id]]
        self.anchor_ids = rng.sample(child_ids, min(source.anchor_count, len(child_ids)))
        self._ids_by_head: dict[str, list[str]] = defaultdict(list)
        for concept_id in self.names:
            self._ids_by_head[self._get_head(concept_id)].append(concept_id)

    def _get_head(self, concept_id: str) -> str:
        return list_lemmas(self.names[concept_id], "en")[-1]

    def find_neighbors(self, encoder: SentenceEncoder) -> dict[str, list[str]]:
        """Return the nearest concepts of each anchor, among the anchors and their parents."""
        parent_ids = [parent_id for anchor_id in self.anchor_ids for parent_id in self._hierarchy.parents[anchor_id]]
        pool_ids = [
            concept_id for concept_id in dict.fromkeys(self.anchor_ids + parent_ids) if concept_id in self.names
        ]
        embeddings = encoder([self.names[concept_id] for concept_id in pool_ids])
        neighbor_count = min(_NEIGHBOR_COUNT + 1, len(pool_ids))  # the nearest one is the anchor itself
        neighbor_indices = []
        for chunk in embeddings[: len(self.anchor_ids)].split(1024):
            neighbor_indices += (chunk @ embeddings.T).topk(neighbor_count).indices[:, 1:].tolist()
        return {
            anchor_id: [pool_ids[index] for index in indices]
            for anchor_id, indices in zip(self.anchor_ids, neighbor_indices, strict=True)
        }

    def iter_partners(self, anchor_id: str, neighbor_ids: list[str]) -> Iterator[tuple[str, str | None]]:
        """Yield the kind of each pair of the anchor, and the id of its other concept if there is one."""
        parent_id = self._rng.choice(self._hierarchy.parents[anchor_id])
        ancestor_id = self.category_sampler.sample_right_category(anchor_id) or parent_id
        yield "parent", parent_id
        yield "ancestor", ancestor_id
        for right_id in (parent_id, ancestor_id):
            yield "wrong category", self.category_sampler.sample_wrong_category(anchor_id, right_id)
        yield "neighbor", self._rng.choice(neighbor_ids)
        if self._rng.random() < _SAME_HEAD_PROBABILITY:
            yield "same head", self._rng.choice(self._ids_by_head[self._get_head(anchor_id)])

    def list_allowed_labels(self, source_id: str, target_id: str) -> tuple[str, ...]:
        """Return the labels that are consistent with the links of the vocabulary."""
        if source_id in self._hierarchy.get_ancestors(target_id):
            return tuple(INVERSE_RELATIONS[label] for label in self._list_ancestor_labels(target_id, source_id))
        if target_id in self._hierarchy.get_ancestors(source_id):
            return self._list_ancestor_labels(source_id, target_id)
        are_siblings = not set(self._hierarchy.parents[source_id]).isdisjoint(self._hierarchy.parents[target_id])
        labels = ALLOWED_LABELS["sibling"] if are_siblings else _UNLINKED_LABELS
        # A vocabulary often omits the link between "materials engineer" and "engineer".
        if is_head_extension(self.names[source_id], self.names[target_id], "en"):
            labels += ("hypernym",)
        if is_head_extension(self.names[target_id], self.names[source_id], "en"):
            labels += ("hyponym",)
        return labels

    def _list_ancestor_labels(self, concept_id: str, ancestor_id: str) -> tuple[str, ...]:
        link_type = self._source.vocabulary.concepts[concept_id].parents.get(ancestor_id)
        is_direct = link_type is not None and not self._source.has_topical_links
        return ALLOWED_LABELS[link_type if is_direct else "distant broader"]


def sample_transfer_rows(
    sources: Iterable[TransferSource], encoder: SentenceEncoder, excluded_keys: set[Pair], held_out_words: set[str]
) -> list[Row]:
    """Pair each anchor with its parent, an ancestor, wrong categories, a neighbor and a phrase with the same head.

    Args:
        sources: The vocabularies.
        encoder: Finds the nearest neighbors.
        excluded_keys: The results of `make_lemmatized_pair_key` for the pairs to omit.
        held_out_words: The terms to omit.

    Returns:
        Shuffled rows with the anchor in `source`, a `target`, their `possible` labels and a `kind`.
    """
    rng = random.Random(SEED)

    def is_allowed_term(term: str) -> bool:
        return is_usable_term(term) and normalize_term(term) not in held_out_words

    samplers = [_AnchorSampler(source, is_allowed_term, rng) for source in sources]
    rows = []
    seen_keys = set(excluded_keys)
    pair_counts: Counter[tuple[str, str]] = Counter()
    for sampler in samplers:
        for anchor_id, neighbor_ids in sampler.find_neighbors(encoder).items():
            partners = [
                (kind, sampler.names[partner_id], sampler.list_allowed_labels(anchor_id, partner_id))
                for kind, partner_id in sampler.iter_partners(anchor_id, neighbor_ids)
                if partner_id in sampler.names
            ]
            other_sampler = rng.choice(samplers)
            if other_sampler is not sampler and rng.random() < _FOREIGN_CATEGORY_PROBABILITY:
                category_id = other_sampler.category_sampler.sample_right_category(rng.choice(other_sampler.anchor_ids))
                if category_id in other_sampler.names:
                    partners.append(("foreign category", other_sampler.names[category_id], PRETRAINED_LABELS))

            anchor = sampler.names[anchor_id]
            for kind, target, labels in partners:
                key = make_lemmatized_pair_key(anchor, target)
                if key in seen_keys or key[0] == key[1] or pair_counts[kind, target] >= _MAX_PAIRS_PER_TARGET:
                    continue
                seen_keys.add(key)
                pair_counts[kind, target] += 1
                rows.append({"source": anchor, "target": target, "possible": labels, "kind": kind})
    rng.shuffle(rows)
    return rows
