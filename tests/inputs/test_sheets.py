"""Sheets as people keep them: wide, as workbooks, written by pandas, and with more than rows."""

from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from support import cli, read_lines

import lsc_eval
from lsc_eval import InputError
from lsc_eval.inputs import tables
from lsc_eval.inputs.generations import Generations
from lsc_eval.inputs.items import load_items
from lsc_eval.inputs.options import checked_options


def saved(folder, content):
    (folder / "a.csv").write_text(content)
    return folder / "a.csv"


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def read(source, **options):
    given = checked_options(**options)
    generations = Generations(source, given.columns, given.answers)
    return [found for _, _, found in generations], " ".join(generations.notes)


def texts(sets):
    return [[candidate.text for candidate in found.candidates] for found in sets]


@pytest.mark.parametrize(
    ("header", "flag"),
    [
        ("Response 1,Response 2,Response 3", None),
        ("response,response_2,response_3", None),
        ("response,response.1,response.2", None),
        ("response0,response9,response10", None),
        ("Response #01,Response #02,Response #03", None),
        ("Response A,Response B,Response C", None),
        ("Output 1,Output 2,Output 3", "output"),
        ("z,Y,x", ["z", "y", "x"]),
    ],
)
def test_a_wide_sheet(tmp_path, header, flag):
    source = saved(tmp_path, f"Week 3\nQuestion,{header}\nq,1,2,3\nr,4,,6\n")
    sets, notes = read(source, response_column=flag)
    assert (texts(sets), notes) == ([["1", "2", "3"], ["4", "", "6"]], "")


def test_a_wide_sheet_goes_by_number_with_grades_and_short_rows(tmp_path):
    header = "question,Response 10,Response 2,Correct 2,Correct 10,Response 2 score,score_10"
    sets, notes = read(saved(tmp_path, f"{header}\nq,b,a,1.0,0.0,5,7\nr,,c,0,,1,"))
    assert texts(sets) == [["a", "b"], ["c"]] and "line 3: the row ends in empty cells" in notes
    assert [found.reference.labels for found in sets] == [(True, False), (False,)]
    assert [candidate.reward for candidate in sets[0].candidates] == [5, 7]


def test_the_flag_repeats_and_one_name_is_the_option_that_it_was(tmp_path):
    source = saved(tmp_path, "question,a,b,c,reference\nq,1,2,2,2")
    flags = [part for name in "abc" for part in ("--response-column", name)]
    flags += ["--selectors", "sc", "--answer-format", "number", "--no-curves"]
    cli("select", source, *flags, "--output", tmp_path / "out")
    [line] = read_lines(tmp_path / "out" / "selections.jsonl")
    assert (line["index"], line["correct"]) == (1, True)
    one, listed = (
        lsc_eval.evaluate(source, selectors="ucs", response_column=c) for c in ("a", ["a"])
    )
    assert one.runs[0].run == listed.runs[0].run
    with pytest.raises(InputError, match="line 2: no column 'd'"):
        read(source, response_column=["a", "d"])


@pytest.mark.parametrize(
    ("header", "flag", "unused"),
    [
        ("response,response_2,response_time", "response", "'response_2'"),
        ("response,Response (retry),model_output", None, "'Response (retry)', 'model_output'"),
        ("Response 1,Response 2,Correct", None, "'Correct'"),
        ("try 1,try 2,response_id", "try 1", "'try 2'"),
    ],
)
def test_unused_response_columns_are_named(tmp_path, header, flag, unused):
    _, notes = read(saved(tmp_path, f"question,{header}\nq,1,2,3"), response_column=flag)
    assert f"Not used: {unused}." in notes


@pytest.mark.parametrize(
    "content",
    [
        "id,question,response,score\n1,q,7,2\nTotal,,,2",
        "question,response,score\nq,7,2\nAverage:,7.0,2",
        "id,question,Response 1,Response 2\n1,q,7,\n,Grand Total,1,50%",
        "question,responses,n\nq,['7'],1\nSum,,1",
    ],
)
def test_a_totals_row_is_named_and_left_out(tmp_path, content):
    sets, notes = read(saved(tmp_path, content))
    assert texts(sets) == [["7"]] and "line 3: " in notes and "row of totals" in notes


def test_a_question_may_be_named_like_a_totals_row(tmp_path):
    content = "id,question,response\nsum,Add.,1\nsum,,2\n2,Mean,Unkind"
    sets, notes = read(saved(tmp_path, content))
    assert (texts(sets), notes) == ([["1", "2"], ["Unkind"]], "")


def test_ids_that_split_a_question_are_named(tmp_path):
    sets, notes = read(saved(tmp_path, "id,question,response\nq1,a,1\nq1,a,2\nQ1,a,3\nq2,b,"))
    assert len(sets) == 3 and "line 4: the ids 'q1' and 'Q1' have the same question" in notes
    assert "line 5: every response is empty" in notes


