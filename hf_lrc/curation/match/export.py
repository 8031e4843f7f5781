"""Writes mappings as SSSOM, or as SKOS triples in Turtle."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import xxhash

from hf_lrc.curation.match.mappings import OBO_NAMESPACE, Mapping, Namespaces, expand_ids
from hf_lrc.tables.cells import escape_formula
from hf_lrc.tables.text_file import get_extension
from hf_lrc.utils.atomic_write import PathLike, write_text
from hf_lrc.version import __version__
from hf_lrc.vocabulary.formats.rdf.terms import SKOS, get_namespace

TURTLE_EXTENSION = ".ttl"
_SSSOM_NAME = re.compile(r"(^|\.)sssom\.tsv(\.\w+)?$", re.IGNORECASE)
_BUILT_IN_PREFIXES = {"skos": SKOS, "semapv": "https://w3id.org/semapv/vocab/"}
_RESERVED_PREFIXES = (*_BUILT_IN_PREFIXES, "owl", "rdf", "rdfs", "sssom", "xsd", "linkml")
# The parts of a namespace that do not name its vocabulary.
_GENERIC_SEGMENT = re.compile(r"(?i)https?|urn|www|org|com|net|owl|rdf|ttl|ark|id|ns|concepts?|terms?|resources?")


def is_sssom_path(output: PathLike) -> bool:
    """Return whether `output` is named NAME.sssom.tsv, with or without a compression suffix."""
    return get_extension(output) == ".tsv" and _SSSOM_NAME.search(Path(output).name) is not None


def is_export_path(output: PathLike) -> bool:
    """Return whether `export_mappings` can write `output`."""
    return is_sssom_path(output) or get_extension(output) == TURTLE_EXTENSION


def export_mappings(output: PathLike, mappings: Sequence[Mapping], namespaces: Namespaces) -> None:
    """Write `mappings` to `output`, as SSSOM or as Turtle according to its name."""
    format_mappings = _format_sssom if is_sssom_path(output) else _format_turtle
    write_text(output, format_mappings(expand_ids(mappings, namespaces)))


def _format_turtle(mappings: Sequence[Mapping]) -> str:
    triples = (f"<{mapping.subject_id}> {mapping.predicate_id} <{mapping.object_id}> .\n" for mapping in mappings)
    return f"@prefix skos: <{SKOS}> .\n\n" + "".join(triples)


def _format_sssom(mappings: Sequence[Mapping]) -> str:
    prefixes = _assign_prefixes(iri for mapping in mappings for iri in (mapping.subject_id, mapping.object_id))

    def format_curie(iri: str) -> str:
        namespace = _get_curie_namespace(iri)
        return f"{prefixes[namespace]}:{iri.removeprefix(namespace)}"

    has_confidence = any(mapping.confidence is not None for mapping in mappings)
    columns = [name for name in Mapping._fields if name != "confidence" or has_confidence]
    table = io.StringIO()
    writer = csv.DictWriter(table, columns, extrasaction="ignore", delimiter="\t", lineterminator="\n")
    writer.writeheader()
    for mapping in mappings:
        cells = mapping._replace(
            subject_id=format_curie(mapping.subject_id),
            subject_label=escape_formula(mapping.subject_label),
            object_id=format_curie(mapping.object_id),
            object_label=escape_formula(mapping.object_label),
        )
        writer.writerow(cells._asdict())
    curie_map = {prefix: namespace for namespace, prefix in prefixes.items()} | _BUILT_IN_PREFIXES
    content_hash = xxhash.xxh3_128_hexdigest(repr(mappings).encode())
    # A JSON string is a valid YAML scalar. The quotes also keep a prefix such as "no" from becoming a boolean.
    header_lines = [
        "curie_map:",
        *(
            f'  "{prefix}": {json.dumps(namespace, ensure_ascii=False)}'
            for prefix, namespace in sorted(curie_map.items())
        ),
        f"mapping_set_id: https://w3id.org/sssom/mappings/{content_hash}",
        "license: https://w3id.org/sssom/license/unspecified",
        "mapping_tool: hf_lrc",
        f'mapping_tool_version: "{__version__}"',
    ]
    return "".join(f"#{line}\n" for line in header_lines) + table.getvalue()


def _get_curie_namespace(iri: str) -> str:
    """Return the start of `iri` that a prefix replaces. The remainder is never empty."""
    return get_namespace(iri.rstrip("/#:"))


def _assign_prefixes(iris: Iterable[str]) -> dict[str, str]:
    """Return a distinct prefix for the namespace of each of `iris`: its OBO id space, or its last specific word."""
    prefixes = {}
    counts = Counter(_RESERVED_PREFIXES)
    for namespace in dict.fromkeys(map(_get_curie_namespace, iris)):
        pattern = r"[A-Za-z][A-Za-z0-9]*" if namespace.startswith(OBO_NAMESPACE) else r"\b[A-Za-z][A-Za-z0-9]+"
        segments = [segment for segment in re.findall(pattern, namespace) if not _GENERIC_SEGMENT.fullmatch(segment)]
        name = segments[-1] if segments else "ns"
        counts[name] += 1
        prefixes[namespace] = name if counts[name] == 1 else f"{name}_{counts[name]}"
    return prefixes
