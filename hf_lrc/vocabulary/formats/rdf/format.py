"""The RDF vocabulary format."""

from collections.abc import Iterable
from functools import cached_property

from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.formats.rdf.editing.planning import plan_graph_diff
from hf_lrc.vocabulary.formats.rdf.graph import StatementGraph, load_statements
from hf_lrc.vocabulary.formats.rdf.identifiers import collect_used_ids, parse_concept_id, select_native_ids
from hf_lrc.vocabulary.formats.rdf.parsing import has_json_ld_evidence, has_rdf_evidence
from hf_lrc.vocabulary.formats.rdf.patching.files import patch_files
from hf_lrc.vocabulary.formats.rdf.reader import read_rdf
from hf_lrc.vocabulary.formats.rdf.sparql import format_sparql_update
from hf_lrc.vocabulary.source import RDF_EXTENSIONS, VocabularySource
from hf_lrc.vocabulary.types import Vocabulary


class RdfFormat(VocabularyFormat):
    """SKOS or OWL in one RDF file, or in a directory of them."""

    name = "rdf"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if source.is_directory or source.extension in RDF_EXTENSIONS:
            return True
        if source.extension == ".json":
            return has_json_ld_evidence(source.file.read_head())
        return source.is_plain_text and has_rdf_evidence(source.file.read_head())

    def read(self) -> Vocabulary:
        files = self.source.files or [self.source.file]  # `file` raises the error for a table in memory
        vocabulary, self._profile = read_rdf(files)
        self._concept_ids = vocabulary.concepts.keys()
        return vocabulary

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        diff = plan_graph_diff(self._graph, vocabulary, self._profile, edits)
        return patch_files(self.source.files, self._graph.statements, diff)

    def export_sparql_update(self, vocabulary: Vocabulary, edits: Edits) -> str:
        return format_sparql_update(self._graph, plan_graph_diff(self._graph, vocabulary, self._profile, edits))

    def list_used_ids(self, vocabulary: Vocabulary) -> set[str]:
        return collect_used_ids(self._graph.statements)

    def list_native_ids(self, vocabulary: Vocabulary) -> Iterable[str]:
        return select_native_ids(vocabulary, self._profile.ontology_ids)

    def parse_id(self, text: str) -> str:
        return parse_concept_id(text, self._concept_ids, self._profile.prefixes)

    @cached_property
    def _graph(self) -> StatementGraph:
        return StatementGraph(load_statements(self.source.files), self._profile.roles)
