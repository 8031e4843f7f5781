"""Format detection: what is read without options, what is rejected, and that each suggested option works."""

import json
import re
import shlex

import pytest
from vocabulary.sample_files import write_text_file

from hf_lrc import InputError, read_vocabulary
from hf_lrc.curation.term_lists import read_terms_or_vocabulary
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.vocabulary.types import Vocabulary

KITCHEN = ["Kitchen", "Kitchen > Knives", "Kitchen > Pots", "Kitchen > Pots > Woks"]


def list_paths(vocabulary):
    return sorted(map(vocabulary.path, vocabulary.names))


def parse_hints(message):
    """Return the keyword arguments of each hint in an error message."""
    hints = []
    for arguments in re.findall(r", add: (.*)", message):
        options, words = {}, iter(shlex.split(arguments))
        for word in words:
            if word in ("--header", "--no-header"):
                options["header"] = word == "--header"
            else:
                options[word[2:].replace("-", "_")] = next(words)
        hints.append(options)
    return hints


def get_error_message(path, **options):
    with pytest.raises(InputError) as error:
        read_vocabulary(path, **options)
    return str(error.value)


DETECTED_FILES = {
    "spaces.txt": "Kitchen\n  Pots\n    Woks\n  Knives\n",
    "tabs.txt": "Kitchen\n\tPots\t\n\t\tWoks\n\tKnives\n",
    "bullets.md": "# Our shop\n\nThese are the categories.\n\n* Kitchen\n    * Pots\n        * Woks\n    * Knives\n",
    "headings.md": "# Shop\n\n## Kitchen\n\n- Knives\n\n### Pots\n\n1. Woks\n",
    "dashes.txt": "Kitchen:\n- Pots\n-- Woks\n- Knives\n",
    "letters.txt": "I. Kitchen\nA. Pots\n1. Woks\nB. Knives\n",
    "word.txt": "•\tKitchen\no\tPots\n▪\tWoks\no\tKnives\n",
    "em_dashes.txt": "Kitchen\n— Pots\n— — Woks\n— Knives\n",
    "tree.txt": ".\n└── Kitchen\n    ├── Pots\n    │   └── Woks\n    └── Knives\n",
    "markup.md": "- **Kitchen**\n  - [Pots](/pots)\n    - `Woks`\n  - Knives\n",
    "comma_ids.txt": "7,Kitchen\n8,Kitchen > Pots\n9,Kitchen > Pots > Woks\n10,Kitchen > Knives\n",
    "parent_paths.csv": "name,parent\nKitchen,\nPots,Kitchen\nWoks,Kitchen > Pots\nKnives,Kitchen\n",
    "narrower.csv": "term,broader,narrower\nKitchen,,Pots\nPots,Kitchen,Woks\nWoks,Pots,\nKnives,Kitchen,\n",
    "edges.csv": "parent_id,parent_name,child_id,child_name\n1,Kitchen,2,Pots\n2,Pots,3,Woks\n1,Kitchen,4,Knives\n",
    "translations.csv": "id,parent_id,lang,name\n1,,de,Küche\n1,,en,Kitchen\n2,1,en,Pots\n3,2,en,Woks\n4,1,en,Knives\n",
    "numbered.txt": "Contents\n1. Kitchen\n1.1 Pots\n1.1.1 Woks\n1.2 Knives\n",
    "title.txt": "Shop categories\n7 - Kitchen\n8 - Kitchen > Pots\n9 - Kitchen > Pots > Woks\n10 - Kitchen > Knives\n",
    "quoted.txt": 'Kitchen\n"Kitchen > Pots > Woks"\nKitchen > Knives\n',
    "department.csv": "Department,Category,Subcategory\nKitchen,Pots,Woks\nKitchen,Knives,\n",
    "dashes.csv": "level 1,level 2,level 3\nKitchen,Pots,Woks\nKitchen,Knives,-\nKitchen,N/A,N/A\n",
    "padded.csv": "level 1,level 2,level 3\nKitchen,Pots,Woks\nKitchen,Knives,NA\nKitchen,NA,NA\n",
    "nulls.csv": "child,parent\nKitchen,NULL\nPots,Kitchen\nWoks,Pots\nKnives,Kitchen\n",
    "types.csv": "name,type,parent\nKitchen,room,NA\nPots,group,Kitchen\nWoks,item,Pots\nKnives,item,Kitchen\n",
    "code.csv": "id,code,parent code,name\n1,50,,Kitchen\n2,1,50,Pots\n3,2,1,Woks\n4,3,50,Knives\n",
    "any_id.csv": "Ref,Title,Parent\nk,Kitchen,owl:Thing\np,Pots,k\nw,Woks,p\nn,Knives,k\n",
    "locales.csv": "code;parent;label-en_US\nk;;Kitchen\np;k;Pots\nw;p;Woks\nn;k;Knives\n",
    "products.csv": (
        'SKU,Name,Categories\na1,Big wok,"Kitchen > Pots > Woks, Kitchen > Knives"\na2,Pan,Kitchen > Pots\n'
    ),
    "ontology.txt": "[Term]\nid: K:1\nname: Kitchen\n[Term]\nid: K:2\nname: Pots\nis_a: K:1\n"
    "[Term]\nid: K:3\nname: Woks\nis_a: K:2\n[Term]\nid: K:4\nname: Knives\nis_a: K:1\n",
}


