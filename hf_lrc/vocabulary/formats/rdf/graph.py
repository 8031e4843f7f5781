"""All statements of a vocabulary in memory, indexed for editing."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pyoxigraph

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import TextFile
from hf_lrc.vocabulary.formats.rdf.parsing import parse_file
from hf_lrc.vocabulary.formats.rdf.roles import TEXT_ROLES, PropertyRoles, Role
from hf_lrc.vocabulary.formats.rdf.terms import Literal, Statement, Term, make_literal

MAX_TRIPLES = 5_000_000
# An RDF 1.2 triple term or an N3 variable is kept as a literal of this datatype. Its text is the term in N-Triples.
OPAQUE_DATATYPE = "opaque"
_RoleIndex = dict[Role | None, list[Statement]]


def convert_quads(quads: Iterable[pyoxigraph.Quad], file_index: int) -> Iterator[Statement]:
    for quad in quads:
        subject, value = _convert_term(quad.subject, file_index), _convert_term(quad.object, file_index)
        graph_name = quad.graph_name
        graph = "" if isinstance(graph_name, pyoxigraph.DefaultGraph) else _convert_term(graph_name, file_index)
        yield Statement(str(subject), sys.intern(quad.predicate.value), value, str(graph), file_index)


def _convert_term(term: object, file_index: int) -> Term:
    if isinstance(term, pyoxigraph.NamedNode):
        return sys.intern(term.value)
    if isinstance(term, pyoxigraph.Literal):
        return make_literal(term.value, term.language or "", term.datatype.value)
    if isinstance(term, pyoxigraph.BlankNode):
        return f"_:{file_index}:{term.value}"
    return Literal(re.sub(r"_:\S+", "[]", str(term)), datatype=OPAQUE_DATATYPE)


def load_statements(files: Sequence[TextFile]) -> dict[Statement, None]:
    """Return the distinct statements of `files` in file order."""
    statements: dict[Statement, None] = {}
    for file_index, file in enumerate(files):
        with parse_file(file, {}) as quads:
            for statement in convert_quads(quads, file_index):
                statements[statement] = None
                if len(statements) > MAX_TRIPLES:
                    raise InputError(
                        f"The vocabulary has over {MAX_TRIPLES:,} triples, which is too many to edit. Split it."
                    )
    return statements


class StatementGraph:
    """An immutable set of statements. A lookup by node and role takes constant amortized time."""

    def __init__(self, statements: dict[Statement, None], roles: PropertyRoles) -> None:
        self.statements, self.roles = statements, roles
        self.by_subject: dict[Term, list[Statement]] = defaultdict(list)
        self.by_object: dict[Term, list[Statement]] = defaultdict(list)
        self.by_predicate: dict[str, list[Statement]] = defaultdict(list)
        for statement in statements:
            self.by_subject[statement.subject].append(statement)
            self.by_predicate[statement.predicate].append(statement)
            if isinstance(statement.object, str):
                self.by_object[statement.object].append(statement)
        self._outgoing: dict[Term, _RoleIndex] = {}
        self._incoming: dict[Term, _RoleIndex] = {}

    def get_outgoing(self, subject: Term, *roles: Role) -> list[Statement]:
        """Return the statements about `subject` whose predicate has one of `roles`."""
        if subject not in self._outgoing:
            self._outgoing[subject] = self._group_by_role(self.by_subject.get(subject, ()))
        return [statement for role in roles for statement in self._outgoing[subject].get(role, ())]

    def get_incoming(self, node: Term, *roles: Role) -> list[Statement]:
        """Return the statements whose object is `node` and whose predicate has one of `roles`."""
        if node not in self._incoming:
            self._incoming[node] = self._group_by_role(self.by_object.get(node, ()))
        return [statement for role in roles for statement in self._incoming[node].get(role, ())]

    def iter_statements(self, *roles: Role) -> Iterator[Statement]:
        for predicate, statements in self.by_predicate.items():
            if self.roles[predicate] in roles:
                yield from statements

    def get_texts(self, statement: Statement) -> list[tuple[Statement, Literal]]:
        """Return the literals of a label, each with its statement: `statement`, or one about the label resource."""
        if isinstance(statement.object, Literal):
            return [(statement, statement.object)]
        for role in TEXT_ROLES:
            candidates = self.get_outgoing(statement.object, role)
            if texts := [(other, other.object) for other in candidates if isinstance(other.object, Literal)]:
                return texts
        return []

    def _group_by_role(self, statements: Iterable[Statement]) -> _RoleIndex:
        groups: _RoleIndex = {}
        for statement in statements:
            groups.setdefault(self.roles[statement.predicate], []).append(statement)
        return groups
