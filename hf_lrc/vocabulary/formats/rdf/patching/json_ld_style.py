"""Chooses the keys and the value forms of new JSON-LD statements from a document's context and usage."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from hf_lrc.vocabulary.formats.rdf.patching.document import PatchError, get_blank_node_label
from hf_lrc.vocabulary.formats.rdf.patching.iris import IriSpellings, list_iri_references
from hf_lrc.vocabulary.formats.rdf.patching.json_editor import NewValue
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_context import Context, TermDefinition
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_parser import JsonLdParser
from hf_lrc.vocabulary.formats.rdf.terms import RDF_TYPE, Literal, Statement, is_blank_node

_SUPPORTED_CONTAINERS = {"@set", "@language"}


class JsonLdStyle:
    """Statistics of the document's keys, and the formatting that follows them.

    Attributes:
        embedding_predicates: The predicates under which the document embeds the descriptions of named resources.
    """

    def __init__(self, parser: JsonLdParser) -> None:
        self.embedding_predicates: set[str] = set()
        self._spellings = IriSpellings(parser.spellings)
        self._key_counts: Mapping[str, Counter[str]] = defaultdict(Counter)
        self._scalar_keys: set[str] = set()
        self._string_keys: set[str] = set()
        self._language_spellings: dict[str, str] = {}
        self._id_keys = Counter(node.id_node.key for node in parser.nodes if node.id_node)
        self._keys: dict[tuple[Context, str, Literal | None], str] = {}
        for node in parser.nodes:
            for statement, member, value, _, _, embedded_node, is_reverse in node.occurrences:
                key = member.key or ""
                if is_reverse:
                    continue
                self._key_counts[statement.predicate][key] += 1
                if member.kind != "array":
                    self._scalar_keys.add(key)
                if value.kind == "string":
                    self._string_keys.add(key)
                if embedded_node and not is_blank_node(embedded_node.subject):
                    self.embedding_predicates.add(statement.predicate)
                if isinstance(statement.object, Literal) and "-" in (language := statement.object.language):
                    texts = (other.key or "" if other is value else other.text for other in (value, *value.children))
                    self._language_spellings.update((language, text) for text in texts if text.lower() == language)
        self._used_keys = {key for counts in self._key_counts.values() for key in counts}

    def uses_array(self, key: str, context: Context) -> bool:
        """Return whether a single value under `key` is written as an array."""
        if key in self._used_keys:
            return key not in self._scalar_keys
        return "@set" in context.get_definition(key).containers or not self._scalar_keys

    def get_language_spelling(self, language: str) -> str:
        return self._language_spellings.get(language, language)

    def get_id_key(self, context: Context) -> str:
        keys = (key for key, _ in self._id_keys.most_common() if key and context.get_definition(key).iri == "@id")
        return next(keys, context.get_keyword_alias("@id"))

    def choose_key(self, statement: Statement, context: Context) -> str:
        """Return the key for `statement`, preferring those that the document uses and that suit its object."""
        value = statement.object
        literal = value._replace(text="") if isinstance(value, Literal) else None
        cache_key = (context, statement.predicate, literal)
        if cache_key not in self._keys:
            keys = [key for key in self._iter_keys(statement.predicate, context) if self._is_usable(key, *cache_key)]
            if not keys:
                raise PatchError(f"its context has no usable key for {statement.predicate}")
            # A term that is specific to another language works with a value object, but would mislead.
            self._keys[cache_key] = min(keys, key=lambda key: _has_other_language(context.get_definition(key), literal))
        return self._keys[cache_key]

    def _iter_keys(self, predicate: str, context: Context) -> Iterator[str]:
        yield from (key for key, _ in self._key_counts[predicate].most_common())
        if predicate == RDF_TYPE:
            yield context.get_keyword_alias("@type")
        yield from (term for term, definition in context.terms.items() if definition.iri == predicate)
        if context.vocabulary and predicate.startswith(context.vocabulary):
            yield predicate.removeprefix(context.vocabulary)
        yield from _iter_compact_iris(predicate, context)
        yield predicate

    def _is_usable(self, key: str, context: Context, predicate: str, literal: Literal | None) -> bool:
        definition = context.get_definition(key)
        if definition.iri == "@type":
            return predicate == RDF_TYPE
        if definition.iri != predicate or definition.is_reverse or definition.value_type == "@json":
            return False
        if "@language" in definition.containers and not (literal and literal.language):
            return False
        return _SUPPORTED_CONTAINERS.issuperset(definition.containers)

    def format_value(self, statement: Statement, key: str, definition: TermDefinition, context: Context) -> NewValue:
        """Return the object of `statement` as a value under `key`. It is not a new blank node."""
        value = statement.object
        allows_string = key in self._string_keys or key not in self._used_keys and bool(self._string_keys - {"@type"})
        if not isinstance(value, Literal):
            if definition.iri == "@type" or (definition.value_type in ("@id", "@vocab") and allows_string):
                return self.format_reference(value, context, definition.value_type != "@id")
            return {self.get_id_key(context): self.format_reference(value, context)}
        is_plain = not definition.value_type and not value.datatype
        if is_plain and allows_string and context.get_language(definition).lower() == value.language:
            return value.text
        members: dict[str, NewValue] = {}
        if value.language:
            members[context.get_keyword_alias("@language")] = self.get_language_spelling(value.language)
        elif value.datatype:
            members[context.get_keyword_alias("@type")] = self.format_reference(value.datatype, context, True)
        return {**members, context.get_keyword_alias("@value"): value.text}

    def format_reference(self, node: str, context: Context, uses_vocabulary: bool = False) -> str:
        if is_blank_node(node):
            return "_:" + get_blank_node_label(node)
        spellings, references = self._spellings.iter_candidates(node), list_iri_references(node, context.base)
        for text in (*spellings, *_iter_compact_iris(node, context), *references):
            if context.expand_iri(text, uses_vocabulary) == node:
                return text
        raise PatchError(f"its context gives no way to write the IRI {node}")


def _iter_compact_iris(iri: str, context: Context) -> Iterator[str]:
    for term, definition in context.terms.items():
        namespace = definition.iri
        if namespace and namespace[-1] in "/#:" and iri.startswith(namespace) and ":" not in term:
            yield f"{term}:{iri.removeprefix(namespace)}"


def _has_other_language(definition: TermDefinition, literal: Literal | None) -> bool:
    return literal is not None and definition.language is not None and definition.language.lower() != literal.language
