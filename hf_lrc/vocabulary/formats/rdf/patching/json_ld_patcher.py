"""Patches JSON-LD."""

from collections import defaultdict

from hf_lrc.utils.json_spans import JsonNode
from hf_lrc.vocabulary.formats.rdf.patching.document import (
    DocumentChanges,
    DocumentPatcher,
    PatchError,
    group_by_predicate,
)
from hf_lrc.vocabulary.formats.rdf.patching.json_editor import JsonEditor, MovedValue, NewValue
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_context import Context
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_parser import JsonLdParser, NodeObject, Occurrence
from hf_lrc.vocabulary.formats.rdf.patching.json_ld_style import JsonLdStyle
from hf_lrc.vocabulary.formats.rdf.terms import RDF_TYPE, Literal, Statement, Term

# A resource in a graph: `(subject, graph)`.
_ResourceKey = tuple[str, str]
# What holds statements: an existing node object, or the one that is to be written for a new resource.
_Holder = NodeObject | _ResourceKey
_Occurrences = list[tuple[NodeObject, Occurrence]]


class JsonLdPatcher(DocumentPatcher):
    """An embedded node object that loses its position moves to its new parent, or else to the top level."""

    def __init__(self, text: str, encoding: str) -> None:
        super().__init__(text, encoding)
        self._parser = JsonLdParser(text)
        self.statements = self._parser.statements
        self._style = JsonLdStyle(self._parser)
        self._editor = JsonEditor(text, self._parser.root, self.newline, self.can_encode)
        self._nodes: dict[_ResourceKey, list[NodeObject]] = defaultdict(list)
        for node in self._parser.nodes:
            self._nodes[node.subject, node.graph].append(node)
            self._editor.retain(node.json)
        self._additions: dict[_Holder, list[Statement]] = defaultdict(list)
        self._unplaced: dict[_ResourceKey, list[_Holder]] = defaultdict(list)
        self._new_owners: dict[_Holder, _Holder | None] = {}
        self._content_flags: dict[NodeObject, bool] = {}
        self._included_values: list[NewValue] = []

    def apply_changes(self, changes: DocumentChanges) -> str:
        self._changes = changes
        removals, replacements = self._find_changed_occurrences()
        self._removed_values = {id(occurrence.value) for _, occurrence in removals}
        for key, statements in changes.added.items():
            self._assign_additions(key, statements)
        for _, occurrence in (*removals, *replacements):
            self._detach_embedded_node(occurrence)
        for node, occurrence in replacements:
            self._replace_object(node, occurrence, changes.replaced[occurrence.statement])
        for holder, statements in self._additions.items():
            if isinstance(holder, NodeObject):
                self._add_statements(holder, statements)
        for node, occurrence in removals:
            self._editor.remove(occurrence.value)
            if node.owner is None and node.json is not self._parser.root and not self._has_content(node):
                self._editor.remove(node.json)
        while self._unplaced:
            for holder in self._unplaced.pop(next(iter(self._unplaced))):
                self._add_to_top_level(holder)
        if self._included_values:
            self._merge_members(self._parser.root, {"@included": self._included_values}, None)
        return self._editor.render()

    def _find_changed_occurrences(self) -> tuple[_Occurrences, _Occurrences]:
        """Return the occurrences to remove and those to replace in place, each with its node object."""
        changes = self._changes
        removals, replacements = [], []
        for node in self._parser.nodes:
            for occurrence in node.occurrences:
                statement = occurrence.statement
                if statement in changes.replaced and not occurrence.is_reverse:
                    replacements.append((node, occurrence))
                elif statement in changes.replaced:
                    removals.append((node, occurrence))
                    added = changes.added.setdefault((statement.subject, statement.graph), [])
                    added.append(statement._replace(object=changes.replaced[statement]))
                elif statement in changes.removed:
                    removals.append((node, occurrence))
        return removals, replacements

    def _assign_additions(self, key: _ResourceKey, statements: list[Statement]) -> None:
        if key not in self._nodes:
            self._additions[key] = statements
            self._unplaced[key].append(key)
            return
        for predicate, group in group_by_predicate(statements).items():
            nodes = self._nodes[key]
            candidates = [
                node for node in nodes if any(predicate == other.statement.predicate for other in node.occurrences)
            ]
            self._additions[max(candidates or nodes, key=lambda node: len(node.occurrences))] += group

    def _has_content(self, node: NodeObject) -> bool:
        """Return whether `node` still has a member other than its id, including members that are not RDF."""
        if node not in self._content_flags:
            known_members = {id(node.id_node), *(id(occurrence.member) for occurrence in node.occurrences)}
            self._content_flags[node] = (
                node in self._additions
                or any(id(occurrence.value) not in self._removed_values for occurrence in node.occurrences)
                or any(id(member) not in known_members and member.key != "@context" for member in node.json.children)
            )
        return self._content_flags[node]

    def _detach_embedded_node(self, occurrence: Occurrence) -> None:
        if (node := occurrence.embedded_node) and self._has_content(node):
            self._unplaced[node.subject, node.graph].append(node)
            self._new_owners[node] = None

    def _replace_object(self, node: NodeObject, occurrence: Occurrence, value: Term) -> None:
        statement, key = occurrence.statement._replace(object=value), occurrence.member.key or ""
        if occurrence.text_node is None or (not isinstance(value, Literal) and (value, node.graph) in self._unplaced):
            self._editor.replace(occurrence.value, self._format_value(node, statement, key, node.context))
        elif isinstance(value, Literal):
            self._editor.replace(occurrence.text_node, value.text)
        else:
            uses_vocabulary = occurrence.value.kind == "string" and node.context.get_definition(key).value_type != "@id"
            reference = self._style.format_reference(value, occurrence.context, uses_vocabulary)
            self._editor.replace(occurrence.text_node, reference)

    def _add_statements(self, node: NodeObject, statements: list[Statement]) -> None:
        self._merge_members(node.json, self._format_members(node, statements, node.context), node.context)

    def _merge_members(self, container: JsonNode, members: dict[str, NewValue], context: Context | None) -> None:
        """Add `members` to an object. `context` is None inside a language map."""
        for key, value in members.items():
            if (member := container.get_member(key)) is None:
                self._editor.add_members(container, {key: value})
            elif context and "@language" in context.get_definition(key).containers and isinstance(value, dict):
                self._merge_members(member, value, None)
            else:
                if member.text == "null" and member.kind == "literal":
                    self._editor.remove(member)
                self._editor.append_items(member, value if isinstance(value, list) else [value])

    def _format_members(self, holder: _Holder, statements: list[Statement], context: Context) -> dict[str, NewValue]:
        values: dict[str, list[NewValue]] = defaultdict(list)
        language_maps: dict[str, dict[str, list[NewValue]]] = defaultdict(lambda: defaultdict(list))
        for statement in statements:
            key, value = self._style.choose_key(statement, context), statement.object
            items = values[key]
            if isinstance(value, Literal) and "@language" in context.get_definition(key).containers:
                language_maps[key][self._style.get_language_spelling(value.language)].append(value.text)
            else:
                items.append(self._format_value(holder, statement, key, context))
        members: dict[str, NewValue] = {}
        for key, items in values.items():
            if key in language_maps:
                is_set = "@set" in context.get_definition(key).containers
                members[key] = {tag: _pack_items(texts, is_set) for tag, texts in language_maps[key].items()}
            else:
                members[key] = _pack_items(items, self._style.uses_array(key, context))
        return members

    def _format_value(self, holder: _Holder, statement: Statement, key: str, context: Context) -> NewValue:
        value_context = self._parser.get_scoped_context(context, key)
        node_context = value_context.previous or value_context
        value = statement.object
        if value in self._changes.new_blank_nodes:
            return self._format_members(holder, self._changes.new_blank_nodes[value], node_context)
        if not isinstance(value, Literal) and statement.predicate in self._style.embedding_predicates:
            resource = (value, statement.graph)
            for candidate in self._unplaced.get(resource, ()):
                if self._can_embed(candidate, holder, node_context):
                    self._unplaced[resource].remove(candidate)
                    self._new_owners[candidate] = holder
                    return self._format_holder(candidate, node_context)
        return self._style.format_value(statement, key, context.get_definition(key), value_context)

    def _can_embed(self, candidate: _Holder, holder: _Holder, context: Context) -> bool:
        """Return whether `candidate` keeps its meaning inside `holder`, and does not contain it."""
        if isinstance(candidate, NodeObject) and candidate.outer_context is not context:
            return False
        ancestor: _Holder | None = holder
        while ancestor is not None and ancestor != candidate:
            ancestor = self._new_owners.get(ancestor, ancestor.owner if isinstance(ancestor, NodeObject) else None)
        return ancestor is None

    def _format_holder(self, holder: _Holder, context: Context) -> NewValue:
        if isinstance(holder, NodeObject):
            return MovedValue(holder.json)
        subject, graph = holder
        model = self._find_model(graph)
        order = [RDF_TYPE, *(occurrence.statement.predicate for occurrence in model.occurrences)]
        groups = group_by_predicate(self._additions[holder], order).values()
        members = self._format_members(holder, [statement for group in groups for statement in group], context)
        return {self._style.get_id_key(context): self._style.format_reference(subject, context), **members}

    def _find_model(self, graph: str) -> NodeObject:
        """Return the node object that a new one in `graph` imitates."""
        if nodes := self._nodes.get((self._changes.last_concepts.get(graph, ""), graph)):
            return max(nodes, key=lambda node: len(node.occurrences))
        for node in reversed(self._parser.nodes):
            if node.graph == graph and node.occurrences:
                return node
        raise PatchError("it has no statement beside which a new one could be written")

    def _add_to_top_level(self, holder: _Holder) -> None:
        anchor = holder if isinstance(holder, NodeObject) else self._find_model(holder[1])
        while anchor.owner is not None:
            anchor = anchor.owner
        parent = self._editor.get_parent(anchor.json)
        if parent is None:  # the document is a single node object
            self._included_values.append(self._format_holder(holder, anchor.context.previous or anchor.context))
            return
        value = self._format_holder(holder, anchor.context.previous or anchor.context)
        if local_context := anchor.json.get_member("@context"):  # each top-level node may have its own
            self._copy_context(holder, value, local_context)
        self._editor.append_items(parent if parent.kind == "array" else anchor.json, [value])

    def _copy_context(self, holder: _Holder, value: NewValue, local_context: JsonNode) -> None:
        if isinstance(value, dict):
            members = dict(value)
            value.clear()
            value.update({"@context": MovedValue(local_context), **members})
        elif isinstance(holder, NodeObject) and holder.json.get_member("@context") is None:
            self._editor.add_members(holder.json, {"@context": MovedValue(local_context)})


def _pack_items(items: list[NewValue], uses_array: bool) -> NewValue:
    return items if uses_array or len(items) > 1 else items[0]
