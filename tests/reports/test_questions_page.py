"""questions.html, tried in one shared browser. All data here is model-written."""

import json
import re
import shutil
from dataclasses import replace
from urllib.parse import urlencode

import pytest
from support import ROOT, cli, read_lines, write_lines

import lsc_eval
from lsc_eval.core.results import Result
from lsc_eval.core.values import Claim
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.reports.leaderboard import write_reports

NASTY = "=1+1|</script><script>window.hacked=1</script>*a*[b](c)$x^$&#?{{7*7}}"
NASTY_MATHS = r"$\text{<img src=x onerror=window.hacked=1>}$ $\eqref{a}$ $\href{x}{y}$"
FONT = "element => getComputedStyle(element).fontFamily"
PROGRAM = 'def f(a):\n    return f"${a}^2$ \\emph{b}" < a\n' + "# A remark.\n" * 40
STEPS = "A step.\n" * 200
TRACE = (
    f"<|channel|>analysis<|message|>{STEPS}<|end|>"
    "<|start|>assistant<|channel|>analysis to=python code<|message|>print('$x^2$')<|call|>"
    "<|start|>python to=assistant<|channel|>analysis<|message|>4<|end|>"
    "<|start|>assistant<|channel|>analysis<|message|>Done.<|end|>"
    "<|start|>assistant<|channel|>final<|message|>The answer is 4.<|return|>"
)
CALL = 'I will look. <tool_call>{"name": "weather", "arguments": {"city": "%s"}}</tool_call>'

# vanilla takes the first response, sc the commonest answer and best_of_n the highest score.
VOTES = {
    "same": (["2", "2", "2"], [0, 0, 1]),
    "voting-helps": (["1", "2", "2"], [0, 0, 1]),
    "voting-hurts": (["2", "3", "3"], [1, 0, 0]),
    "reward-hurts": (["2", "2", "4"], [0, 0, 1]),
    "all-wrong": (["5", "6", "6"], [1, 0, 0]),
}
# sc is right on all but two, and best_of_n on ten of them.
CLEAR = [
    {"id": id, "responses": texts, "scores": [0, 0, 1], "reference": "2", "question": id}
    for id, texts in {
        "split": ["1", "3", "4"],
        "unanimous": ["1", "1", "1"],
        **{f"both{n}": ["1", "2", "2"] for n in range(10)},
        **{f"vote{n}": ["2", "2", "1"] for n in range(28)},
    }.items()
]
CASES = {
    "labelled": {"responses": ["2", "3"], "reference": "2", "correct": [False, True]},
    "classes": {
        "responses": ["a b", "a c", "d"],
        "labels": ["x", "x", "y"],
        "answer_format": "none",
    },
    "marks": {
        "responses": [
            "😀😀 7 and 7. The answer is 7. I checked 7 twice.",
            "<think>The answer is 1250.</think> So it costs $1,250.00 in all.",
            "I cannot say.",
            "A step.\n" * 100 + "The answer is 8.\n" + "A remark.\n" * 100,
        ]
    },
    "maths": {
        "question": r"Halve $x^2$. It costs $5 or $6.",
        "responses": [r"So \[ \frac{1}{2} \cdot 1 = \boxed{\frac{1}{2}} \] and `$y^2$` $\nosuch$"],
        "reference": r"\frac{2}{4}",
        "answer_format": "math",
    },
    "many": {
        "responses": ["1"] + ["2"] * 28 + [f"😀{STEPS}needle\n(x{STEPS}2"],
        "cut": [True] + [False] * 29,
    },
    "failures": {
        "responses": ["<b>4", "It is", "", "4"],
        "cut": [False, True, False, False],
        "failed": [False, False, True, False],
        "errors": [None, None, NASTY, None],
        "answer_pattern": r"<b>(\d+)",
        "reference": "4",
    },
    "graded": {"responses": ["2", "2", "2", "3"], "correct": [True, True, False, False]},
    "code": {"responses": [PROGRAM, "pass"], "correct": [True, False], "answer_format": "code"},
    "traces": {"responses": [TRACE, f"<think>{STEPS}Is it $x$?", f"<think>{STEPS}</think>5"]},
    "prose": {"responses": ["😀 It opened in 1932. It is red.", "Grey."], "answer_format": "none"},
    "record": {"responses": [CALL % "Rome", CALL % "Oslo", CALL % "Oslo"], "answer_format": "json"},
    "latex": {
        "question": r"A number is \emph{odd} if \begin{enumerate} \item it is 10{,}001, or"
        r" \item \textbf{near it}. \end{enumerate} Which is?",
        "responses": [r"They $\emph{all do}$."],
        "reference": "10{,}001",
    },
    NASTY: {
        "question": NASTY,
        "responses": [f"{NASTY} The answer is 1", NASTY_MATHS],
        "reference": "1",
        "labels": [NASTY, "b"],
    },
}


