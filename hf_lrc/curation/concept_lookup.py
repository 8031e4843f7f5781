"""How a review refers to a concept: by its path, its label or its id."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.types import PATH_SEPARATOR, Vocabulary

REMOVE, REVERSE = "remove", "reverse"
_ROOT_PREFIX = PATH_SEPARATOR.lstrip()
_NUMBER = re.compile(r"[-+]?(\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})([eE][-+]?\d{1,3})?")
# How a spreadsheet or pandas writes a number: 7, 7.0 or 1,1, but never 007 or 1.10.
_CANONICAL_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,](0|\d*[1-9]))?(E[-+]\d+)?")
_ID_SUFFIX = re.compile(r"(.*) \[(.+)\]")


def casefold_text(text: str) -> str:
    return " ".join(text.casefold().split())


def _parse_number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _parse_converted_number(cell: str) -> Decimal | None:
    """Return the value of `cell` if a spreadsheet may have produced it from another text."""
    return _parse_number(cell) if _CANONICAL_NUMBER.fullmatch(cell) else None


def matches_spreadsheet_value(cell: str, text: str) -> bool:
    """Return whether a spreadsheet may have turned `text` into `cell`, as it turns 007 into 7 and true into TRUE."""
    if casefold_text(cell) == casefold_text(text):
        return True
    number = _parse_converted_number(cell)
    return number is not None and number == _parse_number(text)


def get_spreadsheet_key(text: str) -> str | Decimal:
    """Return a key that is equal for any two texts that `matches_spreadsheet_value` accepts."""
    number = _parse_number(text)
    return casefold_text(text) if number is None else number


class ConceptLookup:
    """Resolves the cells of a review to concept ids, and formats references that resolve unambiguously."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.names: dict[str, str] = {}
        self._ids_by_label: dict[str | Decimal, list[str]] = defaultdict(list)
        self._ids_by_id: dict[str | Decimal, list[str]] = defaultdict(list)
        for id, name in vocabulary.names.items():
            self.add_concept(id, name)

    def add_concept(self, id: str, name: str) -> None:
        self.names[id] = name
        self._ids_by_label[get_spreadsheet_key(name)].append(id)
        self._ids_by_id[get_spreadsheet_key(id)].append(id)

    @cached_property
    def _ids_by_path(self) -> dict[str, list[str]]:
        ids_by_path = defaultdict(list)
        for id in self.vocabulary.names:
            ids_by_path[casefold_text(self.vocabulary.path(id))].append(id)
        return ids_by_path

    def format_reference(self, id: str) -> str:
        """Return the path of a concept, which a spreadsheet leaves as text.

        A top concept whose label alone is unsafe is written `> 007`. If two concepts have the same path, the id
        follows in brackets.
        """
        path = self.vocabulary.path(id)
        if len(self._select_by_path(path)) > 1:
            return f"{path} [{id}]"
        if self.vocabulary.hierarchy.parents[id]:
            return path
        is_reserved = casefold_text(path) in (REMOVE, REVERSE, "true", "false") or re.search(r"\d", path)
        return _ROOT_PREFIX + path if is_reserved or self._list_matches(path) != [id] else path

    def find_ids_by_label(self, label: str) -> list[str]:
        """Return the concepts with the preferred label `label`. An exact match excludes those that differ in case."""
        ids = [
            id
            for id in self._ids_by_label.get(get_spreadsheet_key(label), ())
            if matches_spreadsheet_value(label, self.names[id])
        ]
        if _parse_converted_number(label) is not None:
            return ids
        return [id for id in ids if self.names[id] == label] or ids

    def _find_ids_by_id(self, text: str) -> list[str]:
        ids = [id for id in self._ids_by_id.get(get_spreadsheet_key(text), ()) if matches_spreadsheet_value(text, id)]
        return [text] if text in ids and _parse_converted_number(text) is None else ids

    def _select_by_path(self, path: str) -> list[str]:
        ids = self._ids_by_path.get(casefold_text(path), [])
        return [id for id in ids if self.vocabulary.path(id) == path] or ids

    def _list_matches(self, text: str) -> list[str]:
        """Return the concepts whose id or label `text` may be."""
        if self.vocabulary.traits.has_single_parent and self.names.get(text) == text and not _NUMBER.fullmatch(text):
            return [text]  # the id of a top concept is its path
        return list(dict.fromkeys(self._find_ids_by_id(text) + self.find_ids_by_label(text)))

    def _list_path_matches(self, text: str) -> list[str]:
        if ids := self._select_by_path(text.removeprefix(_ROOT_PREFIX)):
            return ids
        if (match := _ID_SUFFIX.fullmatch(text)) and match[2] in self._select_by_path(match[1]):
            return [match[2]]
        # A partial path, or one through another parent than the first.
        *ancestor_labels, label = (segment.strip() for segment in text.split(">"))
        return [id for id in self.find_ids_by_label(label) if self._has_ancestor_labels(id, ancestor_labels)]

    def _has_ancestor_labels(self, id: str, labels: list[str]) -> bool:
        ids = {id}
        for label in reversed(labels):
            parents = {parent for child in ids for parent in self.vocabulary.hierarchy.parents.get(child, ())}
            ids = parents.intersection(self.find_ids_by_label(label))
        return bool(ids)

    def find_ids(self, text: str) -> list[str]:
        """Return every concept that `text` may refer to."""
        if PATH_SEPARATOR in text or text.startswith(_ROOT_PREFIX):
            return self._list_path_matches(text) or self._list_matches(text)
        return self._list_matches(text) or self._list_path_matches(text)

    def resolve_reference(self, text: str) -> str:
        """Return the id of the one concept that `text` refers to, or raise `InputError`."""
        return self._get_only_id(self.find_ids(text), text)

    def resolve_label_and_id(self, label: str, id_cell: str, path: str = "") -> str:
        """Return the concept that a row gives by label and id. They disagree if the file has changed since."""
        if not id_cell:
            return self.resolve_reference(label)
        id_matches = self._find_ids_by_id(id_cell)
        ids = [id for id in id_matches if not label or matches_spreadsheet_value(label, self.names[id])]
        if len(ids) > 1:
            ids = [id for id in ids if id in self._select_by_path(path)] or ids
        if ids:
            return self._get_only_id(ids, id_cell)
        state = f"is now {self.names[id_matches[0]]!r}" if id_matches else "is not in the vocabulary"
        raise InputError(
            f"expected the concept {id_cell!r:.80} to be {label!r:.80}, but it {state}. If you changed the label, "
            "clear its id. Otherwise give the file and the --language that were reviewed, or review it again."
        )

    def _get_only_id(self, ids: list[str], text: str) -> str:
        if not ids:
            raise InputError(f"the vocabulary has no concept {text!r:.80}. Give a path, a preferred label or an id.")
        if len(ids) > 1:
            references = [self.format_reference(id) if id in self.vocabulary.names else id for id in ids[:5]]
            raise InputError(f"{text!r:.80} could be any of {references}. Enter one of these instead.")
        return ids[0]
