"""Random hierarchies, serialized in record format by code that is independent of the package."""

import csv
import gzip
import io
import json

import openpyxl
import pandas
import rdflib
from hypothesis import assume
from hypothesis import strategies as st
from rdflib.namespace import OWL, RDF, RDFS, SKOS

from hf_lrc.vocabulary.loading import read_vocabulary

NAMES = [
    *("dog", "Ice Cream", "Rakes, Hoes & Forks", 'the "best" oil', "l'eau", "Größe", "日本酒", "C++", "a;b", "50% off"),
    *("null", "NA", "true", "=1+1", "back\\slash", "Mercury (planet)", "x | y", "No. 5", "wow!", "{curly}", "<b"),
]
BASE = "http://example.org/v/"
XL = rdflib.Namespace("http://www.w3.org/2008/05/skos-xl#")
DEPTH = 8


@st.composite
def draw_trees(draw):
    """Each name's parent, or None. A parent comes before its children, and the first concept has two."""
    names = draw(st.lists(st.sampled_from(NAMES), min_size=4, max_size=DEPTH, unique=True))
    assume(names[0] not in ("null", "NA"))  # in a table of pairs, these mark a missing parent unless they have a row
    tree = {names[0]: None, names[1]: names[0], names[2]: names[0], names[3]: names[1]}
    for name in names[4:]:
        tree[name] = draw(st.sampled_from(list(tree)))
    return tree


def get_tree_path(tree, name):
    return [*get_tree_path(tree, tree[name]), name] if name else []


def assign_ids(tree):
    return {name: 100 + index for index, name in enumerate(tree)}


def read_tree(path, **options):
    vocabulary = read_vocabulary(path, **options)
    names = vocabulary.names
    assert len(set(names.values())) == len(names)
    return {
        names[id]: " + ".join(sorted(map(names.get, parent))) or None
        for id, parent in vocabulary.hierarchy.parents.items()
    }


def build_graph(tree, style):
    graph, nodes = rdflib.Graph(), {name: rdflib.URIRef(f"{BASE}{id}") for name, id in assign_ids(tree).items()}
    for name, parent in tree.items():
        node, text = nodes[name], rdflib.Literal(name, lang="en")
        graph.add((node, RDF.type, OWL.Class if style == "owl" else SKOS.Concept))
        graph.add((node, SKOS.editorialNote, rdflib.Literal(f"about\n{name}")))
        if style == "xl":
            graph.add((node, XL.prefLabel, node + "-label"))
            graph.add((node + "-label", XL.literalForm, text))
        else:
            graph.add((node, RDFS.label if style == "owl" else SKOS.prefLabel, text))
        if parent and style != "narrower":
            graph.add((node, RDFS.subClassOf if style == "owl" else SKOS.broader, nodes[parent]))
        if parent and style in ("narrower", "both"):
            graph.add((nodes[parent], SKOS.narrower, node))
    return graph


def make_rdf_writer(style, syntax):
    return lambda tree: build_graph(tree, style).serialize(format=syntax, encoding="utf-8")


def write_obo(tree):
    ids, text = assign_ids(tree), "format-version: 1.2\n"
    for name, parent in tree.items():
        escaped = "".join("\\" + character if character in "\\!{" else character for character in name)
        text += f"\n[Term]\nid: X:{ids[name]}\nname: {escaped}\nxref: Y:1\n"
        text += f"is_a: X:{ids[parent]}\n" if parent else ""
    return (text + "\n[Typedef]\nid: part_of\nname: part of\n").encode()


def make_path_list_writer(with_ids):
    def serialize(tree):
        id_prefixes = {name: f"{id} - " * with_ids for name, id in assign_ids(tree).items()}
        lines = [id_prefixes[name] + " > ".join(get_tree_path(tree, name)) for name in tree]
        return "\r\n".join(["# Our categories", "", *lines]).encode()

    return serialize


def make_outline_writer(indent, marker=""):
    def write_outline(tree):
        paths = sorted(get_tree_path(tree, name) for name in tree)
        return "".join(f"{indent * (len(path) - 1)}{marker}{path[-1]}\n" for path in paths).encode()

    return write_outline


def assign_codes(tree):
    codes = {}
    for name, parent in tree.items():
        number = 1 + sum(tree[other] == parent for other in codes)
        codes[name] = f"{codes[parent]}.{number}" if parent else str(number)
    return codes


def write_numbered_outline(tree):
    codes = assign_codes(tree)
    return "".join(f"{codes[name]} {name}\n" for name in sorted(tree, key=codes.get)).encode()


def make_level_rows(tree, indented=False):
    rows = [[f"Level {depth + 1}" for depth in range(DEPTH + 1)] + ["Owner"]]
    for path in sorted(get_tree_path(tree, name) for name in tree):
        cells = [""] * (len(path) - 1) + path[-1:] if indented else path
        rows.append(cells + [""] * (DEPTH + 1 - len(path)) + ["Kim"])
    return rows


