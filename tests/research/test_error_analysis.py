import json
from pathlib import Path

import numpy as np
import pytest
import tiny

import hf_lrc
from hf_lrc import InputError
from hf_lrc.research.features import DatasetMetadata

RUN_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1" / "run"
UNSEEN_ROWS = tiny.make_labeled_rows(tiny.SOURCES[14:])
PAIR = {"source": "run", "target": "race", "gold": "SYN"}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.iterdir()}


def test_analyze_reads_format_1_record(tmp_path):
    assert hf_lrc.analyze(RUN_DIRECTORY, output=tmp_path / "page.html")["pairs"] == 27


def test_analyze_writes_self_contained_page_and_escapes_terms(relate, tmp_path):
    rows = [*UNSEEN_ROWS, ("<script>alert(1)</script>", "animal", "synonym")]
    hf_lrc.analyze(relate, tiny.write_rows(tmp_path / "pairs.tsv", rows), output=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:')


def test_analyze_returns_and_writes_results(relate, tmp_path):
    rows = [*UNSEEN_ROWS, ("tiger", "same", "hypernym")]
    results = hf_lrc.analyze(relate, tiny.write_rows(tmp_path / "pairs.tsv", rows), output=tmp_path / "page.html")
    assert json.loads((tmp_path / "page.json").read_text()) == results
    assert ("tiger", "same") in [(pair["source"], pair["target"]) for pair in results["hardest"]]
    assert np.sum(results["confusion"]["counts"]) == len(rows)
    assert "Domain" not in results["tests"]


def test_analyze_does_not_overwrite_input(relate, tmp_path):
    rows = [{"source": source, "target": target, "label": label} for source, target, label in UNSEEN_ROWS]
    (tmp_path / "page.json").write_text(json.dumps(rows))
    original_files = read_files(tmp_path)
    with pytest.raises(InputError, match=r"would replace .*page\.json"):
        hf_lrc.analyze(relate, tmp_path / "page.json", output=tmp_path / "page.html")
    assert read_files(tmp_path) == original_files


def test_analyze_does_not_overwrite_unrelated_json_file(relate, tmp_path):
    data_path = tiny.write_rows(tmp_path / "pairs.tsv", UNSEEN_ROWS)
    (tmp_path / "notes.json").write_text('{"note": 1}')
    original_files = read_files(tmp_path)
    with pytest.raises(InputError, match=r"would replace .*notes\.json"):
        hf_lrc.analyze(relate, data_path, output=tmp_path / "notes.html")
    assert read_files(tmp_path) == original_files


@pytest.fixture
def metadata():
    word_lines = [
        "JUNK\tFALSE",
        "run\tEVENT_2/2,OBJECT_1/2\t1\trun-v\tVV_60/NN_40\t-\t-",
        "race\tABSTRACT_2/2\t1\trace-n\tNN_99\t-\t-",
        "odd\tX_1/2\t1\tNULL\tNULL\t-\t-",
    ]
    ratings = {"SYN": "4.2", "HYPER": "5", "RANDOM": "n/a"}
    pair_rows = [["run", label, "race", *["-"] * 9, rating, *["-"] * 4] for label, rating in ratings.items()]
    return DatasetMetadata("\n".join(word_lines), "\n".join(map("\t".join, pair_rows)))


@pytest.mark.parametrize(("target", "expected"), [("race", ["noun"]), ("run", ["verb"]), ("odd", [])])
def test_get_part_of_speech_returns_shared_tag(target, expected, metadata):
    assert metadata.get_part_of_speech(PAIR | {"target": target}) == expected


def test_get_domains_requires_two_votes(metadata):
    assert metadata.get_domains(PAIR) == ["abstract", "event"]


@pytest.mark.parametrize(("gold", "expected"), [("SYN", [4.2]), ("RANDOM", [])])
def test_get_prototypicality_returns_rating_of_gold_relation(gold, expected, metadata):
    assert metadata.get_prototypicality(PAIR | {"gold": gold}) == expected