def invoice(**fields):
    remark = f"I added up all the lines of the invoice, and they come to {fields['total']}."
    return json.dumps({"remark": remark, "vendor": "Acme", **fields})


REFUSAL = {"role": "assistant", "content": None, "refusal": "Not this one."}
CALLING = {
    "role": "assistant",
    "content": None,
    "reasoning_content": "I need the weather.",
    "tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}],
}
FORMULAS = r"$\frac{\alpha}{\beta} \cdot \gamma \cdot \delta \cdot \epsilon \cdot \zeta$ "
# Its selectors are vanilla and auto.
KINDS = {
    "invoices": {
        "responses": [invoice(total=120, paid=True), invoice(total=102), invoice(total=102), "No."],
        "answer_format": "json",
    },
    "regraded": {
        "responses": ["0.5", "0.5", "3", "3", "I give up.", r"\boxed{\frac{2}{4}}"],
        "correct": [True, False, True, False, True, True],
        "reference": r"\frac{1}{2}",
        "answer_format": "math",
    },
    "messages": {"responses": [CALLING, REFUSAL, REFUSAL], "answer_format": "json"},
    "declined": {"responses": ["Like so.", REFUSAL], "answer_format": "none"},
    "judged": {"responses": ["Half a dozen, not 7", "Hm"], "judge_answers": ["6", ""]},
    "formulas": {"responses": [f"{FORMULAS * 150}\n{STEPS}The answer is 8.\n{STEPS}"] * 2},
    "classes": {
        "responses": [
            "Sydney",
            "<think>Hm.</think>Canberra.",
            "canberra",
            "Sydney or Canberra",
            "!!!!",
        ],
        "answer_format": "none",
    },
}


def evaluated(root, name, rows, selectors, **options):
    source = write_lines(root / f"{name}.jsonl", rows)
    options = {"answer_format": "number", "writer": "m"} | options
    results = lsc_eval.evaluate(source, selectors=selectors, **options)
    return [*results.questions, *results.runs]


def reported(folder, contents):
    """Without the plots, which take most of a report's time."""
    folder.mkdir()
    write_folder(folder, contents)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lsc_eval.reports.plot_style.save", lambda *_: False)
        write_reports(folder)
    return (folder / "questions.html").as_uri()