@pytest.mark.parametrize("kind", ["text", "number"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_whole_numbers_as_pandas_writes_them(tmp_path, kind, suffix):
    frame = pd.DataFrame({"id": [7.0, 8.0], "question": ["q", "r"], "response": ["1969", "x"]})
    frame = frame.assign(reference=[1969, None], correct=[1, None], cut=[0, None])
    source = tmp_path / f"a.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(source)
    [found, _], _ = read(source, answer_format=kind)
    assert (found.question.id, found.reference.text, found.reference.labels) == (
        "7",
        "1969",
        (True,),
    )
    item, _ = load_items(checked_options(data=str(source), answer_format=kind))
    assert (item.question.id, item.reference.text) == ("7", "1969")


def test_a_point_zero_that_is_meant_still_counts(tmp_path):
    source = saved(tmp_path, "question,response,reference\nWhich version?,2.0,2.0")
    assert read(source, answer_format="text")[0][0].reference.accepted == ("2", "2.0")
    source = saved(tmp_path, "question,response,reference,choices\nq,A,1.0,\"['1.0', '0.5']\"")
    [result] = lsc_eval.evaluate(source, selectors="sc", answer_format="choice").questions
    assert result.choices[0].correct


def test_a_workbook(tmp_path):
    rows = [["Week 3"], [], [None, "Question", "Response 1", "Response 2", "Reference"]]
    rows += [[None, "a_x000D_\nb", 0.1 + 0.2, True, datetime(2021, 5, 1)], []]
    rows += [[None, "c", "=5", 12, 0.5], ["Total", None, "=SUM(C4:C6)"]]
    source = workbook(tmp_path, About=[["Read me"]], Runs=rows)
    book = openpyxl.load_workbook(source)
    book["Runs"]["E6"].number_format = "0%"
    book.save(source)
    sets, notes = read(source)
    assert texts(sets) == [["0.3", "TRUE"], ["=5", "12"]] and sets[0].question.text == "a\r\nb"
    assert [found.reference.text for found in sets] == ["2021-05-01", "50%"]
    for part in ("not 'About'", "E4, ", "is a date", "C6, ", "formula", "'Runs', row 7: 'Total'"):
        assert part in notes


def test_a_bad_workbook_is_named(tmp_path):
    source = workbook(tmp_path, Runs=[["question", "response", "score"], ["q", "1", "high"]])
    with pytest.raises(InputError, match="sheet 'Runs', row 2: score"):
        read(source)
    source.write_bytes(source.read_bytes()[:-40])
    with pytest.raises(InputError, match="Cannot read"):
        read(source)


def test_a_table_is_parsed_once(tmp_path, monkeypatch):
    parsed, cells = [], tables.Cells
    monkeypatch.setattr(tables, "Cells", lambda pairs: parsed.append(1) or cells(pairs))
    source = saved(tmp_path, "question,response,label\n" + "q,1,a\nq,2,b\n" * 10)
    assert len(texts(read(source)[0])[0]) == 20
    assert len(parsed) == 21  # the first row also shows the format


def test_a_data_frame_whose_columns_are_numbers():
    frame = pd.DataFrame([["1", "2"]]).assign(question="q")
    [result] = lsc_eval.evaluate(frame, selectors="ucs", response_column=[0, 1]).questions
    assert [candidate.text for candidate in result.candidates] == ["1", "2"]


def merged(folder, rows, *ranges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def test_a_merged_question_belongs_to_each_of_its_rows(tmp_path):
    rows = [["Week 3"], ["Question", "Reference", "Response"], ["q", 1, "a"], [None, None, "b"]]
    rows += [[], ["r", 2, "c"], [None, None, "d"], ["s", 3, "e"]]
    sets, _ = read(merged(tmp_path, rows, "A1:C1", "A3:A5", "B3:B5", "A6:A7", "B6:B7"))
    assert texts(sets) == [["a", "b", ""], ["c", "d"], ["e"]]
    assert [(s.question.text, s.reference.text) for s in sets] == list(
        zip("qrs", "123", strict=True)
    )


def test_a_row_that_is_merged_throughout_is_one_row(tmp_path):
    rows = [["Question", "Response"], [], ["q", "a"], [], [], ["q", "b"]]
    sets, _ = read(merged(tmp_path, rows, "A1:A2", "B1:B2", "A3:A5", "B3:B5"))
    assert texts(sets) == [["a", "b"]]


def test_a_header_of_two_rows(tmp_path):
    rows = [["Question", "Samples"], [None, "Response 1", "Response 2"], ["q", "a", "b"]]
    assert texts(read(merged(tmp_path, rows, "A1:A2", "B1:C1"))[0]) == [["a", "b"]]


def test_the_widest_sheet(tmp_path):
    def sheet(count, rest=""):
        header = ",".join(f"Response {n},Score {n}" for n in range(count))
        cells = ",".join(f"a{n},{n}" for n in range(count))
        return saved(tmp_path, f"Question,{header}\nq,{cells}\n{rest}")

    (found,), _ = read(sheet(4096))
    assert [(c.text, c.reward) for c in found.candidates] == [(f"a{n}", n) for n in range(4096)]
    with pytest.raises(InputError, match="line 2: over the limit of 4096"):
        read(sheet(4097, rest="a row,that is never read\n"))


@pytest.mark.parametrize(("cell", "is_noted"), [("1.250", True), (1.125, False), ("1.25", False)])
def test_a_text_whose_point_may_group_thousands(tmp_path, cell, is_noted):
    rows = [["question", "reference", "response"], ["q", cell, "a"]]
    assert ("B2" in read(workbook(tmp_path, one=rows))[1]) == is_noted
