"""Tests of the texts that describe a concept."""

from hf_lrc import read_vocabulary
from hf_lrc.curation.concept_text import ConceptText, describe_concept


def test_describe_concept_lists_the_two_nearest_ancestors():
    vocabulary = read_vocabulary(["Home > Garden > Tools > Saws"])
    text = describe_concept(vocabulary, "Home > Garden > Tools > Saws")
    assert text.ancestor_names == ("Home", "Garden", "Tools")
    assert text.format_with_path() == "Saws (Tools, Garden)"
    assert describe_concept(vocabulary, "Home").format_with_path() == "Home"


def test_format_with_definition_does_not_repeat_the_name():
    assert ConceptText("saw").format_with_definition() == "saw"
    assert ConceptText("saw", "A cutting tool.").format_with_definition() == "saw: A cutting tool."
    assert ConceptText("saw", "Saws cut wood.").format_with_definition() == "Saws cut wood."
