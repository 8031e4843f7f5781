"""Tests of the pretrained models, the examples and the README, with real weights."""

import random
import re
import shlex
from pathlib import Path

import pytest
from loopback import Hub, run_http_server, run_python_with_hub
from transformers import AutoTokenizer, pipeline

import hf_lrc
from hf_lrc.hub.model_card import render_model_card
from hf_lrc.model.configuration import read_config
from hf_lrc.relations import INVERSE_RELATIONS, PRETRAINED_LABELS

pytestmark = pytest.mark.real

EXPECTED_LABELS = {
    ("dog", "animal"): "hypernym",
    ("fruit", "apple"): "hyponym",
    ("wheel", "car"): "holonym",
    ("hand", "finger"): "meronym",
    ("big", "large"): "synonym",
    ("hot", "cold"): "antonym",
    ("lion", "tiger"): "co-hyponym",
    ("banana", "justice"): "unrelated",
}
TERMS = [term for pair in EXPECTED_LABELS for term in pair]
TERMS += ["ice cream", "igneous rock", "WHO", "myocardial infarction", "run"]
PAIRS = [tuple(random.Random(seed).sample(TERMS, 2)) for seed in range(60)]
MODEL_NAMES = ["base", pytest.param("large", marks=pytest.mark.slow), "multilingual"]


@pytest.fixture(scope="module", params=MODEL_NAMES)
def pretrained_pipeline(request):
    return pipeline("lexical-relation", model=hf_lrc.ready_model(request.param))


def test_pipeline_predicts_a_typical_pair_of_each_label(pretrained_pipeline):
    assert pretrained_pipeline.model.config.labels == list(PRETRAINED_LABELS)
    predictions = pretrained_pipeline(list(EXPECTED_LABELS))
    assert [prediction["label"] for prediction in predictions] == list(EXPECTED_LABELS.values())


def test_pipeline_inverts_a_swapped_pair_exactly(pretrained_pipeline):
    forward_predictions = pretrained_pipeline(PAIRS)
    backward_predictions = pretrained_pipeline([(target, source) for source, target in PAIRS])
    for forward, backward in zip(forward_predictions, backward_predictions, strict=True):
        assert backward["label"] == INVERSE_RELATIONS[forward["label"]]
        assert backward["score"] == forward["score"]


def test_pipeline_entailment_is_directional(pretrained_pipeline):
    assert pretrained_pipeline("dog", "animal")["entailment"] > 5
    assert pretrained_pipeline("animal", "dog")["entailment"] < 3


def test_pipeline_entailment_is_within_range(pretrained_pipeline):
    swapped_pairs = [(target, source) for source, target in PAIRS]
    assert all(0 <= prediction["entailment"] <= 6 for prediction in pretrained_pipeline(PAIRS + swapped_pairs))


def test_pipeline_normalizes_case_and_whitespace(pretrained_pipeline):
    expected = pretrained_pipeline("ice cream", "dessert")
    assert pretrained_pipeline("Ice_Cream", "dessert") == expected
    assert pretrained_pipeline(" ice cream ", "dessert") == expected
    assert pretrained_pipeline("Hot Dog", "hot_dog") == {"label": "synonym", "score": 1, "entailment": 6}


def test_pipeline_keeps_the_case_of_acronyms(pretrained_pipeline):
    assert pretrained_pipeline("US", "country") != pretrained_pipeline("us", "country")


def test_pipeline_score_is_independent_of_the_batch(pretrained_pipeline):
    for pair, batched_prediction in zip(PAIRS, pretrained_pipeline(PAIRS), strict=True):
        assert pretrained_pipeline(*pair)["score"] == pytest.approx(batched_prediction["score"], abs=0.02)


def test_pipeline_prints_nothing_on_first_use(python):
    script = "import hf_lrc; from transformers import pipeline; pipeline('lexical-relation')('dog', 'animal')"
    process = python("-c", script)
    assert (process.stdout, process.stderr) == ("", "")


def test_save_pretrained_writes_full_weights_instead_of_the_adapter(pretrained_pipeline, tmp_path):
    pretrained_pipeline.save_pretrained(tmp_path)
    assert read_config(tmp_path).adapter is None
    assert pipeline("lexical-relation", model=tmp_path)(PAIRS) == pretrained_pipeline(PAIRS)


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_evaluate_reproduces_the_recorded_score(model_name):
    evaluations = read_config(Path(hf_lrc.ready_model(model_name))).provenance["scores"]
    (recorded_scores,) = (evaluation for evaluation in evaluations if "lexical" in evaluation["data"])
    scores = hf_lrc.evaluate(model_name, "hyperlex:lexical", prior=False)
    assert scores["spearman"] == pytest.approx(recorded_scores["spearman"], abs=0.01)


