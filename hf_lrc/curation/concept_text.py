"""The texts that describe a concept to the sentence encoder and the TF-IDF indexes: labels, definition and path."""

from typing import NamedTuple

from hf_lrc.vocabulary.types import Vocabulary

MAX_DEFINITION_LENGTH = 400
_MAX_CONTEXT_ANCESTORS = 2


class ConceptText(NamedTuple):
    """A concept, or a term of a term list, in one language.

    Attributes:
        name: The preferred label.
        definition: The definition, or "".
        synonyms: The alternative labels.
        ancestor_names: The preferred labels from the top concept to the parent, following first parents.
    """

    name: str
    definition: str = ""
    synonyms: tuple[str, ...] = ()
    ancestor_names: tuple[str, ...] = ()

    def format_with_definition(self) -> str:
        """Return `name: definition`, or `name` if there is no definition. A leading name is not repeated."""
        if not self.definition:
            return self.name
        definition = self.definition[:MAX_DEFINITION_LENGTH]
        return definition if definition.casefold().startswith(self.name.casefold()) else f"{self.name}: {definition}"

    def format_with_path(self) -> str:
        """Return `name (parent, grandparent)`, or `name` for a top concept. The ancestors disambiguate the name."""
        context = ", ".join(reversed(self.ancestor_names[-_MAX_CONTEXT_ANCESTORS:]))
        return f"{self.name} ({context})" if context else self.name


def describe_concept(vocabulary: Vocabulary, concept_id: str) -> ConceptText:
    """Return the texts of `concept_id`, which must be in `vocabulary.names`, in the vocabulary's language."""
    return ConceptText(
        vocabulary.names[concept_id],
        vocabulary.concepts[concept_id].get_definition(vocabulary.language),
        tuple(vocabulary.other_labels(concept_id)),
        tuple(vocabulary.names[id] for id in vocabulary.hierarchy.get_path(concept_id)[:-1]),
    )
