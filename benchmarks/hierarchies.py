"""The whole hierarchies of `benchmarks.audit` and `benchmarks.place`. No bundled weights were fitted on them."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.error_injection import copy_vocabulary
from benchmarks.unseen import VOCABULARIES
from hf_lrc.data.download import RemoteFile
from hf_lrc.tables.raw_table import ReadKeywords
from hf_lrc.vocabulary.loading import read_vocabulary
from hf_lrc.vocabulary.types import Vocabulary

HIERARCHY_FILES = VOCABULARIES | {
    "EDAM": RemoteFile(
        "edamontology/edamontology/3a6e2ca4f5eba34d189e737808909f3c96270c84/releases/EDAM.obo",
        "4ec890de066f9095c3b6bf6d1c1e7809b820d85dbfab47da660cd6382a7d41d8",
    ),
    "HS": RemoteFile(
        "datasets/harmonized-system/e2f7ace18b0f361498e0f4662c0fb8688e12e15d/data/harmonized-system.csv",
        "e77ee9e1cfd15a42d1fadeb2c0618d10f6b9ed9aec0e5d66826dc7ef9d3126a5",
    ),
    "iDAI": RemoteFile(
        "FelixFrizzy/DH-benchmark/958e664cf9a326e6dae3370b725acc35675a7ee4/arch2_idai-pactols/source.rdf",
        "8c2ad9c04c5c29a098c777ad9950d16389da924a0a2b31c64cce29ccfe0f11c6",
    ),
}
# The development hierarchies chose the design. Score the test hierarchies only to report a finished one.
DEVELOPMENT_NAMES = ("UAT", "EDAM", "IAB products", "IAB content")
TEST_NAMES = ("iDAI", "HS", "NASA")
_LANGUAGES = {"iDAI": "de"}
_READ_OPTIONS: dict[str, ReadKeywords] = {"HS": {"form": "ids", "columns": ["hscode", "parent", "description"]}}


def load_hierarchy(name: str) -> Vocabulary:
    """Read `HIERARCHY_FILES[name]`, and correct its known wrong parents, which would count as false positives."""
    language = _LANGUAGES.get(name, "en")
    vocabulary = read_vocabulary(HIERARCHY_FILES[name].fetch(), language=language, **_READ_OPTIONS.get(name, {}))
    for issue in vocabulary.parse_issues:
        if issue.concept_id and issue.expected_parent_id:
            vocabulary.concepts[issue.concept_id].parents = {issue.expected_parent_id: "broader"}
    return copy_vocabulary(vocabulary.with_language(language))


def add_hierarchy_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `iter_hierarchies` reads."""
    parser.add_argument(
        "--names",
        nargs="*",
        choices=list(HIERARCHY_FILES),
        default=[*DEVELOPMENT_NAMES, *TEST_NAMES],
        help="the built-in hierarchies to score (default: all)",
    )
    parser.add_argument("--more", nargs="+", default=[], type=Path, metavar="FILE", help="more vocabularies")


def iter_hierarchies(arguments: argparse.Namespace) -> Iterator[tuple[str, Vocabulary]]:
    """Yield the name and the vocabulary of each selected hierarchy."""
    for name in arguments.names:
        yield name, load_hierarchy(name)
    for path in arguments.more:
        yield path.name, read_vocabulary(path, stated="broader" if path.suffix == ".tsv" else None)