def test_auto_tokenizer_loads_from_a_pretrained_model():
    assert AutoTokenizer.from_pretrained(hf_lrc.ready_model()).tokenize(" dog") == ["Ġdog"]


def test_predict_selects_the_multilingual_model_for_a_german_file(cli, tmp_path):
    rows = "Hund\tTier\nGemüse\tKartoffel\nheiß\tkalt\nKühlschrank\tHaushaltsgerät\n"
    (tmp_path / "german.tsv").write_text(f"source\ttarget\n{rows}", encoding="utf-8")
    _, stdout, stderr = cli("predict", "--input", tmp_path / "german.tsv")
    assert re.search("The language is de,.* the model is multilingual", stderr)
    labels = [line.split("\t")[2] for line in stdout.splitlines()[1:]]
    assert labels == ["hypernym", "hyponym", "antonym", "hypernym"]


def test_from_pretrained_applies_device_map():
    model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model(), device_map="meta")
    assert {parameter.device.type for parameter in model.parameters()} == {"meta"}


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_render_model_card_matches_the_committed_card(model_name, checkout):
    model_directory = Path(hf_lrc.ready_model(model_name))
    processor = hf_lrc.LexicalRelationProcessor.from_pretrained(model_directory)
    card = render_model_card(read_config(model_directory), processor, model_name)
    assert (checkout / "model_cards" / f"{model_name}.md").read_text(encoding="utf-8") == card


def test_processor_produces_the_tokens_of_the_paper():
    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    processor = hf_lrc.LexicalRelationProcessor(tokenizer, "TM1")
    tokens = tokenizer.convert_ids_to_tokens(processor([("dog", "animal")])["input_ids"][0])
    assert tokens == ["<s>", "'", "Ġdog", "Ġ'", "<mask>", "Ġ'", "Ġanimal", "Ġ'", "</s>"]


def test_audit_ranks_a_reversed_link_and_antonyms_first(pretrained_pipeline, tmp_path):
    rows = "dog\tanimal\tbroader\nfruit\tapple\tbroader\nwheel\tcar\tbroader\n"
    rows += "Mercury (planet)\tplanet\tbroader\nhot\tcold\tsynonym\nbig\tlarge\tsynonym\n"
    (tmp_path / "links.tsv").write_text(rows)
    findings = hf_lrc.audit(tmp_path / "links.tsv", model=pretrained_pipeline)
    note_by_source = {finding["source"]: finding["note"] for finding in findings[:2]}
    assert note_by_source.keys() == {"fruit", "hot"}
    assert note_by_source["hot"].endswith("look like opposites")
    # The multilingual model ranks the reversed link equally high, but its probability is too low for this note.
    if pretrained_pipeline.model.config.languages == ["en"]:
        assert "appears to be broader" in note_by_source["fruit"]


@pytest.mark.parametrize(
    ("command", "expected_pattern"),
    [
        ("predict.py", "antonym"),
        ("score_a_benchmark.py 200", r"^0\.[789]"),
        ("fine_tune.py 0.1", "PART_OF"),
        ("graded_entailment.py 0.2", r"penguin bird [456]"),
        ("own_template.py", "'tool'.*'place'"),
        ("stock_trainer.py", "'tool'.*'place'"),
    ],
)
def test_example_prints_the_expected_output(command, expected_pattern, checkout, python):
    script_name, *arguments = command.split()
    assert re.search(expected_pattern, python(checkout / "examples" / script_name, *arguments).stdout)


def test_example_pushes_and_downloads_a_model(model_dir, checkout, tmp_path):
    with run_http_server(Hub) as hub:
        process = run_python_with_hub(hub, tmp_path, checkout / "examples/push_and_download.py", model_dir, "me/model")
    assert "hypernym" in process.stdout


def test_readme_python_snippets_run(checkout):
    readme = (checkout / "README.md").read_text(encoding="utf-8")
    snippets = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    namespace = {}
    exec("\n".join(snippets), namespace)
    assert namespace["relate"]("dog", "animal")["label"] == "hypernym"


def test_readme_predict_commands_print_the_documented_output(checkout, cli):
    readme = (checkout / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"^\$ hf-lrc (predict .*)\n(.*)", readme, re.MULTILINE)
    assert examples
    for command, documented_output in examples:
        _, stdout, _ = cli(*shlex.split(command))
        # The scores in parentheses depend on the hardware.
        assert stdout.partition("(")[0] == documented_output.partition("(")[0]
