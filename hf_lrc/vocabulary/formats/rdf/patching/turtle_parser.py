"""Parses Turtle, TriG, N-Triples and N-Quads with character offsets. The text is known to be valid."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_lrc.vocabulary.formats.rdf.patching.document import LABELED_NODE_PREFIX, PatchError, iter_anonymous_nodes
from hf_lrc.vocabulary.formats.rdf.patching.iris import resolve_iri
from hf_lrc.vocabulary.formats.rdf.terms import DEFAULT_BASE, RDF, RDF_TYPE, XSD, Literal, Statement, Term, make_literal

_NAME_CHARACTER = r"""[^\s<>"'\#;,()\[\]{}\\^|~.]"""
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<comment>\#[^\r\n]*)
      | (?P<iri><(?!<)[^<>]*>)
      | (?P<string>\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\" | '''(?:[^'\\]++|\\.|'(?!''))*+'''
                 | "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+')
      | (?P<tag>@[A-Za-z][A-Za-z0-9-]*)
      | (?P<number>[+-]?(?:\d*\.\d+|\d+(?:\.(?=[eE][+-]?\d))?)(?:[eE][+-]?\d+)?)
      | (?P<name>(?:{_NAME_CHARACTER}|\\.)(?:{_NAME_CHARACTER}++|\\.|\.++(?={_NAME_CHARACTER}|\\))*+)
      | (?P<punctuation><<|>>|\^\^|\{{\||\|\}}|.)
      | (?P<end>\Z)
    )""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|(.))", re.DOTALL)
_CONTROL_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}


class Scope(NamedTuple):
    """The directives that are in effect at a position."""

    prefixes: dict[str, str]
    base: str

    def resolve_token(self, token: str) -> str | None:
        """Return the IRI of an IRI reference or a prefixed name, or None if `token` is neither in this scope."""
        if token.startswith("<"):
            return resolve_iri(_decode_escapes(token[1:-1]), self.base)
        prefix, colon, local_name = token.partition(":")
        return self.prefixes[prefix] + _decode_escapes(local_name) if colon and prefix in self.prefixes else None


@dataclass(slots=True, eq=False)
class ObjectSpan:
    """One object. `term_end` is the end of the string or the term, and `end` includes any tag and annotation."""

    statement: Statement
    start: int
    term_end: int
    end: int


@dataclass(slots=True, eq=False)
class PredicateSpan:
    """A predicate with its object list."""

    predicate: str
    start: int
    predicate_end: int
    objects: list[ObjectSpan]

    @property
    def end(self) -> int:
        return self.objects[-1].end


@dataclass(slots=True, eq=False)
class Block:
    """A subject with its predicates: a top-level statement including its period, or a `[ ]` property list.

    Attributes:
        parent: The top-level block that contains this one.
        subject_block: The `[ ]` property list that is this top-level block's subject.
    """

    subject: str
    graph: str
    scope: Scope
    start: int
    parent: "Block | None" = None
    subject_end: int = 0
    end: int = 0
    predicates: list[PredicateSpan] = field(default_factory=list)
    subject_block: "Block | None" = None


