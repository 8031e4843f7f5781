"""Describes the rows of each command as `RowView`s."""

from collections.abc import Callable, Mapping, Sequence

from hf_lrc.curation.audit.findings import LABEL_FINDINGS
from hf_lrc.curation.concept_lookup import REMOVE, REVERSE
from hf_lrc.curation.review_page.concept_tree import ConceptTree
from hf_lrc.curation.review_page.row_view import Action, Layout, RowView
from hf_lrc.relations import get_canonical_relation

# The cells of a row as text, by column name.
Cells = Mapping[str, str]

_MOVE = Action("Move to", "parent", (("suggestion", "$reference"),))
_ADD_PARENT = _MOVE._replace(label="Add under")
_CORRECT_LABEL = Action("Change the label to", "text", (("suggestion", "$text"),))
_TRIM_LABELS = Action("Trim the labels", cells=(("suggestion", ""),))
_REVERSE_LINK = Action("Reverse the link", cells=(("suggestion", REVERSE),))
_REMOVE_LINK = Action("Remove the link", cells=(("suggestion", REMOVE),))
_REMOVE_SYNONYM = _REMOVE_LINK._replace(label="Remove the synonym")
_REMOVE_LINE = _REMOVE_LINK._replace(label="Remove the line")
_MERGE = _REMOVE_LINK._replace(label="Merge into", argument="fixed")

_PLACE = Action(
    "Add under", "parent", (("parent", "$label"), ("parent_id", "$id"), ("path", "$path"), ("rank", ""), ("score", ""))
)

_MANUAL_MAPPING_CELLS = (
    *(("object_id", "$id"), ("object_label", "$label"), ("object_path", "$path")),
    *(("mapping_justification", "semapv:ManualMappingCuration"), ("confidence", "")),
)
_MAPPINGS = {
    predicate: Action(label, "concept", (("predicate_id", predicate), *_MANUAL_MAPPING_CELLS))
    for predicate, label in (
        ("skos:exactMatch", "Exact match:"),
        ("skos:closeMatch", "Close match:"),
        ("skos:broadMatch", "Broader concept:"),
        ("skos:narrowMatch", "Narrower concept:"),
        ("skos:relatedMatch", "Related concept:"),
    )
}

_CHANGE_BUILT_PARENT = Action("Move to", "parent", (("parent", "$label"), ("synonym_of", ""), ("score", "")))
_REMOVE_BUILT_PARENT = Action("Move to the top", cells=(("parent", ""), ("synonym_of", ""), ("score", "")))


def describe_audit_row(cells: Cells, trees: Sequence[ConceptTree]) -> RowView:
    """Describe a finding about a hierarchical link, another link, or one or two concepts."""
    view = _describe_audit_link(cells, trees[0]) if cells["stated"] else _describe_audit_concept(cells, trees[0])
    findings = tuple(filter(None, map(str.strip, cells["finding"].split(","))))
    suggestion, actions = cells["suggestion"], view.layout.actions
    action = next((action for action in actions if ("suggestion", suggestion) in action.cells), None)
    if LABEL_FINDINGS.intersection(findings) and cells["stated"] in ("", "synonym"):
        label = cells["target" if cells["stated"] else "source"]
        actions = (_CORRECT_LABEL, *(other for other in actions if other.argument != "parent"))
        if action is None:
            view = view._replace(text=suggestion or label)
        if "padded-label" in findings and suggestion in ("", label):
            action, actions = _TRIM_LABELS, (_TRIM_LABELS, *actions)
        elif suggestion and action is None:
            action = _CORRECT_LABEL
        view = view._replace(layout=view.layout._replace(right_heading=""))
    elif suggestion and action is None:
        action = next((action for action in actions if action.argument == "parent"), None)
        view = view._replace(concept=trees[0].find_reference(suggestion))
    return view._replace(tags=findings, action=action, layout=view.layout._replace(actions=actions))


def _describe_audit_link(cells: Cells, tree: ConceptTree) -> RowView:
    source, target, relation = cells["source"], cells["target"], get_canonical_relation(cells["stated"])
    subject, parent = tree.get_index(cells["source_id"]), tree.get_index(cells["target_id"])
    if relation == "hyponym" and cells["target_id"]:
        source, target, subject, parent = target, source, parent, subject
    if cells["target_id"] or cells["stated"] == "broader":
        layout = Layout((_MOVE, _REVERSE_LINK, _REMOVE_LINK), "Current parent", "Proposed parent")
        return RowView(source, layout, f"under {target}", subject=subject, parent=parent)
    context = f"{cells['stated']}: {target}"
    if tree.vocabulary.rules:
        actions = (_REMOVE_SYNONYM, _REVERSE_LINK) if cells["suggestion"] == REVERSE else (_REMOVE_SYNONYM,)
        rule = tree.find_rule(source, target)
        return RowView(source, Layout(actions, "Rule"), context, subject=tree.find_term(source), parent=rule)
    if subject is None:
        return RowView(source, Layout((_REVERSE_LINK, _REMOVE_LINK)), context)
    return RowView(source, Layout((_REMOVE_SYNONYM,), "Concept"), context, subject=subject)


