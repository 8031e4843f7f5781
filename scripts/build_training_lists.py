"""The term lists that `scripts/fit_build.py` trains on: subtrees of the training vocabularies, and variations."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.term_list_sampling import LabeledTermList, iter_term_lists
from hf_lrc.data.wordnet import load_wordnet
from hf_lrc.vocabulary.hierarchy import Hierarchy
from hf_lrc.vocabulary.types import Vocabulary

ENGLISH_LIST_COUNTS = {
    "wikc": 16,
    "mesh": 14,
    "shopify": 11,
    "gemet": 10,
    "physh": 8,
    "iptc": 7,
    "envo": 5,
    "d3fend": 5,
    "diseases": 3,
    "symptoms": 2,
    "plants": 2,
}
ENGLISH_LIST_SIZES = (100, 25, 60, 90, 20)
LARGE_LIST_SIZES = {"gemet": 400, "wikc": 400}
OTHER_LANGUAGES = {"shopify": ("de", "fr", "es", "it"), "gemet": ("de", "fr", "it", "nl"), "iptc": ("zh", "pt", "de")}
OTHER_LANGUAGE_LIST_SIZES = (70, 25)
SMALL_LIST_COUNT = 150
MIXED_LIST_COUNT = 24
MIN_BRANCH_SIZE = 12
MAX_SMALL_SUBTREE_SIZE = 45


def iter_subtree_lists(vocabularies: Mapping[str, Vocabulary]) -> Iterator[LabeledTermList]:
    """Yield the subtrees of `vocabularies`, which has the keys of `ENGLISH_LIST_COUNTS`."""
    for name, list_count in ENGLISH_LIST_COUNTS.items():
        sizes = list(itertools.islice(itertools.cycle(ENGLISH_LIST_SIZES), list_count))
        if name in LARGE_LIST_SIZES:
            sizes.append(LARGE_LIST_SIZES[name])
        for term_list in iter_term_lists(name, vocabularies[name], sizes, seed=0):
            # D3FEND's definitions quote Wikipedia, whose license is share-alike.
            yield term_list.remove_definitions() if name == "d3fend" else term_list
    for name, languages in OTHER_LANGUAGES.items():
        for language in languages:
            yield from iter_term_lists(name, vocabularies[name].with_language(language), OTHER_LANGUAGE_LIST_SIZES, 0)


def iter_training_lists(subtree_lists: Sequence[LabeledTermList], seed: int = 0) -> Iterator[LabeledTermList]:
    """Yield lists as users have them: with and without a root, with missing parents, with unrelated terms, and tiny."""
    rng = random.Random(seed)
    for term_list in subtree_lists:
        if rng.random() < 0.5:
            term_list = _remove_single_child_parents(term_list)
        if rng.random() < 0.2:
            term_list = _sample_terms(term_list, round(0.75 * len(term_list.terms)), rng)
        if rng.random() < 0.25:
            other_list = rng.choice(_list_other_domains(term_list, subtree_lists))
            unrelated_terms = _sample_terms(_remove_root(other_list), 1 + len(term_list.terms) // 20, rng)
            term_list = _join_lists(term_list, unrelated_terms)
        yield _sample_definitions(term_list, rng)
        yield _sample_definitions(_make_forest(term_list, rng), rng)
    for term_list in subtree_lists:
        for branch in _sample_branches(term_list, rng):
            yield _sample_definitions(branch if rng.random() < 0.5 else _make_forest(branch, rng), rng)
    for _ in range(SMALL_LIST_COUNT):
        term_list = _sample_terms(rng.choice(subtree_lists), rng.randint(2, 10), rng, rng.random() < 0.7)
        yield _sample_definitions(term_list if rng.random() < 0.3 else _make_forest(term_list, rng), rng)
    for _ in range(MIXED_LIST_COUNT):
        first_list = rng.choice(subtree_lists)
        part_size = rng.choice((1, 4, 8, 12))
        parts = [first_list, *rng.sample(_list_other_domains(first_list, subtree_lists), 2 if part_size > 4 else 6)]
        mixed_list = first_list._replace(terms=[], parents={}, root=None)
        for part in parts:
            mixed_list = _join_lists(mixed_list, _make_forest(_sample_terms(part, part_size + 1, rng, True), rng))
        yield mixed_list.remove_definitions()


def iter_tag_lists(subtree_lists: Sequence[LabeledTermList], list_count: int) -> Iterator[LabeledTermList]:
    """Yield forests like a list of tags: small trees from different fields in one language, and isolated terms."""
    rng = random.Random(0)
    for _ in range(list_count):
        first_list = rng.choice(subtree_lists)
        same_language_lists = [other for other in subtree_lists if other.language == first_list.language]
        list_by_name = {other.name: other for other in rng.sample(same_language_lists, len(same_language_lists))}
        tag_list = first_list._replace(terms=[], parents={}, root=None)
        for source in list(list_by_name.values())[: rng.randint(2, 5)]:
            source = rng.choice([source, *_sample_branches(source, rng)])
            part = _sample_terms(source, rng.choice((2, 4, 7, 10)), rng, includes_parents=True)
            tag_list = _join_lists(tag_list, _remove_root(part) if len(part.terms) < 4 else part._replace(root=None))
        if len(tag_list.terms) > 1:
            yield tag_list.remove_definitions()


def select_scored_lists(subtree_lists: Sequence[LabeledTermList]) -> list[LabeledTermList]:
    """Return the subtrees that the relation model runs on, which is slow: the small ones, and a third of the others."""
    small_lists = [term_list for term_list in subtree_lists if len(term_list.terms) <= MAX_SMALL_SUBTREE_SIZE]
    other_lists = [term_list for term_list in subtree_lists if MAX_SMALL_SUBTREE_SIZE < len(term_list.terms) < 150]
    return small_lists + other_lists[::3]


def iter_synonym_lists(subtree_lists: Sequence[LabeledTermList]) -> Iterator[LabeledTermList]:
    """Yield lists with one synonym for many terms: an alternative label, a generated variant or one from WordNet.

    They are the scored lists, and those of the others that have many alternative labels.
    """
    rng = random.Random(0)
    scored_lists = select_scored_lists(subtree_lists)
    for term_list in subtree_lists:
        if term_list not in scored_lists and len(term_list.synonyms) < len(term_list.terms) / 4:
            continue
        synonyms = {text: [rng.choice(labels)] for text, labels in term_list.synonyms.items()}
        for text in rng.sample(term_list.texts, int(rng.random() + len(term_list.terms) / 60)):
            variants = [text.replace(" ", "-"), text.replace(" ", "", 1)]
            if term_list.language == "en":
                variants += 2 * [text[:-1] if text.endswith("s") else text + "s"]
            synonyms.setdefault(text, [rng.choice(variants)])
        for text in term_list.texts if term_list.language == "en" else ():
            if wordnet_synonyms := _list_wordnet_synonyms(text):
                synonyms.setdefault(text, wordnet_synonyms[:1])
        yield term_list._replace(synonyms=synonyms)


def _list_wordnet_synonyms(text: str) -> list[str]:
    """Return the other nouns that have the same first sense as `text`. Ontologies have few such everyday synonyms."""
    wordnet = load_wordnet()
    key = text.lower().replace(" ", "_")
    names = []
    for synset in wordnet.synsets(key, "n")[:1]:
        own_names = {key, wordnet.morphy(key, "n")}
        for name in synset.lemma_names():
            if name.lower() not in own_names and wordnet.synsets(name, "n")[0] == synset:
                names.append(name.replace("_", " "))
    return names


def _sample_branches(term_list: LabeledTermList, rng: random.Random) -> list[LabeledTermList]:
    """Return up to two subtrees of `term_list`, which are further lists that need no further embeddings."""
    hierarchy = Hierarchy({text: sorted(parents) for text, parents in term_list.parents.items()})
    branches = []
    for root in filter(hierarchy.children.get, term_list.texts):
        terms = [term for term in term_list.terms if term.text == root or root in hierarchy.get_ancestors(term.text)]
        if MIN_BRANCH_SIZE <= len(terms) < 0.8 * len(term_list.terms):
            texts = {term.text for term in terms}
            parents = {term.text: term_list.parents[term.text] & texts for term in terms} | {root: set()}
            branches.append(term_list._replace(terms=terms, parents=parents, root=root))
    return rng.sample(branches, min(2, len(branches)))


def _list_other_domains(term_list: LabeledTermList, all_lists: Sequence[LabeledTermList]) -> list[LabeledTermList]:
    """Return the lists from other vocabularies. A list that is not English may be mixed with any such language."""
    is_english = term_list.language == "en"
    return [other for other in all_lists if other.name != term_list.name and (other.language == "en") == is_english]


def _sample_terms(
    term_list: LabeledTermList, count: int, rng: random.Random, includes_parents: bool = False
) -> LabeledTermList:
    """Keep about `count` random terms, among them the root. With `includes_parents`, each is kept with its parents."""
    kept_texts = {term_list.root} - {None}
    for text in rng.sample(term_list.texts, len(term_list.terms)):
        if len(kept_texts) < count:
            kept_texts |= {text, *(term_list.parents[text] if includes_parents else ())}
    return term_list.remove_terms([text for text in term_list.texts if text not in kept_texts])


def _remove_single_child_parents(term_list: LabeledTermList) -> LabeledTermList:
    """Remove the intermediate levels that an ontology has, and a list of tags seldom does."""
    child_counts = Counter(parent for parents in term_list.parents.values() for parent in parents)
    return term_list.remove_terms(
        text for text in term_list.texts if child_counts[text] == 1 and text != term_list.root
    )


def _remove_root(term_list: LabeledTermList) -> LabeledTermList:
    return term_list.remove_terms([term_list.root])


def _make_forest(term_list: LabeledTermList, rng: random.Random) -> LabeledTermList:
    """Return the list without a `root`. The former root is either removed or an ordinary term."""
    if len(term_list.terms) > 2 and rng.random() < 0.55:
        return _remove_root(term_list)
    return term_list._replace(root=None)


def _sample_definitions(term_list: LabeledTermList, rng: random.Random) -> LabeledTermList:
    return term_list if rng.random() < 0.5 else term_list.remove_definitions()


def _join_lists(first: LabeledTermList, second: LabeledTermList) -> LabeledTermList:
    """Add the terms of `second` to `first`. Its top concepts become children of the root of `first`, if it has one."""
    first_keys = {text.casefold() for text in first.texts}
    second = second.remove_terms([text for text in second.texts if text.casefold() in first_keys])
    root_texts = set() if first.root is None else {first.root}
    parents = first.parents | {text: parents or root_texts for text, parents in second.parents.items()}
    return first._replace(terms=first.terms + second.terms, parents=parents)
