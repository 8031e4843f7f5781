import pytest
import tiny

import hf_lrc
from hf_lrc import InputError
from hf_lrc.data.loading import load_data
from hf_lrc.inference.predictor import Predictor
from hf_lrc.training.train import get_default_initial_model

# The language of these terms cannot be detected reliably.
AMBIGUOUS_ROWS = [("pizza", "lasagne", "synonym"), ("espresso", "cappuccino", "hypernym")]
AMBIGUOUS_PAIRS = [row[:2] for row in AMBIGUOUS_ROWS]
AMBIGUOUS_TERMS = [term for pair in AMBIGUOUS_PAIRS for term in pair]
BENGALI_ROWS = [("ঘোড়া", "পশু", "hypernym"), ("কলা", "ফল", "hypernym"), ("যানবাহন", "নৌকা", "hyponym")]
GERMAN_ROWS = [("Kühlschrank", "Haushaltsgerät", "hypernym"), ("Gemüse", "Kartoffel", "hyponym")]
COMMANDS = {
    "predict": hf_lrc.predict_file,
    "train": lambda path, **options: hf_lrc.train(path, output_dir=path.parent / "model", **options),
    "audit": lambda path, **options: hf_lrc.audit(AMBIGUOUS_PAIRS, **options),
    "place": lambda path, **options: hf_lrc.place(AMBIGUOUS_PAIRS, ["tea"], **options),
    "suggest": lambda path, **options: hf_lrc.suggest(AMBIGUOUS_TERMS, **options),
}
CURATION_COMMANDS = ["audit", "place", "suggest"]


@pytest.fixture
def requested_models(relate, monkeypatch):
    """Patch `Predictor.load` to return the tiny model, and record the name of each requested model."""
    model_names = []

    def load_tiny_predictor(model):
        model_names.append(model)
        return relate.predictor

    monkeypatch.setattr(Predictor, "load", load_tiny_predictor)
    return model_names


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("language", "message"), [(None, "Cannot detect.*--language"), ("germn", "language code")])
def test_commands_require_a_valid_language_before_loading(command, language, message, requested_models, tmp_path):
    with pytest.raises(InputError, match=message):
        COMMANDS[command](tiny.write_rows(tmp_path / "pairs.tsv", AMBIGUOUS_ROWS), language=language)
    assert not requested_models


@pytest.mark.parametrize("command", CURATION_COMMANDS)
def test_curation_commands_require_the_language_before_loading_an_explicit_model(command, requested_models):
    with pytest.raises(InputError, match="--language"):
        COMMANDS[command](None, model="large")
    assert not requested_models


@pytest.mark.parametrize("command", CURATION_COMMANDS)
def test_curation_commands_assume_english_with_a_model_and_an_encoder(command, relate, encoders, caplog):
    COMMANDS[command](None, model=relate, encoder=encoders["bert"])
    assert "so en is assumed" in caplog.text


@pytest.mark.parametrize(("options", "expected"), [({"model": "large"}, "large"), ({"language": "en"}, "base")])
def test_predict_file_needs_no_detection_with_a_model_or_a_language(options, expected, requested_models, tmp_path):
    hf_lrc.predict_file(tiny.write_rows(tmp_path / "pairs.tsv", AMBIGUOUS_ROWS), **options)
    assert requested_models == [expected]


@pytest.mark.parametrize(("model", "expected"), [(None, "multilingual"), ("base", "base")])
def test_predict_file_warns_about_an_unsupported_language(
    model, expected, requested_models, relate, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(relate.model.config, "languages", ["en"])
    hf_lrc.predict_file(tiny.write_rows(tmp_path / "pairs.tsv", BENGALI_ROWS), model=model)
    assert requested_models == [expected]
    assert caplog.text.count("not trained on the language bn") == 1


@pytest.mark.parametrize("word", ["sofa", "pizza", "espresso", "kindergarten"])
def test_suggest_looks_up_one_word_without_a_language(word, requested_models, encoders, monkeypatch):
    monkeypatch.setattr("hf_lrc.curation.suggest.api.load_word_list", lambda: tiny.SOURCES)
    assert hf_lrc.suggest(word, encoder=encoders["bert"], threshold=0)
    assert requested_models == ["base"]


@pytest.mark.parametrize(("language", "expected"), [(None, "multilingual"), ("en", "FacebookAI/roberta-base")])
def test_get_default_initial_model_depends_on_the_language(language, expected, tmp_path, caplog):
    dataset = load_data(tiny.write_rows(tmp_path / "german.tsv", GERMAN_ROWS))
    assert get_default_initial_model(dataset, language) == expected
    assert "not trained on" not in caplog.text


def test_get_default_initial_model_warns_about_an_unsupported_language(tmp_path, caplog):
    dataset = load_data(tiny.write_rows(tmp_path / "bengali.tsv", BENGALI_ROWS))
    assert get_default_initial_model(dataset, None) == "multilingual"
    assert "not trained on the language bn" in caplog.text
