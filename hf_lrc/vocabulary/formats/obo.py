"""The OBO flat file format, versions 1.2 and 1.4."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from hf_lrc.errors import InputError
from hf_lrc.tables.line_editor import LineEditor
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.formats.obo_syntax import Clause, escape_text, iter_clauses, unescape_text
from hf_lrc.vocabulary.source import VocabularySource
from hf_lrc.vocabulary.types import Concept, FormatTraits, Label, Location, ParseIssue, Vocabulary

_LABEL_KINDS = {"EXACT": "alternative", "BROAD": "broad", "NARROW": "narrow", "RELATED": "related"}
_SYNONYM_TAGS = ("synonym", "exact_synonym", "broad_synonym", "narrow_synonym", "related_synonym")
_PART_OF_IDS = ("part_of", "OBO_REL:part_of", "BFO:0000050")
_IS_A_IDS = ("is_a", "OBO_REL:is_a")
_TOP_CLASS_IDS = ("owl:Thing", "Thing")
_QUOTED_VALUE = re.compile(r'"((?:[^"\\]|\\.)*)"\s*([A-Z]+\b)?\s*([^\s\[{]+)?')
# OBO has no language tags, so ontologies use synonym types instead.
_LANGUAGES = {"spanish": "es", "japanese": "ja", "german": "de", "french": "fr", "chinese": "zh", "portuguese": "pt"}
# The serialization order of the tags in a term frame, up to the last one that an edit adds.
_TAG_ORDER = (
    *("id", "is_anonymous", "name", "namespace", "alt_id", "def", "comment", "subset", *_SYNONYM_TAGS[1:], "synonym"),
    *("xref", "is_a", "intersection_of", "union_of", "disjoint_from", "relationship"),
)


class OboFormat(VocabularyFormat):
    name = "obo"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if source.extension == ".obo":
            return True
        return source.is_plain_text and any(
            line.startswith(("[Term]", "format-version:")) for line in source.sample_lines
        )

    def read(self) -> Vocabulary:
        self._ontology_prefix = ""
        self._synonym_scopes: dict[str, str] = {}
        self._part_of_ids = set(_PART_OF_IDS)
        self._primary_ids: dict[str, str] = {}
        self._read_declarations()
        vocabulary = Vocabulary(FormatTraits("OBO", has_global_ids=True, has_synonym_field=True))
        for clause in iter_clauses(self.source.file):
            if clause.frame_type == "Term":
                concept = vocabulary.get_or_add_concept(clause.frame_id, Location.from_line(clause.first_line))
                self._read_clause(clause, concept, vocabulary)
            elif clause.frame_type and clause.tag == "id":
                vocabulary.skipped[f"[{clause.frame_type}] frames"] += 1
        self._primary_ids = {id: primary for id, primary in self._primary_ids.items() if id not in vocabulary.concepts}
        for concept in vocabulary.concepts.values():
            concept.parents = {self._primary_ids.get(id, id): link_type for id, link_type in concept.parents.items()}
        return vocabulary

    def _read_declarations(self) -> None:
        for clause in iter_clauses(self.source.file, skipped_frame_type="Term"):
            words = clause.value.split()
            if clause.tag == "ontology":
                self._ontology_prefix = clause.value.partition("/")[0].upper() + ":"
            elif clause.tag == "synonymtypedef" and words and words[-1] in _LABEL_KINDS:
                self._synonym_scopes[words[0]] = words[-1]
            elif clause.tag in ("name", "xref") and "_".join(words) in _PART_OF_IDS:
                self._part_of_ids.add(clause.frame_id)

    def _read_clause(self, clause: Clause, concept: Concept, vocabulary: Vocabulary) -> None:
        if label := self._parse_label(clause):
            self._add_label(label, clause, concept, vocabulary)
        elif link := self._parse_link(clause):
            _add_link(*link, clause, concept, vocabulary)
        elif clause.tag == "alt_id":
            self._primary_ids[clause.value] = concept.id
        elif clause.tag == "is_obsolete":
            concept.deprecated = clause.value.lower() == "true"
        elif clause.tag == "def" and (match := _QUOTED_VALUE.match(clause.value)):
            concept.definitions.setdefault("", unescape_text(match[1]))
        elif clause.tag == "relationship":
            vocabulary.unused["clauses"][" ".join([clause.tag, *clause.value.split()[:1]])] += 1
        elif clause.tag != "id":
            vocabulary.unused["clauses"][clause.tag] += 1

    @staticmethod
    def _add_label(label: Label, clause: Clause, concept: Concept, vocabulary: Vocabulary) -> None:
        preferred_labels = [other for other in concept.labels if other[1:] == (label.language, "preferred")]
        if label.language and label.kind == "alternative" and not preferred_labels:
            label = label._replace(kind="preferred")
        elif clause.tag == "name" and preferred_labels and label not in preferred_labels:
            note = f"{label.text!r} has the id of this concept, on {concept.location}"
            vocabulary.parse_issues.append(
                ParseIssue("duplicate", Location.from_line(clause.first_line), note, concept.id)
            )
        concept.add_label(*label)

    def _parse_label(self, clause: Clause) -> Label | None:
        if clause.tag == "name":
            return Label(unescape_text(clause.value))
        match = _QUOTED_VALUE.match(clause.value) if clause.tag in _SYNONYM_TAGS else None
        if match is None:
            return None
        text, synonym_type = unescape_text(match[1]), match[3] or ""
        if language := _LANGUAGES.get(synonym_type.lower(), ""):
            text = html.unescape(re.sub(rf"\s*\({synonym_type}[^()]*\)$", "", text))
        # The scope that a synonym type declares overrides the scope in the clause.
        scope = self._synonym_scopes.get(synonym_type) or match[2] or clause.tag.partition("_")[0].upper()
        return Label(text, language, _LABEL_KINDS.get(scope, "related"))

    def _parse_link(self, clause: Clause) -> tuple[str, str] | None:
        """Return the parent id and the link type if `clause` asserts a parent."""
        words = clause.value.split()
        if clause.tag in ("is_a", "intersection_of") and len(words) == 1 or clause.tag == "is_a" and words:
            return words[0], "kind"
        if clause.tag in ("relationship", "intersection_of") and len(words) > 1:
            if words[0] in _IS_A_IDS:
                return words[1], "kind"
            if words[0] in self._part_of_ids:
                return words[1], "part"
        return None

    def list_used_ids(self, vocabulary: Vocabulary) -> set[str]:
        used_ids = super().list_used_ids(vocabulary)
        for line in self.source.file.iter_lines():
            used_ids.update(re.findall(r"\w[\w.-]*+:\w+", line))
        return used_ids

    def list_native_ids(self, vocabulary: Vocabulary) -> Iterable[str]:
        native_ids = [id for id in vocabulary.concepts if id.upper().startswith(self._ontology_prefix)]
        return native_ids or vocabulary.concepts

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        if vocabulary.language and vocabulary.language_counts[vocabulary.language]:
            raise InputError("In OBO, only a term's own name can be edited. Review and apply without --language.")
        self._editor = LineEditor(self.source.file)
        self._names = vocabulary.names | edits.new_concepts
        self._names |= {id: text for (id, old), text in edits.corrected_labels.items() if old == self._names[id]}
        self._frames: dict[str, list[Clause]] = defaultdict(list)
        for clause in iter_clauses(self.source.file):
            if clause.frame_type == "Term":
                self._frames[clause.frame_id].append(clause)
        new_clauses = self._edit_links(edits)
        self._edit_labels(edits)
        for id, text in edits.new_labels:
            new_clauses[id].append(f'synonym: "{escape_text(text, quoted=True)}" EXACT []')
        for id in new_clauses.keys() - edits.new_concepts.keys():
            for line in sorted(new_clauses[id], key=_get_tag_index):
                self._editor.insert_after(_find_insertion_line(self._frames[id], line), line)
        last_line = max(clauses[-1].last_line for clauses in self._frames.values())
        parents = {move.child: move.new_parent or "" for move in edits.moves}
        for id, name in edits.new_concepts.items():
            parent = parents[id]
            namespaces = [clause.value for clause in self._frames.get(parent, ()) if clause.tag == "namespace"]
            lines = ["", "[Term]", f"id: {id}", f"name: {escape_text(name)}"]
            if namespaces and id.partition(":")[0] == parent.partition(":")[0]:
                lines.append(f"namespace: {namespaces[0]}")
            for line in lines + sorted(new_clauses[id], key=_get_tag_index):
                self._editor.insert_after(last_line, line)
        return [self._editor.serialize()]

    def _edit_links(self, edits: Edits) -> dict[str, list[str]]:
        """Change or delete existing link clauses, and return the clauses to add by term id."""
        new_clauses: dict[str, list[str]] = defaultdict(list)
        for child, old_parent, new_parent in edits.moves:
            for clause in self._iter_link_clauses(child, old_parent):
                lines = [self._replace_parent(clause, new_parent)] if new_parent else []
                self._editor.replace_lines(clause.first_line, lines, clause.last_line)
            if new_parent and not old_parent:
                new_clauses[child].append(f"is_a: {new_parent} ! {self._names[new_parent]}")
        for child, parent in edits.reversed_links:
            for clause in self._iter_link_clauses(child, parent):
                self._editor.replace_lines(clause.first_line, [], clause.last_line)
                new_clauses[parent].append(self._replace_parent(clause, child))
        return new_clauses

    def _iter_link_clauses(self, child: str, parent: str | None) -> Iterator[Clause]:
        for clause in self._frames.get(child, ()):
            if (link := self._parse_link(clause)) and self._primary_ids.get(link[0], link[0]) == parent:
                if clause.tag == "intersection_of":
                    raise InputError(
                        f"The link from {self._names[child]!r} to {parent} follows from the logical definition on "
                        f"line {clause.first_line}. Change that definition by hand, and clear `accept` in this row."
                    )
                yield clause

    def _replace_parent(self, clause: Clause, new_parent: str) -> str:
        """Return `clause` with another parent. Its trailing comment becomes the new parent's name."""
        old_parent, _ = self._parse_link(clause) or ("", "")
        line = re.sub(rf"(?<=[\s:]){re.escape(old_parent)}(?![^\s{{])", lambda _: new_parent, clause.text, count=1)
        return f"{line.rstrip()} ! {self._names[new_parent]}" if clause.comment else line

    def _edit_labels(self, edits: Edits) -> None:
        for id, text in (*edits.removed_labels, *edits.corrected_labels):
            corrected_text = edits.corrected_labels.get((id, text))
            for clause in self._frames[id]:
                label = self._parse_label(clause)
                if label is None or label.language or label.text != text:
                    continue
                if corrected_text is None and clause.tag != "name":
                    self._editor.replace_lines(clause.first_line, [], clause.last_line)
                elif corrected_text is not None:
                    line = _replace_label(clause, corrected_text) + clause.comment
                    self._editor.replace_lines(clause.first_line, [line], clause.last_line)


