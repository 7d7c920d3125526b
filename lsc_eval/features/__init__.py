"""The providers of what selectors need, by the names that `needs` takes."""

from lsc_eval.features.embeddings import Embeddings
from lsc_eval.features.entailment import Entailment
from lsc_eval.features.grouping import Answers, Classes
from lsc_eval.features.need import Need, Setup
from lsc_eval.features.outputs import Outputs
from lsc_eval.features.probabilities import Probabilities
from lsc_eval.features.reply import Reply
from lsc_eval.features.rewards import Rewards

NEEDS: dict[str, type[Need]] = {
    "answers": Answers,
    "classes": Classes,
    "probabilities": Probabilities,
    "embeddings": Embeddings,
    "entailment": Entailment,
    "outputs": Outputs,
    "generator": Reply,
    "rewards": Rewards,
}

__all__ = ["NEEDS", "Need", "Setup"]
