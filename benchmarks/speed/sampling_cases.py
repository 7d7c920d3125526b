"""One measurement for sampling.py. It takes a JSON object of arguments, and prints one."""

import json
import resource
import sys
import time

import torch
from breakdown import breakdown

from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Prompt
from lsc_eval.evaluation.question_sampler import PromptedItem, SamplingPlan
from lsc_eval.evaluation.run import Run
from lsc_eval.harness.huggingface import LoadedHF
from lsc_eval.harness.open_models import open_local, open_models
from lsc_eval.inputs.items import PromptFormat, load_items
from lsc_eval.inputs.options import task_config, task_options
from lsc_eval.needs.need import RunContext
from lsc_eval.store.database import Store
from lsc_eval.store.sampler import Sampler
from lsc_eval.variations import Path

STORY = "A traveller came to a town by a river, and asked who had built its bridge, and why. "


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def prompt_of(tokenizer, length):
    return tokenizer.encode(STORY * length)[:length]


def warmed_up(model, precision):
    own = {"quantize": precision} if precision == "int8" else {"dtype": precision}
    found = open_local({"pretrained": model, **own}, Store(None))
    warm_up = Job(Prompt(text="Hi there"), Settings(max_tokens=3), numbers=(0, 1))
    Sampler(found, Store(None), progress=False).sample([warm_up])
    return found


def ours(model, precision, prompt_tokens, rows, new_tokens):
    model = warmed_up(model, precision)
    model.engine.eos = frozenset()  # so that no response ends early
    prompt = prompt_of(model.tokenizer, prompt_tokens)
    # At this temperature the rows part at once, so that none is computed for another.
    settings, text = Settings(3, max_tokens=new_tokens), model.tokenizer.decode(prompt)
    started = time.perf_counter()
    [samples] = Sampler(model, Store(None), progress=False).sample(
        [Job(Prompt(text=text), settings, 11, tuple(range(rows)))]
    )
    seconds = time.perf_counter() - started
    assert {len(sample.tokens) for sample in samples} == {new_tokens}
    return {"seconds": seconds, "prompt": prompt, "threads": torch.get_num_threads()}


def stock(model, prompt_tokens, rows, new_tokens):
    from lm_eval.api.instance import Instance

    lm = LoadedHF(pretrained=model, dtype="float32", batch_size=rows)
    settings = {"do_sample": True, "temperature": 0.9, "top_p": 0.95, "top_k": 0, "until": []}
    settings |= {"max_gen_toks": new_tokens, "min_new_tokens": new_tokens}
    text = lm.tokenizer.decode(prompt_of(lm.tokenizer, prompt_tokens))
    started = time.perf_counter()
    lm.generate_until([Instance("generate_until", {}, (text, settings), 0)] * rows, True)
    return {"seconds": time.perf_counter() - started}


def gsm8k(model, precision, questions):
    """Sampling alone, then again with the probes of LSC, and then USC on those samples."""
    model = warmed_up(model, precision)
    options = task_options(task_config("gsm8k"), {"max_questions": questions})
    plan, style = SamplingPlan(Settings(max_tokens=256), 11, 10), PromptFormat.of(options.prompts)
    asked = [
        PromptedItem(item, [Path(None, style.prompt(item.question.text))], plan)
        for item in load_items(options)
    ]

    def run_of(*selectors):
        models = open_models(model)
        models.progress = False
        chosen = options.updated(selectors=list(selectors), metrics=[], curves=False)
        return Run("benchmark", chosen, models, RunContext(writer=model.name, sampled=True))

    plain = run_of("vanilla")
    with breakdown() as parts:
        sets = plain.sample(asked)
    seconds, peak = plain.recorder.sampling_seconds, peak_bytes()
    # The cue of `lsc_phrase` is as long as six summary tokens, for a model that has none.
    lsc = run_of(
        {"name": "lsc", "optional": True, "bundled_reader": False},
        {"name": "lsc_phrase", "unless": "lsc"},
    )
    model.engine.runner.reset()
    model.probe_seconds.clear()
    added, live = {}, lsc.sample(asked)
    probing = sum(model.probe_seconds.values())
    for run, responses, earlier in ((lsc, live, probing), (run_of("usc"), sets, 0)):
        started = time.perf_counter()
        list(run.evaluate(responses))
        own = time.perf_counter() - started + earlier
        added[next(iter(run.selectors))] = own / seconds, peak_bytes() / peak - 1
    tokens = sum(len(one.tokens) for own in sets for one in own.candidates)
    return {"seconds": seconds, "tokens": tokens, "parts": parts, "added": added}


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    measure = {case.__name__: case for case in (ours, stock, gsm8k)}[arguments.pop("case")]
    print(json.dumps(measure(**arguments) | {"peak": peak_bytes()}))
