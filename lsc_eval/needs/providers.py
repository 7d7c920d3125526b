"""Building each need from just what it names."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from lsc_eval.backends import entailment
from lsc_eval.backends.models import Models
from lsc_eval.backends.sentence_encoder import DEFAULT_ENCODER, sentence_encoder
from lsc_eval.core.errors import Unavailable, unknown
from lsc_eval.core.protocols import Confiding, Encoder, Executor
from lsc_eval.inputs.option_groups import SelectionOptions
from lsc_eval.needs.embeddings import FIXED_PROBES, Embeddings
from lsc_eval.needs.encoder_pass import EncoderPass
from lsc_eval.needs.entailment import Entailment
from lsc_eval.needs.grouping import (
    AgreementGrouper,
    Answers,
    EmbeddingGrouper,
    Grouper,
    MeaningClasses,
    Records,
)
from lsc_eval.needs.judged_groups import JudgedGroups, Sorter
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.needs.outputs import Outputs
from lsc_eval.needs.probabilities import Probabilities, as_recorded
from lsc_eval.needs.rewards import Rewards
from lsc_eval.needs.sentence_models import SentenceModels
from lsc_eval.needs.usc_reply import UscReply
from lsc_eval.selectors.declarations import SIMILARITIES
from lsc_eval.selectors.registry import NEEDS, Method, resolve

if TYPE_CHECKING:
    from lsc_eval.needs.agreement import Agreement

NAME_A_MODEL = "Name one with `encoder`, or with --model under `select`."
VOTES_ARE_QUICKER = (
    "every question has an answer to vote on, which is far quicker than reading the responses. "
    "To have the bundled reader read them, name the selector in --selectors."
)


class Providers:
    """Decides which model serves which need. A model is opened when the first need asks for it."""

    def __init__(
        self,
        options: SelectionOptions,
        run: RunContext,
        models: Models,
        open_sorter: Callable[[], Sorter],
    ) -> None:
        self.open_sorter = open_sorter
        self.options, self.run, self.models = options, run, models
        generator = models.generator if run.sampled else None
        self.encoder_pass = EncoderPass(run, generator, lambda: models.store, models.progress)
        self.executor: Executor | None = None
        self.fitting: EmbeddingGrouper | None = None

    def need(self, wanted: str | type[Need], method: Method, run: RunContext) -> Need:
        """`run` is narrowed to the questions that the selector will choose for."""
        match wanted:
            case type():
                return wanted(method, run)
            case "answers":
                return Answers(method, run)
            case "records":
                return Records(method, run)
            case "classes":
                return MeaningClasses(method, run, self._by_embeddings())
            case "agreement":
                return self._agreement(method, run)
            case "groups":
                return JudgedGroups(method, run, self.open_sorter())
            case "rewards":
                return Rewards(method, run)
            case "outputs":
                return Outputs(method, run, self.open_executor())
            case "embeddings":
                return self._embeddings(method, run)
            case "confidences":
                return self._certainty(method, run, "confidences")
            case "probabilities" if method.parameters.get("signal") == "self_certainty":
                return self._certainty(method, run, "self_certainty")
            case "probabilities":
                return self._probabilities(method, run)
            case "entailment":
                model = entailment.entailment_model(method.spec.encoder or entailment.DEFAULT_MODEL)
                return Entailment(method, run, model, self.models.store)
            case "generator":
                if self.models.generator is None:
                    raise Unavailable("there is no model to ask. Name one with --model.")
                return UscReply(method, run, self.models.sampler)
        raise unknown("need", wanted, NEEDS)

    def open_executor(self) -> Executor:
        self.executor = self.models.executor
        return self.executor

    @cached_property
    def sentence_models(self) -> SentenceModels:
        return SentenceModels.open(self.models.store)

    def stop_by(self) -> Grouper:
        if self.options.stop_rule == "beta_lsc" or not self.run.long_answers:
            return self._by_embeddings()
        [method] = resolve(["agreement"])
        return AgreementGrouper(self._agreement(method, self.run))

    def _agreement(self, method: Method, run: RunContext) -> "Agreement":
        from lsc_eval.needs.agreement import Agreement  # SciPy imports slowly

        return Agreement(method, run, self.sentence_models)

    def _by_embeddings(self) -> Grouper:
        """The run has at most one, since it fits a threshold."""
        ignores_answers = self.options.stop_rule == "beta_lsc"
        if not (ignores_answers or self.run.long_answers):
            return Grouper()
        if self.fitting is None:
            trained, untrained = (replace(m, label="") for m in resolve(["lsc", "lsc_phrase"]))
            try:
                embeddings = self._embeddings(trained, self.run)
            except Unavailable:
                embeddings = self._embeddings(untrained, self.run)
            self.fitting = EmbeddingGrouper(embeddings, ignores_answers)
        return self.fitting

    def _encoder(self, method: Method) -> Encoder | None:
        return self.models.encoder(method.spec.encoder or self.options.encoder)

    def _required_encoder(self, method: Method) -> Encoder:
        if (encoder := self._encoder(method)) is None:
            raise Unavailable(f"no local model reads the responses. {NAME_A_MODEL}")
        return encoder

    def _probabilities(self, method: Method, run: RunContext) -> Probabilities:
        need = Probabilities(method, run)
        # A file's log-probabilities come without the tokens, which other selectors need too.
        if run.recorded and method.spec.name == "weighted_sc" and not method.spec.encoder:
            need.fill = as_recorded
            return need
        if run.sampled and self.models.samples_locally:  # a server may withhold them
            return need
        came_with_them = run.sampled or ("logprobs" in run.kept and not method.spec.encoder)
        if encoder := self._encoder(method):
            self.encoder_pass.want_probabilities(
                encoder, method.label, bool(run.kept and method.spec.encoder)
            )
            need.loads_model = True
            need.description |= {} if came_with_them else {"encoder": encoder.name}
        elif not came_with_them:
            raise Unavailable(f"no local model gives token probabilities. {NAME_A_MODEL}")
        return need

    def _certainty(self, method: Method, run: RunContext, field: str) -> Probabilities:
        """The sampling model's own, if it can give it and the selector names no other."""
        need, writer = Probabilities(method, run), self.encoder_pass.generator
        need.field = field
        if isinstance(writer, Encoder) and not method.spec.encoder:
            need.fill, need.loads_model = partial(self.encoder_pass.with_certainty, writer), True
            return need
        if field in run.kept and not method.spec.encoder:
            return need
        asks = field == "confidences" and not method.spec.encoder
        chat = getattr(run.options, "chat", None) is not False
        if asks and isinstance(writer, Confiding) and writer.ask_for_confidences(chat):
            return need
        if (encoder := self._encoder(method)) is None:
            lack = "the 20 likeliest tokens (top_logprobs)" if asks else "the whole distribution"
            source = "the back end does not give" if run.sampled else "no local model gives"
            raise Unavailable(f"{source} {lack} at each token. {NAME_A_MODEL}")
        need.fill, need.loads_model = partial(self.encoder_pass.with_certainty, encoder), True
        need.description["encoder"] = encoder.name
        return need

    def _embeddings(self, method: Method, run: RunContext) -> Embeddings:
        """Summary tokens are the user's model's if it has any, and else the bundled reader's."""
        need, spec = Embeddings(method, run, self.encoder_pass), method.spec
        if method.embedding == "sbert":
            return need.by_embedder(sentence_encoder(spec.encoder or DEFAULT_ENCODER))
        if probe := FIXED_PROBES.get(method.embedding or ""):
            return need.by_probe(self._required_encoder(method), probe)
        source = spec.summary_tokens or self.options.summary_tokens
        may_bundle = spec.bundled_reader and not (source or spec.encoder or self.options.encoder)
        if not (may_bundle and SIMILARITIES[method.similarity or "summary"].fitted_to_reader):
            try:
                encoder = self._required_encoder(method)
                tokens, its_own = encoder.summary_tokens(source, self.options.allow_base_tokens)
                return need.with_tokens(tokens, source, its_own).by_probe(encoder, tokens.probe)
            except Unavailable:
                if not may_bundle:
                    raise
        if spec.optional and not (run.sampled or run.long_answers):
            raise Unavailable(VOTES_ARE_QUICKER)
        reader = self.models.reader
        return need.with_tokens(reader.tokens).by_embedder(reader, whole=True)
