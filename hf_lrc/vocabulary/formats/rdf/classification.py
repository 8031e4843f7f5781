"""Decides which resources of an RDF graph are concepts."""

from collections import defaultdict
from collections.abc import Iterable

from hf_lrc.vocabulary.formats.rdf.links import LinkExtractor
from hf_lrc.vocabulary.formats.rdf.roles import Role
from hf_lrc.vocabulary.formats.rdf.terms import ISO_THES, OWL, RDF, RDFS, SKOS, SKOS_XL, get_namespace, is_blank_node
from hf_lrc.vocabulary.formats.rdf.triple_index import TripleIndex

CLASS_TYPES = (OWL + "Class", RDFS + "Class", OWL + "DeprecatedClass")
ROOT_CLASSES = frozenset({OWL + "Thing", RDFS + "Resource", SKOS + "Concept"})
_OWL_PROPERTY_KINDS = (
    "Object Datatype Annotation Ontology Deprecated Functional InverseFunctional Transitive Symmetric Asymmetric "
    "Reflexive Irreflexive"
)
_NON_CONCEPT_TYPES = (
    *(SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")),
    *(ISO_THES + name for name in ("ThesaurusArray", "ConceptGroup", "CompoundEquivalence")),
    *(ISO_THES + name for name in ("PreferredTerm", "SimpleNonPreferredTerm", "SplitNonPreferredTerm")),
    *(f"{OWL}{kind}Property" for kind in _OWL_PROPERTY_KINDS.split()),
    RDF + "Property",
    SKOS_XL + "Label",
    OWL + "Ontology",
)
_SKOS_NAMESPACES = (SKOS, SKOS_XL, ISO_THES)


class ResourceClassifier:
    """Classifies the resources of an index on construction.

    Attributes:
        instances: The instances of each type.
        concept_types: `skos:Concept` and its subclasses.
        non_concepts: Properties, collections, schemes, labels, and the classes that describe the vocabulary itself.
        concept_ids: The concepts, in file order.
        mapping_stubs: Concepts of other vocabularies that occur only as the target of a mapping.
        is_skos: Whether the vocabulary is a SKOS thesaurus, as opposed to an ontology.
    """

    def __init__(self, index: TripleIndex, extractor: LinkExtractor) -> None:
        self._index, self._links = index, extractor.links
        self.instances: defaultdict[str, set[str]] = defaultdict(set)
        for node, type_id in index.iter_resource_pairs(Role.TYPE):
            self.instances[type_id].add(node)
        self._subclasses = defaultdict(list)
        for subclass, superclass in index.iter_resource_pairs(Role.SUBCLASS_OF):
            self._subclasses[superclass].append(subclass)
        self.concept_types = self._find_subclasses([SKOS + "Concept"])
        self._skos_concepts = self._get_instances(self.concept_types)
        self.is_skos = self._detect_skos(extractor.skos_nodes)
        self.non_concepts = self._find_non_concepts()
        candidates = [id for id in self._list_candidates() if id not in self.non_concepts]
        self.mapping_stubs = self._find_mapping_stubs(candidates)
        self.concept_ids = [id for id in candidates if id not in self.mapping_stubs]

    def _detect_skos(self, linked_nodes: set[str]) -> bool:
        """Return whether SKOS describes at least as many resources as OWL does."""
        skos_nodes = self._skos_concepts | linked_nodes
        classes = self._get_instances(CLASS_TYPES) | self._index.get_subjects(Role.SUBCLASS_OF)
        if not skos_nodes:
            return not classes and bool(self._index.pairs[Role.PREFERRED_LABEL])
        classes -= skos_nodes | self.concept_types | self._find_subclasses(_NON_CONCEPT_TYPES)
        return len(skos_nodes) >= sum(not is_blank_node(node) for node in classes)

    def _find_subclasses(self, classes: Iterable[str]) -> set[str]:
        """Return `classes` and their direct and indirect subclasses."""
        queue = list(classes)
        visited = set(queue)
        for superclass in queue:
            for subclass in self._subclasses.get(superclass, ()):
                if subclass not in visited:
                    visited.add(subclass)
                    queue.append(subclass)
        return visited

    def _get_instances(self, types: Iterable[str]) -> set[str]:
        return {node for type_id in types for node in self.instances.get(type_id, ())}

    def _find_non_concepts(self) -> set[str]:
        index = self._index
        non_concept_types = self._find_subclasses(_NON_CONCEPT_TYPES)
        nodes = self._get_instances(non_concept_types)
        classes = self._get_instances(CLASS_TYPES)
        nodes.update(node for node in classes if node.startswith(_SKOS_NAMESPACES))
        # The domains and ranges of these properties identify resources that have no type.
        implied = index.get_subjects(Role.MEMBER, Role.HAS_TOP_CONCEPT, Role.LITERAL_FORM, Role.SUBPROPERTY_OF)
        implied.update(scheme for _, scheme in index.iter_resource_pairs(Role.IN_SCHEME, Role.TOP_CONCEPT_OF))
        nodes |= implied - classes - {link.child for link in self._links}
        if (
            self.is_skos or self._skos_concepts
        ):  # without SKOS concepts, the subclasses of skos:Concept are the vocabulary
            nodes |= self.concept_types | non_concept_types
        return (nodes - self._skos_concepts) | ROOT_CLASSES

    def _list_candidates(self) -> list[str]:
        ids: dict[str, None] = {}
        for node, type_id in self._index.iter_resource_pairs(Role.TYPE):
            if type_id in self.concept_types or (type_id in CLASS_TYPES and not is_blank_node(node)):
                ids[node] = None
        for node, _ in self._index.pairs[Role.PREFERRED_LABEL]:
            ids[node] = None
        labeled_nodes = self._index.get_subjects(Role.RDFS_LABEL)
        for link in self._links:
            if link.child in labeled_nodes or not is_blank_node(link.child):
                ids[link.child] = None
            if link.parent in labeled_nodes:
                ids[link.parent] = None
        return list(ids)

    def _find_mapping_stubs(self, candidates: list[str]) -> set[str]:
        index = self._index
        targets = {target for _, target in index.iter_resource_pairs(Role.MAPPING, Role.EQUIVALENT_CLASS)}
        if not (targets := targets.intersection(candidates)):
            return set()
        targets -= {node for link in self._links for node in (link.child, link.parent)}
        targets -= index.get_subjects(Role.TOP_CONCEPT_OF)
        targets -= {node for _, node in index.iter_resource_pairs(Role.HAS_TOP_CONCEPT, Role.RELATED)}
        memberships = list(index.iter_resource_pairs(Role.IN_SCHEME))
        own_schemes = self.instances[SKOS + "ConceptScheme"] | {
            scheme for node, scheme in memberships if node not in targets
        }
        targets -= {node for node, scheme in memberships if scheme in own_schemes}
        own_namespaces = {get_namespace(id) for id in candidates if id not in targets}
        return {id for id in targets if own_namespaces and get_namespace(id) not in own_namespaces}
