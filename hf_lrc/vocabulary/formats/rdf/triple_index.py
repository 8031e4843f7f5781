"""Streams RDF files into an index of the triples that the reader needs."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyoxigraph

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import TextFile
from hf_lrc.vocabulary.formats.rdf.parsing import parse_file
from hf_lrc.vocabulary.formats.rdf.roles import PropertyRoles, Role
from hf_lrc.vocabulary.formats.rdf.terms import OWL, RDF, Literal, Term, convert_id_to_iri, convert_iri_to_id

MAX_STATEMENTS = 5_000_000
# These only classify resources, and have a limit of their own, so they do not count against labels, notes and links.
_AUXILIARY_ROLES = frozenset({Role.TYPE, Role.IN_SCHEME, Role.MAPPING, Role.MEMBER})
_MAX_AUXILIARY_STATEMENTS = 10_000_000
_IGNORED_TYPES = frozenset({RDF + "Statement", OWL + "Axiom", OWL + "Restriction", OWL + "NamedIndividual"})


@dataclass
class TripleIndex:
    """The triples whose predicate has a role. IRIs are in the form of concept ids.

    Attributes:
        pairs: The `(subject, object)` pairs of each role, in file order.
        predicate_counts: The number of triples with each predicate, including those without a role.
    """

    roles: PropertyRoles
    pairs: defaultdict[Role, list[tuple[str, Term]]] = field(default_factory=lambda: defaultdict(list))
    predicate_counts: Counter[str] = field(default_factory=Counter)
    prefixes: dict[str, str] = field(default_factory=dict)

    def iter_resource_pairs(self, *roles: Role) -> Iterator[tuple[str, str]]:
        """Yield the pairs of `roles` whose object is not a literal."""
        for role in roles:
            for subject, value in self.pairs[role]:
                if isinstance(value, str):
                    yield subject, value

    def get_subjects(self, *roles: Role) -> set[str]:
        return {subject for role in roles for subject, _ in self.pairs[role]}


def build_triple_index(files: Sequence[TextFile]) -> TripleIndex:
    """Index `files`. They are parsed twice if they use their own subproperties of link or label properties."""
    index = _index_files(files, PropertyRoles())
    declarations = [
        (convert_id_to_iri(subproperty), convert_id_to_iri(superproperty))
        for subproperty, superproperty in index.iter_resource_pairs(Role.SUBPROPERTY_OF)
    ]
    if index.roles.add_subproperties(declarations) & index.predicate_counts.keys():
        index.pairs.clear()
        return _index_files(files, index.roles)
    return index


def _index_files(files: Sequence[TextFile], roles: PropertyRoles) -> TripleIndex:
    index = TripleIndex(roles)
    pairs, predicate_counts = index.pairs, index.predicate_counts
    statement_count = auxiliary_count = 0
    for file_index, file in enumerate(files):
        with parse_file(file, index.prefixes) as quads:
            for quad in quads:
                predicate = quad.predicate.value
                predicate_counts[predicate] += 1
                if (role := roles[predicate]) is None:
                    continue
                node = quad.object
                value: Term
                if isinstance(node, pyoxigraph.Literal):
                    value = Literal(node.value, sys.intern((node.language or "").lower()))
                elif (value := _get_node_id(node, file_index)) in _IGNORED_TYPES:
                    continue
                if role in _AUXILIARY_ROLES:
                    auxiliary_count += 1
                else:
                    statement_count += 1
                if statement_count > MAX_STATEMENTS or auxiliary_count > _MAX_AUXILIARY_STATEMENTS:
                    raise _build_limit_error(statement_count)
                pairs[role].append((_get_node_id(quad.subject, file_index), value))
    return index


def _get_node_id(node: object, file_index: int) -> str:
    if isinstance(node, pyoxigraph.NamedNode):
        return sys.intern(convert_iri_to_id(node.value))
    if isinstance(node, pyoxigraph.BlankNode):
        return f"_:{file_index}:{node.value}"
    return f"_:{file_index}:{node}"  # a triple term or an N3 variable


def _build_limit_error(statement_count: int) -> InputError:
    if statement_count > MAX_STATEMENTS:
        return InputError(f"The vocabulary has over {MAX_STATEMENTS:,} labels, notes and links. Export one language.")
    return InputError(
        f"The vocabulary has over {_MAX_AUXILIARY_STATEMENTS:,} type, membership and mapping statements. Split it."
    )
