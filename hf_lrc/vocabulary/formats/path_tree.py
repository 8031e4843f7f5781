"""Reading and editing of trees in which each line or row determines a concept's full path."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.vocabulary import types
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.source import get_match_ratio
from hf_lrc.vocabulary.types import PATH_SEPARATOR, Concept, FormatTraits, ParseIssue, Vocabulary

ConceptPath = tuple[str, ...]
MAX_DEPTH = 100
_UNSPACED_SEPARATOR = re.compile(r"(?<![=\\-])>")
_SPACED_SEPARATOR = re.compile(r"\s>+\s")
_MARKUP_TAG = re.compile(r"<[^<>]*[^\s<>]>")
_OTHER_SEPARATORS = ("::", "->", "/", "|", "\\", "»", "›", "→", ":", ";")


class PathEntry(NamedTuple):
    """One line or row. `concept` holds its other data, and its id if it has one."""

    number: int
    path: ConceptPath
    concept: Concept


def normalize_segment(text: str) -> str:
    """Collapse whitespace and apply NFC, because the segments of a path identify its concept."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def split_path(text: str, separator: str | None = None) -> ConceptPath:
    """Split at `separator`, by default `>`. If any `>` has spaces around it, the others are part of a name."""
    if separator:
        segments = text.split(separator)
    else:
        segments = (_SPACED_SEPARATOR if _SPACED_SEPARATOR.search(text) else _UNSPACED_SEPARATOR).split(text)
    return tuple(filter(None, map(normalize_segment, segments)))


def has_paths(texts: Sequence[str], separator: str | None = None) -> bool:
    """Return whether `texts` are paths: many have several segments, or those that do extend another text."""
    paths = [split_path(_MARKUP_TAG.sub("", text), separator) for text in texts]
    nested_paths = [path for path in paths if len(path) > 1]
    listed_paths = set(paths)
    if get_match_ratio(nested_paths, lambda path: path[:-1] in listed_paths) > 0.5:
        return True
    return len(nested_paths) > 0.3 * len(paths)


def find_other_separator(texts: Sequence[str]) -> str | None:
    """Return a separator other than `>` under which `texts` are paths that share their first segments."""
    for separator in _OTHER_SEPARATORS:
        paths = [split_path(text, separator) for text in texts if "://" not in text]
        root_counts = Counter(path[0] for path in paths if path)
        shared_count = sum(len(path) > 1 and root_counts[path[0]] > 1 for path in paths)
        if shared_count > 0.3 * len(texts):
            return separator
    return None


def get_written_separator(texts: Iterable[str], separator: str | None) -> str:
    """Return `separator`, by default `>`, with the spacing that is most common in `texts`."""
    pattern = re.compile(rf"\s?{re.escape(separator) if separator else '>+'}\s?")
    counts = Counter(match for text in texts for match in pattern.findall(text))
    return max(counts, key=counts.__getitem__, default=separator or PATH_SEPARATOR)


def check_path_count(paths: Iterable[Sequence[str]], source_name: str) -> None:
    """Raise `InputError` as soon as the paths and their prefixes exceed `MAX_CONCEPTS`. Only hashes are stored."""
    prefix_hashes = set()
    for path in paths:
        prefix_hash = 0
        for segment in path:
            prefix_hashes.add(prefix_hash := hash((prefix_hash, segment.strip())))
        if len(prefix_hashes) > types.MAX_CONCEPTS:
            raise InputError(f"The paths in {source_name} define more than {types.MAX_CONCEPTS:,} concepts. Split it.")


def build_path_vocabulary(entries: Iterable[PathEntry], traits: FormatTraits) -> tuple[Vocabulary, list[PathEntry]]:
    """Return the vocabulary and the non-empty entries. A concept without an id, listed or implied, gets its path."""
    vocabulary = Vocabulary(traits)
    listed_entries = []
    ids: dict[ConceptPath, str] = {}
    first_entries: dict[tuple[ConceptPath, str, tuple[str, ...]], PathEntry] = {}
    for entry in entries:
        concept = entry.concept
        if len(entry.path) > MAX_DEPTH:
            raise InputError(f"{concept.location}: the path has over {MAX_DEPTH} levels. Check the file.")
        if not entry.path:
            vocabulary.skipped["rows with no term"] += 1
            continue
        concept.id = concept.id or PATH_SEPARATOR.join(entry.path)
        first_entry = first_entries.setdefault((entry.path, concept.id, concept.other_cells), entry)
        if first_entry is not entry:
            note = f"it repeats {first_entry.concept.location}"
            issue = ParseIssue("duplicate", concept.get_location(), note, concept.id, is_removable=True)
            vocabulary.parse_issues.append(issue)
        elif ids.get(entry.path) == concept.id:
            vocabulary.skipped["rows that repeat a path with other cells"] += 1
        ids.setdefault(entry.path, concept.id)
        listed_entries.append(entry)
    own_locations = {entry.concept.id: entry.concept.location for entry in reversed(listed_entries)}
    for entry in listed_entries:
        _add_entry(vocabulary, entry, ids, own_locations[entry.concept.id])
    return vocabulary, listed_entries