@pytest.mark.parametrize("name", DETECTED_FILES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_read_vocabulary_detects_format(name, encoding, newline, tmp_path):
    path = tmp_path / name
    path.write_text(DETECTED_FILES[name], encoding=encoding, newline=newline)
    vocabulary = read_vocabulary(path)
    assert list_paths(vocabulary) == KITCHEN and vocabulary.parse_issues == []


@pytest.mark.parametrize("name", DETECTED_FILES)
def test_read_terms_or_vocabulary_agrees_with_read_vocabulary(name, tmp_path):
    result = read_terms_or_vocabulary(write_text_file(tmp_path / name, DETECTED_FILES[name]), None, ReadOptions())
    assert isinstance(result, Vocabulary) and list_paths(result) == KITCHEN


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("slashes.txt", "Kitchen\nKitchen/Pots\nKitchen/Pots/Woks\nKitchen/Knives\n"),
        ("colons.txt", "Kitchen::Pots::Woks\nKitchen::Knives\n"),
        ("ancestors.csv", "name,path,note\nKitchen,,<i>New</i>\nPots,Kitchen,\nWoks,Kitchen/Pots,\nKnives,Kitchen,\n"),
        ("tree.yaml", "Kitchen:\n  - Pots:\n    - Woks\n  - Knives\n"),
        ("tree_numbers.txt", "Kitchen;K01\nPots;K01.200\nWoks;K01.200.050\nKnives;K01.400\n"),
        ("prefixes.csv", "Code,Title\n31,Kitchen\n311,Pots\n3111,Woks\n312,Knives\n"),
        ("digits.csv", "Code,Title\n05,Kitchen\n05.1,Pots\n05.11,Woks\n05.2,Knives\n"),
        ("ranges.csv", "Code,Title\n44-45,Kitchen\n441,Pots\n4411,Woks\n452,Knives\n"),
        ("tenth_child.csv", "Code,Title\n1,Kitchen\n1.1,Pots\n1.1.1,Woks\n1.10,Knives\n"),
        ("unknown_headers.csv", "Nr,Ober,Bezeichnung\n1,,Kitchen\n2,1,Pots\n3,2,Woks\n4,1,Knives\n"),
        ("no_header.txt", "1,Kitchen,\n2,Pots,1\n3,Woks,2\n4,Knives,1\n"),
        ("descriptions.csv", "Order,Code,Parent,Description\n1,K,,Kitchen\n2,20,K,Pots\n3,25,20,Woks\n4,30,K,Knives\n"),
    ],
)
def test_read_vocabulary_gives_one_hint_that_works(name, text, tmp_path):
    path = write_text_file(tmp_path / name, text)
    message = get_error_message(path)
    (options,) = parse_hints(message)
    assert text.splitlines()[0] in message and list_paths(read_vocabulary(path, **options)) == KITCHEN


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.tsv", "Pots\tKitchen\nWoks\tPots\nKnives\tKitchen\n"),
        ("inverse.tsv", "Kitchen\tPots\nPots\tWoks\nKitchen\tKnives\n"),
        ("levels.csv", "Range,Family,Model\nKitchen,Pots,Woks\nKitchen,Knives,\n"),
        ("leaves.csv", "Kitchen,Pots,Woks\nKitchen,Knives,\n"),
    ],
)
def test_read_vocabulary_lists_hints_for_ambiguous_table(name, text, tmp_path):
    path = write_text_file(tmp_path / name, text)
    results = [list_paths(read_vocabulary(path, **options)) for options in parse_hints(get_error_message(path))]
    assert KITCHEN in results


def test_read_vocabulary_asks_whether_unknown_column_is_a_level(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "Audience,Category,Subcategory\nKids,Hats,Caps\nAdults,Hats,Caps\n")
    with_column, without_column = (read_vocabulary(path, **hint) for hint in parse_hints(get_error_message(path)))
    assert "Adults > Hats > Caps" in list_paths(with_column) and list_paths(without_column) == ["Hats", "Hats > Caps"]
    assert without_column.parse_issues == [] and "'Audience' (2)" in without_column.format_summary()


