"""The classification heads, which output one logit per label, and the entailment regression head."""

from collections.abc import Mapping

import torch
import xxhash
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig
from transformers.activations import get_activation

from hf_lrc.relations import MAX_GRADE


class FirstTokenHead(nn.Module):
    """The standard sequence classification head of BERT and RoBERTa."""

    def __init__(self, encoder_config: PreTrainedConfig, label_count: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(getattr(encoder_config, "hidden_dropout_prob", 0.1))
        self.dense = nn.Linear(encoder_config.hidden_size, encoder_config.hidden_size)
        self.out = nn.Linear(encoder_config.hidden_size, label_count)

    def forward(self, hidden_states: Tensor) -> Tensor:
        pooled_states = torch.tanh(self.dense(self.dropout(hidden_states)))
        return self.out(self.dropout(pooled_states))


class MaskHead(nn.Module):
    """A masked language model head whose output layer has only the rows of the verbalizer's tokens."""

    def __init__(self, encoder_config: PreTrainedConfig, label_count: int) -> None:
        super().__init__()
        embedding_size = getattr(encoder_config, "embedding_size", encoder_config.hidden_size)
        self.dense = nn.Linear(encoder_config.hidden_size, embedding_size)
        self.activation = get_activation(getattr(encoder_config, "hidden_act", "gelu"))
        self.norm = nn.LayerNorm(embedding_size, eps=getattr(encoder_config, "layer_norm_eps", 1e-5))
        self.out = nn.Linear(embedding_size, label_count)

    def forward(self, hidden_states: Tensor) -> Tensor:
        transformed_states = self.activation(self.dense(hidden_states))
        return self.out(self.norm(transformed_states))


class LstmCnnHead(nn.Module):
    """The head of Karmakar and McCrae: one LSTM encodes both terms, and a convolution combines them."""

    def __init__(self, encoder_config: PreTrainedConfig, label_count: int) -> None:
        super().__init__()
        hidden_size = encoder_config.hidden_size
        self.lstm = nn.LSTM(hidden_size, hidden_size, batch_first=True)
        self.convolution = nn.Conv2d(1, 9, kernel_size=2)
        self.dense = nn.Linear(9 * (hidden_size - 1), 256)
        self.out = nn.Linear(256, label_count)

    def forward(self, term_states: list[Tensor], term_indices: Tensor) -> Tensor:
        """Return the logits of each pair.

        Args:
            term_states: The hidden states of the tokens of each distinct term.
            term_indices: Indices into `term_states`: the source and then the target of each pair.
        """
        _, (final_states, _) = self.lstm(nn.utils.rnn.pack_sequence(term_states, enforce_sorted=False))
        pair_count = len(term_indices) // 2
        pair_matrices = final_states[0][term_indices].view(pair_count, 1, 2, -1)
        features = functional.relu(self.convolution(pair_matrices)).flatten(1)
        return self.out(functional.relu(self.dense(features)))


HEAD_CLASSES = {"first_token": FirstTokenHead, "mask": MaskHead, "lstm_cnn": LstmCnnHead}


def compute_head_fingerprint(head_weights: Mapping[str, Tensor]) -> str:
    """Return a hash that identifies a model by the state dict of its head.

    Only the sign bits are hashed. Training changes them, but saving, merging an adapter and casting do not.
    """
    digest = xxhash.xxh3_64()
    for name in sorted(head_weights):
        sign_bits = head_weights[name].detach().signbit()
        digest.update(sign_bits.cpu().numpy().tobytes())
    return digest.hexdigest()


class EntailmentHead(nn.Module):
    """A linear regression of the entailment grade on the logits and probabilities. The paper uses only the logits."""

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * label_count, 1)

    @staticmethod
    def compute_features(logits: Tensor) -> Tensor:
        """Return the regression's inputs: `logits` concatenated with their softmax."""
        return torch.cat([logits, logits.softmax(-1)], dim=-1)

    def forward(self, logits: Tensor) -> Tensor:
        features = self.compute_features(logits.to(self.linear.weight))
        grades = self.linear(features).squeeze(-1).float()
        return grades if self.training else soft_clamp(grades)


def soft_clamp(grades: Tensor, margin: float = 0.5) -> Tensor:
    """Map `grades` into (0, MAX_GRADE), leaving those at least `margin` inside the bounds unchanged.

    The mapping is strictly increasing. A hard clamp would create ties, and so change rank correlations.
    """
    clamped_grades = grades.clamp(margin, MAX_GRADE - margin)
    return clamped_grades + margin * functional.softsign((grades - clamped_grades) / margin)
