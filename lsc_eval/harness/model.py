"""`--model lsc`: our engine, vLLM, or an OpenAI-compatible server."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar

import lm_eval.models  # noqa: F401  (built-in models load only while the registry is empty)
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model
from lm_eval.utils import simple_parse_args_string

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import shipped
from lsc_eval.core.requests import Job
from lsc_eval.core.values import Prompt
from lsc_eval.harness.compat import extend_task_loading
from lsc_eval.harness.huggingface import LoadedHF
from lsc_eval.harness.open_models import in_vllm, open_server, open_weights, parsed
from lsc_eval.inputs.generation_kwargs import sampling_settings
from lsc_eval.store.database import Store, default_path, interrupted_message
from lsc_eval.store.sampler import Sampler

STOCK_TOKENS = 256  # lm-eval's limit for a task that names none

Generate = Callable[[list[Instance]], list[str]]


def _in_adoption(name: str) -> Callable[..., None]:
    """Imported on use, since the tasks import this module."""
    return lambda *arguments: resolve_name(f"lsc_eval.harness.stock_tasks:{name}")(*arguments)


extend_task_loading(shipped("tasks"), _in_adoption("check_kinds"), _in_adoption("adopt"))


def _generate(requests: Sequence[Instance], for_other_tasks: Generate) -> list[str]:
    """Our tasks sample for themselves, through the store, and keep their candidates."""
    try:
        for task in dict.fromkeys(r.task for r in requests if hasattr(r, "task")):
            task.sample()
    except KeyboardInterrupt:
        print(interrupted_message(), file=sys.stderr)
        raise SystemExit(130) from None
    others = [request for request in requests if not hasattr(request, "task")]
    replies = iter(for_other_tasks(others) if others else ())
    return ["" if hasattr(request, "task") else next(replies) for request in requests]


@register_model("lsc")
class LscLM(LoadedHF):
    """A local model on our engine. Other tasks' requests run as under `--model hf`."""

    @classmethod
    def create_from_arg_obj(cls, arguments: dict[str, Any], additional: Any = None) -> LM:
        if "base_url" in arguments:
            return ServerLM(**arguments)
        if in_vllm(arguments):
            return VllmLM(**arguments)
        given = {name: value for name, value in (additional or {}).items() if value is not None}
        return cls(**given | arguments)

    @classmethod
    def create_from_arg_string(cls, arguments: str, additional: Any = None) -> LM:
        return cls.create_from_arg_obj(simple_parse_args_string(arguments), additional)

    def generate_until(self, requests: list[Instance], disable_tqdm: bool = False) -> list[str]:
        return _generate(requests, super().generate_until)


class Dialogue(str):
    """A chat prompt of another task. The generator applies the template."""


class GeneratorLM(LM):  # type: ignore[misc]
    """A model that only generates. `for_loglikelihood` is lm-eval's back end for the rest."""

    generator: Any
    for_loglikelihood: str

    @property
    def tokenizer_name(self) -> str:
        return self.generator.name

    def apply_chat_template(self, chat_history: Any, add_generation_prompt: bool = True) -> str:
        return Dialogue(json.dumps(chat_history))

    def generate_until(self, requests: list[Instance]) -> list[str]:
        return _generate(requests, self._generate_for_other_tasks)

    def _generate_for_other_tasks(self, requests: list[Instance]) -> list[str]:
        jobs = []
        for number, request in enumerate(requests):
            text, arguments = request.args
            chat = isinstance(text, Dialogue)
            prompt = Prompt.of(json.loads(text)) if chat else Prompt(text=text)
            jobs.append(Job(prompt, sampling_settings(arguments, STOCK_TOKENS), numbers=(number,)))
        replies = [reply for [reply] in Sampler(self.generator, Store(None)).sample(jobs)]
        if errors := [reply.error for reply in replies if reply.failed]:
            raise InputError(
                f"{len(errors)} requests of a task without our selectors failed, and lm-eval "
                f"would score them as wrong. The back end said: {errors[0]}"
            )
        return [reply.text for reply in replies]

    def loglikelihood(self, requests: list[Instance]) -> Any:
        raise InputError(f"For log-likelihood tasks, use --model {self.for_loglikelihood}.")

    loglikelihood_rolling = loglikelihood


class ServerLM(GeneratorLM):
    """A model behind an OpenAI-compatible API."""

    for_loglikelihood = "local-completions"

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.generator = open_server(arguments)


class VllmLM(GeneratorLM):
    """A model inside vLLM."""

    for_loglikelihood = "vllm"
    # `run` builds a model for each seed and N, and a second engine would find the GPUs full.
    running: ClassVar[dict[str, Any]] = {}

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError("Run engine=vllm in one process, and give it data_parallel_size=N.")
        if (key := repr(sorted(parsed(arguments).items()))) not in self.running:
            self.running.clear()
            self.running[key] = open_weights(arguments, Store(default_path()))
        self.generator = self.running[key]