def with_claims(item):
    """What `--support` would add, at known values."""
    if not isinstance(item, Result) or item.question.id != "prose":
        return item
    claims = (
        Claim("😀 It opened in 1932.", 0, 20, 0.9),
        Claim("It is red.", 21, 31, 0.125, "contradicted"),
    )
    return replace(item, choices=[replace(item.choices[0], claims=claims), *item.choices[1:]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A report on eight runs. Two are of one task, and the last has two seeds."""
    root = tmp_path_factory.mktemp("page")
    votes = [
        {"id": id, "question": f"About {id}", "responses": texts, "scores": scores}
        | {"reference": "2"}
        for id, (texts, scores) in VOTES.items()
    ]
    cases = [{"id": id, "question": f"About {id}"} | case for id, case in CASES.items()]
    kinds = [{"id": id, "question": f"On {id}"} | kind for id, kind in KINDS.items()]
    kinds.append({"id": "again", "question": "On judged", "responses": ["1"]})
    long = [{"question": f"Row {n}", "responses": ["1"]} for n in range(130)]

    def fallen_back():
        """Only usc falls back, and it needs a server."""
        result, info = evaluated(root, "fallen", votes[:1], "vanilla,sc")
        return result, replace(info, counts=info.counts | {"fallback_sc": 1})

    def seeded(seed, responses):
        row = {"id": "q", "question": "Seeded", "responses": responses, "reference": "1"}
        row["cut"] = [seed == 2, False, False]
        result, info = evaluated(root, "seeded", [row], "vanilla,sc")
        return replace(result, run="s", seed=seed), replace(info, run="s", family="s", seed=seed)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LSC_EVAL_STORE", "off")
        ours = {"name": "modex", "label": "unigrams", "similarity": "words"}
        contents = [
            *evaluated(root, "votes", votes, "vanilla,sc,best_of_n"),
            *evaluated(root, "cases", cases, ["vanilla", "modex", ours], writer=NASTY),
            *evaluated(root, "long", long, "vanilla"),
            *evaluated(root, "votes", votes[:2], "vanilla", writer="org/other"),
            *evaluated(root, "clear", CLEAR, "vanilla,best_of_n,sc"),
            *evaluated(root, "kinds", kinds, "vanilla,auto"),
            *fallen_back(),
            *seeded(1, ["1", "2", "2"]),
            *seeded(2, ["The answer is 3. So", "1", "1"]),
        ]
    reported(root / "all", map(with_claims, contents))
    return root / "all"


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium).new_context(offline=True)
        context.set_default_timeout(10_000)
        tab = context.new_page()
        tab.errors, tab.requests = [], set()
        tab.on("pageerror", lambda error: tab.errors.append(error))
        tab.on("console", lambda message: tab.errors.append(message.text))
        tab.on("request", lambda request: tab.requests.add(request.url.rpartition("/")[2]))
        yield tab


@pytest.fixture
def page(tab, folder):
    """No test may cause an error, ask for a second file or run a model's script."""
    tab.errors.clear()
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.goto((folder / "questions.html").as_uri())
    yield tab
    assert not tab.errors and tab.requests == {"questions.html"}
    assert not tab.evaluate("window.hacked")


def follow(page, **address):
    """As if the link were typed into the address bar."""
    page.goto(f"{page.url.partition('#')[0]}#{urlencode(address)}")


def top(page, selector):
    return page.locator(selector).bounding_box()["y"]


def in_window(page, text, selector):
    """Whether an element of a folded text can be seen in its window."""
    box, y = page.locator(text).bounding_box(), top(page, f"{text} {selector}")
    return box["y"] < y < box["y"] + box["height"] < box["y"] + 400


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def listed(page):
    return texts(page, ".row .name")


def table(page, selector):
    rows = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    return page.locator(f"{selector} tr").evaluate_all(rows)


def open_case(page, id):
    follow(page, run="cases", show="all", question=id)


def response(index):
    return f'.response[data-index="{index}"]'


def test_it_opens_with_the_verdict_and_the_ranked_gains_of_the_leaderboard(page, folder):
    follow(page, run="clear")
    summary = json.loads((folder / "summary.json").read_text())
    (verdict,) = (own for own in summary["verdicts"] if own["task"] == "clear")
    assert page.inner_text("#verdict") == verdict["text"] and "is real" in verdict["text"]
    header, *rows = table(page, "#ranking")
    assert [row[0] for row in rows] == ["sc", "best_of_n", "one sample"]
    # Of 40 questions sc is right on 38 and best_of_n on 10, and 76 of 120 responses are.
    assert [row[1].split()[0] for row in rows] == ["95.0", "25.0", "63.3"]
    assert [row[2].split()[0] for row in rows[:2]] == ["+31.7", "-38.3"]
    assert rows[0][3].startswith("yes") and [row[4] for row in rows[:2]] == ["best", "worse"]
    assert top(page, "#verdict") < top(page, "#ranking") < top(page, "#selectors") < 720
    assert texts(page, "#selectors li")[2] == "sc takes the answer that most responses give."
    assert not texts(page, "#warnings p") and page.input_value("#selector") == "sc"


def test_a_run_shows_its_own_warnings_and_all_runs_are_side_by_side(page):
    page.click("text=All runs side by side")
    assert [row[0] for row in table(page, "#all-runs")[1:]] == [
        *("votes, m", f"cases, {NASTY.rpartition('/')[2]}", "long, m", "votes, other"),
        *("clear, m", "kinds, m", "fallen, m", "seeded, m"),
    ]
    page.click("#all-runs >> text=seeded")
    assert page.inner_text("#warnings").startswith("⚠ 17% of the responses were cut")


def test_it_has_a_heading_the_overall_scores_and_a_key(page):
    page.click("#further summary")
    assert page.inner_text("h1") == "What each selector chose"
    assert page.inner_text("#title") == "votes: m"
    header, *rows = table(page, "#scores")
    assert header[:2] == ["Selector", "exact_match"]
    assert [row[0] for row in rows] == ["vanilla", "sc", "best_of_n", "random", "oracle"]
    # Each selector is right on 3 of 5 questions, 8 of 15 responses are, and 4 questions have one.
    assert [row[1].split()[0] for row in rows] == ["60.0", "60.0", "60.0", "53.3", "80.0"]
    assert rows[0][1].split() == ["60.0", "(14.7,", "94.7)"]  # Clopper and Pearson's, for 3 of 5
    assert texts(page, ".row:nth-child(1) .verdict") == ["✗ 1: vanilla", "✓ 2: sc 0.67, best_of_n"]
    colour = "element => getComputedStyle(element).backgroundColor"
    for kind in (".right", ".wrong"):
        key, used = (page.locator(f"{part} {kind}").first for part in ("#key", "#list"))
        assert key.is_visible() and key.evaluate(colour) == used.evaluate(colour)


def test_what_came_with_the_input_is_explained(page):
    assert ["input score" in note for note in texts(page, "#brought p:visible")] == [True]
    open_case(page, "labelled")
    grades, labels = texts(page, "#brought p:visible")
    assert "decide right and wrong" in grades and "no selector sees it" in labels
    assert texts(page, ".response .verdict") == ["✗ wrong (input grade)", "✓ right (input grade)"]
    page.click("#next")
    assert "input label y" in page.inner_text(response(2))
    assert texts(page, ".votes .verdict") == ["? input label x (2×)", "? input label y (1×)"]
    page.click("#back")
    page.select_option("#run", index=2)
    assert page.is_hidden("#brought")


def test_search_reaches_past_the_default_filter(page):
    assert listed(page) == list(VOTES)[1:]
    page.fill("#search", "ABOUT SAME")
    assert listed(page) == ["same"] and page.input_value("#show") == "all"
    page.fill("#search", "")
    assert listed(page) == list(VOTES)[1:] and page.input_value("#show") == "disagree"


def test_search_says_what_a_chosen_filter_and_other_runs_hold(page):
    page.select_option("#show", "differ")
    page.fill("#search", "about")
    assert len(listed(page)) == 3
    assert "The filter hides 2 questions" in page.inner_text("#status")
    assert "also finds 10 questions in cases" in page.inner_text("#status")
    page.click("text=Search all questions")
    assert listed(page) == list(VOTES) and not texts(page, "#status .notice")


def test_two_chosen_selectors_are_compared(page):
    page.select_option("#show", "differ")
    assert listed(page) == ["voting-helps", "voting-hurts", "all-wrong"]
    page.select_option("#second", "best_of_n")
    assert listed(page) == ["voting-helps", "reward-hurts"]
    assert "Only vanilla is right on 1, and only best_of_n on 1" in page.inner_text("#status")
    page.select_option("#first", "sc")
    assert listed(page) == ["voting-hurts", "reward-hurts", "all-wrong"]
    page.select_option("#show", "beats")
    assert listed(page) == ["reward-hurts"]


@pytest.mark.parametrize("id", ["marks", NASTY])
def test_a_question_has_a_link_of_its_own(page, id):
    follow(page, run="cases", show="all")
    page.locator(".row").nth(list(CASES).index(id)).click()
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    assert page.inner_text("#question h2") == f"Question {id}"


def test_a_link_opens_a_question_that_the_filter_hides_or_says_that_it_is_missing(page):
    address = page.url
    page.goto(f"{address}#question=same")
    assert page.inner_text("#question h2") == "Question same"
    assert page.inner_text("#position") == "1 of 5"
    page.goto(f"{address}#question=gone&show=nonsense&first=nobody&rows=x&sort=most:x")
    assert "gone, is not on this page" in page.inner_text("#problem") and len(listed(page)) == 4


def test_back_and_forward_keep_the_controls_in_step_with_the_list(page):
    def state():
        controls = page.locator("select, #search").evaluate_all("all => all.map(one => one.value)")
        return controls, listed(page)

    states = [state()]
    for step in (
        lambda: page.select_option("#show", "differ"),
        lambda: page.select_option("#second", "best_of_n"),
        lambda: page.locator("#search").press_sequentially("help"),
        lambda: page.select_option("#run", index=1),
    ):
        step()
        states.append(state())
    assert len(set(map(str, states))) == 5
    page.goto("about:blank")
    for expected in reversed(states):
        page.go_back()
        assert state() == expected
    page.go_forward()
    page.reload()
    assert state() == states[1]


def test_back_from_a_question_returns_to_its_place_in_a_long_list(page):
    page.select_option("#run", index=2)
    assert len(listed(page)) == 100
    page.click("#more")
    page.locator(".row").nth(110).evaluate("row => row.scrollIntoView({block: 'center'})")
    before = top(page, ".row >> nth=110")
    for go_back in (page.go_back, lambda: page.click("#back")):
        page.locator(".row").nth(110).click()
        assert page.inner_text("#question h2") == "Question 110" and page.evaluate("scrollY") == 0
        go_back()
        assert len(listed(page)) == 130 and page.is_hidden("#more")
        assert top(page, ".row >> nth=110") == pytest.approx(before, abs=1)
    follow(page, run="long", question="99")
    page.click("#next")
    page.click("#back")
    assert page.inner_text(".row:focus .name") == "100" and 0 < top(page, ".row:focus") < 720


def test_the_heat_map_comes_first_and_shows_its_values_its_choice_and_its_text(page, folder):
    open_case(page, "classes")
    line = next(row for row in read_lines(folder / "candidates.jsonl") if row["id"] == "classes")
    matrix = line["similarities"]["modex"]["matrix"]
    assert matrix[0][1] > matrix[0][2] == 0
    shown = [row[1:] for row in table(page, ".map")[1:]]
    assert shown == [[f"{value:.2f}" for value in row] for row in matrix]
    assert top(page, ".map table") < min(top(page, response(0)), 720)
    assert page.inner_text(".compared") == (
        "modex compared the wording of the replies, without any reasoning. It chose response 0."
    )
    open_case(page, "many")
    page.select_option(".map select", "unigrams")
    assert "compared the words of" in page.inner_text(".compared")
    assert texts(page, ".map th.chosen") == ["1", "1"]
    page.locator(".map tr:last-child td").first.hover()
    assert page.inner_text(".map p:last-child") == "Responses 29 and 0: 0.00"
    page.click(".map tr:nth-last-child(3) button")  # of a response that is not yet drawn
    assert 0 < top(page, response(27)) < 720


def test_the_answer_is_marked_where_it_was_read(page):
    open_case(page, "marks")
    marks = [texts(page, f"{response(index)} mark") for index in range(4)]
    assert marks == [["7"], ["1,250.00"], [], ["8"]]
    before = page.locator(f"{response(0)} mark").evaluate("mark => mark.previousSibling.data")
    assert before == "😀😀 7 and 7. The answer is "
    assert texts(page, f"{response(1)} .flag") == ["guessed"]
    assert in_window(page, f"{response(3)} .text", "mark")


def test_maths_is_typeset_and_can_be_read_as_written(page):
    open_case(page, "maths")
    assert texts(page, ".asked msup") == ["x2"]
    assert "It costs $5 or $6." in page.inner_text(".asked")
    assert texts(page, ".reference mfrac") == ["24"]
    assert texts(page, ".response .text menclose > .answer") == ["12"]
    above, below = (part.bounding_box() for part in page.locator(".text .answer mn").all())
    assert above["y"] + above["height"] <= below["y"]
    assert page.inner_text(".response .text").endswith(r"and `$y^2$` $\nosuch$")
    page.check("#source")
    assert texts(page, ".response .text") == CASES["maths"]["responses"]
    assert texts(page, ".response mark") == [r"\frac{1}{2}"] and not texts(page, "#question math")


def test_the_chosen_responses_come_first_and_the_rest_on_request(page):
    open_case(page, "many")
    assert texts(page, ".response .tag")[0] == "vanilla" and len(texts(page, ".response")) == 20
    assert texts(page, f"{response(0)} .flag") == ["cut"]
    page.click("text=Show more responses (10 left)")
    assert sorted(texts(page, ".response b")) == sorted(f"Response {n}" for n in range(30))


def test_very_long_responses_are_drawn_a_few_at_a_time(page):
    drawn = """() => {
        const question = data.questions.find(own => own.id === "many");
        for (const one of question.responses.slice(0, 3)) one.text = "word ".repeat(11000);
        go("#question=many");
        return document.querySelectorAll(".response").length;
    }"""
    assert page.evaluate(drawn) == 2
    page.wait_for_selector("text=Show more responses (10 left)")
    assert len(set(texts(page, ".response b"))) == 20


def test_text_stays_text(page):
    open_case(page, NASTY)
    assert page.title() == f"Question {NASTY} · cases: {NASTY}"
    assert texts(page, f"{response(0)} .text") == [f"{NASTY} The answer is 1"]
    assert f"input label {NASTY}" in page.inner_text(response(0))
    assert "onerror" in page.inner_text(response(1))
    assert not page.locator(".text :is(img, a, script, [href])").count()


def test_a_formula_keeps_only_harmless_markup_whatever_the_converter_wrote(page):
    markup = '<math onclick="x"><mi href="x" style="position:fixed">a</mi><a href="x">b</a></math>'
    rebuilt = page.evaluate("markup => formula(data.maths.push(markup) - 1).outerHTML", markup)
    assert rebuilt == "<math><mi>a</mi><mrow>b</mrow></math>"


def test_a_narrow_window_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 360, "height": 700})
    widths = [page.evaluate("document.documentElement.scrollWidth")]
    for id in ("many", "traces", "record", NASTY):
        open_case(page, id)
        widths.append(page.evaluate("document.documentElement.scrollWidth"))
        page.go_back()
        widths.append(page.evaluate("document.documentElement.scrollWidth"))
    assert set(widths) == {360}