class TurtleParser:
    """Parses `text` on construction.

    Attributes:
        comments: The `(start, end)` of each comment.
        spellings: The first token of each IRI.
    """

    def __init__(self, text: str) -> None:
        self.statements: list[Statement] = []
        self.blocks: list[Block] = []
        self.comments: list[tuple[int, int]] = []
        self.spellings: dict[str, str] = {}
        self._text = text
        self._matches = _TOKEN.finditer(text)
        self._scope = Scope({}, DEFAULT_BASE)
        self._resolved_tokens: dict[str, str] = {}
        self._graph = ""
        self._top_block: Block | None = None
        self._anonymous_nodes = iter_anonymous_nodes()
        self._kind = self._token = ""
        self._start = self._end = self._previous_end = self._string_end = 0
        self._read_token()
        while self._kind != "end":
            self._parse_top_level_item()

    def _read_token(self) -> str:
        """Advance to the next token, and return the one that was current."""
        token, self._previous_end = self._token, self._end
        for match in self._matches:
            self._kind = kind = match.lastgroup or ""
            if kind != "comment":
                self._token = match[kind]
                self._start, self._end = match.span(kind)
                return token
            self.comments.append(match.span(kind))
        raise self._build_error()

    def _build_error(self) -> PatchError:
        line_number = self._text.count("\n", 0, self._start) + 1
        return PatchError(f"line {line_number} has {self._token[:40]!r}, which is not Turtle or TriG syntax there")

    def _expect_token(self, token: str) -> None:
        if self._token != token:
            raise self._build_error()
        self._read_token()

    def _parse_top_level_item(self) -> None:
        keyword = self._token.lower().removeprefix("@")
        if keyword in ("prefix", "base", "version"):
            self._parse_directive(keyword)
        elif self._token == "}":
            self._graph = ""
            self._read_token()
        elif keyword == "graph" or self._token in ("{", "."):
            self._read_token()
        else:
            self._parse_top_level_block()

    def _parse_directive(self, keyword: str) -> None:
        self._read_token()
        prefixes, base = self._scope
        if keyword == "prefix":
            prefix = self._read_token()[:-1]
            prefixes = {**prefixes, prefix: self._scope.resolve_token(self._token) or ""}
        elif keyword == "base":
            base = self._scope.resolve_token(self._token) or base
        self._read_token()
        self._scope, self._resolved_tokens = Scope(prefixes, base), {}

    def _parse_top_level_block(self) -> None:
        block = self._top_block = Block("", self._graph, self._scope, self._start)
        index, is_property_list = len(self.blocks), self._token == "["
        self.blocks.append(block)
        block.subject = str(self._parse_term())
        block.subject_end = self._previous_end
        if self._token == "{":
            del self.blocks[index:]
            self._graph = block.subject
            self._read_token()
            return
        if is_property_list:
            block.subject_block = self.blocks[index + 1]
        self._parse_predicates(block)
        if self._token not in (".", "}") and len(block.predicates) == 1:  # N-Quads
            block.graph = str(self._parse_term())
            span = block.predicates[0].objects[0]
            span.statement = self.statements[-1] = span.statement._replace(graph=block.graph)
        if self._token != "}":
            self._expect_token(".")
        block.end = self._previous_end

    def _parse_predicates(self, block: Block) -> None:
        while self._token not in (".", "]", "}"):
            start = self._start
            if self._token == "a":
                predicate = RDF_TYPE
                self._read_token()
            else:
                predicate = self._parse_iri()
            span = PredicateSpan(predicate, start, self._previous_end, [])
            block.predicates.append(span)
            span.objects.append(self._parse_object(block, predicate))
            while self._token == ",":
                self._read_token()
                span.objects.append(self._parse_object(block, predicate))
            if self._token != ";":
                return
            while self._token == ";":
                self._read_token()

    def _parse_object(self, block: Block, predicate: str) -> ObjectSpan:
        start, is_string = self._start, self._kind == "string"
        statement = Statement(block.subject, predicate, self._parse_term(), self._graph)
        term_end = self._string_end if is_string else self._previous_end
        self.statements.append(statement)
        while self._token in ("~", "{|"):  # RDF 1.2 annotations
            if self._token == "{|":
                self._skip_group("{|", "|}")
            elif self._read_token() and (self._kind in ("iri", "name") or self._token == "["):
                self._parse_term()
        return ObjectSpan(statement, start, term_end, self._previous_end)

    def _skip_group(self, opening: str, closing: str) -> None:
        depth = 0
        while depth := depth + {opening: 1, closing: -1}.get(self._read_token(), 0):
            pass

    def _parse_iri(self) -> str:
        token = self._token
        if (iri := self._resolved_tokens.get(token)) is None:
            iri = self._scope.resolve_token(token) if self._kind in ("iri", "name") else None
            if iri is None:
                raise self._build_error()
            self._resolved_tokens[token] = iri
            self.spellings.setdefault(iri, token)
        self._read_token()
        return iri

    def _parse_term(self) -> Term:
        token = self._token
        if self._kind == "string":
            return self._parse_string_literal()
        if self._kind == "number":
            datatype = "double" if "e" in token.lower() else "decimal" if "." in token else "integer"
            return Literal(self._read_token(), datatype=XSD + datatype)
        if token in ("true", "false"):
            return Literal(self._read_token(), datatype=XSD + "boolean")
        if token.startswith("_:"):
            return LABELED_NODE_PREFIX + self._read_token()[2:]
        if token == "[":
            return self._parse_property_list()
        if token == "(":
            return self._parse_collection()
        if token == "<<":
            self._skip_group("<<", ">>")
            return next(self._anonymous_nodes)
        return self._parse_iri()

    def _parse_string_literal(self) -> Literal:
        self._string_end = self._end
        token = self._read_token()
        quote_length = 3 if token.startswith(('"""', "'''")) else 1
        text = _decode_escapes(token[quote_length:-quote_length])
        if self._kind == "tag":
            return make_literal(text, self._read_token()[1:].partition("--")[0])
        if self._token == "^^":
            self._read_token()
            return make_literal(text, datatype=self._parse_iri())
        return Literal(text)

    def _parse_property_list(self) -> str:
        block = Block(next(self._anonymous_nodes), self._graph, self._scope, self._start, self._top_block, self._end)
        self.blocks.append(block)
        self._read_token()
        self._parse_predicates(block)
        self._expect_token("]")
        block.end = self._previous_end
        return block.subject

    def _parse_collection(self) -> str:
        self._read_token()
        items = []
        while self._token != ")":
            items.append(self._parse_term())
        self._read_token()
        head = RDF + "nil"
        for item in reversed(items):
            head, tail = next(self._anonymous_nodes), head
            self.statements.append(Statement(head, RDF + "first", item, self._graph))
            self.statements.append(Statement(head, RDF + "rest", tail, self._graph))
        return head


def _decode_escapes(text: str) -> str:
    if "\\" not in text:
        return text
    text = _ESCAPE.sub(_decode_escape, text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins escaped surrogate pairs


def _decode_escape(match: re.Match[str]) -> str:
    if match[3]:
        return _CONTROL_ESCAPES.get(match[3], match[3])
    return chr(int(match[1] or match[2], 16))
