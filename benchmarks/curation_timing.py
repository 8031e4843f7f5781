"""Times the curation commands for `benchmarks.speed`, on the top levels of WordNet's noun hierarchy.

Each command runs in a new process with an empty cache, and again after one concept is renamed. Startup is the time that
a process needs to import both models' code, load them and run each on one input.
"""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas

from benchmarks.process_usage import ProcessUsage, measure_command, measure_python_process
from benchmarks.vocabulary_sampling import generate_terms
from hf_lrc.tables.writers import write_table

# The arguments that end in `.tsv` or `.txt` are the files of `_write_inputs`.
ARGUMENTS_BY_COMMAND = {
    "predict": "predict --input pairs.tsv",
    "audit": "audit hierarchy.tsv",
    "place": "place hierarchy.tsv --input new_terms.txt",
    "suggest": "suggest terms.tsv",
    "queries": "suggest queries.tsv --queries",
    "match": "match hierarchy.tsv target.tsv",
    "build": "build top_terms.txt",
    "apply": "apply hierarchy.tsv review.tsv",
}
_STARTUP_SCRIPT = """
from hf_lrc.cli.process_tuning import tune_process
tune_process()
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.retrieval.term_index import TermIndex
from hf_lrc.utils.runtime_options import use_runtime_options
with use_runtime_options(cache=False):
    Predictor.load("base").score_pairs([("dog", "animal")])
    TermIndex(["dog"], load_sentence_encoder(None, "en"))
"""
_WORDNET_LEMMA_LIMIT = 200_000


@dataclass(frozen=True)
class CurationSettings:
    """What to measure.

    Attributes:
        commands: Keys of `ARGUMENTS_BY_COMMAND`.
        concept_counts: The input sizes, in ascending order.
        baseline_checkout: The source directory of another version, whose commands are timed too.
        verifies_cache: Whether to compare the second run's rows with those of a run with `--no-cache`.
    """

    commands: Sequence[str]
    concept_counts: Sequence[int]
    baseline_checkout: Path | None = None
    verifies_cache: bool = False


class _Runs(NamedTuple):
    first: ProcessUsage
    second: ProcessUsage


@cache
def list_wordnet_concepts() -> list[tuple[str, str, str]]:
    """Return every WordNet noun lemma as (id, name, parent id). Each prefix of the list is a hierarchy."""
    return generate_terms(_WORDNET_LEMMA_LIMIT)


