import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from datasets import Dataset
from datasets.fingerprint import Hasher
from transformers import AutoModel, AutoProcessor, pipeline
from transformers.pipelines.pt_utils import KeyDataset, KeyPairDataset

from hf_lrc import InputError
from hf_lrc.model.builder import build_model
from hf_lrc.relations import INVERSE_RELATIONS, PRETRAINED_LABELS

PAIRS = [("dog", "animal"), ("cat", "same")]
COLUMNS = {"note": [1, 2], "target": ["animal", "same"], "source": ["dog", "cat"]}
COLUMN_FACTORIES = [list, np.array, pd.Series, lambda terms: Dataset.from_dict({"term": terms})["term"]]
RELOAD_SCRIPT = f"""
from transformers import pipeline
import hf_lrc, json
print(json.dumps(pipeline("lexical-relation", model="saved")({PAIRS})))
"""


def get_labels(predictions):
    return [prediction["label"] for prediction in predictions]


def get_scores(predictions):
    return [prediction["score"] for prediction in predictions]


def approximate_predictions(predictions):
    return [pytest.approx(prediction, abs=0.02) for prediction in predictions]


@pytest.fixture
def cpu_pipeline(model_dir):
    return pipeline("lexical-relation", model=model_dir, device="cpu")


@pytest.fixture(scope="module")
def symmetric_pipeline(encoders):
    model, processor, _ = build_model(
        encoders["roberta"], PRETRAINED_LABELS, PRETRAINED_LABELS, "short", graded=True, normalise_terms=True
    )
    model.config.symmetric = True
    return pipeline("lexical-relation", model=model, processor=processor)


@pytest.mark.parametrize(
    "arguments", [("dog", "animal"), [("dog", "animal")], [["dog", "animal"]], [{"source": "dog", "target": "animal"}]]
)
def test_pipeline_accepts_one_pair(relate, arguments):
    assert relate(*arguments) == {"label": "hypernym", "score": pytest.approx(1, abs=0.2)}


@pytest.mark.parametrize(
    "pairs",
    [
        PAIRS,
        tuple(PAIRS),
        [list(PAIRS[0]), {"source": "cat", "target": "same"}],
        Dataset.from_dict(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(PAIRS),
        pd.Series(PAIRS),
        np.array(PAIRS),
        COLUMNS,
        Dataset.from_dict({"pair": PAIRS})["pair"],
        KeyDataset(Dataset.from_dict({"pair": PAIRS}), "pair"),
        KeyPairDataset(Dataset.from_dict(COLUMNS), "source", "target"),
        [{"text": source, "text_pair": target} for source, target in PAIRS],
    ],
)
def test_pipeline_accepts_a_collection_of_pairs(relate, pairs):
    assert get_labels(relate(pairs)) == ["hypernym", "synonym"]


@pytest.mark.parametrize("make_column", COLUMN_FACTORIES)
def test_pipeline_accepts_two_columns(relate, make_column):
    sources = make_column(COLUMNS["source"])
    targets = make_column(COLUMNS["target"])
    assert relate(sources, targets) == relate(text=sources, text_pair=targets) == relate(PAIRS)


@pytest.mark.parametrize("make_column", COLUMN_FACTORIES)
def test_pipeline_rejects_columns_of_different_lengths(relate, make_column):
    with pytest.raises(InputError, match="as many sources as targets"):
        relate(make_column(["dog", "cat"]), make_column(["animal"]))


def test_pipeline_accepts_text_and_text_pair(relate):
    assert relate("dog", text_pair="animal") == relate({"text": "dog", "text_pair": "animal"}) == relate(PAIRS[0])


def test_pipeline_accepts_empty_inputs(relate):
    assert relate([]) == []
    assert list(relate(iter([]))) == []
    assert relate(pd.DataFrame({"source": [], "target": []})) == []


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("dog",),
        ("a", "b", "c"),
        (["a", "b", "c"],),
        ([("a", "b", "c")],),
        ({"a", "b"},),
        (PAIRS, PAIRS),
        (PAIRS[0], PAIRS[1]),
        ({"source": "a"},),
        ("dog", None),
        (None,),
    ],
)
def test_pipeline_rejects_other_inputs_with_a_usage_hint(relate, arguments):
    with pytest.raises(InputError, match=r'relate\("dog", "animal"\)'):
        relate(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0}, "top_k to be None or a positive integer, but got 0"),
        ({"batch_size": 1.5}, "batch_size to be None or a positive integer, but got 1.5"),
        ({"topk": 1}, "top_k or batch_size, but got 'topk'"),
    ],
)
def test_pipeline_rejects_invalid_options(relate, options, message):
    with pytest.raises(InputError, match=message):
        relate(PAIRS, **options)


def test_pipeline_fingerprint_is_unchanged_by_a_call(cpu_pipeline):
    fingerprint = Hasher.hash(cpu_pipeline)
    cpu_pipeline(PAIRS)
    assert Hasher.hash(cpu_pipeline) == fingerprint


