"""From logits to the next token.

A token is read off the cumulative distribution, in vocabulary order, at one uniform number
from the sample's own stream. Tokens tied with the last one inside top-p or top-k stay in.
"""

import numpy as np
import torch
from torch import Tensor

from lsc_eval.core.requests import Settings
from lsc_eval.core.values import LIKELIEST, Array

CPU_ROWS = 16  # as many distributions as stay in the processor's cache


def draw(logits: Tensor, settings: Settings, uniforms: Array) -> list[tuple[int, float]]:
    """A token for each row, with its log-probability after temperature, top-k and top-p."""
    if settings.greedy:
        logprobs, tokens = logits.float().log_softmax(-1).max(-1)
        drawn = list(zip(tokens.tolist(), logprobs.tolist(), strict=True))
    elif logits.device.type != "cpu":
        drawn = draw_batched(_probabilities(logits, settings), settings.top_p, uniforms)
    else:
        from lsc_eval.backends.local.kernels.nucleus import draw_rows

        rows = _top_k(logits.detach().float(), settings.top_k).contiguous().numpy()
        drawn = draw_rows(rows, settings.temperature, settings.top_p, uniforms)
    if not np.isfinite([logprob for _, logprob in drawn]).all():
        raise FloatingPointError("The model gave NaN logits. Try dtype=bfloat16 or float32.")
    return drawn


def score_tokens(logits: Tensor, tokens: list[int], temperature: float) -> list[float]:
    """The log-probabilities of given tokens, without top-p."""
    step = CPU_ROWS if logits.device.type == "cpu" else max(len(logits), 1)
    targets = torch.tensor(tokens, dtype=torch.long, device=logits.device)[:, None]
    scores = [
        (rows.float() / (temperature or 1)).log_softmax(-1).gather(-1, wanted)
        for rows, wanted in zip(logits.split(step), targets.split(step), strict=True)
    ]
    return torch.cat(scores)[:, 0].tolist()


def certainty(logits: Tensor) -> list[list[float]]:
    """Each row's `Certainty`."""
    if logits.device.type != "cpu":
        return certainty_batched(logits).tolist()
    from lsc_eval.backends.local.kernels.certainty import certainty_of_rows

    rows = logits.detach().float().contiguous().numpy()
    return certainty_of_rows(rows, min(LIKELIEST, rows.shape[1])).tolist()


def certainty_batched(logits: Tensor) -> Tensor:
    logprobs, size = logits.log_softmax(-1, dtype=torch.float32), logits.shape[-1]
    likeliest = logprobs.topk(min(LIKELIEST, size), sorted=False).values
    return -torch.stack([likeliest.mean(-1), logprobs.mean(-1) + np.log(size)], -1)


def _top_k(logits: Tensor, count: int) -> Tensor:
    if not 0 < count < logits.shape[-1]:
        return logits
    return logits.masked_fill(logits < logits.topk(count).values[:, -1:], -torch.inf)


def _probabilities(logits: Tensor, settings: Settings) -> Tensor:
    return _top_k(logits.float() / settings.temperature, settings.top_k).softmax(-1)


def draw_batched(mass: Tensor, top_p: float, uniforms: Array) -> list[tuple[int, float]]:
    """The same draw for all rows at once, with one transfer to the host."""
    if top_p < 1:
        falling = mass.sort(-1, descending=True).values
        last = (falling.cumsum(-1) < top_p).sum(-1, keepdim=True).clamp(max=mass.shape[-1] - 1)
        mass = mass * (mass >= falling.gather(-1, last))
    cumulative = mass.cumsum(-1)
    total = cumulative[:, -1:]
    target = torch.from_numpy(uniforms).to(mass)[:, None] * total
    # A parallel sum can step at a token without mass, and rounding can put the target at the end.
    reached = (cumulative > target) & (mass > 0)
    tokens = torch.where(reached.any(-1), reached.byte().argmax(-1), mass.argmax(-1))[:, None]
    pairs = torch.cat([tokens.float(), (mass.gather(-1, tokens) / total).log()], 1).tolist()
    return [(int(token), logprob) for token, logprob in pairs]
