"""Recognizes the role of a column by its header."""

import re
from collections.abc import Sequence

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import format_cell
from hf_lrc.utils.option_names import format_option

ColumnRoles = dict[str, int]
Columns = str | Sequence[str | int] | None

ROLES = ("source", "target", "label", "grade")
# Header names are normalized, separated by spaces, and listed by descending priority.
_CHILD_HEADERS = (
    "child childterm childname childlabel childconcept term concept preflabel preferredlabel preferredterm narrower "
    "narrowerterm hyponym subclass name category categoryname unterbegriff begriff terme término termine termo"
)
_PARENT_HEADERS = (
    "parent parentterm parentname parentlabel parentconcept parentcategory broader broaderterm broaderconcept bt "
    "hypernym superclass oberbegriff termegénérique términogeneral"
)
_NUMBERED_HEADER_STEMS = ("word", "term", "w", "concept", "text", "sentence")
_PAIR_HEADERS = [
    *((f"source{suffix}", f"target{suffix}") for suffix in ("", "term", "word")),
    *((stem + first, stem + second) for stem in _NUMBERED_HEADER_STEMS for first, second in ("12", "ab")),
    *((child, parent) for child in _CHILD_HEADERS.split() for parent in _PARENT_HEADERS.split()),
    ("text", "textpair"),
    ("src", "tgt"),
    ("x", "y"),
]
# These headers could also be the first pair of a file without a header.
_AMBIGUOUS_HEADERS = [("head", "tail"), ("left", "right"), ("first", "second"), ("subject", "object"), ("from", "to")]
_HEADERS_BY_ROLE = {
    "label": "label relation rel relationtype relationship gold goldlabel stated class type",
    "grade": "grade",
    "pos": "pos partofspeech",
    "id": (
        "id uniqueid conceptid termid categoryid childid nodeid classid identifier uri iri concepturi code notation key"
    ),
    "parent": (
        "parentid broaderid parentcode parenturi broaderuri parentcategoryid categoryparentid parentkey parents "
        + _PARENT_HEADERS
    ),
    "name": _CHILD_HEADERS + " label title word",
    "definition": "definition description scopenote gloss",
    "synonyms": "synonyms synonym altlabel altlabels alternativelabels aliases usedfor uf",
    "retired": "retired retireddate deprecated obsolete isobsolete",
    "path": "path fullpath categorypath categories parentpath breadcrumb breadcrumbs hierarchy",
    "language": "language lang locale languagecode langcode",
}
_LEVEL_HEADER = re.compile(r"(?:level|tier|lvl|l|cat|category|categorylevel|ebene|niveau|nivel|livello)(\d{1,2})(\D*)")
_LANGUAGE_HEADER = re.compile(r"(.+?)\s*(?:[(\[]|[@_:-])([a-z]{2}(?:[-_][A-Za-z]{2,4})?)[)\]]?\s*")
_HEADER_WORDS = {
    "id",
    "source",
    "target",
    "word1",
    "word2",
    "term1",
    "term2",
    "word",
    "term",
    "concept",
    "label",
    "relation",
}
_MAX_HEADER_LENGTH = 100


