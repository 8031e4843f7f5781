"""A JSON parser that records character offsets, so that a document can be edited without reformatting it."""

import json
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from hf_lrc.utils.splicing import Splice

_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


@dataclass(slots=True)
class JsonNode:
    """The span of one JSON value.

    Attributes:
        kind: `object`, `array`, `string`, or `literal` for a number, a boolean or null.
        start: The offset of the value.
        end: The offset after the value.
        entry_start: The offset of the key if the value is an object member, otherwise `start`.
        key: The key of an object member.
        text: The decoded value of a string, or the source text of a literal.
        children: The members of an object or the items of an array.
    """

    kind: str
    start: int
    end: int
    entry_start: int
    key: str | None = None
    text: str = ""
    children: list["JsonNode"] = field(default_factory=list)

    def get_member(self, key: str) -> "JsonNode | None":
        """Return the member named `key`. If the key is repeated, the last one applies, as in `json.loads`."""
        return next((child for child in reversed(self.children) if child.key == key), None)


def parse_json_spans(text: str) -> JsonNode:
    """Return the root node of `text`, which must be valid JSON."""
    return _parse_value(text, _skip_separators(text, 0))


def _skip_separators(text: str, offset: int) -> int:
    match = _SEPARATORS.match(text, offset)
    return match.end() if match else offset


def _parse_value(text: str, start: int) -> JsonNode:
    if text[start] not in "[{":
        value, end = _DECODER.raw_decode(text, start)
        if text[start] == '"':
            return JsonNode("string", start, end, start, text=value)
        return JsonNode("literal", start, end, start, text=text[start:end])
    node = JsonNode("object" if text[start] == "{" else "array", start, start, start)
    offset = _skip_separators(text, start + 1)
    while text[offset] not in "]}":
        entry_start, key = offset, None
        if node.kind == "object":
            key, offset = _DECODER.raw_decode(text, offset)
        child = _parse_value(text, _skip_separators(text, offset))
        child.key, child.entry_start = key, entry_start
        node.children.append(child)
        offset = _skip_separators(text, child.end)
    node.end = offset + 1
    return node


def get_entry_separator(text: str, container: JsonNode) -> str:
    """Return the comma and whitespace that separate the entries of `container`."""
    children = container.children
    if len(children) > 1:
        return text[children[-2].end : children[-1].entry_start]
    indentation = text[container.start + 1 : children[0].entry_start] if children else ""
    return "," + (indentation or " ")


def splice_entries(
    text: str, container: JsonNode, removed_indices: Container[int] = (), appended: Sequence[str] = ()
) -> list[Splice]:
    """Return the splices that remove entries from an array or an object and append others.

    Args:
        text: The JSON document.
        container: The array or object to edit. Call this function at most once per container.
        removed_indices: Indices into `container.children`.
        appended: Serialized items, or serialized `"key": value` members.
    """
    children, separator = container.children, get_entry_separator(text, container)
    retained_indices = [index for index in range(len(children)) if index not in removed_indices]
    if not retained_indices:
        start, end = (children[0].entry_start, children[-1].end) if children else (container.start + 1,) * 2
        return [Splice(start, end, separator.join(appended))]
    last_index = retained_indices[-1]
    splices = [
        Splice(children[index].entry_start, children[index + 1].entry_start, "")
        for index in range(last_index)
        if index in removed_indices
    ]
    tail = "".join(separator + entry for entry in appended)
    return [*splices, Splice(children[last_index].end, children[-1].end, tail)]
