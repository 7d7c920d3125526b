"""A value is read whole, and in the light of its question. All cases are model-written."""

import json
from pathlib import Path

import pytest
from support import cli, read_lines

import lsc_eval
from lsc_eval.answers import classify, extract, grade, reference_answer
from lsc_eval.core.values import Candidate, Question


def read(response, kind="number", text="How many are there?", cut=False, **asked):
    return extract(Candidate(response, cut=cut), Question("0", text, kind, **asked))


def is_right(response, reference, kind, text="How many are there?", tolerance=None):
    gold = reference_answer(reference, Question("0", text, kind))
    assert gold is not None
    return grade(read(response, kind, text), [gold], kind, tolerance).correct


def selected(tmp_path, rows, *flags):
    tmp_path.mkdir(exist_ok=True)
    source = tmp_path / "rows.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    cli("select", source, "--selectors", "sc", "--output", tmp_path / "out", *flags)
    return [row["correct"] for row in read_lines(tmp_path / "out/selections.jsonl")]


def test_the_table_of_cases(tmp_path):
    cases = read_lines(Path(__file__).with_name("whole_answers.jsonl"))
    verdicts = dict(zip((case["id"] for case in cases), selected(tmp_path, cases), strict=True))
    assert verdicts == {case["id"]: case["expect"]["correct"] for case in cases}


FORMULAS = [
    *("2 ⋅ 5", "2∠5", "2‰", "5 − 2ⅈ", "aₙ + 2"),
    *(
        "2ⁿ",
        "2^n",
        "2^{n+1}",
        r"$2 \ln(5)$",
        "2 ln 5",
        "2 log(5)",
        "2sin(5)",
        "2x",
        "2x + 5",
        "2 x",
    ),
    *("2e^5", "2 e^{5t}", "2π", r"2\pi", "2 pi", "2θ", "2i", "2 + 5i", "2(x+5)", "2/x", "2/(5n)"),
    *("2:5", "2 ± 5", "2 to the power of 5", "2 squared", "2 thirds", "2/5/2020", "2xy", "2 - n"),
    *("2 hours and 5 minutes", "2 ft 5 in", "√2", "5√2", "e^2", "n/2", "x + 2", "log_2 5", "2n"),
    *(r"\frac{2}{n}", r"\frac{\pi}{2}", "(2 + 5)/x", "2^{2^5}", "2-5", "sin(2)", "2·5ⁿ", "2n²"),
]


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize("frame", ["The answer is %s.", "So it comes to %s."])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_piece_of_a_formula_is_not_its_value(formula, frame, kind):
    assert read(frame % formula, kind) not in ("2", "5", "32", "0.4")


@pytest.mark.parametrize(
    "stated", ["2 and 5", "2, 5", "2 or 5", "2 to 5", "2%-5%", "2 to 5 days", "2,5,7"]
)
def test_several_numbers_are_not_the_first(stated):
    assert read(f"The answer is {stated}.") == stated


@pytest.mark.parametrize("frame", ["The answer is %s.", "So it comes to %s."])
@pytest.mark.parametrize(
    ("stated", "value"),
    [
        *(("2 and 1/4 miles", "2.25"), ("3 and a half hours", "3.5"), ("2 dozen eggs", "24")),
        *(("-A$12", "-12"), ("−HK$7.50", "-7.5"), ("-USD 9", "-9"), ("$-4", "-4"), ("CA$8", "8")),
        *(("12K users", "12000"), ("2.5M", "2500000"), ("$3m", "3000000"), ("€2bn", "2000000000")),
        *(
            ("3m", "3"),
            ("-€ 45", "-45"),
            ("3 and three quarters", "3.75"),
            ("9 kg of CO₂", "9"),
            ("5kg", "5"),
            ("7 N", "7"),
            ("9 m/s²", "9"),
            ("4 cm^2", "4"),
            ("6 ft²", "6"),
        ),
        *(("6.02 × 10²³", "602" + "0" * 21), ("2³", "8"), ("2**3", "8"), ("$5/day", "5")),
        *(
            ("**4** 20-litre cans", "4"),
            ("4 20-litre cans", "4"),
            ("$7 a day", "7"),
            ("8 sec", "8"),
        ),
        *(
            ("18 - a lot", "18"),
            ("40%", "40"),
            ("12 T-shirts", "12"),
            ("5 p.m.", "5"),
            ("3 Ω", "3"),
        ),
        *((r"$9.8 \text{ m/s}^2$", "9.8"), ("3 μm", "3"), ("5 x-rays", "5"), ("4 log cabins", "4")),
        *(("2 kg·m²", "2"), ("7 J/(kg K)", "7"), ("30°", "30"), ("20 °C", "20"), ("6 A's", "6")),
    ],
)
def test_a_whole_number(stated, value, frame):
    assert read(frame % stated) == value


