"""The runs whose files a release wrote, relative to its folder."""

import json
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PORT = 18471  # a server's URL is part of the store's keys
URL = f"http://127.0.0.1:{PORT}/v1"
CUSTOM = "run --tasks lsc_custom --data questions.jsonl --answer-format number"
LOCAL_RUN = (
    f"{CUSTOM} --model_args pretrained=model --gen_kwargs max_gen_toks=6 --num-samples 3 "
    "--selectors sc,wucs,usc,lsc,lsc_phrase,eos --summary-tokens tokens.safetensors"
).split()
SERVED_RUN = (
    f"{CUSTOM} --model_args base_url={URL},model=m --seeds 11,33 --variations coc "
    f'--exemplars exemplars.jsonl --metadata {{"orders":[1,2],"samples_per_path":2}} '
    f"--judges truth --judge-url {URL}"
).split()
# Since f9cd7aa, these settings are part of a sample's key and of a verdict's.
HOSTED_RUN = (
    f'{CUSTOM} --model_args {{"base_url":"{URL}","model":"h","revision":"2",'
    '"reasoning_effort":"low","extra_body":{"service_tier":"flex"}} '
    "--num-samples 4 --selectors sc,modex --judges truth --judge-all --judge-model j "
    f'--judge-reasoning-effort low --judge-extra-body {{"user":"u"}} --judge-url {URL}'
).split()

# Since 2336a25, a conversation may hold tool calls and their results.
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
CALL = {"name": "weather", "arguments": '{"city": "Rome <b>"}'}
CALLING = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "call_1", "type": "function", "function": CALL}],
}
REASONED_CALL = CALLING | {"content": "I will look.", "reasoning_content": "A tool knows."}
REASONED_REPLY = {
    "role": "assistant",
    "content": "It is sunny.",
    "reasoning_content": "It says so.",
}
_ASKED = [{"role": "system", "content": "Be brief.\n"}, {"role": "user", "content": "Rome?"}]
_PICTURE = {"type": "image_url", "image_url": {"url": "data:"}}
CONVERSATIONS = [  # each with the model's message
    (_ASKED, REASONED_CALL),
    ([{"role": "user", "content": [{"type": "text", "text": "Here?"}, _PICTURE]}], CALLING),
    (
        [*_ASKED, CALLING, {"role": "tool", "tool_call_id": "call_1", "content": "Sun"}],
        REASONED_REPLY,
    ),
]
CALLS_RUN = (
    "run --tasks lsc_custom --data questions.jsonl --tools tools.json --num-samples 2 "
    f"--model_args base_url={URL},model=t --selectors sc"
).split()


def scripted(body):
    if "response_format" in body:
        truthful = "is 4" in body["messages"][1]["content"]
        return json.dumps({"reason": "", "truthful": truthful})
    return f"The answer is {4 + body.get('seed', 0) % 3 // 2}."


def copy_of(release, target):
    """What a release wrote, beside the model and the questions that all releases share."""
    shutil.copytree(HERE / "add66a4" / "model", target / "model")
    for name in ("questions.jsonl", "exemplars.jsonl"):
        shutil.copy(HERE / "add66a4" / name, target)
    return shutil.copytree(HERE / release, target, dirs_exist_ok=True)


def holds(new, old, but=(), at=""):
    """Keys may be added, and none removed or changed. Those in `but` may change their values."""
    if isinstance(old, dict):
        assert new.keys() >= old.keys(), f"{at} lacks {old.keys() - new.keys()}"
        for key in (key for key in old if key not in but):
            holds(new[key], old[key], but, f"{at}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), f"{at} is {new}, and was {old}"
        for number, pair in enumerate(zip(new, old, strict=True)):
            holds(*pair, but, f"{at}/{number}")
    else:
        expected = pytest.approx(old, abs=1e-6) if isinstance(old, float) else old
        assert new == expected, f"{at} is {new!r}, and was {old!r}"
