"""Tests of `ReviewOutput` and of the command on the page, without a browser."""

import html
import re

import pytest
from pyarrow import parquet

import hf_lrc
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput
from hf_lrc.curation.review_page.api import MAX_PAGE_ITEMS
from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions

ROW = {"term": "Saws", "rank": 1, "parent": "Tools", "parent_id": "Tools", "score": 0.5, "accept": ""}


def write_output(output, overwrite=False, **input_fields):
    reviewed_input = ReviewedInput(hf_lrc.read_vocabulary(["Tools > Hammers"]), **input_fields)
    ReviewOutput("place", output, overwrite).write_rows(list(ROW), [ROW], [reviewed_input])


def test_review_output_writes_a_typed_table(tmp_path):
    write_output(tmp_path / "review.parquet")
    assert parquet.read_table(tmp_path / "review.parquet").to_pylist() == [ROW]


def test_review_output_replaces_only_its_own_unchanged_page(tmp_path):
    path = tmp_path / "review.HTML"
    write_output(path)
    write_output(path)
    path.write_text("edited")
    with pytest.raises(InputError, match="--overwrite"):
        write_output(path)
    assert path.read_text() == "edited"
    write_output(path, overwrite=True)
    assert path.read_text(encoding="utf-8").startswith("<!doctype html>")


def test_review_output_rejects_unknown_extensions_inputs_and_oversized_pages(tmp_path):
    with pytest.raises(InputError, match=r"\.xlsx, \.html, \.ttl, but got"):
        ReviewOutput("build", tmp_path / "review.pdf", False, other_extensions=[".ttl"])
    input_path = tmp_path / "terms.html"
    input_path.write_text("saws")
    with pytest.raises(InputError, match="is the input"):
        ReviewOutput("build", input_path, True, reads=[input_path])
    ReviewOutput("build", tmp_path / "review.csv", False).check_row_count(MAX_PAGE_ITEMS + 1)
    with pytest.raises(InputError, match="limited to 300,000 rows"):
        ReviewOutput("build", tmp_path / "review.html", False).check_row_count(MAX_PAGE_ITEMS + 1)


@pytest.mark.parametrize(
    ("input_fields", "expected_command"),
    [
        ({"source": ["Tools > Hammers"]}, "VOCABULARY review-decisions.csv --output NEW_VOCABULARY"),
        (
            {"source": "-<my> shop.csv", "options": ReadOptions(columns=[2, "name"], header=False), "language": "de"},
            "'./-<my> shop.csv' review-decisions.csv --columns=2,name --no-header --language=de "
            "--output 'new--<my> shop.csv'",
        ),
    ],
)
def test_review_output_shows_the_apply_command_with_the_read_options(tmp_path, input_fields, expected_command):
    write_output(tmp_path / "review.html", **input_fields)
    page = (tmp_path / "review.html").read_text(encoding="utf-8")
    command = re.search('<code id="command">([^<]*)</code>', page)[1]
    assert html.unescape(command) == f"hf-lrc apply {expected_command}"
