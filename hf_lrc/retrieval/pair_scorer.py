"""Runs the relation model through the disk cache. Every curation command scores its pairs here."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import torch
import xxhash

from hf_lrc.inference.predictor import PredictionBatch, Predictor
from hf_lrc.utils.disk_cache import DiskCache
from hf_lrc.utils.runtime_options import get_runtime_options

# The identity and the disk cache of each predictor. A cache is reused, so that it warns of a failure only once.
_caches: WeakKeyDictionary[Predictor, tuple[object, DiskCache]] = WeakKeyDictionary()


def score_pairs_cached(predictor: Predictor, pairs: Sequence[Sequence[object]]) -> PredictionBatch:
    """Return the result of `predictor.score_pairs`, running the model only on pairs that are not in the disk cache."""
    cache = _get_disk_cache(predictor) if get_runtime_options().cache else None
    return predictor.score_pairs(pairs, progress=True, cache=cache)


def _get_disk_cache(predictor: Predictor) -> DiskCache:
    """Return the cache for the current weights. Its keys are token ids, so the tokenizer is no part of its identity."""
    model = predictor.model
    settings = (model.device.type, predictor.dtype, predictor.processor.layout, model.config.head)
    backbone_config = sorted(model.encoder.config.to_diff_dict().items())
    # The weights are hashed in each call, because no counter reveals an update through `Tensor.data`.
    identity = (*settings, backbone_config, _hash_tensors(list(model.parameters())))
    if predictor not in _caches or _caches[predictor][0] != identity:
        _caches[predictor] = identity, DiskCache("logits", *identity)
    return _caches[predictor][1]


def _hash_tensors(tensors: Sequence[torch.Tensor]) -> str:
    hasher = xxhash.xxh3_128()
    for tensor in tensors:
        hasher.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return hasher.hexdigest()
