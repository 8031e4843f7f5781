"""The parents of each concept before and after a set of edits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.types import Vocabulary


class HierarchyChange:
    """Covers all links, including those of deprecated, unlabeled and external concepts. Keys are concept ids.

    Attributes:
        changed_ids: The concepts whose parents an edit changes, and the new concepts.
    """

    def __init__(self, vocabulary: Vocabulary, edits: Edits) -> None:
        self.old_parents = {id: list(concept.parents) for id, concept in vocabulary.concepts.items()}
        moves = list(edits.iter_all_moves())
        self.changed_ids = list(dict.fromkeys([*edits.new_concepts, *(move.child for move in moves)]))
        self.new_parents = self.old_parents | {id: list(self.old_parents.get(id, ())) for id in self.changed_ids}
        for child, old_parent, _ in moves:
            if old_parent and old_parent in self.new_parents[child]:
                self.new_parents[child].remove(old_parent)
        for child, _, new_parent in moves:
            if new_parent:
                self.new_parents[child].append(new_parent)

    def list_affected_ids(self) -> list[str]:
        """Return the concepts whose ancestors may differ after the edits."""
        children = defaultdict(list)
        for child, parents in self.new_parents.items():
            for parent in parents:
                children[parent].append(child)
        return list(find_reachable_nodes(self.changed_ids, children))


def find_reachable_nodes(start_nodes: Iterable[str], edges: Mapping[str, Iterable[str]]) -> dict[str, None]:
    """Return `start_nodes` and the nodes that `edges` lead to from them, in breadth-first order."""
    visited = dict.fromkeys(start_nodes)
    queue = list(visited)
    for node in queue:
        for neighbor in edges.get(node, ()):
            if neighbor not in visited:
                visited[neighbor] = None
                queue.append(neighbor)
    return visited
