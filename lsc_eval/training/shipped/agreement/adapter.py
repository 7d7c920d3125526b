"""Training the adapter that weighs a response's sentences, with LSC's contrastive idea.

Responses with one answer should lie nearer to each other than to the rest of their group.
"""

import random
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lsc_eval.core.values import Array
from lsc_eval.selectors.prose.passages import VIEWS, Passages

HIDDEN, EPOCHS, GROUPS_A_STEP, RATE = 24, 4, 8, 0.01
VECTOR_PENALTY = 0.003  # the sentence vectors could learn subjects by heart


def _tensors(passages: Passages, labels: Array) -> list[Tensor]:
    products = (passages.views[name] @ passages.views[name].T for name in VIEWS)
    grams = [gram if isinstance(gram, np.ndarray) else gram.toarray() for gram in products]
    member = np.arange(len(labels))[:, None] == passages.owner
    arrays = passages.cues, passages.vectors, np.stack(grams), passages.fits, member
    same = np.equal.outer(labels, labels)
    return [torch.tensor(array, dtype=torch.float32) for array in (*arrays, same)]


def _loss(p: Mapping[str, Tensor], group: Sequence[Tensor]) -> Tensor:
    cues, vectors, grams, fits, member, same = group
    logits = torch.tanh(cues @ p["cues"] + vectors @ p["vectors"] + p["bias"]) @ p["heads"]
    weights = (logits.T[:, None] + member.log()).softmax(-1)  # by view, response and sentence
    products = weights[:-1] @ grams @ weights[:-1].mT
    own = products.diagonal(dim1=1, dim2=2)
    both = own[:, :, None] * own[:, None]
    cosines = (products / (both + 1e-12).sqrt() - 0.5) * (both > 0)
    options = (weights[-1] @ (fits @ p["fits"])).softmax(-1)
    chosen = (options @ options.T - 0.5) * bool(fits.shape[1])
    views = torch.cat([cosines, chosen[None]]) * p["scales"][:, None, None]
    # Each view is also scored alone, so that it learns where another would already do.
    scores = torch.cat([views.sum(0, keepdim=True) / 2, views]) + p["offsets"][:, None, None]
    shares = torch.tensor([1.0] + [0.3] * len(views))
    others = ~torch.eye(len(same), dtype=torch.bool)
    targets = same[others].expand(len(scores), -1)
    loss = binary_cross_entropy_with_logits(scores[:, others], targets, reduction="none").mean(1)
    positives = same.bool() & others
    if positives.any():
        among = scores.masked_fill(~others, -1e4).log_softmax(-1)
        loss = loss - among[:, positives].mean(1)
    return loss @ shares


def trained_adapter(groups: Sequence[tuple[Passages, Array, float]]) -> dict[str, Array]:
    """`groups` are (passages, labels, weight)."""
    torch.manual_seed(0)
    prepared = [(_tensors(passages, labels), weight) for passages, labels, weight in groups]
    first, heads = groups[0][0], len(VIEWS) + 1
    p = {
        "cues": torch.randn(first.cues.shape[1], HIDDEN) * 0.2,
        "vectors": torch.zeros(first.vectors.shape[1], HIDDEN),
        "bias": torch.zeros(HIDDEN),
        "heads": torch.randn(HIDDEN, heads) * 0.05,
        "fits": torch.full((first.fits.shape[2],), 3.0),
        "scales": torch.full((heads,), 3.0),
        "offsets": torch.zeros(heads + 1),
    }
    optimiser = torch.optim.Adam([tensor.requires_grad_() for tensor in p.values()], RATE)
    order = random.Random(0).sample(prepared, len(prepared)) * EPOCHS
    for start in range(0, len(order), GROUPS_A_STEP):
        optimiser.param_groups[0]["lr"] = RATE * (1 - start / len(order))
        step = order[start : start + GROUPS_A_STEP]
        loss = sum(weight * _loss(p, tensors) for tensors, weight in step) / GROUPS_A_STEP
        optimiser.zero_grad()
        (loss + VECTOR_PENALTY * p["vectors"].square().sum()).backward()
        optimiser.step()
    return {name: p[name].detach().numpy() for name in ("cues", "vectors", "bias", "heads", "fits")}
