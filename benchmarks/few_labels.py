"""Measures the learning curve: weighted F1 by training set size, from a plain encoder and from a pretrained model.

    python -m benchmarks.few_labels [--data evalution] [--sizes 50 200 1000] [--split validation]

Each training set is a random sample of the train split, and contains the smaller ones. All models are scored on the
same full split.
"""

import argparse
import tempfile

from datasets import DatasetDict, load_dataset

import hf_lrc


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="evalution", help="a built-in dataset")
    parser.add_argument("--models", nargs="+", default=["FacebookAI/roberta-base", "base"], help="the initial models")
    parser.add_argument("--sizes", nargs="+", type=int, default=[50, 200, 1000], help="the numbers of training pairs")
    parser.add_argument("--split", choices=["validation", "test"], default="test", help="the split to score on")
    return parser.parse_args()


def main() -> None:
    """Train each model on each sample size, and print one Markdown table row for each run."""
    arguments = parse_arguments()
    dataset = load_dataset(f"hf_lrc/{arguments.data}")
    shuffled_train_split = dataset["train"].shuffle(seed=0)
    for size in arguments.sizes:
        sample = DatasetDict(train=shuffled_train_split.select(range(size)), test=dataset[arguments.split])
        for model in arguments.models:
            with tempfile.TemporaryDirectory() as output_directory:
                result = hf_lrc.train(sample, model=model, output_dir=output_directory)
            print(f"| {size:,} | {model} | {result.scores['f1']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
