import pytest

from hf_lrc.text.variants import VariantIndex, VariantKind, classify_variant


@pytest.mark.parametrize(
    ("first_term", "second_term", "expected"),
    [
        ("city", "cities", VariantKind.INFLECTION),
        ("mouse", "mice", VariantKind.INFLECTION),
        ("zorbite", "zorbites", VariantKind.INFLECTION),
        ("TV", "TVs", VariantKind.INFLECTION),
        ("e-mail", "email", VariantKind.SPELLING),
        ("café", "cafe", VariantKind.SPELLING),
        ("ore, iron", "iron ore", VariantKind.INFLECTION),
        ("United States", "U.S.", VariantKind.ACRONYM),
        ("Television", "TV", VariantKind.ABBREVIATION),
        ("assembly", "assy", VariantKind.ABBREVIATION),
        ("building", "bldg", VariantKind.ABBREVIATION),
        ("recieve", "receive", VariantKind.TYPO),
    ],
)
def test_classify_variant_returns_variant_kind(first_term, second_term, expected):
    assert classify_variant(first_term, second_term, "en") is expected
    assert classify_variant(second_term, first_term, "en") is expected


@pytest.mark.parametrize(
    ("first_term", "second_term"),
    [
        ("lessor", "lessee"),
        ("employer", "employee"),
        ("plan", "plane"),
        ("1.5 l", "15 l"),
        ("hat", "heart"),
        ("four", "for"),
        ("import", "export"),
        ("C", "C++"),
        ("2", "3"),
        ("dog house", "house dog"),
        ("ps4", "xbox"),
        ("ps4", "ps5"),
        ("CO2", "banana"),
        ("UK", "Ukraine"),
    ],
)
def test_classify_variant_returns_none_for_distinct_terms(first_term, second_term):
    assert classify_variant(first_term, second_term, "en") is VariantKind.NONE


@pytest.mark.parametrize(
    ("first_term", "second_term", "language", "expected_kind"),
    [
        ("T-Shirt", "t shirt", "en", VariantKind.SPELLING),
        ("field mice", "Field Mouse", "en", VariantKind.INFLECTION),
        ("Häuser", "Haus", "de", VariantKind.INFLECTION),
        ("shelves", "shelf", "en", VariantKind.INFLECTION),
        ("zorbites", "zorbite", "en", VariantKind.INFLECTION),
        ("lampen", "lampe", "de", VariantKind.INFLECTION),
        ("Stuehle", "Stuhl", "de", VariantKind.INFLECTION),
        ("Mütter", "Mutter", "de", VariantKind.INFLECTION),
        ("Kopfhörer", "Kopfhoerer", "de", VariantKind.SPELLING),
        ("Kopfhörer", "kopfhorer", "de", VariantKind.SPELLING),
        ("Straße", "Strasse", "de", VariantKind.SPELLING),
        ("Küchen", "Kuchen", "de", None),
        ("año", "ano", "es", None),
        ("काम", "कम", "hi", None),
        ("LEDs", "light-emitting diodes", "en", VariantKind.ACRONYM),
        ("DoD", "Department of Defense", "en", VariantKind.ACRONYM),
        ("AIDS", "aid", "en", None),
        ("cat", "car audio tools", "en", None),
        ("1.5 l", "15 l", "en", None),
        ("C++", "C", "en", None),
        ("universe", "university", "en", None),
        ("沙发", "沙漠", "zh", None),
    ],
)
def test_variant_index_classifies_a_pair_in_both_directions(first_term, second_term, language, expected_kind):
    assert VariantIndex([first_term], language).find_variants(second_term).get(0) == expected_kind
    assert VariantIndex([second_term], language).find_variants(first_term).get(0) == expected_kind