def test_a_folder_of_the_first_release_gives_a_page_with_marks(page, tmp_path, monkeypatch):
    monkeypatch.setattr("lsc_eval.reports.plot_style.save", lambda *_: False)
    old = shutil.copytree(ROOT / "tests/release/add66a4/results", tmp_path / "old")
    lines = read_lines(old / "candidates.jsonl")
    line = next(line for line in reversed(lines) if any(line["answers"]))
    cli("report", old)
    address = (old / "questions.html").as_uri()
    page.goto(f"{address}#run={line['run']}&question={line['id']}&seed={line['seed']}")
    assert page.inner_text("#question h2") == f"Question {line['id']}, seed {line['seed']}"
    marks = [texts(page, f"{response(index)} mark") for index in range(len(line["answers"]))]
    assert "spans" not in line and marks == [[answer] for answer in line["answers"]]
    page.click("#back")
    assert listed(page) and table(page, "#ranking")


def embedded(folder):
    page = (folder / "questions.html").read_text()
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_a_full_page_takes_disagreements_first_and_the_runs_in_turn(page, tmp_path, monkeypatch):
    def rows(name, count, responses):
        return [
            {"id": f"{name}{n}", "question": f"${name}^{n}$ " + "x" * 10_000}
            | {"responses": responses, "reference": "2"}
            for n in range(count)
        ]

    many = rows("same", 2, ["1"]) + rows("a", 5, ["1", "2", "2"])
    large = evaluated(tmp_path, "a", many, "vanilla,sc")
    small = evaluated(tmp_path, "b", rows("b", 1, ["1", "2", "2"]), "vanilla,sc")
    monkeypatch.setattr("lsc_eval.reports.page.content.MAX_CHARACTERS", 45_000)
    monkeypatch.setattr("lsc_eval.reports.page.typesetting.MAX_MATHML", 60)
    page.goto(reported(tmp_path / "both", large + small))
    data = embedded(tmp_path / "both")
    assert [question["id"] for question in data["questions"]] == ["a0", "a1", "a2", "b0"]
    assert len(data["maths"]) == 2 and listed(page) == ["a0", "a1", "a2"]
    assert page.inner_text("#status .notice").startswith("4 more questions did not fit")
    assert "71.4" in page.inner_text("#ranking")  # sc is right on 5 of all 7
    follow(page, question="a4")
    assert "a4, is not on this page" in page.inner_text("#problem")
    assert "did not fit" in page.inner_text("#problem")