def _write_inputs(directory: Path, concept_count: int, is_edited: bool) -> None:
    """Write the inputs of all commands. `is_edited` renames one concept, which changes each of them."""
    all_concepts = list_wordnet_concepts()
    concepts = all_concepts[:concept_count]
    new_concepts = all_concepts[concept_count : concept_count + concept_count // 10]
    _write_match_target(directory / "target.tsv", concepts)
    if is_edited:
        concept_id, name, parent_id = concepts[concept_count // 20]
        concepts[concept_count // 20] = concept_id, f"modern {name}", parent_id
    name_by_id = {concept_id: name for concept_id, name, _ in concepts}
    names = list(name_by_id.values())
    pairs = [(name, name_by_id[parent_id]) for _, name, parent_id in concepts[1:]]
    _write_hierarchy(directory / "hierarchy.tsv", concepts, id_prefix="C")
    write_table(directory / "pairs.tsv", ["source", "target"], pairs)
    write_table(directory / "terms.tsv", ["term"], [(name,) for name in names])
    write_table(directory / "queries.tsv", ["query", "count"], _generate_queries(names))
    (directory / "top_terms.txt").write_text("".join(f"{name}\n" for name in names[: concept_count // 10]))
    (directory / "new_terms.txt").write_text("".join(f"{name}\n" for _, name, _ in new_concepts))


def _write_match_target(path: Path, concepts: Sequence[tuple[str, str, str]]) -> None:
    """Write the same hierarchy with other ids, and with each synset's second lemma as its name if it has one."""
    name_by_id = {concept_id: name for concept_id, name, _ in list_wordnet_concepts()}
    renamed_concepts = []
    for concept_id, name, parent_id in concepts:
        second_lemma_id = f"{concept_id.rpartition('.')[0]}.1"
        renamed_concepts.append((concept_id, name_by_id.get(second_lemma_id, name), parent_id))
    _write_hierarchy(path, renamed_concepts, id_prefix="T")


def _write_hierarchy(path: Path, concepts: Sequence[tuple[str, str, str]], id_prefix: str) -> None:
    """Write `concepts` with sequential ids, which `apply` can continue."""
    new_ids = {concept_id: f"{id_prefix}{index:06}" for index, (concept_id, _, _) in enumerate(concepts)} | {"": ""}
    rows = [(new_ids[concept_id], name, new_ids[parent_id]) for concept_id, name, parent_id in concepts]
    write_table(path, ["id", "name", "parent_id"], rows)


def _generate_queries(names: Sequence[str]) -> list[tuple[str, int]]:
    """Return a query for each name, preceded by one of the first tenth of the names, with a long-tailed count."""
    rng = random.Random(0)
    modifiers = names[: len(names) // 10]
    return [(f"{rng.choice(modifiers)} {name}".lower(), int(rng.paretovariate(1))) for name in names]


def _run_command(command: str, directory: Path, *options: str, checkout: Path | None = None) -> ProcessUsage:
    """Run `command` on the inputs in `directory`, which also holds its cache and its `output.tsv`."""
    arguments = [
        directory / argument if argument.endswith((".tsv", ".txt")) else argument
        for argument in f"{ARGUMENTS_BY_COMMAND[command]} --language en --output output.tsv --overwrite".split()
    ]
    environment = {"HF_ASSETS_CACHE": str(directory / "cache")}
    return measure_command(*arguments, *options, environment=environment, checkout=checkout)


def _write_accepted_placements(directory: Path) -> None:
    """Write a review that accepts the first parent that `place` proposes for each new term."""
    _run_command("place", directory)
    review = pandas.read_csv(directory / "output.tsv", sep="\t", keep_default_na=False)
    review = review[(review["rank"] == 1) & (review["note"] == "")]
    review.assign(accept="yes").to_csv(directory / "review.tsv", sep="\t", index=False)


def _run_twice(command: str, concept_count: int, directory: Path) -> _Runs:
    _write_inputs(directory, concept_count, is_edited=False)
    if command == "apply":
        _write_accepted_placements(directory)
    first_usage = _run_command(command, directory)
    # The review refers to the original names, so `apply` runs on the same input twice.
    _write_inputs(directory, concept_count, is_edited=command != "apply")
    return _Runs(first_usage, _run_command(command, directory))


def _compare_with_uncached_run(command: str, directory: Path) -> str:
    cached_rows = (directory / "output.tsv").read_text(encoding="utf-8").splitlines()[1:]
    _run_command(command, directory, "--no-cache")
    uncached_rows = (directory / "output.tsv").read_text(encoding="utf-8").splitlines()[1:]
    equal_count = (Counter(cached_rows) & Counter(uncached_rows)).total()
    return f"{equal_count:,} of {max(len(cached_rows), len(uncached_rows)):,} rows equal those of --no-cache"


def _has_command(checkout: Path, command: str) -> bool:
    name, *arguments = ARGUMENTS_BY_COMMAND[command].split()
    process = subprocess.run([sys.executable, "-m", "hf_lrc", name, "--help"], cwd=checkout, capture_output=True)
    options = [argument for argument in arguments if argument.startswith("--")]
    return process.returncode == 0 and all(option.encode() in process.stdout for option in options)


def _iter_command_results(
    command: str, settings: CurationSettings, startup_seconds: float
) -> Iterator[tuple[str, str]]:
    uses_cache = command not in ("predict", "apply")
    previous_seconds = None
    for concept_count in settings.concept_counts:
        with tempfile.TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            first, second = _run_twice(command, concept_count, directory)
            results = [f"first run {first}", f"second run {second}"]
            if previous_seconds:
                results.append(f"{first.seconds / previous_seconds:.1f}x the previous size's first run")
            if uses_cache:
                fraction = max(0, second.seconds - startup_seconds) / (first.seconds - startup_seconds)
                results.append(f"without startup, the second run takes {fraction:.0%} of the first")
            if uses_cache and settings.verifies_cache:
                results.append(_compare_with_uncached_run(command, directory))
            if settings.baseline_checkout and _has_command(settings.baseline_checkout, command):
                results.append(f"baseline {_run_command(command, directory, checkout=settings.baseline_checkout)}")
        previous_seconds = first.seconds
        yield f"{command}, {concept_count:,} concepts", "; ".join(results)


def iter_curation_results(settings: CurationSettings) -> Iterator[tuple[str, str]]:
    """Run the commands, and yield the name and the text of each result as soon as it is measured."""
    startup = measure_python_process("-c", _STARTUP_SCRIPT)
    yield "Startup", str(startup)
    for command in settings.commands:
        yield from _iter_command_results(command, settings, startup.seconds)
