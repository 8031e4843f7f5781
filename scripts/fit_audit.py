"""Fits the logistic regressions of `audit` on errors injected into the training vocabularies, and saves their weights.

    python -m scripts.fit_audit

Run it again whenever the pretrained models or the ranking model of `place` change. Model outputs are cached, so only
the first run computes them. The training pairs of the pretrained models are excluded, since the models overfit them.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from datasets import load_dataset

from benchmarks.audit import build_scorer
from benchmarks.error_injection import (
    REVERSING_ERROR_TYPES,
    ErrorType,
    InjectedError,
    build_rule_vocabulary,
    clip_word,
    inject_duplicates,
    inject_errors,
    inject_typo,
)
from benchmarks.retrieval_tasks import read_query_lines
from benchmarks.vocabulary_sampling import subset_vocabulary
from hf_lrc.curation.audit.duplicates import MIN_DUPLICATE_SIMILARITY, find_similar_concepts
from hf_lrc.curation.audit.error_model import WEIGHTS_PATH, Features, Task, get_model_key
from hf_lrc.curation.audit.link_features import SUSPECT_RATIO, extract_link_features
from hf_lrc.curation.audit.misspelling import WORD_PATTERN, find_misspellings
from hf_lrc.curation.audit.synonym_features import extract_synonym_features
from hf_lrc.data.generation.broad_pairs import load_training_vocabulary
from hf_lrc.relations import Pair
from hf_lrc.utils.atomic_write import write_json
from hf_lrc.utils.regression import MultinomialWeights, stack_feature_rows
from hf_lrc.vocabulary.types import Vocabulary
from scripts.regression_fitting import fit_multinomial_regression
from scripts.training_hierarchies import TrainingHierarchy, is_unseen_pair, iter_training_hierarchies

# The sources of synonyms and misspellings. Misspellings need no model, so they use the whole vocabulary.
LABEL_SOURCES = ["shopify", "gemet", "envo", "diseases", "symptoms", "plants", "physh", "d3fend"]
WORDNET_PAIR_COUNTS = {"synonym": 250, "hypernym": 40, "antonym": 150, "unrelated": 90, "co-hyponym": 60, "holonym": 50}
CONCEPTS_PER_ERROR = 16
CONCEPTS_PER_DUPLICATE = 8
# The number of corrupted small subtrees of each hierarchy.
SMALL_TREE_COUNT = 4
INVERSE_PENALTY = 0.2
# Sampled uniformly, so a repeated type is twice as frequent.
TREE_ERROR_TYPES = [
    ErrorType.RANDOM_PARENT,
    ErrorType.SIBLING_OF_PARENT,
    ErrorType.SIZE_WEIGHTED_PARENT,
    ErrorType.SIBLING_OF_PARENT,
    ErrorType.ANY_CONCEPT,
    ErrorType.UNRELATED_LABEL,
    ErrorType.REVERSED,
    ErrorType.REVERSED,
    ErrorType.SWAPPED_LABELS,
]
PAIR_LIST_ERROR_TYPES = [ErrorType.RANDOM_PARENT, ErrorType.UNRELATED_LABEL, ErrorType.REVERSED]
NO_ERROR = "none"
# The assumed frequency of each error class among the examples of its task. The priors make the probabilities of
# different tasks comparable, since the audit sorts them all into one list.
CLASS_PRIORS = {
    Task.LINK: {"misplaced": 0.01, "reversed": 0.002},
    Task.SYNONYM: {"opposites": 0.01, "not_synonyms": 0.04},
    Task.DUPLICATE: {"duplicate": 0.15},  # among siblings with similar names
    Task.SPELLING: {"misspelled": 0.1},
}


class Example(NamedTuple):
    """A training example. `error_class` is `NO_ERROR` or a key of `CLASS_PRIORS[task]`."""

    task: Task
    features: Features
    error_class: str


def sample_unseen_pairs(pairs: Iterable[Pair], max_count: int, rng: random.Random) -> list[Pair]:
    """Sample up to `max_count` distinct unseen pairs whose terms differ in more than case."""
    eligible_pairs = [
        (source, target)
        for source, target in dict.fromkeys(pairs)
        if source.lower() != target.lower() and is_unseen_pair(source, target)
    ]
    return rng.sample(eligible_pairs, min(max_count, len(eligible_pairs)))


def select_similar_pairs(pairs: Sequence[Pair], language: str) -> list[Pair]:
    """Return the pairs that are similar enough for the audit to consider them as duplicates."""
    similarities = build_scorer(build_rule_vocabulary(pairs, language)).compute_cosine_similarities(pairs)
    return [
        pair for pair, similarity in zip(pairs, similarities, strict=True) if similarity >= MIN_DUPLICATE_SIMILARITY
    ]


def iter_corrupted_trees(
    tree: Vocabulary, unrelated_labels: Sequence[str], rng: random.Random
) -> Iterator[tuple[Vocabulary, dict[Pair, InjectedError]]]:
    """Inject errors into the complete tree, small subtrees and unconnected pairs, since users audit all three."""
    hierarchy = tree.hierarchy
    error_types = rng.choices(TREE_ERROR_TYPES, k=len(tree.names) // CONCEPTS_PER_ERROR)
    yield inject_errors(tree, error_types, rng, unrelated_labels)

    children = [concept_id for concept_id, parents in hierarchy.parents.items() if parents]
    for _ in range(SMALL_TREE_COUNT):
        concept_ids = set()
        for child in rng.sample(children, rng.randint(1, 4)):
            siblings = hierarchy.children[hierarchy.parents[child][0]]
            concept_ids.add(child)
            concept_ids.update(hierarchy.get_path(child)[-3:], siblings[: rng.randint(0, 4)])
        error_types = rng.choices(TREE_ERROR_TYPES, k=1 + len(concept_ids) // CONCEPTS_PER_ERROR)
        yield inject_errors(subset_vocabulary(tree, concept_ids), error_types, rng, unrelated_labels)

    concept_ids = set()
    for child in rng.sample(children, 8):
        concept_ids.update(hierarchy.get_path(child)[-2:])
    yield inject_errors(
        subset_vocabulary(tree, concept_ids), [rng.choice(PAIR_LIST_ERROR_TYPES)], rng, unrelated_labels
    )


def list_unseen_links(tree: Vocabulary) -> list[Pair]:
    """Return the (child, parent) ids of the links whose labels are an unseen pair, without self-loops."""
    links = []
    for child, parents in tree.hierarchy.parents.items():
        for parent in parents:
            if child != parent and is_unseen_pair(tree.names[child], tree.names[parent]):
                links.append((child, parent))
    return links


def iter_link_examples(tree: Vocabulary, unrelated_labels: Sequence[str], rng: random.Random) -> Iterator[Example]:
    """Yield an example for each unseen link in the corrupted copies of `tree`."""
    for corrupted_tree, errors in iter_corrupted_trees(tree, unrelated_labels, rng):
        links = list_unseen_links(corrupted_tree)
        # Skip the other links of two concepts that exchanged labels: they are neither correct nor clearly wrong.
        swapped_ids: set[str] = set()
        for link, error in errors.items():
            if error.error_type is ErrorType.SWAPPED_LABELS:
                swapped_ids.update(link)
        # The injected errors must not displace the correct links that an audit would suspect.
        suspect_ratio = SUSPECT_RATIO + len(errors) / max(len(links), 1)
        link_features = extract_link_features(links, build_scorer(corrupted_tree), suspect_ratio)
        for link, (features, _, _) in zip(links, link_features, strict=True):
            if link in errors:
                is_reversed = errors[link].error_type in REVERSING_ERROR_TYPES
                yield Example(Task.LINK, features, "reversed" if is_reversed else "misplaced")
            elif swapped_ids.isdisjoint(link):
                yield Example(Task.LINK, features, NO_ERROR)


def iter_pair_examples(task: Task, pairs_by_class: Mapping[str, Sequence[Pair]], language: str) -> Iterator[Example]:
    """Yield an example of the synonym or duplicate task for each pair of terms."""
    for error_class, pairs in pairs_by_class.items():
        scorer = build_scorer(build_rule_vocabulary(pairs, language))
        for features, _ in extract_synonym_features(pairs, scorer):
            yield Example(task, features, error_class)


def sample_synonym_pairs(tree: Vocabulary, rng: random.Random) -> tuple[list[Pair], list[Pair]]:
    """Return correct and wrong pairs of a preferred label and a synonym.

    Typos and abbreviations are added as synonyms, since a search engine's rules have them and thesauri do not. A wrong
    pair gives one of the same synonyms to a sibling or to any concept, so the synonym alone does not predict the class.
    """
    all_concept_ids = {
        (link.source, link.target): str(link.source_id) for link in tree.links if link.relation == "synonym"
    }
    concept_id_by_pair = {pair: all_concept_ids[pair] for pair in sample_unseen_pairs(all_concept_ids, 45, rng)}
    single_word_ids = [concept_id for concept_id, label in tree.names.items() if WORD_PATTERN.fullmatch(label)]
    for concept_id in rng.sample(single_word_ids, min(8, len(single_word_ids))):
        label = tree.names[concept_id]
        make_variant = rng.choice([inject_typo, clip_word])
        concept_id_by_pair[label, make_variant(label.lower(), rng)] = concept_id

    wrong_pairs = []
    for (_, synonym), concept_id in concept_id_by_pair.items():
        siblings = []
        for parent in tree.hierarchy.parents[concept_id]:
            siblings += [child for child in tree.hierarchy.children[parent] if child != concept_id]
        candidates = siblings if siblings and rng.random() < 0.5 else list(tree.names)
        wrong_pairs.append((tree.names[rng.choice(candidates)], synonym))
    return list(concept_id_by_pair), sample_unseen_pairs(wrong_pairs, len(wrong_pairs) * 2 // 3, rng)


def iter_synonym_examples(tree: Vocabulary, rng: random.Random) -> Iterator[Example]:
    """Yield examples from the alternative labels of `tree`."""
    correct_pairs, wrong_pairs = sample_synonym_pairs(tree, rng)
    yield from iter_pair_examples(Task.SYNONYM, {NO_ERROR: correct_pairs, "not_synonyms": wrong_pairs}, tree.language)


def iter_duplicate_examples(tree: Vocabulary, rng: random.Random) -> Iterator[Example]:
    """Turn alternative labels into concepts, and yield examples from the pairs that the audit would then consider.

    Both classes pass through the same search, so that it does not bias their features. A few plurals are added.
    """
    corrupted_tree, injected_id_pairs = inject_duplicates(tree, len(tree.names) // CONCEPTS_PER_DUPLICATE, rng)
    injected_ids = {duplicate_id for _, duplicate_id in injected_id_pairs}
    duplicate_pairs, distinct_pairs = [], []
    for first_id, second_id in find_similar_concepts(build_scorer(corrupted_tree)):
        pair = corrupted_tree.names[first_id], corrupted_tree.names[second_id]
        if (first_id, second_id) in injected_id_pairs:
            duplicate_pairs.append(pair)
        elif injected_ids.isdisjoint((first_id, second_id)):
            distinct_pairs.append(pair)
    plural_pairs = [(label, label[:-1] if label.endswith("s") else label + "s") for label in tree.names.values()]
    pairs_by_class = {
        NO_ERROR: sample_unseen_pairs(distinct_pairs, 80, rng),
        "duplicate": sample_unseen_pairs(duplicate_pairs, 60, rng) + rng.sample(plural_pairs, 3),
    }
    yield from iter_pair_examples(Task.DUPLICATE, pairs_by_class, tree.language)


def iter_wordnet_examples(rng: random.Random) -> Iterator[Example]:
    """Yield examples from WordNet's held-out pairs, which cover the short, frequent words of search engines' rules."""
    pairs_by_relation = defaultdict(list)
    for split in ("validation", "test"):
        dataset = load_dataset("hf_lrc/wordnet", split=split)
        for row in dataset:
            relation = dataset.features["label"].int2str(row["label"])
            pairs_by_relation[relation].append((row["source"], row["target"]))
    samples = {
        relation: sample_unseen_pairs(pairs_by_relation[relation], count, rng)
        for relation, count in WORDNET_PAIR_COUNTS.items()
    }
    synonym_pairs_by_class = {
        NO_ERROR: samples["synonym"] + samples["hypernym"],
        "opposites": samples["antonym"],
        "not_synonyms": samples["unrelated"] + samples["co-hyponym"] + samples["holonym"],
    }
    duplicate_pairs_by_class = {
        NO_ERROR: select_similar_pairs(samples["hypernym"] + samples["antonym"] + samples["co-hyponym"], "en"),
        "duplicate": select_similar_pairs(samples["synonym"], "en"),
    }
    yield from iter_pair_examples(Task.SYNONYM, synonym_pairs_by_class, "en")
    yield from iter_pair_examples(Task.DUPLICATE, duplicate_pairs_by_class, "en")


def iter_query_examples(rng: random.Random) -> Iterator[Example]:
    """Yield synonym examples from a shop's model-labelled search queries.

    A real wrong rule usually joins related terms. So does a wrong pair here: it has terms from adjacent synonym groups,
    which are on related topics, or one term with two sizes.
    """
    synonym_groups = read_query_lines("fitting")
    correct_pairs: list[Pair] = []
    for terms in synonym_groups:
        correct_pairs += combinations(terms, 2)
    wrong_pairs = [(rng.choice(terms), rng.choice(next_terms)) for terms, next_terms in pairwise(synonym_groups)]
    for terms in rng.sample(synonym_groups, 25):
        first_size, second_size = rng.sample(range(2, 20), 2)
        wrong_pairs.append((f"{terms[0]} {first_size}", f"{terms[0]} {second_size}"))
    pairs_by_class = {
        NO_ERROR: sample_unseen_pairs(correct_pairs, len(correct_pairs), rng),
        "not_synonyms": sample_unseen_pairs(wrong_pairs, len(wrong_pairs), rng),
    }
    yield from iter_pair_examples(Task.SYNONYM, pairs_by_class, "en")


def iter_spelling_examples(vocabulary: Vocabulary, rng: random.Random) -> Iterator[Example]:
    """Inject typos into up to 10% of the labels, and yield an example for each candidate misspelling."""
    labels = vocabulary.list_terms()
    typos = set()
    for index in rng.sample(range(len(labels)), min(150, len(labels) // 10)):
        if words := WORD_PATTERN.findall(labels[index]):
            word = rng.choice(words)
            typo = inject_typo(word, rng)
            typos.add(typo)
            labels[index] = labels[index].replace(word, typo)
    for candidate in find_misspellings(labels, vocabulary.language):
        yield Example(Task.SPELLING, candidate.features, "misspelled" if candidate.word in typos else NO_ERROR)


def iter_examples(hierarchies: Sequence[TrainingHierarchy]) -> Iterator[Example]:
    """Yield the training examples of all tasks, in English."""
    yield from iter_wordnet_examples(random.Random(0))
    yield from iter_query_examples(random.Random(0))
    for name in LABEL_SOURCES:
        yield from iter_spelling_examples(load_training_vocabulary(name), random.Random(name))
    trees = {spec.source: vocabulary for spec, vocabulary in hierarchies if spec.language == "en"}
    for name, tree in trees.items():
        print(f"Generating examples from {name}", flush=True)
        unrelated_labels: list[str] = []
        for other_tree in trees.values():
            if other_tree is not tree:
                unrelated_labels += other_tree.names.values()
        yield from iter_link_examples(tree, unrelated_labels, random.Random(name))
        if name in LABEL_SOURCES:
            yield from iter_synonym_examples(tree, random.Random(name))
        yield from iter_duplicate_examples(tree, random.Random(name))


def fit_regressions(examples: Iterable[Example]) -> dict[str, MultinomialWeights]:
    """Return the content of `weights.json`."""
    examples_by_task = defaultdict(list)
    for example in examples:
        examples_by_task[example.task].append(example)
    weights = {}
    for task, task_examples in examples_by_task.items():
        error_classes = [example.error_class for example in task_examples]
        print(task, dict(Counter(error_classes)))
        feature_rows_by_key = {}
        if task_examples[0].features.embedding and task is not Task.DUPLICATE:
            rows = [example.features.to_dict() for example in task_examples]
            feature_rows_by_key[get_model_key(task, has_embeddings=True)] = rows
        rows = [example.features.base for example in task_examples]
        feature_rows_by_key[get_model_key(task, has_embeddings=False)] = rows
        for model_key, rows in feature_rows_by_key.items():
            weights[model_key] = fit_multinomial_regression(
                stack_feature_rows(rows),
                error_classes,
                NO_ERROR,
                priors=CLASS_PRIORS[task],
                inverse_penalty=INVERSE_PENALTY,
            )
    return weights


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    write_json(WEIGHTS_PATH, fit_regressions(iter_examples(list(iter_training_hierarchies()))))


if __name__ == "__main__":
    main()
