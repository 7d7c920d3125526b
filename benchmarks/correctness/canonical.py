"""EvalPlus's own solutions through our extraction and scoring, with a model loaded.

They run inside the sandbox and outside it, which must give the same scores.
"""

import sys
import time
from collections import Counter

from lsc_eval.core.values import Candidate
from lsc_eval.harness.open_models import open_local
from lsc_eval.inputs.evalplus import problems_file
from lsc_eval.inputs.items import load_items
from lsc_eval.inputs.options import task_config, task_options
from lsc_eval.inputs.rows import read_rows
from lsc_eval.scoring.programs.execution import WorkerProcess
from lsc_eval.scoring.scorers import EvalPlus, Response
from lsc_eval.store.database import Store

model = open_local({"pretrained": "HuggingFaceTB/SmolLM2-135M-Instruct"}, Store(None))
seconds = Counter()
for dataset in ("humaneval", "mbpp"):
    problems = read_rows(problems_file(dataset))
    programs = {p["task_id"]: p["prompt"] + p["canonical_solution"] for _, p in problems}
    items = load_items(task_options(task_config(dataset), {}))
    responses = [
        Response(
            i.question, i.reference, Candidate(f"```python\n{programs[i.question.id]}\n```"), None
        )
        for i in items
    ]
    found = {}
    for executor in (WorkerProcess("for comparison"), WorkerProcess()):
        started = time.perf_counter()
        scorer = EvalPlus(dataset, executor)
        found[executor.name] = scores = scorer.score(responses)
        seconds[executor.name] += time.perf_counter() - started
    assert found["uncontained"] == found["bubblewrap"]
    failed = {
        i.question.id: score
        for i, score in zip(items, scores, strict=True)
        if not all(score.values())
    }
    print(
        f"{dataset}: {len(items) - len(failed)} of {len(items)} pass. "
        f"Exceptions: {failed}. {dict(scorer.counts)}"
    )
ratio = seconds["bubblewrap"] / seconds["uncontained"]
print(
    f"The sandbox takes {seconds['bubblewrap']:.0f} s, or {ratio:.2f} times as long (target: 1.2)."
)
sys.exit(ratio > 1.2)
