import pytest

from hf_lrc.data.generation.lexicon import parse_lexicon_line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("hot, boiling <> cold", {"hot synonym boiling", "hot antonym cold", "boiling antonym cold"}),
        ("tool > saw; axe", {"tool hyponym saw", "tool hyponym axe", "saw co-hyponym axe"}),
        ("shoe + sole; heel", {"shoe meronym sole", "shoe meronym heel"}),
        ("baker ~ bread flour", {"baker unrelated bread flour"}),
    ],
)
def test_parse_lexicon_line_yields_the_pairs_of_each_operator(line, expected):
    actual = {f"{pair.source} {pair.allowed_labels[0]} {pair.target}" for pair in parse_lexicon_line(line)}
    assert actual == expected
