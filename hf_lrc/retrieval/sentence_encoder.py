"""Sentence encoder that returns unit-length embeddings and caches them in memory and on disk."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerBase

from hf_lrc.errors import InputError
from hf_lrc.model import loading
from hf_lrc.retrieval.encoder_forward import FusedEncoder
from hf_lrc.retrieval.encoder_loading import compute_encoder_checksums, load_sentence_transformer
from hf_lrc.utils.disk_cache import DiskCache
from hf_lrc.utils.hardware import get_default_device, get_default_dtype, get_tokens_per_batch, retain_malloc_arena
from hf_lrc.utils.runtime_options import get_runtime_options

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
# The commit that each default encoder is pinned to.
REVISIONS = {
    ENGLISH_ENCODER: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL_ENCODER: "4328cf26390c98c5e3c738b4460a05b95f4911f5",
}
# Texts are truncated to this length, since a definition states the term's category in its first words.
MAX_TOKENS = 40
# Converts a token budget to the batch size of a custom encoder.
_TOKENS_PER_TEXT = 32
_TEXTS_PER_TOKENIZER_CALL = 16_384
_MAX_CACHED_EMBEDDINGS = 400_000
# An interrupted run loses at most this many embeddings.
_EMBEDDINGS_PER_WRITE = 1024

EncoderSource: TypeAlias = "str | os.PathLike[str] | SentenceEncoder"


class SentenceEncoder:
    """Encodes texts with a model that is loaded on first use.

    Args:
        name: A directory or a Hub id.
        device: The device of the model. By default, the result of `get_default_device`.
    """

    def __init__(self, name: str, device: torch.device | None = None) -> None:
        self.name = name
        self.device = device or get_default_device()
        self.dtype = get_default_dtype(self.device)
        self._memory_cache: dict[str, np.ndarray] = {}

    @cached_property
    def _pinned_directory(self) -> Path:
        return loading.download_base_model({"base_model": self.name, "revision": REVISIONS[self.name]})

    @cached_property
    def pinned_tokenizer(self) -> PreTrainedTokenizerBase:
        """The tokenizer. Only available if `name` is in `REVISIONS`."""
        with loading.wrap_load_errors(self.name):
            return AutoTokenizer.from_pretrained(self._pinned_directory, trust_remote_code=False)

    @cached_property
    def _pinned_model(self) -> FusedEncoder:
        with loading.wrap_load_errors(self.name), loading.suppress_load_logs():
            backbone = AutoModel.from_pretrained(
                self._pinned_directory, dtype=torch.float32, use_safetensors=True, **loading.NO_REMOTE_CODE
            )
            return FusedEncoder(backbone.to(self.device).eval(), self.dtype)

    @cached_property
    def _custom_model(self) -> "SentenceTransformer":
        return load_sentence_transformer(self.name, self.device, self.dtype, MAX_TOKENS)

    @cached_property
    def _disk_cache(self) -> DiskCache:
        """The cache for this model. Creating it raises `ModelError` for a missing model, but loads no weights."""
        model_identity: object
        if self.name in REVISIONS:
            model_identity = self._pinned_directory.name  # the commit hash
        else:
            model_identity = compute_encoder_checksums(self.name), version("sentence-transformers")
        return DiskCache("embeddings", model_identity, MAX_TOKENS, self.device.type, self.dtype)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Return a CPU matrix with one unit-length embedding for each of `texts`, which must not be empty."""
        if len(self._memory_cache) > _MAX_CACHED_EMBEDDINGS:
            self._memory_cache.clear()
        if inputs := {text: _preprocess_text(text) for text in texts if text not in self._memory_cache}:
            embeddings = self._read_or_encode(list(dict.fromkeys(inputs.values())))
            self._memory_cache.update((text, embeddings[model_input]) for text, model_input in inputs.items())
        return torch.from_numpy(np.stack([self._memory_cache[text] for text in texts])).float()

    def _read_or_encode(self, texts: list[str]) -> dict[str, np.ndarray]:
        """Return the float16 embedding of each preprocessed text, from the disk cache if it is enabled and has it."""
        if not get_runtime_options().cache:
            return dict(self._iter_embeddings(texts))
        values = self._disk_cache.read_values([text.encode() for text in texts])
        embeddings = {
            text: np.frombuffer(value, np.float16) for text, value in zip(texts, values, strict=True) if value
        }
        if uncached_texts := [text for text in texts if text not in embeddings]:
            results = self._iter_embeddings(uncached_texts)
            while chunk := dict(itertools.islice(results, _EMBEDDINGS_PER_WRITE)):
                self._disk_cache.write_values({text.encode(): vector.tobytes() for text, vector in chunk.items()})
                embeddings.update(chunk)
        return embeddings

    def _iter_embeddings(self, texts: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Run the model, and yield each text with its float16 embedding, in any order."""
        encode_batches = self._encode_pinned if self.name in REVISIONS else self._encode_custom
        with (
            retain_malloc_arena(),
            tqdm(total=len(texts), desc="Encoding", unit="text", delay=2, leave=False, disable=None) as progress_bar,
        ):
            for batch, embeddings in encode_batches(texts):
                unit_vectors = functional.normalize(embeddings.float(), dim=-1).half().cpu().numpy()
                yield from zip(batch, unit_vectors, strict=True)
                progress_bar.update(len(batch))

    def _encode_pinned(self, texts: list[str]) -> Iterator[tuple[list[str], Tensor]]:
        """Yield batches of texts of similar token count with their embeddings.

        Both pinned commits specify mean pooling. Applying it here avoids importing sentence-transformers, which takes
        seconds.
        """
        tokenizer = self.pinned_tokenizer.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        for start in range(0, len(texts), _TEXTS_PER_TOKENIZER_CALL):
            chunk = texts[start : start + _TEXTS_PER_TOKENIZER_CALL]
            id_lists = [encoding.ids for encoding in tokenizer.encode_batch_fast(chunk)]
            for indices in _split_by_token_count(id_lists, get_tokens_per_batch(self.device)):
                yield [chunk[index] for index in indices], self._pinned_model([id_lists[index] for index in indices])

    def _encode_custom(self, texts: list[str]) -> Iterator[tuple[list[str], Tensor]]:
        """Yield batches of texts of similar length with their embeddings."""
        by_length = sorted(texts, key=len)
        batch_size = get_tokens_per_batch(self.device) // _TOKENS_PER_TEXT
        for start in range(0, len(by_length), batch_size):
            batch = by_length[start : start + batch_size]
            embeddings = self._custom_model.encode(
                batch, batch_size=len(batch), convert_to_tensor=True, show_progress_bar=False
            )
            yield batch, embeddings


def _split_by_token_count(id_lists: list[list[int]], token_budget: int) -> list[list[int]]:
    """Split the indices of `id_lists`, sorted by length, into equal batches of at most about `token_budget` tokens."""
    lengths = np.fromiter(map(len, id_lists), np.int64)
    order = np.argsort(lengths, kind="stable")
    end_offsets = np.cumsum(lengths[order])
    batch_indices = (end_offsets - 1) * math.ceil(end_offsets[-1] / token_budget) // end_offsets[-1]
    return [batch.tolist() for batch in np.split(order, np.flatnonzero(np.diff(batch_indices)) + 1)]


def _preprocess_text(text: str) -> str:
    """Normalize snake_case and uppercase text, both of which are rare in the encoders' training data."""
    text = text[: 20 * MAX_TOKENS].replace("_", " ")
    text = text.encode(errors="replace").decode()  # replaces lone surrogates
    text = " ".join(text.split())
    return text.lower() if text.isupper() and len(text) > 5 else text


@lru_cache(maxsize=2)
def _get_shared_encoder(name: str, device: torch.device, checksums: str = "") -> SentenceEncoder:
    """`checksums` is only a cache key, so that a directory whose files changed gets a new instance."""
    return SentenceEncoder(name, device)


def load_sentence_encoder(encoder: "EncoderSource | None", language: str) -> SentenceEncoder:
    """Return a sentence encoder. Calls with the same name and device share one instance and its embedding cache.

    Args:
        encoder: A directory, a Hub id or a `SentenceEncoder`. None selects the default encoder for `language`.
        language: The language tag of the texts.

    Raises:
        InputError: If `encoder` has any other type.
    """
    if isinstance(encoder, SentenceEncoder):
        return encoder
    if encoder is None:
        return _get_shared_encoder(ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER, get_default_device())
    if not isinstance(encoder, str | os.PathLike):
        raise InputError(f"Expected the encoder to be a directory or a Hub id, but got {encoder!r:.60}.")
    if not Path(encoder).is_dir():
        return _get_shared_encoder(str(encoder), get_default_device())
    directory = str(Path(encoder).resolve())
    return _get_shared_encoder(directory, get_default_device(), repr(compute_encoder_checksums(directory)))
