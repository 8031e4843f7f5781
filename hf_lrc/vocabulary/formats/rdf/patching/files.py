"""Patches each file of a vocabulary, and verifies the result by parsing it."""

import codecs
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from pyoxigraph import RdfFormat as Syntax

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import TextFile
from hf_lrc.utils.compression import open_bytes
from hf_lrc.vocabulary.formats.base import SPARQL_UPDATE_EXTENSION
from hf_lrc.vocabulary.formats.rdf.editing.changes import GraphDiff
from hf_lrc.vocabulary.formats.rdf.graph import convert_quads
from hf_lrc.vocabulary.formats.rdf.parsing import detect_syntax, parse_text
from hf_lrc.vocabulary.formats.rdf.patching.blank_nodes import compute_signatures, find_difference, rename_nodes
from hf_lrc.vocabulary.formats.rdf.patching.document import DocumentChanges, DocumentPatcher, PatchError
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_patcher import JsonLdPatcher
from hf_lrc.vocabulary.formats.rdf.patching.turtle_patcher import TurtlePatcher
from hf_lrc.vocabulary.formats.rdf.patching.xml_patcher import XmlPatcher
from hf_lrc.vocabulary.formats.rdf.terms import Literal, Statement, convert_iri_to_id, is_new_blank_node

_BYTE_ORDER_MARK = "\ufeff"


def patch_files(files: Sequence[TextFile], statements: Iterable[Statement], diff: GraphDiff) -> list[bytes | None]:
    """Return the uncompressed content of each file after `diff`, or None if it is unchanged.

    Args:
        files: The files, in the order of `Statement.file_index`.
        statements: The distinct statements of all files.
        diff: The changes to make.
    """
    diffs = _split_diff(diff)
    file_statements = defaultdict(list)
    for statement in statements:
        file_statements[statement.file_index].append(statement)
    contents: list[bytes | None] = [None] * len(files)
    for index, file_diff in diffs.items():
        try:
            contents[index] = _patch_file(files[index], index, file_statements[index], file_diff)
        except (PatchError, RecursionError) as error:
            cause = error if isinstance(error, PatchError) else "it is nested too deeply"
            raise InputError(
                f"Cannot patch {files[index].name} and keep the rest of it unchanged: {cause}. Write the edits as "
                f"SPARQL Update instead, with --output changes{SPARQL_UPDATE_EXTENSION}."
            ) from None
    return contents


def _split_diff(diff: GraphDiff) -> dict[int, GraphDiff]:
    diffs: dict[int, GraphDiff] = defaultdict(GraphDiff)
    for statement in diff.removed:
        diffs[statement.file_index].removed.append(statement)
    for statement, value in diff.replaced.items():
        diffs[statement.file_index].replaced[statement] = value
    for statement in diff.added:
        diffs[statement.file_index].added.append(statement)
    for location, concept in diff.last_concepts.items():
        if location.file_index in diffs:
            diffs[location.file_index].last_concepts[location] = concept
    return diffs


def _patch_file(file: TextFile, file_index: int, statements: list[Statement], diff: GraphDiff) -> bytes:
    with open_bytes(file.path) as stream:
        content = stream.read()
    encoding = _get_exact_encoding(file.encoding, content)
    text = content.decode(encoding)
    if text.encode(encoding) != content:
        raise PatchError(f"its bytes change when they are decoded and encoded as {encoding}")
    byte_order_mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    syntax = detect_syntax(file)
    patcher = _create_patcher(text.removeprefix(byte_order_mark), encoding, syntax, file.extension)
    patched_text = patcher.apply_changes(_translate_diff(diff, statements, patcher.statements))
    expected = set(statements).difference(diff.list_deletions()).union(diff.list_insertions())
    _verify_text(patched_text, syntax, file_index, expected)
    try:
        return (byte_order_mark + patched_text).encode(encoding)
    except UnicodeEncodeError as error:
        raise PatchError(f"{encoding} cannot encode {error.object[error.start]!r}") from None


def _get_exact_encoding(encoding: str, content: bytes) -> str:
    """Return a codec that neither adds nor drops a byte-order mark."""
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if content.startswith(codecs.BOM_LE) else "-be")
    return "utf-8" if encoding == "utf-8-sig" else encoding


def _create_patcher(text: str, encoding: str, syntax: Syntax, extension: str) -> DocumentPatcher:
    if syntax == Syntax.RDF_XML:
        return XmlPatcher(text, encoding)
    if syntax == Syntax.JSON_LD:
        return JsonLdPatcher(text, encoding)
    return TurtlePatcher(text, encoding, is_line_based=syntax == Syntax.N_QUADS or extension == ".nt")


def _translate_diff(
    diff: GraphDiff, statements: Collection[Statement], document_statements: Iterable[Statement]
) -> DocumentChanges:
    """Express `diff` in the patcher's statements, whose blank nodes have other names than those of `statements`."""
    distinct_statements = dict.fromkeys(document_statements)
    signatures, document_signatures = compute_signatures(statements), compute_signatures(distinct_statements)
    document_nodes = {signature: str(node) for node, signature in document_signatures.items()}
    node_names = {node: document_nodes.get(signature, signature) for node, signature in signatures.items()}
    removed = {_make_key(rename_nodes(statement, signatures)) for statement in diff.removed}
    replaced = {_make_key(rename_nodes(statement, signatures)): value for statement, value in diff.replaced.items()}
    subjects = {key.subject for key in (*removed, *replaced)}
    changes = DocumentChanges()
    for statement in distinct_statements:
        if document_signatures.get(statement.subject, statement.subject) in subjects:
            key = _make_key(rename_nodes(statement, document_signatures))
            if key in removed:
                changes.removed.add(statement)
            elif key in replaced:
                changes.replaced[statement] = replaced[key]
    for statement in diff.added:
        statement = rename_nodes(statement, node_names)
        if is_new_blank_node(statement.subject):
            changes.new_blank_nodes.setdefault(statement.subject, []).append(statement)
        else:
            changes.added.setdefault((statement.subject, statement.graph), []).append(statement)
    for (graph, _), concept in diff.last_concepts.items():
        changes.last_concepts[node_names.get(graph, graph)] = node_names.get(concept, concept)
    return changes


def _make_key(statement: Statement) -> Statement:
    """Return a key for comparing statements. It ignores the text of typed literals about blank nodes."""
    value = statement.object
    if isinstance(value, Literal) and value.datatype and statement.subject.startswith("_:"):
        return statement._replace(object=Literal("", datatype=value.datatype))
    return statement


def _verify_text(text: str, syntax: Syntax, file_index: int, expected: set[Statement]) -> None:
    try:
        actual = set(convert_quads(parse_text(text, syntax), file_index))
    except SyntaxError as error:
        raise PatchError(f"the patched text would not parse ({str(error)[:200]})") from None
    if difference := find_difference(expected, actual):
        subject = "a blank node" if difference.subject.startswith("_:") else convert_iri_to_id(difference.subject)
        raise PatchError(f"the patcher does not support the way that <{difference.predicate}> is stated for {subject}")