def _add_link(parent: str, link_type: str, clause: Clause, concept: Concept, vocabulary: Vocabulary) -> None:
    if parent in _TOP_CLASS_IDS:
        return
    if link_type == "part" and parent == concept.id:  # valid: a part of a forest may be a forest
        vocabulary.skipped["relationships of a term to itself"] += 1
        return
    if clause.tag != "intersection_of":
        concept.defining_parents = tuple(id for id in concept.defining_parents if id != parent)
    elif parent not in concept.parents:
        concept.defining_parents += (parent,)
    if concept.parents.get(parent) != "kind":
        concept.parents[parent] = link_type


def _replace_label(clause: Clause, text: str) -> str:
    if clause.tag == "name":
        tag, _, rest = clause.text.partition(":")
        return f"{tag}:{rest.replace(clause.value, escape_text(text), 1)}"
    return re.sub(r'"(?:[^"\\]|\\.)*"', lambda _: f'"{escape_text(text, quoted=True)}"', clause.text, count=1)


def _get_tag_index(line: str) -> int:
    return _TAG_ORDER.index(line.partition(":")[0].strip())


def _find_insertion_line(frame: list[Clause], line: str) -> int:
    preceding_tags = _TAG_ORDER[: _get_tag_index(line) + 1]
    return max(clause.last_line for clause in frame if clause.tag in preceding_tags)
