"""Resolves IRI references, and spells new IRIs as a document spells similar ones."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

import pyoxigraph

from hf_lrc.vocabulary.formats.rdf.terms import DEFAULT_BASE, convert_iri_to_id, get_local_name, is_absolute_iri


def resolve_iri(reference: str, base: str) -> str:
    """Resolve `reference` as pyoxigraph does when it parses a document."""
    if is_absolute_iri(reference):
        return reference
    if reference.startswith("#"):
        return base.partition("#")[0] + reference
    return _resolve_relative_iri(reference, base)


@lru_cache(maxsize=65_536)
def _resolve_relative_iri(reference: str, base: str) -> str:
    escaped = "".join(f"\\u{ord(character):04X}" if character in "<>\\" else character for character in reference)
    text = f"@base <{base}> . <a:s> <a:p> <{escaped}> ."
    try:
        quad = next(pyoxigraph.parse(text, pyoxigraph.RdfFormat.TURTLE, lenient=True))
    except SyntaxError:
        return reference
    return quad.object.value if isinstance(quad.object, pyoxigraph.NamedNode) else reference


def list_iri_references(iri: str, base: str) -> list[str]:
    """Return the references that may stand for `iri`. One that the file had as relative stays relative."""
    if not iri.startswith("file:///") or not base.startswith("file:///"):
        return [iri]
    references = [iri.removeprefix(base[: base.rfind("/") + 1]), convert_iri_to_id(iri), iri.removeprefix("file://")]
    if not iri.startswith(DEFAULT_BASE):
        references.insert(0, "../" + iri.removeprefix("file:///"))
    return [reference for reference in (*references, iri) if resolve_iri(reference, base) == iri]


class IriSpellings:
    """Proposes spellings of an IRI. The caller checks which of them are valid in the scope at hand."""

    def __init__(self, spellings: Mapping[str, str], suffix: str = "") -> None:
        """`spellings` has the source text of each IRI. `suffix` is a closing delimiter that some of them have."""
        self._spellings, self._suffix = spellings, suffix

    def iter_candidates(self, iri: str) -> Iterator[str]:
        """Yield the document's spelling of `iri`, then one like that of another IRI in its namespace."""
        if iri in self._spellings:
            yield self._spellings[iri]
        local_name = get_local_name(iri)
        if template := self._templates.get(iri.removesuffix(local_name)):
            yield template[0] + local_name + template[1]

    @cached_property
    def _templates(self) -> dict[str, tuple[str, str]]:
        templates = {}
        for iri, spelling in self._spellings.items():
            local_name = get_local_name(iri)
            suffix = self._suffix if spelling.endswith(self._suffix) else ""
            if local_name and spelling.endswith(local_name + suffix):
                templates[iri.removesuffix(local_name)] = (spelling.removesuffix(local_name + suffix), suffix)
        return templates
