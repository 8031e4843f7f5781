"""Compares graphs, and identifies their statements, regardless of the names of blank nodes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from hf_lrc.vocabulary.formats.rdf.terms import Literal, Statement, Term

_REFINEMENT_ROUNDS = 4


def compute_signatures(statements: Collection[Statement]) -> dict[Term, str]:
    """Name each blank node by a hash of its neighborhood (color refinement). `statements` has no duplicates.

    The text of a typed literal is ignored, because parsers may normalize it.
    """
    edges = []
    colors: dict[Term, int] = {}
    for subject, predicate, value, graph, _ in statements:
        is_typed = isinstance(value, Literal) and value.datatype
        terms: tuple[Term, ...] = (subject, Literal("") if is_typed else value, graph)
        indices = [index for index, term in enumerate(terms) if isinstance(term, str) and term.startswith("_:")]
        if indices:
            edges.append((predicate, terms, indices))
            colors.update((terms[index], 0) for index in indices)
    for _ in range(_REFINEMENT_ROUNDS):
        edge_hashes = defaultdict(list)
        for predicate, terms, indices in edges:
            edge_hash = hash((predicate, *[colors.get(term, term) for term in terms]))
            for index in indices:
                edge_hashes[terms[index]].append(hash((edge_hash, index)))
        colors = {node: hash(tuple(sorted(hashes))) for node, hashes in edge_hashes.items()}
    return {node: f"_:{color}" for node, color in colors.items()}


def rename_nodes(statement: Statement, names: Mapping[Term, str]) -> Statement:
    """Return `statement` with the nodes in `names` renamed, and with file index 0."""
    subject, predicate, value, graph, _ = statement
    return Statement(names.get(subject, subject), predicate, names.get(value, value), names.get(graph, graph))


def find_difference(first: Collection[Statement], second: Collection[Statement]) -> Statement | None:
    """Return a statement that only one of two graphs has, or None if they are equal up to blank node names."""
    counts = []
    for statements in (first, second):
        signatures = compute_signatures(statements)
        counts.append(Counter(rename_nodes(statement, signatures) for statement in statements))
    if dict.__eq__(*counts):  # much faster than Counter's comparison
        return None
    return next(iter(counts[0] - counts[1] or counts[1] - counts[0]))
