"""Measures the speed of this package and of its baselines in one run. Run it on an otherwise idle machine.

    python -m benchmarks.speed [BENCHMARK ...] [--sizes N ...] [--commands COMMAND ...]

By default, it runs all benchmarks. It requires Linux and the `wordnet` extra, and on a CPU the `onnx` extra.
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from datasets import Dataset, disable_progress_bars, load_dataset
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer, logging, pipeline

import hf_lrc
from benchmarks import baselines
from benchmarks.baselines import DEVICE, IS_GPU, ONNX_BATCH_SIZE, measure_median_seconds
from benchmarks.curation_timing import ARGUMENTS_BY_COMMAND, CurationSettings, iter_curation_results
from benchmarks.process_usage import measure_command, measure_python_process
from benchmarks.retrieval_timing import iter_encoding_results, iter_search_results
from hf_lrc import LexicalRelationPipeline
from hf_lrc.hub.model_card import save_with_card
from hf_lrc.model.builder import build_model
from hf_lrc.model.modeling import RelationOutput
from hf_lrc.pretrained import PRETRAINED_MODEL_NAMES
from hf_lrc.relations import PRETRAINED_LABELS, Pair
from hf_lrc.tables.writers import write_table
from hf_lrc.utils.hardware import describe_hardware, get_default_dtype

WORKLOAD_SCALE = 10 if IS_GPU else 1
# A CPU without bfloat16 is three times slower, so it gets fewer pairs.
PAIR_COUNT = 20_000 * WORKLOAD_SCALE if get_default_dtype(DEVICE) == torch.bfloat16 else 6_000
WARMUP_PAIR_COUNT = 500
PAPER_EPOCHS = 10
PREPROCESSING_PAIR_COUNT = 200_000


@dataclass(frozen=True)
class BenchmarkConfig:
    """The models to measure, a temporary directory, and the workload of the curation benchmark."""

    model: str
    backbone: str
    directory: Path
    curation: CurationSettings
    has_random_weights: bool = False


def print_row(name: str, value: object) -> None:
    """Print a row of the Markdown results table."""
    print(f"| {name} | {value} |", flush=True)


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    """Print each (name, value) row as soon as it is available."""
    for row in rows:
        print_row(*row)


def generate_pairs(count: int, words_per_term: int = 1) -> list[Pair]:
    """Generate distinct pairs from the test words of BLESS and ROOT09, on which nothing in this package was tuned."""
    words = []
    for dataset_name in ("bless", "root09"):
        for row in load_dataset(f"hf_lrc/{dataset_name}", split="test").to_list():
            words += [row["source"], row["target"]]
    rng = random.Random(0)
    pair_by_terms: dict[frozenset[str], Pair] = {}
    while len(pair_by_terms) < count:
        source = " ".join(rng.choices(words, k=words_per_term))
        target = " ".join(rng.choices(words, k=words_per_term))
        pair_by_terms.setdefault(frozenset((source, target)), (source, target))
    return list(pair_by_terms.values())


def count_required_flops(relate: LexicalRelationPipeline, pairs: Sequence[Pair]) -> int:
    """Count the FLOPs of the linear layers, without padding, and with one token per pair in most of the last layer."""
    config = relate.model.encoder.config
    shared_token_count = 2 if relate.processor.layout == "shared_frame" else 0
    token_count = sum(len(pair.ids) - shared_token_count for pair in relate.processor.encode(pairs))
    qkv_weight_count = 3 * config.hidden_size**2
    output_weight_count = config.hidden_size**2 + 2 * config.hidden_size * config.intermediate_size
    layer_count = config.num_hidden_layers
    weights_per_token = layer_count * qkv_weight_count + (layer_count - 1) * output_weight_count
    return 2 * (token_count * weights_per_token + len(pairs) * output_weight_count)


def measure_throughput(relate: LexicalRelationPipeline, pairs: Sequence[Pair] | Dataset) -> float:
    """Return the pairs per second of one pipeline call."""
    return len(pairs) / measure_median_seconds(partial(relate, pairs))


def measure_latency(function: Callable[[object], object], inputs: Sequence[object]) -> float:
    """Call `function` once for each of `inputs`, and return the median time in seconds."""
    input_iterator = iter(inputs)
    return measure_median_seconds(lambda: function(next(input_iterator)), len(inputs))


def benchmark_prediction(config: BenchmarkConfig) -> None:
    """Compare the pipeline's throughput and latency with the baselines, and measure its numerical stability."""
    relate = pipeline("lexical-relation", model=config.model)
    peak_flops = baselines.measure_peak_flops()
    print_row("Peak matrix multiplication throughput", f"{peak_flops / 1e9:,.0f} GFLOP/s")
    word_pairs = generate_pairs(PAIR_COUNT)
    paper_throughput = baselines.measure_paper_protocol(config.backbone, word_pairs, 3 * WORKLOAD_SCALE).prediction
    print_row("The paper's protocol", f"{paper_throughput:,.1f} pairs/s")
    relate(word_pairs[:WARMUP_PAIR_COUNT])

    workloads = {"single words": word_pairs, "three-word terms": generate_pairs(PAIR_COUNT // 4, 3)}
    for name, pairs in workloads.items():
        baseline_pairs = pairs[: len(pairs) // (10 if IS_GPU else 20)]
        standard_throughput, settings = baselines.measure_tuned_standard_pipeline(config.backbone, baseline_pairs)
        print_row(f"Tuned standard pipeline, {name}", f"{standard_throughput:,.0f} pairs/s ({settings})")
        if not IS_GPU:
            onnx_throughput = baselines.measure_onnx_runtime(config.backbone, pairs[: len(pairs) // 25])
            print_row(f"ONNX Runtime, {name}", f"{onnx_throughput:,.0f} pairs/s")
        seconds = measure_median_seconds(partial(relate, pairs))
        throughput = len(pairs) / seconds
        utilization = count_required_flops(relate, pairs) / seconds / peak_flops
        print_row(
            f"hf_lrc, {len(pairs):,} pairs of {name}",
            f"{throughput:,.0f} pairs/s: {throughput / standard_throughput:.1f}x the tuned standard pipeline, "
            f"{throughput / paper_throughput:.0f}x the protocol, {utilization:.0%} of the peak",
        )
    _report_latency(relate, config.backbone, word_pairs)
    _report_numerical_stability(relate, config.model, word_pairs[: PAIR_COUNT // 10])


def _report_latency(relate: LexicalRelationPipeline, backbone: str, pairs: list[Pair]) -> None:
    classify = baselines.load_standard_pipeline(backbone)
    for batch_size, repeat_count in ((1, 41), (100, 3)):
        batches = [pairs[index * batch_size : (index + 1) * batch_size] for index in range(repeat_count)]
        seconds = measure_latency(relate, batches)
        baseline_seconds = measure_latency(classify, [baselines.format_t1_prompts(batch) for batch in batches])
        print_row(
            f"{batch_size} per call, warm",
            f"{1000 * seconds:.1f} ms: {baseline_seconds / seconds:.1f}x as fast as the standard pipeline's "
            f"defaults ({1000 * baseline_seconds:,.0f} ms)",
        )


def _report_numerical_stability(relate: LexicalRelationPipeline, model: str, pairs: list[Pair]) -> None:
    predictions = relate(pairs)
    if get_default_dtype(DEVICE) != torch.float32:
        relate_fp32 = pipeline("lexical-relation", model=model, dtype="float32")
        match_count = sum(
            prediction["label"] == fp32_prediction["label"]
            for prediction, fp32_prediction in zip(predictions, relate_fp32(pairs), strict=True)
        )
        print_row("Labels that agree with fp32", f"{match_count / len(pairs):.2%}")
        f1 = hf_lrc.evaluate(relate, "cogalexv", split="train")["f1"]
        fp32_f1 = hf_lrc.evaluate(relate_fp32, "cogalexv", split="train")["f1"]
        print_row("F1 on CogALex-V's train split", f"{f1:.4f}, against {fp32_f1:.4f} in fp32")
    score_differences = [
        abs(relate(*pair)["score"] - prediction["score"])
        for pair, prediction in zip(pairs[:500], predictions, strict=False)
    ]
    print_row("Maximum score difference, single or batched (500 pairs)", f"{max(score_differences):.4f}")


def benchmark_models(config: BenchmarkConfig) -> None:
    """Measure the throughput, the latency and the cold start of each pretrained model."""
    for model_name in PRETRAINED_MODEL_NAMES:
        relate = pipeline("lexical-relation", model=hf_lrc.ready_model(model_name))
        word_pairs = generate_pairs(PAIR_COUNT // 10)
        phrase_pairs = generate_pairs(PAIR_COUNT // 25, 3)
        latency = measure_latency(relate, [word_pairs.pop() for _ in range(21)])
        word_throughput = measure_throughput(relate, word_pairs)
        phrase_throughput = measure_throughput(relate, phrase_pairs)
        usage = measure_command("predict", "dog", "animal", "--model", model_name)
        print_row(
            model_name,
            f"{word_throughput:,.0f} pairs/s of single words, {phrase_throughput:,.0f} of three-word terms, "
            f"{1000 * latency:.0f} ms for one pair; a new process {usage}",
        )


def benchmark_preprocessing(config: BenchmarkConfig) -> None:
    """Measure the pipeline with a model that returns zeros, which gives the upper limit on any accelerator."""
    relate = pipeline("lexical-relation", model=config.model)

    def return_zeros(read: torch.Tensor, **inputs: object) -> RelationOutput:
        return RelationOutput(logits=torch.zeros(len(read), len(relate.predictor.labels), device=read.device))

    for name, words_per_term in (("single words", 1), ("three-word terms", 3)):
        pairs = generate_pairs(PREPROCESSING_PAIR_COUNT, words_per_term)
        with patch.object(relate.model, "forward", return_zeros):
            seconds = measure_median_seconds(partial(relate, pairs), 3)
        print_row(f"Everything but the model, {name}", f"{len(pairs) / seconds:,.0f} distinct pairs/s")


def benchmark_curation(config: BenchmarkConfig) -> None:
    """Measure the first and the second run of each curation command."""
    print_rows(iter_curation_results(config.curation))


def benchmark_encoding(config: BenchmarkConfig) -> None:
    """Measure the default sentence encoders."""
    print_rows(iter_encoding_results())


def benchmark_search(config: BenchmarkConfig) -> None:
    """Measure exact and approximate search at each size."""
    print_rows(iter_search_results(config.curation.concept_counts))


def benchmark_interfaces(config: BenchmarkConfig) -> None:
    """Compare the throughput for a list, a `Dataset` and a file."""
    relate = pipeline("lexical-relation", model=config.model)
    pairs = generate_pairs(PAIR_COUNT // 2)
    relate(pairs[:WARMUP_PAIR_COUNT])
    subset_seconds = measure_median_seconds(partial(relate, pairs[: len(pairs) // 10]))
    list_seconds = measure_median_seconds(partial(relate, pairs))
    print_row(
        "A list",
        f"{len(pairs) / list_seconds:,.0f} pairs/s, in {list_seconds / subset_seconds:.1f}x the time of a tenth of it",
    )
    dataset = Dataset.from_list([{"source": source, "target": target} for source, target in pairs])
    input_path = config.directory / "pairs.csv"
    write_table(input_path, ["source", "target"], pairs)
    interfaces = {
        "A Dataset": partial(relate, dataset),
        "predict --input": partial(hf_lrc.predict_file, input_path, config.directory / "output.csv", model=relate),
    }
    for name, predict in interfaces.items():
        seconds = measure_median_seconds(predict)
        print_row(name, f"{len(pairs) / seconds:,.0f} rows/s: {list_seconds / seconds:.0%} of a list's throughput")


def benchmark_training(config: BenchmarkConfig) -> None:
    """Compare `hf-lrc train cogalexv` with the extrapolated time of the paper's protocol."""
    step_count = 6 * WORKLOAD_SCALE
    pairs = generate_pairs(baselines.PAPER_EVAL_BATCH_SIZE * step_count)
    paper_throughput = baselines.measure_paper_protocol(config.backbone, pairs, step_count)
    paper_seconds = PAPER_EPOCHS * len(load_dataset("hf_lrc/cogalexv", split="train")) / paper_throughput.training
    print_row(
        "The paper's protocol on CogALex-V", f"{paper_throughput.training:,.1f} pairs/s, so {paper_seconds:,.0f} s"
    )
    model_directory = config.directory / "model"
    seconds = measure_median_seconds(partial(_run_train_command, config, model_directory))
    print_row("hf-lrc train cogalexv, end to end", f"{seconds:.0f} s: 1/{paper_seconds / seconds:.0f} of the protocol")
    if config.has_random_weights:
        return
    relate = pipeline("lexical-relation", model=model_directory)
    throughput = measure_throughput(relate, load_dataset("hf_lrc/cogalexv", split="test"))
    f1 = hf_lrc.evaluate(relate, "cogalexv")["f1"]
    print_row(
        "That model on the test split",
        f"F1 {f1:.3f}, {throughput:,.0f} pairs/s: {throughput / paper_throughput.prediction:.0f}x the protocol",
    )


def _run_train_command(config: BenchmarkConfig, output_directory: Path) -> None:
    arguments = ["train", "cogalexv", "--model", config.backbone, "--output", str(output_directory)]
    process = subprocess.run([sys.executable, "-m", "hf_lrc", *arguments], capture_output=True, text=True)
    # Training from random weights may collapse. Any other failure must not be reported as a fast run.
    is_expected_failure = config.has_random_weights and "Training collapsed" in process.stderr
    if process.returncode and not is_expected_failure:
        sys.exit(process.stderr)


def benchmark_tools(config: BenchmarkConfig) -> None:
    """Measure the research commands, and the memory use of `predict` on large files."""
    options_by_command: dict[str, list[str | Path]] = {
        "evaluate": [],
        "analyze": ["--output", config.directory / "analysis.html"],
        "project": ["--output", config.directory],
    }
    for command, options in options_by_command.items():
        print_row(f"hf-lrc {command} base cogalexv", measure_command(command, config.model, "cogalexv", *options))
    print_row("hf-lrc export cogalexv", measure_command("export", "cogalexv", "--output", config.directory / "export"))
    print_row("hf-lrc report", measure_command("report", Path(__file__).parent / "results" / "tuned"))
    distinct_pairs = generate_pairs(100)
    input_path = config.directory / "large.csv"
    output_path = config.directory / "output.csv"
    for row_count in (100_000, 1_000_000):
        write_table(input_path, ["source", "target"], itertools.islice(itertools.cycle(distinct_pairs), row_count))
        usage = measure_command("predict", "--model", config.model, "--input", input_path, "--output", output_path)
        print_row(f"predict --input, {row_count:,} rows of 100 distinct pairs", usage)


def benchmark_startup(config: BenchmarkConfig) -> None:
    """Measure the startup time of the command line and of its heavy imports, as the median of three runs."""
    arguments_by_name = {
        "hf-lrc --help": ["-m", "hf_lrc", "--help"],
        "Importing torch and the model's class": ["-c", "import torch; from transformers import RobertaModel"],
        "hf-lrc predict dog animal": ["-m", "hf_lrc", "predict", "dog", "animal", "--model", config.model],
    }
    for name, arguments in arguments_by_name.items():
        median_usage = sorted(measure_python_process(*arguments) for _ in range(3))[1]
        print_row(name, f"{median_usage.seconds:.2f} s, {median_usage.peak_gigabytes:.1f} GB")


def benchmark_onnx(config: BenchmarkConfig) -> None:
    """Measure the ONNX export, its example script in a new process, and its batched throughput."""
    import onnxruntime

    onnx_directory = config.directory / "onnx"
    relate = pipeline("lexical-relation", config.model)
    export_seconds = measure_median_seconds(partial(hf_lrc.export_onnx, config.model, onnx_directory))
    print_row("export_onnx", f"{export_seconds:.0f} s")
    cold_start_seconds = measure_median_seconds(partial(_run_onnx_example, onnx_directory, [("dog", "animal")]), 3)
    print_row("The ONNX example's first prediction", f"{cold_start_seconds:.2f} s")

    pairs = generate_pairs(300) + generate_pairs(100, 3)
    onnx_labels = _run_onnx_example(onnx_directory, pairs)
    match_count = sum(
        label == prediction["label"] for label, prediction in zip(onnx_labels, relate(pairs), strict=True)
    )
    print_row("Its labels that match the pipeline's", f"{match_count} of {len(pairs)}")

    session = onnxruntime.InferenceSession(onnx_directory / "model.onnx")
    pairs = generate_pairs(1024 * WORKLOAD_SCALE)
    texts = sorted((f" {source} <mask> {target}" for source, target in pairs), key=len)

    def run_batches() -> None:
        for start in range(0, len(texts), ONNX_BATCH_SIZE):
            batch_texts = texts[start : start + ONNX_BATCH_SIZE]
            inputs = relate.processor.tokenizer(batch_texts, padding=True, return_tensors="np")
            session.run(None, {**inputs, "swapped": [False] * len(batch_texts)})

    print_row("ONNX Runtime on that graph", f"{len(pairs) / measure_median_seconds(run_batches):,.0f} pairs/s")
    print_row("The pipeline on the same pairs", f"{measure_throughput(relate, pairs):,.0f} pairs/s")


def _run_onnx_example(onnx_directory: Path, pairs: Sequence[Pair]) -> list[str]:
    """Return the label that examples/onnx_predict.py prints for each pair."""
    script_path = Path(__file__).parents[1] / "examples" / "onnx_predict.py"
    input_lines = "".join(f"{source}\t{target}\n" for source, target in pairs)
    output = subprocess.check_output([sys.executable, script_path, onnx_directory], input=input_lines, text=True)
    return [line.split()[0] for line in output.splitlines()]


def create_random_models(config: BenchmarkConfig, architecture_directory: str) -> BenchmarkConfig:
    """Return `config` with randomly initialized models, for a machine that cannot download the pretrained weights."""
    backbone_directory = str(config.directory / "random_backbone")
    model_directory = config.directory / "random_model"
    backbone = AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(architecture_directory))
    backbone.save_pretrained(backbone_directory)
    AutoTokenizer.from_pretrained(architecture_directory).save_pretrained(backbone_directory)
    labels = PRETRAINED_LABELS
    model, processor, _ = build_model(
        backbone_directory, labels, labels, "short", graded=True, normalise_terms=True, share_frame=True
    )
    model.config.symmetric = True
    save_with_card(model, processor, model_directory)
    return replace(config, model=str(model_directory), backbone=backbone_directory, has_random_weights=True)


BENCHMARKS = {
    "predict": benchmark_prediction,
    "models": benchmark_models,
    "interfaces": benchmark_interfaces,
    "preprocessing": benchmark_preprocessing,
    "encoding": benchmark_encoding,
    "search": benchmark_search,
    "curation": benchmark_curation,
    "train": benchmark_training,
    "tools": benchmark_tools,
    "start": benchmark_startup,
    "onnx": benchmark_onnx,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmarks", nargs="*", default=list(BENCHMARKS), help=f"any of {', '.join(BENCHMARKS)}")
    parser.add_argument("--random-weights", metavar="DIR", help="a directory with roberta-base's config and tokenizer")
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[1000, 10_000], metavar="N", help="the sizes for curation and search"
    )
    commands = list(ARGUMENTS_BY_COMMAND)
    parser.add_argument("--commands", nargs="+", choices=commands, default=commands, help="the commands for curation")
    parser.add_argument("--baseline", type=Path, metavar="DIR", help="also time the commands of the checkout in DIR")
    parser.add_argument("--verify", action="store_true", help="compare each second run with a run with --no-cache")
    arguments = parser.parse_args()
    for name in arguments.benchmarks:
        if name not in BENCHMARKS:
            parser.error(f"expected one of {', '.join(BENCHMARKS)}, but got {name!r}")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    disable_progress_bars()
    print(f"| {describe_hardware(DEVICE)}; torch {torch.__version__} | |\n|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        config = BenchmarkConfig(
            model=hf_lrc.ready_model(),
            backbone="FacebookAI/roberta-base",
            directory=Path(directory),
            curation=CurationSettings(arguments.commands, arguments.sizes, arguments.baseline, arguments.verify),
        )
        if arguments.random_weights:
            config = create_random_models(config, arguments.random_weights)
        for name in arguments.benchmarks:
            BENCHMARKS[name](config)


if __name__ == "__main__":
    main()
