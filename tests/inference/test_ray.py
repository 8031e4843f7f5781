import pandas as pd
import pytest
import tiny

pytestmark = pytest.mark.slow

# Start a new cluster that listens only on the loopback interface and sends no usage statistics.
LOCAL_CLUSTER_ENVIRONMENT = {
    "RAY_ADDRESS": "local",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def test_ray_predict_with_two_workers_matches_the_pipeline(relate, model_dir, checkout, python, tmp_path):
    pytest.importorskip("ray", reason="requires the `ray` extra")
    input_path = tmp_path / "pairs.parquet"
    output_directory = tmp_path / "predictions"
    table = pd.DataFrame([row[:2] for row in tiny.ROWS] * 50, columns=["source", "target"])
    table.assign(row_index=table.index).to_parquet(input_path)
    # Without this file in HOME, Ray queries the cloud providers' metadata endpoints to detect where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    script_path = checkout / "examples/ray_predict.py"
    python(script_path, input_path, output_directory, model_dir, HOME=str(tmp_path), **LOCAL_CLUSTER_ENVIRONMENT)
    actual = pd.read_parquet(output_directory).sort_values("row_index")
    expected = pd.DataFrame(relate(table))
    assert actual["predicted_label"].tolist() == expected["label"].tolist()
    assert actual["predicted_score"].tolist() == pytest.approx(expected["score"].tolist(), abs=0.01)
