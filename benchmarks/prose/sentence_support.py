"""How well support and the verdicts find the sentences that people marked false in WikiBio."""

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.common.studies import header, row
from lsc_eval import support
from lsc_eval.needs.sentence_models import SentenceModels
from lsc_eval.store.database import Store, default_path
from lsc_eval.training.shipped.splits import lines

SAMPLES, DRAWS = 10, 1000


def precision(passages):
    false, doubt = np.concatenate(passages, axis=1)
    return average_precision_score(false, doubt)


stored = SentenceModels.open(Store(default_path()))
SentenceModels.open = lambda _: stored  # so that an interrupted run resumes
passages, kinds = [], []
for line in lines("agreement/wikibio_test"):
    claims = support(line["sentences"], line["samples"][:SAMPLES], line["question"])
    false = [label != "accurate" for label in line["sentence_labels"]]
    passages.append(np.array([false, [1 - claim.support for claim in claims]]))
    kinds += [claim.verdict + ", marked" * (claim.support < 0.5) for claim in claims]
draws = np.random.default_rng(0).integers(len(passages), size=(DRAWS, len(passages)))
low, high = np.percentile([precision([passages[i] for i in own]) for own in draws], [2.5, 97.5])
false, kinds = np.concatenate(passages, axis=1)[0], np.array(kinds)
header("Passages", "Sentences", "False", "Average precision")
found = f"{precision(passages):.3f} ({low:.3f}, {high:.3f})"
row(len(passages), len(false), f"{false.mean():.3f}", found)
header("Verdict", "Sentences", "False")
for kind in np.unique(kinds):
    row(kind, (kinds == kind).sum(), f"{false[kinds == kind].mean():.3f}")
