"""Measure the size of the review page of a large audit, the time that it takes to open, and its response times.

The vocabulary is synthetic, with a definition for each concept and a row for each link. Needs Playwright, and
`chromium` on PATH. Prints the elapsed time, and the CPU time of the page's main thread, which other load affects less.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

import hf_lrc
from hf_lrc.curation.audit.api import COLUMNS
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput

CHILD_COUNT = 12


def write_audit_page(path: Path, concept_count: int) -> None:
    """Write a page in which every link of a balanced tree is a finding."""
    concepts = [
        {
            "id": f"C{index}",
            "parent": f"C{(index - 1) // CHILD_COUNT}" if index else "",
            "name": f"Synthetic concept {index}",
            "definition": f"The definition of concept {index}, which is about as long as one in a real thesaurus.",
        }
        for index in range(concept_count)
    ]
    vocabulary = hf_lrc.read_vocabulary(concepts, language="en")
    rows = []
    for link in vocabulary.links:
        row = dict.fromkeys(COLUMNS, "") | link._asdict()
        row |= {"stated": "broader", "finding": "misplaced", "doubt": 0.5, "where": link.location.text}
        rows.append(row | {"suggestion": vocabulary.path("C1"), "path": vocabulary.path(link.source_id)})
    ReviewOutput("audit", path, overwrite=True).write_rows(COLUMNS, rows, [ReviewedInput(vocabulary)])


def measure_page(path: Path) -> None:
    """Print the time from each user action to the next painted frame."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def get_cpu_seconds() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        actions: dict[str, Callable[[], object]] = {
            "open": lambda: page.goto(path.as_uri()),
            "next row": lambda: page.keyboard.press("j"),
            "reject": lambda: page.keyboard.press("r"),
            "accept all": lambda: page.click("#accept-all"),
            "undo": lambda: page.keyboard.press("u"),
            "search the tree": lambda: page.fill("#right input", "concept 4"),
            "search the rows": lambda: page.fill("#search", "concept 4"),
            "download": lambda: page.click("#download"),
        }
        for name, action in actions.items():
            start_time, start_cpu_seconds = time.perf_counter(), get_cpu_seconds()
            action()
            page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
            seconds, cpu_seconds = time.perf_counter() - start_time, get_cpu_seconds() - start_cpu_seconds
            print(f"{name}: {seconds:.2f} s elapsed, {cpu_seconds:.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concepts", type=int, default=50_000, help="the number of concepts (default: 50000)")
    concept_count = parser.parse_args().concepts
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "review.html"
        write_audit_page(path, concept_count)
        print(f"{concept_count:,} concepts: {path.stat().st_size / 1e6:.1f} MB")
        measure_page(path)


if __name__ == "__main__":
    main()
