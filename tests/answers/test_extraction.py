import random
import threading
from pathlib import Path

import pytest
from babel.numbers import format_decimal
from support import DATA, cli, needs_data, read_lines

import lsc_eval
from lsc_eval.answers import classify, extract, reference_answer
from lsc_eval.answers.code import program
from lsc_eval.answers.markers import unwrap_boxes
from lsc_eval.answers.thinking import stop_position
from lsc_eval.core.values import Candidate, Question
from lsc_eval.inputs.option_groups import MGSM_LANGUAGES


def answer(text, kind="number", language="en", cut=False, **question):
    return extract(Candidate(text, cut=cut), Question("0", "", kind, language, **question))


def test_the_table_of_cases(tmp_path):
    cases = Path(__file__).with_name("cases.jsonl")
    cli("select", cases, "--selectors", "sc", "--output", tmp_path)
    for case, row in zip(read_lines(cases), read_lines(tmp_path / "selections.jsonl"), strict=True):
        assert {name: row[name] for name in case["expect"]} == pytest.approx(
            case["expect"], abs=1e-4
        ), case["id"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\boxed{\$1{,}250.50}", "1250.5"),
        (r"\boxed{1,\!000}", "1000"),
        (r"\boxed{\frac{3}{4}}", "0.75"),
        (r"\boxed{2\frac{1}{2}}", "2.5"),
        (r"\boxed{\frac{1}{3}}", "1/3"),
        (r"\boxed{12 \text{ cm}^2}", "12"),
        ("The answer is 5 + 3 = 8 apples, for 2 days.", "8"),
        ("The answer is -$3.", "-3"),
        ("The answer is −7", "-7"),
        ("It takes 5-3 days", "5-3"),
        ("**Answer:** 100", "100"),
        ("The answer is:\n\n$$\n42\n$$\nDone in 3 steps.", "42"),
        ("The answer is five.", "5"),
        (r"\boxed{14}. I hope the answer is useful.", "14"),
        ("#### 1. Add them\nShe has 9 pens.", "9"),
        ("#### Step 2\nShe has 9 pens.", "9"),
        ("Step-by-Step Answer: He has 5 and gets 6, so 11", "11"),
        ("The sizes are 1,2,3", "3"),
        ("He ran 3 100 metre races", "100"),
        ("It costs .50", "0.5"),
        ("1,20,000 rupees", "120000"),
        ("The answer is -0.00", "0"),
        ("The answer is 1/0", None),
        ("9" * 100_000, None),
        ("opened by the template, 3?</think>It is 4", "4"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_numbers(text, expected):
    assert answer(text) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Die Antwort ist 1.250,75 Euro.", "1250.75"),
        ("de", "Die Antwort ist 1,250.75.", "1250.75"),
        ("de", "Die Antwort ist 2.5.", "2.5"),
        ("de", "Die Antwort ist 0.125.", "0.125"),
        ("de", "Die Antwort ist 1,250,000.", "1250000"),
        ("es", "La respuesta es 70.000 dólares en 2 años.", "70000"),
        ("ru", "Ответ — 57 500 за 2 года.", "57500"),
        ("ja", "答えは１２０です。3日後。", "120"),
        ("zh", "答案是7万美元。", "70000"),
        ("th", "คำตอบคือ ๑๒", "12"),
        ("te", "సమాధానం ౧౨.", "12"),
        ("sw", "Jibu ni 1,250.", "1250"),
    ],
)
def test_other_languages(language, text, expected):
    assert answer(text, language=language) == expected


@pytest.mark.parametrize("language", MGSM_LANGUAGES)
def test_reads_what_babel_writes(language):
    rng = random.Random(language)
    for _ in range(100):
        plain = str(rng.randint(-(10**7), 10**7) // 10 ** rng.randint(0, 6)) + rng.choice(
            ["", ".5", ".25", ".125"]
        )
        assert answer(f"#### {format_decimal(plain, locale=language)}", language=language) == plain


@needs_data
@pytest.mark.parametrize("language", MGSM_LANGUAGES)
def test_mgsm_exemplars_give_their_own_number(language):
    rows = read_lines(DATA / "mgsm" / language / "train.jsonl")
    assert [answer(r["answer"], language=language) for r in rows] == [
        str(r["answer_number"]) for r in rows
    ]


def test_a_cut_response_needs_a_whole_marked_answer():
    cut = [
        "She has 8 and",
        "The answer is 12",
        "The answer is 12.",
        r"\boxed{12",
        "The answer is 12. Also",
        r"\boxed{3} or",
    ]
    assert [answer(text, cut=True) for text in cut] == [None, None, None, None, "12", "3"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The answer is a dog.", "B"),
        ("The answer is A bird, I think.", None),
        ("The answer is A because cats purr.", "A"),
        ("The answer is option C.", "C"),
        (r"\boxed{(b)}", "B"),
        (r"\boxed{C. fish}", "C"),
        (r"\boxed{A or B}", None),
        (r"\boxed{E}", None),
        ("B. a dog", "B"),
        ("I think so.", None),
    ],
)
def test_choices(text, expected):
    assert answer(text, "choice", choices=("a cat", "a dog", "fish")) == expected


def test_text_and_patterns():
    assert answer("The answer is John F. Kennedy. He was young.", "text") == "John F. Kennedy"
    assert answer("1/2/2000, then 3/4/2001.", "none", answer_pattern=r"\d/\d/\d{4}") == "3/4/2001"
    assert answer("total=1,200; total=1,300", answer_pattern=r"total=([\d,]+)") == "1300"
    assert classify(["Zürich!", "the zürich", "Bern", None], "text").of == (0, 0, 2, None)
    assert reference_answer("1.250", Question("0", "", "number", "de")) == "1.25"
    assert unwrap_boxes(r"a \boxed{\frac{1}{2}} b \boxed{3}") == r"a \frac{1}{2} b 3"


def test_stop_strings_wait_for_the_end_of_thinking():
    assert stop_position("<think>a\n\nb", ("\n\n",)) is None
    assert stop_position("<think>\n\n</think>\n\nab\n\nc", ("\n\n",)) == 21


def test_no_expression_hangs_the_vote_even_off_the_main_thread():
    responses = [r"\boxed{9^{9^{9^{9}}}}", r"\boxed{\frac12}", r"\boxed{0.5}", r"\boxed{x}"]
    found = []
    thread = threading.Thread(target=lambda: found.append(lsc_eval.select(responses, "sc", "math")))
    thread.start()
    thread.join()
    assert (found[0].index, found[0].confidence) == (1, 0.5)


@pytest.mark.parametrize("kind", ["number", "math", "choice", "text"])
def test_a_megabyte_of_markers_has_no_answer(kind):
    assert answer("\\boxed{" * 150_000, kind) is None


def test_programs_keep_decorators_and_lose_trial_calls():
    body = "import functools\nLIMIT = 3\n@functools.cache\ndef f(x):\n    print(x)\n"
    assert (
        program(f"Sure:\n```python\n{body}y = f(1)\nz = y + 1\nassert z\n```\n```\n1\n```", "f")
        == body
    )
    assert program(f"Here it is.\n{body}\nThis function prints x.", "f") == body
    assert program(f"{body}import doctest\ndoctest.testmod()\n", "f") == f"{body}import doctest\n"


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize("text", ["So 2.5", "It is 2.5.", "First 7. That leaves 2.5 cakes."])
def test_an_unmarked_result_with_one_decimal_place(text, kind):
    assert answer(text, kind) == "2.5"
