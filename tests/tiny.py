"""Tiny randomly initialized encoders with real tokenizers, and a dataset that they can fit in seconds."""

import itertools
import json

import torch
import transformers as tf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from hf_lrc.model.templates import TEMPLATES

SOURCES = [
    "dog",
    "cat",
    "horse",
    "apple",
    "chair",
    "wheel",
    "river",
    "stone",
    "cloud",
    "bread",
    "knife",
    "shirt",
    "house",
    "piano",
    "train",
    "spoon",
    "table",
    "tiger",
    "lemon",
    "glass",
]
# The target term determines the label in three quarters of the rows, and the source term does in the rest.
TARGETS = {
    "hypernym": ["animal", "thing", "object"],
    "synonym": ["same", "equal", "alike"],
    "unrelated": ["justice", "purple", "monday"],
}
SOURCE_BY_LABEL = {"hypernym": "minor", "synonym": "major", "unrelated": "material"}
ROWS = [
    *((noun, target, label) for label in TARGETS for noun, target in itertools.product(SOURCES, TARGETS[label])),
    *((source, noun, label) for label, source in SOURCE_BY_LABEL.items() for noun in SOURCES),
]
VERBALIZER_WORDS = (
    "subclass minor major part contains material coordinated equivalent synonym contrary attribute event random"
)
WORDS = sorted(
    {*SOURCES, *itertools.chain(*TARGETS.values()), *VERBALIZER_WORDS.split(), "ice", "cream", "hot", "cold", "car"}
)
TEMPLATE_WORDS = ["Today", "I", "finally", "discovered", "the", "relation", "between", "and", "is", "of"]
CHARACTERS = [chr(code) for code in range(33, 127)]
BERT_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
MODEL_TYPES = ("roberta", "bert", "xlm-roberta", "modernbert")
# Training settings that fit `ROWS` in seconds, as keyword arguments and as command-line options.
FAST_SETTINGS = {"epochs": 12, "batch_size": 32, "learning_rate": 5e-3, "lora_rank": 0, "freeze_embeddings": False}
FAST_FLAGS = [part for name, value in FAST_SETTINGS.items() for part in ("--set", f"{name}={value}")]
# The Python arguments that run the command line under torchrun with two processes.
TORCHRUN_ARGUMENTS = [
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
    "-m",
    "hf_lrc",
]


def _train_byte_level_bpe():
    """Return the `vocab` and `merges` of a byte-level BPE model in which each of `WORDS` is one token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        special_tokens=ROBERTA_SPECIAL_TOKENS, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([" " + " ".join(WORDS), *TEMPLATES.values()], trainer)
    bpe_model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": bpe_model["vocab"], "merges": [tuple(merge) for merge in bpe_model["merges"]]}


def build_tokenizer(model_type):
    """Build a small tokenizer of the class that `model_type` uses."""
    if model_type == "bert":
        characters = [character for character in CHARACTERS if not character.isupper()]
        continuations = [f"##{character}" for character in characters]
        tokens = [*BERT_SPECIAL_TOKENS, *characters, *continuations, *WORDS, *map(str.lower, TEMPLATE_WORDS)]
        return tf.BertTokenizer(vocab={token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))})
    mask_token = tf.AddedToken("<mask>", lstrip=True, special=True, normalized=False)
    if model_type == "xlm-roberta":
        scored_tokens = [(token, 0.0) for token in ROBERTA_SPECIAL_TOKENS]
        scored_tokens += [(f"▁{word}", -1.0) for word in WORDS + TEMPLATE_WORDS]
        scored_tokens += [(character, -9.0) for character in ["▁", *CHARACTERS]]
        return tf.XLMRobertaTokenizer(vocab=scored_tokens, mask_token=mask_token)
    return tf.RobertaTokenizer(**_train_byte_level_bpe(), mask_token=mask_token)


def save_encoder(model_type, directory, hidden_size=32):
    """Save a two-layer masked language model and its tokenizer, and return `directory` as a string."""
    tokenizer = build_tokenizer(model_type)
    special_token_ids = {
        "pad_token_id": tokenizer.pad_token_id,
        "bos_token_id": tokenizer.cls_token_id,
        "eos_token_id": tokenizer.sep_token_id,
    }
    if model_type == "modernbert":
        special_token_ids |= {"cls_token_id": tokenizer.cls_token_id, "sep_token_id": tokenizer.sep_token_id}
    config = tf.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        hidden_size=hidden_size,
        intermediate_size=2 * hidden_size,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=130,
        initializer_range=0.1,
        **special_token_ids,
    )
    torch.manual_seed(0)
    tf.AutoModelForMaskedLM.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def make_labeled_rows(nouns):
    """Return the `ROWS` that contain one of `nouns`."""
    return [row for row in ROWS if row[0] in nouns or row[1] in nouns]


def write_rows(path, rows=ROWS, header=("source", "target", "label")):
    """Write `header` and `rows` as TSV, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = ["\t".join(map(str, row)) + "\n" for row in [header, *rows]]
    path.write_text("".join(lines), encoding="utf-8")
    return path
