"""Tests of `ParentRanker`, with a tiny encoder whose embeddings capture little more than spelling."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_lrc.curation.place.candidate_features import extract_candidate_features
from hf_lrc.curation.place.parent_constraints import can_be_parent
from hf_lrc.curation.place.parent_ranker import ParentRanker
from hf_lrc.curation.place.query import QueryType
from hf_lrc.errors import InputError
from hf_lrc.vocabulary.loading import read_vocabulary
from hf_lrc.vocabulary.types import FormatTraits, Vocabulary

CATEGORIES = ("chair", "table", "knife", "spoon")
MODIFIERS = ("glass", "stone", "house", "train", "purple")
LINKS = [(category, "object") for category in CATEGORIES]
LINKS += [(f"{modifier} {category}", category) for category in CATEGORIES for modifier in MODIFIERS]


def test_rank_existing_concepts_returns_a_better_parent_and_the_current_one(encoders):
    vocabulary = read_vocabulary([*LINKS, ("piano chair", "knife")])
    ids = {name: concept_id for concept_id, name in vocabulary.names.items()}
    ranker = ParentRanker(vocabulary, "en", encoders["bert"])
    ranking = ranker.rank_existing_concepts([ids["piano chair"]], top_k=1)[ids["piano chair"]]
    ((best_id, best_probability),) = ranking.parents
    assert (best_id, list(ranking.links)) == (ids["chair"], [ids["knife"]])
    assert best_probability > 5 * ranking.links[ids["knife"]].probability > 0


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 7), max_size=3, unique=True), min_size=1, max_size=8), st.integers(1, 9))
def test_rank_existing_concepts_returns_sorted_probabilities_and_no_descendant_for_any_graph(
    encoders, parent_lists, top_k
):
    vocabulary = Vocabulary(FormatTraits("a graph"), language="en")
    for concept_index, parent_indices in enumerate(parent_lists):
        concept = vocabulary.get_or_add_concept(str(concept_index))
        concept.add_label(LINKS[3 * concept_index][0])
        concept.parents = dict.fromkeys(map(str, parent_indices), "kind")
    hierarchy = vocabulary.hierarchy
    ranker = ParentRanker(vocabulary, "en", encoders["bert"])
    for concept_id, ranking in ranker.rank_existing_concepts(top_k=top_k).items():
        probabilities = [probability for _, probability in ranking.parents]
        assert probabilities == sorted(probabilities, reverse=True)
        assert 0 <= sum(probabilities) <= 1.0001
        assert set(ranking.links) == set(hierarchy.parents[concept_id]) - {concept_id}
        assert all(math.isfinite(link.error_logit) for link in ranking.links.values())
        for parent_id, _ in ranking.parents:
            assert concept_id not in {parent_id, *hierarchy.get_ancestors(parent_id)}


def test_rank_existing_concepts_rejects_an_unknown_id(encoders):
    ranker = ParentRanker(read_vocabulary(LINKS), "en", encoders["bert"])
    with pytest.raises(InputError, match="Expected concept ids .* but got 'sofa'"):
        ranker.rank_existing_concepts(["sofa"])


def test_extract_candidate_features_does_not_depend_on_the_current_parent(encoders):
    term = "glass chair"
    feature_rows = []
    for parent in ("chair", "knife"):
        vocabulary = read_vocabulary([*(link for link in LINKS if link[0] != term), (term, parent)])
        ranker = ParentRanker(vocabulary, "en", encoders["bert"])
        names = ranker.similarity_index.names
        query = ranker.make_leave_one_out_query(names.index(term), QueryType.CONCEPT)
        checked_parents = torch.tensor([[names.index(name) for name in ("object", *CATEGORIES)]])
        batch = extract_candidate_features([query], ranker.tree, ranker.similarity_index, 1, checked_parents)
        feature_rows.append(batch.features[0, 1:])
    torch.testing.assert_close(*feature_rows, atol=0.01, rtol=0)


def test_rank_existing_concepts_uses_the_definition(encoders):
    probabilities = []
    for definition in ("a spoon for lemon", "a knife for lemon"):
        vocabulary = read_vocabulary([*LINKS, ("tiger", "spoon")])
        ids = {name: concept_id for concept_id, name in vocabulary.names.items()}
        vocabulary.concepts[ids["tiger"]].definitions[""] = definition
        ranking = ParentRanker(vocabulary, "en", encoders["bert"]).rank_existing_concepts([ids["tiger"]])[ids["tiger"]]
        probabilities.append(ranking.links[ids["spoon"]].probability)
    assert probabilities[0] > 2 * probabilities[1]


def test_rank_existing_concepts_omits_a_child_that_also_occurs_under_another_path(encoders):
    vocabulary = read_vocabulary(["object > chair > stone", "house > stone > table"])
    ids = {vocabulary.path(concept_id): concept_id for concept_id in vocabulary.names}
    ranking = ParentRanker(vocabulary, "en", encoders["bert"]).rank_existing_concepts(top_k=10)[ids["object > chair"]]
    assert {vocabulary.names[parent_id] for parent_id, _ in ranking.parents} == {"object", "house", "table"}


@pytest.mark.parametrize(
    ("parent_label", "term", "language", "expected"),
    [
        ("Fish (except cod and eel)", "Smoked eels", "en", False),
        ("Fish (except cod and eel)", "Trout", "en", True),
        ("Vehicles other than bicycles; parts", "Bicycle", "en", False),
        ("Vehicles other than bicycles; parts", "Parts", "en", True),
        ("Meat, excluding poultry", "Offal, excluding poultry", "en", True),
        ("Chemie (ohne Biochemie)", "Biochemie", "de", False),
        ("Beer without alcohol", "Alcohol-free lager", "en", True),
        ("Hand tools", "Tools", "en", False),
        ("Arts and crafts", "Crafts", "en", True),
        ("Tools", "Hand tools", "en", True),
    ],
)
def test_can_be_parent_rejects_an_excluding_or_narrower_label(parent_label, term, language, expected):
    assert can_be_parent(parent_label, term, language) is expected
