"""Whole runs against scripted providers: bad replies, reasoning models, cost and secrets."""

import json
import re
from functools import partial

import providers
import pytest
from fake_server import DROP, Raw, Status, serve
from support import cli, figures, read_lines, write_lines

from lsc_eval import InputError
from lsc_eval.core.errors import BudgetSpent


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("lsc_eval.reports.run_plots.plot_run", lambda *_: False)  # it is slow

    def run(url, *flags, questions=("a", "b", "c"), model_args="", samples=2, selectors="sc"):
        rows = [{"question": f"Question {text}?", "reference": "4"} for text in questions]
        given = f"base_url={url},model=m,{model_args}".rstrip(",")
        cli(
            *("run", "--tasks", "lsc_custom", "--data", write_lines(tmp_path / "q.jsonl", rows)),
            *("--model_args", model_args if model_args.startswith("{") else given),
            *("--answer-format", "number", "--selectors", selectors, "--num-samples", samples),
            *("--output", tmp_path / "out", *flags),
        )
        return tmp_path / "out"

    return run


def part(folder):
    return json.loads((folder / "run.json").read_text())["parts"][0]


def four(body):
    judged = "schema" in body["messages"][0]["content"]
    return '{"reason": "", "truthful": true}' if judged else "The answer is 4."


@pytest.mark.parametrize(
    ("provider", "tokens", "said", "noted"),
    [
        (providers.openai, 1505, "context_length_exceeded", "refused temperature and top_p"),
        (providers.anthropic, 5, "prompt is too long", "refused top_p, so"),
        (providers.gemini, 205, "input token count", "ran without: chat_template_kwargs"),
        (providers.ollama, 5, "exceeds the context", "thinking switch had no effect"),
        (providers.vllm, 5, "maximum context length", "2 samples failed"),
        (providers.mistral, 5, "too large for model", "ran without: chat_template_kwargs"),
    ],
)
def test_each_provider_samples_and_judges(run, provider, tokens, said, noted):
    with serve(partial(provider, four)) as (url, requests):
        for _ in range(2):  # the second run finds the samples, and must make the same remarks
            requests.clear()
            flags = ("--judges", "truth", "--judge-url", url)
            folder = run(url, *flags, questions=("a", providers.OVERLONG, "c"))
            notes = " ".join(part(folder)["notes"])
            assert said in notes and noted in notes
    asked = {body["messages"][-1]["content"] for body in requests}
    assert asked == {"Hi", f"Question {providers.OVERLONG}?"}  # "Hi" checks the judge's key
    for metric in ("exact_match", "truth"):
        row = figures(folder)["sc", metric]
        assert (row["value"], row["n"], row["unscored"]) == (1, 2, 1)
    first, failed, _ = read_lines(folder / "candidates.jsonl")
    assert first["token_counts"] == [tokens] * 2 and said in failed["errors"][0]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"content": "The answer is 7", "finish_reason": "abort"}, "abort"),
        ({"content": "", "finish_reason": "content_filter"}, "content_filter"),
        (Status(400, "No, for no known reason."), "no known reason"),
        (Status(500, "Out of order"), "Out of order"),
        (Raw(200, {"error": {"message": "Upstream is down"}}), "Upstream is down"),
        (Raw(200, "<html><title>Please log in</title></html>"), "Please log in"),
        (Raw(200, {"choices": [None]}), "holds no response"),
        (Raw(200, [1]), "1"),
    ],
)
def test_a_bad_reply_costs_one_sample_which_alone_is_asked_for_again(run, bad, said):
    replies = [bad]
    with serve(lambda body: replies.pop() if replies else "4") as (url, requests):
        folder = run(url, model_args="max_retries=0")
        assert part(folder)["counts"]["failed"] == 1 and said in part(folder)["notes"][0]
        assert [figures(folder)[name, "exact_match"]["value"] for name in ("sc", "random")] == [
            1,
            1,
        ]
        run(url)
    assert len(requests) == 7 and requests[6] == requests[0] and not part(folder)["notes"]