@pytest.mark.parametrize(
    ("question", "response", "value"),
    [
        ("How many staff had it in 2019?", "It had 85 staff in 2019.", "85"),
        ("How many staff has it?", "It had 85 staff as of March 31, 2019.", "85"),
        ("What was Q3 profit?", "Profit was $40 in Q3. See Note 7 of the 10-K.", "40"),
        ("What was FY2020 profit?", "I have no figures for FY2020.", None),
        ("In which year did it open?", "It opened with 30 staff in 1998.", "1998"),
        ("When did the 2 firms merge?", "The 2 firms merged in 2004.", "2004"),
        ("What do 7 pens cost?", "She pays $21 to get 7 pens.", "21"),
        ("How far does he go in three hours?", "He goes 12 km when he walks 3 hours.", "12"),
        ("What do 1,200 pens cost?", "It costs $60 to buy 1200 pens.", "60"),
        ("Ann has 10 pears and eats 5. How many are left?", "Of her 10 pears, 5 are left.", "5"),
        ("Ann has 5 bags of 8. She eats 35. What is left?", "Of the 40 in all, she has 5.", "5"),
        ("What is his profit?", "He sells 30 cakes for a profit of $60.", "60"),
        ("How far does he go from 1:00 to 3:00?", "He goes 9 km from 1:00 to 3:00.", "9"),
        ("What is the margin?", "The margin is 0.25 (50 / 200).", "0.25"),
        ("What is the margin?", "It is 0.25. This is calculated from 50 and 200.", "0.25"),
        ("What were sales?", "Sales came to $90, up from $70.", "90"),
        ("How long did it take?", "The answer is two and a half hours.", "2.5"),
        ("How many came?", "The answer is half a million.", "500000"),
        ("How many steps did he take?", "He took 2000 steps.", "2000"),
        ("How many odd functions are there?", "There are two odd functions here.", "2"),
        ("What were sales, in billions?", "The answer is $2,340 million.", "2.34"),
        ("What were sales (in $ thousands)?", "Sales were $1.2M.", "1200"),
        ("How many million people live there?", "About 8.4 million people do.", "8.4"),
        ("What were sales, in millions of euros?", "The answer is 75.", "75"),
        ("What were sales, in millions?", "The answer is two billion.", "2000"),
        ("What were sales, to the nearest million?", "The answer is 3 million.", "3000000"),
        ("What is the payout ratio?", "The ratio is 45%.", "0.45"),
        ("What is the payout ratio, in percent?", "The ratio is 45%.", "45"),
        ("What is the turnover ratio?", "The answer is 3.5x.", "3.5"),
        ("What is the temperature?", "The answer is 300K.", "300"),
    ],
)
def test_the_question_counts(question, response, value):
    assert read(response, text=question) == value


@pytest.mark.parametrize(
    ("question", "response", "reference"),
    [
        ("How many shops had it in FY2021?", "It had 412 shops at the end of FY2021.", "412"),
        ("What does he save on 18 roses?", "He saves 6 dollars by buying 18 roses.", "6"),
        ("What were sales, in millions?", "The answer is $2,340 million.", "2340"),
        ("How many did she watch?", "She watched **3** 30-minute episodes.", "3"),
        ("How many cups are needed?", "The answer is 3 and 3/4 cups.", "3.75"),
        ("What is the change?", "The answer is -US$45.", "-45"),
        ("How many users are there?", "The answer is 1.5k.", "1500"),
        ("How many subsets are there?", "The answer is 2ⁿ⁺¹.", "2^{n+1}"),
    ],
)
def test_the_same_holds_for_expressions(question, response, reference):
    assert is_right(response, reference, "math", question)


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("No, there are fewer.", "B"),
        ("The answer is yes, since 4 > 3.", "A"),
        ("Going by the picture, no. There are 3.", "B"),
        ("There are more pears than plums in the bowl.", "A"),
        ("There are not more pears than plums.", "B"),
        ("There are fewer pears than plums.", None),
        ("I cannot tell whether there are more pears than plums.", None),
        ("Answer: A is wrong, so B.", "B"),
        ("Answer: A is not right.", None),
    ],
)
def test_yes_and_no_as_options(response, letter):
    asked = "Are there more pears than plums?"
    assert read(response, "choice", asked, choices=("Yes", "No")) == letter


@pytest.mark.parametrize(
    "response",
    [
        *("Answer: A and B are too small, so C.", "Answer: Mars is too small, so Jupiter."),
        *("The answer is not A, so it is C.", "Jupiter, because it is huge."),
        *("The largest planet is Jupiter. Mars is small.", "The answer is (C), so not A."),
    ],
)
def test_the_option_that_a_response_arrives_at(response):
    planets = ("Mars", "Venus", "Jupiter")
    assert read(response, "choice", "Which planet is the largest?", choices=planets) == "C"


@pytest.mark.parametrize(
    "title",
    ["Chanel No. 5", "Kill Bill Vol. 2", "Roe v. Wade", "Mrs. Dalloway", "Tiffany & Co. in Rome"],
)
def test_an_abbreviation_ends_no_answer(title):
    assert read(f"The answer is {title}. It is famous.", "text") == title


@pytest.mark.parametrize("after", ["\n\nLet me", "\nLet me", " Let me", "\n\n"])
def test_a_complete_mark_in_a_cut_response(after):
    assert read(f"The answer is 90.{after}", cut=True) == "90"
    assert read(f"The answer is B.{after}", "choice", cut=True) == "B"


