"""The lm-eval task classes. Each selector is a filter of its own name."""

import logging
import pathlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import datasets
import numpy as np
from lm_eval.api.metrics import mean

from lsc_eval.analysis.calibration import ece
from lsc_eval.analysis.caveats import caveat_of
from lsc_eval.analysis.misreads import Misreads
from lsc_eval.analysis.statistics import BLEU_ORDERS, corpus_bleu
from lsc_eval.core.errors import InputError
from lsc_eval.core.files import read_yaml, shipped
from lsc_eval.core.results import Choice, Dimension, largest_class
from lsc_eval.core.values import Prompt, Reference
from lsc_eval.evaluation.result_json import logged
from lsc_eval.harness.compat import tasks
from lsc_eval.harness.compat.filtered import Filtered
from lsc_eval.harness.own_answers import OwnAnswers
from lsc_eval.harness.own_metrics import OwnMetrics
from lsc_eval.harness.session import Session, current_command, current_session
from lsc_eval.harness.task_requests import Document, TaskRequests
from lsc_eval.inputs.generation_kwargs import TOKEN_LIMITS
from lsc_eval.inputs.items import Item, load_items
from lsc_eval.inputs.options import CUSTOM, task_options, with_plugins_beside
from lsc_eval.scoring.scorers import BLEU_COUNTS
from lsc_eval.variations import Path
from lsc_eval.variations.routes import Routes, offering, style_of, with_dataset

log = logging.getLogger(__name__)

OUR_KEYS = ("class", "lsc", "selectors", "rewriting")
STOCK_OPTIONS = ("answer_format", "answer_pattern", "language", "metrics", "judges")
NO_VOTES = (
    "No two responses to a question agreed on what the task's filters extract, so a vote chose "
    "the first. If that is not their answer, give --answer-format or --answer-pattern."
)
COSTS = ("samples_used", "tokens_used")


def _with_its_plugins(config: dict[str, Any]) -> dict[str, Any]:
    """lm-eval says which file a task is from only if it found the task by its name."""
    command, source = current_command.get(), (config.get("metadata") or {}).get("config_source")
    path = pathlib.Path(source or "")
    if command and not path.is_file():
        path = command.task_files.get(str(config.get("task")), path)
    return with_plugins_beside(path, config) if path.is_file() else config


