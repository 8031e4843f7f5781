"""Tests of the fused forward pass against the backbone's own."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel

from hf_lrc.retrieval.encoder_forward import FusedEncoder
from hf_lrc.retrieval.sentence_encoder import _split_by_token_count
from hf_lrc.utils.hardware import get_default_device

ID_LISTS = st.lists(st.lists(st.integers(0, 49), min_size=2, max_size=40), min_size=1, max_size=12)


@pytest.fixture(scope="module", params=["mpnet", "xlm-roberta"])
def backbone(request):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = AutoConfig.for_model(request.param, intermediate_size=64, initializer_range=0.2, **sizes)
    return AutoModel.from_config(config).to(get_default_device()).eval()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@given(id_lists=ID_LISTS)
@torch.no_grad()
def test_fused_encoder_matches_mean_pooled_backbone(backbone, dtype, tolerance, id_lists):
    outputs = [backbone(torch.tensor([ids], device=backbone.device)) for ids in id_lists]
    expected = torch.cat([output.last_hidden_state.mean(1) for output in outputs])
    assert_close(FusedEncoder(backbone, dtype)(id_lists), expected, atol=tolerance, rtol=0)


@given(ID_LISTS, st.integers(40, 200))
def test_split_by_token_count_covers_each_text_once_within_the_budget(id_lists, token_budget):
    batches = _split_by_token_count(id_lists, token_budget)
    assert sorted(sum(batches, [])) == list(range(len(id_lists)))
    for batch in batches:
        assert 0 < sum(len(id_lists[index]) for index in batch) <= token_budget + 40