def test_questions_are_sorted_by_confidence_and_filtered_by_a_wrong_selector(page):
    page.select_option("#show", "wrong")
    page.select_option("#selector", "best_of_n")
    assert listed(page) == ["reward-hurts", "all-wrong"]
    assert texts(page, "#sort option")[1:] == [
        f"sc's {end} confident first" for end in ("most", "least")
    ]
    page.select_option("#show", "all")
    page.select_option("#sort", "least:sc")
    assert listed(page) == [*list(VOTES)[1:], "same"]
    follow(page, run="clear", show="wrong", selector="sc", sort="most:sc")
    assert listed(page) == ["unanimous", "split"]
    page.locator(".row").first.click()
    page.click("#next")
    assert page.inner_text("#question h2") == "Question split"


def test_a_link_finds_its_question_in_any_run_by_any_of_its_names(page):
    follow(page, question="maths")
    assert page.title().startswith("Question maths · cases")
    for name in ("votes, other", "other", "org/other", "votes: org/other"):
        follow(page, run=name, question="same")
        assert page.title() == "Question same · votes: org/other"
    follow(page, run="votes", question="same")
    page.click(".elsewhere a")
    assert page.title() == "Question same · votes: org/other" and "run=votes%2C+other" in page.url
    follow(page, run="long", question="same")
    assert page.inner_text("#title") == "long: m" and page.inner_text("#problem a") == "votes: m"
    follow(page, run="nobody")
    assert page.inner_text("#problem").startswith("The link's run, nobody, is not on this page.")


