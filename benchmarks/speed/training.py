"""Three epochs on cached keys and values, against backpropagating through whole sequences."""

import argparse
import time
from pathlib import Path

import torch

from lsc_eval.backends.local.network import pool_states
from lsc_eval.harness.open_models import open_local
from lsc_eval.store.database import Store
from lsc_eval.training.group_encoder import GroupEncoder
from lsc_eval.training.groups import read_groups
from lsc_eval.training.trainer import mean_embedding
from lsc_eval.training.validation import contrastive_loss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", type=Path, nargs="+", help="files from `lsc-eval collect`")
parser.add_argument("--count", type=int, default=5, help="groups, spread evenly over the files")
parser.add_argument("--dtype", default="float32")
arguments = parser.parse_args()

groups = [group for path in arguments.groups for group in read_groups(path)]
groups = groups[:: max(1, len(groups) // arguments.count)][: arguments.count]
model = open_local(
    {"pretrained": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": arguments.dtype}, Store(None)
)
encoder, seconds = GroupEncoder(model), {}
print(f"{len(groups)} groups, {arguments.dtype}, {type(model.engine).__name__}")
for name, states in (("cached", encoder.states), ("whole", encoder.states_through_whole)):
    tokens = mean_embedding(model.network).repeat(6, 1).requires_grad_()
    optimiser, started = torch.optim.AdamW([tokens], 5e-3), time.perf_counter()
    for group in groups * 3:
        optimiser.zero_grad()
        contrastive_loss(pool_states(states(group, tokens)), group.labels).backward()
        optimiser.step()
    seconds[name] = time.perf_counter() - started
    print(f"{name}: {seconds[name]:.1f} s")
print(f"{seconds['whole'] / seconds['cached']:.1f}x faster (target: 5x)")
