"""The relation classifier: a backbone, a classification head and an optional entailment head."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoModelForSequenceClassification, PreTrainedModel
from transformers.utils import ModelOutput

from hf_lrc.errors import InputError, ModelError
from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.model.heads import HEAD_CLASSES, EntailmentHead
from hf_lrc.model.packed_forward import LayerFunctions, gather_readout_states, run_masked, run_packed
from hf_lrc.model.probing import EncoderCapabilities, probe_capabilities
from hf_lrc.model.serialization import LexicalRelationPreTrainedModel
from hf_lrc.relations import get_inverse_label_ids

_MAX_CACHED_TERMS = 50_000


@dataclass
class RelationOutput(ModelOutput):
    """The output of `LexicalRelationModel`.

    Attributes:
        loss: The mean cross-entropy, if `labels` were passed.
        logits: The logits, of shape (pair count, label count).
        grade: The entailment grade of each pair, if the model is graded.
        hidden_states: If requested, the state of each pair's readout token after the embeddings and after each layer.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    grade: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class LexicalRelationModel(LexicalRelationPreTrainedModel):
    """A classifier for term pairs that were encoded by a `LexicalRelationProcessor`.

    Args:
        config: The model's config.
        encoder: The backbone. By default, a randomly initialized one is built from `config.encoder`.

    Example:
        >>> import hf_lrc
        >>> model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model())
        >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
        >>> logits = model(**processor([("dog", "animal")])).logits
        >>> model.config.id2label[logits.argmax().item()]
        'hypernym'
    """

    base_model_prefix = "encoder"
    # If this were true, the Trainer would scale the loss by the accumulation steps and the process count.
    accepts_loss_kwargs = False

    def __init__(self, config: LexicalRelationConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = encoder or AutoModel.from_config(
            config.build_encoder_config(), dtype=torch.get_default_dtype(), trust_remote_code=False
        )
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = nn.Identity()  # LayoutLM calls its pooler even if it is None.
        self.head = HEAD_CLASSES[config.head](self.encoder.config, len(config.labels))
        self.grade = EntailmentHead(len(config.labels)) if config.graded else None
        pair_hashes = torch.zeros(config.trained_pairs, dtype=torch.long) if config.trained_pairs else None
        self.register_buffer("trained_pairs", pair_hashes)
        self._capabilities: EncoderCapabilities | None = None
        self._term_state_cache: dict[tuple[int, ...], Tensor] = {}
        self.post_init()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_term_state_cache": {}}

    @property
    def capabilities(self) -> EncoderCapabilities:
        """The cached result of `detect_capabilities`."""
        return self._capabilities or self.detect_capabilities()

    def detect_capabilities(self) -> EncoderCapabilities:
        """Detect and cache which code paths the backbone supports.

        `from_pretrained` calls this. For a model that was constructed directly, the first use of `capabilities` does.

        Returns:
            The backbone's capabilities.

        Example:
            >>> import hf_lrc
            >>> model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model())
            >>> model.detect_capabilities().supports_packing
            True
        """
        backbone = self.encoder
        with torch.autocast("cpu", enabled=False):
            if backbone.training or backbone.dtype != torch.float32 or self.device.type != "cpu":
                backbone = copy.deepcopy(backbone).float().cpu().eval()
            self._capabilities = probe_capabilities(backbone)
        return self._capabilities

    @property
    def pair_hashes(self) -> set[int]:
        """The `compute_pair_hash` value of each pair that this package has trained the model on."""
        return set() if self.trained_pairs is None else set(self.trained_pairs.tolist())

    def add_training_pair_hashes(self, hashes: Iterable[int]) -> None:
        """Add to `pair_hashes`, which are saved with the weights so that evaluation can exclude the training pairs.

        Args:
            hashes: The `compute_pair_hash` values of the training pairs.

        Example:
            >>> import hf_lrc
            >>> model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model())
            >>> model.add_training_pair_hashes([42])
            >>> 42 in model.pair_hashes
            True
        """
        if all_hashes := sorted(self.pair_hashes.union(hashes)):
            self.trained_pairs: Tensor | None = torch.tensor(all_hashes, device=self.device)
            self.config.trained_pairs = len(all_hashes)

    def _init_weights(self, module: nn.Module) -> None:
        """Do nothing, so that the heads keep PyTorch's default initialization and the backbone keeps its weights."""

    def forward(
        self,
        input_ids: Tensor,
        read: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        segment_ids: Tensor | None = None,
        labels: Tensor | None = None,
        swapped: Tensor | None = None,
        output_hidden_states: bool | None = None,
        layers: Sequence[LayerFunctions] | None = None,
    ) -> RelationOutput:
        """Compute the logits of each pair in a batch from the processor or the collator.

        Args:
            input_ids: The token ids, of shape (row count, row width). A packed row contains several pairs.
            read: For each pair, the index in the flattened `input_ids` of the readout token, whose state the head uses.
            attention_mask: For padded rows, 1 for a token and 0 for padding.
            position_ids: For packed rows, each token's position within its pair.
            segment_ids: For packed rows, the number of the pair that each token belongs to.
            labels: The label id of each pair, to compute the loss.
            swapped: For a symmetric model, whether each pair's terms were swapped. The logits of a swapped pair are
                permuted to refer to the original order.
            output_hidden_states: Whether to return the readout token's state at every layer.
            layers: Inference-only copies of the backbone's layers from `build_inference_layer`, which run faster.

        Returns:
            A `RelationOutput` with one row of logits for each pair.

        Raises:
            InputError: If `read` is missing, as it is in a tokenizer's output.
            ModelError: If the model is trained under `DataParallel`, or the backbone cannot run packed rows.

        Example:
            >>> import hf_lrc
            >>> model = hf_lrc.LexicalRelationModel.from_pretrained(hf_lrc.ready_model())
            >>> processor = hf_lrc.LexicalRelationProcessor.from_pretrained(hf_lrc.ready_model())
            >>> model(**processor([("dog", "animal"), ("hot", "cold")])).logits.shape
            torch.Size([2, 8])
        """
        if read is None:
            raise InputError(
                "Expected the output of the model's processor, but `read` is missing, as in a tokenizer's output. "
                "Call model(**processor(pairs))."
            )
        if self.training and torch.is_grad_enabled():
            self._prepare_training_step(uses_canonical_order=swapped is not None)
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states

        readout_states: list[Tensor] = []
        head_inputs: tuple[Tensor] | tuple[list[Tensor], Tensor]
        if self.config.head == "lstm_cnn":
            if attention_mask is None:
                raise InputError("The lstm_cnn head needs an attention_mask. Call model(**processor(pairs)).")
            head_inputs = self._encode_terms(input_ids, attention_mask)
        else:
            if segment_ids is None or position_ids is None:
                output = self.encoder(
                    input_ids, attention_mask=attention_mask, output_hidden_states=output_hidden_states
                )
                readout_states = gather_readout_states(output, read)
            else:
                readout_states = self._encode_packed_rows(
                    layers, input_ids, position_ids, segment_ids, read, output_hidden_states
                )
            head_inputs = (readout_states[-1].float(),)

        # The heads run in float32. Logits reach 20, where bfloat16's step of 0.125 is too coarse for probabilities.
        with torch.autocast(input_ids.device.type, enabled=False):
            if self.dtype == torch.float32:
                logits = self.head(*head_inputs)
            else:
                float_weights = {name: weight.float() for name, weight in self.head.named_parameters()}
                logits = torch.func.functional_call(self.head, float_weights, head_inputs)
            if swapped is not None:
                inverse_logits = logits[:, get_inverse_label_ids(self.config.label_relations)]
                logits = torch.where(swapped[:, None], inverse_logits, logits)
            return RelationOutput(
                loss=None if labels is None else functional.cross_entropy(logits, labels),
                logits=logits,
                grade=None if self.grade is None else self.grade(logits),
                hidden_states=tuple(readout_states) if output_hidden_states else None,
            )

    def _prepare_training_step(self, uses_canonical_order: bool) -> None:
        """Reset the config values that training invalidates. Only `forward` can do this for every training loop."""
        is_data_parallel_replica = next(self.parameters(), None) is None
        if is_data_parallel_replica:
            raise ModelError(
                "DataParallel is not supported, because it would separate packed pairs from their labels. "
                "Use torchrun, or CUDA_VISIBLE_DEVICES=0."
            )
        if "hf_lrc" in (self.config.provenance or {}):
            self.config.reset_provenance()
        # A model that is trained on pairs in their input order must also predict in that order.
        self.config.symmetric &= uses_canonical_order

    def _encode_packed_rows(
        self,
        layers: Sequence[LayerFunctions] | None,
        input_ids: Tensor,
        position_ids: Tensor,
        segment_ids: Tensor,
        read: Tensor,
        output_hidden_states: bool,
    ) -> list[Tensor]:
        if self.capabilities.supports_packed_forward:
            return run_packed(self.encoder, layers, input_ids, position_ids, segment_ids, read, output_hidden_states)
        first_position_id = self.capabilities.first_position_id
        if first_position_id is None:
            raise ModelError("This release of transformers cannot run the model's packed rows. Upgrade hf_lrc.")
        return run_masked(
            self.encoder, first_position_id, input_ids, position_ids, segment_ids, read, output_hidden_states
        )

    def _encode_terms(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the inputs of `LstmCnnHead`. Its backbone is frozen, so the states of each term are cached."""
        lengths = attention_mask.sum(1).tolist()
        terms = [tuple(token_ids[:length]) for token_ids, length in zip(input_ids.tolist(), lengths, strict=True)]
        row_index_by_term = {term: row_index for row_index, term in enumerate(terms)}
        cache = self._term_state_cache
        if len(cache) > _MAX_CACHED_TERMS:
            cache.clear()

        uncached_terms = [term for term in row_index_by_term if term not in cache]
        self.encoder.eval()
        for length in set(map(len, uncached_terms)):
            batch_terms = [term for term in uncached_terms if len(term) == length]
            row_indices = [row_index_by_term[term] for term in batch_terms]
            with torch.no_grad():
                hidden_states = self.encoder(input_ids[row_indices, :length]).last_hidden_state
            cache.update(zip(batch_terms, hidden_states.float(), strict=True))

        index_by_term = {term: index for index, term in enumerate(row_index_by_term)}
        term_indices = torch.tensor([index_by_term[term] for term in terms], device=input_ids.device)
        term_states = [cache[term].to(input_ids.device) for term in index_by_term]
        return term_states, term_indices


AutoModel.register(LexicalRelationConfig, LexicalRelationModel)
AutoModelForSequenceClassification.register(LexicalRelationConfig, LexicalRelationModel)
