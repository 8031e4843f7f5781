"""Detection of RDF syntaxes, and parsing with pyoxigraph. Nothing that a file refers to is fetched."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from xml.parsers import expat

import pyoxigraph
from pyoxigraph import RdfFormat as Syntax

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import TextFile
from hf_lrc.vocabulary.formats.rdf.terms import DEFAULT_BASE, RDF

MAX_ENTITY_LENGTH = 10_000
XML_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>")
_SYNTAXES_BY_EXTENSION = {
    **dict.fromkeys((".ttl", ".nt", ".trig"), Syntax.TRIG),  # TriG is a superset of Turtle and N-Triples
    ".n3": Syntax.N3,
    ".nq": Syntax.N_QUADS,
    **dict.fromkeys((".jsonld", ".json"), Syntax.JSON_LD),
}
_NODE = r"(?:<[^<>\s]*>|_:\S+)"
_TRIPLE = rf'{_NODE}[ \t]*<[^<>\s]+>[ \t]*(?:{_NODE}|"(?:[^"\\\n]|\\.)*"(?:@[\w-]+|\^\^<[^<>\s]+>)?)[ \t]*'
_TRIPLE_OR_QUAD_LINE = re.compile(rf"^[ \t]*{_TRIPLE}(?P<graph>{_NODE}[ \t]*)?\.\s*(?:#.*)?$", re.MULTILINE)
_TURTLE_DIRECTIVE = re.compile(r"^[ \t]*@?(?:prefix\s+[\w.-]*:|base\s)\s*<[^<>\s]*>", re.MULTILINE | re.IGNORECASE)
_XML_START = re.compile(r"\s*<(?:[?!]|[\w.:-]+\s)")
_XML_START_WITHOUT_ATTRIBUTES = re.compile(r"\s*<[\w.-]+>\s*(?:<[\w.-]+>\s*)*[^<>]*</[\w.-]+>")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_JSON_LD_KEYWORD = re.compile(r'"@(?:context|graph|id)"\s*:')


def has_json_ld_evidence(text: str) -> bool:
    return _JSON_LD_KEYWORD.search(text) is not None


def has_rdf_evidence(text: str) -> bool:
    """Return whether `text`, the start of a file, has a construct that only an RDF syntax has."""
    if _is_xml(text):
        return "<rdf:RDF" in text or RDF in text
    if _JSON_START.match(text):
        return has_json_ld_evidence(text)
    return bool(_TURTLE_DIRECTIVE.search(text) or _TRIPLE_OR_QUAD_LINE.search(text))


def _is_xml(text: str) -> bool:
    return bool(_XML_START.match(text) or _XML_START_WITHOUT_ATTRIBUTES.match(text))


def detect_syntax(file: TextFile) -> Syntax:
    """Return the syntax of `file`. Extensions such as .owl and .rdf are used for several, so the content decides."""
    if file.extension in _SYNTAXES_BY_EXTENSION:
        return _SYNTAXES_BY_EXTENSION[file.extension]
    start = file.first_bytes.decode(file.encoding, "ignore").lstrip("\ufeff")
    if _is_xml(start):
        return Syntax.RDF_XML
    if _JSON_START.match(start):
        return Syntax.JSON_LD
    has_quads = any(match["graph"] for match in _TRIPLE_OR_QUAD_LINE.finditer(start))
    return Syntax.N_QUADS if has_quads and not _TURTLE_DIRECTIVE.search(start) else Syntax.TRIG


def apply_declared_encoding(file: TextFile) -> None:
    """Set `file.encoding` from the XML declaration, unless a byte-order mark or the user has set another."""
    if file.encoding == "utf-8" and (match := re.match(rb"<\?xml[^>]*encoding=.([\w-]+)", file.first_bytes)):
        encoding = TextFile(file.path, match[1].decode()).encoding
        if not encoding.startswith(("utf-16", "utf-32")):  # the declaration would not be readable as ASCII
            file.encoding = encoding


def get_declaration_length(text: str) -> int:
    match = XML_DECLARATION.match(text)
    return match.end() if match else 0


@contextmanager
def parse_file(file: TextFile, prefixes: dict[str, str]) -> Iterator[Iterator[pyoxigraph.Quad]]:
    """Yield an iterator over the quads of `file`, and add the prefixes that it declares to `prefixes`."""
    syntax = detect_syntax(file)
    declaration_length = 0
    if syntax == Syntax.RDF_XML:
        apply_declared_encoding(file)
        declaration_length = get_declaration_length(file.read_head())
        prefixes.update(_check_xml_prolog(file, declaration_length))
    try:
        with file.open() as stream:
            stream.read(declaration_length)  # the stream is already decoded, so the declared encoding must not apply
            parser = pyoxigraph.parse(stream, syntax, base_iri=DEFAULT_BASE, lenient=True)  # type: ignore[arg-type]
            yield parser
            prefixes.update(parser.prefixes)
    except (SyntaxError, MemoryError) as error:
        raise _build_syntax_error(file, syntax, error) from None


def parse_text(text: str, syntax: Syntax) -> Iterator[pyoxigraph.Quad]:
    """Parse `text` as `parse_file` parses a file. Iteration raises `SyntaxError` if it is invalid."""
    if syntax == Syntax.RDF_XML:
        text = text[get_declaration_length(text) :]
    return pyoxigraph.parse(text, syntax, base_iri=DEFAULT_BASE, lenient=True)


def _build_syntax_error(file: TextFile, syntax: Syntax, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:300]
    if "remote context" in cause.lower() or "LoadDocumentCallback" in cause:
        return InputError(
            f"{file.name} refers to a remote JSON-LD context, and nothing is fetched. "
            "Paste that context into the file, or export Turtle."
        )
    name = "Turtle" if syntax == Syntax.TRIG else syntax.name
    return InputError(
        f"Expected {name} in {file.name}, but it does not parse: {cause}. Fix it, or export it again as Turtle."
    )


def _check_xml_prolog(file: TextFile, declaration_length: int) -> dict[str, str]:
    """Reject external or oversized entities and a non-RDF root element. Return the root element's prefixes."""
    entity_lengths: dict[str, int] = {}
    prefixes: dict[str, str] = {}

    def check_entity(name: str, _is_parameter: bool, value: str | None, *_identifiers: str | None) -> None:
        if value is None:
            raise InputError(
                f"The entity {name} of {file.name} refers to another file, and nothing is fetched. "
                "Replace it with its text."
            )
        references = re.findall(r"&([^;&]+);", value)
        entity_lengths[name] = len(value) + sum(entity_lengths.get(reference, 0) for reference in references)
        if entity_lengths[name] > MAX_ENTITY_LENGTH:
            raise InputError(
                f"The entity {name} of {file.name} expands to over {MAX_ENTITY_LENGTH:,} characters. Remove it."
            )

    def check_root(name: str, attributes: dict[str, str]) -> None:
        if RDF not in attributes.values():
            raise InputError(
                f"Expected RDF/XML in {file.name}, but its root element <{name[:60]}> does not declare the RDF "
                "namespace. Other kinds of XML are not read: export the vocabulary as SKOS, or as a CSV table."
            )
        for attribute, value in attributes.items():
            if attribute.partition(":")[0] == "xmlns":
                prefixes[attribute.partition(":")[2]] = value
        raise StopIteration

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = check_entity
    parser.StartElementHandler = check_root
    with file.open() as stream, suppress(StopIteration):
        stream.read(declaration_length)
        try:
            for chunk in iter(lambda: stream.read(65_536), ""):
                parser.Parse(chunk)
        except expat.ExpatError as error:
            raise InputError(
                f"Expected RDF/XML in {file.name}, but it does not parse: {error}. Fix it, or export it again."
            ) from None
    return prefixes
