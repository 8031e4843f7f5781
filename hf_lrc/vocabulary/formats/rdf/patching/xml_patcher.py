"""Patches RDF/XML."""

import re
from collections import defaultdict
from functools import cached_property, partial

from hf_lrc.vocabulary.formats.rdf.patching.document import (
    DocumentChanges,
    DocumentPatcher,
    PatchError,
    group_by_predicate,
)
from hf_lrc.vocabulary.formats.rdf.patching.iris import list_iri_references
from hf_lrc.vocabulary.formats.rdf.patching.text_patch import (
    TextPatch,
    find_whitespace_start,
    get_indentation,
    get_leading_whitespace,
    has_line_break,
)
from hf_lrc.vocabulary.formats.rdf.patching.xml_parser import (
    Description,
    Occurrence,
    XmlParser,
    list_reification_statements,
    split_attributes,
)
from hf_lrc.vocabulary.formats.rdf.patching.xml_style import Layout, XmlStyle
from hf_lrc.vocabulary.formats.rdf.patching.xml_tree import Element
from hf_lrc.vocabulary.formats.rdf.terms import Literal, Statement, Term

_TRAILING_COMMENT = re.compile(r"[ \t]*<!--(?:(?!-->)[^\r\n])*-->")
_CDATA_OR_COMMENT = re.compile(r"<!\[CDATA\[.*?\]\]>|(<!--.*?-->)", re.DOTALL)
# Indentation in these is part of a literal.
_MULTILINE_LITERAL = re.compile(r"<!\[CDATA\[|parseType=.Literal|<[^/>][^>]*(?<![/-])>\s*[\r\n]\s*</")


