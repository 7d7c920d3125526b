"""A request's settings. Servers differ in what they take, and say so by refusing."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lsc_eval.answers.json_values import children
from lsc_eval.backends.server.failures import TOO_LONG, about_prompt
from lsc_eval.core.errors import InputError
from lsc_eval.core.requests import Job

log = logging.getLogger(__name__)

# Sent so that no server's own defaults apply.
NEUTRAL = {"min_p": 0.0, "repetition_penalty": 1.0, "repeat_penalty": 1.0}
NEUTRAL |= {"frequency_penalty": 0.0, "presence_penalty": 0.0}
DISPENSABLE = {*NEUTRAL, "logprobs", "top_logprobs", "seed", "stop", "response_format"}
DISPENSABLE |= {"generation_config", "chat_template_kwargs"}
LIMITS = ("max_tokens", "max_completion_tokens")
# Other words by which a refusal names a setting.
ALIASES = {
    "logprobs": r"log.?prob\w*",
    "response_format": r"\w*schema",
    "frequency_penalty": "penalty",
    "presence_penalty": "penalty",
    "n": r"candidate.?count",
}
# A value that is merely out of range is the user's to mend.
NOT_TAKEN = re.compile(
    r"unsupported|not.{0,12}(support|permitted|allowed|enabled)|deprecated|cannot both|unknown"
    r"|unrecogni[sz]ed|unexpected|\bonly\b",
    re.I,
)
BAD_SCHEMA = re.compile(r"invalid.{0,20}schema|schema.{0,30}(is invalid|conversion failed)", re.I)


def _is_closed(schema: Any) -> bool:
    """Whether every object requires all its keys and takes no others, as `strict` demands."""
    if isinstance(schema, dict) and (schema.get("type") == "object" or "properties" in schema):
        required = set(schema.get("required") or ()) == set(schema.get("properties") or ())
        if not required or schema.get("additionalProperties") is not False:
            return False
    return all(_is_closed(part) for _, part in children(schema))


def added_fields(effort: str | None, extra_body: Mapping[str, Any] | None) -> dict[str, Any]:
    added = {**(extra_body or {}), **({"reasoning_effort": effort} if effort else {})}
    for name in added.keys() & {"model", "messages", "prompt", "n", "seed", "stream"}:
        raise InputError(f"extra_body cannot set {name}, which lsc_eval sets for each request.")
    return added


def _merged(fields: Mapping[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(fields)
    for name, value in added.items():
        both = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = merged[name] | value if both else value
    return merged


def named_in(said: str, body: Mapping[str, Any]) -> set[str]:
    def pattern(name: str) -> str:
        spellings = filter(None, [name.replace("_", "[_-]?"), ALIASES.get(name)])
        return rf"(?<![\\\w])({'|'.join(spellings)})\b"

    return {name for name in body if re.search(pattern(name), said, re.I)}


@dataclass
class Dialect:
    """What a server is known to take. `added` are the user's own fields, which are always sent.

    For `judging`, requests are as plain as can be, and even the token limit may be left out.
    """

    added: Mapping[str, Any] = field(default_factory=dict)
    choices: int = 1
    judging: bool = False
    refused: frozenset[str] = frozenset()
    top_k_off: int = -1
    token_limit: str = LIMITS[0]
    top_logprobs: int = field(default=1, compare=False)
    warned: set[str] = field(default_factory=set, compare=False)  # shared by its copies

    @property
    def reasons(self) -> bool:
        return self.added.get("reasoning_effort", "none") != "none"

    @property
    def for_any_call(self) -> "Dialect":
        """Without the refusals of what only some calls send."""
        return replace(self, refused=self.refused - {"stop", "response_format"})

    def with_fields(self, extra_body: str | None) -> "Dialect":
        """With one call's own fields, which win over the model's."""
        if not extra_body:
            return self
        return replace(self, added=_merged(self.added, added_fields(None, json.loads(extra_body))))

    def settings(self, job: Job, seed: int) -> dict[str, Any]:
        return self.with_fields(job.extra_body)._settings(job, seed)

    def _settings(self, job: Job, seed: int) -> dict[str, Any]:
        limit = self.token_limit if job.prompt.turns else LIMITS[0]
        body = {"temperature": job.settings.temperature, limit: job.settings.max_tokens}
        own: dict[str, Any] = body | {"seed": seed}
        own |= {} if self.judging else self._for_sampling(job)
        if job.schema or (job.prompt.schema and job.prompt.turns):
            content = json.loads(job.schema or job.prompt.schema or "")
            name, strict = ("verdict", True) if job.schema else ("answer", _is_closed(content))
            schema = {"name": name, "strict": strict, "schema": content}
            own["response_format"] = {"type": "json_schema", "json_schema": schema}
        own = {name: value for name, value in own.items() if name not in self.refused}
        return {
            name: value for name, value in _merged(own, self.added).items() if value is not None
        }

    def _for_sampling(self, job: Job) -> dict[str, Any]:
        settings, prompt = job.settings, job.prompt
        body: dict[str, Any] = {"top_p": settings.top_p, "top_k": settings.top_k or self.top_k_off}
        body |= {"logprobs": True if prompt.turns else self.top_logprobs, **NEUTRAL}
        if (count := min(len(job.numbers), self.choices)) > 1:
            body["n"] = count
        if settings.stop and not (prompt.thinking or self.reasons):  # they would cut the reasoning
            body["stop"] = list(settings.stop[:4])
        if "top_k" in self.refused and not settings.greedy:
            # `transformers serve` takes these only so, and without them may decode greedily.
            body["generation_config"] = json.dumps({"do_sample": True, "top_k": settings.top_k})
        if prompt.turns:
            body["top_logprobs"] = self.top_logprobs
            body["chat_template_kwargs"] = {"enable_thinking": prompt.thinking}
        return body

    def adapt(self, job: Job, body: Mapping[str, Any], said: str) -> None:
        """Change later requests to suit the refusal of this one, where that is harmless."""
        own = body.keys() - self.with_fields(job.extra_body).added.keys()
        named, limit = named_in(said, body) & own, own & set(LIMITS)
        if job.prompt.additions and BAD_SCHEMA.search(said):
            return  # it is this call's own, and other calls' schemas must still be sent
        if about_prompt(said):
            if self.judging and TOO_LONG.search(said):  # the server's own limit is what fits
                self._leave_out(limit)
        elif "top_k" in named and body["top_k"] == -1:
            self.top_k_off = 0
        elif spare := named & {*DISPENSABLE, *(() if job.settings.top_k else ("top_k",))}:
            self._leave_out(spare | ({"top_logprobs"} if "logprobs" in spare else set()))
        elif LIMITS[0] in named and LIMITS[1] in said and self.token_limit == LIMITS[0]:
            self.token_limit = LIMITS[1]
        elif (drawing := named & {"top_p", "temperature"}) and NOT_TAKEN.search(said):
            self._leave_out({max(drawing)})  # top_p first: some models take one of the two
        elif self.judging and named:
            self._leave_out(named)

    def _leave_out(self, names: set[str]) -> None:
        if not names <= self.warned:
            log.warning("The server refuses %s; going on without.", ", ".join(sorted(names)))
            self.warned |= names
        self.refused |= names
