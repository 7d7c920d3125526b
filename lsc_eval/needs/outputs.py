"""The need `outputs`: what each program returns on inputs from the prompt."""

from dataclasses import replace

from lsc_eval.core.protocols import Executor, Trial
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.needs.program_inputs import entry_point, examples, solution
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method


class Outputs(Need):
    def __init__(self, method: Method, run: RunContext, executor: Executor) -> None:
        super().__init__(method, run)
        self.executor = executor

    def serves(self, kind: str) -> bool:
        return kind == "code"

    def applies(self, pool: Pool) -> bool:
        return pool.question.answer_format == "code"

    def provide(self, pools: list[Pool]) -> list[Pool]:
        trials = list(map(self._trials, pools))
        distinct = list(dict.fromkeys(trial for own in trials for trial in own))
        outputs = dict(zip(distinct, self.executor.run_trials(distinct), strict=True))
        pairs = zip(pools, trials, strict=True)
        return [replace(pool, outputs=[outputs[trial] for trial in own]) for pool, own in pairs]

    def _trials(self, pool: Pool) -> list[Trial]:
        name, (checks, calls) = entry_point(pool.question), examples(pool.question)
        self.tally.counts["exec_without_inputs"] += not calls
        programs = [solution(candidate, pool.question) for candidate in pool.candidates]
        return [Trial(program, name, tuple(checks), tuple(calls)) for program in programs]
