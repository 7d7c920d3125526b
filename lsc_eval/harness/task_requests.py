"""Between an lm-eval task and its run: its requests, and the results of their replies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from itertools import chain, zip_longest
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from lsc_eval.answers.formats import reads_records
from lsc_eval.backends.server.generator import Server
from lsc_eval.core.errors import InputError
from lsc_eval.core.protocols import LocalWeights, PromptCodec, reasons
from lsc_eval.core.results import OWN_FILTERS, Dimension, Result, RunInfo
from lsc_eval.core.values import Prompt, ResponseSet, digest
from lsc_eval.evaluation.forecast import Forecast, forecast
from lsc_eval.evaluation.merged_results import joined
from lsc_eval.evaluation.question_sampler import PromptedItem, SamplingPlan
from lsc_eval.evaluation.run import Run
from lsc_eval.harness.compat import tasks
from lsc_eval.harness.session import Session, current_command, our_tasks
from lsc_eval.harness.stock_backend import NOT_SAMPLING, USE_OURS, Stock, all_alike
from lsc_eval.inputs.generation_kwargs import sampling_settings
from lsc_eval.inputs.items import Item
from lsc_eval.inputs.options import TaskOptions
from lsc_eval.needs.need import RunContext
from lsc_eval.scoring.scorers import Scorer
from lsc_eval.store.identity import weights_identity
from lsc_eval.variations import Path
from lsc_eval.variations.recorded import first_in_turn

log = logging.getLogger(__name__)

OWN_COUNT = "%s has %d responses a question, not %d. Its paths and samples_per_path decide that."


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
        scorers: Sequence[Scorer],
        without_answers: str | None,
    ) -> None:
        self.name, self.lm = name, session.run.lm
        lm, first = self.lm, documents[0]
        if len(documents) < lm.world_size:
            raise InputError(f"{name} has fewer questions than the {lm.world_size} processes.")
        self.generator: Any = None
        if session.own_backend or isinstance(lm, HFLM):
            self.generator = session.models.main
        settings = sampling_settings(
            generation, options.prompts.max_tokens(reasons(self.generator))
        )
        count, given_seed = options.sampling.count(bool(dimensions)), options.sampling.seed
        settings.check_varied(count)
        # lm-eval's --seed reaches no constructor, but it has seeded torch by now.
        seed = torch.initial_seed() if given_seed is None else given_seed
        if not session.own_backend:
            _refuse_what_needs_our_backend(options, first.paths)
        if options.sampling.token_budget is not None:
            if len(our_tasks(session.run)) < len(session.run.tasks):
                raise InputError("A token budget cannot cover tasks without our selectors.")
        described = asdict(settings) | _described(documents, self.generator)
        total, sampling = count * len(first.paths), options.sampling
        self.kept = min(total, sampling.num_paths or total) if dimensions else total
        if "num_samples" in sampling.model_fields_set and sampling.num_samples != self.kept:
            log.warning(OWN_COUNT, name, self.kept, sampling.num_samples)
        described["num_samples"] = self.kept
        described["backend"] = "lsc" if session.own_backend else type(lm).__name__
        kinds = frozenset(document.item.question.kind for document in documents)
        self.run = Run(
            name,
            _share_of_limits(options, lm.rank, lm.world_size),
            session.models,
            RunContext(kinds, session.models.main_name, settings.temperature, session.own_backend),
            seed=seed,
            described=described,
            dimensions=dimensions,
            questions=len(documents),
            scorers=scorers,
            without_answers=without_answers,
        )
        self.run.recorder.revision = _revision(session)
        if command := current_command.get():
            self.run.recorder.compare_with(command.repeats)
        self.stock = None if session.own_backend else Stock(lm, chat_template)
        if self.stock is None:
            asked = [self.run.prompted(d.item, d.paths, settings) for d in documents]
        else:
            plan = SamplingPlan(settings, seed, count)
            asked = [PromptedItem(d.item, d.paths, plan) for d in documents]
            if given_seed is not None:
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

    @property
    def _codec(self) -> PromptCodec | None:
        if self.stock:
            return self.stock.codec
        return self.generator.codec if isinstance(self.generator, LocalWeights) else None

    def _shown(self, prompt: Prompt) -> str:
        if self._codec:
            return self._codec.render(prompt)
        return str(prompt.text or self.lm.apply_chat_template(prompt.messages))

    def first_prompt(self) -> str:
        """As the model gets it, or turn by turn where a server applies the chat template."""
        prompt = self.asked[0].paths[0].prompt
        if self._codec:
            return self._codec.render(prompt)
        return prompt.text or "\n".join(f"[{role}]\n{content}" for role, content in prompt.turns)

    def forecast(self) -> Forecast:
        server = self.generator if isinstance(self.generator, Server) else None
        if server:
            server.endpoint.check_without_cost()
        return forecast(self.run, self.asked, self._codec, server.dialect.choices if server else 1)

    def sample(self) -> None:
        self._sampled = self.run.sample(self.asked)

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
        if dimensions := self.run.plan.dimensions:
            sets = [first_in_turn(one, self.kept, dimensions) for one in sets]
        results, info = list(self.run.evaluate(sets)), self.run.info()
        if (
            all_alike([[candidate.text for candidate in one.candidates] for one in sets])
            and not self.stock
        ):
            info = replace(info, notes=[*info.notes, f"⚠ {NOT_SAMPLING}"])
        return results, info


def _revision(session: Session) -> str | None:
    """A hub model's commit, a folder's digest, or what the user says of a server's model."""
    name, given = map(session.run.arguments.get, ("pretrained", "revision"))
    if not isinstance(name, str) or "base_url" in session.run.arguments:
        return given and str(given)
    return weights_identity(name, str(given or "main"), session.models.store).rpartition("@")[2]


def _described(documents: Sequence[Document], generator: Any) -> dict[str, Any]:
    """What tells the run from another, of its questions and its model."""
    first = documents[0]
    questions = [(d.item.question.text, d.item.reference.text) for d in documents]
    described: dict[str, Any] = {
        "questions": digest(questions)[:12],
        "first_prompt": digest(repr([path.prompt for path in first.paths]))[:12],
    }
    asked = (document.item.question for document in documents)
    if offered := [(q.schema, q.tools) for q in asked if reads_records(q.kind)]:
        described["schemas_and_tools"] = digest(offered)[:12]
    if first.item.question.reader:
        described[OWN_FILTERS] = True
    if generator:
        described["weights"] = generator.identity[:12]
    if isinstance(generator, LocalWeights):
        described["dtype"] = generator.dtype
    if isinstance(generator, Server) and generator.dialect.added:
        described["extra_body"] = generator.dialect.added
    return described


def _refuse_what_needs_our_backend(options: TaskOptions, paths: Sequence[Path]) -> None:
    if options.sampling.token_budget is not None:
        raise InputError(f"A token budget needs each sample as it finishes. {USE_OURS}")
    if any(path.follow_up for path in paths):
        raise InputError(f"CPC's second stages depend on the first stage's replies. {USE_OURS}")
    if options.selection.stop_rule:
        raise InputError(f"A stop rule needs each sample as it finishes. {USE_OURS}")


def _share_of_limits(options: TaskOptions, rank: int, processes: int) -> TaskOptions:
    if cap := options.judging.judge_max_calls:
        options = options.updated(judge_max_calls=len(range(rank, cap, processes)))
    if budget := options.sampling.token_budget:
        options = options.updated(token_budget=budget // processes)
    return options
