"""The findings that are certain and need no model."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from hf_lrc.curation.audit.findings import Finding, make_concept_link
from hf_lrc.curation.concept_lookup import REMOVE, ConceptLookup
from hf_lrc.relations import INVERSE_RELATIONS, get_canonical_relation
from hf_lrc.text.normalization import normalize_nfkc_casefold, normalize_term
from hf_lrc.vocabulary.hierarchy import Hierarchy
from hf_lrc.vocabulary.types import Concept, Link, Vocabulary

# Control characters, and UTF-8 that was decoded as Latin-1 or Windows-1252.
_GARBLED_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ufffd]|[ÃÂ][\xa1-\xbf]|â€")
_MAX_LISTED_NAMES = 10
# Case distinguishes short symbols and formulas, such as CO and Co.
_SYMBOL = re.compile(r"[a-z]{1,3}|[a-z]+\d[a-z\d]*")


def format_cycle(vocabulary: Vocabulary, cycle: list[str]) -> str:
    names = [vocabulary.names[id] for id in cycle[:_MAX_LISTED_NAMES]]
    return ", ".join(names if len(cycle) <= _MAX_LISTED_NAMES else [*names, "..."])


class StructuralChecker:
    def __init__(self, lookup: ConceptLookup) -> None:
        self.lookup = lookup
        self.vocabulary = lookup.vocabulary
        self.names, self.concepts = self.vocabulary.names, self.vocabulary.concepts
        self.hierarchy, self.traits = self.vocabulary.hierarchy, self.vocabulary.traits
        self._make_concept_link = partial(make_concept_link, self.vocabulary)
        # Keyed by (child, parent).
        self._links: dict[tuple[str, str], Link] = {}
        for link in self.vocabulary.links:
            if link.source_id and link.target_id:
                ids = link.source_id, link.target_id
                self._links.setdefault(ids if get_canonical_relation(link.relation) == "hypernym" else ids[::-1], link)

    def iter_findings(self) -> Iterator[Finding]:
        yield from self._check_links()
        yield from self._check_parents_exist()
        yield from self._convert_parse_issues()
        yield from _find_repeated_pairs(self.vocabulary)
        yield from self._find_shared_labels()
        yield from self._find_shared_synonyms()
        for concept in self.concepts.values():
            if not concept.deprecated:
                yield from self._check_labels(concept)
        if self.traits.has_skos_constraints:
            yield from self._check_related_concepts()
            yield from self._check_top_concepts()

    def _get_link(self, child: str, parent: str) -> Link:
        """Return the link from `child` to `parent`. If the parent is missing, its id is the link's target."""
        location = self.concepts[child].get_location()
        return self._links.get((child, parent)) or Link(self.names[child], parent, "broader", location, child, parent)

    def _check_links(self) -> Iterator[Finding]:
        cycle_notes = [f"in a cycle: {format_cycle(self.vocabulary, cycle)}" for cycle in self.hierarchy.cycles]
        cycle_indices = {id: index for index, cycle in enumerate(self.hierarchy.cycles) for id in cycle}
        redundant_links = self._find_redundant_links()
        for (child, parent), link in self._links.items():
            if child == parent:
                yield Finding(link, "own-parent", "it is its own parent", REMOVE)
                continue
            if child in cycle_indices and cycle_indices[child] == cycle_indices.get(parent):
                yield Finding(link, "cycle", cycle_notes[cycle_indices[child]])
            elif (child, parent) in redundant_links and parent not in self.concepts[child].defining_parents:
                note = f"it is also a descendant through {self.names[redundant_links[child, parent]]}"
                yield Finding(link, "redundant-link", note, REMOVE)
            if normalize_term(link.source) == normalize_term(link.target):
                yield Finding(link, "named-like-parent", "it has its parent's label")

    def _find_redundant_links(self) -> dict[tuple[str, str], str]:
        """Return the transitively redundant links, computed separately for part-of links and all other links."""
        redundant_links: dict[tuple[str, str], str] = {}
        for is_part_of in (False, True):
            parents = {}
            for id, parent_ids in self.hierarchy.parents.items():
                link_types = self.concepts[id].parents
                parents[id] = [parent for parent in parent_ids if (link_types[parent] == "part") == is_part_of]
            redundant_links |= Hierarchy(parents).find_redundant_edges()
        return redundant_links

    def _check_parents_exist(self) -> Iterator[Finding]:
        for id in self.names:
            for parent in self.concepts[id].parents:
                if parent not in self.concepts:
                    is_external = self.traits.has_global_ids and _get_id_prefix(parent) != _get_id_prefix(id)
                    kind = "outside-parent" if is_external else "missing-parent"
                    yield Finding(
                        self._get_link(id, parent), kind, f"its parent, with the id {parent}, is not in the file"
                    )
                elif self.concepts[parent].deprecated:
                    yield Finding(self._get_link(id, parent), "retired-parent", "its parent is retired")

    def _convert_parse_issues(self) -> Iterator[Finding]:
        for issue in self.vocabulary.parse_issues:
            id, expected_parent = issue.concept_id, issue.expected_parent_id
            if id is None:
                yield Finding(Link(issue.source_text, "", "", issue.location), issue.finding, issue.note)
            elif id not in self.names:
                continue
            elif expected_parent is not None:
                parent = next(iter(self.concepts[id].parents), None)
                link = self._get_link(id, parent) if parent else self._make_concept_link(id)
                suggestion = self.lookup.format_reference(expected_parent) if expected_parent in self.names else ""
                yield Finding(link, issue.finding, issue.note, suggestion if expected_parent else REMOVE)
            elif issue.finding == "missing-parent":
                yield Finding(self._get_link(id, issue.source_text), issue.finding, issue.note)
            else:
                link = self._make_concept_link(id)._replace(location=issue.location)
                suggestion = self.names[id] if issue.finding == "padded-label" else REMOVE if issue.is_removable else ""
                yield Finding(link, issue.finding, issue.note, suggestion)

    def _find_shared_labels(self) -> Iterator[Finding]:
        """Yield concepts with equal labels. Where paths identify concepts, only siblings are compared."""
        first_ids_by_label: dict[str, str] = {}
        first_ids_by_position: dict[tuple[str, str, tuple[str, ...]], str] = {}
        for id, name in self.names.items():
            concept, label_key = self.concepts[id], self._get_sibling_key(name)
            # Top concepts are siblings only within one concept scheme.
            schemes = () if concept.parents else concept.schemes
            positions = [(label_key, parent, schemes) for parent in concept.parents or [""]]
            first_ids = [first_ids_by_position.setdefault(position, id) for position in positions]
            sibling = next(
                (other for other in first_ids if not self.hierarchy.is_ancestor_or_descendant(id, other)), None
            )
            homonym = first_ids_by_label.setdefault(normalize_term(name), id)
            is_linked = (id, homonym) in self._links or (homonym, id) in self._links
            if sibling:
                yield self._make_sibling_finding(concept, self.concepts[sibling])
            elif (
                homonym != id
                and not is_linked
                and not self.traits.has_single_parent
                and _have_compatible_schemes(concept, self.concepts[homonym])
            ):
                note = f"it has the label of {self.vocabulary.path(homonym)}"
                yield Finding(self._make_concept_link(id, homonym), "shared-label", note)

    def _get_sibling_key(self, name: str) -> str:
        """Return the key for comparing sibling labels. In paths it ignores case and width, except in symbols."""
        key = normalize_nfkc_casefold(name) if self.traits.has_single_parent else normalize_term(name)
        return normalize_term(name).rstrip(". ") if _SYMBOL.fullmatch(key) else key

    def _make_sibling_finding(self, concept: Concept, sibling: Concept) -> Finding:
        link = self._make_concept_link(concept.id, sibling.id)
        note = f"it has the label and the parent of {self.vocabulary.path(sibling.id)} ({sibling.get_location()})"
        if difference := _describe_difference(concept, sibling):
            return Finding(link, "shared-label", f"{note}, but {difference}")
        return Finding(link, "duplicate", note, "" if self.traits.has_global_ids else REMOVE)

    def _find_shared_synonyms(self) -> Iterator[Finding]:
        ids_by_label = {normalize_term(name): id for id, name in self.names.items()}
        for link in self.vocabulary.links:
            if link.source_id and not link.target_id and normalize_term(link.target) != normalize_term(link.source):
                owner = ids_by_label.setdefault(normalize_term(link.target), link.source_id)
                if owner != link.source_id and _have_compatible_schemes(
                    self.concepts[owner], self.concepts[link.source_id]
                ):
                    yield Finding(link, "shared-synonym", f"{self.names[owner]} has this label too")

    def _check_labels(self, concept: Concept) -> Iterator[Finding]:
        id, language = concept.id, self.vocabulary.language
        concept_link = self._make_concept_link(id)
        if id not in self.names:
            link = concept_link._replace(source=concept.labels[0].text if concept.labels else "")
            yield Finding(link, "missing-label", "it has no preferred label" + (f" in {language}" if language else ""))
            return
        name, labels = self.names[id], concept.get_labels(language)
        preferred_texts = defaultdict(list)
        for label in labels:
            synonym_link = concept_link._replace(target=label.text, relation="synonym")
            if label.kind == "preferred":
                preferred_texts[label.language].append(label.text)
            elif label.text == name and label.language == labels[0].language:
                yield Finding(synonym_link, "repeated-label", f"its preferred label is also {label.kind}", REMOVE)
            if _GARBLED_TEXT.search(label.text):
                note = f"{label.text!a:.200} has a control or a wrongly decoded character"
                yield Finding(concept_link if label.text == name else synonym_link, "garbled-label", note)
        for texts in preferred_texts.values():
            if len(texts) > 1:
                yield Finding(
                    concept_link,
                    "two-preferred-labels",
                    f"it has several preferred labels: {' and '.join(map(repr, texts))}",
                )
        counts = self.vocabulary.language_counts
        if self.traits.has_language_tags and not labels[0].language and counts[language.partition("-")[0]] > counts[""]:
            yield Finding(concept_link, "untagged-label", "its label has no language tag, but most others have one")

    def _check_related_concepts(self) -> Iterator[Finding]:
        """Yield the `related` links within a line of ancestors, which SKOS forbids."""
        pairs: dict[frozenset[str], tuple[str, str]] = {}
        for id in self.names:
            for other in self.concepts[id].related:
                if other in self.names:
                    pairs.setdefault(frozenset((id, other)), (id, other))
        ancestor_pairs = self.hierarchy.select_ancestor_pairs(
            [*pairs.values(), *(pair[::-1] for pair in pairs.values())]
        )
        for id, other in pairs.values():
            if id == other or (id, other) in ancestor_pairs or (other, id) in ancestor_pairs:
                note = f"it is related to {'itself' if id == other else 'one of its ancestors or descendants'}"
                yield Finding(self._make_concept_link(id, other), "related-in-line", note)

    def _check_top_concepts(self) -> Iterator[Finding]:
        linked_ids: set[str] = set()
        for id, concept in self.concepts.items():
            if concept.parents or concept.related or concept.is_top:
                linked_ids.update([id], concept.parents, concept.related)
        for id in self.names if self._links else ():
            concept = self.concepts[id]
            parents = [self.concepts[parent] for parent in self.hierarchy.parents[id]]
            # A concept may be at the top of one scheme and have a parent in another.
            if concept.is_top and any(
                not parent.schemes or set(concept.schemes) <= set(parent.schemes) for parent in parents
            ):
                yield Finding(
                    self._make_concept_link(id), "top-concept-with-parent", "it is a top concept, yet has a parent"
                )
            elif id not in linked_ids:
                yield Finding(self._make_concept_link(id), "orphan", "it has no link to any other concept")