def test_search_shows_and_marks_its_match_and_ignores_a_trailing_space(page):
    follow(page, run="cases")
    page.locator("#search").press_sequentially("NEEDLE (x ")
    assert page.input_value("#search") == "NEEDLE (x " and listed(page) == ["many"]
    assert page.inner_text(".excerpt").startswith("Response 29: …")
    assert texts(page, ".excerpt mark") == ["needle\n(x"]
    page.click(".row")
    assert texts(page, ".response b")[0] == "Response 29"
    assert texts(page, ".response .match") == ["needle\n(x"]
    assert in_window(page, f"{response(29)} .text", ".match")


def test_next_stays_under_the_pointer_and_keeps_the_focus(page):
    follow(page, run="cases", show="all", question="marks")
    page.evaluate("scrollTo(0, 300)")
    box, names = page.locator("#next").bounding_box(), list(CASES)
    assert page.evaluate("scrollY") == 300
    for id in [*names[names.index("marks") + 1 :], names[-1]]:  # once more, at the last
        page.mouse.click(box["x"] + 2, box["y"] + 2)
        assert page.title().startswith(f"Question {id} ·")
    assert page.evaluate("document.activeElement.id") == "next"
    page.focus("#previous")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert page.title().startswith(f"Question {names[-3]} ·")


def test_a_response_without_an_answer_says_why_and_how_answers_are_read(page):
    open_case(page, "failures")
    assert page.inner_text(".reading") == (
        r"Answers are read by the pattern <b>(\d+), in the format number."
    )
    assert [page.inner_text(f"{response(n)} .cause").strip() for n in range(1, 4)] == [
        "No answer: it was cut at the token limit.",
        f"No answer: the request failed. {NASTY}",
        "No answer: the pattern does not match its reply.",
    ]
    assert [texts(page, f"{response(n)} .flag") for n in range(3)] == [[], ["cut"], ["failed"]]
    assert texts(page, ".votes .verdict")[:3] == [
        "✓ 4 (1×)",
        "✗ no answer: it was cut at the token limit (1×)",
        "? no answer: the request failed (1×)",  # it is never scored
    ]


def test_a_group_of_graded_responses_shows_their_grades(page):
    open_case(page, "graded")
    assert texts(page, ".votes > span") == ["2 (3×): ✓ 2 right ✗ 1 wrong", "✗ 3 (1×)"]


