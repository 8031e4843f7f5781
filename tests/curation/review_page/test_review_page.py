"""Tests of the page's behavior in Chromium, on rows that need no model."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from review_browser import read_csv_records

import hf_lrc
from hf_lrc.curation.audit.api import COLUMNS as AUDIT_COLUMNS
from hf_lrc.curation.place.api import COLUMNS as PLACE_COLUMNS
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput

SHOP = """id,parent,name,definition
1,,Tools,Objects for work
2,1,Saws,Tools that cut
3,2,Hacksaws,
4,2,Sofas,Long seats
5,1,Stools,
6,,Furniture,Movable objects in a room
7,6,Seating,Furniture to sit on
8,7,Benches,
9,6,Rakes,
"""
EXTRA_CYCLE = "10,11,Eggs,\n11,10,Hens,\n"
# (child id, finding, doubt, suggestion)
FINDINGS = [
    ("4", "misplaced", 0.9, "Furniture > Seating"),
    ("5", "misplaced", 0.6, "Furniture > Seating"),
    ("9", "misplaced", 0.4, ""),
    ("2", "reversed", 0.3, "reverse"),
    ("8", "", 0.01, ""),
]


def write_page(command, columns, partial_rows, vocabulary_path, output="review.html"):
    rows = [dict.fromkeys(columns, "") | row for row in partial_rows]
    reviewed_input = ReviewedInput(hf_lrc.read_vocabulary(vocabulary_path), vocabulary_path)
    ReviewOutput(command, output, overwrite=True).write_rows(columns, rows, [reviewed_input])
    return output


def write_audit_page(findings=FINDINGS, output="review.html", content=SHOP):
    Path("shop.csv").write_text(content, encoding="utf-8")
    links = {link.source_id: link for link in hf_lrc.read_vocabulary("shop.csv").links}
    rows = []
    for id, finding, doubt, suggestion in findings:
        link = links[id]
        row = {"source": link.source, "target": link.target, "source_id": id, "target_id": link.target_id}
        rows.append(row | {"stated": "broader", "finding": finding, "doubt": doubt, "suggestion": suggestion})
    return write_page("audit", AUDIT_COLUMNS, rows, "shop.csv", output)


def write_place_page(candidates):
    Path("shop.csv").write_text(SHOP)
    names = hf_lrc.read_vocabulary("shop.csv").names
    rows = [{"term": term, "rank": rank, "parent": names[id], "parent_id": id} for term, rank, id in candidates]
    return write_page("place", PLACE_COLUMNS, rows, "shop.csv")


def download_decisions(page):
    return [record["accept"] for record in read_csv_records(page.download_csv())]


def test_page_shows_both_parents_with_children_and_definitions(open_page):
    page = open_page(write_audit_page())
    assert page.list_tree_labels("Current parent") == ["Tools", "Saws", "Sofas", "Hacksaws", "Stools", "Furniture"]
    assert page.list_tree_labels("Proposed parent") == ["Furniture", "Seating", "Sofas", "Benches", "Rakes", "Tools"]
    expect(page.get_pane("Current parent")).to_contain_text("Tools that cut")
    expect(page.get_pane("Proposed parent")).to_contain_text("Furniture to sit on")
    expect(page.tab.locator("#explanation")).to_contain_text("Long seats")
    expect(page.rows.first).to_have_accessible_name("Sofas under Saws 0.90 Move to Seating misplaced")

    page.tab.set_viewport_size({"width": 320, "height": 640})
    assert page.tab.evaluate("document.documentElement.scrollWidth") <= 320


def test_page_records_and_undoes_decisions_by_key(open_page):
    page = open_page(write_audit_page())
    page.press_keys("a", "r", "a")
    expect(page.status).to_have_text("Choose a change before you accept this row.")
    page.press_keys("s", "a")
    expect(page.progress).to_contain_text("2 accepted · 1 rejected · 1 skipped")
    assert download_decisions(page) == ["yes", "no", "", "yes", ""]
    page.press_keys("u", "u", "u", "a")
    assert download_decisions(page) == ["yes", "yes", "", "", ""]


def test_page_filters_rows_and_accepts_those_shown(open_page):
    page = open_page(write_audit_page())
    expect(page.rows).to_have_count(4)
    page.press_keys("/", "s", "a", "w", "s")
    expect(page.rows).to_have_text([re.compile("^Sofas"), re.compile("^Saws")])
    page.tab.get_by_label("Search rows").clear()
    page.tab.get_by_label("Finding").select_option("misplaced")
    page.tab.get_by_label("Maximum doubt").fill("0.6")
    page.click_button("Accept all shown")
    assert download_decisions(page) == ["", "yes", "", "", ""]  # Rakes is shown, but has no suggestion.

    page.tab.get_by_label("Maximum doubt").clear()
    page.tab.get_by_label("Minimum doubt").fill("0.3")
    page.tab.get_by_label("Finding").select_option("")
    page.select_row("Sofas")
    page.press_keys("r")
    page.click_button("Accept all shown")
    assert download_decisions(page) == ["no", "yes", "", "yes", ""]
    page.click_button("Undo")
    page.tab.get_by_label("Decision").select_option("undecided")
    expect(page.rows).to_have_text([re.compile("^Rakes"), re.compile("^Saws")])


def test_page_changes_parents_and_rejects_cycles(open_page, cli):
    page = open_page(write_audit_page())
    page.choose_concept("furnit")
    page.select_row("Stools")
    page.tab.get_by_label("Change", exact=True).select_option(label="Remove the link")
    page.click_button("Accept")
    page.get_pane("Choose a parent").get_by_role("treeitem", name="Tools").click()
    page.click_button("Accept this parent")
    page.select_row("Saws under Tools")
    for descendant in ("saws", "hacksaws"):
        page.choose_concept(descendant)
        expect(page.status).to_contain_text("under itself or one of its descendants")
    page.choose_concept("sofas")  # It is no longer a descendant.
    page.select_row("Sofas under Saws")
    page.press_keys("r")  # That would make it one again.
    expect(page.status).to_contain_text("under itself or one of its descendants")

    parents = {record["name"]: record["parent"] for record in read_csv_records(page.run_shown_command(cli))}
    assert [parents[name] for name in ("Sofas", "Stools", "Rakes", "Saws")] == ["6", "", "1", "4"]


def test_page_accepts_the_proposed_parent_if_it_is_chosen_again(open_page):
    page = open_page(write_audit_page())
    page.choose_concept("seating")
    expect(page.status).to_have_text("Sofas: accepted (Move to Seating).")


def test_page_can_keep_a_cycle_that_the_vocabulary_has(open_page):
    page = open_page(write_audit_page([("10", "cycle", 1, "remove")], content=SHOP + EXTRA_CYCLE))
    page.press_keys("a", "r")
    assert download_decisions(page) == ["no"]


def test_page_accepts_one_candidate_per_term_by_default(open_page):
    page = open_page(write_place_page([("Jigsaws", 1, "2"), ("Jigsaws", 2, "1"), ("Pews", 1, "8"), ("Pews", 2, "7")]))
    page.click_button("Accept all shown")
    assert download_decisions(page) == ["yes", "", "yes", ""]
    page.press_keys("j", "a", "j", "Shift+A")
    assert download_decisions(page) == ["no", "yes", "yes", "yes"]


def test_page_restores_decisions_only_in_the_same_review(open_page):
    page = open_page(write_audit_page())
    second_tab = open_page("review.html")
    page.choose_concept("benches")
    page.press_keys("j", "r")
    expect(second_tab.progress).to_contain_text("1 accepted · 1 rejected")
    page.tab.on("dialog", lambda dialog: dialog.accept())
    page.tab.reload()
    expect(page.tab.locator("#title")).to_contain_text("Rakes")
    records = read_csv_records(page.download_csv())
    assert [(record["suggestion"], record["accept"]) for record in records[:2]] == [
        ("Furniture > Seating > Benches", "yes"),
        ("Furniture > Seating", "no"),
    ]

    for other_review in ({"output": "other.html"}, {"findings": FINDINGS[::-1]}):
        expect(open_page(write_audit_page(**other_review)).progress).to_have_text("0 accepted · 0 rejected · 0 skipped")


def test_page_confirms_leaving_only_with_decisions_that_were_not_downloaded(open_page):
    page = open_page(write_audit_page())
    dialog_types = []
    page.tab.on("dialog", lambda dialog: (dialog_types.append(dialog.type), dialog.accept()))
    page.press_keys("a", "u")
    page.tab.reload()
    assert dialog_types == []
    page.press_keys("a")
    page.tab.reload()
    assert dialog_types == ["beforeunload"]
    expect(page.progress).to_contain_text("not downloaded")
    page.download_csv()
    page.tab.reload()
    assert dialog_types == ["beforeunload"]


def test_page_warns_and_still_works_if_the_storage_is_full(open_page):
    page = open_page(write_audit_page())
    page.tab.evaluate(
        """() => {
            for (let length = 2 ** 23; length >= 1; length /= 2) {
                try { localStorage.setItem(length, "x".repeat(length)); } catch {}
            }
        }"""
    )
    page.press_keys("a")
    expect(page.tab.get_by_role("alert")).to_contain_text("cannot store your decisions")
    assert download_decisions(page)[0] == "yes"


@pytest.mark.parametrize("findings", [[], FINDINGS[-1:]], ids=["no rows", "no findings"])
def test_page_without_findings_browses_the_vocabulary_by_keyboard(open_page, findings):
    page = open_page(write_audit_page(findings, content=SHOP + EXTRA_CYCLE))
    pane = page.get_pane("shop.csv")
    pane.get_by_role("tree").focus()
    page.press_keys("ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight")
    assert page.list_tree_labels("shop.csv") == ["Tools", "Saws", "Hacksaws", "Sofas", "Stools", "Furniture", "Eggs"]
    expect(pane.get_by_role("treeitem", selected=True, expanded=True, level=2)).to_have_text("Saws")
    expect(pane.get_by_role("tree")).to_have_accessible_description(re.compile("Tools that cut"))
    page.press_keys("ArrowLeft", "ArrowLeft", "ArrowLeft")
    assert page.list_tree_labels("shop.csv") == ["Tools", "Furniture", "Eggs"]
    pane.get_by_role("combobox").fill("BÉNCH")
    page.press_keys("Enter")
    expect(pane.get_by_role("treeitem", selected=True, level=3)).to_have_text("Benches")


def test_page_keeps_labels_as_text(open_page, cli):
    markup = "</script><!--<b>{{7*7}}</b>&amp;"
    page = open_page(write_audit_page(content=SHOP.replace("Sofas", markup).replace("Furniture,", "=1+1,")))
    assert markup in page.list_tree_labels("Current parent")
    expect(page.tab.locator("b")).to_have_count(0)
    page.choose_concept("seating")
    record = read_csv_records(page.download_csv())[0]
    assert (record["source"], record["suggestion"]) == (markup, "'=1+1 > Seating")
    assert f"4,7,{markup}," in page.run_shown_command(cli).read_text()


def test_page_downloads_the_same_cells_as_the_csv_output(open_page):
    terms = ["=A1", " +1", "-ing", "-é²", "@x", "\tx", "\rx", "-1,5%", "+٣", "-a_b", "'=x", 'a"b', "a\nb", "$text"]

    @settings(max_examples=150)
    @given(st.text("=+-@ \t\r\n,.\"'%1e_é²٣\x1c\x85\ufeff\u2028", max_size=5))
    def collect_term(term):
        terms.append(term)

    collect_term()
    page = open_page(write_place_page([(term, 1, "1") for term in terms]))
    rows = [{"term": term} for term in terms]
    ReviewOutput("place", "table.csv", overwrite=True).write_rows(["term"], rows, [])
    assert [{"term": record["term"]} for record in read_csv_records(page.download_csv())] == read_csv_records(
        "table.csv"
    )


def test_page_renders_only_the_visible_part_of_long_lists(open_page):
    ids = [str(number) for number in range(10, 3010)]
    content = SHOP + "".join(f"{id},1,Tool {id},\n" for id in ids)
    page = open_page(write_audit_page([(id, "misplaced", 0.5, "Furniture") for id in ids], content=content))
    page.press_keys("End")
    expect(page.rows.last).to_contain_text("Tool 3009")
    assert page.list_tree_labels("Current parent")[:3] == ["Tools", "Tool 3009", "Saws"]
    assert page.tab.locator(".item").count() < 150
    page.click_button("Accept all shown")
    assert download_decisions(page) == ["yes"] * len(ids)