def normalize_column_name(name: object) -> str:
    """Return `name` in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", format_cell(name)[:_MAX_HEADER_LENGTH].lower())


def parse_columns_option(columns: Columns) -> list[str]:
    """Return the names or numbers in the `columns` option. Raise `InputError` if one is empty or repeated."""
    if columns is None:
        return []
    names = [str(name).strip() for name in (columns.split(",") if isinstance(columns, str) else columns)]
    if not all(names) or len(set(names)) < len(names):
        raise InputError(
            f"Expected {format_option('--columns')} SOURCE,TARGET[,LABEL[,GRADE]] as names or numbers, but got "
            f"{columns!r}."
        )
    return names


def get_column_indices(columns: Columns, names: Sequence[object]) -> list[int] | None:
    """Return the 0-based indices that `columns` selects, or None if it has a name that is not in `names`."""
    headers = [normalize_column_name(name) for name in names]
    indices = []
    for name in parse_columns_option(columns):
        if name.isdecimal():
            indices.append(int(name) - 1)
        elif normalize_column_name(name) in headers:
            indices.append(headers.index(normalize_column_name(name)))
        else:
            return None
    return indices


def find_column(role: str, names: Sequence[object], excluded_indices: Sequence[int] = ()) -> int | None:
    """Return the index of the column whose header has the highest priority for `role`."""
    headers = ["" if index in excluded_indices else normalize_column_name(name) for index, name in enumerate(names)]
    return next((headers.index(header) for header in _HEADERS_BY_ROLE[role].split() if header in headers), None)


def has_role(name: str, role: str) -> bool:
    """Return whether `name` is a known header for `role`."""
    return normalize_column_name(name) in _HEADERS_BY_ROLE[role].split()


def find_language_columns(role: str, names: Sequence[str]) -> dict[int, str]:
    """Map each column of `role` to its language tag: "" for a plain header, and `de` for `Name (de)`."""
    untagged_index = find_column(role, names)
    tags = {} if untagged_index is None else {untagged_index: ""}
    for index, name in enumerate(names):
        match = _LANGUAGE_HEADER.fullmatch(name[:_MAX_HEADER_LENGTH])
        if match and has_role(match[1], role) and match[2] != "id":
            tags[index] = match[2].replace("_", "-")
    return tags


def find_level_columns(names: Sequence[object]) -> list[int]:
    """Return the columns `Level 1`, `Level 2`, ... or `Department`, `Category`, `Subcategory`, from the top down."""
    numbered_columns: dict[int, tuple[int, int]] = {}
    category_columns: dict[int, int] = {}
    for index, header in enumerate(map(normalize_column_name, names)):
        if match := _LEVEL_HEADER.fullmatch(header):
            # `Level 1 name` has priority over `Level 1`, and that over `Level 1 code`.
            rank = 0 if match[2].endswith(("name", "label", "title")) else 2 if match[2] else 1
            depth = int(match[1])
            numbered_columns[depth] = min(numbered_columns.get(depth, (rank, index)), (rank, index))
        elif re.fullmatch(r"(main|(sub)*)category", header):
            category_columns.setdefault(header.count("sub"), index)
        elif header in ("department", "division"):
            category_columns.setdefault(-1, index)
    indices = [index for _, (_, index) in sorted(numbered_columns.items())]
    if len(indices) < 2:
        indices = [index for _, index in sorted(category_columns.items())] + indices
    return indices if len(indices) > 1 else []


def find_pair_columns(names: Sequence[object]) -> tuple[int, int] | None:
    """Return the indices of the source and the target column, if the header has a known pair of names."""
    indices = {normalize_column_name(name): index for index, name in reversed(list(enumerate(names)))}
    for source_header, target_header in _PAIR_HEADERS + _AMBIGUOUS_HEADERS:
        if source_header in indices and target_header in indices:
            return indices[source_header], indices[target_header]
    return None


def is_header(cells: Sequence[object], columns: Columns = None) -> bool:
    """Return whether `cells` hold the names in `columns`, or the known headers of some kind of table."""
    if not all(name.isdecimal() for name in parse_columns_option(columns)):
        return get_column_indices(columns, cells) is not None
    if find_pair_columns(cells) or find_level_columns(cells):
        return True
    roles = {role for role in _HEADERS_BY_ROLE if find_column(role, cells) is not None}
    return len(roles & {"id", "parent", "path", "name"}) + bool(roles & {"definition", "synonyms"}) > 1


def is_ambiguous_header(cells: Sequence[object]) -> bool:
    """Return whether `cells` are a known header that could also be a pair of terms, such as `head, tail`."""
    return tuple(filter(None, map(normalize_column_name, cells))) in _AMBIGUOUS_HEADERS


def has_header_word(cells: Sequence[object]) -> bool:
    return any(normalize_column_name(cell) in _HEADER_WORDS for cell in cells)
