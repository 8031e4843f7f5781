"""Removes and adds values in a JSON document, in the layout around them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeAlias

from hf_lrc.utils.json_spans import JsonNode, get_entry_separator, splice_entries
from hf_lrc.vocabulary.formats.rdf.patching.text_patch import (
    TextPatch,
    get_indentation,
    get_leading_whitespace,
    has_line_break,
)


class MovedValue(NamedTuple):
    """An existing value that is written at another position, with the edits inside it."""

    node: JsonNode


NewValue: TypeAlias = "str | MovedValue | list[NewValue] | dict[str, NewValue]"


class JsonEditor:
    """Collects edits of the document `root`. An array or an object that loses all its entries is removed too."""

    def __init__(self, text: str, root: JsonNode, newline: str, can_encode: Callable[[str], bool]) -> None:
        self._text, self._root, self._newline, self._can_encode = text, root, newline, can_encode
        self._patch = TextPatch(text)
        self._parents: dict[int, JsonNode] = {}
        self._nodes = [root]
        for node in self._nodes:
            for child in node.children:
                self._parents[id(child)] = node
            self._nodes += node.children
        self._removed: set[int] = set()
        self._retained: set[int] = {id(root)}
        self._new_items: dict[int, list[NewValue]] = defaultdict(list)
        self._new_members: dict[int, dict[str, NewValue]] = defaultdict(dict)
        member = next((node for node in self._nodes if node.key is not None), root)
        key_text = text[member.entry_start : member.start]
        self._colon = key_text[key_text.rfind('"') + 1 :] if member.key is not None else ": "
        self._colon = ": " if has_line_break(self._colon) else self._colon
        self._comma = ", " if self._colon.endswith(" ") else ","
        indentation = self._get_indentation(root.children[0]) if root.children else ""
        self._indentation_step = indentation or "  "

    def get_parent(self, node: JsonNode) -> JsonNode | None:
        return self._parents.get(id(node))

    def remove(self, node: JsonNode) -> None:
        self._removed.add(id(node))

    def retain(self, node: JsonNode) -> None:
        """Keep the object `node` even if it loses all its members."""
        self._retained.add(id(node))

    def replace(self, node: JsonNode, value: NewValue) -> None:
        self._patch.replace(node.start, node.end, self._format_value(value, self._get_indentation(node), None))

    def append_items(self, node: JsonNode, values: Iterable[NewValue]) -> None:
        """Append to the array `node`. Any other value becomes the first item of a new array."""
        self._new_items[id(node)] += values

    def add_members(self, node: JsonNode, members: dict[str, NewValue]) -> None:
        self._new_members[id(node)] |= members

    def render(self) -> str:
        for node in reversed(self._nodes):  # children first
            if node.children or id(node) in self._new_members or (node.kind == "array" and id(node) in self._new_items):
                self._patch_container(node)
            if node.kind != "array" and id(node) in self._new_items:
                self._wrap_value(node)
        return self._patch.render()

    def _patch_container(self, node: JsonNode) -> None:
        removed_indices = {index for index, child in enumerate(node.children) if id(child) in self._removed}
        items = self._new_items.get(id(node), []) if node.kind == "array" else []
        members = self._new_members.get(id(node), {})
        if not (removed_indices or items or members):
            return
        if len(removed_indices) == len(node.children) and not (items or members or id(node) in self._retained):
            self._removed.add(id(node))
            return
        is_multiline = has_line_break(get_entry_separator(self._text, node))
        indentation = self._get_indentation(node.children[-1]) if node.children else ""
        model = node.children[-1] if node.children else None
        entries = [self._format_value(item, indentation, model) for item in items]
        for key, value in members.items():
            entries.append(
                self._format_key(key) + self._format_value(value, indentation, node if is_multiline else None)
            )
        splices = splice_entries(self._text, node, removed_indices, entries)
        self._patch.extend(splices)

    def _wrap_value(self, node: JsonNode) -> None:
        parent, items = self.get_parent(node), self._new_items[id(node)]
        indentation = self._get_indentation(node)
        if id(node) in self._removed:
            self._removed.remove(id(node))
            text = self._format_value(items[0] if len(items) == 1 else items, indentation, node)
            self._patch.replace(node.start, node.end, text)
        elif parent is not None:
            texts = [self._format_value(item, indentation, node) for item in items]
            self._patch.insert(node.start, "[")
            self._patch.insert(node.end, "".join(self._comma + text for text in texts) + "]")

    def _get_indentation(self, node: JsonNode) -> str:
        """Return the indentation of the nearest enclosing entry that starts a line."""
        current: JsonNode | None = node
        while current is not None:
            if has_line_break(whitespace := get_leading_whitespace(self._text, current.entry_start)):
                return get_indentation(whitespace)
            current = self.get_parent(current)
        return ""

    def _format_string(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=not self._can_encode(text))

    def _format_key(self, key: str) -> str:
        return self._format_string(key) + self._colon

    def _format_value(self, value: NewValue, indentation: str, model: JsonNode | None) -> str:
        """Return `value` for a line that has `indentation`. It spans several lines if `model` does."""
        if isinstance(value, str):
            return self._format_string(value)
        if isinstance(value, MovedValue):
            reindent = partial(_change_indentation, old=self._get_indentation(value.node), new=indentation)
            return self._patch.extract(value.node.start, value.node.end, reindent)
        is_multiline = bool(model and model.children and has_line_break(get_entry_separator(self._text, model)))
        inner_indentation = indentation + self._indentation_step if is_multiline else indentation
        if isinstance(value, dict):
            brackets = "{}"
            entries = [
                self._format_key(key) + self._format_value(item, inner_indentation, self._find_model(model, key))
                for key, item in value.items()
            ]
        else:
            brackets = "[]"
            entries = [self._format_value(item, inner_indentation, self._find_model(model, None)) for item in value]
        if not is_multiline:
            return brackets[0] + self._comma.join(entries) + brackets[1]
        line_start = self._newline + inner_indentation
        return brackets[0] + line_start + f",{line_start}".join(entries) + self._newline + indentation + brackets[1]

    def _find_model(self, model: JsonNode | None, key: str | None) -> JsonNode | None:
        """Return the entry of `model` that an entry with `key` imitates: the same member, or another container."""
        if model is None:
            return None
        member = model.get_member(key) if key else None
        containers = (child for child in model.children if child.children)
        return member if member and member.children else next(containers, None)


def _change_indentation(text: str, old: str, new: str) -> str:
    return text.replace("\n" + old, "\n" + new)
