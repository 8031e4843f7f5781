"""Audit a small category list, accept the top finding, and write the corrected file."""

import tempfile
from pathlib import Path

import hf_lrc

CATEGORIES = """\
Kitchen > Cookware > Saucepans
Kitchen > Cookware > Frying Pans
Kitchen > Cookware > Lawn Mowers
Kitchen > Cutlery > Forks
Kitchen > Cutlery > Spoons
Garden > Garden Machines > Hedge Trimmers
Garden > Garden Machines > Leaf Blowers
"""

with tempfile.TemporaryDirectory() as directory:
    input_path = Path(directory, "categories.txt")
    output_path = Path(directory, "corrected.txt")
    input_path.write_text(CATEGORIES, encoding="utf-8")
    top_finding = hf_lrc.audit(input_path)[0]
    review = [top_finding | {"accept": "yes"}]
    changes = hf_lrc.apply(input_path, review, output_path)
    print(*changes, sep="\n")
    print(output_path.read_text(encoding="utf-8"))
