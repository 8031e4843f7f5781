import json
import re
from pathlib import Path

import pytest
from scipy.stats import ttest_ind

import hf_lrc
from benchmarks.write_results import PAGE_PATHS, update_tables
from hf_lrc import InputError
from hf_lrc.research.records import read_records

RECORD_PATH = Path(__file__).parents[1] / "fixtures" / "format_1" / "run" / "record.json"
PUBLISHED_RUN = {"data": "cogalexv", "model": "FacebookAI/roberta-base"}


def write_record(run_directory, f1=0.5, warmup=0.1, **overrides):
    record = json.loads(RECORD_PATH.read_text()) | {"changes": {}} | overrides
    record["scores"]["f1"] = f1
    record["settings"]["warmup"] = warmup
    run_directory.mkdir(parents=True, exist_ok=True)
    (run_directory / "record.json").write_text(json.dumps(record))


def test_report_separates_runs_with_different_settings(tmp_path):
    for index, warmup in enumerate((0.1, 0.1, 0.2)):
        write_record(tmp_path / str(index), warmup=warmup)
    table = hf_lrc.report(tmp_path)
    assert "tuned, warmup=0.1 | 2 |" in table
    assert "tuned, warmup=0.2 | 1 |" in table


def test_report_shows_means_p_values_and_published_scores(tmp_path):
    scores_by_template = {"TM1": [0.71, 0.72, 0.73], "T1": [0.70, 0.71, 0.73], "T4": [0.04, 0.05, 0.06]}
    for template, scores in scores_by_template.items():
        for index, f1 in enumerate(scores):
            write_record(tmp_path / template / str(index), f1, template=template, **PUBLISHED_RUN)
    table = hf_lrc.report(tmp_path)
    p_value = ttest_ind(scores_by_template["T1"], scores_by_template["TM1"], equal_var=False).pvalue
    assert "| 3 | **0.720 ± 0.010** |  | 0.706 |" in table
    assert f"| 3 | **0.713 ± 0.015** | {p_value:.3f} | 0.704 |" in table
    assert "| 3 | 0.050 ± 0.010 | 0.000 | 0.044 |" in table


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [("markdown", r"&lt;W1&gt; &amp; 5% \| &lt;W2&gt;"), ("latex", r"\& 5\% \textbar{}")],
)
def test_report_escapes_cells(output_format, expected, tmp_path):
    write_record(tmp_path, template="<W1> & 5% | <W2>")
    assert expected in hf_lrc.report(tmp_path, format=output_format)


@pytest.mark.parametrize(("f1", "expected"), [(0.7086, "0.709"), (0.7094, "0.709"), (0.7096, "**0.710**")])
def test_report_summary_compares_with_paper_at_3_decimal_places(f1, expected, tmp_path):
    write_record(tmp_path, f1, **PUBLISHED_RUN)
    assert f"tuned | {expected} |" in hf_lrc.report(tmp_path, summary=True)


def test_report_summary_separates_versions_of_a_dataset(tmp_path):
    write_record(tmp_path / "a", 0.5, data_fingerprint="aaaa", **PUBLISHED_RUN)
    write_record(tmp_path / "b", 0.6, data_fingerprint="bbbb", **PUBLISHED_RUN)
    table = hf_lrc.report(tmp_path, summary=True)
    assert "data=aaaa | 0.500 |" in table
    assert "data=bbbb | 0.600 |" in table


def test_report_summary_rejects_runs_without_published_score():
    with pytest.raises(InputError, match="Omit --summary"):
        hf_lrc.report(RECORD_PATH.parent, summary=True)


def test_report_summary_of_committed_records_is_in_docs(checkout):
    table = hf_lrc.report(checkout / "benchmarks/results/tuned", summary=True).partition("\n\n")[2]
    assert "roberta-base | the paper's best | 0.709 | 0.754 | 0.933 | 0.949 | 0.988 | 0.796 | 0.757 |" in table
    assert table in (checkout / "docs/results.md").read_text(encoding="utf-8")


def test_report_reads_format_1_record():
    assert "closed track" in hf_lrc.report(RECORD_PATH.parent)


def test_report_does_not_overwrite_record(tmp_path):
    record_path = tmp_path / "record.json"
    record_path.write_bytes(RECORD_PATH.read_bytes())
    with pytest.raises(InputError, match=r"record\.json"):
        hf_lrc.report(tmp_path, output=record_path)
    assert list(tmp_path.iterdir()) == [record_path]
    assert record_path.read_bytes() == RECORD_PATH.read_bytes()


@pytest.mark.parametrize(("content", "message"), [('{"format_version": 2}', "Upgrade hf_lrc"), ("{", "is corrupt")])
def test_read_records_rejects_unreadable_record(content, message, tmp_path):
    (tmp_path / "record.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_records(tmp_path)


@pytest.mark.parametrize("relative_path", PAGE_PATHS)
def test_update_tables_reproduces_committed_page(relative_path, checkout):
    page = (checkout / relative_path).read_text(encoding="utf-8")
    page_without_tables = re.sub(r"(?s)(<!-- \w+ \w+ -->).*?(?=<!-- end)", r"\1", page)
    assert page_without_tables != page
    assert update_tables(page_without_tables) == page
