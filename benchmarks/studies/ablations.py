"""Train the 135M model's other token counts, and last-token pooling."""

from pathlib import Path

from benchmarks.common.studies import SMOL
from lsc_eval.harness.open_models import open_local
from lsc_eval.store.database import Store
from lsc_eval.training.group_encoder import GroupEncoder
from lsc_eval.training.groups import read_groups
from lsc_eval.training.trainer import Training, train

FOLDER = Path("runs/ablations")
VARIANTS = {
    "1 token": Training(tokens=1),
    "2 tokens": Training(tokens=2),
    "10 tokens": Training(tokens=10),
    "last-token pooling": Training(pooling="last"),
}


def training_groups():
    return [
        group
        for name in ("short", "open")
        for group in read_groups(Path(f"runs/groups/{name}.jsonl"))
    ]


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    model = open_local({"pretrained": SMOL.format("135M")}, Store(None))
    encoder = GroupEncoder(model)  # the variants share its keys and values
    for name, training in VARIANTS.items():
        if not (path := FOLDER / f"{name}.safetensors").exists():
            train(encoder, training_groups(), training, path)
