import pytest

from hf_lrc import InputError
from hf_lrc.text.language_detection import detect_language, estimate_language

AMBIGUOUS_TERMS = ["pizza", "lasagne", "espresso", "cappuccino"]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("Kühlschrank, Haushaltsgerät, Gemüse, Kartoffel, Fahrzeug, Lastwagen", "de"),
        ("pomme de terre, légume, véhicule, camion, appareil ménager, réfrigérateur", "fr"),
        ("じゃがいも, 野菜, トラック, 乗り物", "ja"),
        ("滑輪, 工具, 馬鈴薯, 蔬菜, 卡車, 車輛", "zh"),
        ("ঘোড়া, পশু, কলা, ফল, নৌকা, যানবাহন", "bn"),
        ("Canis lupus, Felis catus, myocardial infarction, sushi, cappuccino, dog", "en"),
        ("Quercus robur, Quercus, Panthera leo, Felidae", "en"),
        ("dog, animal", "en"),
        ("sofa, couch", "en"),
        ("car, vehicle, hot, cold", "en"),
        ("USB-C cable, HDMI adapter, iPhone case, 4K TV", "en"),
        ("banana, mango, papaya", "en"),
        ("café, coffee shop, crème brûlée, dessert, cake, baked goods", "en"),
        ("1.1, 42, \ud800", "en"),
        ("", "en"),
    ],
)
def test_detect_language_identifies_short_lists(terms, expected):
    assert detect_language(terms.split(", ")) == expected


@pytest.mark.parametrize(
    ("terms", "expected_language"),
    [
        ("risotto, food, ravioli, pasta, macchiato, coffee", "en"),
        ("pizza, food, lasagne, pasta, espresso, coffee, cappuccino", "en"),
        ("café, restaurant, crème brûlée, dessert, cake, sweet", "en"),
        ("Hund, Tier, Rad, Auto, warm, kalt", "de"),
        ("Hut, Mantel, Ball, Spiel", "de"),
        ("gato, animal, mesa, mueble", "es"),
    ],
)
def test_estimate_language_is_correct_or_not_confident(terms, expected_language):
    estimate = estimate_language(terms.split(", "))
    assert estimate.language == expected_language or not estimate.is_confident


def test_detect_language_raises_if_not_confident():
    with pytest.raises(InputError, match="--language en or --language it"):
        detect_language(AMBIGUOUS_TERMS)


def test_detect_language_returns_primary_subtag_of_explicit_language():
    assert detect_language(AMBIGUOUS_TERMS, "pt-BR") == "pt"


def test_detect_language_returns_fallback_if_not_confident():
    assert detect_language(AMBIGUOUS_TERMS, fallback="en") == "en"


@pytest.mark.parametrize("file_name", ["shop.txt", "new_products.txt", "queries.txt"])
def test_detect_language_identifies_examples_as_english(file_name, checkout):
    assert detect_language((checkout / "examples" / file_name).read_text().splitlines()) == "en"
