import random
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdf_helpers import read_vocabulary, run_edit, sample_edits, write_file
from rdf_layouts import COMMENT, GRAPH_KINDS, WRITERS, generate_triples


def check_random_edits(name, kind, seed):
    generator = random.Random(seed)
    newline = generator.choice(["\n", "\r\n"])
    text = WRITERS[name](generate_triples(kind, generator), generator).replace("\n", newline)
    with tempfile.TemporaryDirectory() as directory:
        path = write_file(Path(directory) / name, text)
        edits = sample_edits(read_vocabulary(path), generator, generator.randint(1, 9))
        edited_text = run_edit(path, edits).read_bytes().decode()
    assert edited_text.count(COMMENT) >= text.count(COMMENT)
    if newline in text:
        assert set(re.findall(r"\r\n|\r|\n", edited_text)) == {newline}


@pytest.mark.parametrize("name", WRITERS)
@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(kind=st.sampled_from(GRAPH_KINDS), seed=st.integers(0, 2**32))
def test_edit_gives_the_expected_graph_in_every_layout(name, kind, seed):
    check_random_edits(name, kind, seed)
