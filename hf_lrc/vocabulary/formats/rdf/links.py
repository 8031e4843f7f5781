"""Extracts child-parent links from SKOS relations and OWL class expressions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hf_lrc.vocabulary.formats.rdf.roles import INVERSE_ROLES, LINK_TYPES, TRANSITIVE_ROLES, Role, is_part_of_property
from hf_lrc.vocabulary.formats.rdf.terms import Literal, is_blank_node
from hf_lrc.vocabulary.formats.rdf.triple_index import TripleIndex
from hf_lrc.vocabulary.hierarchy import Hierarchy

_DIRECT_ROLES = [role for role in LINK_TYPES if role not in TRANSITIVE_ROLES]
_SKOS_DIRECT_ROLES = [role for role in _DIRECT_ROLES if role != Role.SUBCLASS_OF]


class ParentLink(NamedTuple):
    """`is_defining` is set if the link follows from a member of an `owl:intersectionOf`."""

    child: str
    parent: str
    link_type: str
    is_defining: bool = False


class LinkExtractor:
    """Extracts the links of an index on construction.

    Attributes:
        literal_links: `(subject, role, literal)` of hierarchical statements whose object is a literal.
        skipped: Counts of the hierarchical statements that give no link.
        uses_transitive_links: The hierarchy is stated only with `broaderTransitive` or `narrowerTransitive`.
        skos_nodes: The resources that a SKOS property links, as opposed to `rdfs:subClassOf`.
    """

    def __init__(self, index: TripleIndex) -> None:
        self.links: list[ParentLink] = []
        self.literal_links: list[tuple[str, Role, Literal]] = []
        self.skipped: Counter[str] = Counter()
        self._index = index
        self._restricted_properties = dict(index.pairs[Role.ON_PROPERTY])
        self._fillers = dict(index.iter_resource_pairs(Role.SOME_VALUES_FROM))
        self._intersections = dict(index.iter_resource_pairs(Role.INTERSECTION_OF))
        self._unions = index.get_subjects(Role.UNION_OF)
        self._list_items = dict(index.iter_resource_pairs(Role.LIST_FIRST))
        self._list_tails = dict(index.iter_resource_pairs(Role.LIST_REST))
        has_direct_links = any(index.iter_resource_pairs(*_SKOS_DIRECT_ROLES))
        self.uses_transitive_links = not has_direct_links and any(index.iter_resource_pairs(*TRANSITIVE_ROLES))
        skos_pairs = index.iter_resource_pairs(*_SKOS_DIRECT_ROLES, *TRANSITIVE_ROLES)
        self.skos_nodes = {node for pair in skos_pairs for node in pair}
        self._add_direct_links()
        self._add_transitive_links()
        self._add_definition_links()

    def _iter_pairs(self, role: Role) -> Iterator[tuple[str, str]]:
        """Yield `(child, parent)` for each statement of `role`, and record those with a literal object."""
        for subject, value in self._index.pairs[role]:
            if isinstance(value, Literal):
                self.literal_links.append((subject, role, value))
            else:
                yield (value, subject) if role in INVERSE_ROLES else (subject, value)

    def _add_direct_links(self) -> None:
        for role in _DIRECT_ROLES:
            for child, parent in self._iter_pairs(role):
                if role != Role.SUBCLASS_OF and parent not in self._restricted_properties:
                    self.links.append(ParentLink(child, parent, LINK_TYPES[role]))
                elif is_blank_node(child):
                    self.skipped["subclass axioms of anonymous classes"] += 1
                else:
                    self._add_superclass(child, parent)

    def _add_transitive_links(self) -> None:
        pairs = dict.fromkeys(pair for role in TRANSITIVE_ROLES for pair in self._iter_pairs(role))
        if not self.uses_transitive_links:
            self.skipped["transitive links beside direct ones"] += len(pairs)
            return
        parents = defaultdict(list)
        for child, parent in pairs:
            parents[child].append(parent)
            parents.setdefault(parent, [])
        implied_pairs = Hierarchy(parents).find_redundant_edges()
        self.skipped["transitive links that other links imply"] += len(implied_pairs)
        self.links += [ParentLink(*pair, "broader") for pair in pairs if pair not in implied_pairs]

    def _add_definition_links(self) -> None:
        for pair in self._index.iter_resource_pairs(Role.EQUIVALENT_CLASS):
            named_class, expression = sorted(pair, key=is_blank_node)
            if is_blank_node(named_class) or not is_blank_node(expression):
                self.skipped["equivalences that give no parent"] += 1
            else:
                self._add_superclass(named_class, expression, is_defining=True)
        for node, list_head in self._intersections.items():
            if not is_blank_node(node):  # OWL 1 states a definition on the class itself
                for member in self._iter_list_items(list_head):
                    self._add_superclass(node, member, is_defining=True)
        self.skipped["unions of classes"] += sum(not is_blank_node(node) for node in self._unions)

    def _add_superclass(self, child: str, expression: str, is_defining: bool = False) -> None:
        """Add the links that follow from `child` being a subclass of the class expression `expression`."""
        queue = [(expression, is_defining)]
        visited = set()
        for node, is_defining in queue:
            if node in visited:
                continue
            visited.add(node)
            if node in self._restricted_properties:
                filler = self._fillers.get(node, child)
                is_part = is_part_of_property(self._restricted_properties[node])
                if is_part and filler != child and not is_blank_node(filler):
                    self.links.append(ParentLink(child, filler, "part", is_defining))
                else:
                    self.skipped["restrictions other than 'part of some' named class"] += 1
            elif not is_blank_node(node):
                self.links.append(ParentLink(child, node, "kind", is_defining))
            elif node in self._intersections:
                queue += [(member, True) for member in self._iter_list_items(self._intersections[node])]
            elif node in self._unions:
                self.skipped["unions of classes"] += 1
            else:
                self.skipped["other anonymous classes"] += 1

    def _iter_list_items(self, node: str) -> Iterator[str]:
        visited = set()
        while node in self._list_items and node not in visited:
            visited.add(node)
            yield self._list_items[node]
            node = self._list_tails.get(node, "")
