import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support import cli, write_lines

import lsc_eval
from lsc_eval.reports import latex, markdown, plot_style

NASTY = r"[a]*b* 50% & $x^2$ #1 {c} ~\input{d} <e|f> --g é τ′ Ωμέγας Αο"
PAPER = r"""\documentclass{article}
\usepackage{booktabs%s}
\begin{document}
\input{leaderboard}\input{leaderboard-details}
\end{document}
"""


def saved(folder, model, right):
    rows = [
        {"question": f"q{n}", "responses": list("211" if n < right else "223"), "reference": "1"}
        for n in range(30)
    ]
    source = write_lines(folder.with_suffix(".jsonl"), rows)
    lsc_eval.evaluate(source, selectors="sc", answer_format="number", writer=model).save(folder)
    return folder


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(plot_style, "save", lambda *_: False)


def test_a_table_by_hand(tmp_path):
    table = markdown.table(["Name", "Gain"], [[markdown.text("a_b-1 & c"), "**-1.5** (-3, +1)"]])
    page = f"# Page\n\n## Run\n\n### Gains\n\n{table}\n\nIn 95% of runs."
    latex.write_tables(tmp_path / "page.md", page)
    written = (tmp_path / "page.tex").read_text()
    assert "\\caption{Run. Gains. In 95\\% of runs.}\n\\label{tab:page:gains}" in written
    assert (
        "\\begin{tabular}{lr}\n\\toprule\nName & Gain \\\\\n\\midrule\n"
        "a\\_b-1 \\& c & \\textbf{$-$1.5} ($-$3, +1) \\\\\n\\bottomrule\n"
    ) in written


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
@pytest.mark.parametrize("packages", ["", ",graphicx"])
def test_the_tables_compile_and_names_stay_text(tmp_path, no_plots, packages):
    runs = saved(tmp_path / "a", NASTY, 25), saved(tmp_path / "b", "plain", 10)
    cli("report", *runs, "--latex", "--output", tmp_path)
    (tmp_path / "paper.tex").write_text(PAPER % packages)
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True)
    assert not packages or "Overfull \\hbox" not in (tmp_path / "paper.log").read_text()


def test_latex_has_every_table_and_never_goes_stale(tmp_path, no_plots):
    runs = saved(tmp_path / "a", NASTY, 25), saved(tmp_path / "b", "plain", 10)
    cli("report", *runs, "--latex", "--output", tmp_path / "all")
    written = (tmp_path / "all/leaderboard.tex").read_text()
    assert written.count(r"\toprule") == 3 and r"p $<$ 0.001" in written
    assert r"{[}a{]}{*}b{*} 50\% \& \$x\textasciicircum{}2\$ \#1 \{c\}" in written
    assert r"\input" not in written and "83.3" in written
    cli("report", runs[1], "--output", tmp_path / "all")
    assert "83.3" not in (tmp_path / "all/leaderboard.tex").read_text()
    (runs[1] / "leaderboard.tex").write_text("My own.")
    cli("report", runs[1])
    assert (runs[1] / "leaderboard.tex").read_text() == "My own."


def test_each_plot_as_pdf_and_svg(tmp_path, monkeypatch):
    monkeypatch.setattr("lsc_eval.reports.run_plots.plot_run", lambda *_: None)  # it is slow
    folder = saved(tmp_path / "a", NASTY, 25)
    [picture] = (folder / "plots").iterdir()
    cli("report", folder, "--plot-format", "pdf", "--plot-format", "svg")
    pdf = picture.with_suffix(".pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    assert ElementTree.parse(picture.with_suffix(".svg")).getroot().tag.endswith("svg")
    picture.with_suffix(".pdf").write_text("stale")
    cli("report", folder)
    assert picture.with_suffix(".pdf").read_bytes() == pdf
    cli("report", saved(tmp_path / "b", "other", 10), "--output", folder)
    kinds = sorted(path.stem.rpartition("-")[2] for path in folder.glob("plots/*.pdf"))
    assert kinds == ["curves", "majority", "reliability_1_sc"]
