"""Builds the `multilingual` config of `hf_lrc/broad` by translating the concepts of each English pair."""

import random
from collections import defaultdict
from collections.abc import Iterator

from hf_lrc.data.builder import Row
from hf_lrc.data.generation import sources
from hf_lrc.data.generation.broad_pairs import (
    PretrainingPair,
    get_excluded_pairs,
    is_usable_term,
    load_training_vocabulary,
    make_lemmatized_pair_key,
    sample_english_pairs,
)
from hf_lrc.data.generation.wordnet_pairs import SEED
from hf_lrc.data.generation.wordnet_vocabulary import Translations, load_translations
from hf_lrc.text.language_tags import get_primary_language

# The sampling weight of each language. Those without a wordnet cover few concepts, so their weights are high.
LANGUAGE_WEIGHTS = {
    "de": 9.0,
    "fr": 5.0,
    "nl": 6.0,
    "pt": 20.0,
    "it": 4.0,
    "es": 3.5,
    "pl": 3.0,
    "zh": 1.5,
    "ja": 1.0,
    "el": 2.0,
    "hr": 1.0,
    "ca": 0.5,
    "sv": 3.0,
    "da": 2.0,
}
# The probability of keeping the English pair. It is doubled for a pair that has no translation.
_ENGLISH_PROBABILITY = 0.3
_CROSS_LINGUAL_PROBABILITY = 0.08
# The probability of also pairing a term with its English translation, labeled as a synonym.
_TRANSLATION_PAIR_PROBABILITY = 0.04
_CAPITALIZATION_PROBABILITY = 0.1


def sample_translated_pairs() -> dict[str, list[Row]]:
    """Sample the train and validation splits deterministically.

    Returns:
        The rows of each split. `english_source` and `english_target` hold the original pair, which an English teacher
        model scores for distillation.
    """
    rng = random.Random(SEED)
    translations = _collect_translations()
    excluded_pairs = get_excluded_pairs()
    splits = {}
    for split_name, pairs in sample_english_pairs().items():
        row_by_terms = {}
        for pair in pairs:
            for row in _translate_pair(pair, translations, rng):
                row_by_terms[row["source"], row["target"]] = row
        rows = []
        for (source, target), row in row_by_terms.items():
            if source != target and make_lemmatized_pair_key(source, target) not in excluded_pairs:
                rows.append(row)
        rng.shuffle(rows)
        splits[split_name] = rows
    return splits


def _collect_translations() -> Translations:
    """Merge the Open Multilingual Wordnet's terms with the training vocabularies' labels."""
    translations: Translations = defaultdict(dict, load_translations())
    for name in sources.TRAINING_VOCABULARIES:
        for concept_id, concept in load_training_vocabulary(name).concepts.items():
            for text, language_tag, label_type in concept.labels:
                language = get_primary_language(language_tag)
                if language not in LANGUAGE_WEIGHTS or label_type not in ("preferred", "alternative"):
                    continue
                if is_usable_term(text, max_words=5):
                    translations[concept_id].setdefault(language, []).append(text)
    return translations


def _translate_pair(pair: PretrainingPair, translations: Translations, rng: random.Random) -> Iterator[Row]:
    """Yield English, translated and cross-lingual rows for one English pair."""
    source_id, target_id = pair.ids or ("", "")
    source_terms = translations[source_id]
    target_terms = translations[target_id]
    common_languages = sorted(source_terms.keys() & target_terms.keys())

    english_probability = _ENGLISH_PROBABILITY if common_languages else 2 * _ENGLISH_PROBABILITY
    if rng.random() < english_probability:
        if pair.kind == "everyday" and rng.random() < _CAPITALIZATION_PROBABILITY:
            yield _make_row(pair, pair.source.title(), pair.target.title(), "en")
        else:
            yield _make_row(pair, pair.source, pair.target, "en")

    is_underrepresented = pair.allowed_labels[0] == "antonym" or not pair.origin.startswith("wordnet")
    for language in _sample_languages(common_languages, 3 if is_underrepresented else 1, rng):
        source = _sample_term(source_terms[language], language, rng)
        if rng.random() < _CROSS_LINGUAL_PROBABILITY:
            other_languages = [other for other in common_languages if other != language]
            target_language = rng.choice([*other_languages, "en", "en"])
            if target_language == "en":
                target = pair.target
            else:
                target = _sample_term(target_terms[target_language], target_language, rng)
            yield _make_row(pair, source, target, f"{language}-{target_language}")
        else:
            distinct_terms = [term for term in target_terms[language] if term.lower() != source.lower()]
            target = _sample_term(distinct_terms or [source], language, rng)
            if target.lower() != source.lower():
                yield _make_row(pair, source, target, language)
        if rng.random() < _TRANSLATION_PAIR_PROBABILITY:
            identity_pair = PretrainingPair(pair.source, pair.source, ("synonym",), pair.origin, "translation")
            yield _make_row(identity_pair, source, pair.source, f"{language}-en")


def _sample_languages(languages: list[str], count: int, rng: random.Random) -> list[str]:
    """Sample `count` times with replacement, and drop duplicates."""
    if not languages:
        return []
    weights = [LANGUAGE_WEIGHTS[language] for language in languages]
    return list(dict.fromkeys(rng.choices(languages, weights, k=count)))


def _sample_term(terms: list[str], language: str, rng: random.Random) -> str:
    # Short terms and those listed first are usually the most frequent.
    weights = [len(term) ** -2 / (1 + index) for index, term in enumerate(terms)]
    [term] = rng.choices(terms, weights)
    # Random capitalization trains the model to ignore case. German nouns and acronyms keep theirs.
    if language == "de" or term.isupper():
        return term
    if rng.random() < _CAPITALIZATION_PROBABILITY:
        return term[0].upper() + term[1:]
    return term.lower()


def _make_row(english_pair: PretrainingPair, source: str, target: str, language: str) -> Row:
    return english_pair.to_row() | {
        "english_source": english_pair.source,
        "english_target": english_pair.target,
        "source": source,
        "target": target,
        "language": language,
    }