def _add_entry(
    vocabulary: Vocabulary, entry: PathEntry, ids: dict[ConceptPath, str], location: types.Location | None
) -> None:
    path, listed = entry.path, entry.concept
    concept = vocabulary.get_or_add_concept(listed.id, location)
    if not concept.labels:
        concept.deprecated, concept.other_cells = listed.deprecated, listed.other_cells
    concept.labels += listed.labels
    concept.definitions = listed.definitions | concept.definitions
    if not any(label.kind == "preferred" for label in listed.labels):
        concept.add_label(path[-1])
    while path := path[:-1]:
        is_known = path in ids
        concept.parents[ids.setdefault(path, PATH_SEPARATOR.join(path))] = "broader"
        if is_known:
            break
        concept = vocabulary.get_or_add_concept(ids[path], listed.location)
        concept.add_label(path[-1])


class EditedPaths:
    """The path of each entry after `edits`. A moved concept takes its descendants with it.

    Args:
        has_id_segments: Whether the paths consist of ids instead of names.

    Attributes:
        new_paths: The new path by line or row number. Removed entries are absent.
    """

    def __init__(self, entries: list[PathEntry], edits: Edits, has_id_segments: bool = False) -> None:
        self._edits, self._has_id_segments = edits, has_id_segments
        self._ids = {entry.path: entry.concept.id for entry in reversed(entries)}
        self._old_paths = {entry.concept.id: entry.path for entry in reversed(entries)}
        for entry in entries:
            path = entry.path[:-1]
            while path and self.get_id(path) not in self._old_paths:
                self._old_paths[self.get_id(path)] = path
                path = path[:-1]
        self._new_parents = {(move.child, move.old_parent): move.new_parent for move in edits.moves}
        self._cache: dict[tuple[str, ConceptPath], ConceptPath] = {}
        self.new_paths = {
            entry.number: self._compute_path(entry.concept.id, entry.path)
            for entry in entries
            if entry.number not in edits.removed_rows and entry.concept.id not in edits.merged_concepts
        }

    def get_id(self, old_path: ConceptPath) -> str:
        return self._ids.get(old_path) or PATH_SEPARATOR.join(old_path)

    def get_new_path(self, id: str) -> ConceptPath:
        if id in self._edits.new_concepts:
            parent_path = self.get_new_path(self._new_parents[id, None] or "")
            return (*parent_path, id if self._has_id_segments else normalize_segment(self._edits.new_concepts[id]))
        return self._compute_path(id, self._old_paths[id])

    def _compute_path(self, id: str, old_path: ConceptPath) -> ConceptPath:
        if (id, old_path) not in self._cache:
            segment = self._edits.corrected_labels.get((id, old_path[-1]), old_path[-1])
            parent = self.get_id(old_path[:-1]) if old_path[1:] else None
            if (id, parent) in self._new_parents:
                new_parent = self._new_parents[id, parent]
                parent_path = self.get_new_path(new_parent) if new_parent else ()
            else:
                parent_path = self._compute_path(parent, old_path[:-1]) if parent else ()
            self._cache[id, old_path] = (*parent_path, segment)
        return self._cache[id, old_path]

    def map_new_to_old_paths(self) -> dict[ConceptPath, ConceptPath]:
        """Return the old path of each concept whose path changes, keyed by its new path."""
        paths = {
            self.get_new_path(id): path for id, path in self._old_paths.items() if id not in self._edits.merged_concepts
        }
        return {new_path: old_path for new_path, old_path in paths.items() if new_path != old_path}

    def list_new_entries(self) -> list[tuple[str, ConceptPath]]:
        """Return the ids and paths that need a line: new concepts, and implied ones that lose their last child."""
        former_parents = [move.old_parent for move in self._edits.moves if move.old_parent]
        covered_paths = {path[: depth + 1] for path in self.new_paths.values() for depth in range(len(path))}
        new_entries = []
        for id in dict.fromkeys((*self._edits.new_concepts, *former_parents)):
            if id not in self._edits.merged_concepts and self.get_new_path(id) not in covered_paths:
                new_entries.append((id, self.get_new_path(id)))
        return new_entries
