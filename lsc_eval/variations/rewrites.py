"""Cross-phrasing consistency: the model rewrites the question before solving it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lsc_eval.answers.thinking import visible
from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.inputs.items import Item, PromptFormat
from lsc_eval.inputs.option_groups import Exemplar, PathOptions
from lsc_eval.inputs.path_names import REWRITES
from lsc_eval.variations.paths import Path, Variation


class Rewrites(Variation):
    name, titles = "cpc", REWRITES

    def __init__(self, options: PathOptions, style: PromptFormat) -> None:
        super().__init__(options, style)
        words = options.rewriting
        if words is None or not all(e.rewrite for e in style.exemplars):
            raise InputError("CPC needs the task's `rewriting`, and a `rewrite` in each exemplar.")
        self.label, self.solve_label = words.label, style.answer_label.strip()

        def restyled(
            system: str | None, turn: Callable[[Exemplar], tuple[str, str]]
        ) -> PromptFormat:
            exemplars = [Exemplar(question=q, answer=a) for q, a in map(turn, style.exemplars)]
            return replace(style, system=system, exemplars=exemplars, answer_label=self.label)

        self.rewriter = restyled(words.rewrite, lambda e: (e.question, e.rewrite or ""))
        task = words.rewrite_and_solve.replace("LABEL", self.solve_label)
        self.rewriting_solver = restyled(
            " ".join(filter(None, [task, style.system])),
            lambda e: (e.question, f"{e.rewrite}\n{self.solve_label} {e.answer}"),
        )
        both = restyled(style.system, lambda e: (self._both(e.question, e.rewrite or ""), e.answer))
        self.solver_of_both = replace(both, answer_label=style.answer_label)

    def _both(self, question: str, rewrite: str) -> str:
        return f"{question}\n{self.label} {rewrite}"

    def _rewrite(self, reply: Candidate) -> str:
        """Empty if there is none, or if the reply was cut inside it."""
        rewrite, solved, _ = visible(reply.text).partition(self.solve_label)
        return "" if reply.cut and not solved else rewrite.strip().removeprefix(self.label).strip()

    def _solution(self, reply: Candidate) -> Candidate:
        # Without a solution, the rewrite's last number would pass for an answer.
        _, _, solution = visible(reply.text).partition(self.solve_label)
        return reply if solution.strip() else replace(reply, failed=True)

    def paths(self, item: Item) -> Sequence[Path]:
        question, stop = item.question.text, self.style.stop

        def alone(reply: Candidate) -> Prompt | None:
            return self.style.prompt(rewrite) if (rewrite := self._rewrite(reply)) else None

        def beside(reply: Candidate) -> Prompt | None:
            rewrite = self._rewrite(reply)
            return self.solver_of_both.prompt(self._both(question, rewrite)) if rewrite else None

        def cut_out(reply: Candidate) -> Prompt | None:
            return alone(reply) if self.solve_label in visible(reply.text) else None

        rewrite, at_once = self.rewriter.prompt(question), self.rewriting_solver.prompt(question)
        return [
            self.plain(item),
            Path("rws", rewrite, stop, follow_up=alone),
            Path("q_rws", rewrite, stop, follow_up=beside),
            Path("rts_q", at_once, stop, follow_up=cut_out),
            Path("rts", at_once, stop, solution=self._solution),
        ]
