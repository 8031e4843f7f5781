"""Scores `match` with its default settings on published mappings, beside simple baselines."""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from benchmarks import crosswalks
from benchmarks.crosswalks import Crosswalk, IdPair
from hf_lrc.curation.match.api import match_vocabularies
from hf_lrc.curation.match.inputs import include_all_languages, resolve_languages
from hf_lrc.curation.match.label_words import make_label_key
from hf_lrc.curation.match.mappings import BROAD_MATCH, CLOSE_MATCH, EXACT_MATCH, NARROW_MATCH
from hf_lrc.curation.match.network import BROAD, CLASS_NAMES, EQUIVALENT, NARROW
from hf_lrc.curation.match.selection import DEFAULT_THRESHOLD
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.retrieval.term_index import EmbeddingIndex
from hf_lrc.text.words import split_words
from hf_lrc.vocabulary.types import Vocabulary

# The predicted class of each pair.
Predictions = dict[IdPair, int]

CLASS_BY_PREDICATE = {EXACT_MATCH: EQUIVALENT, CLOSE_MATCH: EQUIVALENT, BROAD_MATCH: BROAD, NARROW_MATCH: NARROW}
_COSINE_THRESHOLD = 0.9
_CONFIDENCE_BINS = ((0.0, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01))


def run_match(crosswalk: Crosswalk, threshold: float = DEFAULT_THRESHOLD) -> Predictions:
    """Return the mappings of `match`."""
    rows = match_vocabularies(crosswalk.source, crosswalk.target, threshold=threshold)
    return {(row["subject_id"], row["object_id"]): CLASS_BY_PREDICATE[row["predicate_id"]] for row in rows}


def _list_label_keys(vocabulary: Vocabulary) -> Iterable[tuple[str, str]]:
    for id, concept in vocabulary.concepts.items():
        yield from ((id, make_label_key(label.text)) for label in concept.labels if not concept.deprecated)


def match_equal_labels(crosswalk: Crosswalk) -> Predictions:
    """Baseline: concepts are equivalent if they share any label, ignoring case, accents and punctuation."""
    target_ids = defaultdict(list)
    for id, key in _list_label_keys(crosswalk.target):
        target_ids[key].append(id)
    return {(id, other): EQUIVALENT for id, key in _list_label_keys(crosswalk.source) for other in target_ids[key]}


def match_nearest_names(crosswalk: Crosswalk, threshold: float = _COSINE_THRESHOLD) -> Predictions:
    """Baseline: the target with the nearest name embedding is equivalent if the cosine is at least `threshold`."""
    source, target = include_all_languages(crosswalk.source), include_all_languages(crosswalk.target)
    encoder = load_sentence_encoder(None, resolve_languages(source, target).model)
    neighbors = EmbeddingIndex(encoder(list(target.names.values()))).search(encoder(list(source.names.values())), 1)
    target_ids = list(target.names)
    results = zip(source.names, neighbors.indices[:, 0].tolist(), neighbors.scores[:, 0].tolist(), strict=True)
    return {(id, target_ids[index]): EQUIVALENT for id, index, cosine in results if cosine >= threshold}


def match_contained_words(crosswalk: Crosswalk) -> Predictions:
    """Baseline: the target with the same words, else the longest subset (broad), else the shortest superset."""
    target_words = {id: set(split_words(name)) for id, name in crosswalk.target.names.items()}
    predictions = {}
    for id, name in crosswalk.source.names.items():
        words = set(split_words(name))
        candidates = []
        for target_id, other in target_words.items():
            if other <= words:
                candidates.append((EQUIVALENT if other == words else BROAD, -len(other), target_id))
            elif other > words:
                candidates.append((NARROW, len(other), target_id))
        if candidates:
            mapping_class, _, target_id = min(candidates)
            predictions[id, target_id] = mapping_class
    return predictions


