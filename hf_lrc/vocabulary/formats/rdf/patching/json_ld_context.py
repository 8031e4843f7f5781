"""The part of JSON-LD context processing that is needed to expand keys and values. Contexts are inline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hf_lrc.vocabulary.formats.rdf.patching.iris import resolve_iri
from hf_lrc.vocabulary.formats.rdf.terms import DEFAULT_BASE, is_absolute_iri


class TermDefinition(NamedTuple):
    """How a key is expanded.

    Attributes:
        iri: A property IRI or a keyword. None if the key is ignored.
        value_type: `@id`, `@vocab`, `@json` or a datatype IRI.
        language: None if the term uses the default language.
        scoped_contexts: The term's `@context`, as a list.
    """

    iri: str | None
    value_type: str = ""
    language: str | None = None
    containers: tuple[str, ...] = ()
    is_reverse: bool = False
    scoped_contexts: tuple[object, ...] = ()


@dataclass(eq=False)
class Context:
    """An active context. `previous` is the one that nested node objects revert to, if this one does not propagate."""

    terms: dict[str, TermDefinition] = field(default_factory=dict)
    base: str = DEFAULT_BASE
    vocabulary: str | None = None
    language: str = ""
    previous: "Context | None" = None

    def extend(self, local_context: object, propagates: bool = True) -> "Context":
        """Return the result of applying the value of an `@context` key."""
        context = replace(self, terms=dict(self.terms))
        for entries in local_context if isinstance(local_context, list | tuple) else [local_context]:
            if isinstance(entries, dict):
                propagates = entries.get("@propagate", propagates)
                context.add_entries(entries)
            else:
                context = Context()
        if not propagates:
            context.previous = self.previous or self
        return context

    def add_entries(self, entries: Mapping[str, object]) -> None:
        if isinstance(base := entries.get("@base"), str):
            self.base = resolve_iri(base, self.base)
        if "@vocab" in entries:
            vocabulary = entries["@vocab"]
            self.vocabulary = self.expand_iri(vocabulary, uses_vocabulary=True) if isinstance(vocabulary, str) else None
        if "@language" in entries:
            self.language = str(entries["@language"] or "")
        pending = {term: value for term, value in entries.items() if not term.startswith("@")}
        while pending:
            self._define_term(next(iter(pending)), pending)

    def _define_term(self, term: str, pending: dict[str, object]) -> None:
        """Define `term`, after the terms in `pending` that it depends on."""
        value = pending.pop(term)
        entries: dict = value if isinstance(value, dict) else {"@id": value}
        target, value_type = entries.get("@reverse", entries.get("@id", term)), entries.get("@type", "")
        for reference in filter(None, (target, value_type)):
            for dependency in (reference, reference.partition(":")[0]):
                if dependency in pending:
                    self._define_term(dependency, pending)
        self.terms.pop(term, None)
        containers = entries.get("@container") or []
        self.terms[term] = TermDefinition(
            self.get_definition(target).iri if target else None,
            self.expand_iri(value_type, uses_vocabulary=True) if value_type else "",
            (entries["@language"] or "") if "@language" in entries else None,
            (containers,) if isinstance(containers, str) else tuple(containers),
            "@reverse" in entries,
            _list_contexts(entries["@context"]) if "@context" in entries else (),
        )

    def get_definition(self, key: str) -> TermDefinition:
        if key in self.terms:
            return self.terms[key]
        if ":" not in key and self.vocabulary is None:  # pyoxigraph's lenient mode keeps it as the predicate
            return TermDefinition(key)
        return TermDefinition(self.expand_iri(key, uses_vocabulary=True))

    def expand_iri(self, text: str, uses_vocabulary: bool = False) -> str:
        if text.startswith("@"):
            return text
        if uses_vocabulary and text in self.terms:
            return self.terms[text].iri or ""
        prefix, colon, suffix = text.partition(":")
        if colon and prefix != "_" and not suffix.startswith("//") and prefix in self.terms:
            return (self.terms[prefix].iri or "") + suffix
        if text.startswith("_:") or is_absolute_iri(text):
            return text
        if uses_vocabulary and self.vocabulary is not None:
            return self.vocabulary + text
        return resolve_iri(text, self.base)

    def get_keyword_alias(self, keyword: str) -> str:
        return next((term for term, definition in self.terms.items() if definition.iri == keyword), keyword)

    def get_language(self, definition: TermDefinition) -> str:
        """Return the language of a plain string under a key that has `definition`."""
        return self.language if definition.language is None else definition.language


def _list_contexts(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, list) else (value,)
