"""Between an lm-eval task and the evaluator: its requests, and the results of their replies."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from itertools import chain, zip_longest
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from lsc_eval.core.errors import InputError
from lsc_eval.core.results import OWN_FILTERS, Dimension, Result, RunInfo
from lsc_eval.core.values import Prompt, ResponseSet, digest
from lsc_eval.evaluation.evaluator import Evaluator
from lsc_eval.evaluation.forecast import Forecast, forecast
from lsc_eval.evaluation.merging import joined
from lsc_eval.evaluation.sampling import PromptedItem, SamplingPlan
from lsc_eval.harness.compat import tasks
from lsc_eval.harness.session import Session
from lsc_eval.harness.stock import NOT_SAMPLING, USE_OURS, Stock, all_alike
from lsc_eval.inputs.items import Item
from lsc_eval.inputs.options import TaskOptions, sampling_settings
from lsc_eval.variations import Path


@dataclass(frozen=True)
class Document:
    """lm-eval's number and content for a question, and how we ask it."""

    number: int
    content: dict[str, Any]
    item: Item
    paths: Sequence[Path]


class TaskRequests:
    """This process's share of a task's questions.

    It is given the documents of all processes, so that every process refuses the same input.
    """

    def __init__(
        self,
        name: str,
        options: TaskOptions,
        generation: Mapping[str, Any],
        session: Session,
        documents: Sequence[Document],
        dimensions: Mapping[str, Dimension],
        chat_template: Any,
    ) -> None:
        self.name, self.lm = name, session.run.lm
        lm, first = self.lm, documents[0]
        if len(documents) < lm.world_size:
            raise InputError(f"{name} has fewer questions than the {lm.world_size} processes.")
        settings = sampling_settings(
            generation, options.default_max_tokens(getattr(lm, "generator", None))
        )
        count = options.samples_for(bool(dimensions))
        settings.check_varied(count)
        # lm-eval's --seed reaches no constructor, but it has seeded torch by now.
        seed = torch.initial_seed() if options.seed is None else options.seed
        questions = [(d.item.question.text, d.item.reference.text) for d in documents]
        described = asdict(settings) | {
            "num_samples": count * len(first.paths),
            "backend": "lsc" if session.own_backend else type(lm).__name__,
            "questions": digest(questions)[:12],
            "first_prompt": digest(repr([path.prompt for path in first.paths]))[:12],
        }
        if first.item.question.reader:
            described[OWN_FILTERS] = True
        self.generator: Any = None
        if session.own_backend or isinstance(lm, HFLM):
            self.generator = session.models.main
        if self.generator:
            described["weights"] = self.generator.identity[:12]
        if dtype := getattr(self.generator, "dtype", None):
            described["dtype"] = dtype
        if (cap := options.judge_max_calls) and lm.world_size > 1:
            share = len(range(lm.rank, cap, lm.world_size))
            options = options.model_copy(update={"judge_max_calls": share})
        if (budget := options.token_budget) is not None:
            if not all(hasattr(task, "options") for task in session.run.tasks):
                raise InputError("A token budget cannot cover tasks without our selectors.")
            if not session.own_backend:
                raise InputError(f"A token budget needs each sample as it finishes. {USE_OURS}")
            options = options.model_copy(update={"token_budget": budget // lm.world_size})
        if dialect := getattr(self.generator, "dialect", None):
            described |= {"extra_body": dialect.added} if dialect.added else {}
        self.evaluator = Evaluator(
            name,
            options,
            session.models,
            sampling=settings if session.own_backend else None,
            seed=seed,
            described=described,
            kinds={document.item.question.kind for document in documents},
            dimensions=dimensions,
        )
        self.stock = None if session.own_backend else Stock(lm, chat_template)
        if self.stock is None:
            asked = [self.evaluator.prompted(d.item, d.paths) for d in documents]
        elif any(path.follow_up for path in first.paths):
            raise InputError(f"CPC's second stages depend on the first stage's replies. {USE_OURS}")
        elif options.stop_rule:
            raise InputError(f"A stop rule needs each sample as it finishes. {USE_OURS}")
        else:
            plan = SamplingPlan(settings, seed, count)
            asked = [PromptedItem(d.item, d.paths, plan) for d in documents]
            if options.seed is not None:
                torch.manual_seed(seed + lm.rank)
        own = slice(lm.rank, None, lm.world_size)
        self.documents, self.asked = documents[own], asked[own]
        self._sampled: list[ResponseSet] = []

    def instances(self) -> list[Instance]:
        """A stock back end gets a request for each path, and ours one for each question."""
        instances = []
        for document, asked in zip(self.documents, self.asked, strict=True):
            for index, job in enumerate(map(asked.job, asked.paths[: None if self.stock else 1])):
                if self.stock:
                    arguments, repeats = self.stock.request(job), asked.plan.count
                else:  # do_sample also keeps lm-eval's own cache out of it
                    arguments = self._shown(job.prompt), {**asdict(job.settings), "do_sample": True}
                    repeats = 1
                about = self.name, document.number, document.content, document.item.reference.text
                instances.append(tasks.request(*about, arguments, index, repeats))
                instances[-1].task = self
        return instances

    def _shown(self, prompt: Prompt) -> str:
        if codec := getattr(self.generator, "codec", None):
            return str(codec.render(prompt))
        return str(prompt.text or self.lm.apply_chat_template(prompt.messages))

    def first_prompt(self) -> str:
        """As the model gets it, or turn by turn where a server applies the chat template."""
        prompt = self.asked[0].paths[0].prompt
        if codec := getattr(self.stock or self.generator, "codec", None):
            return str(codec.render(prompt))
        return prompt.text or "\n".join(f"[{role}]\n{content}" for role, content in prompt.turns)

    def forecast(self) -> Forecast:
        if endpoint := getattr(self.generator, "endpoint", None):
            endpoint.check_without_cost()
        return forecast(self.evaluator, self.asked, self.stock or self.generator)

    def sample(self) -> None:
        self._sampled = self.evaluator.sample(self.asked)

    def of_all_processes(self, results: list[Result], info: RunInfo) -> list[Result | RunInfo]:
        """In the questions' order. Every process must call this, and the first gets the results."""
        shares: list[Any] | None = [(results, info)] * self.lm.world_size
        if self.lm.world_size > 1:
            shares = None if self.lm.rank else shares
            torch.distributed.gather_object((results, info), shares)
        if shares is None:
            return []
        in_turn = chain.from_iterable(zip_longest(*(own for own, _ in shares)))
        return [*filter(None, in_turn), reduce(joined, (own for _, own in shares))]

    def finish(self, instances: Sequence[Instance]) -> tuple[list[Result], RunInfo]:
        sets, self._sampled = self._sampled, []
        if self.stock:
            if all_alike([instance.resps for instance in instances]):
                raise InputError(f"{NOT_SAMPLING} {USE_OURS}")
            replies = (instance.resps for instance in instances)
            sets = [
                a.answered([self.stock.candidates(a.job(path), next(replies)) for path in a.paths])
                for a in self.asked
            ]
        results, info = list(self.evaluator.evaluate(sets)), self.evaluator.info()
        if (
            all_alike([[candidate.text for candidate in one.candidates] for one in sets])
            and not self.stock
        ):
            info = replace(info, notes=[*info.notes, NOT_SAMPLING])
        return results, info