def test_read_vocabulary_hints_at_synonym_groups_in_csv(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "car,auto,automobile,motorcar\nhat,cap,bonnet\n")
    (options,) = parse_hints(get_error_message(path))
    vocabulary = read_vocabulary(path, **options)
    assert (len(vocabulary.rules), len(vocabulary.links)) == (2, 9)


@pytest.mark.parametrize(
    ("name", "text", "expected_ids"),
    [
        ("a.txt", "pots\nknives, sharp\nwoks\n", ["pots", "knives, sharp", "woks"]),
        ("a.csv", "pots\nwoks\n", ["pots", "woks"]),
        (
            "a.tsv",
            "<http://example.org/1>\tpots\n<http://example.org/2>\twoks\n",
            [f"<http://example.org/{n}>" for n in "12"],
        ),
    ],
)
def test_read_vocabulary_names_flat_term_list(name, text, expected_ids, tmp_path):
    path = write_text_file(tmp_path / name, text)
    message = get_error_message(path)
    (options,) = parse_hints(message)
    assert "flat list of terms" in message and list(read_vocabulary(path, **options).names) == expected_ids


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.owl", "Prefix(:=<http://example.org/>)\nOntology(\nSubClassOf(:A :B)\n)\n", "functional syntax.*robot"),
        ("a.omn", "Prefix: : <http://example.org/>\nClass: A\n", "Manchester syntax.*robot"),
        ("a.owl", '<?xml version="1.0"?>\n<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML.*robot"),
        ("a.json", '{"graphs": [{"nodes": [], "edges": []}]}', "OBO Graphs.*robot"),
        ("a.json", '[{"objectID": "a", "type": "synonym", "synonyms": ["car", "auto"]}]', "Algolia.*jq"),
        ("a.json", '{"synonyms": [{"id": "a", "synonyms": ["car", "auto"]}]}', "Typesense.*jq"),
        ("a.json", '{"synonyms": {"car": ["auto"]}}', "Meilisearch.*jq"),
        ("a.txt", "pots\n  NT woks\n\nwoks\n  BT pots\n", "BT and NT.*SKOS"),
        ("a.json", '{"name": "shop", "children": [{"name": "pots, pans"}]}', "nested JSON tree.*parent id"),
        ("a.json", '[{"name": "shop", "subcategories": [{"name": "pots"}]}]', "nested JSON tree"),
        ("a.sql", "-- dump\nCREATE TABLE IF NOT EXISTS `c` (\n  id int\n);\n", "SQL dump.*parent id"),
        ("a.txt", "INSERT INTO c VALUES (1,0,'pots');\nINSERT INTO c VALUES (2,1,'woks');\n", "SQL dump"),
        ("a.json", '{"filter": {"synonyms": ["car, auto",]}}', "does not parse: Expecting value"),
        ("a.json", '[{"id": 1, "parent_id": 0, "name": {"en": "pots"}}]', "nested record"),
        ("a.csv", "child,parent\nwoks,pots|sale\npots,home\n", "one parent on row 2"),
        ("a.txt", "Dear all,\nthe new list is attached, so please have a look at it.\n", "Cannot determine the format"),
        ("a.html", "<ul>\n<li>pots, pans</li>\n<li>woks, small</li>\n</ul>\n", "Cannot determine the format"),
    ],
)
def test_read_vocabulary_rejects_unsupported_format(name, text, expected, tmp_path):
    with pytest.raises(InputError, match=expected):
        read_vocabulary(write_text_file(tmp_path / name, text))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"stated": "braoder"}, "Did you mean broader"),
        ({"form": "level"}, "one of rdf"),
        ({"stated": "broader", "language": "english"}, "language code"),
        ({"form": "ids", "path_separator": "/"}, "--path-separator"),
    ],
)
def test_read_vocabulary_rejects_invalid_option_value(options, expected, tmp_path):
    with pytest.raises(InputError, match=expected):
        read_vocabulary(write_text_file(tmp_path / "a.csv", "pots,woks\nwoks,pots\n"), **options)


def test_audit_rejects_misspelled_relation(tmp_path, cli):
    path = write_text_file(tmp_path / "a.csv", "pots,woks\nwoks,pots\n")
    exit_codes = [
        cli("audit", path, "--certain-only", "--fail-on", "fault", "--stated", name)[0]
        for name in ("braoder", "broader")
    ]
    assert exit_codes == [2, 1]


def test_read_vocabulary_reads_every_elasticsearch_filter(tmp_path):
    filters = {
        "synonyms": {"type": "synonym", "synonyms": ["car, auto", "hat, cap"]},
        "more": {"synonyms": ["a => b\n1, one"]},
    }
    path = write_text_file(tmp_path / "a.json", json.dumps({"analysis": {"filter": filters}}))
    assert len(read_vocabulary(path).rules) == 4