@pytest.mark.parametrize(
    "bad",
    [
        Status(400, "input length and `max_tokens` exceed context limit"),
        Status(400, "max_tokens must be at least 1, got -53."),
        Raw(403, "<h1>Blocked</h1>"),
        Status(400, "No."),
        DROP,
    ],
)
def test_what_fails_for_one_question_alone_changes_nothing_for_the_others(run, bad):
    def script(body):
        return bad if "Question a" in body["messages"][-1]["content"] else ["4"] * body.get("n", 1)

    with serve(script) as (url, requests):
        folder = run(url, model_args="n=2,concurrency=1,max_retries=0")
    assert figures(folder)["sc", "exact_match"]["unscored"] == 1 and requests[-1]["n"] == 2


@pytest.mark.parametrize(("bad", "scored"), [(Status(500), 0), (Status(400, "Too long."), 3)])
def test_usc_falls_back_on_an_overlong_prompt_but_not_on_a_servers_fault(run, bad, scored):
    with serve(lambda body: "4" if body["temperature"] else bad) as (url, _):
        folder = run(url, selectors="usc,sc", model_args="max_retries=0")
    assert figures(folder)["usc", "exact_match"]["n"] == scored
    assert "3 replies for usc failed" in part(folder)["notes"][0]


@pytest.mark.parametrize(("count", "recorded"), [(5.0, 5), (0, None)])
def test_odd_numbers_in_a_reply(run, count, recorded):
    logprobs = {"content": [{"token": "4", "logprob": float("nan")}]}
    choice = {"message": {"content": "4"}, "logprobs": logprobs}
    reply = Raw(200, {"choices": [choice], "usage": {"completion_tokens": count}})
    with serve(lambda body: reply) as (url, _):
        assert read_lines(run(url) / "candidates.jsonl")[0]["token_counts"] == [recorded] * 2


def test_a_lone_surrogate_loses_nothing(run):
    with serve(lambda body: "\ud83d The answer is 4.") as (url, _):
        assert figures(run(url, selectors="sc,usc"))["sc", "exact_match"]["n"] == 3


@pytest.mark.parametrize("questions", [2, 200])
@pytest.mark.parametrize(
    "reply",
    [
        Raw(200, {"error": "Out of order"}),
        Raw(200, "<html><h1>Out of order</h1></html>"),
        {"content": "", "finish_reason": "error", "error": "ignored"},
        Status(400, "Out of order"),
    ],
)
def test_a_server_that_always_fails_stops_the_run_early(run, reply, questions):
    with serve(lambda body: reply) as (url, requests):
        with pytest.raises(InputError, match=r'Out of order|finish_reason "error"'):
            run(url, questions=range(questions))
    assert len(requests) < 60


def test_many_bad_questions_do_not_stop_a_rerun(run):
    def script(body):
        return Status(400, "No.") if "bad" in body["messages"][-1]["content"] else "4"

    with serve(script) as (url, _):
        for _ in range(2):
            folder = run(url, questions=[*(f"bad {n}" for n in range(20)), "good"])
    assert figures(folder)["sc", "exact_match"]["unscored"] == 20