class XmlPatcher(DocumentPatcher):
    """A node element inside a property element that is removed or redirected moves to the top level."""

    def __init__(self, text: str, encoding: str) -> None:
        super().__init__(text, encoding)
        self._parser = XmlParser(text)
        self.statements = self._parser.statements
        self._patch = TextPatch(text)
        self._additions: dict[Description, list[Statement]] = defaultdict(list)
        self._reifiers: dict[Statement, str] = {}
        self._descriptions: dict[str, list[Description]] = defaultdict(list)
        for description in self._parser.descriptions:
            if description.is_node_element or description.element.children:
                self._descriptions[description.subject].append(description)

    def apply_changes(self, changes: DocumentChanges) -> str:
        self._changes = changes
        self._style = XmlStyle(self.text, self._parser, self.encoding, changes.new_blank_nodes, self._reifiers)
        subjects = {statement.subject for statement in (*changes.removed, *changes.replaced)}
        changed = [description for description in self._parser.descriptions if description.subject in subjects]
        for description in changed:
            self._track_reifiers(description)
        for (subject, _), statements in changes.added.items():
            if subject not in self._descriptions:
                self._insert_node_element(statements)
                continue
            for predicate, group in group_by_predicate(statements).items():
                self._additions[_choose_description(self._descriptions[subject], predicate)] += group
        for description, statements in self._additions.items():
            self._insert_property_elements(description, statements)
        for description in changed:
            self._patch_description(description)
        return self._patch.render()

    def _track_reifiers(self, description: Description) -> None:
        """Record the `rdf:ID` of each changed statement for the statement that replaces it."""
        for occurrence in description.occurrences:
            if occurrence.reifier:
                implied = list_reification_statements(occurrence.reifier, occurrence.statement)[:3]
                subject, predicate, value = (self._changes.replaced.get(other, other.object) for other in implied)
                self._reifiers[Statement(str(subject), str(predicate), value)] = occurrence.reifier

    def _is_emptied(self, description: Description) -> bool:
        return description not in self._additions and self._changes.removed.issuperset(description.list_statements())

    def _patch_description(self, description: Description) -> None:
        element = description.element
        is_removed = element.parent is self._parser.container and self._is_emptied(description)
        if is_removed and description.list_statements():
            self._remove_element(element, self._list_nested_elements(description))
        for occurrence in description.occurrences:
            if occurrence.statement in self._changes.removed:
                self._remove_occurrence(occurrence)
            elif occurrence.statement in self._changes.replaced:
                self._replace_object(occurrence, self._changes.replaced[occurrence.statement])

    def _remove_occurrence(self, occurrence: Occurrence) -> None:
        if occurrence.attribute:
            span = occurrence.element.find_attribute_span(self.text, occurrence.attribute)
            self._patch.replace(span.start, span.value_end + 1, "")
        else:
            self._remove_element(occurrence.element, self._list_moved_elements(occurrence))
            self._preserve_nested_node(occurrence)

    def _remove_element(self, element: Element, moved_elements: list[Element]) -> None:
        """Remove `element` with its line. The comments inside it stay, except those in `moved_elements`."""
        whitespace = get_leading_whitespace(self.text, element.start)
        comments = "".join(whitespace + comment for comment in self._list_comments(element, moved_elements))
        if not comments and _TRAILING_COMMENT.match(self.text, element.end):
            self._patch.replace(element.start, element.end, "")
        else:
            self._patch.replace(element.start - len(whitespace), element.end, comments)

    def _list_comments(self, element: Element, moved_elements: list[Element]) -> list[str]:
        matches = _CDATA_OR_COMMENT.finditer(self.text, element.start, element.end)
        return [
            match[1]
            for match in matches
            if match[1] and not any(moved.start < match.start() < moved.end for moved in moved_elements)
        ]

    def _list_nested_elements(self, description: Description) -> list[Element]:
        return [element for other in description.occurrences for element in self._list_moved_elements(other)]

    def _list_moved_elements(self, occurrence: Occurrence) -> list[Element]:
        """Return the node elements that move to the top level if the element of `occurrence` is removed."""
        if (node := occurrence.nested_node) is None:
            return []
        return [node.element] if self._is_still_needed(node) else self._list_nested_elements(node)

    def _is_still_needed(self, node: Description) -> bool:
        """Return whether the nested `node` has a statement that stays, and that no top-level element repeats."""
        remaining = [statement for statement in node.list_statements() if statement not in self._changes.removed]
        if node in self._additions or any(occurrence.nested_node for occurrence in node.occurrences) and remaining:
            return True
        return not self._top_level_statements.issuperset(remaining)

    @cached_property
    def _top_level_statements(self) -> set[Statement]:
        statements: set[Statement] = set()
        for description in self._parser.descriptions:
            if description.element.parent is self._parser.container:
                statements.update(description.list_statements())
        return statements

    def _replace_object(self, occurrence: Occurrence, value: Term) -> None:
        element, attribute = occurrence.element, occurrence.attribute
        names = split_attributes(element)[0]
        if attribute is None and occurrence.nested_node is None and not isinstance(value, Literal):
            attribute = names.get("resource")
        if attribute:
            span = element.find_attribute_span(self.text, attribute)
            if isinstance(value, Literal):
                text = self._style.escape_text(value.text, is_attribute=True)
            else:
                text = self._style.format_reference(value, element.scope)
            self._patch.replace(span.value_start, span.value_end, text)
            return
        comments = "".join(self._list_comments(element, self._list_moved_elements(occurrence)))
        if isinstance(value, Literal) and not element.is_empty_tag:
            text = self._style.escape_text(value.text)
            self._patch.replace(element.content_start, element.content_end, text + comments)
            return
        parent = element.parent or element
        statement = occurrence.statement._replace(object=value)
        text = self._style.format_property_element(statement, parent.scope, self._style.get_child_layout(parent))
        self._patch.replace(element.start, element.end, comments + text)
        self._preserve_nested_node(occurrence)

    def _preserve_nested_node(self, occurrence: Occurrence) -> None:
        node = occurrence.nested_node
        if node is None or not self._is_still_needed(node):
            return
        anchor = self._get_top_level_element(node.element)
        whitespace = get_leading_whitespace(self.text, anchor.start)
        if node.is_node_element:
            element = node.element
            self._patch.insert(element.start + 1 + len(element.name), self._format_inherited_attributes(element))
            old_indentation = get_indentation(get_leading_whitespace(self.text, element.start))
            dedent = partial(_change_indentation, old=old_indentation, new=get_indentation(whitespace))
            text = self._patch.extract(element.start, element.end, dedent)
        else:  # property attributes on the property element
            statements = [other for other in node.list_statements() if other not in self._changes.removed]
            statements = [
                other._replace(object=self._changes.replaced.get(other, other.object)) for other in statements
            ]
            text = self._format_top_level_element(statements, anchor, None)
        self._insert_after(anchor, whitespace + text)

    def _format_inherited_attributes(self, element: Element) -> str:
        """Return the attributes that keep the scope of `element` when it moves to the top level."""
        scope, root_scope = element.scope, self._parser.tree.root.scope
        attributes = {}
        for prefix, namespace in scope.namespaces.items():
            if root_scope.namespaces.get(prefix) != namespace:
                attributes[f"xmlns:{prefix}" if prefix else "xmlns"] = namespace
        if scope.base != root_scope.base:
            attributes["xml:base"] = list_iri_references(scope.base, root_scope.base)[0]
        if scope.language != root_scope.language:
            attributes["xml:lang"] = scope.language
        return "".join(
            f' {name}="{self._style.escape_text(value, is_attribute=True)}"'
            for name, value in attributes.items()
            if name not in element.attributes
        )

    def _get_top_level_element(self, element: Element) -> Element:
        while element.parent is not self._parser.container or element.parent is None:
            if element.parent is None:
                raise PatchError("its root is a node element, with no <rdf:RDF> that could hold another resource")
            element = element.parent
        return element

    def _insert_after(self, element: Element, text: str) -> None:
        comment = _TRAILING_COMMENT.match(self.text, element.end) if has_line_break(text[:2]) else None
        self._patch.insert(comment.end() if comment else element.end, text)

    def _insert_node_element(self, statements: list[Statement]) -> None:
        models = self._descriptions.get(self._changes.last_concepts.get("", "")) or self._parser.descriptions[-1:]
        if not models:
            raise PatchError("it has no statement beside which a new one could be written")
        model = max(models, key=lambda description: len(description.occurrences))
        anchor = self._get_top_level_element(model.element)
        text = self._format_top_level_element(statements, anchor, model)
        self._insert_after(anchor, self._get_leading_text(anchor, model.subject, statements[0].subject) + text)

    def _format_top_level_element(self, statements: list[Statement], anchor: Element, model: Description | None) -> str:
        whitespace = get_leading_whitespace(self.text, anchor.start)
        layout = Layout(whitespace, self._style.get_child_layout(anchor).indentation_step)
        return self._style.format_node_element(statements, self._parser.tree.root.scope, layout, model)

    def _get_leading_text(self, anchor: Element, anchor_subject: str, subject: str) -> str:
        """Return the whitespace before `anchor`, and the like of a comment with its IRI, as Protégé writes."""
        start = find_whitespace_start(self.text, anchor.start)
        whitespace, banner = self.text[start : anchor.start], f"<!-- {anchor_subject} -->"
        if not self.text.endswith(banner, 0, start) or "--" in subject or not self.can_encode(subject):
            return whitespace
        return f"{get_leading_whitespace(self.text, start - len(banner))}<!-- {subject} -->{whitespace}"

    def _insert_property_elements(self, description: Description, statements: list[Statement]) -> None:
        element, layout = description.element, self._style.get_child_layout(description.element)
        if not element.children:
            content = self._style.format_children(statements, element.scope, layout)
            if element.is_empty_tag:
                closing_whitespace = layout.whitespace.removesuffix(layout.indentation_step)
                start = find_whitespace_start(self.text, element.end - 2)
                self._patch.replace(start, element.end - 1, f">{content}{closing_whitespace}</{element.name}")
            else:
                self._patch.insert(element.content_start, content)
            return
        anchors = {other.statement.predicate: other.element for other in description.occurrences if not other.attribute}
        for predicate, group in group_by_predicate(statements).items():
            anchor = anchors.get(predicate, element.children[-1])
            self._insert_after(anchor, self._style.format_children(group, element.scope, layout))


def _choose_description(descriptions: list[Description], predicate: str) -> Description:
    """Return the description that has `predicate`, or else the one with the most properties."""
    candidates = [
        description
        for description in descriptions
        if any(occurrence.statement.predicate == predicate for occurrence in description.occurrences)
    ]
    return max(candidates or descriptions, key=lambda description: len(description.occurrences))


def _change_indentation(text: str, old: str, new: str) -> str:
    """Replace the indentation `old` with `new` between the tags of `text`."""
    if _MULTILINE_LITERAL.search(text):
        return text
    return re.sub(rf"(>\s*[\r\n]){old}(?=[ \t]*<)", lambda match: match[1] + new, text)
