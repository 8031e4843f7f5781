"""The baselines of `benchmarks.speed`.

They are the paper's protocol, the standard text-classification pipeline, ONNX Runtime, and the peak matrix
multiplication throughput of the hardware. To measure them, run: python -m benchmarks.speed predict train
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Pipeline,
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    pipeline,
)

from hf_lrc.relations import Pair
from hf_lrc.utils.hardware import get_default_device, get_default_dtype

DEVICE = get_default_device()
IS_GPU = DEVICE.type == "cuda"
ONNX_BATCH_SIZE = 64
PAPER_TRAIN_BATCH_SIZE = 32
PAPER_EVAL_BATCH_SIZE = 64
_PAPER_SEQUENCE_LENGTH = 64
_LABEL_COUNT = 5


class Throughput(NamedTuple):
    """Pairs per second."""

    training: float
    prediction: float


def measure_median_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall-clock time of `repeat_count` calls of `function`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        if IS_GPU:
            torch.cuda.synchronize()
        durations.append(time.perf_counter() - start_time)
    return sorted(durations)[repeat_count // 2]


def format_t1_prompts(pairs: Sequence[Pair]) -> list[str]:
    """Fill the paper's template T1 with each pair."""
    return [f"' {source} ' </s> ' {target} '" for source, target in pairs]


def load_classifier(backbone: str) -> PreTrainedModel:
    """Load `backbone` with a randomly initialized sequence classification head."""
    return AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=_LABEL_COUNT)


def load_standard_pipeline(backbone: str, dtype: torch.dtype = torch.float32) -> Pipeline:
    """Load the text-classification pipeline of `transformers` on `backbone`."""
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    model = load_classifier(backbone).to(dtype)
    return pipeline("text-classification", model=model, tokenizer=tokenizer, device=DEVICE)


def measure_paper_protocol(backbone: str, pairs: Sequence[Pair], step_count: int) -> Throughput:
    """Measure `step_count` batches of the paper's protocol: T1 padded to 64 tokens, float32, the standard Trainer."""
    row_count = PAPER_EVAL_BATCH_SIZE * step_count
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    inputs = tokenizer(format_t1_prompts(pairs[:row_count]), padding="max_length", max_length=_PAPER_SEQUENCE_LENGTH)
    dataset = Dataset.from_dict({**inputs, "labels": [index % _LABEL_COUNT for index in range(row_count)]})
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = TrainingArguments(
            output_directory,
            per_device_train_batch_size=PAPER_TRAIN_BATCH_SIZE,
            per_device_eval_batch_size=PAPER_EVAL_BATCH_SIZE,
            learning_rate=2e-5,
            weight_decay=0.01,
            max_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            dataloader_pin_memory=IS_GPU,
        )
        trainer = Trainer(load_classifier(backbone), arguments, train_dataset=dataset)
        trainer.remove_callback(PrinterCallback)
        trainer.train()  # warm-up
        trainer.args.max_steps = step_count
        training_seconds = measure_median_seconds(trainer.train)
        prediction_seconds = measure_median_seconds(partial(trainer.predict, dataset))
    return Throughput(PAPER_TRAIN_BATCH_SIZE * step_count / training_seconds, row_count / prediction_seconds)


def measure_tuned_standard_pipeline(backbone: str, pairs: Sequence[Pair]) -> tuple[float, str]:
    """Return the standard pipeline's best throughput in pairs per second, and the dtype and batch size that gave it."""
    texts = format_t1_prompts(pairs)
    default_dtype = get_default_dtype(DEVICE)
    batch_sizes = (256, 1024, 4096) if IS_GPU else (16, 32, 64, 128)
    throughput_by_settings = {}
    for dtype in dict.fromkeys((default_dtype, torch.float32)):
        classify = load_standard_pipeline(backbone, dtype)
        sample = texts if dtype == default_dtype else texts[: len(texts) // 3]
        for batch_size in batch_sizes:
            classify(sample[:batch_size], batch_size=batch_size)  # warm-up
            seconds = measure_median_seconds(partial(classify, sample, batch_size=batch_size))
            throughput_by_settings[f"{dtype}, batch {batch_size}"] = len(sample) / seconds
    best_settings = max(throughput_by_settings, key=throughput_by_settings.__getitem__)
    return throughput_by_settings[best_settings], best_settings


def measure_onnx_runtime(backbone: str, pairs: Sequence[Pair]) -> float:
    """Return the throughput of an unoptimized float32 ONNX export, in pairs per second."""
    import onnxruntime

    tokenizer = AutoTokenizer.from_pretrained(backbone)
    texts = format_t1_prompts(pairs)
    input_names = ["input_ids", "attention_mask"]
    example_texts = format_t1_prompts([("dog", "animal"), ("ice cream", "food")])
    example_batch = tokenizer(example_texts, padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        model_path = f"{directory}/model.onnx"
        torch.onnx.export(
            load_classifier(backbone).eval(),
            tuple(example_batch[name] for name in input_names),
            model_path,
            input_names=input_names,
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in input_names},
            dynamo=False,
        )
        session = onnxruntime.InferenceSession(model_path)

    def run_batches() -> None:
        for start in range(0, len(texts), ONNX_BATCH_SIZE):
            batch = tokenizer(texts[start : start + ONNX_BATCH_SIZE], padding=True, return_tensors="np")
            session.run(None, {name: batch[name] for name in input_names})

    return len(texts) / measure_median_seconds(run_batches)


def measure_peak_flops() -> float:
    """Return the FLOP/s of the fastest of 20 large matrix multiplications, in the dtype that prediction uses."""
    size = 8192 if IS_GPU else 2048
    left, right = (torch.randn(size, size, device=DEVICE).to(get_default_dtype(DEVICE)) for _ in range(2))
    min_seconds = min(measure_median_seconds(partial(torch.matmul, left, right)) for _ in range(20))
    return 2 * size**3 / min_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.parse_args()
    parser.print_help()


if __name__ == "__main__":
    main()
