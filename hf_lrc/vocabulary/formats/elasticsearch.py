"""Synonym rules in Elasticsearch index settings, or in a set of the synonyms API."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.line_editor import encode_like_file
from hf_lrc.tables.readers import parse_json
from hf_lrc.utils.json_spans import JsonNode, get_entry_separator, parse_json_spans, splice_entries
from hf_lrc.utils.splicing import Splice, apply_splices
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.formats.solr_syntax import format_new_rules, parse_rules, rewrite_rule
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Location, Vocabulary


class _RuleNode(NamedTuple):
    """A rule's string, the array `item` that contains it, and that `array`. A lone rule object has no array."""

    location: Location
    string: JsonNode
    item: JsonNode
    array: JsonNode | None


def _get_setting_name(node: JsonNode) -> str:
    """Return the last part of a flattened key such as `index.analysis.filter.x.synonyms`."""
    return (node.key or "").rpartition(".")[2]


def _iter_rule_nodes(node: JsonNode, parent: JsonNode | None = None) -> Iterator[_RuleNode]:
    for child in node.children:
        is_synonyms = _get_setting_name(child) == "synonyms"
        if is_synonyms and child.kind == "string":
            id_node = node.get_member("id")
            array = parent if parent and parent.kind == "array" else None
            yield _RuleNode(Location(f"rule {id_node.text if id_node else child.text[:40]}"), child, node, array)
        elif is_synonyms and child.kind == "array" and all(item.kind == "string" for item in child.children):
            for index, item in enumerate(child.children, start=1):
                yield _RuleNode(Location(f"rule {index} of {node.key or child.key}"), item, item, child)
        else:
            yield from _iter_rule_nodes(child, node)


def _count_settings(node: JsonNode, name: str) -> int:
    return (_get_setting_name(node) == name) + sum(_count_settings(child, name) for child in node.children)


def _parse_document(text: str) -> JsonNode | None:
    return None if parse_json(text) is None else parse_json_spans(text)


class ElasticsearchFormat(VocabularyFormat):
    name = "elasticsearch"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if source.extension != ".json" or not source.file.read_head().lstrip().startswith("{"):
            return False
        root = _parse_document(source.file.read())
        if root is None:
            return False
        rules = [node.string.text for node in _iter_rule_nodes(root)]
        has_rules = get_match_ratio(rules, lambda rule: "," in rule or "=>" in rule or rule.startswith("#")) >= 0.5
        return has_rules or _count_settings(root, "synonyms_path") > 0

    def read(self) -> Vocabulary:
        self._text = self.source.file.read()
        root = _parse_document(self._text)
        self._rule_nodes = list(_iter_rule_nodes(root)) if root else []
        if root is None or not self._rule_nodes:
            raise InputError(
                f"Expected {self.source.name} to be valid JSON with Elasticsearch synonym rules, but found none. "
                "If the settings name a synonyms_path, give that file."
            )
        lines = ((node.location, line) for node in self._rule_nodes for line in node.string.text.split("\n"))
        vocabulary = parse_rules(lines, "Elasticsearch settings")
        vocabulary.skipped["filters whose rules are in a synonyms_path"] += _count_settings(root, "synonyms_path")
        return vocabulary

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        """Edit the rules in position. New rules go into the first array."""
        splices = []
        removed_offsets = set()
        for node in self._rule_nodes:
            rules = [rule for line in node.string.text.split("\n") for rule in rewrite_rule(line, edits)]
            if rules and "\n" in node.string.text:  # Elasticsearch parses each line of a string as a rule
                rules = ["\n".join(rules)]
            if rules == [node.string.text]:
                continue
            if node.array is None and len(rules) != 1:
                raise InputError(f"The edit replaces {node.location} with {len(rules)} rules. Change it by hand.")
            if not rules:
                removed_offsets.add(node.item.start)
                continue
            splices.append(Splice(node.string.start, node.string.end, json.dumps(rules[0], ensure_ascii=False)))
            if node.array:
                separator = get_entry_separator(self._text, node.array)
                items = "".join(separator + _serialize_item(rule, node) for rule in rules[1:])
                splices.append(Splice(node.item.end, node.item.end, items))
        new_rules = format_new_rules(edits)
        first_nodes = {node.array.start: (node, node.array) for node in self._rule_nodes if node.array}
        for node, array in first_nodes.values():
            removed_indices = {index for index, item in enumerate(array.children) if item.start in removed_offsets}
            splices += splice_entries(
                self._text, array, removed_indices, [_serialize_item(rule, node) for rule in new_rules]
            )
            new_rules = []
        return [encode_like_file(self.source.file, apply_splices(self._text, splices))]


def _serialize_item(rule: str, sibling: _RuleNode) -> str:
    """Return `rule` as JSON like `sibling`: a string, or an object for the synonyms API."""
    return json.dumps({"synonyms": rule} if sibling.item.kind == "object" else rule, ensure_ascii=False)
