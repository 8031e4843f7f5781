"""Infers the layout of a Turtle document, and formats new terms and statements in it."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

from hf_lrc.vocabulary.formats.rdf.patching.document import PatchError, get_blank_node_label, group_by_predicate
from hf_lrc.vocabulary.formats.rdf.patching.iris import IriSpellings, list_iri_references
from hf_lrc.vocabulary.formats.rdf.patching.text_patch import get_indentation, has_line_break
from hf_lrc.vocabulary.formats.rdf.patching.turtle_parser import Block, PredicateSpan, Scope, TurtleParser
from hf_lrc.vocabulary.formats.rdf.terms import RDF_TYPE, Literal, Statement, Term, is_blank_node, quote_string

_PREFIXED_NAME = re.compile(r"[^:<]*:(?:\w(?:[\w.-]*[\w-])?)?", re.ASCII)
_ESCAPED_IRI_CHARACTER = re.compile(r'[\x00-\x20<>"{}|^`\\]')


class TurtleStyle:
    """The most frequent separators of a document, each with its whitespace.

    Attributes:
        is_flat: Every statement is a single triple, as in N-Triples.
        block_separator: The whitespace between top-level statements.
    """

    def __init__(
        self,
        text: str,
        parser: TurtleParser,
        newline: str,
        can_encode: Callable[[str], bool],
        new_blank_nodes: Mapping[Term, list[Statement]],
        is_line_based: bool,
    ) -> None:
        self._text, self._can_encode, self._new_blank_nodes = text, can_encode, new_blank_nodes
        self._spellings = IriSpellings(parser.spellings, ">")
        self._counts: defaultdict[object, Counter[str]] = defaultdict(Counter)
        top_blocks = [block for block in parser.blocks if block.parent is None and block.predicates]
        for block in top_blocks:
            self._count_separators(block)
        for previous, block in itertools.pairwise(top_blocks):
            if (gap := text[previous.end : block.start]).isspace():
                self._counts["block"][gap] += 1
        self.is_flat = is_line_based or (
            len(top_blocks) == len(parser.statements) and self._get_most_frequent("block") is not None
        )
        self.block_separator = self._get_most_frequent("block") or (newline if self.is_flat else newline * 2)
        self._predicate_separator = self._get_most_frequent("predicate") or f" ;{newline}    "
        self._labeled_nodes: dict[Term, str] = {}
        self._label_prefix = next(f"_:n{number}x" for number in itertools.count() if f"_:n{number}x" not in text)

    def _count_separators(self, block: Block) -> None:
        text, counts, spans = self._text, self._counts, block.predicates
        self._count_gap("subject", block.subject_end, spans[0].start)
        if text[block.end - 1] == "." and not text[spans[-1].end : block.end].strip(" \t\r\n;."):
            self._count_gap("terminator", spans[-1].end, block.end)
        for previous, span in itertools.pairwise(spans):
            self._count_gap("predicate", previous.end, span.start)
            if previous.predicate == span.predicate:
                counts["object"][""] += 1
        for span in spans:
            if span.predicate == RDF_TYPE:
                counts["type"][text[span.start : span.predicate_end]] += 1
            for previous_object, next_object in itertools.pairwise(span.objects):
                self._count_gap("object", previous_object.end, next_object.start)
                self._count_gap(("object", span.predicate), previous_object.end, next_object.start)
            self._count_gap(("verb", len(span.objects) > 1), span.predicate_end, span.objects[0].start)
            first = span.objects[0]
            if isinstance(literal := first.statement.object, Literal) and text[first.start] in "\"'":
                counts["quote"][text[first.start]] += 1
                counts[span.predicate, literal.language, literal.datatype][text[first.term_end : first.end]] += 1
                if literal.language:
                    counts["tag", literal.language][text[first.term_end : first.end]] += 1

    def _count_gap(self, key: object, start: int, end: int) -> None:
        if "#" not in (gap := self._text[start:end]):
            self._counts[key][gap] += 1

    def _get_most_frequent(self, key: object) -> str | None:
        counts = self._counts.get(key)
        return max(counts, key=counts.__getitem__) if counts else None

    def get_predicate_separator(self, block: Block) -> str:
        for previous, span in itertools.pairwise(block.predicates):
            if "#" not in (gap := self._text[previous.end : span.start]):
                return gap
        return self._predicate_separator

    def get_object_separator(self, predicate: str, span: PredicateSpan | None = None) -> str | None:
        """Return the separator of an object list, or None if the document repeats the predicate instead."""
        for previous, next_object in itertools.pairwise(span.objects if span else ()):
            if "#" not in (gap := self._text[previous.end : next_object.start]):
                return gap
        if (separator := self._get_most_frequent("object")) == "":
            return None
        return self._get_most_frequent(("object", predicate)) or separator or ", "

    def format_blocks(self, statements: list[Statement], model: Block, has_graph_terms: bool) -> list[str]:
        """Return top-level statements about one subject, with the predicate order and the scope of `model`."""
        scope = model.scope
        subject = self.format_term(statements[0].subject, scope)
        terminator = self._get_most_frequent("terminator") or " ."
        subject += self._get_most_frequent("subject") or " "
        if not self.is_flat:
            order = [RDF_TYPE, *(span.predicate for span in model.predicates)]
            return [
                subject + self._format_property_list(statements, scope, self._predicate_separator, order) + terminator
            ]
        blocks = []
        for statement in statements:
            graph = f" {self.format_term(statement.graph, scope)}" if has_graph_terms and statement.graph else ""
            blocks.append(subject + self.format_predicate([statement], scope)[0] + graph + terminator)
            if statement.object in self._new_blank_nodes:
                blocks += self.format_blocks(self._new_blank_nodes[statement.object], model, has_graph_terms)
        return blocks

    def _format_property_list(self, statements: list[Statement], scope: Scope, separator: str, order: list[str]) -> str:
        groups = group_by_predicate(statements, order).values()
        return separator.join(text for group in groups for text in self.format_predicate(group, scope))

    def format_predicate(self, statements: list[Statement], scope: Scope) -> list[str]:
        """Return the predicate-object entries for `statements`, which have the same predicate."""
        predicate = statements[0].predicate
        verb = self.format_term(predicate, scope)
        if predicate == RDF_TYPE and (self._get_most_frequent("type") or ("" if self.is_flat else "a")) == "a":
            verb = "a"
        objects = [self.format_object(statement, scope) for statement in statements]
        separator = self.get_object_separator(predicate) if len(objects) > 1 else None
        verb += self._get_most_frequent(("verb", separator is not None)) or " "
        return [verb + separator.join(objects)] if separator else [verb + text for text in objects]

    def format_object(self, statement: Statement, scope: Scope) -> str:
        value = statement.object
        if not isinstance(value, Literal):
            return self.format_term(value, scope)
        suffix = self._get_most_frequent((statement.predicate, value.language, value.datatype))
        if suffix is None or "{|" in suffix or "~" in suffix:
            suffix = self._get_most_frequent(("tag", value.language)) or f"@{value.language}" if value.language else ""
            if value.datatype:
                suffix = "^^" + self.format_term(value.datatype, scope)
        return self.format_string(value.text, self._get_most_frequent("quote") or '"') + suffix

    def format_string(self, text: str, quote: str) -> str:
        return self._escape_unencodable(quote_string(text, quote))

    def format_term(self, node: str, scope: Scope) -> str:
        if node in self._new_blank_nodes:
            return self._format_new_blank_node(node, scope)
        if is_blank_node(node):
            return "_:" + get_blank_node_label(node)
        for token in self._iter_iri_tokens(node, scope):
            if scope.resolve_token(token) == node:
                return token
        raise PatchError(f"the IRI {node!r} cannot be written in Turtle")

    def _format_new_blank_node(self, node: str, scope: Scope) -> str:
        if self.is_flat:
            return self._labeled_nodes.setdefault(node, f"{self._label_prefix}{len(self._labeled_nodes)}")
        separator = self._predicate_separator
        if has_line_break(separator):
            separator += get_indentation(separator)
        return f"[ {self._format_property_list(self._new_blank_nodes[node], scope, separator, [])} ]"

    def _iter_iri_tokens(self, iri: str, scope: Scope) -> Iterator[str]:
        for token in self._spellings.iter_candidates(iri):
            is_reference = token.startswith("<") and not _ESCAPED_IRI_CHARACTER.search(token[1:-1])
            if (is_reference or _PREFIXED_NAME.fullmatch(token)) and self._can_encode(token):
                yield token
        for prefix, namespace in scope.prefixes.items():
            if iri.startswith(namespace) and _PREFIXED_NAME.fullmatch(token := f"{prefix}:{iri[len(namespace) :]}"):
                yield token
        for reference in list_iri_references(iri, scope.base):
            escaped = _ESCAPED_IRI_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04X}", reference)
            yield f"<{self._escape_unencodable(escaped)}>"

    def _escape_unencodable(self, text: str) -> str:
        if self._can_encode(text):
            return text
        return "".join(character if self._can_encode(character) else f"\\U{ord(character):08X}" for character in text)
