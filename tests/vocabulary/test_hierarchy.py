import networkx
from hypothesis import given
from hypothesis import strategies as st

from hf_lrc.vocabulary import hierarchy
from hf_lrc.vocabulary.hierarchy import Hierarchy


@given(edges=st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=30), order=st.permutations(range(10)))
def test_find_redundant_edges_matches_transitive_reduction(edges, order):
    graph = Hierarchy({node: [parent for child, parent in edges if child == node > parent] for node in order})
    expected = set(graph.graph.edges) - set(networkx.transitive_reduction(graph.graph).edges)
    assert set(graph.find_redundant_edges()) == expected


def test_select_ancestor_pairs_spans_several_passes(monkeypatch):
    monkeypatch.setattr(hierarchy, "_MASK_BITS", 2)
    chain = Hierarchy({node: [node - 1] if node else [] for node in range(6)})
    pairs = [(node, other) for node in range(6) for other in range(6)]
    assert chain.select_ancestor_pairs(pairs) == {(node, other) for node, other in pairs if other < node}
