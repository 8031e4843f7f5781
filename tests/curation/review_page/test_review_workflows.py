"""Each command's page in Chromium: from the command, through decisions and the download, to the expected file."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect
from review_browser import read_csv_records

import hf_lrc

PATHS = [f"object > {noun} > {modifier} {noun}" for noun in ("chair", "table") for modifier in ("glass", "stone")]


@pytest.fixture
def run_review(cli, open_page, encoders, model_dir):
    """A function that runs a command with the tiny models, and opens its page."""

    def run_command(*arguments):
        models = "--encoder", encoders["bert"], "--model", model_dir, "--language", "en"
        exit_code, _, stderr = cli(*arguments, *models, "--output", "review.html")
        assert exit_code == 0, stderr
        return open_page("review.html")

    return run_command


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def list_paths(path):
    vocabulary = hf_lrc.read_vocabulary(path)
    return sorted(map(vocabulary.path, vocabulary.names))


def test_audit_page_corrects_a_table(run_review, cli):
    lines = ["id,parent,name", "1,,object", "2,1,chair", "3,9,glass chair", "4,1,table", "5,1,cafÃ© table", "6,2,door"]
    page = run_review("audit", write_lines("shop.csv", lines))
    page.select_row("missing-parent")
    page.choose_concept("chair")
    page.select_row("garbled-label")
    page.tab.get_by_label("Corrected label").fill("café tables")
    page.press_keys("Enter", "a")
    page.tab.get_by_label("Finding").select_option("")
    page.select_row("door under chair")
    page.choose_concept("object")
    assert page.run_shown_command(cli).read_text(encoding="utf-8").splitlines() == [
        *lines[:3],
        *("3,2,glass chair", "4,1,table", "5,1,café tables", "6,1,door"),
    ]


def test_audit_page_corrects_a_thesaurus_in_the_reviewed_language(cli, open_page):
    lines = [
        "@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .",
        ':thing a s:Concept ; s:prefLabel "thing"@en, "Ding"@de .',
        ':chair a s:Concept ; s:prefLabel "chair"@en, "Stuhl "@de ; s:broader :thing .',
        ':stool a s:Concept ; s:prefLabel "stool"@en, "Hocker"@de ; s:broader :stool .',
    ]
    options = "--certain-only", "--language", "de", "--output", "review.html"
    assert cli("audit", write_lines("thesaurus.ttl", lines), *options)[0] == 0
    page = open_page("review.html")
    page.select_row("own-parent")
    page.choose_concept("stuhl")
    page.select_row("Trim the labels")
    page.press_keys("a")
    expected_lines = [line.replace("Stuhl ", "Stuhl").replace("broader :stool", "broader :chair") for line in lines]
    assert page.run_shown_command(cli).read_text().splitlines() == expected_lines


def test_audit_page_corrects_synonym_rules(run_review, cli):
    page = run_review("audit", write_lines("synonyms.txt", ["chair, seat", "table, river", "door, gate"]))
    page.tab.get_by_label("Finding").select_option("")
    page.select_row("table synonym: river")
    assert page.list_tree_labels("Rule")[:3] == ["table, river", "table", "river"]
    change_menu = page.tab.get_by_label("Change", exact=True)
    if change_menu.is_visible():  # It is hidden if the tiny model has proposed the only possible change.
        change_menu.select_option(label="Remove the synonym")
    page.click_button("Accept")
    assert page.run_shown_command(cli).read_text().splitlines() == ["chair, seat", "door, gate"]


@pytest.mark.real
def test_audit_page_fixes_a_misplaced_category_with_the_pretrained_models(cli, open_page, checkout):
    lines = (checkout / "examples/shop.txt").read_text().splitlines()
    correct_line = "Kitchen > Kitchen appliances > Toasters"
    write_lines("shop.txt", ["Furniture > Beds > Toasters" if line == correct_line else line for line in lines])
    assert cli("audit", "shop.txt", "--output", "review.html")[0] == 0
    page = open_page("review.html")
    expect(page.rows.first).to_contain_text("Move to Kitchen appliances")
    assert page.list_tree_labels("Current parent")[:3] == ["Furniture", "Beds", "Toasters"]
    page.press_keys("a")
    page.tab.get_by_label("Finding").select_option("")
    page.tab.get_by_label("Search rows").fill("desks")
    page.select_row("Desks under Tables")
    page.choose_concept("furniture")
    expected_lines = [line.replace("Tables > Desks", "Desks") for line in lines]
    assert sorted(page.run_shown_command(cli).read_text().splitlines()) == sorted(expected_lines)


def test_place_page_adds_terms_under_the_accepted_and_chosen_parents(run_review, cli):
    terms = write_lines("terms.txt", ["piano chair", "=lemon table", "river"])
    page = run_review("place", write_lines("shop.txt", PATHS), "--input", terms, "--top-k", 2)
    first_path = read_csv_records(page.download_csv())[0]["path"]
    page.press_keys("a")
    page.choose_concept("stone table")
    page.press_keys("j", "j", "r")
    new_paths = [f"{first_path} > piano chair", "object > table > stone table > =lemon table"]
    assert list_paths(page.run_shown_command(cli)) == sorted(list_paths("shop.txt") + new_paths)


def test_suggest_page_adds_the_accepted_synonyms_to_the_rules(run_review, cli):
    rules = write_lines("synonyms.txt", ["chair, seat", "table, desk"])
    page = run_review("suggest", rules, "--threshold", 0)
    page.select_row(r"^desk .* Synonym: seat")
    assert page.list_tree_labels("Suggestion")[:2] == ["chair, seat", "seat"]
    page.press_keys("a")
    expect(page.progress).to_contain_text("2 accepted")  # Both directions.
    page.select_row(r"^chair .* Synonym: table")
    page.press_keys("r")
    *old_rules, new_rule = page.run_shown_command(cli).read_text().splitlines()
    assert (old_rules, sorted(new_rule.split(", "))) == (["chair, seat", "table, desk"], ["desk", "seat"])


def test_suggest_page_adds_a_typo_rule_from_a_query_log(run_review, cli):
    queries = write_lines("queries.csv", ["query,count", "kitchen faucet,40", "kitchen fuacet,2"])
    page = run_review("suggest", queries, "--queries")
    page.select_row("^fuacet in “kitchen fuacet”")
    page.press_keys("a")
    rules = write_lines("synonyms.txt", ["chair, seat"])
    hf_lrc.apply(rules, page.download_csv(), "new.txt")
    assert Path("new.txt").read_text().splitlines() == ["chair, seat", "fuacet => faucet"]


def test_match_page_writes_the_accepted_and_changed_mappings(run_review, cli):
    source = write_lines("source.txt", ["object > chair", "object > table"])
    target = write_lines("target.txt", ["thing > chair > stool", "thing > desk"])
    page = run_review("match", source, target, "--threshold", 0)
    page.select_row("^object ")
    page.press_keys("r")
    page.select_row("^table ")
    assert page.list_tree_labels("Source") == ["object", "table", "chair"]
    page.tab.get_by_label("Change", exact=True).select_option(label="Narrower concept:")
    page.tab.get_by_role("listbox", name="Rows").focus()
    page.choose_concept("stool")
    assert page.list_tree_labels("Target") == ["thing", "chair", "stool", "desk"]
    page.select_row("^chair .* Exact match: chair")
    page.press_keys("a")

    lines = page.run_shown_command(cli).read_text().splitlines()
    records = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    mappings = {record["subject_label"]: (record["predicate_id"], record["object_label"]) for record in records}
    assert mappings == {"chair": ("skos:exactMatch", "chair"), "table": ("skos:narrowMatch", "stool")}


def test_build_page_changes_the_built_hierarchy(run_review, cli):
    terms = ["chair", "chairs", "glass chair", "river", "piano"]
    page = run_review("build", write_lines("terms.txt", terms), "--root", "object")
    page.select_row("^chairs? .* Keep as a synonym of chair")
    page.press_keys("a")
    for term, parent in [("chair", "object"), ("glass chair", "chair"), ("piano", "glass chair")]:
        page.select_row(f"^{term} [0-9.]+ Keep under")
        page.choose_concept(parent)
    page.select_row("^river ")
    page.press_keys("r")

    output_path = page.run_shown_command(cli)
    expected_leaf = "object > chair > glass chair > piano"
    assert list_paths(output_path) == [
        "object",
        "object > chair",
        "object > chair > glass chair",
        expected_leaf,
        "river",
    ]
    assert "chairs" in hf_lrc.read_vocabulary(output_path).list_terms()

    second_page = run_review("build", "review-decisions.csv")
    expect(second_page.progress).to_contain_text("4 accepted")
