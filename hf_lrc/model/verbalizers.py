"""Verbalizers, which map each label to the single-token word that the model predicts at the mask."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from hf_lrc.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# The paper's words for each relation: (for cased RoBERTa, for uncased BERT).
_PAPER_WORDS = {
    "hypernym": ("subclass", "minor"),
    "hyponym": ("major", "major"),
    "holonym": ("part", "part"),
    "meronym": ("part", "part"),
    "has": ("contains", "contains"),
    "made-of": ("material", "material"),
    "co-hyponym": ("coordinated", "coordinated"),
    "synonym": ("equivalent", "synonym"),
    "antonym": ("contrary", "contrary"),
    "attribute": ("attribute", "attribute"),
    "event": ("event", "event"),
    "unrelated": ("random", "random"),
}
_FALLBACK_WORDS = {"meronym": ("contains", "has"), "synonym": ("same",), "antonym": ("opposite", "not")}


def get_word_token_id(tokenizer: "PreTrainedTokenizerBase", word: str) -> int | None:
    """Return the token id of `word` with a leading space, or None unless that is exactly one non-special token."""
    token_ids = tokenizer.encode(" " + word, add_special_tokens=False)
    if len(token_ids) != 1 or token_ids[0] in tokenizer.all_special_ids:
        return None
    return token_ids[0]


def choose_verbalizer(
    tokenizer: "PreTrainedTokenizerBase",
    labels: Sequence[str],
    relations: Sequence[str | None],
    custom_words: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Choose a distinct single-token word for each label.

    The order of preference is the custom word, the paper's word, a word of the label itself, and any unused word.

    Args:
        tokenizer: The backbone's tokenizer.
        labels: The label names.
        relations: The canonical relation of each label, or None where it is unknown.
        custom_words: The user's words for some or all labels.

    Returns:
        The word for each label, in the order of `labels`.

    Raises:
        InputError: If `custom_words` has an unknown label or an invalid word, or the tokenizer has too few words.
    """
    word_by_label = dict(custom_words or {})
    if unknown_labels := sorted(set(word_by_label) - set(labels)):
        raise InputError(
            f"The verbalizer names {unknown_labels}, but the labels are {list(labels)}. Use those as its keys."
        )
    used_token_ids = set(get_verbalizer_token_ids(tokenizer, word_by_label).values())
    is_cased = tokenizer.tokenize("Dog") != tokenizer.tokenize("dog")

    def assign_first_unused_word(label: str, candidate_words: Iterable[str]) -> None:
        for word in candidate_words:
            token_id = get_word_token_id(tokenizer, word)
            if token_id is not None and token_id not in used_token_ids:
                word_by_label[label] = word
                used_token_ids.add(token_id)
                return

    for label, relation in zip(labels, relations, strict=True):
        if label not in word_by_label:
            assign_first_unused_word(label, _list_candidate_words(label, relation, is_cased))
    for label in labels:
        if label not in word_by_label:
            assign_first_unused_word(label, _iter_rare_words(tokenizer))
        if label not in word_by_label:
            raise InputError(f"The tokenizer has no unused word for the label {label!r}. Use template='T1'.")
    return {label: word_by_label[label] for label in labels}


def _list_candidate_words(label: str, relation: str | None, is_cased: bool) -> list[str]:
    paper_words = list(_PAPER_WORDS.get(relation or "", ()))
    if not is_cased:
        paper_words.reverse()
    label_words = label.lower().replace("_", " ").replace("-", " ").split()
    return [*paper_words, *_FALLBACK_WORDS.get(relation or "", ()), *label_words]


def _iter_rare_words(tokenizer: "PreTrainedTokenizerBase") -> Iterator[str]:
    """Yield ASCII words by descending token id. High ids are rare tokens, which carry the least pretrained meaning."""
    for token_id in reversed(range(len(tokenizer))):
        word = tokenizer.decode([token_id]).strip()
        if word.isascii() and word.isalpha():
            yield word


def get_verbalizer_token_ids(tokenizer: "PreTrainedTokenizerBase", verbalizer: Mapping[str, str]) -> dict[str, int]:
    """Return the token id of each label's word.

    Raises:
        InputError: If a word is not one non-special token, or two labels have the same token.
    """
    label_by_token_id: dict[int, str] = {}
    for label, word in verbalizer.items():
        token_id = get_word_token_id(tokenizer, word)
        if token_id is None:
            raise InputError(
                f"A label word must be one non-special token, but {word!r} (for {label!r}) is tokenized as "
                f"{tokenizer.tokenize(' ' + word)}. Choose a more common word."
            )
        if token_id in label_by_token_id:
            raise InputError(
                f"Each label needs a distinct token, but {label_by_token_id[token_id]!r} and {label!r} both have "
                f"{word!r}. Choose another word for one of them."
            )
        label_by_token_id[token_id] = label
    return {label: token_id for token_id, label in label_by_token_id.items()}
