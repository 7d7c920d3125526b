"""Latent Self-Consistency (arXiv 2508.18395), and the same rules on other embeddings."""

from lsc_eval.selectors.declarations import declare, similarity
from lsc_eval.selectors.similarities import REPLIES, cosine

for name in ("summary", "phrase", "eos", "eos_predicted", "eos_repeated"):
    similarity("embeddings of {read}", name, need="embeddings", embedding=name)(cosine)
BY_SBERT = f"the meaning of {REPLIES}, up to the encoder's length limit"
similarity(BY_SBERT, "sbert", need="embeddings", embedding="sbert")(cosine)


def _nearest(name: str, by: str, similarity: str, rule: str = "soft_mean") -> None:
    description = f"takes the response that is nearest to the others, by {by}"
    declare(name, description, similarity=similarity, rule=rule)


_nearest("lsc", "a model's summary embeddings", "summary")
declare(
    "lsc_topk",
    "takes the response whose summary embedding is closest to its nearest neighbours'",
    similarity="summary",
    rule="top_k",
)
_nearest("lsc_sharp", "summary embeddings, where close pairs count for more", "summary", "sharp")
_nearest("lsc_phrase", 'a model\'s state after "The final answer is"', "phrase", "top_k")
_nearest("eos", "a model's state at the end token", "eos")
_nearest("eos_predicted", "a model's state before the end token", "eos_predicted")
_nearest("eos_repeated", "a model's states at six end tokens", "eos_repeated")
_nearest("sbert", "a sentence encoder", "sbert")
