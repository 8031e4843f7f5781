"""The processor, which converts term pairs to tensors for both training and prediction."""

import itertools
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from transformers import AutoProcessor, AutoTokenizer, BatchEncoding, ProcessorMixin

from hf_lrc.errors import InputError, ModelError, TermError
from hf_lrc.model import loading, options
from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.model.packing import EncodedPair, EncodedPairArray, EncodedPairs, pack_pairs, pad_pairs
from hf_lrc.model.templates import Template, fill_template
from hf_lrc.model.verbalizers import get_verbalizer_token_ids
from hf_lrc.relations import Pair
from hf_lrc.text.normalization import check_term, normalize_term, normalize_term_keeping_capital

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

LAYOUTS = ("padded", "packed", "shared_frame", "separate_terms")
_PROBE_PAIRS = [("a", "b"), ("ice cream.", "Straße"), ("狗", "(7)")]
_SETTING_NAMES = ("template", "verbalizer", "normalise_terms", "layout", "max_tokens", "keep_capital")
_NEVER_MATCHING_PATTERN = "(?!)"


class LexicalRelationProcessor(ProcessorMixin):
    """A tokenizer combined with a template and a verbalizer, which encodes term pairs for `LexicalRelationModel`.

    Args:
        tokenizer: The backbone's fast tokenizer.
        template: A built-in template's name, or text with `<W1>`, `<W2>` and optionally `<SEP>` or `<MASK>`.
        verbalizer: The single-token word for each label.
        normalise_terms: Whether to normalize terms, so that `Ice_Cream` becomes `ice cream`.
        layout: The batch layout. `padded` has one pair per row, and `packed` has several. `shared_frame` is `packed`
            with one BOS and one EOS token per row. `separate_terms` has one term per row, and uses no template.
        max_tokens: The maximum number of tokens in a pair.
        keep_capital: Whether normalization keeps the initial capital of a single word, as German requires.

    Raises:
        InputError: If the template, the verbalizer or the layout is invalid.
        ModelError: If `tokenizer` is not a fast tokenizer.

    Example:
        >>> import hf_lrc
        >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
        >>> list(processor([("dog", "animal"), ("hot", "cold")]))
        ['input_ids', 'position_ids', 'segment_ids', 'read']
    """

    def __init__(
        self,
        tokenizer: "PreTrainedTokenizerBase",
        template: str = "TM1",
        verbalizer: dict[str, str] | None = None,
        normalise_terms: bool = False,
        layout: str = "padded",
        max_tokens: int = 512,
        keep_capital: bool = False,
    ) -> None:
        super().__init__(tokenizer)
        self._template = Template.parse(template)
        self.template = self._template.name
        self.verbalizer = verbalizer
        self.normalise_terms = normalise_terms
        self.keep_capital = keep_capital
        self.layout = layout
        self.max_tokens = max_tokens
        if layout not in LAYOUTS:
            raise InputError(f"Expected one of the layouts {', '.join(LAYOUTS)}, but got {layout!r}.")
        if not tokenizer.is_fast:
            raise ModelError(
                f"Expected a tokenizer built on `tokenizers`, but got {type(tokenizer).__name__}. Use another encoder."
            )
        get_verbalizer_token_ids(tokenizer, verbalizer or {})  # Raises if the verbalizer is invalid.

        self._token_by_slot = {"SEP": tokenizer.sep_token, "MASK": tokenizer.mask_token}
        for slot, token in self._token_by_slot.items():
            if token is None and f"<{slot}>" in self._template.text:
                raise InputError(f"The template has <{slot}>, but the tokenizer has no such token. Use template='T3'.")
        special_tokens = {
            token_id: token.content for token_id, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        pattern = "|".join(map(re.escape, special_tokens.values())) or _NEVER_MATCHING_PATTERN
        self._special_token_pattern = re.compile(pattern, re.IGNORECASE)
        self._special_token_ids = sorted(special_tokens.keys() - {tokenizer.unk_token_id})
        uses_mask = self._template.has_mask and layout != "separate_terms"
        self._mask_token_id = tokenizer.mask_token_id if uses_mask else None

        # Terms recur, so tokenizing each term once is faster. That is done only if it gives the template's token ids.
        self._tokenizes_per_term = False
        if normalise_terms and self.template == "short":
            expected_pairs = self._tokenize_with_template(_PROBE_PAIRS, None)
            self._tokenizes_per_term = list(self._tokenize_per_term(_PROBE_PAIRS)) == list(expected_pairs)
        probe_ids = self._tokenize_pairs(_PROBE_PAIRS[:1], None).token_ids
        self._expected_special_ids = probe_ids[np.isin(probe_ids, self._special_token_ids)].tolist()
        if self._mask_token_id is not None and self._expected_special_ids.count(self._mask_token_id) != 1:
            raise InputError(f"The template {template!r} must produce one mask token. Write it once, as <MASK>.")

    def __call__(
        self,
        text: str | Iterable[str] | Iterable[Sequence[str]] | None = None,
        text_pair: str | Iterable[str] | None = None,
        *,
        return_tensors: str | None = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        """Validate and encode term pairs.

        Args:
            text: A list of pairs, a list of source terms, or one source term.
            text_pair: The target term or terms, if `text` has only source terms.
            return_tensors: "pt" to get a batch of tensors from source and target terms too.
            **kwargs: `pairs` is another name for `text`. Any other option must be false or None.

        Returns:
            For a list of pairs, or with `return_tensors="pt"`, a batch of tensors for the model. Otherwise, the
            unpadded `input_ids` and the readout index `read` of each pair, for `LexicalRelationCollator`.

        Raises:
            InputError: If the inputs are not pairs, a term is invalid, or an option is unsupported.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> processor([("dog", "animal"), ("hot", "cold")])["read"].shape
            torch.Size([2])
            >>> list(processor(["dog", "hot"], ["animal", "cold"]))
            ['input_ids', 'read']
        """
        text = kwargs.pop("pairs", text)
        for name, value in kwargs.items():
            if value:
                raise InputError(
                    f"The processor has no option {name}: it never truncates, and the collator pads. Remove the option."
                )
        if return_tensors not in (None, "pt"):
            raise InputError(f"Expected return_tensors to be 'pt' or None, but got {return_tensors!r}.")
        is_single_pair = isinstance(text, str) and isinstance(text_pair, str)
        pairs = [(text, text_pair)] if is_single_pair else _parse_pairs(text, text_pair)
        encoded_pairs = self.encode_pairs(self.clean_pairs(pairs))
        if text_pair is None or return_tensors:
            return BatchEncoding(self.collate(encoded_pairs))
        if is_single_pair:
            return BatchEncoding({"input_ids": encoded_pairs[0].ids, "read": encoded_pairs[0].readout_index})
        return BatchEncoding(
            {"input_ids": [pair.ids for pair in encoded_pairs], "read": [pair.readout_index for pair in encoded_pairs]}
        )

    def clean_pair(self, pair: Sequence[object]) -> Pair:
        """Validate both terms of one pair, and normalize them if `normalise_terms` is set.

        Args:
            pair: The source term and the target term.

        Returns:
            The terms as they will be tokenized.

        Raises:
            TermError: If a term is not a string, is empty, is too long or is not valid Unicode.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> processor.clean_pair(("Ice_Cream", "dessert"))
            ('ice cream', 'dessert')
        """
        source = check_term(pair[0], "source")
        target = check_term(pair[1], "target")
        if not self.normalise_terms:
            return source, target
        normalize = normalize_term_keeping_capital if self.keep_capital else normalize_term
        return normalize(source), normalize(target)

    def clean_pairs(self, pairs: Sequence[Sequence[object]]) -> list[Pair]:
        """Apply `clean_pair` to each pair.

        Args:
            pairs: The (source, target) pairs.

        Returns:
            The cleaned pairs, in the same order.

        Raises:
            TermError: For the first invalid pair, with its row number.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> processor.clean_pairs([("Ice_Cream", "dessert")])
            [('ice cream', 'dessert')]
        """
        cleaned_pairs = []
        for row_number, pair in enumerate(pairs, start=1):
            try:
                cleaned_pairs.append(self.clean_pair(pair))
            except TermError as error:
                raise TermError(error.reason, row_number) from None
        return cleaned_pairs

    def encode(self, pairs: Sequence[Pair], labels: Sequence[str] | None = None) -> list[EncodedPair | TermError]:
        """Tokenize cleaned pairs, and return errors instead of raising them.

        Args:
            pairs: The pairs from `clean_pairs`.
            labels: In training, each pair's label, for a template that contains the label word (T4).

        Returns:
            For each pair, an `EncodedPair`, or a `TermError` if it is too long or a term produces a special token.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model(), max_tokens=8)
            >>> results = processor.encode([("dog", "animal"), ("a b c d e f g h", "animal")])
            >>> [type(result).__name__ for result in results]
            ['EncodedPair', 'TermError']
        """
        if not pairs:
            return []
        encoded_pairs, errors = self.encode_array(pairs, labels)
        return [TermError(errors[index]) if index in errors else pair for index, pair in enumerate(encoded_pairs)]

    def encode_array(
        self, pairs: Sequence[Pair], labels: Sequence[str] | None = None
    ) -> tuple[EncodedPairArray, dict[int, str]]:
        """Tokenize cleaned pairs into arrays, which is faster than `encode` for many pairs.

        Args:
            pairs: The pairs from `clean_pairs`. Must not be empty.
            labels: In training, each pair's label, for a template that contains the label word (T4).

        Returns:
            All pairs, and the error message for the index of each pair that the model must not be run on.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> encoded_pairs, errors = processor.encode_array([("dog", "animal"), ("hot", "cold")])
            >>> encoded_pairs.lengths.tolist(), errors
            ([5, 5], {})
        """
        encoded_pairs = self._tokenize_pairs(pairs, labels)
        errors = {}
        for index in self._find_special_token_mismatches(encoded_pairs):
            errors[index] = "a term would be tokenized as a special token. Change its spelling."
        for index in np.flatnonzero(encoded_pairs.lengths > self.max_tokens).tolist():
            length = encoded_pairs.lengths[index]
            errors[index] = f"the pair has {length} tokens, and the model's limit is {self.max_tokens}. Shorten it."
        return encoded_pairs, errors

    def encode_pairs(self, pairs: Sequence[Pair], labels: Sequence[str] | None = None) -> list[EncodedPair]:
        """Tokenize cleaned pairs.

        Args:
            pairs: The pairs from `clean_pairs`.
            labels: In training, each pair's label, for a template that contains the label word (T4).

        Returns:
            The token ids and the readout index of each pair.

        Raises:
            TermError: For the first pair that `encode` rejects, with its row number.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> (pair,) = processor.encode_pairs([("dog", "animal")])
            >>> pair.ids[pair.readout_index] == processor.tokenizer.mask_token_id
            True
        """
        encoded_pairs = []
        for row_number, result in enumerate(self.encode(pairs, labels), start=1):
            if isinstance(result, TermError):
                raise TermError(result.reason, row_number)
            encoded_pairs.append(result)
        return encoded_pairs

    def collate(self, pairs: EncodedPairs) -> dict[str, torch.Tensor]:
        """Combine encoded pairs into a batch in this processor's `layout`.

        Args:
            pairs: The pairs from `encode_pairs`.

        Returns:
            The keyword arguments for `LexicalRelationModel.forward`.

        Raises:
            InputError: If `pairs` is empty.

        Example:
            >>> import hf_lrc
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> list(processor.collate(processor.encode_pairs([("dog", "animal")])))
            ['input_ids', 'position_ids', 'segment_ids', 'read']
        """
        if not pairs:
            raise InputError("Expected at least one pair for a batch, but got none.")
        pad_token_id = self.tokenizer.pad_token_id or 0
        if self.layout == "separate_terms":
            terms = []
            for pair in pairs:
                terms.append(EncodedPair(pair.ids[: pair.readout_index], 0))
                terms.append(EncodedPair(pair.ids[pair.readout_index :], 0))
            return pad_pairs(terms, pad_token_id)
        if self.layout == "padded":
            return pad_pairs(pairs, pad_token_id)
        return pack_pairs(pairs, pad_token_id, share_frame=self.layout == "shared_frame")

    def _tokenize_pairs(self, pairs: Sequence[Pair], labels: Sequence[str] | None) -> EncodedPairArray:
        if self.layout == "separate_terms":
            terms = self._tokenize_terms(pairs, prefix="")
            return EncodedPairArray(terms.token_ids, terms.lengths[::2] + terms.lengths[1::2], terms.lengths[::2])
        if self._tokenizes_per_term:
            return self._tokenize_per_term(pairs)
        return self._tokenize_with_template(pairs, labels)

    def _tokenize_terms(self, pairs: Sequence[Pair], prefix: str) -> EncodedPairArray:
        """Return one sequence for each term: a source, its target, and so on. A repeated term is tokenized once."""
        terms = list(itertools.chain.from_iterable(pairs))
        index_by_term = {term: index for index, term in enumerate(dict.fromkeys(terms))}
        id_lists = self._tokenize_texts([prefix + self._escape_special_tokens(term) for term in index_by_term])
        unique_terms = EncodedPairArray.from_lists(id_lists, [0] * len(id_lists))
        return unique_terms.select_pairs(np.fromiter(map(index_by_term.__getitem__, terms), np.int64))

    def _tokenize_per_term(self, pairs: Sequence[Pair]) -> EncodedPairArray:
        """Build the `short` template's ids from each term's ids, replacing the inner EOS and BOS with a mask token."""
        terms = self._tokenize_terms(pairs, prefix=" ")
        target_start_indices = terms.start_indices[1::2]
        terms.token_ids[target_start_indices] = self.tokenizer.mask_token_id
        source_lengths = terms.lengths[::2] - 1
        token_ids = np.delete(terms.token_ids, target_start_indices - 1)
        return EncodedPairArray(token_ids, source_lengths + terms.lengths[1::2], source_lengths)

    def _tokenize_with_template(self, pairs: Sequence[Pair], labels: Sequence[str] | None) -> EncodedPairArray:
        template_text = self._template.text if labels is None else self._template.training_text
        verbalizer = self.verbalizer or {}
        texts = []
        for (source, target), label in zip(pairs, labels or [""] * len(pairs), strict=True):
            slot_values = {
                "W1": self._escape_special_tokens(source),
                "W2": self._escape_special_tokens(target),
                "LABEL": verbalizer.get(label, label),
                **self._token_by_slot,
            }
            texts.append(fill_template(template_text, slot_values))
        id_lists = self._tokenize_texts(texts)
        return EncodedPairArray.from_lists(id_lists, list(map(self._find_readout_index, id_lists)))

    def _find_readout_index(self, token_ids: list[int]) -> int:
        """Return the index of the mask token, or 0 for a head that uses the first token."""
        if self._mask_token_id is not None and self._mask_token_id in token_ids:
            return token_ids.index(self._mask_token_id)
        return 0

    def _tokenize_texts(self, texts: list[str]) -> list[list[int]]:
        backend = self.tokenizer.backend_tokenizer
        # The saved tokenizer or a previous call to it may have left truncation or padding enabled.
        backend.no_truncation()
        backend.no_padding()
        return [encoding.ids for encoding in backend.encode_batch_fast(texts)]

    def _escape_special_tokens(self, term: str) -> str:
        """Insert a space after the first character of each special token in `term`."""
        # `split_special_tokens` is not sufficient: XLM-R's vocabulary also has `</s>` as an ordinary piece, and its
        # normalizer produces that piece from full-width characters.
        normalized_term = unicodedata.normalize("NFKC", term)
        if not self._special_token_pattern.search(normalized_term):
            return term
        return self._special_token_pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", normalized_term)

    def _find_special_token_mismatches(self, pairs: EncodedPairArray) -> list[int]:
        """Return the indices of the pairs whose special tokens differ from the template's, in number or in order."""
        is_special = np.isin(pairs.token_ids, self._special_token_ids)
        counts = np.bincount(np.repeat(np.arange(len(pairs)), pairs.lengths)[is_special], minlength=len(pairs))
        has_expected_count = counts == len(self._expected_special_ids)
        special_ids = pairs.token_ids[is_special][np.repeat(has_expected_count, counts)]
        special_ids = special_ids.reshape(has_expected_count.sum(), len(self._expected_special_ids))
        is_valid = np.zeros(len(pairs), bool)
        is_valid[has_expected_count] = (special_ids == self._expected_special_ids).all(1)
        return np.flatnonzero(~is_valid).tolist()

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any
    ) -> "LexicalRelationProcessor":
        """Load the processor of a saved model.

        Args:
            pretrained_model_name_or_path: A model directory or a Hub id.
            **kwargs: Constructor arguments to override, such as `template`, and the Hub options `revision`, `token`,
                `cache_dir`, `subfolder`, `local_files_only` and `force_download`.

        Returns:
            The processor.

        Raises:
            InputError: If an overridden setting is invalid.
            ModelError: If a file is missing or corrupt, or an option is unsupported.

        Example:
            >>> import hf_lrc
            >>> hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model()).template
            'short'
        """
        name = pretrained_model_name_or_path
        if "_from_pipeline" not in kwargs:  # `pipeline()` passes the model's options to the processor too.
            options.validate_kwargs(kwargs, (*_SETTING_NAMES, *options.HUB_KWARG_NAMES), "The processor")
        hub_kwargs = options.pop_hub_kwargs(kwargs)
        with loading.wrap_load_errors(name):
            model_directory = loading.resolve_model_directory(name, **hub_kwargs)
            settings = json.loads((model_directory / "processor_config.json").read_text(encoding="utf-8"))
            del settings["processor_class"]
            settings |= {key: kwargs[key] for key in _SETTING_NAMES if key in kwargs}
            return cls(EncoderTokenizer.from_pretrained(name, **hub_kwargs), **settings)


class EncoderTokenizer:
    """The tokenizer loader that `AutoTokenizer` falls back to for a model directory without tokenizer files."""

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **kwargs: Any) -> "PreTrainedTokenizerBase":
        """Load the tokenizer of the model `name`, or that of its base model if it is an adapter.

        Raises:
            ModelError: If the tokenizer files are missing or corrupt.
        """
        hub_kwargs = options.pop_hub_kwargs(kwargs)
        with loading.wrap_load_errors(name):
            directory = loading.resolve_model_directory(name, **hub_kwargs)
            config_path = directory / "config.json"
            settings = json.loads(config_path.read_text(encoding="utf-8")) if config_path.exists() else {}
            missing_files = [filename for filename in loading.TOKENIZER_FILES if not (directory / filename).exists()]
            if settings.get("adapter"):
                directory = loading.download_base_model(settings["adapter"], **hub_kwargs)
            elif missing_files:
                # Without these files, transformers would build a tokenizer with an empty vocabulary.
                raise ModelError(f"The model {name} lacks {' and '.join(missing_files)}. Copy or download it again.")
            kwargs["trust_remote_code"] = False
            return AutoTokenizer.from_pretrained(directory, **kwargs)


def _parse_pairs(text: object, text_pair: object) -> Sequence[Sequence[object]]:
    """Return the pairs from an iterable of pairs, or from two iterables of terms with equal lengths."""
    if text_pair is None:
        pairs = _convert_to_list(text)
        if pairs is not None and all(map(_is_pair, pairs)):
            return pairs
    else:
        sources, targets = _convert_to_list(text), _convert_to_list(text_pair)
        if sources is not None and targets is not None and len(sources) == len(targets):
            return list(zip(sources, targets, strict=True))
    arguments = [text] if text_pair is None else [text, text_pair]
    raise InputError(
        f"Expected a list of pairs, or as many sources as targets, but got {arguments!r:.100}. "
        'Call it as processor([("dog", "animal")]) or processor(["dog"], ["animal"]).'
    )


def _convert_to_list(value: object) -> list[Any] | None:
    """Return the items of `value`, or None if it is a string or is not iterable."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else None


def _is_pair(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | Mapping) and len(value) == 2


AutoProcessor.register(LexicalRelationConfig, LexicalRelationProcessor)
AutoTokenizer.register(LexicalRelationConfig, EncoderTokenizer)
