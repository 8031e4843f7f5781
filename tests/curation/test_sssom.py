"""Validates the SSSOM files of `match` and `apply` with the `sssom` package."""

from sssom.constants import SchemaValidationType
from sssom.parsers import parse_sssom_table
from sssom.validators import validate

import hf_lrc
from hf_lrc.curation.match.export import export_mappings
from hf_lrc.curation.match.mappings import Mapping, Namespaces

OTHER = "http://other.example/"


def read_valid_sssom(path):
    """Validate a file with the `sssom` package, and return its mappings with IRIs."""
    # Not strict=True: in sssom 0.4.21 that check is inverted, and rejects every header with only standard keys.
    mapping_set = parse_sssom_table(path)
    checks = [SchemaValidationType.JsonSchema, SchemaValidationType.PrefixMapCompleteness]
    validate(mapping_set, [*checks, SchemaValidationType.StrictCurieFormat], fail_on_error=True)
    expand = mapping_set.converter.expand
    return [(expand(row.subject_id), row.predicate_id, expand(row.object_id)) for row in mapping_set.df.itertuples()]


def test_export_mappings_writes_valid_sssom_for_every_kind_of_id(tmp_path):
    iris = {
        "DOID:162": "http://purl.obolibrary.org/obo/DOID_162",
        "http://a.example/skos/1": "http://a.example/skos/1",
        "http://b.example/skos#1": "http://b.example/skos#1",
        "http://a.example/no/7/": "http://a.example/no/7/",
        "urn:x:1": "urn:x:1",
        "Küche > Töpfe": "https://example.org/source/K%C3%BCche%20%3E%20T%C3%B6pfe",
    }
    mappings = [Mapping(id, '=a "b" #c', "skos:broadMatch", "007", "d", "semapv:CompositeMatching", 0.5) for id in iris]
    path = tmp_path / "mappings.sssom.tsv"
    export_mappings(path, mappings, Namespaces(target=OTHER))
    assert sorted(read_valid_sssom(path)) == sorted((iri, "skos:broadMatch", f"{OTHER}007") for iri in iris.values())
    assert "\t=a" not in path.read_text() and '\t"=a' not in path.read_text()


def test_apply_writes_accepted_mappings_as_valid_sssom(tmp_path):
    row = {"subject_id": "Tools > Axes", "predicate_id": "narrowMatch", "object_id": f"{OTHER}hatchet", "accept": "yes"}
    review = [row, row | {"subject_id": "Tools", "accept": "no"}]
    path = tmp_path / "reviewed.sssom.tsv"
    changes = hf_lrc.apply(["Tools > Axes"], review, path, source_namespace="http://shop.example/")
    assert changes == ["Mapped 'Axes' to 'http://other.example/hatchet' (skos:narrowMatch)"]
    assert read_valid_sssom(path) == [("http://shop.example/Tools%20%3E%20Axes", "skos:narrowMatch", f"{OTHER}hatchet")]
