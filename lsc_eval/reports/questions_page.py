"""One self-contained HTML page: each run's verdict, and each question's responses and choices."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from lsc_eval.reports.front_page import Front
from lsc_eval.reports.page.content import read_content
from lsc_eval.reports.page.opening import openings


def write_page(folder: Path, front: Front) -> None:
    content = read_content(folder)
    environment = Environment(loader=PackageLoader("lsc_eval.reports"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").stream(
        openings=openings(front, content.brought), questions=content.questions, maths=content.maths
    )
    page.dump(str(folder / "questions.html"), encoding="utf-8")