def _have_compatible_schemes(first: Concept, second: Concept) -> bool:
    return not (first.schemes and second.schemes and set(first.schemes).isdisjoint(second.schemes))


def _describe_difference(first: Concept, second: Concept) -> str | None:
    """Describe a difference in cells, parents, schemes, definitions or translations, or return None."""
    if first.other_cells and second.other_cells and first.other_cells != second.other_cells:
        return "differs in another column"
    if first.parents.keys() != second.parents.keys():
        return "differs in its other parents"
    if not _have_compatible_schemes(first, second):
        return "is in another concept scheme"
    if any(second.definitions.get(language, text) != text for language, text in first.definitions.items()):
        return "has another definition"
    first_names, second_names = (
        {
            label.language: normalize_nfkc_casefold(label.text)
            for label in reversed(concept.labels)
            if label.kind == "preferred"
        }
        for concept in (first, second)
    )
    if len(first_names) > 1 and any(second_names.get(language, text) != text for language, text in first_names.items()):
        return "has another label in another language"
    return None


def _get_id_prefix(id: str) -> str:
    return re.sub(r"[^#/:_]*$", "", id)


def _find_repeated_pairs(vocabulary: Vocabulary) -> Iterator[Finding]:
    first_links: dict[tuple[str, ...], Link] = {}
    for link in vocabulary.pairs:
        relation, terms = get_canonical_relation(link.relation) or link.relation, [link.source, link.target]
        key = relation, *(sorted(terms) if INVERSE_RELATIONS.get(relation) == relation else terms), *link.other_cells
        if not link.error_message and (first_link := first_links.setdefault(key, link)) is not link:
            yield Finding(link, "duplicate", f"it repeats {first_link.location}", REMOVE)
