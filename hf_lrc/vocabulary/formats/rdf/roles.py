"""The role that each RDF property has in a vocabulary."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum, auto

from hf_lrc.vocabulary.formats.rdf.terms import OWL, RDF, RDF_TYPE, RDFS, SKOS, Term, get_local_name


class Role(StrEnum):
    TYPE = auto()
    RDFS_LABEL = auto()
    PREFERRED_LABEL = auto()
    ALTERNATIVE_LABEL = auto()
    HIDDEN_LABEL = auto()
    BROAD_SYNONYM = auto()
    NARROW_SYNONYM = auto()
    RELATED_SYNONYM = auto()
    LITERAL_FORM = auto()
    VALUE = auto()
    DEFINITION = auto()
    NOTE = auto()
    BROADER = auto()
    BROADER_GENERIC = auto()
    BROADER_PARTITIVE = auto()
    BROADER_TRANSITIVE = auto()
    NARROWER = auto()
    NARROWER_GENERIC = auto()
    NARROWER_PARTITIVE = auto()
    NARROWER_TRANSITIVE = auto()
    SUBCLASS_OF = auto()
    EQUIVALENT_CLASS = auto()
    INTERSECTION_OF = auto()
    UNION_OF = auto()
    LIST_FIRST = auto()
    LIST_REST = auto()
    ON_PROPERTY = auto()
    SOME_VALUES_FROM = auto()
    SUBPROPERTY_OF = auto()
    RELATED = auto()
    MAPPING = auto()
    MEMBER = auto()
    DEPRECATED = auto()
    REPLACED_BY = auto()
    IN_SCHEME = auto()
    TOP_CONCEPT_OF = auto()
    HAS_TOP_CONCEPT = auto()


# The value of `Label.kind` for each role. `rdfs:label` applies only where there is no preferred label.
LABEL_KINDS = {
    Role.PREFERRED_LABEL: "preferred",
    Role.ALTERNATIVE_LABEL: "alternative",
    Role.HIDDEN_LABEL: "hidden",
    Role.BROAD_SYNONYM: "broad",
    Role.NARROW_SYNONYM: "narrow",
    Role.RELATED_SYNONYM: "related",
    Role.RDFS_LABEL: "preferred",
}
# The properties that hold the text of a label or a definition that is a resource, in order of precedence.
TEXT_ROLES = (Role.LITERAL_FORM, Role.VALUE, Role.RDFS_LABEL)
# The link type of each hierarchical role.
LINK_TYPES = {
    Role.BROADER: "broader",
    Role.NARROWER: "broader",
    Role.BROADER_GENERIC: "kind",
    Role.SUBCLASS_OF: "kind",
    Role.NARROWER_GENERIC: "kind",
    Role.BROADER_PARTITIVE: "part",
    Role.NARROWER_PARTITIVE: "part",
    Role.BROADER_TRANSITIVE: "broader",
    Role.NARROWER_TRANSITIVE: "broader",
}
# The subject of these roles is the parent, and the object is the child.
INVERSE_ROLES = frozenset({Role.NARROWER, Role.NARROWER_GENERIC, Role.NARROWER_PARTITIVE, Role.NARROWER_TRANSITIVE})
TRANSITIVE_ROLES = (Role.BROADER_TRANSITIVE, Role.NARROWER_TRANSITIVE)

_ROLES_BY_IRI = {
    RDF_TYPE: Role.TYPE,
    RDFS + "label": Role.RDFS_LABEL,
    RDF + "value": Role.VALUE,
    RDF + "first": Role.LIST_FIRST,
    RDF + "rest": Role.LIST_REST,
    OWL + "sameAs": Role.MAPPING,
    SKOS + "member": Role.MEMBER,
    SKOS + "memberList": Role.MEMBER,
}
# These match by local name, because vocabularies redeclare the standard properties in their own namespaces.
_LOCAL_NAMES = {
    Role.PREFERRED_LABEL: "prefLabel",
    Role.ALTERNATIVE_LABEL: "altLabel hasExactSynonym synonym IAO_0000118",
    Role.HIDDEN_LABEL: "hiddenLabel",
    Role.BROAD_SYNONYM: "hasBroadSynonym",
    Role.NARROW_SYNONYM: "hasNarrowSynonym",
    Role.RELATED_SYNONYM: "hasRelatedSynonym",
    Role.LITERAL_FORM: "literalForm",
    Role.DEFINITION: "definition hasDefinition IAO_0000115",
    Role.NOTE: "scopeNote comment",
    Role.BROADER: "broader",
    Role.BROADER_GENERIC: "broaderGeneric broaderInstantial",
    Role.BROADER_PARTITIVE: "broaderPartitive",
    Role.BROADER_TRANSITIVE: "broaderTransitive",
    Role.NARROWER: "narrower",
    Role.NARROWER_GENERIC: "narrowerGeneric narrowerInstantial",
    Role.NARROWER_PARTITIVE: "narrowerPartitive",
    Role.NARROWER_TRANSITIVE: "narrowerTransitive",
    Role.SUBCLASS_OF: "subClassOf",
    Role.EQUIVALENT_CLASS: "equivalentClass",
    Role.INTERSECTION_OF: "intersectionOf",
    Role.UNION_OF: "unionOf",
    Role.ON_PROPERTY: "onProperty",
    Role.SOME_VALUES_FROM: "someValuesFrom",
    Role.SUBPROPERTY_OF: "subPropertyOf",
    Role.RELATED: "related",
    Role.MAPPING: "exactMatch closeMatch broadMatch narrowMatch relatedMatch mappingRelation",
    Role.DEPRECATED: "deprecated",
    Role.REPLACED_BY: "Use isReplacedBy supersededBy",
    Role.IN_SCHEME: "inScheme",
    Role.TOP_CONCEPT_OF: "topConceptOf",
    Role.HAS_TOP_CONCEPT: "hasTopConcept",
}
_ROLES_BY_LOCAL_NAME = {name: role for role, names in _LOCAL_NAMES.items() for name in names.split()}
_INHERITED_ROLES = {*LINK_TYPES, *LABEL_KINDS} - {Role.RDFS_LABEL}
_PART_OF_NAMES = ("bfo0000050", "partof", "ispartof", "undefinedpartof")


class PropertyRoles(dict[str, Role | None]):
    """Maps any property IRI to its role, or to None if it has none."""

    def __missing__(self, iri: str) -> Role | None:
        role = self[iri] = _ROLES_BY_IRI.get(iri) or _ROLES_BY_LOCAL_NAME.get(get_local_name(iri))
        return role

    def add_subproperties(self, declarations: Iterable[tuple[str, Term]]) -> set[str]:
        """Give the subproperties of link and label properties their roles, and return those subproperties."""
        subproperties = defaultdict(list)
        for subproperty, superproperty in declarations:
            if isinstance(superproperty, str):
                subproperties[superproperty].append(subproperty)
        added = set()
        queue = [iri for iri in subproperties if self[iri] in _INHERITED_ROLES]
        for iri in queue:
            for subproperty in subproperties.get(iri, ()):
                if self[subproperty] is None:
                    self[subproperty] = self[iri]
                    added.add(subproperty)
                    queue.append(subproperty)
        return added


def is_part_of_property(term: Term) -> bool:
    if not isinstance(term, str):
        return False
    return get_local_name(term).lower().replace("_", "").replace("-", "") in _PART_OF_NAMES
