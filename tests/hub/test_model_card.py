import copy
import re

from huggingface_hub import ModelCard

from hf_lrc.data import catalog
from hf_lrc.hub.model_card import render_model_card
from hf_lrc.model.saving import append_card_checksum


def render_card_with_provenance(relate, **provenance):
    config = copy.deepcopy(relate.model.config)
    config.provenance.update(provenance)
    return ModelCard(render_model_card(config, relate.processor))


def test_train_writes_a_card_with_labels_and_scores(trained):
    card = ModelCard.load(trained.output_dir / "README.md")
    (result,) = card.data.eval_results
    assert (result.metric_type, result.metric_value) == ("f1", round(trained.scores["f1"], 4))
    assert "| hypernym | SOURCE is a kind of TARGET | subclass |" in card.text
    assert f"| test, {trained.scores['pairs']} pairs | Weighted F1 |" in card.text


def test_train_writes_a_card_whose_example_runs(trained, monkeypatch, capsys):
    card = ModelCard.load(trained.output_dir / "README.md")
    monkeypatch.chdir(trained.output_dir)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1])
    assert "hypernym" in capsys.readouterr().out


def test_render_model_card_separates_dataset_type_and_config(relate):
    card = render_card_with_provenance(relate, scores=[{"data": "hyperlex:random", "split": "test", "spearman": 0.5}])
    (result,) = card.data.eval_results
    assert (result.dataset_type, result.dataset_config) == ("hyperlex", "random")


def test_render_model_card_credits_a_built_in_dataset(relate):
    card = render_card_with_provenance(relate, data="cogalexv")
    spec = catalog.get_dataset_spec("cogalexv")
    assert f"created and labeled by {spec.authors}. License: {spec.license}." in card.text
    assert spec.citation in card.text


def test_save_pretrained_replaces_a_generated_card(relate, tmp_path):
    card_path = tmp_path / "README.md"
    card_path.write_text(append_card_checksum("The card of a previous model."))
    relate.save_pretrained(tmp_path)
    assert "SOURCE is a kind of TARGET" in card_path.read_text()


def test_save_pretrained_keeps_an_edited_card(relate, tmp_path):
    card_path = tmp_path / "README.md"
    relate.save_pretrained(tmp_path)
    edited_card = card_path.read_text().replace("## Limitations", "## Limitations\n\nText added by the user.")
    assert "Text added by the user." in edited_card
    card_path.write_text(edited_card)
    relate.save_pretrained(tmp_path)
    relate.model.save_pretrained(tmp_path)
    assert card_path.read_text() == edited_card
