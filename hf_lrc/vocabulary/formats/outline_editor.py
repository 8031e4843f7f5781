"""Applies edits to the lines of an outline."""

import re
from collections import defaultdict
from collections.abc import Iterator

from hf_lrc.tables.line_editor import LineEditor
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.outline_parser import OutlineNode, OutlineParser, get_indentation
from hf_lrc.vocabulary.formats.path_tree import normalize_segment


class OutlineEditor:
    """Leaves the lines that keep their ancestors in position, and rewrites each moved subtree under its new parent."""

    def __init__(self, parser: OutlineParser, edits: Edits, editor: LineEditor) -> None:
        self._edits, self._editor = edits, editor
        self._detached_nodes: set[OutlineNode] = set()
        self._incoming_nodes: dict[OutlineNode, list[OutlineNode]] = defaultdict(list)
        self._reassign_parents(parser)
        parents = [node for node in parser.nodes if node.children]
        self._child_prefixes = {node.prefix: node.children[0].prefix for node in parents}
        self._parent_suffix = ":" if all(":" in node.suffix for node in parents) else ""
        self._repeats_dashes = any(node.style == "2 dashes" for node in parser.nodes)
        indentations = filter(None, (get_indentation(node.prefix) for node in parser.nodes))
        self._indent_unit = min(indentations, key=lambda text: len(text.expandtabs(4)), default="  ")

    def _reassign_parents(self, parser: OutlineParser) -> None:
        edits = self._edits
        new_nodes = [OutlineNode(0, name, id=id) for id, name in edits.new_concepts.items()]
        nodes_by_id: dict[str | None, OutlineNode] = {node.id: node for node in reversed(parser.nodes + new_nodes)}
        nodes_by_id[None] = parser.root
        new_parents = {move.child: nodes_by_id[move.new_parent] for move in edits.moves}
        removed_nodes = set()
        for node in parser.nodes + new_nodes:
            new_parent = new_parents.get(node.id)
            if new_parent is None and node.parent and node.parent in removed_nodes:  # the child of a repeated line
                new_parent = nodes_by_id[node.parent.id]
            if node.line_number in edits.removed_rows or node.id in edits.merged_concepts:
                removed_nodes.add(node)
                self._detached_nodes.add(node)
            elif new_parent:
                self._detached_nodes.add(node)
                self._incoming_nodes[new_parent].append(node)

    def edit_subtree(self, node: OutlineNode) -> int:
        """Edit the lines of `node`, which stays in position, and return the last line number of its subtree."""
        if node.line_number:
            self._editor.replace_lines(node.line_number, [self._format_line(node, node.prefix)])
        last_line_number = max([node.line_number, *node.text_line_numbers])
        for child in node.children:
            last_line_number = self._delete(child) if child in self._detached_nodes else self.edit_subtree(child)
        sibling = node.children[-1] if node.children else None
        for line in self._format_children(self._incoming_nodes[node], node.prefix, node.number, sibling):
            self._editor.insert_after(last_line_number, line)
        return last_line_number

    def _delete(self, node: OutlineNode) -> int:
        line_numbers = [node.line_number, *node.text_line_numbers]
        for line_number in line_numbers:
            self._editor.replace_lines(line_number, [])
        return max([*line_numbers, *map(self._delete, node.children)])

    def _format_children(
        self, nodes: list[OutlineNode], parent_prefix: str, parent_number: str, sibling: OutlineNode | None
    ) -> Iterator[str]:
        """Yield the lines of `nodes` and their descendants, to follow `sibling` under a parent."""
        prefix = sibling.prefix if sibling else None
        for node in nodes:
            prefix = (
                _increment_marker(prefix)
                if prefix is not None
                else self._get_child_prefix(parent_prefix, parent_number)
            )
            yield self._format_line(node, prefix)
            for line_number in node.text_line_numbers:
                yield " " * len(prefix.expandtabs(4)) + self._editor.get_text(line_number).lstrip()
            children = [child for child in node.children if child not in self._detached_nodes]
            number = prefix.strip().rstrip(".)") if parent_number or sibling and sibling.number else ""
            yield from self._format_children(children + self._incoming_nodes[node], prefix, number, None)

    def _get_child_prefix(self, parent_prefix: str, parent_number: str) -> str:
        """Return the prefix of a first child: as elsewhere in the file, or else one level deeper than its parent's."""
        if parent_number:
            return parent_prefix.replace(parent_number, f"{parent_number}.1", 1)
        if parent_prefix in self._child_prefixes:
            return self._child_prefixes[parent_prefix]
        if parent_prefix.startswith("#"):
            return "- "
        if self._repeats_dashes:
            return re.sub(r"^\S ?(?=\S)|^\S", r"\g<0>\g<0>", parent_prefix) or "- "
        indentation = get_indentation(parent_prefix)
        return indentation + self._indent_unit + re.sub(r"^\d+", "1", parent_prefix[len(indentation) :])

    def _format_line(self, node: OutlineNode, prefix: str) -> str:
        name = self._edits.corrected_labels.get((node.id, normalize_segment(node.name)), node.name)
        gains_children = not node.children and self._incoming_nodes[node] and not node.suffix
        return prefix + node.opening + name + (self._parent_suffix if gains_children else node.suffix)


def _increment_marker(prefix: str) -> str:
    """Return the prefix of the next sibling: 1.3 after 1.2, and `c.` after `b.`. Other markers are repeated."""
    prefix = re.sub(r"\d+(?=[.)]?\s+$)", lambda match: str(int(match[0]) + 1), prefix)
    return re.sub(r"(?<!\S)[A-GJ-Ta-gj-t](?=[.)]\s+$)", lambda match: chr(ord(match[0]) + 1), prefix)