def make_id_rows(tree):
    ids = assign_ids(tree)
    return [
        ["id", "name", "parent_id", "owner"],
        *([ids[name], name, ids.get(parent), "Kim"] for name, parent in tree.items()),
    ]


def make_tier_rows(tree):
    tiers = [[f"Tier {depth + 1}" for depth in range(DEPTH + 1)]]
    tiers += [(get_tree_path(tree, name) + [""] * DEPTH)[: DEPTH + 1] for name in tree]
    return [row + tier_cells for row, tier_cells in zip(make_id_rows(tree), tiers, strict=True)]


def make_named_parent_rows(tree):
    return [["id", "name", "parent"], *([id, name, tree[name]] for name, id in assign_ids(tree).items())]


def make_path_rows(tree):
    return [["id", "path"], *([id, " > ".join(get_tree_path(tree, name))] for name, id in assign_ids(tree).items())]


def make_pair_rows(tree):
    return [["child", "parent", "owner"], *([name, parent, "Kim"] for name, parent in tree.items() if parent)]


def make_delimited_writer(rows, delimiter=",", encoding="utf-8", **dialect):
    def serialize(tree):
        text = io.StringIO()
        escaped_rows = ([f"'{cell}" if str(cell).startswith("=") else cell for cell in row] for row in rows(tree))
        csv.writer(text, delimiter=delimiter, **dialect).writerows(escaped_rows)
        return text.getvalue().encode(encoding)

    return serialize


def make_workbook_writer(rows):
    def serialize(tree):
        workbook, saved = openpyxl.Workbook(), io.BytesIO()
        for row in rows(tree):
            workbook.active.append(row)
        for row in workbook.active.iter_rows():
            for cell in row:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        workbook.save(saved)
        return saved.getvalue()

    return serialize


def make_records(tree):
    names, *rows = make_id_rows(tree)
    return [dict(zip(names, row, strict=True)) for row in rows]


SAMPLE_WRITERS = {
    "skos.ttl": make_rdf_writer("broader", "turtle"),
    "both_ways.rdf": make_rdf_writer("both", "xml"),
    "narrower.nt": make_rdf_writer("narrower", "nt"),
    "skos.n3": make_rdf_writer("broader", "n3"),
    "skos.jsonld": make_rdf_writer("broader", "json-ld"),
    "xl.ttl.gz": lambda tree: gzip.compress(make_rdf_writer("xl", "turtle")(tree)),
    "classes.owl": make_rdf_writer("owl", "pretty-xml"),
    "terms.obo": write_obo,
    "paths.txt": make_path_list_writer(False),
    "paths_with_ids.txt": make_path_list_writer(True),
    "outline.txt": make_outline_writer("\t"),
    "outline.md": make_outline_writer("  ", "- "),
    "outline_numbered.txt": write_numbered_outline,
    "paths.csv": make_delimited_writer(make_path_rows),
    "levels.csv": make_delimited_writer(make_level_rows, ";", "utf-8-sig"),
    "staircase.tsv": make_delimited_writer(lambda tree: make_level_rows(tree, True), "\t", lineterminator="\n"),
    "staircase.xlsx": make_workbook_writer(lambda tree: make_level_rows(tree, True)),
    "ids.csv": make_delimited_writer(make_id_rows),
    "quoted_ids.csv": make_delimited_writer(make_id_rows, quoting=csv.QUOTE_ALL),
    "ids.txt": make_delimited_writer(make_id_rows, "\t", "utf-16"),
    "ids.xlsx": make_workbook_writer(make_id_rows),
    "ids.json": lambda tree: json.dumps(make_records(tree), indent=2).encode(),
    "ids.jsonl": lambda tree: "".join(json.dumps(record) + "\n" for record in make_records(tree)).encode(),
    "ids.parquet": lambda tree: pandas.DataFrame(make_records(tree)).to_parquet(),
    "tiers.tsv": make_delimited_writer(make_tier_rows, "\t"),
    "named_parents.csv": make_delimited_writer(make_named_parent_rows),
    "pairs.csv": make_delimited_writer(make_pair_rows),
    "pairs.xlsx": make_workbook_writer(make_pair_rows),
}


def write_sample(file_name, tree, directory):
    (directory / file_name).write_bytes(SAMPLE_WRITERS[file_name](tree))
    return directory / file_name


def write_turtle(path, body):
    prefixes = {"": BASE, "s": SKOS, "rdfs": RDFS, "owl": OWL, "iso": "http://purl.org/iso25964/skos-thes#"}
    prefix_lines = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items())
    return write_text_file(path, prefix_lines + body)


def write_text_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path
