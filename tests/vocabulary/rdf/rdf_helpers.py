"""Reads and edits RDF through `RdfFormat`, and checks each result in independent ways."""

import difflib
import random
import shutil
from pathlib import Path

import pyoxigraph

from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.vocabulary.edits import Edits, Move, apply_edits
from hf_lrc.vocabulary.formats.rdf import RdfFormat
from hf_lrc.vocabulary.formats.rdf.graph import convert_quads
from hf_lrc.vocabulary.formats.rdf.parsing import parse_file
from hf_lrc.vocabulary.formats.rdf.patching.blank_nodes import find_difference
from hf_lrc.vocabulary.formats.rdf.terms import DEFAULT_BASE, STANDARD_PREFIXES
from hf_lrc.vocabulary.source import VocabularySource

EX = "http://example.org/"
PREFIXES = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in {"": EX, **STANDARD_PREFIXES}.items())
XML_NAMESPACES = " ".join(f'xmlns:{prefix}="{STANDARD_PREFIXES[prefix]}"' for prefix in ("rdf", "rdfs", "owl", "skos"))
SPECIAL_TEXTS = ['a "b" \\', "<x> & ]]> 'y'", "caf\u00e9 \U0001f333", "# . ; \\u0022", '"""', "&amp; -->"]


def write_file(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def write_turtle(directory, body, name="vocabulary.ttl"):
    return write_file(directory / name, PREFIXES + body)


def write_xml(directory, body):
    text = f'<rdf:RDF {XML_NAMESPACES} xml:base="{EX}">\n{body}</rdf:RDF>\n'
    return write_file(directory / "vocabulary.rdf", text)


def open_format(path, language="en", **options):
    rdf_format = RdfFormat(VocabularySource(path, ReadOptions(**options)))
    return rdf_format, rdf_format.read().with_language(language)


def read_vocabulary(path, language="en"):
    return open_format(path, language)[1]


def list_links(vocabulary):
    return sorted(f"{link.source} {link.relation} {link.target}" for link in vocabulary.links)


def make_move(child, old_parent, new_parent):
    return Move(EX + child, old_parent and EX + old_parent, new_parent and EX + new_parent)


def make_new_concept(name, parent):
    return Edits(moves=[make_move(name, None, parent)] if parent else [], new_concepts={EX + name: name})


def list_changed_lines(old_text, new_text):
    lines = difflib.unified_diff(old_text.splitlines(), new_text.splitlines(), n=0, lineterm="")
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


def load_store(files):
    store = pyoxigraph.Store()
    for file in files:
        with parse_file(file, {}) as quads:
            store.extend(quads)
    return store


def summarize_concepts(vocabulary):
    return {
        id: (set(vocabulary.concepts[id].parents), {name, *vocabulary.other_labels(id)})
        for id, name in vocabulary.names.items()
    }


def run_edit(path, edits, language="en", checks_sparql=True, **options):
    """Return the edited copy of `path`, after checking that it and the SPARQL Update give the expected vocabulary."""
    rdf_format, vocabulary = open_format(path, language, **options)
    output_path = path.with_name("edited_" + path.name)
    if path.is_dir():
        shutil.copytree(path, output_path, dirs_exist_ok=True)
    for file, content in zip(rdf_format.source.files, rdf_format.edit(vocabulary, edits), strict=True):
        (output_path / file.path.relative_to(path)).write_bytes(content or file.path.read_bytes())
    edited_format, edited = open_format(output_path, language, **options)
    assert summarize_concepts(edited) == summarize_concepts(apply_edits(vocabulary, edits))
    if checks_sparql:
        store = load_store(rdf_format.source.files)
        store.update(rdf_format.export_sparql_update(vocabulary, edits), base_iri=DEFAULT_BASE)
        expected_store = load_store(edited_format.source.files)
        assert find_difference(set(convert_quads(store, 0)), set(convert_quads(expected_store, 0))) is None
    return output_path


def get_edit_diff(path: Path, edits, **options):
    """Return the lines that `edits` remove and add."""
    return list_changed_lines(path.read_text("utf-8"), run_edit(path, edits, **options).read_text("utf-8"))


def sample_edits(vocabulary, generator: random.Random, edit_count):
    """Return random edits of every kind. No two of them change the same link or the same concept's labels."""
    edits, names = Edits(), vocabulary.names
    ids = [id for id in names if not id.startswith("_:")]
    parent_ids = list(ids)
    changed_pairs = set()
    for index, id in enumerate(generator.sample(ids, min(edit_count, len(ids)))):
        concept, other = vocabulary.concepts[id], generator.choice(parent_ids)
        text = f"{generator.choice(SPECIAL_TEXTS)} {index}"
        parents = [parent for parent in concept.parents if parent in names and parent not in concept.defining_parents]
        parent = generator.choice(parents) if parents else None
        kind = generator.choice(["move", "move", "add", "remove", "reverse", "new", "synonym", "drop", "fix", "trim"])
        if kind in ("move", "add", "remove", "reverse"):
            move = Move(id, None if kind == "add" else parent, other if kind in ("move", "add") else None)
            pairs = {frozenset((id, end)) for end in move[1:] if end}
            if not pairs or pairs & changed_pairs or move.new_parent in (id, *concept.parents):
                continue
            changed_pairs |= pairs
            if kind == "reverse":
                edits.reversed_links.append((id, parent))
            else:
                edits.moves.append(move)
        elif kind == "new":
            parent_ids.append(new_id := f"{id}_new")
            edits.new_concepts[new_id] = text
            edits.moves.append(Move(new_id, None, other))
        elif kind == "synonym":
            edits.new_labels.append((id, text))
        elif kind == "drop" and (synonyms := vocabulary.other_labels(id)):
            edits.removed_labels.add((id, generator.choice(synonyms)))
        elif kind == "fix":
            edits.corrected_labels[id, generator.choice([names[id], *vocabulary.other_labels(id)])] = text
        elif kind == "trim":
            edits.trimmed_concepts.add(id)
    return edits