def test_pipeline_can_be_pickled_after_a_call(cpu_pipeline):
    expected = cpu_pipeline(PAIRS)
    assert pickle.loads(pickle.dumps(cpu_pipeline))(PAIRS) == expected


@pytest.mark.filterwarnings("ignore:.*fork")
def test_pipeline_maps_over_a_dataset_in_two_processes(cpu_pipeline):
    expected = cpu_pipeline(PAIRS)
    dataset = Dataset.from_dict(COLUMNS)
    mapped = dataset.map(lambda batch: {"prediction": cpu_pipeline(batch)}, batched=True, num_proc=2)
    assert mapped["prediction"][:] == approximate_predictions(expected)


def test_pipeline_follows_the_order_of_a_shuffled_dataset(relate):
    assert get_labels(relate(Dataset.from_dict(COLUMNS).select([1, 0]))) == ["synonym", "hypernym"]


def test_pipeline_reads_an_iterator_lazily(relate):
    predictions = relate(itertools.cycle(PAIRS))
    assert get_labels(itertools.islice(predictions, 30)) == ["hypernym", "synonym"] * 15


def test_pipeline_yields_all_predictions_before_an_invalid_row(relate):
    predictions = relate(iter([*PAIRS, PAIRS[0], ("dog", ""), PAIRS[0]]))
    assert get_labels(itertools.islice(predictions, 3)) == ["hypernym", "synonym", "hypernym"]
    with pytest.raises(InputError, match="Row 4: the target is empty"):
        next(predictions)


def test_pipeline_top_k_none_ranks_all_labels(relate):
    rankings = relate(PAIRS, top_k=None)
    assert [len(ranking) for ranking in rankings] == [3, 3]
    scores = get_scores(rankings[0])
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1)


def test_pipeline_takes_a_default_top_k(model_dir):
    relate = pipeline("lexical-relation", model=model_dir, top_k=2, local_files_only=True)
    assert [set(entry) for entry in relate("dog", "animal")] == [{"label", "score"}] * 2


def test_pipeline_runs_each_distinct_pair_once_and_keeps_the_order(relate):
    distinct_rows = tiny.ROWS[::-7]
    rows = distinct_rows * 3
    batch_sizes = []

    def record_batch_size(module, inputs, output):
        batch_sizes.append(len(output.logits))

    with relate.model.register_forward_hook(record_batch_size):
        predictions = relate([row[:2] for row in rows], batch_size=5)
    assert get_labels(predictions) == [label for _, _, label in rows]
    assert sum(batch_sizes) == len(distinct_rows)
    assert max(batch_sizes) == 5


def test_run_single_matches_a_call(relate):
    assert relate.run_single(PAIRS[0], {}, {}, {}) == relate(PAIRS[0])


def test_pipeline_matches_the_auto_classes(relate, model_dir):
    inputs = AutoProcessor.from_pretrained(model_dir)(PAIRS)
    logits = AutoModel.from_pretrained(model_dir)(**inputs).logits
    top_probabilities = logits.softmax(-1).max(-1).values
    assert top_probabilities.tolist() == pytest.approx(get_scores(relate(PAIRS)), abs=0.02)


def test_pipeline_of_a_symmetric_model_inverts_a_swapped_pair_exactly(symmetric_pipeline):
    for source, target, _ in tiny.ROWS[::20]:
        forward_ranking = symmetric_pipeline(source, target, top_k=None)
        backward_ranking = symmetric_pipeline(target, source, top_k=None)
        expected = {INVERSE_RELATIONS[entry["label"]]: entry["score"] for entry in forward_ranking}
        assert {entry["label"]: entry["score"] for entry in backward_ranking} == expected
        assert symmetric_pipeline(source, target)["entailment"] != symmetric_pipeline(target, source)["entailment"]


def test_pipeline_of_a_symmetric_model_predicts_equal_terms_as_synonyms(symmetric_pipeline):
    assert symmetric_pipeline("Ice_Cream", " ice cream") == {"label": "synonym", "score": 1.0, "entailment": 6.0}


def test_save_pretrained_output_loads_silently_in_a_new_process(relate, python, tmp_path):
    relate.save_pretrained(tmp_path / "saved")
    process = python("-c", RELOAD_SCRIPT)
    assert json.loads(process.stdout) == relate(PAIRS)
    assert process.stderr == ""


def test_save_pretrained_writes_no_local_path(relate, tmp_path):
    relate.save_pretrained(tmp_path)
    local_path = str(tmp_path.parent).encode()
    assert not any(local_path in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
def test_pipeline_on_a_gpu_matches_the_cpu(relate, cpu_pipeline):
    pairs = [row[:2] for row in tiny.ROWS]
    assert relate.device.type == "cuda"
    assert relate(pairs) == approximate_predictions(cpu_pipeline(pairs))