class ConsensusTask(tasks.SelectingTask):
    """Any lm-eval generation task, with its own prompts and metrics, and our selectors."""

    session: Session | None = None
    custom_options: Collection[str] = STOCK_OPTIONS
    predict_only = False

    def __init__(self, config: dict[str, Any]) -> None:
        self.take_options(config, config.get("metadata") or {})
        super().__init__(config={k: v for k, v in config.items() if k not in OUR_KEYS})
        if self.OUTPUT_TYPE != "generate_until":
            raise InputError(
                f"{self.config.task} does not generate, so there is nothing to select."
            )

    def take_options(self, config: dict[str, Any], given: Mapping[str, Any]) -> None:
        """Our part of the construction, which is all that a loaded stock task lacks."""
        self.given = dict(given)
        self.options = with_dataset(task_options(_with_its_plugins(config), self.given))
        self.own_metrics: OwnMetrics | None = None
        self.own_answers: OwnAnswers | None = None
        self.reported: set[str] = set()
        self._prepare(config)

    def _prepare(self, config: dict[str, Any]) -> None:
        if self.options.scoring.metrics is None:
            self.options = self.options.updated(metrics=[])

    def override_metric(self, metric_name: str) -> None:
        """lm-eval calls this for --predict_only."""
        self.predict_only, self.options = True, self.options.updated(metrics=[], judges=[])

    def doc_iterator(self, *, limit: int | None = None, **others: Any) -> Any:
        limits = filter(None, (limit, self.options.questions.max_questions))
        return super().doc_iterator(limit=min(limits, default=None), **others)

    def build_all_requests(self, **request: Any) -> None:
        self.session = current_session()
        ours = all(isinstance(task, BenchmarkTask) for task in self.session.run.tasks)
        self.session.check_option_names(self.given, ours)
        documents, dimensions = self._documents(request)
        self.requests = TaskRequests(
            self.config.task,
            self.options,
            self._generation(),
            self.session,
            documents,
            dimensions,
            request.get("chat_template"),
            [self.own_metrics] if self.own_metrics else [],
            self._without_answers(),
        )
        if command := current_command.get():
            command.tasks.append(self.requests)
            command.other_tasks = not all(
                isinstance(t, ConsensusTask) for t in self.session.run.tasks
            )
        self.set_instances(self.requests.instances())

    def _documents(self, request: Mapping[str, Any]) -> tuple[list[Document], dict[str, Dimension]]:
        dialogues: dict[str, Prompt] = {}

        def capture(
            messages: Sequence[Mapping[str, str]], add_generation_prompt: bool = True
        ) -> str:
            if not add_generation_prompt:
                raise InputError("Our selectors do not support gen_prefix in a chat prompt.")
            turns = tuple((message["role"], message["content"]) for message in messages)
            dialogues[repr(turns)] = Prompt.of(messages, self.options.prompts.enable_thinking)
            return repr(turns)

        template = capture if request.get("chat_template") else None
        whole = {"rank": 0, "world_size": 1, "cache_requests": False, "chat_template": template}
        super().build_all_requests(**{**request, **whole})
        if any(i.idx or i.request_type != "generate_until" or i.args[2:] for i in self.instances):
            raise InputError(
                f"{self.config.task} asks for more than one text from a text prompt, such as a "
                "log-likelihood, so our selectors cannot serve it."
            )
        self.own_metrics = None if self.predict_only else OwnMetrics(self)
        if not self.options.answers.told and (answers := OwnAnswers(self)).exist:
            self.own_answers = answers
        documents = []
        for instance in self.instances:
            text = str(self.doc_to_text(instance.doc))
            question = self.options.answers.question(str(instance.doc_id), text)
            if self.own_answers:
                question = replace(question, reader=self.own_answers.reader(instance))
            item = Item(question, Reference(str(self.doc_to_target(instance.doc))), instance.doc_id)
            prompt = dialogues.get(instance.args[0]) or Prompt(text=instance.args[0])
            prompt = offering(prompt, question)
            documents.append(Document(instance.doc_id, instance.doc, item, [Path(None, prompt)]))
        return documents, {}

    def _generation(self) -> dict[str, Any]:
        """A task class may write its stop strings and token limit into each request."""
        asked = self.instances[0].args[1]
        own = {name: asked[name] for name in asked if name in ("until", *TOKEN_LIMITS)}
        return {**self.config.generation_kwargs, **own}

    def _without_answers(self) -> str | None:
        """Why a vote that was asked for by name is refused, if it can choose for no question."""
        return (
            f", and {self.config.task} extracts none. Say how to find them, with --answer-format "
            "or --answer-pattern."
        )

    def apply_filters(self) -> None:
        results, info = self.requests.finish(self.instances)
        # A reader holds this task, and results may be sent to another process.
        results = [replace(r, question=replace(r.question, reader=None)) for r in results]
        voted = [largest_class(r.classes) for r in results if len(r.candidates) > 1]
        if self.own_answers and voted and max(voted) < 2:
            log.warning("%s: %s", info.task, NO_VOTES)
            info = replace(info, notes=[*info.notes, f"⚠ {NO_VOTES}"])
        if command := current_command.get():
            command.contents[info.run, info.seed] = self.requests.of_all_processes(results, info)
        else:  # under lm-eval's own command no report follows
            Misreads(results).log(info.task)
            for label in info.selectors:
                if said := caveat_of(Counter(info.counts), label, len(results)):
                    log.warning("%s: ⚠ %s %s.", info.task, label, said)
        by_number = {d.number: r for d, r in zip(self.requests.documents, results, strict=True)}
        for instance in self.instances:
            result = by_number[instance.doc_id]
            texts = [candidate.text for candidate in result.candidates]
            instance.resps = instance.resps[: instance.repeats] if self.requests.stock else texts
            entries = logged(result, info if result is results[0] else None)
            for choice, entry in zip(result.choices, entries, strict=True):
                text = Filtered("" if choice.index is None else texts[choice.index])
                text.metrics, text.log = self._for_harness(result.question.id, choice, text), entry
                instance.filtered_resps[choice.selector] = text

    def _for_harness(self, id: str, choice: Choice, text: str) -> dict[str, Any]:
        """What is unscored is left out, so that lm-eval does not average it in."""
        if self.predict_only:
            return {}
        metrics = {name: value for name, value in choice.metrics.items() if value is not None}
        if counts := metrics.pop(BLEU_COUNTS, None):
            metrics |= dict.fromkeys(BLEU_ORDERS, counts)
        if self.own_metrics and choice.index is not None:
            metrics |= self.own_metrics.results.get((id, text), {})
        if choice.confidence is not None and choice.correct is not None:
            metrics.setdefault("ece", [choice.confidence, float(choice.correct)])
        if not self.options.selection.stop_rule:
            metrics = {name: value for name, value in metrics.items() if name not in COSTS}
        self.reported.update(metrics)
        return metrics

    def aggregation(self) -> dict[str, Callable[[Any], float]]:
        def bleu(order: int, counts: Any) -> float:
            return float(corpus_bleu(np.sum(counts, 0)[None], order)[0])

        def calibration_error(pairs: Any) -> float:
            confidence, correct = np.array(pairs).T
            return ece(confidence, correct, np.arange(len(pairs))).value

        corpus: dict[str, Callable[[Any], float]] = {"ece": calibration_error}
        corpus |= {name: partial(bleu, order) for name, order in BLEU_ORDERS.items()}
        own = self.own_metrics.named(super().aggregation()) if self.own_metrics else {}
        return {name: corpus.get(name, mean) for name in self.reported} | own

    def higher_is_better(self) -> dict[str, bool]:
        ours = {name: name not in (*COSTS, "ece") for name in self.reported}
        return ours | super().higher_is_better()


