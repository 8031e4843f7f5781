"""Formats that are recognized but not read, with the conversion for each."""

import re
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.readers import TABLE_FORMATS
from hf_lrc.vocabulary.source import VocabularySource


class _UnsupportedFormat(NamedTuple):
    """`pattern` matches the start of a file. `conversion` names the file as FILE."""

    name: str
    pattern: str
    conversion: str


_ROBOT = "Convert it with ROBOT: robot convert --input FILE --output vocabulary.ttl"
_FLAT_TABLE = "Export it as a table, with an id, a parent id and a name in each row"
_JQ = "Convert it to Solr rules: jq -r '{}' FILE > synonyms.txt"
_JQ_ONE_WAY = (
    'if (.{0} // "") == "" then (.synonyms | join(", ")) else "\\(.{0}) => \\([.{0}] + .synonyms | join(", "))" end'
)

_FORMATS = (
    _UnsupportedFormat("OWL functional syntax", r"(?m)^\s*(Prefix\(\w*:\s*=|Ontology\(\s*(<|$))", _ROBOT),
    _UnsupportedFormat("OWL Manchester syntax", r"(?m)^(Prefix: \w*: <|Ontology: <)", _ROBOT),
    _UnsupportedFormat("OWL/XML", r"\A\s*(<[?!][^<>]*(\[[^\]]*\]\s*)?>\s*)*<(\w+:)?Ontology\s", _ROBOT),
    _UnsupportedFormat("OBO Graphs JSON", r'\A\s*\{[^\[]*"graphs"\s*:\s*\[', _ROBOT),
    _UnsupportedFormat(
        "an Algolia synonyms export",
        r'(?is)\A\s*\[(?=.*"objectID")(?=.*"type"\s*:\s*"(oneway)?synonym")',
        _JQ.format(".[] | select(.synonyms) | " + _JQ_ONE_WAY.format("input")),
    ),
    _UnsupportedFormat(
        "a Typesense synonyms export",
        r'\A\s*\{\s*"synonyms"\s*:\s*\[\s*\{[^{}]*"synonyms"\s*:\s*\[',
        _JQ.format(".synonyms[] | " + _JQ_ONE_WAY.format("root")),
    ),
    _UnsupportedFormat(
        "Meilisearch settings",
        r'\A\s*\{(?s:(?!.*"(type|filter)"\s*:).*)"synonyms"\s*:\s*\{\s*"(?!synonyms")[^"]+"\s*:\s*\[',
        _JQ.format('.synonyms | to_entries[] | "\\(.key) => \\([.key] + .value | join(", "))"'),
    ),
    _UnsupportedFormat(
        "a nested JSON tree",
        r'(?is)\A\s*(?!.*"@(context|graph|id)")[\[{].*"(children(_data)?|sub_?categories)"\s*:\s*\[\s*\{',
        _FLAT_TABLE,
    ),
    _UnsupportedFormat("an SQL dump", r"(?m)^(CREATE TABLE|INSERT INTO) \S+ ?(\(|VALUES|NOT EXISTS)", _FLAT_TABLE),
    _UnsupportedFormat(
        "a thesaurus report with BT and NT lines",
        r"(?m)^[ \t]*(BT|NT)\d?[:\t ][^\n]*\n(?:[^\n]*\n){0,50}?[ \t]*(BT|NT|UF|RT)\d?[:\t ]",
        "Export it as SKOS, or as a table with the columns `term` and `parent`",
    ),
)


def check_format_is_supported(source: VocabularySource) -> None:
    """Raise `InputError` if `source` has a known format that no reader handles."""
    if not source.files or source.is_directory or TABLE_FORMATS.get(source.extension) in ("workbook", "parquet", "csv"):
        return
    start = source.file.first_bytes.decode(source.file.encoding, "ignore").lstrip("\ufeff")
    for unsupported in _FORMATS:
        if re.search(unsupported.pattern, start):
            conversion = unsupported.conversion.replace("FILE", source.name)
            raise InputError(f"{source.name} is {unsupported.name}, which is not supported. {conversion}")
