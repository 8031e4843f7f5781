"""Patches Turtle, TriG, N-Triples and N-Quads."""

import bisect
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from hf_lrc.vocabulary.formats.rdf.patching.document import (
    DocumentChanges,
    DocumentPatcher,
    PatchError,
    group_by_predicate,
)
from hf_lrc.vocabulary.formats.rdf.patching.text_patch import (
    TextPatch,
    find_whitespace_start,
    get_indentation,
    get_leading_whitespace,
    has_line_break,
)
from hf_lrc.vocabulary.formats.rdf.patching.turtle_parser import Block, ObjectSpan, PredicateSpan, TurtleParser
from hf_lrc.vocabulary.formats.rdf.patching.turtle_style import TurtleStyle
from hf_lrc.vocabulary.formats.rdf.terms import Literal, Statement, Term

_LINE_REMAINDER = re.compile(r"[ \t]*(#[^\r\n]*)?(?=[\r\n]|\Z)")
_TRAILING_COMMENT = re.compile(r"[ \t;,.]*#")


class TurtlePatcher(DocumentPatcher):
    """`is_line_based` limits new text to the syntax of N-Triples and N-Quads."""

    def __init__(self, text: str, encoding: str, is_line_based: bool) -> None:
        super().__init__(text, encoding)
        self._parser = TurtleParser(text)
        self.statements = self._parser.statements
        self._is_line_based = is_line_based
        self._patch = TextPatch(text)

    def apply_changes(self, changes: DocumentChanges) -> str:
        self._changes = changes
        self._style = TurtleStyle(
            self.text, self._parser, self.newline, self.can_encode, changes.new_blank_nodes, self._is_line_based
        )
        self._blocks_by_subject = defaultdict(list)
        self._last_blocks = {}
        for block in self._parser.blocks:
            if block.predicates:
                self._blocks_by_subject[block.subject, block.graph].append(block)
                self._last_blocks[block.graph] = block
        additions: dict[Block, list[Statement]] = defaultdict(list)
        for (subject, graph), statements in changes.added.items():
            blocks = self._blocks_by_subject.get((subject, graph))
            if blocks and not self._style.is_flat:
                for predicate, group in group_by_predicate(statements).items():
                    additions[_choose_block(blocks, predicate)] += group
            elif blocks:
                self._insert_blocks(blocks[-1], statements)
            else:
                self._insert_blocks(self._find_last_concept_block(graph), statements)
        changed_subjects = {statement.subject for statement in (*changes.removed, *changes.replaced)}
        for block in self._parser.blocks:
            if block.subject in changed_subjects or block in additions:
                self._patch_block(block, additions)
        text = self._patch.render()
        return text if self.text[:1].isspace() else text.lstrip("\r\n")

    def _find_last_concept_block(self, graph: str) -> Block:
        if blocks := self._blocks_by_subject.get((self._changes.last_concepts.get(graph, ""), graph)):
            return blocks[-1]
        if graph not in self._last_blocks:
            raise PatchError("it has no statement beside which a new one could be written")
        return self._last_blocks[graph]

    def _insert_blocks(self, model: Block, statements: list[Statement]) -> None:
        """Insert top-level statements after the one that contains `model`."""
        anchor = model.parent or model
        texts = self._style.format_blocks(statements, model, has_graph_terms=self._is_line_based)
        separator = self._style.block_separator
        if self.text[anchor.end - 1] != ".":  # the last statement of a TriG graph may omit its period
            self._patch.insert(anchor.start, "".join(text + separator for text in texts))
            return
        offset = anchor.end
        remainder = _LINE_REMAINDER.match(self.text, offset)
        if remainder and has_line_break(separator):
            offset = remainder.end()
        if banner := self._get_banner(anchor, statements[0].subject):
            self._patch.insert(offset, banner + separator.join(texts))
        else:
            self._patch.insert(offset, "".join(separator + text for text in texts))

    def _get_banner(self, anchor: Block, subject: str) -> str | None:
        """Return a comment with the IRI of `subject`, if `anchor` has one as Protégé writes it."""
        comments = self._parser.comments
        index = bisect.bisect(comments, (anchor.start, 0)) - 1
        if index < 0 or subject == anchor.subject or not self.can_encode(subject):
            return None
        start, end = comments[index]
        if find_whitespace_start(self.text, anchor.start) > end or self.text[start:end].strip("# ") != anchor.subject:
            return None
        banner = get_leading_whitespace(self.text, start) + self.text[start : anchor.start]
        return banner.replace(anchor.subject, subject) if has_line_break(banner[:2]) else None

    def _is_emptied(self, block: Block, additions: Mapping[Block, list[Statement]]) -> bool:
        removed = self._changes.removed
        if block in additions or (block.subject_block and not self._is_emptied(block.subject_block, additions)):
            return False
        return all(item.statement in removed for span in block.predicates for item in span.objects)

    def _patch_block(self, block: Block, additions: Mapping[Block, list[Statement]]) -> None:
        if self._is_emptied(block, additions):
            if block.parent is None:
                self._remove_block(block)
            elif block.predicates:  # overridden if the enclosing statement is removed too
                self._patch.replace(block.subject_end, block.end - 1, "")
            return
        if not block.predicates:
            return
        groups = group_by_predicate(additions.get(block, ()))
        last_indices = {span.predicate: index for index, span in enumerate(block.predicates)}
        removed_indices = set()
        insertions: dict[int, list[str]] = defaultdict(list)
        for index, span in enumerate(block.predicates):
            statements = groups.pop(span.predicate, []) if last_indices[span.predicate] == index else []
            separator = self._style.get_object_separator(span.predicate, span)
            if statements and separator is None:
                insertions[index] += self._style.format_predicate(statements, block.scope)
                statements = []
            if not self._patch_objects(block, span, statements, separator or ", "):
                removed_indices.add(index)
        for statements in groups.values():
            insertions[len(block.predicates) - 1] += self._style.format_predicate(statements, block.scope)
        self._patch_sequence(block.predicates, removed_indices, insertions, self._style.get_predicate_separator(block))

    def _patch_objects(self, block: Block, span: PredicateSpan, added: list[Statement], separator: str) -> bool:
        """Patch an object list, unless it becomes empty. Return whether it still has objects."""
        removed_indices = set()
        for index, item in enumerate(span.objects):
            if item.statement in self._changes.removed:
                removed_indices.add(index)
            elif item.statement in self._changes.replaced:
                self._replace_object(block, item, self._changes.replaced[item.statement])
        if len(removed_indices) == len(span.objects) and not added:
            return False
        texts = [self._style.format_object(statement, block.scope) for statement in added]
        self._patch_sequence(span.objects, removed_indices, {len(span.objects) - 1: texts}, separator)
        return True

    def _replace_object(self, block: Block, item: ObjectSpan, value: Term) -> None:
        if not isinstance(value, Literal):
            self._patch.replace(item.start, item.term_end, self._style.format_term(value, block.scope))
        elif quote := re.match("\"\"\"|'''|\"|'", self.text[item.start : item.term_end]):
            self._patch.replace(item.start, item.term_end, self._style.format_string(value.text, quote[0]))
        else:
            text = self._style.format_object(item.statement._replace(object=value), block.scope)
            self._patch.replace(item.start, item.term_end, text)

    def _patch_sequence(
        self,
        spans: Sequence[ObjectSpan] | Sequence[PredicateSpan],
        removed_indices: set[int],
        insertions: Mapping[int, list[str]],
        separator: str,
    ) -> None:
        """Remove items of a separated list, and insert `insertions[index]` after item `index`."""
        retained_indices = [index for index in range(len(spans)) if index not in removed_indices]
        if not retained_indices:
            texts = [text for index in sorted(insertions) for text in insertions[index]]
            start, end = spans[0].start, spans[-1].end
            self._patch.replace(start, end, self._collect_comments(start, end) + separator.join(texts))
            return
        for index, texts in sorted(insertions.items()):
            anchor = spans[retained_indices[max(bisect.bisect(retained_indices, index) - 1, 0)]]
            if has_line_break(separator) and _TRAILING_COMMENT.match(self.text, anchor.end):
                self._patch.insert(anchor.start, "".join(text + separator for text in texts))
            else:
                self._patch.insert(anchor.end, "".join(separator + text for text in texts))
        for index in removed_indices:
            if index < retained_indices[-1]:
                start, end = spans[index].start, spans[index + 1].start
                self._patch.replace(start, end, self._collect_comments(start, end))
        if retained_indices[-1] < len(spans) - 1:
            start, end = spans[retained_indices[-1]].end, spans[-1].end
            comments = self._collect_comments(start, end, keeps_leading_whitespace=True)
            self._patch.replace(start, end, comments)

    def _collect_comments(self, start: int, end: int, keeps_leading_whitespace: bool = False) -> str:
        """Return the comments in a range that is being removed, each followed by a line break."""
        comments = self._parser.comments
        spans = comments[bisect.bisect(comments, (start, 0)) : bisect.bisect(comments, (end, 0))]
        pieces = [get_leading_whitespace(self.text, spans[0][0])] if spans and keeps_leading_whitespace else []
        for comment_start, comment_end in spans:
            following = re.match(r"\s*", self.text[comment_end:end])
            indentation = get_indentation(following[0]) if following else ""
            pieces.append(self.text[comment_start:comment_end] + self.newline + indentation)
        return "".join(pieces)

    def _remove_block(self, block: Block) -> None:
        start = block.start
        comments = self._collect_comments(start, block.end)
        remainder = _LINE_REMAINDER.match(self.text, block.end)
        if remainder and not remainder[1] and not comments:
            start = _find_line_end(self.text, find_whitespace_start(self.text, start), start)
        self._patch.replace(start, block.end, comments)


def _find_line_end(text: str, start: int, end: int) -> int:
    """Return the offset of the first line break in `text[start:end]`, or `start` if there is none."""
    match = re.search(r"[\r\n]", text[start:end])
    return start + match.start() if match else start


def _choose_block(blocks: list[Block], predicate: str) -> Block:
    """Return the block that has `predicate`, or else the one with the most predicates."""
    candidates = [block for block in blocks if any(span.predicate == predicate for span in block.predicates)]
    return max(candidates or blocks, key=lambda block: len(block.predicates))
