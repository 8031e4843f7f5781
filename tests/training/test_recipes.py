import pytest
import tiny

from hf_lrc.data.loading import load_data
from hf_lrc.training.recipes import choose_recipe, override_settings
from hf_lrc.training.train import plan_training


@pytest.mark.parametrize(
    ("name", "is_graded", "expected"), [("tuned", False, True), ("tuned", True, False), ("paper", False, False)]
)
def test_choose_recipe_calibrates_only_tuned_ungraded_runs(name, is_graded, expected):
    assert choose_recipe(name, 1000, is_graded=is_graded).calibrate is expected


@pytest.mark.parametrize(
    ("name", "pair_count", "is_relation_model", "expected"),
    [
        ("tuned", 10_579, False, True),
        ("tuned", 10_580, False, False),
        ("tuned", 100_000, False, False),
        ("tuned", 100_000, True, True),
        ("paper", 100_000, False, True),
    ],
)
def test_choose_recipe_disables_dropout_only_for_plain_encoder_on_large_dataset(
    name, pair_count, is_relation_model, expected
):
    recipe = choose_recipe(name, pair_count, is_relation_model=is_relation_model)
    assert recipe.dropout is expected
    assert override_settings(recipe, {}) == recipe


@pytest.mark.parametrize(
    ("pair_count", "settings", "expected"),
    [
        (100_000, {"epochs": 3}, False),
        (100_000, {"epochs": 4}, True),
        (100_000, {"epochs": 4, "dropout": False}, False),
        (1000, {"epochs": 1}, True),
    ],
)
def test_override_settings_enables_dropout_above_3_epochs(pair_count, settings, expected):
    assert override_settings(choose_recipe("tuned", pair_count), settings).dropout is expected


@pytest.fixture
def plan_recipe(tmp_path):
    """Returns the default recipe for 1,000 pairs with the labels `label` and `synonym`."""

    def plan(model, label, template=None):
        rows = [(f"a{index}", f"b{index}", "synonym" if index % 2 else label) for index in range(1000)]
        dataset = load_data(tiny.write_rows(tmp_path / f"{label}.tsv", rows))
        return plan_training(dataset, model, template, "tuned", 0, "test", {}).recipe

    return plan


def test_plan_training_reduces_epochs_only_for_same_labels_and_template(plan_recipe, encoders, model_dir):
    default_epochs = plan_recipe(encoders["roberta"], "IsA").epochs
    assert plan_recipe(model_dir, "IsA").epochs < default_epochs
    assert plan_recipe(model_dir, "made of").epochs == default_epochs
    assert plan_recipe(model_dir, "IsA", template="T1").epochs == default_epochs


def test_plan_training_averages_weights_only_for_relation_model(plan_recipe, encoders, model_dir):
    assert plan_recipe(model_dir, "IsA").average_with_start
    assert plan_recipe(model_dir, "made of").average_with_start
    assert not plan_recipe(encoders["roberta"], "IsA").average_with_start
