"""Template rendering that model cards, dataset cards and the ONNX README share."""

from collections.abc import Sequence

import jinja2

from hf_lrc.relations import format_relation
from hf_lrc.utils.escaping import escape_markdown


def render_template(template_name: str, /, **variables: object) -> str:
    """Render a Jinja template of this package. Templates can use the filter `escape_markdown`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hf_lrc.hub", "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["escape_markdown"] = escape_markdown
    return environment.get_template(template_name).render(**variables)


def describe_labels(labels: Sequence[str], canonical_relations: Sequence[str | None]) -> list[tuple[str, str]]:
    """Return each label with a sentence that defines it, such as "SOURCE is a kind of TARGET"."""
    return [
        (label, format_relation(("SOURCE", "TARGET"), label, relation))
        for label, relation in zip(labels, canonical_relations, strict=True)
    ]