class BenchmarkTask(ConsensusTask):
    """A task of ours: the questions, prompts and metrics are under `lsc:` in its YAML."""

    def _prepare(self, config: dict[str, Any]) -> None:
        self.custom_options = CUSTOM if self.options.questions.kind_of_rows == "custom" else ()
        default = read_yaml(shipped("selectors") / "default.yaml")["selectors"]
        self.names_selectors = "selectors" in self.given or config.get("selectors") != default
        self.items = {item.question.id: item for item in load_items(self.options)}
        self.style = style_of(self.options.prompts, self.options.paths)
        config.update(test_split="test", doc_to_text="question", doc_to_target="reference")
        config.update(metric_list=[], num_fewshot=len(self.style.exemplars))
        # lm-eval applies --gen_kwargs in place, and tasks given by path share this mapping.
        config["generation_kwargs"] = dict(config["generation_kwargs"])

    def _generation(self) -> dict[str, Any]:
        return dict(self.config.generation_kwargs)

    def _without_answers(self) -> None:
        """One list of selectors serves our short and long tasks alike."""

    def download(self, *arguments: Any, **keywords: Any) -> None:
        rows = [
            {"id": id, "question": item.question.text, "reference": item.reference.text or ""}
            for id, item in self.items.items()
        ]
        self.dataset = {"test": datasets.Dataset.from_list(rows)}

    def _documents(self, request: Mapping[str, Any]) -> tuple[list[Document], dict[str, Dimension]]:
        shots, exemplars = self.config.num_fewshot, self.style.exemplars
        if shots > len(exemplars):
            raise InputError(f"{self.config.task} has {len(exemplars)} exemplars, not {shots}.")
        system = request.get("system_instruction") or self.style.system
        routes = Routes(
            self.options, replace(self.style, exemplars=exemplars[:shots], system=system)
        )
        documents = []
        for number, doc in self.doc_iterator(
            limit=request.get("limit"), samples=request.get("samples")
        ):
            item = self.items[doc["id"]]
            documents.append(Document(number, doc, item, routes.paths(item)))
        dimensions = routes.dimensions(documents[0].item)
        if dimensions and self.custom_options and not self.names_selectors:
            self.options = self.options.updated(selectors=list(dimensions))
        return documents, dimensions