def test_code_is_shown_as_written_with_its_grades(page):
    open_case(page, "code")
    text = page.locator(f"{response(0)} .text")
    assert text.text_content() == PROGRAM and "monospace" in text.evaluate(FONT)
    assert text.evaluate("text => text.scrollTop") == 0 and not texts(page, "#question math")
    assert texts(page, ".votes .verdict") == ["✓ 1 right", "✗ 1 wrong"]


def test_a_trace_shows_its_parts_apart_and_opens_at_its_end(page):
    open_case(page, "traces")
    assert texts(page, f"{response(0)} .label") == [
        *("Reasoning", "Tool call: python", "Tool output: python", "Reasoning", "Reply")
    ]
    assert texts(page, f"{response(0)} .call > :last-child") == ["print('$x^2$')"]
    assert texts(page, f"{response(0)} .reply .answer") == ["4"]
    assert in_window(page, f"{response(0)} .working", ".output")
    assert in_window(page, f"{response(1)} .text", "math")
    assert not re.search(r"<\||think>", page.inner_text("#question"))
    page.check("#source")
    assert "".join(texts(page, f"{response(0)} .text")) == TRACE


def test_a_trace_unfolds_and_folds_again_around_the_readers_place(page):
    open_case(page, "traces")
    fold, last = page.locator(f"{response(1)} .fold"), f"{response(1)} math"
    fold.scroll_into_view_if_needed()
    before = top(page, last)
    fold.click()
    assert page.locator(f"{response(1)} .text").bounding_box()["height"] > 4000
    assert top(page, last) == pytest.approx(before, abs=1)
    page.evaluate("scrollBy(0, -2000)")
    box = fold.bounding_box()
    assert fold.inner_text() == "Fold the text" and 0 < box["y"] < 720
    page.mouse.click(box["x"] + 2, box["y"] + 2)
    assert top(page, last) == pytest.approx(before + 2000, abs=1)
    assert fold.bounding_box()["y"] == pytest.approx(box["y"], abs=10)
    assert page.locator(f"{response(1)} .text").bounding_box()["height"] < 400


def test_doubtful_sentences_and_fields_are_marked(page):
    follow(page, run="cases", show="doubtful", selector="vanilla")
    assert listed(page) == ["prose", "record"]
    assert texts(page, ".row .flag") == [
        "vanilla: 1 contradicted sentence",
        "vanilla: 1 doubtful field",
    ]
    page.locator(".row").first.click()
    assert texts(page, ".response .doubt") == ["It is red."]
    assert page.get_attribute(".response .doubt", "data-support") == "contradicted"
    page.click("#next")
    assert table(page, f"{response(0)} .fields:not(.differences)")[1:] == [
        ["/0/arguments/city", '"Rome"', "33%"],
        ["/0/name", '"weather"', "100%"],
    ]
    assert texts(page, f"{response(0)} .doubt td")[0] == "/0/arguments/city"
    assert texts(page, f"{response(0)} .label") == ["Reply", "Tool call"]
    assert texts(page, ".votes .verdict")[0] == '? weather(city="Oslo") (2×)'


def test_the_curves_and_the_calibration_are_drawn_from_the_runs_figures(page):
    follow(page, run="clear")
    page.click("#curves summary")
    rows = {name: scores for name, *scores in table(page, "#curves")}
    # 76 of 120 responses are right, 38 of 40 questions have a right one, and 10 reward it most.
    assert rows["Samples"] == ["1", "2", "3"] and rows["one sample"] == ["63.3"] * 3
    ends = [rows[name][::2] for name in ("sc", "best_of_n", "best possible")]
    assert ends == [["63.3", "95.0"], ["63.3", "25.0"], ["63.3", "95.0"]]
    assert texts(page, "#curves .legend > span") == [
        "sc",
        "best_of_n",
        "one sample",
        "best possible",
    ]
    dot = '#curves circle:has(title:text-is("%s with 3 samples"))'
    heights = [top(page, dot % own) for own in ("sc: 95.0", "one sample: 63.3", "best_of_n: 25.0")]
    assert (heights[1] - heights[0]) / (heights[2] - heights[0]) == pytest.approx(31.67 / 70, 0.01)
    assert texts(page, "#calibration circle") == [
        "Confidence 33%: 0% right, of 1 choice",
        "Confidence 67%: 100% right, of 38 choices",
        "Confidence 100%: 0% right, of 1 choice",
    ]
    assert "ECE 0.350" in page.inner_text("#calibration")  # (1/3 + 38/3 + 1) / 40
    page.select_option("#run", index=2)
    assert page.is_hidden("#curves") and page.is_hidden("#calibration")


def test_notes_are_shown_and_responses_without_an_answer_are_counted_and_listed(page):
    follow(page, run="kinds")
    assert "the ids 'judged' and 'again' have the same question" in page.inner_text("#notes")
    assert page.inner_text(".unanswered") == "5 of 25 responses have no answer. List them"
    page.click(".unanswered a")
    assert listed(page) == ["invoices", "regraded", "messages", "judged"]
    assert "no answer: the model refused (2×); " in page.inner_text(".unanswered")
    assert texts(page, ".row:last-child .flag") == ["the judge found none (1×)"]
    page.locator(".row").first.click()
    assert texts(page, ".response .picks b")[0] == "Response 3"


