"""How well low support finds the sentences that people marked false in WikiBio."""

import numpy as np
from agreement_groups import models
from sklearn.metrics import average_precision_score

from benchmarks.common.studies import header, row
from lsc_eval import support
from lsc_eval.needs.sentence_models import SentenceModels
from lsc_eval.training.shipped.splits import lines

SAMPLES, DRAWS = 10, 1000


def precision(passages):
    false, doubt = np.concatenate(passages, axis=1)
    return average_precision_score(false, doubt)


stored = models()
SentenceModels.open = lambda _: stored  # so that an interrupted run resumes
passages = []
for line in lines("agreement/wikibio_test"):
    claims = support(line["sentences"], line["samples"][:SAMPLES], line["question"])
    false = [label != "accurate" for label in line["sentence_labels"]]
    passages.append(np.array([false, [1 - claim.support for claim in claims]]))
draws = np.random.default_rng(0).integers(len(passages), size=(DRAWS, len(passages)))
low, high = np.percentile([precision([passages[i] for i in own]) for own in draws], [2.5, 97.5])
false = np.concatenate(passages, axis=1)[0]
header("Passages", "Sentences", "False", "Average precision")
found = f"{precision(passages):.3f} ({low:.3f}, {high:.3f})"
row(len(passages), len(false), f"{false.mean():.3f}", found)
