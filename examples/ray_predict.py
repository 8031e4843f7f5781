"""Predict a large table on Ray Data. Usage: ray_predict.py PAIRS.parquet OUTPUT_DIR [MODEL] [WORKERS]

It connects to the cluster at RAY_ADDRESS, or starts a local one. Every node needs hf_lrc and access to the files.
"""

import sys
from collections.abc import Collection

import ray


class RelationPredictor:
    """A Ray actor. Each worker creates one instance, so it loads the model only once."""

    def __init__(self, model: str | None) -> None:
        from transformers import pipeline

        import hf_lrc

        self.relate = pipeline("lexical-relation", model=model or hf_lrc.ready_model())

    def __call__(self, batch: dict[str, Collection]) -> dict[str, Collection]:
        predictions = self.relate(batch["source"], batch["target"])
        prediction_columns = {}
        for key in predictions[0]:
            prediction_columns[f"predicted_{key}"] = [prediction[key] for prediction in predictions]
        return batch | prediction_columns


def main(input_path: str, output_directory: str, model: str | None = None, workers: str = "2") -> None:
    worker_count = int(workers)
    ray.init(include_dashboard=False)
    # Reserve one CPU for the read and write tasks, which would never be scheduled if the workers held all CPUs.
    available_cpus = ray.cluster_resources()["CPU"] - 1
    predictions = ray.data.read_parquet(input_path).map_batches(
        RelationPredictor,
        batch_size=4096,
        compute=ray.data.ActorPoolStrategy(size=worker_count),
        num_cpus=min(1, available_cpus / worker_count),
        fn_constructor_args=[model],
    )
    predictions.write_parquet(output_directory, mode="error")


if __name__ == "__main__":
    main(*sys.argv[1:])
