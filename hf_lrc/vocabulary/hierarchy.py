"""Graph algorithms on a concept hierarchy."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Generic, TypeVar

import networkx

Node = TypeVar("Node", bound=Hashable)
# Limits traversals, so that a long chain or a large cycle does not take quadratic time.
_MAX_TRAVERSAL_DEPTH = 60
# The number of candidate ancestors per pass, which limits each node's bit mask to 1 KB.
_MASK_BITS = 8192


class Hierarchy(Generic[Node]):
    """A directed graph of child -> parent edges. It may contain cycles, and a node may have several parents."""

    def __init__(self, parents: Mapping[Node, Iterable[Node]]) -> None:
        self.parents = {node: list(node_parents) for node, node_parents in parents.items()}
        self.children: dict[Node, list[Node]] = {node: [] for node in self.parents}
        for node, node_parents in self.parents.items():
            for parent in node_parents:
                self.children[parent].append(node)
        self._ancestors: dict[Node, dict[Node, int]] = {}

    @cached_property
    def graph(self) -> networkx.DiGraph:
        return networkx.from_dict_of_lists(self.parents, networkx.DiGraph)

    def get_ancestors(self, node: Node) -> dict[Node, int]:
        """Return the distance of each ancestor of `node`, nearest first."""
        if node not in self._ancestors:
            self._ancestors[node] = networkx.single_source_shortest_path_length(self.graph, node, _MAX_TRAVERSAL_DEPTH)
            del self._ancestors[node][node]
        return self._ancestors[node]

    def is_ancestor_or_descendant(self, first: Node, second: Node) -> bool:
        """Return whether one node is an ancestor of the other, or they are the same node."""
        return first == second or first in self.get_ancestors(second) or second in self.get_ancestors(first)

    def get_path(self, node: Node) -> list[Node]:
        """Return the nodes from the top to `node`, following first parents."""
        path = {node: None}
        while len(path) < _MAX_TRAVERSAL_DEPTH:
            parent = next((parent for parent in self.parents[node] if parent not in path), None)
            if parent is None:
                break
            path[node := parent] = None
        return list(reversed(path))

    @cached_property
    def cycles(self) -> list[list[Node]]:
        """The strongly connected components of two or more nodes."""
        indices = {node: index for index, node in enumerate(self.parents)}
        components = networkx.strongly_connected_components(self.graph)
        return [sorted(component, key=indices.__getitem__) for component in components if len(component) > 1]

    def select_ancestor_pairs(self, pairs: Sequence[tuple[Node, Node]]) -> set[tuple[Node, Node]]:
        """Return the `(node, candidate)` pairs in which `candidate` is an ancestor of `node`, ignoring cycles."""
        selected = set()
        for bits, masks in self._iter_ancestor_masks(candidate for _, candidate in pairs):
            selected |= {(node, candidate) for node, candidate in pairs if masks[node] & bits.get(candidate, 0)}
        return selected

    def find_redundant_edges(self) -> dict[tuple[Node, Node], Node]:
        """Map each `(child, parent)` edge that a longer path implies to the first node of that path."""
        if all(len(parents) < 2 for parents in self.parents.values()):
            return {}
        parent_lists = {node: parents for node, parents in self._acyclic_parents.items() if len(parents) > 1}
        redundant_edges = {}
        for bits, masks in self._iter_ancestor_masks(parent for parents in parent_lists.values() for parent in parents):
            for child, parents in parent_lists.items():
                indirect_mask = 0
                for parent in parents:
                    indirect_mask |= masks[parent]
                for parent in parents:
                    if bit := indirect_mask & bits.get(parent, 0):
                        redundant_edges[child, parent] = next(other for other in parents if masks[other] & bit)
        return redundant_edges

    @cached_property
    def _acyclic_parents(self) -> dict[Node, list[Node]]:
        """The parents of each node without the edges inside a cycle, in topological order from the top."""
        components = networkx.strongly_connected_components(self.graph)  # yields a parent's component first
        return {
            node: [parent for parent in self.parents[node] if parent not in component]
            for component in components
            for node in component
        }

    def _iter_ancestor_masks(self, candidates: Iterable[Node]) -> Iterator[tuple[dict[Node, int], dict[Node, int]]]:
        """For each chunk of `candidates`, yield their bits and, for every node, the bit mask of its ancestors."""
        nodes = list(dict.fromkeys(candidates))
        for start in range(0, len(nodes), _MASK_BITS):
            bits = {node: 1 << index for index, node in enumerate(nodes[start : start + _MASK_BITS])}
            masks: dict[Node, int] = {}
            for node, parents in self._acyclic_parents.items():
                mask = 0
                for parent in parents:
                    mask |= masks[parent] | bits.get(parent, 0)
                masks[node] = mask
            yield bits, masks
