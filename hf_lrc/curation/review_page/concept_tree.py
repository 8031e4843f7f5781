"""A vocabulary as the review page stores it: parallel lists, in which a concept is an index."""

from functools import cached_property
from pathlib import Path

from hf_lrc.curation.concept_lookup import ConceptLookup
from hf_lrc.curation.review_page.reviewed_input import ReviewedInput
from hf_lrc.vocabulary.types import SynonymRule


class ConceptTree:
    """Finds the index of a concept, and serializes all concepts. A synonym rule is shown as the parent of its terms."""

    def __init__(self, reviewed_input: ReviewedInput) -> None:
        self.vocabulary = reviewed_input.vocabulary
        self.name = Path(reviewed_input.path or "").name
        self.has_hierarchy = any(self.vocabulary.hierarchy.parents.values())
        self._lookup = ConceptLookup(self.vocabulary)
        self._indices = {id: index for index, id in enumerate(self.vocabulary.names)}
        # The indices of the rules that contain each term. The rules come first, and their terms follow.
        self._rule_indices: dict[str, list[int]] = {}
        for rule_index, rule in enumerate(self.vocabulary.rules):
            for term in dict.fromkeys(rule.terms + rule.replacements):
                self._rule_indices.setdefault(term, []).append(rule_index)

    def get_index(self, id: str) -> int | None:
        """Return the index of the concept `id`, or None if it is missing, deprecated or unlabeled."""
        return self._indices.get(id)

    def find_reference(self, reference: str) -> int | None:
        """Return the index of the one concept that `apply` would resolve `reference` to, or None."""
        ids = self._lookup.find_ids(reference)
        return self._indices[ids[0]] if len(ids) == 1 else None

    def find_term(self, term: str) -> int | None:
        """Return the index of the first concept with the label `term`, or None. Preferred labels take precedence."""
        return self._indices_by_term.get(term)

    def find_rule(self, first_term: str, second_term: str) -> int | None:
        """Return the index of the first synonym rule that contains both terms, or None."""
        first_rules = set(self._rule_indices.get(first_term, ()))
        return min(first_rules.intersection(self._rule_indices.get(second_term, ())), default=None)

    @cached_property
    def _indices_by_term(self) -> dict[str, int]:
        indices = {term: index for index, term in enumerate(self._rule_indices, start=len(self.vocabulary.rules))}
        for id, name in self.vocabulary.names.items():
            indices.setdefault(name, self._indices[id])
        for id, index in self._indices.items():
            for synonym in self.vocabulary.other_labels(id):
                indices.setdefault(synonym, index)
        return indices

    def serialize(self) -> dict[str, object]:
        """Return the JSON of the page. `ids`, `references`, `definitions` and `synonyms` are sparse, by index."""
        content = self._serialize_rules() if self.vocabulary.rules else self._serialize_concepts()
        sparse_fields: dict[str, object] = {"ids": {}, "references": {}, "definitions": {}, "synonyms": {}}
        return {"name": self.name, "language": self.vocabulary.language} | sparse_fields | content

    def _serialize_concepts(self) -> dict[str, object]:
        vocabulary, hierarchy = self.vocabulary, self.vocabulary.hierarchy
        ids, references, definitions, synonyms = {}, {}, {}, {}
        for id, index in self._indices.items():
            path = vocabulary.path(id)  # The page computes the path, and uses it for an omitted id or reference.
            if id != path:
                ids[index] = id
            if (reference := self._lookup.format_reference(id)) != path:
                references[index] = reference
            if definition := vocabulary.concepts[id].get_definition(vocabulary.language):
                definitions[index] = definition
            if other_labels := vocabulary.other_labels(id):
                synonyms[index] = other_labels
        root_ids = [id for id, parents in hierarchy.parents.items() if set(parents) <= {id}]
        root_ids += [cycle[0] for cycle in hierarchy.cycles]  # A cycle may be unreachable from the top concepts.
        return {
            "labels": list(vocabulary.names.values()),
            "parents": [[self._indices[parent] for parent in hierarchy.parents[id]] for id in self._indices],
            "roots": [self._indices[id] for id in root_ids],
            "ids": ids,
            "references": references,
            "definitions": definitions,
            "synonyms": synonyms,
        }

    def _serialize_rules(self) -> dict[str, object]:
        rules = self.vocabulary.rules
        return {
            "labels": [*map(_format_rule_label, rules), *self._rule_indices],
            "parents": [[]] * len(rules) + list(self._rule_indices.values()),
            "roots": list(range(len(rules))),
            "definitions": {index: f"The rule on {rule.location}" for index, rule in enumerate(rules)},
        }


def _format_rule_label(rule: SynonymRule) -> str:
    return " => ".join(", ".join(terms) for terms in (rule.terms, rule.replacements) if terms)