def _describe_audit_concept(cells: Cells, tree: ConceptTree) -> RowView:
    title = cells["source"] or cells["where"]
    subject, other_concept = tree.get_index(cells["source_id"]), tree.get_index(cells["target_id"])
    is_removable = cells["suggestion"] == REMOVE
    if other_concept is not None and cells["suggestion"] in ("", REMOVE):
        # `apply` does not merge concepts that other files may refer to.
        actions = () if tree.vocabulary.traits.has_global_ids else (_MERGE,)
        layout = Layout(actions, "Concept", "Other concept")
        target = cells["target"]
        return RowView(title, layout, f"and {target}", text=target, subject=subject, concept=other_concept)
    if subject is None:
        return RowView(title, Layout((_REMOVE_LINE,) if is_removable else ()))
    if is_removable:
        return RowView(title, Layout((_REMOVE_LINE,), "Concept"), cells["where"], subject=subject)
    return RowView(title, Layout((_ADD_PARENT,), "Concept", "Proposed parent"), subject=subject)


def describe_place_row(cells: Cells, trees: Sequence[ConceptTree]) -> RowView:
    """Describe a candidate parent of a new term."""
    parent = trees[0].get_index(cells["parent_id"])
    return RowView(
        cells["term"],
        Layout((_PLACE,), right_heading="Proposed parent"),
        tags=(_get_rank_tag(cells["rank"]),),
        action=None if parent is None else _PLACE,
        concept=parent,
        group=cells["term"],
    )


def _get_rank_tag(rank: str) -> str:
    return {"": "no candidate", "1": "first candidate"}.get(rank, "other candidate")


def describe_suggest_row(cells: Cells, trees: Sequence[ConceptTree]) -> RowView:
    """Describe a pair of related terms, either of which may be in a vocabulary."""
    source, target, relation = cells["source"], cells["target"], get_canonical_relation(cells["label"])
    if not target:
        return RowView(source, Layout(), tags=("invalid term",))
    subject = trees[0].find_term(source) if trees else None
    concept = trees[-1].find_term(target) if trees else None
    action = Action(f"{cells['label'].capitalize()}:", "fixed")
    if relation in ("hypernym", "holonym") and concept is not None and trees[-1].has_hierarchy:
        action = Action("Add under", "parent", (("target", "$reference"), ("rank", ""), ("score", "")))
    view = RowView(
        source,
        Layout((action,), "" if subject is None else "Term", "" if concept is None else "Suggestion"),
        tags=(cells["note"] or cells["label"],),
        action=action,
        text=target,
        subject=subject,
        concept=concept,
    )
    if cells.get("example_query"):
        view = view._replace(context=f"in “{cells['example_query']}” (queries: {cells['query_count']})")
    if relation == "synonym":
        view = view._replace(pair=(*sorted((source, target)), cells["note"]))
        if len(trees) == 1 and None not in (subject, concept) and trees[0].vocabulary.names:
            view = view._replace(warning="Both terms are concepts, which apply does not merge.")
    return view


def describe_match_row(cells: Cells, trees: Sequence[ConceptTree]) -> RowView:
    """Describe a mapping from a source concept to a target concept."""
    return RowView(
        cells["subject_label"],
        Layout(tuple(_MAPPINGS.values()), "Source", "Target"),
        tags=(cells["predicate_id"].removeprefix("skos:") or "no mapping",),
        action=_MAPPINGS.get(cells["predicate_id"]),
        subject=trees[0].get_index(cells["subject_id"]),
        concept=trees[1].get_index(cells["object_id"]),
        group=cells["subject_id"],
    )


def describe_build_row(cells: Cells, trees: Sequence[ConceptTree]) -> RowView:
    """Describe the position of a term in a built hierarchy: a synonym, a child or a top concept."""
    tree, term = trees[0], cells["term"]
    if cells["synonym_of"]:
        action = Action("Keep as a synonym of", "fixed")
        layout = Layout((action, _CHANGE_BUILT_PARENT), "Concept", "New parent")
        preferred_term = cells["synonym_of"]
        return RowView(term, layout, tags=("synonym",), action=action, text=preferred_term, parent=tree.find_term(term))
    if not cells["parent"]:
        action = Action("Keep at the top")
        layout = Layout((action, _CHANGE_BUILT_PARENT), "Concept", "New parent")
        return RowView(term, layout, tags=("top concept",), action=action, subject=tree.find_term(term))
    action = Action("Keep under", "fixed")
    actions = (action, _CHANGE_BUILT_PARENT, _REMOVE_BUILT_PARENT)
    return RowView(
        term,
        Layout(actions, "Proposed parent", "New parent", rejection_unlinks=True),
        tags=("link",),
        action=action,
        text=cells["parent"],
        subject=tree.find_term(term),
        parent=tree.find_term(cells["parent"]),
    )


ROW_DESCRIBERS: dict[str, Callable[[Cells, Sequence[ConceptTree]], RowView]] = {
    "audit": describe_audit_row,
    "place": describe_place_row,
    "suggest": describe_suggest_row,
    "match": describe_match_row,
    "build": describe_build_row,
}
