import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from hf_lrc import InputError, LexicalRelationProcessor
from hf_lrc.errors import TermError
from hf_lrc.model.verbalizers import choose_verbalizer, get_verbalizer_token_ids
from hf_lrc.text.normalization import normalize_term

TOKENIZERS = {model_type: tiny.build_tokenizer(model_type) for model_type in ("roberta", "bert", "xlm-roberta")}
PROMPT_PREFIX = "Today, I finally discovered the relation between dog and animal"
EXPECTED_TEXT_BY_TEMPLATE = {
    "T1": "' dog ' {sep} ' animal '",
    "T2": " dog {sep} animal ",
    "T3": f"{PROMPT_PREFIX}.",
    "T4": f"{PROMPT_PREFIX}.",
    "TM1": "' dog ' {mask} ' animal '",
    "TM2": " dog {mask} animal ",
    "TM3": PROMPT_PREFIX + ": dog is the {mask} of animal.",
    "<W2> {0} <MASK> \\1 <W1>": "animal {{0}} {mask} \\1 dog",
}
SPECIAL_SYNTAX = [
    "<mask>",
    "</s>",
    "<s>",
    "[MASK]",
    "[SEP]",
    "[sep]",
    "＜/s＞",
    "<W2>",
    "<MASK>",
    "{0}",
    "\\1",
    "a",
    "<",
]
parametrize_tokenizer = pytest.mark.parametrize("tokenizer", TOKENIZERS.values(), ids=TOKENIZERS)
non_blank_terms = st.text("dog .'é狗", max_size=8).map("{}a".format)


@parametrize_tokenizer
@pytest.mark.parametrize("template", EXPECTED_TEXT_BY_TEMPLATE)
def test_encode_pairs_matches_tokenizing_the_filled_template(tokenizer, template):
    (pair,) = LexicalRelationProcessor(tokenizer, template).encode_pairs([("dog", "animal")])
    expected_text = EXPECTED_TEXT_BY_TEMPLATE[template].format(sep=tokenizer.sep_token, mask=tokenizer.mask_token)
    expected_readout_id = tokenizer.mask_token_id if tokenizer.mask_token in expected_text else tokenizer.cls_token_id
    assert pair.ids == tokenizer(expected_text).input_ids
    assert pair.ids[pair.readout_index] == expected_readout_id


def test_encode_pairs_includes_the_label_word_in_t4_for_training():
    tokenizer = TOKENIZERS["roberta"]
    processor = LexicalRelationProcessor(tokenizer, "T4", {"IsA": "subclass"})
    (pair,) = processor.encode_pairs([("dog", "animal")], ["IsA"])
    assert pair.ids == tokenizer(f"{PROMPT_PREFIX}: dog is the subclass of animal.").input_ids


@parametrize_tokenizer
@given(st.lists(st.sampled_from(SPECIAL_SYNTAX), min_size=1, max_size=4).map("".join))
def test_encode_pairs_escapes_special_tokens_and_slots_in_terms(tokenizer, term):
    (pair,) = LexicalRelationProcessor(tokenizer, "TM1").encode_pairs([(term, "animal")])
    all_special_ids = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    special_ids = [token_id for token_id in pair.ids if token_id in all_special_ids]
    assert special_ids == [tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id]
    assert tokenizer.decode(pair.ids[: pair.readout_index]).count("animal") == 0
    assert tokenizer.decode(pair.ids[pair.readout_index :]).count("animal") == 1


@parametrize_tokenizer
@given(st.lists(st.tuples(non_blank_terms, non_blank_terms), min_size=1, max_size=4))
def test_encode_pairs_per_term_matches_tokenizing_the_filled_template(tokenizer, pairs):
    processor = LexicalRelationProcessor(tokenizer, "short", normalise_terms=True)
    pairs = processor.clean_pairs(pairs)
    for (source, target), encoded_pair in zip(pairs, processor.encode_pairs(pairs), strict=True):
        assert encoded_pair.ids == tokenizer(f" {source} {tokenizer.mask_token} {target}").input_ids
        assert encoded_pair.ids[encoded_pair.readout_index] == tokenizer.mask_token_id