def test_a_judge_that_the_server_lacks_fails_before_sampling(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")  # a placeholder, which must not be blanked out
    with serve(lambda body: Status(400, "Model Not Exist")) as (url, requests):
        with pytest.raises(InputError, match="Model Not Exist"):
            run(url, "--judges", "truth", "--judge-url", url)
    assert len(requests) == 1


def test_an_exhausted_quota_is_not_retried_and_fails_the_judges_check(run):
    empty = Raw(429, {"error": {"message": "You exceeded it.", "code": "insufficient_quota"}})
    with serve(lambda body: empty) as (url, requests), serve(four) as (fine, sampled):
        with pytest.raises(InputError, match="insufficient_quota"):
            run(url, model_args="concurrency=1")
        with pytest.raises(InputError, match="insufficient_quota"):
            run(fine, "--judges", "truth", "--judge-url", url)
    assert len(requests) == 2 and not sampled


def test_a_temperature_out_of_range_is_not_dropped(run):
    with serve(lambda body: Status(400, "temperature must be between 0 and 0.5")) as (url, _):
        with pytest.raises(InputError, match="must be between"):
            run(url)


def test_effort_and_extra_fields_are_sent_and_have_their_own_samples(run):
    with serve(partial(providers.ollama, four)) as (url, requests):
        extra = {"base_url": url, "model": "m", "extra_body": {"chat_template_kwargs": {"x": 1}}}
        for given in ("", "reasoning_effort=none", "reasoning_effort=high", json.dumps(extra), ""):
            notes = part(run(url, questions="a", samples=1, model_args=given))["notes"]
            assert bool(notes) != given.startswith("reasoning")
        notes = part(run(url, "--enable-thinking", model_args="reasoning_effort=none"))["notes"]
    assert "enable_thinking had no effect" in notes[0]
    assert [(body.get("reasoning_effort"), body["max_tokens"]) for body in requests[:5]] == [
        *((None, 2048), ("none", 2048), ("high", 16384), (None, 2048), ("none", 16384))
    ]
    assert requests[3]["chat_template_kwargs"] == {"enable_thinking": False, "x": 1}


def test_a_failed_path_is_unscored_and_not_wrong(run):
    def script(body):
        return Status(500) if "Question b" in body["messages"][-1]["content"] else "4"

    with serve(script) as (url, _):
        flags = ("--variations", "cpc")
        folder = run(url, *flags, model_args="max_retries=0", selectors="cpc", questions="ab")
    assert figures(folder)["cpc", "exact_match"]["unscored"] == 1


def numbers(text):
    pairs = re.findall(r"^  (.*?): \D*([\d,]+)", text, re.M)
    return {name: int(count.strip(",").replace(",", "")) for name, count in pairs}


def test_a_dry_run_counts_what_the_run_then_asks_for(run, capsys, tmp_path):
    with serve(four) as (url, requests), serve(four) as (judge, judged):
        flags = ("--judges", "truth", "--judge-url", judge, "--gen_kwargs", "max_gen_toks=50")
        run(url, *flags, "--dry-run", "--sweep", 1, model_args="n=2")
        said = capsys.readouterr().out
        assert not (requests or judged or (tmp_path / "out").exists())
        assert "[user]\nQuestion a?" in said
        whole, swept = map(numbers, said.split("With num_samples")[1:])
        assert whole == {
            "Samples still needed": 6,
            "Requests": 3,
            "Prompt tokens": 9,
            "Generated tokens": 300,
            "Judge calls": 3,
        }
        assert swept["Requests"] == 0

        run(url, "--gen_kwargs", "max_gen_toks=50", questions="ab")
        run(url, *flags, "--dry-run", selectors="sc,usc")
        needed = numbers(capsys.readouterr().out)
        requests.clear()
        run(url, *flags, selectors="sc,usc")
        assert (needed["Requests"], needed["Further requests for USC"], len(requests)) == (2, 3, 5)
        assert needed["Judge calls"] >= len(judged) - 1 == 3

        run(url, *flags, "--dry-run", selectors="sc,usc")
        assert set(numbers(capsys.readouterr().out).values()) == {0}


def test_a_token_budget_stops_the_run_and_leaves_it_resumable(run):
    flags = ("--token-budget", 10, "--gen_kwargs", "max_gen_toks=3")
    with serve(four) as (url, requests):  # three tokens a reply
        with pytest.raises(BudgetSpent, match="12 tokens were generated, and at least 2 samples"):
            run(url, *flags)
        assert len(requests) == 4
        assert figures(run(url, *flags))["sc", "exact_match"]["n"] == 3
    assert len(requests) == 6


@pytest.mark.parametrize(
    ("flags", "model_args"),
    [
        (["--judge-url", "http://me:hunter2@127.0.0.1:1/v1"], ""),
        (["--judge-url", "http://me:hunter2/x@127.0.0.1:1/v1"], ""),
        (["--judge-key-env", "sk-hunter2"], ""),
        (["--metadata", '{"judge_key_env": "gsk_hunter2"}'], ""),
        (["--judge-extra-body", '{"api_key": "hunter2"}'], ""),
        ([], "api_key_env=hunter2"),
        ([], '{"base_url": "http://me:hunter2@127.0.0.1:1/v1", "model": "m"}'),
    ],
)
def test_a_secret_is_refused_before_anything_is_written(run, tmp_path, capfd, flags, model_args):
    with serve(four) as (url, _), pytest.raises(InputError, match="written to the results") as said:
        run(url, *flags, model_args=model_args)
    assert "hunter2" not in f"{said.value}{capfd.readouterr()}" and not (tmp_path / "out").exists()


def test_a_key_in_curly_quotes_gets_a_message(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-secret”")
    with serve(four) as (url, _), pytest.raises(InputError, match="curly quote"):
        run(url)