@pytest.mark.parametrize(
    ("stated", "votes"),
    [
        (["3 m", "3 km", "3 metres", "3"], {"3 m": 3, "3 km": 1}),
        (["3 m", "3 metres", "3", "4 km"], {"3": 3, "4": 1}),
        (["60 mph", "60 miles per hour", "60 km/h"], {"60 mph": 2, "60 km/h": 1}),
        (["$5", "5 dollars", "5 cents", "€5"], {"5 $": 2, "5 cents": 1, "5 €": 1}),
        (["2 hours a day", "2 hours per day", "2 hrs", "2 apples"], {"2": 4}),
        (["**2** kg", r"$2\text{ kg}$", "2 g"], {"2 kg": 2, "2 g": 1}),
        (["4 cm²", "4 square centimeters", "4 cm"], {"4 cm^{2}": 2, "4 cm": 1}),
        (["two hours", "2 hours", "two days"], {"2 hours": 2, "2 days": 1}),
    ],
)
def test_units_tell_numbers_apart_in_a_vote(stated, votes):
    responses = [f"The answer is {one}." for one in stated]
    assert lsc_eval.select(responses, "sc", "number").votes == votes


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize(
    "stated",
    [
        ["60 miles per hour", "60 mph", "60 miles"],
        ["5 km per hour", "5 km/h", "5 km"],
        ["9.8 m/s^2", "9.8 m/s²", "9.8 m"],
    ],
)
def test_a_rate_is_not_its_first_unit(stated, kind):
    choice = lsc_eval.select([f"The answer is {one}." for one in stated], "sc", kind)
    assert (choice.index, list(choice.votes.values())) == (0, [2, 1])


def test_a_reference_s_unit_may_be_left_out_but_not_changed(tmp_path):
    rows = [
        {"question": "How far?", "responses": [f"It is {stated}."], "reference": "3 m"}
        for stated in ("3", "3 metres", "3 km")
    ]
    assert selected(tmp_path, rows, "--answer-format", "number") == [True, True, False]


def test_dates_and_times_are_not_calculated():
    answers = ["2024-01-05", "2024-02-04", "2018", "10:30", "1:3", "2:6", "1/2/2000", "2/4/2000"]
    assert classify(answers, "math").of == (0, 1, 2, 3, 4, 4, 6, 7)
    assert is_right("The answer is 9:05.", "09:05", "math")
    assert is_right("The answer is 1:12.", r"\frac{1}{12}", "math")
    assert not is_right("The answer is 9:05 pm.", "9:05 am", "math")


@pytest.mark.parametrize(
    ("kind", "stated", "reference", "expected"),
    [
        *(("number", "102", "100", True), ("number", "102.1", "100", False)),
        *(("number", "-98 m", "-100", True), ("number", "100", "-100", False)),
        *(("number", "0.001", "0", False), ("number", "1/3", "0.33", True)),
        *(("number", r"3 \ln(5)", "4.83", True), ("number", "less than 100", "100", False)),
        *(("math", r"\sqrt{2}", "1.41", True), ("math", "[1.01, 5]", "[1, 5]", True)),
        *(("math", "[1.1, 5]", "[1, 5]", False), ("math", "[1.01, 5)", "[1, 5]", False)),
        *(("math", "(1, 5)", "[1, 5]", False), ("math", "101 cm", "100 m", False)),
        *(("math", "2024-01-06", "2024-01-05", False), ("text", "1,010", "1000", True)),
    ],
)
def test_a_tolerance_is_a_share_of_the_reference(kind, stated, reference, expected):
    response = f"The answer is {stated}."
    assert not is_right(response, reference, kind)
    assert is_right(response, reference, kind, tolerance=0.02) == expected


def test_unrounded_answers_are_wrong_with_a_warning_until_a_tolerance_is_given(tmp_path):
    rows = [
        {"question": "What?", "responses": [f"#### {stated}"], "reference": reference}
        for stated, reference in (("0.5941", "0.59"), ("1615.9", "$1616.00"), ("7", "9"))
    ]
    exact = selected(tmp_path / "a", rows, "--answer-format", "number")
    near = selected(tmp_path / "b", rows, "--answer-format", "number", "--tolerance", "0.02")
    assert (exact, near) == ([False] * 3, [True, True, False])
    warned = [(tmp_path / run / "out/leaderboard.md").read_text() for run in "ab"]
    assert ["before rounding" in text for text in warned] == [True, False]


def test_the_library_takes_a_tolerance():
    rows = [{"question": "?", "responses": [f"#### {n}"], "reference": "100"} for n in (101, 103)]
    results = lsc_eval.evaluate(rows, selectors="sc", answer_format="number", tolerance=0.02)
    assert {row.value for row in results.summary if row.metric == "exact_match"} == {0.5}


def test_korean_options_count_from_one():
    choice = lsc_eval.select(["정답은 0번", "정답은 1번"], "sc", "choice")
    assert choice.answers == [None, "A"]
