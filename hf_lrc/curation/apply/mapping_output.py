"""Writes reviewed mappings: on their own, or into a copy of the source vocabulary."""

from collections.abc import Sequence

from hf_lrc.curation.match.export import is_export_path, is_sssom_path
from hf_lrc.curation.match.inputs import MatchInput
from hf_lrc.curation.match.mappings import Mapping, find_iri, get_predicate_iri
from hf_lrc.errors import InputError
from hf_lrc.utils.atomic_write import PathLike
from hf_lrc.vocabulary.edits import Edits, MappingLink
from hf_lrc.vocabulary.formats.base import VocabularyFormat


def select_edited_format(source: MatchInput, output: PathLike) -> VocabularyFormat | None:
    """Return the source's format if `output` is a copy of the source, or None if it holds only the mappings.

    Raises:
        InputError: If the source cannot hold mappings, and `output` is neither SSSOM nor Turtle.
    """
    traits = source.vocabulary.traits
    if traits.has_mappings and not is_sssom_path(output):
        return source.vocabulary_format
    if not is_export_path(output):
        raise InputError(
            f"Mappings can be added only to RDF, but the source is {traits.description}, so expected an output named "
            f"NAME.sssom.tsv or NAME.ttl, but got {output}."
        )
    return None


def plan_mapping_edits(mappings: Sequence[Mapping], target_namespace: str | None) -> Edits:
    """Return the edits that add `mappings` to the source. Raise `InputError` if an object has no IRI."""
    edits = Edits()
    for mapping in mappings:
        object_iri = find_iri(mapping.object_id, target_namespace)
        if object_iri is None:
            raise InputError(
                f"Expected the object of a mapping in RDF to be an IRI, but got {mapping.object_id!r:.80}. Give the "
                "IRI that precedes the target's ids with --target-namespace."
            )
        edits.new_mappings.append(MappingLink(mapping.subject_id, get_predicate_iri(mapping.predicate_id), object_iri))
    return edits
