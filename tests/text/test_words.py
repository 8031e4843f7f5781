import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lrc.text.spelling import is_head_extension
from hf_lrc.text.words import list_content_lemmas, list_lemmas, split_words


def test_split_words_folds_case_and_accents_and_keeps_language_suffixes():
    assert split_words("Café's U.S. C++ & C#") == ["cafes", "us", "c++", "and", "c#"]


@pytest.mark.parametrize(
    ("first_term", "second_term", "language"),
    [
        ("Mice", "mouse", "en"),
        ("office buildings", "Office Building", "en"),
        ("exomoonlets", "exomoonlet", "en"),
        ("Stühle", "stuhl", "de"),
        ("chevaux", "cheval", "fr"),
    ],
)
def test_list_lemmas_is_equal_for_inflections(first_term, second_term, language):
    assert list_lemmas(first_term, language) == list_lemmas(second_term, language)


def test_list_lemmas_distinguishes_words_with_a_common_prefix():
    assert list_lemmas("plan", "en") != list_lemmas("plane", "en")


def test_list_content_lemmas_drops_only_the_stop_words_of_the_language():
    assert list_content_lemmas("heat of fusion", "en") == ["heat", "fusion"]
    assert list_content_lemmas("die cast", "en") == ["die", "cast"]
    assert list_content_lemmas("the", "en") == ["the"]


@given(st.text(max_size=20), st.sampled_from(["en", "xx"]))
def test_list_content_lemmas_is_a_nonempty_subset_of_the_lemmas(term, language):
    lemmas, content_lemmas = list_lemmas(term, language), list_content_lemmas(term, language)
    assert set(content_lemmas) <= set(lemmas)
    assert bool(content_lemmas) == bool(lemmas)


@pytest.mark.parametrize(
    ("child", "parent", "language", "expected"),
    [
        ("field mice", "Mouse", "en", True),
        ("iron ore for export", "ores", "en", True),
        ("Kalksteine", "Stein", "de", True),
        ("shore", "ore", "en", False),
        ("Women's Clothing", "Men's Clothing", "en", False),
    ],
)
def test_is_head_extension_compares_lemmas(child, parent, language, expected):
    assert is_head_extension(child, parent, language) is expected