@pytest.mark.parametrize(
    ("term", "message"),
    [
        pytest.param("", "empty", id="empty"),
        pytest.param(" _\u200b", "empty", id="blank"),
        pytest.param("x" * 257, "limit is 256", id="too many characters"),
        pytest.param(None, "must be text", id="not a string"),
        pytest.param("\ud800", "Unicode", id="lone surrogate"),
        pytest.param("z" * 100, "limit is 64", id="too many tokens"),
    ],
)
def test_processor_reports_the_row_of_an_invalid_term(term, message):
    processor = LexicalRelationProcessor(TOKENIZERS["roberta"], max_tokens=64)
    with pytest.raises(TermError, match=f"Row 2: .*{message}"):
        processor([("dog", "cat"), ("dog", term)])


@pytest.mark.parametrize(
    "arguments",
    [("dog",), (["dog"],), ([("dog", "cat", "car")],), (["dog"], "cat"), (["dog", "car"], ["cat"]), (None,)],
    ids=repr,
)
def test_processor_rejects_inputs_that_are_not_pairs(arguments):
    with pytest.raises(InputError, match="Expected a list of pairs"):
        LexicalRelationProcessor(TOKENIZERS["roberta"])(*arguments)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("T9", "but got the template 'T9'"),
        ("<W1> only", "text with <W1>, <W2>"),
        ("<W1> <MASK> <MASK> <W2>", "at most one <MASK>"),
        ("<W1> <mask> <MASK> <W2>", "must produce one mask token"),
    ],
)
def test_processor_rejects_an_invalid_template(template, message):
    with pytest.raises(InputError, match=message):
        LexicalRelationProcessor(TOKENIZERS["roberta"], template)


@pytest.mark.parametrize(
    ("model_type", "expected_words"), [("roberta", ["subclass", "equivalent"]), ("bert", ["minor", "synonym"])]
)
def test_choose_verbalizer_selects_the_paper_words_by_tokenizer_casing(model_type, expected_words):
    verbalizer = choose_verbalizer(TOKENIZERS[model_type], ["IsA", "SYN"], ["hypernym", "synonym"])
    assert list(verbalizer.values()) == expected_words


@parametrize_tokenizer
def test_choose_verbalizer_assigns_a_distinct_token_to_each_label(tokenizer):
    labels = ["in", "has", "dog", "!?", "??"]
    verbalizer = choose_verbalizer(tokenizer, labels, ["holonym", "meronym", None, None, None], {"!?": "cat"})
    assert [verbalizer[label] for label in labels[:4]] == ["part", "contains", "dog", "cat"]
    assert len(set(get_verbalizer_token_ids(tokenizer, verbalizer).values())) == len(labels)


@pytest.mark.parametrize(
    ("custom_words", "message"),
    [
        ({"a": "zzqqzz"}, r"'zzqqzz' \(for 'a'\)"),
        ({"a": "dog", "b": "dog"}, "'a' and 'b' both"),
        ({"c": "dog"}, r"names \['c'\]"),
    ],
)
def test_choose_verbalizer_names_the_labels_of_invalid_custom_words(custom_words, message):
    with pytest.raises(InputError, match=message):
        choose_verbalizer(TOKENIZERS["roberta"], ["a", "b"], [None, None], custom_words)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("Ice_Cream", "ice cream"),
        (" ice \u00a0cream ", "ice cream"),
        ("ICE CREAM", "ice cream"),
        ("US", "US"),
        ("WHO", "WHO"),
        ("Who", "who"),
        ("mRNA Vaccine", "mRNA vaccine"),
        ("T-Shirt", "t-shirt"),
        ("McDonald", "mcdonald"),
        ("cafe\u0301", "café"),
    ],
)
def test_normalize_term_normalizes_separators_case_and_unicode(term, expected):
    assert normalize_term(term) == expected
