"""Drives a review page in Chromium, as its user would."""

import csv
import re
import shlex
from pathlib import Path


def read_csv_records(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class ReviewPage:
    """A browser tab that shows the page at `path`."""

    def __init__(self, tab, path):
        self.tab, self.path = tab, Path(path).resolve()
        self.rows = tab.get_by_role("listbox", name="Rows").get_by_role("option")
        self.status = tab.locator("#status")
        self.progress = tab.locator("#progress")
        tab.goto(self.path.as_uri())

    def press_keys(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def click_button(self, name):
        self.tab.get_by_role("button", name=name, exact=True).click()

    def get_pane(self, heading):
        return self.tab.get_by_role("region", name=heading, exact=True)

    def list_tree_labels(self, heading):
        return self.get_pane(heading).get_by_role("treeitem").locator(".clipped").all_text_contents()

    def select_row(self, pattern):
        """Click the first row whose accessible name matches the regular expression `pattern`."""
        self.tab.get_by_role("listbox", name="Rows").get_by_role("option", name=re.compile(pattern)).first.click()

    def choose_concept(self, query):
        """Accept the selected row with the first search result for `query` as its parent or target."""
        self.press_keys("p")
        self.tab.keyboard.insert_text(query)
        self.press_keys("Enter", "Enter")

    def download_csv(self):
        """Save the CSV file next to the page, and return its path."""
        with self.tab.expect_download() as download:
            self.click_button("Download CSV")
        csv_path = self.path.with_name(download.value.suggested_filename)
        download.value.save_as(csv_path)
        return csv_path

    def run_shown_command(self, cli):
        """Download the CSV file, run the command that the page shows, and return the path of its output."""
        self.download_csv()
        program, *arguments = shlex.split(self.tab.locator("#command").text_content())
        exit_code, _, stderr = cli(*arguments)
        assert (program, exit_code) == ("hf-lrc", 0), stderr
        return Path(arguments[-1])