def compute_scores(crosswalk: Crosswalk, predictions: Predictions, mapping_class: int) -> tuple[float, float, float]:
    """Return the precision, recall and F1 of the pairs of one class."""
    expected = {pair for pair, classes in crosswalk.links.items() if mapping_class in classes}
    predicted = {pair for pair, predicted_class in predictions.items() if predicted_class == mapping_class}
    correct_count = len(expected & predicted)
    f1 = 2 * correct_count / (len(expected) + len(predicted))
    return correct_count / max(len(predicted), 1), correct_count / len(expected), f1


def report_equivalences(cases: Iterable[Crosswalk]) -> None:
    """Print the scores of the equivalences of each case, and their mean F1."""
    f1_scores = defaultdict(list)
    for crosswalk in cases:
        for name, method in (
            ("match", run_match),
            ("equal labels", match_equal_labels),
            ("cosine", match_nearest_names),
        ):
            start_time = time.process_time()
            precision, recall, f1 = compute_scores(crosswalk, method(crosswalk), EQUIVALENT)
            f1_scores[name].append(f1)
            scores = f"precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}"
            print(f"{crosswalk.name}, {name}: {scores} ({time.process_time() - start_time:.0f} s of CPU)")
    print("Mean F1:", ", ".join(f"{name} {statistics.mean(scores):.3f}" for name, scores in f1_scores.items()))


def report_phenotypes() -> None:
    """Print the F1 of each predicate. A mapping is correct only if both its target and its predicate are."""
    crosswalk = crosswalks.load_phenotype_crosswalk()
    for name, method in (("match", run_match), ("word containment", match_contained_words)):
        predictions = method(crosswalk)
        scores = {index: compute_scores(crosswalk, predictions, index)[2] for index in (EQUIVALENT, BROAD, NARROW)}
        details = ", ".join(f"{CLASS_NAMES[index]} {f1:.3f}" for index, f1 in scores.items())
        print(f"{crosswalk.name}, {name}: macro F1 {statistics.mean(scores.values()):.3f} ({details})")


def compute_hit_rate(crosswalk: Crosswalk, pairs: Collection[IdPair]) -> float:
    """Return the fraction of the linked validation concepts for which one of `pairs` is a published link."""
    linked_ids = {id for id, _ in crosswalk.links} & crosswalk.validation_ids
    return len(linked_ids & {pair[0] for pair in pairs if pair in crosswalk.links}) / len(linked_ids)


def report_validation() -> None:
    """Print how often the first candidate is a published link, overall and by confidence."""
    outcomes = []
    for crosswalk in (*crosswalks.load_fitting_crosswalks(), crosswalks.load_iab_version_crosswalk()):
        rows = match_vocabularies(crosswalk.source, crosswalk.target, threshold=0)
        confidences = {(row["subject_id"], row["object_id"]): row["confidence"] for row in rows}
        linked_ids = {id for id, _ in crosswalk.links} & crosswalk.validation_ids
        outcomes += [(value, pair in crosswalk.links) for pair, value in confidences.items() if pair[0] in linked_ids]
        first_pairs = {
            "match": confidences,
            "equal labels": match_equal_labels(crosswalk),
            "cosine": match_nearest_names(crosswalk, threshold=-1),
        }
        rates = ", ".join(f"{name} {compute_hit_rate(crosswalk, pairs):.3f}" for name, pairs in first_pairs.items())
        print(f"{crosswalk.name}, {len(linked_ids)} linked concepts: {rates}")
    for low, high in _CONFIDENCE_BINS:
        if selected := [outcome for outcome in outcomes if low <= outcome[0] < high]:
            confidence, accuracy = map(statistics.mean, zip(*selected, strict=True))
            print(
                f"{len(selected)} rows with a mean confidence of {confidence:.2f}: {accuracy:.2f} are published links"
            )


def main() -> None:
    reports = {
        "anatomy": lambda: report_equivalences([crosswalks.load_anatomy_crosswalk()]),
        "humanities": lambda: report_equivalences(crosswalks.iter_humanities_crosswalks()),
        "phenotypes": report_phenotypes,
        "validation": report_validation,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", nargs="?", choices=list(reports), help="default: all")
    selected_name = parser.parse_args().benchmark
    for name in [selected_name] if selected_name else reports:
        reports[name]()


if __name__ == "__main__":
    main()
