"""Regenerates the tables in README.md and docs/results.md from the run records in benchmarks/results.

    python -m benchmarks.write_results

Each table replaces the text between `<!-- report DIRECTORY -->` or `<!-- summary DIRECTORY -->` and `<!-- end -->`,
where DIRECTORY is a subdirectory of benchmarks/results.
"""

import argparse
import re
from pathlib import Path

import hf_lrc

REPOSITORY_ROOT = Path(__file__).parent.parent
PAGE_PATHS = ("README.md", "docs/results.md")
_GENERATED_BLOCK = re.compile(r"<!-- (?P<kind>report|summary) (?P<directory>\w+) -->.*?<!-- end -->", re.DOTALL)


def update_tables(page_text: str) -> str:
    """Return `page_text` with all of its generated tables rebuilt."""
    return _GENERATED_BLOCK.sub(_render_block, page_text)


def _render_block(match: re.Match[str]) -> str:
    kind, directory = match["kind"], match["directory"]
    is_summary = kind == "summary"
    text = hf_lrc.report(REPOSITORY_ROOT / "benchmarks" / "results" / directory, summary=is_summary).strip()
    # Drop the summary's heading or the report's legend, since the pages have their own.
    tables = text.partition("\n\n")[2] if is_summary else text.rpartition("\n\n")[0]
    return f"<!-- {kind} {directory} -->\n{tables}\n<!-- end -->"


def main() -> None:
    """Update each page in place."""
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    for relative_path in PAGE_PATHS:
        path = REPOSITORY_ROOT / relative_path
        path.write_text(update_tables(path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
