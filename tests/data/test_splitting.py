import random

import tiny
from hypothesis import given
from hypothesis import strategies as st

from hf_lrc.data.loading import load_data
from hf_lrc.data.splitting import split_held_out_pairs


@given(st.lists(st.integers(3, 40), min_size=1, max_size=25), st.integers(30, 3000), st.integers(0, 99))
def test_split_held_out_pairs_partitions_rows_with_every_label_in_each_split(label_counts, word_count, seed):
    labels = [label for label, count in enumerate([50, *label_counts]) for _ in range(count)]
    rng = random.Random(seed)
    pairs = [(f"source{index}", f"word{rng.randrange(word_count)}") for index in range(len(labels))]
    splits, _ = split_held_out_pairs(pairs, labels, ("validation", "test"))
    assert sorted(index for row_indices in splits.values() for index in row_indices) == list(range(len(labels)))
    for split_name in ("train", "validation", "test"):
        assert {labels[index] for index in splits[split_name]} == set(labels)


def test_split_held_out_pairs_keeps_a_small_dataset_in_train():
    pairs = [(f"source{index}", f"target{index}") for index in range(49)]
    splits, message = split_held_out_pairs(pairs, [0] * 49, ("validation", "test"))
    assert splits == {"train": list(range(49))}
    assert "fewer than 50" in message


def test_prepare_for_training_warns_about_labels_missing_from_a_split(tmp_path, caplog):
    rows = [*tiny.ROWS, ("hot", "cold", "antonym")]
    dataset = load_data(tiny.write_rows(tmp_path / "pairs.tsv", rows)).prepare_for_training()
    assert dataset.labels.index("antonym") in dataset.splits["train"]["label"]
    assert "too few pairs to appear in the test split: antonym" in caplog.text