def test_a_selector_that_mostly_fell_back_is_marked_beside_its_results(page):
    follow(page, run="fallen")
    caveat = "⚠ fell back to the first response on 100% of the questions"
    assert texts(page, "#selectors .flag") == [caveat] and "⚠" in page.inner_text("#ranking")
    for place in ("#curves .legend", ".row .verdict"):
        assert "sc ⚠" in page.inner_text(place)
    page.click(".row")
    assert table(page, ".choices")[2][0].split("\n") == ["sc", caveat]
    assert texts(page, ".response .tag") == ["vanilla", "sc ⚠ 1.00"]


def test_an_input_grade_that_contradicts_the_reference_is_flagged(page):
    follow(page, run="kinds")
    page.click(".disputed a")
    assert listed(page) == ["regraded"] and texts(page, ".row .flag") == [
        "graded wrong, but its answer matches (1×)",
        "graded right, but its answer differs (1×)",
    ]
    page.click(".row")
    flagged = '.response:has(.flag:text-is("contradicts the reference")) .picks b'
    assert texts(page, flagged) == ["Response 1", "Response 2"]


def test_records_that_differ_show_the_fields_that_differ(page):
    follow(page, run="kinds")
    assert [words[:30] for words in texts(page, ".row:first-child .verdict")] == [
        "? /total: 120, /paid: true, /r",
        "? /total: 102, /paid: absent, ",
    ]
    page.locator(".row").first.click()
    header, *rows = table(page, f"{response(0)} .differences")
    assert header == ["Field", "Here", "Response 1"] and rows[2][0] == "/remark"
    assert rows[:2] == [["/total", "120", "102"], ["/paid", "true", "absent"]] and len(rows) == 3
    assert page.locator(".differences").count() == 1


def test_messages_refusals_and_a_judges_reading_are_shown(page):
    follow(page, run="kinds", show="all", question="messages")
    assert texts(page, f"{response(0)} .label") == ["Reasoning", "Tool call"]
    assert texts(page, ".choices .verdict") == ['? weather(city="Oslo")', "? refusal"]
    page.click("#next")
    assert texts(page, f"{response(1)} :is(.flag, .text)") == ["refused", "Not this one."]
    page.click("#next")
    assert "answer 6" in page.inner_text(response(0))
    assert texts(page, f"{response(0)} .flag") == ["judged"]


def test_a_long_text_leads_to_its_start_and_keeps_its_answer_in_view_as_written(page):
    follow(page, run="kinds", question="formulas")
    text, answer = f"{response(0)} .text", f"{response(0)} .answer"
    for _ in ("folded", "whole"):
        page.click(f"{response(0)} .start")
        assert 40 < top(page, f"{text} math >> nth=0") < 720
        assert page.locator(text).evaluate("text => text.scrollTop") == 0
        page.click(f"{response(0)} .end")
        before = top(page, answer)
        assert 40 < before < 720
        for _ in ("as written", "typeset"):
            page.click("#source")
            assert top(page, answer) == pytest.approx(before, abs=1.5)
        page.click(f"{response(0)} .fold")


def test_the_classes_of_prose_are_shown(page):
    follow(page, run="kinds", question="classes")
    assert texts(page, ".votes .verdict") == [
        "? group 1: Canberra. (2×)",
        "? group 0: Sydney (1×)",
        "? group 3: Sydney or Canberra (1×)",
        "? in no group (1×)",
    ]
    assert "group 1, with 1 other" in page.inner_text(response(2))
    assert "group" not in page.inner_text(response(4))


def test_latex_outside_formulas_is_legible(page):
    open_case(page, "latex")
    assert page.inner_text(".asked").split("\n") == [
        "A number is odd if",
        "    1. it is 10,001, or",
        "    2. near it.",
        "Which is?",
    ]
    assert texts(page, ".asked em") == ["odd"] and texts(page, ".asked b") == ["near it"]
    assert page.inner_text(".reference") == "Reference: 10,001"
    assert page.locator(".response mtext em").bounding_box()["width"] > 10
    page.check("#source")
    assert texts(page, ".asked") == [CASES["latex"]["question"]]


def test_each_seed_has_its_own_entry(page):
    follow(page, run="seeded")
    assert listed(page) == ["q, seed 1", "q, seed 2"] and "2 seeds" in page.inner_text("#facts")
    follow(page, question="q", seed=2)
    assert texts(page, ".votes .verdict") == ["✓ 1 (2×)", "✗ 3 (1×)"]
    page.click(".elsewhere a")
    assert page.inner_text("#question h2") == "Question q, seed 1"
    assert texts(page, ".votes .verdict") == ["✗ 2 (2×)", "✓ 1 (1×)"]
